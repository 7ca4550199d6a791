"""Missing values, which leave a row out, and undefined ones, which are errors."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import pandas as pd

from arcsurv.arrays import Bools, Floats, Reals
from arcsurv.columns import name_rows
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.linalg.chunks import chunks

_SCANNED_CELLS = 2**19


class MissingValues:
    """The rows that have a missing value, and the columns that these are in."""

    def __init__(self, index: pd.Index) -> None:
        self.index = index
        self.rows: Bools = np.zeros(len(index), dtype=np.bool_)
        self.counts: Counter[str] = Counter()

    def add(self, name: str, missing: Bools) -> None:
        """Record one column's missing values."""
        if count := np.count_nonzero(missing):
            self.rows |= missing
            self.counts[name] = int(count)

    def scan(self, block: Reals, name_of: Callable[[int], str], first_row: int = 0) -> None:
        """Record the missing values in a dense block of columns, and refuse an infinite value."""
        if block.dtype.kind != "f":
            return
        width = block.shape[1]
        with np.errstate(all="ignore"):
            finite = np.isfinite(block @ np.ones(width, block.dtype) if width != 1 else block[:, 0])
        if finite.all():
            return
        suspects = np.flatnonzero(~finite)
        for some in chunks(len(suspects), width, _SCANNED_CELLS):
            rows = suspects[some]
            values = block[rows]
            row, column = np.nonzero(~np.isfinite(values))
            self.add_cells(first_row + rows[row], column, values[row, column], name_of)

    def add_cells(
        self, rows: np.ndarray, columns: np.ndarray, values: Floats, name_of: Callable[[int], str]
    ) -> None:
        """Record cells that are not finite."""
        if (infinite := np.isinf(values)).any():
            column = columns[infinite].min()
            at_fault = np.zeros_like(self.rows)
            at_fault[rows[infinite & (columns == column)]] = True
            raise not_finite(name_of(column), at_fault, self.index)
        self.rows[rows] = True
        for column, count in zip(*np.unique(columns, return_counts=True)):
            self.counts[name_of(column)] += int(count)

    def __str__(self) -> str:
        columns = first_few(f"{name} ({count:,})" for name, count in self.counts.most_common(6))
        return f"There are missing values in {name_rows(self.rows, self.index)}, in {columns}"


def not_finite(name: str, at_fault: Bools, index: pd.Index) -> ArcsurvError:
    """The refusal of an infinite value, or of one such as log(-1)."""
    return ArcsurvError(
        f"{name} is infinite or undefined in {name_rows(at_fault, index)}. Correct the values, "
        "make them missing, or use a transformation that they allow, such as log(x + 1)."
    )
