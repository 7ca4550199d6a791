"""The array types that pass between the layers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Reals: TypeAlias = NDArray[Any]  # float64 or float32
Ints: TypeAlias = NDArray[np.int64]
Indices: TypeAlias = NDArray[np.unsignedinteger]  # compiled loops need not test these for a sign
Bools: TypeAlias = NDArray[np.bool_]
Matrix: TypeAlias = Any  # a float64 array in C or Fortran order, or a scipy.sparse.csc_array


def dense(X: Matrix) -> Floats:
    """The matrix with its zeros written out; an array is not copied."""
    return X if isinstance(X, np.ndarray) else X.toarray()
