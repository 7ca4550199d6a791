"""The state of each row, as the events so far leave it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from arcsurv.active.sampling.labelled import Labels
from arcsurv.active.study.events import SIMULATION, SKIP_REASONS, Answers, Event
from arcsurv.arrays import Bools, Floats, Ints

STATES = ("pool", "pending", "labelled", *SKIP_REASONS)
POOL, PENDING, LABELLED, DEFERRED, UNANSWERABLE, INELIGIBLE = range(len(STATES))


class Milestone(NamedTuple):
    """Where a round ended: after how many events of the study, and with how many labels."""

    version: int
    n_labelled: int
    n_events: int


class Ledger:
    """Rows are those of the session's frame. Only `apply` changes anything.

    Parameters
    ----------
    is_test : array of bool
        The rows that no sampler and no fit sees.
    chosen : bool
        Whether the outcomes in view at first may be there because of what they are.
    """

    def __init__(self, is_test: Bools, chosen: bool) -> None:
        size = len(is_test)
        self.is_test, self.chosen = is_test, chosen
        self.learning = np.flatnonzero(~is_test)  # the learner's N rows
        self.events: list[Event] = []
        self.milestones: dict[int, Milestone] = {}  # by round
        self.round = 0
        self.state = np.full(size, POOL, np.int8)
        self.asked_in = np.full(size, -1, np.int32)
        self.unanswered = np.zeros(size, bool)  # outlasts a deferred row's second query
        self.values = np.zeros((size, 3))
        self.batch: Ints = np.empty(0, np.int64)
        self.before = self.after = np.empty(0)  # P without and with the latest batch
        self.n_labelled = self.n_events = 0
        self.test_version = 0  # changes whenever the test labels do

    def apply(self, event: Event) -> None:
        """Take one more event into account."""
        rows = event.rows
        self.events.append(event)
        if event.probability is not None:
            self.before, self.after = self.after, event.probability
            self.round += event.kind == "query"
            self.asked_in[rows] = self.round
        if event.kind == "query":
            self.batch = rows
            self.state[rows] = PENDING
            return
        self._count(rows, -1)
        if event.answers is None:
            self.state[rows] = STATES.index(event.kind)
        else:
            self.state[rows] = LABELLED
            self.values[rows] = event.answers.values
        self.unanswered[rows] = event.kind in ("deferred", "unanswerable")
        self._count(rows, +1)
        self.test_version += bool(self.is_test[rows].any())
        self.milestones[self.round] = Milestone(len(self.events), self.n_labelled, self.n_events)

    def _count(self, rows: Ints, sign: int) -> None:
        training = rows[(self.state[rows] == LABELLED) & ~self.is_test[rows]]
        self.n_labelled += sign * len(training)
        self.n_events += sign * int(self.values[training, 2].sum())

    @property
    def version(self) -> int:
        """Changes whenever the fit may; a query alone changes no result."""
        return next(reversed(self.milestones.values())).version

    @property
    def pending(self) -> Ints:
        """The rows of the latest batch that have no answer yet."""
        return self.batch[self.state[self.batch] == PENDING]

    @property
    def labelled(self) -> Bools:
        """The rows with a label, test rows included."""
        return self.state == LABELLED

    @property
    def waiting(self) -> Bools:
        """The rows that may yet be asked for."""
        return (self.state == POOL) | (self.state == DEFERRED)

    @property
    def unsettled(self) -> Bools:
        """The rows that are pending, or may yet be."""
        return self.waiting | (self.state == PENDING)

    @property
    def probability(self) -> Floats:
        """P of the learner's rows. A batch counts by the share of it that is settled."""
        states = self.state[self.batch[~self.is_test[self.batch]]]
        unsettled = np.count_nonzero(states == PENDING)
        if unsettled == 0:
            return self.after
        if unsettled == len(states):
            return self.before
        return self.after - (self.after - self.before) * (unsettled / len(states))

    def labels(self, available: Bools | None = None) -> Labels:
        """What the learner may know: nothing of a test row, and no outcome but the labels."""
        kept = ~self.is_test
        state, asked_in = self.state[kept], self.asked_in[kept]
        rows, ineligible = np.flatnonzero(state == LABELLED), state == INELIGIBLE
        return Labels(
            rows=rows,
            y=Answers(self.values[self.learning[rows]]).as_surv(),
            # A row that was ruled out without being drawn stands for itself alone.
            probability=np.where(ineligible & (asked_in < 0), 1.0, self.probability),
            available=(self.unsettled if available is None else available)[kept],
            unanswerable=self.unanswered[kept],
            ineligible=ineligible,
            chosen=(asked_in == 0) & self.chosen,
        )

    def given_by(self, source: str) -> Floats:
        """The outcome that one source, such as a sheet, last gave each row; NaN for none."""
        values = np.full_like(self.values, np.nan)
        for event in self.events:
            if event.source == source and event.answers is not None:
                values[event.rows] = event.answers.values
        return values

    def test_probability(self) -> Floats:
        """Each row's chance of a label, were it a test row: those are drawn at random."""
        chosen = (self.asked_in == 0) & self.chosen
        others = self.is_test & ~chosen & (self.state != INELIGIBLE)
        share = self.labelled[others].mean() if others.any() else 0.0
        return np.where(chosen, 1.0, share)

    def table(self, ids: pd.Index, columns: Sequence[str]) -> pd.DataFrame:
        """The latest label of each row as it was given, with its round and probability."""
        for_scores = self.is_test & (self.events[0].source == SIMULATION) & (self.asked_in == 0)
        rows = np.flatnonzero(self.labelled & ~for_scores)
        latest: dict[str, dict[int, Any]] = {name: {} for name in columns}
        for event in self.events:
            for name, values in event.answers.fields.items() if event.answers else ():
                latest[name].update(zip(event.rows.tolist(), values.tolist()))
        fields = {name: [latest[name][row] for row in rows.tolist()] for name in columns}
        probability = self.test_probability()
        probability[self.learning] = self.probability
        sampling = {"round": self.asked_in[rows].astype(np.int64), "probability": probability[rows]}
        return pd.concat([pd.DataFrame(part, ids[rows]) for part in (fields, sampling)], axis=1)
