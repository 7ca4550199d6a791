"""Covariates that come as a bare matrix: an array, a memory map or a sparse matrix."""

from functools import cached_property
from typing import Any

import numpy as np

from arcsurv.arrays import Ints, Matrix
from arcsurv.checks import check_size, refuse_dask
from arcsurv.columns import as_numbers, read_column
from arcsurv.exceptions import ArcsurvError
from arcsurv.formula.missing import MissingValues
from arcsurv.linalg.chunks import IN_CACHE
from arcsurv.linalg.remote import RemoteArray
from arcsurv.surv import Surv

_NARROW = [np.dtype(name) for name in ("bool", "int8", "uint8", "int16", "uint16", "float32")]


class NumberedColumns:
    """The covariates of a bare matrix, which are used as they are."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.columns: list[str] = []  # none is matched by name

    @cached_property
    def names(self) -> list[str]:
        """x1, x2, ..., as in statsmodels."""
        return list(map(_numbered, range(self.width)))

    @cached_property
    def terms(self) -> dict[str, list[int]]:
        """Each column is a term."""
        return {name: [place] for place, name in enumerate(self.names)}

    def read(self, X: Matrix, missing: MissingValues) -> Matrix:
        """Record the missing values, in one pass."""
        if isinstance(X, np.ndarray):
            missing.scan(X, _numbered)
        elif isinstance(X, RemoteArray):
            rows, counts, infinite = X.not_finite()
            missing.add_cells(*infinite, _numbered)
            missing.rows[rows] = True
            missing.counts.update({_numbered(j): k for j, k in enumerate(counts.tolist()) if k})
        elif len(cells := np.flatnonzero(~np.isfinite(X.data))):
            columns = np.searchsorted(X.indptr, cells, side="right") - 1
            missing.add_cells(X.indices[cells], columns, X.data[cells], _numbered)
        return X

    def learn(self, X: Matrix, rows: Ints) -> list[str]:
        """There is no coding to settle, and so no note."""
        return []

    def matrix(self, X: Matrix, rows: Ints) -> Matrix:
        """These rows of the matrix."""
        return X if len(rows) == X.shape[0] else X[rows]


def as_matrix(X: Any, one_row: bool = False) -> Matrix:
    """A contiguous array or a canonical csc_array, copied only if it is not one.

    It is float64, unless it is large and of a narrow type, which would grow several times.
    """
    if isinstance(X, RemoteArray):
        return X
    refuse_dask(X)
    if isinstance(X, Surv):
        raise ArcsurvError("X must hold the covariates, not a Surv.")
    if hasattr(X, "tocsc"):
        return _as_csc(X)
    if hasattr(X, "filled"):  # a masked array
        X = X.astype(np.float64).filled(np.nan)
    try:
        X = np.asarray(X)
    except ValueError:
        raise ArcsurvError("The rows of X differ in length.") from None
    if X.ndim not in (1, 2):
        raise ArcsurvError("X must be a matrix, with a row for each subject.")
    if X.ndim == 1:
        X = X[None, :] if one_row else X[:, None]
    if X.dtype == np.float64 and X.flags.forc:
        return X
    if X.dtype in _NARROW and X.size > IN_CACHE:
        X = X if X.flags.forc else X.copy(order="K")
        return X.view(np.int8) if X.dtype == bool else X
    rows, columns = X.shape
    check_size("A float64 copy of X", rows, columns, "Give X as contiguous float64, or as sparse.")
    if X.dtype.kind in "biuf":
        return X.astype(np.float64, order="K")
    numbers = np.empty(X.shape, order="F")
    for place, column in enumerate(X.T):
        numbers[:, place] = as_numbers(read_column(column, _numbered(place)), _numbered(place))
    return numbers


def _as_csc(X: Any) -> Matrix:
    from scipy.sparse import csc_array

    if X.dtype.kind not in "biuf":
        raise ArcsurvError(f"X must hold real numbers, not {X.dtype}.")
    X = csc_array(X.reshape(1, -1) if X.ndim == 1 else X, dtype=np.float64)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _numbered(place: int) -> str:
    return f"x{place + 1}"
