"""A design matrix under construction, dense or sparse."""

from math import prod
from typing import TypeAlias

import numpy as np

from arcsurv.arrays import Floats, Ints, Matrix, Reals
from arcsurv.checks import check_size
from arcsurv.columns import Factor

# A term's variables, the fastest first, each with whether its first level is left out.
Variables: TypeAlias = list[tuple[Factor | Floats, bool]]

_NARROW_TYPES = [np.dtype(name) for name in ("int8", "int16", "float32")]


class DenseMatrix:
    """Fills one array in Fortran order. A narrow type is widened if it would change a value."""

    def __init__(self, rows: int, columns: int, dtype: np.dtype) -> None:
        _check_size((rows, columns), dtype)
        self.X: Reals = np.zeros((rows, columns), dtype, order="F")

    def put_block(self, top: int, columns: Ints, block: Reals) -> None:
        """Write plain columns, from row `top` on."""
        self._widen_for(block)
        adjacent = columns[-1] - columns[0] == len(columns) - 1
        places = slice(columns[0], columns[-1] + 1) if adjacent else columns
        self.X[top : top + len(block), places] = block

    def put_term(self, start: int, variables: Variables) -> Floats:
        """Write a term's columns from `start` on. Gives each row's values."""
        places, values = _entries(variables)
        self._widen_for(values)
        if any(isinstance(value, Factor) for value, _ in variables):
            self.X[np.arange(len(values))[:, None], start + places] = values
        else:
            self.X[:, start : start + values.shape[1]] = values
        return values

    def _widen_for(self, values: Reals) -> None:
        if self.X.dtype == float or np.can_cast(values.dtype, self.X.dtype):
            return
        wider = (dtype for dtype in _NARROW_TYPES if np.can_cast(self.X.dtype, dtype))
        with np.errstate(all="ignore"):
            exact = (dtype for dtype in wider if (values.astype(dtype) == values).all())
            dtype = next(exact, np.dtype(float))
        _check_size(self.X.shape, dtype)
        self.X = self.X.astype(dtype, copy=False)

    def finish(self) -> Matrix:
        """The matrix."""
        return self.X


class SparseMatrix:
    """Collects the cells that are not zero."""

    def __init__(self, rows: int, columns: int) -> None:
        self.shape = (rows, columns)
        self.cells: list[tuple[np.ndarray, np.ndarray, Floats]] = []

    def put_block(self, top: int, columns: Ints, block: Reals) -> None:
        """Collect plain columns, from row `top` on."""
        row, column = np.nonzero(block)
        self._collect(top + row, columns[column], block[row, column].astype(float))

    def put_term(self, start: int, variables: Variables) -> Floats:
        """Collect a term's columns from `start` on. Gives each row's values."""
        places, values = _entries(variables)
        row, entry = np.nonzero(values)
        self._collect(row, start + places[row, entry], values[row, entry])
        return values

    def _collect(self, rows: Ints, columns: Ints, values: Floats) -> None:
        self.cells.append((rows.astype(np.int32), columns.astype(np.int32), values))

    def finish(self) -> Matrix:
        """The matrix, by columns."""
        from scipy.sparse import csc_array

        rows, columns, values = map(np.concatenate, zip(*self.cells))
        self.cells.clear()
        return csc_array((values, (rows, columns)), shape=self.shape)


def _check_size(shape: tuple[int, ...], dtype: np.dtype) -> None:
    check_size("A design matrix", shape[0], shape[1], "Use fewer rows or terms.", dtype.itemsize)


def _size(value: Factor | Floats) -> int:
    return len(value.levels) if isinstance(value, Factor) else prod(value.shape[1:])


def _entries(variables: Variables) -> tuple[Ints, Floats]:
    """For each row, the term's columns that can be other than zero, and their values."""
    (value, skip), *slower = variables
    n, size = len(value), _size(value)
    if isinstance(value, Factor):
        places = np.maximum(value.codes - skip, 0)[:, None]
        values = (value.codes >= skip)[:, None].astype(np.float64)
    else:
        places, values = np.repeat(np.arange(size)[None], n, axis=0), value.reshape(n, size)
    if not slower:
        return places, values
    outer_places, outer_values = _entries(slower)
    shape = (n, values.shape[1] * outer_values.shape[1])
    check_size("A term", *shape, "Use fewer rows or degrees of freedom.")
    places = (size - skip) * outer_places[:, :, None] + places[:, None, :]
    with np.errstate(all="ignore"):
        values = outer_values[:, :, None] * values[:, None, :]
    return places.reshape(shape), values.reshape(shape)
