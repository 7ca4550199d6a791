"""The model frame: the complete rows of a table, as the clean arrays that every model takes."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from arcsurv.arrays import Floats, Ints, Matrix, dense
from arcsurv.checks import check_size
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.linalg.fingerprint import MOST_COPIED, Fingerprint
from arcsurv.linalg.remote import RemoteArray
from arcsurv.surv import Surv

if TYPE_CHECKING:
    from arcsurv.formula.design import Design


_IMPUTATIONS_IN_A_RESAMPLE = 5
_ENOUGH_CLUSTERS = 30  # below this the sandwich is too small (Mancl and DeRouen, 2001)


@dataclass(frozen=True, eq=False)
class LeftOut:
    """The rows of a table that are not in its frame."""

    rows: int = 0  # for a missing value
    events: int = 0  # among those rows
    columns: dict[str, int] = field(default_factory=dict)  # missing values in each, most first
    weightless: int = 0  # complete rows with a weight of 0
    y: Surv | None = None  # of the rows that miss only a covariate or the like
    subject: Ints | None = None  # of those rows, as the frame's; past its labels if it has no row
    all_events: int = 0  # in the table

    def lines(self) -> list[str]:
        """What a summary says of them. The first line is R's."""
        lines = []
        if self.rows:
            lines.append(f"({_count(self.rows, 'observation')} deleted due to missingness)")
        if self.rows and self.columns:
            columns = first_few(f"{name} ({count:,})" for name, count in self.columns.items())
            events = _count(self.events, "event")
            lines.append(f"Left out with them: {events}. Missing values: {columns}.")
        if self.weightless:
            lines.append(f"({_count(self.weightless, 'observation')} left out for a weight of 0)")
        return lines


def note_on_few_clusters(clusters: int | None, parameters: int = 1) -> list[str]:
    """A sentence if the clusters are too few for intervals to be trusted."""
    if clusters is None or clusters >= max(_ENOUGH_CLUSTERS, 2 * parameters):
        return []
    return [
        f"The clusters ({clusters}) are too few to trust robust standard errors or the "
        "bootstrap: their intervals tend to be too narrow."
    ]


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


@dataclass(frozen=True, eq=False)
class Incomplete:
    """The raw variables of a frame's rows, under `missing="impute"`."""

    table: pd.DataFrame
    modelled: list[str]  # the columns that take part in the imputation
    imputed: list[str]  # those whose missing values would have left rows out
    auxiliary: list[str]
    factors: list[str]  # columns that the formula makes factors of
    y: Surv  # with every cause, whichever the frame's own outcome is about
    count: int  # of imputations
    draws: dict[int, list[dict[str, Ints]]] = field(default_factory=dict)  # the latest, by seed

    def take(self, rows: Any) -> "Incomplete":
        """Some of the rows. A resample or a fold is one of many, and needs few imputations."""
        count = min(self.count, _IMPUTATIONS_IN_A_RESAMPLE)
        return replace(self, table=self.table.iloc[rows], y=self.y[rows], count=count, draws={})


@dataclass(frozen=True, eq=False, repr=False)
class Frame:
    """Complete rows, and where in the user's table each came from."""

    y: Surv  # None only where no outcome was asked for
    X: Matrix  # may be the user's own array: never write to it
    weights: Floats  # all positive
    offset: Floats
    strata: Ints  # codes into design.strata_labels
    cluster: Ints | None  # codes; the subjects, where they call for robust errors
    positions: Ints  # row numbers in the table given
    source_index: pd.Index  # that table's whole index
    design: "Design"
    subject: Ints | None = None  # codes into subject_labels, in order of first appearance
    subject_labels: pd.Index | None = None
    left_out: LeftOut = field(default_factory=LeftOut)
    table: pd.DataFrame | None = None  # the fit's table, as Table.snapshot gives it
    untimed: Matrix = None  # with tt() terms, X before they are multiplied by a function of time
    incomplete: Incomplete | None = None  # X is then filled in, without regard to the outcome
    fingerprint: Fingerprint | None = None  # of a large X that is the user's own
    copies: Ints | None = None  # how many identical rows each stands for; `weights` include them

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

    @cached_property
    def groups(self) -> Ints:
        """Codes for what a fold or a resample keeps whole: clusters and subjects, or else rows."""
        if self.subject is None:
            return self.positions if self.cluster is None else self.cluster
        if self.cluster is None or np.array_equal(self.cluster, self.subject):
            return self.subject
        from scipy.sparse import coo_array, csgraph

        first = self.cluster.max() + 1  # the graph's nodes are the clusters, then the subjects
        size = first + self.subject.max() + 1
        links = coo_array((np.ones(len(self)), (self.cluster, first + self.subject)), (size, size))
        return csgraph.connected_components(links, directed=False)[1][self.cluster].astype(np.int64)

    def guarded(self) -> "Frame":
        """Safe from the user's edits: a small X is copied, and a large one fingerprinted."""
        X = self.X
        if isinstance(X, RemoteArray):  # Dask's collections are never edited in place
            return self
        if self.table is not None and (issparse(X) or X.flags.owndata):
            return self
        if X.size > MOST_COPIED:
            return replace(self, fingerprint=Fingerprint(X))
        return replace(self, X=X.copy() if issparse(X) else np.array(X, order="K"))

    def verified(self) -> "Frame":
        """This frame, unless the user has edited its X. The check reads a large X once."""
        if self.fingerprint is not None and self.fingerprint.X is self.X:
            self.fingerprint.verify()
        return self

    def require_events(self) -> None:
        """Refuse rows with no event, from which no regression can learn."""
        if self.y is None or self.y.event.any():
            return
        causes = self.left_out.lines() if self.left_out.events else []
        if self.design.outcome is not None and self.design.outcome.value_counts:
            causes = [self.design.outcome.value_counts]
        raise ArcsurvError(
            f"There are no events in the {len(self):,} rows used, so there is nothing to fit. "
            + "".join(f"{cause} " for cause in causes)
            + "Check that the status marks an event with 1 or True, or name the value that does, "
            "as in `status == 2`."
        )

    @property
    def n_strata(self) -> int:
        """How many strata the design knows; without any, all rows are one."""
        return max(len(self.design.strata_labels), 1)

    def with_strata_as_columns(self) -> Floats:
        """X made dense, then an indicator for each stratum but the first."""
        columns = self.X.shape[1] + self.n_strata - 1
        check_size("A dense design", len(self), columns, "Use fewer rows, columns or strata.")
        indicators = self.strata[:, None] == np.arange(1, self.n_strata)
        return np.column_stack([dense(self.verified().X), indicators])

    def take(self, rows: Any) -> "Frame":
        """The frame of some rows, by number or by mask; numbers may repeat."""
        return replace(
            self,
            y=self.y if self.y is None else self.y[rows],
            X=self.verified().X[rows],
            fingerprint=None,
            incomplete=self.incomplete and self.incomplete.take(rows),
            untimed=None if self.untimed is None else self.untimed[rows],
            weights=self.weights[rows],
            offset=self.offset[rows],
            strata=self.strata[rows],
            cluster=None if self.cluster is None else self.cluster[rows],
            positions=self.positions[rows],
            subject=None if self.subject is None else self.subject[rows],
            copies=None if self.copies is None else self.copies[rows],
        )

    def counted(self, copies: Ints) -> "Frame":
        """The frame in which each row comes so many times, and is held once."""
        rows = np.flatnonzero(copies)
        frame, copies = self.take(rows), copies[rows]
        return replace(frame, weights=frame.weights * copies, copies=frame.counts * copies)

    @property
    def counts(self) -> Ints:
        """How many rows each stands for: its `copies`, or else 1."""
        return np.ones(len(self), np.int64) if self.copies is None else self.copies

    def expand(self, values: Any) -> Floats:
        """Put each row's values in its place in the table given, with NaN for dropped rows."""
        whole = np.full((len(self.source_index), *np.shape(values)[1:]), np.nan)
        whole[self.positions] = values
        return whole
