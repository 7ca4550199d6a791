"""A design matrix under construction, dense or sparse."""

from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints, Matrix
from arcsurv.checks import check_size
from arcsurv.columns import Factor
from arcsurv.formula.engines import cross_in_full

# A term's variables, the fastest first, each with whether its first level is left out.
Variables: TypeAlias = list[tuple[Factor | Floats, bool]]

_ENGINE_CELLS = 2**21


class DenseMatrix:
    """Fills one array in Fortran order."""

    def __init__(self, rows: int, columns: int, engine: str) -> None:
        self.X, self.engine = np.zeros((rows, columns), order="F"), engine

    def put_block(self, top: int, columns: Ints, block: Floats) -> None:
        """Write plain columns, from row `top` on."""
        adjacent = columns[-1] - columns[0] == len(columns) - 1
        places = slice(columns[0], columns[-1] + 1) if adjacent else columns
        self.X[top : top + len(block), places] = block

    def put_term(self, start: int, variables: Variables) -> Bools:
        """Write a term's columns from `start` on. Gives the rows where a product overflowed."""
        has_factor = any(isinstance(value, Factor) for value, _ in variables)
        if has_factor and (len(variables) > 1 or self.engine == "patsy"):
            values = self._put_by_engine(start, variables)
        else:
            places, values = _entries(variables)
            if has_factor:
                np.put_along_axis(self.X, start + places, values, axis=1)
            else:
                self.X[:, start : start + values.shape[1]] = values
        return ~np.isfinite(values).all(axis=1)

    def _put_by_engine(self, start: int, variables: Variables) -> Floats:
        wanted = [np.arange(_size(value)) >= skip for value, skip in reversed(variables)]
        kept = reduce(np.logical_and.outer, wanted).ravel()
        target = self.X[:, start : start + kept.sum()]
        step = max(1, _ENGINE_CELLS // len(kept))
        for top in range(0, len(target), step):
            rows = slice(top, top + step)
            with np.errstate(all="ignore"):
                full = cross_in_full([value[rows] for value, _ in variables], self.engine)
            target[rows] = full[:, kept]
        return target

    def finish(self) -> Matrix:
        """The matrix."""
        return self.X


class SparseMatrix:
    """Collects the cells that are not zero. No engine can, for thousands of levels."""

    def __init__(self, rows: int, columns: int) -> None:
        self.shape = (rows, columns)
        self.cells: list[tuple[Any, Any, Floats]] = []

    def put_block(self, top: int, columns: Ints, block: Floats) -> None:
        """Collect plain columns, from row `top` on."""
        row, column = np.nonzero(block)
        self._collect(top + row, columns[column], block[row, column])

    def put_term(self, start: int, variables: Variables) -> Bools:
        """Collect a term's columns from `start` on. Gives the rows where a product overflowed."""
        places, values = _entries(variables)
        row, entry = np.nonzero(values)
        self._collect(row, start + places[row, entry], values[row, entry])
        return ~np.isfinite(values).all(axis=1)

    def _collect(self, rows: Any, columns: Any, values: Floats) -> None:
        self.cells.append((rows.astype(np.int32), columns.astype(np.int32), values))

    def finish(self) -> Matrix:
        """The matrix, by columns."""
        from scipy.sparse import csc_array

        rows, columns, values = map(np.concatenate, zip(*self.cells))
        self.cells.clear()
        return csc_array((values, (rows, columns)), shape=self.shape)


def _size(value: Factor | Floats) -> int:
    return len(value.levels) if isinstance(value, Factor) else int(np.prod(value.shape[1:]))


def _entries(variables: Variables) -> tuple[Ints, Floats]:
    """For each row, the term's columns that can be other than zero, and their values."""
    n, stride = len(variables[0][0]), 1
    places, values = np.zeros((n, 1), dtype=np.int64), np.ones((n, 1))
    for value, skip in variables:
        size = _size(value)
        if isinstance(value, Factor):
            own = np.maximum(value.codes - skip, 0)[:, None]
            factor = (value.codes >= skip)[:, None]
        else:
            own, factor = np.arange(size)[None, :], value.reshape(n, size)
        shape = (n, values.shape[1] * factor.shape[1])
        check_size("A term", *shape, "Use fewer rows or degrees of freedom.")
        places = (stride * own[:, :, None] + places[:, None, :]).reshape(shape)
        with np.errstate(all="ignore"):
            values = (factor[:, :, None] * values[:, None, :]).reshape(shape)
        stride *= size - skip
    return places, values
