"""The model frame: the complete rows of a table, as the clean arrays that every model takes."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats, Ints, Matrix, dense
from arcsurv.checks import check_size
from arcsurv.surv import Surv

if TYPE_CHECKING:
    from arcsurv.formula.design import Design


@dataclass(frozen=True, eq=False, repr=False)
class Frame:
    """Rows without gaps, and where in the user's table each came from."""

    y: Surv  # None only where no outcome was asked for
    X: Matrix  # may be the user's own array: never write to it
    weights: Floats  # all positive
    offset: Floats
    strata: Ints  # codes into design.strata_labels
    cluster: Ints | None  # codes
    positions: Ints  # row numbers in the table given
    source_index: pd.Index  # that table's whole index
    design: "Design"

    def __len__(self) -> int:
        return len(self.positions)

    def __repr__(self) -> str:
        return f"<Frame of {len(self):,} rows and {self.X.shape[1]:,} columns>"

    @property
    def index(self) -> pd.Index:
        """The labels of these rows in the table given."""
        return self.source_index[self.positions]

    @property
    def n_dropped(self) -> int:
        """How many rows of the table given are not here."""
        return len(self.source_index) - int(np.count_nonzero(np.bincount(self.positions)))

    @property
    def n_strata(self) -> int:
        """How many strata the design knows; without any, all rows are one."""
        return max(len(self.design.strata_labels), 1)

    def with_strata_as_columns(self) -> Floats:
        """X made dense, then an indicator for each stratum but the first."""
        columns = self.X.shape[1] + self.n_strata - 1
        check_size("A dense design", len(self), columns, "Use fewer rows, columns or strata.")
        return np.column_stack([dense(self.X), self.strata[:, None] == np.arange(1, self.n_strata)])

    def take(self, rows: Any) -> "Frame":
        """The frame of some rows, by number or by mask; numbers may repeat."""
        return replace(
            self,
            y=self.y if self.y is None else self.y[rows],
            X=self.X[rows].astype(np.float64, copy=False),  # a pool on disk may be float32
            weights=self.weights[rows],
            offset=self.offset[rows],
            strata=self.strata[rows],
            cluster=None if self.cluster is None else self.cluster[rows],
            positions=self.positions[rows],
        )

    def expand(self, values: Any) -> Floats:
        """Put each row's values in its place in the table given, with NaN for dropped rows."""
        whole = np.full((len(self.source_index), *np.shape(values)[1:]), np.nan)
        whole[self.positions] = values
        return whole
