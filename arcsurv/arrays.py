"""The array types that pass between the layers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Reals: TypeAlias = NDArray[Any]  # float64 or float32
Ints: TypeAlias = NDArray[np.int64]
Indices: TypeAlias = NDArray[np.unsignedinteger]  # compiled loops need not test these for a sign
Bools: TypeAlias = NDArray[np.bool_]
# An array is float64, unless it is large and was given as float32 or as integers of 8 or 16 bits.
Matrix: TypeAlias = Any  # an array in C or Fortran order, or a float64 scipy.sparse.csc_array


def is_dask(data: object) -> bool:
    """Whether the data is a Dask array, Series or DataFrame. Dask need not be installed."""
    return hasattr(type(data), "__dask_graph__")


def dense(X: Matrix) -> Floats:
    """The matrix with its zeros written out, in float64; such an array is not copied."""
    return X.astype(float, copy=False) if isinstance(X, np.ndarray) else X.toarray()


def read_only(array: Reals) -> Reals:
    """A view that cannot be written to. One compiled form of a loop serves all such views."""
    (view := np.asarray(array).view()).flags.writeable = False
    return view
