"""The state of each row, as the events so far leave it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from arcsurv.active.cohort.outcomes import Answers
from arcsurv.active.sampling.labelled import Labels
from arcsurv.active.study.events import SECOND, SIMULATION, SKIP_REASONS, Chances, Event
from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.columns import Level
from arcsurv.formula import Outcome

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
        Of the rows that the study begins with, those that no sampler and no fit sees.
    chosen : bool
        Whether the outcomes in view at first may be there because of what they are.
    cause : number or str, optional
        Among competing causes, the one whose events are counted.
    """

    def __init__(self, is_test: Bools, chosen: bool, cause: Level | None) -> None:
        self._beginning = is_test, chosen, cause
        self.events: list[Event] = []
        self.milestones: dict[int, Milestone] = {}  # by round
        self.round = self.n_labelled = self.n_events = 0
        self.test_version = 0  # changes whenever the test labels do
        self.batch: Ints = np.empty(0, np.int64)
        self._last_draw = 0  # its place among the events
        self.is_test, self.chosen = np.empty(0, bool), np.empty(0, bool)
        self.unanswered = np.empty(0, bool)  # outlasts a deferred row's second query
        self.state, self.asked_in = np.empty(0, np.int8), np.empty(0, np.int64)
        self.held = Answers.unknown(0, [])
        self.before = self.after = np.empty(0)  # P without and with the latest batch
        self._add_rows(is_test)

    def restarted(self) -> "Ledger":
        """This study before its first event."""
        return Ledger(*self._beginning)

    def apply(self, event: Event) -> None:
        """Take one more event into account."""
        self.events.append(event)
        if event.kind == "export" or event.role == SECOND:
            return
        if event.kind == "amend":
            self._add_rows(np.isin(event.rows, event.detail["test"]))
            self._mark(next(reversed(self.milestones)))
            return
        if event.kind == "query":
            self.round += 1
            self.batch, self.state[event.rows] = event.rows, PENDING
        if event.kind in ("start", "query"):
            self._draw(event)
        if event.kind != "query":
            self._answer(event)

    def _add_rows(self, is_test: Bools) -> None:
        """Rows join the pool at its end, and have had no chance yet of being drawn."""
        size = len(is_test)
        self.is_test = np.append(self.is_test, is_test)
        self.learning = np.flatnonzero(~self.is_test)  # the learner's N rows
        self.chosen = np.append(self.chosen, np.zeros(size, bool))
        self.unanswered = np.append(self.unanswered, np.zeros(size, bool))
        self.state = np.append(self.state, np.full(size, POOL, np.int8))
        self.asked_in = np.append(self.asked_in, np.full(size, -1, np.int64))
        values = np.vstack([self.held.values, np.zeros((size, 3))])
        self.held = Answers(values, np.append(self.held.cause, np.full(size, None)))
        chance = np.nan if np.isnan(self.after).any() else 0.0
        chances = np.full(np.count_nonzero(~is_test), chance)
        self.before, self.after = np.append(self.before, chances), np.append(self.after, chances)

    def chances(self, rows: Ints, probability: Floats) -> Chances:
        """What is kept of the learner's `probability`, now that `rows` are drawn."""
        in_batch = self._among_learning(rows)
        asked = in_batch | (self.asked_in[self.learning] >= 0)
        return Chances(*map(_shortened, (probability[asked], self.after[in_batch], probability)))

    def _draw(self, event: Event) -> None:
        rows, in_batch = event.rows, self._among_learning(event.rows)
        self.asked_in[rows] = self.round if event.kind == "query" else 0
        if event.chances is None:  # added rows that came with outcomes represent no other row
            self.chosen[rows] = event.source != SIMULATION
            self.before, self.after = np.where(in_batch, 1.0, [self.before, self.after])
            return
        self.chosen[rows] = event.kind == "start" and self._beginning[1]
        asked, earlier = self.asked_in[self.learning] >= 0, self.after
        self.after = np.ones(len(asked))
        if event.chances.all_rows is not None:
            self.after[:] = event.chances.all_rows
        self.after[asked] = event.chances.asked
        self.before = np.where(asked | (earlier == 0), earlier, self.after)
        self.before[in_batch] = event.chances.batch_before
        last = self.events[self._last_draw]
        if last is not event and last.chances is not None:
            kept = last.chances._replace(all_rows=None)
            self.events[self._last_draw] = replace(last, chances=kept)
        self._last_draw = len(self.events) - 1

    def _among_learning(self, rows: Ints) -> Bools:
        among = np.zeros(len(self.is_test), bool)
        among[rows] = True
        return among[self.learning]

    def _answer(self, event: Event) -> None:
        rows = event.rows
        self._count(rows, -1)
        if event.answers is None:
            self.state[rows] = STATES.index(event.kind)
        else:
            self.state[rows] = LABELLED
            self.held.values[rows] = event.answers.values
            self.held.cause[rows] = event.answers.cause
        self.unanswered[rows] = event.kind in ("deferred", "unanswerable")
        self._count(rows, +1)
        self.test_version += bool(self.is_test[rows].any())
        self._mark(self.round)

    def _count(self, rows: Ints, sign: int) -> None:
        training = rows[(self.state[rows] == LABELLED) & ~self.is_test[rows]]
        self.n_labelled += sign * len(training)
        self.n_events += sign * int(self.held[training].are_events(self._beginning[2]).sum())

    def _mark(self, round: int) -> None:
        self.milestones[round] = Milestone(len(self.events), self.n_labelled, self.n_events)

    @property
    def version(self) -> int:
        """Changes whenever the fit may; a query alone changes no result."""
        return next(reversed(self.milestones.values())).version

    @property
    def is_simulation(self) -> bool:
        """Whether the data holds hidden outcomes that can answer."""
        return self.events[0].source == SIMULATION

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

    def labels(self, outcome: Outcome, available: Bools | None = None) -> Labels:
        """What the learner may know: nothing of a test row, and no outcome but the labels."""
        kept = self.learning
        state, asked_in = self.state[kept], self.asked_in[kept]
        rows, ineligible = np.flatnonzero(state == LABELLED), state == INELIGIBLE
        return Labels(
            rows=rows,
            y=self.held[kept[rows]].as_surv(outcome),
            # A row that was ruled out without being drawn represents no other row.
            probability=np.where(ineligible & (asked_in < 0), 1.0, self.probability),
            available=(self.unsettled if available is None else available)[kept],
            unanswerable=self.unanswered[kept],
            ineligible=ineligible,
            chosen=self.chosen[kept],
        )

    def test_probability(self) -> Floats:
        """Each row's chance of a label, were it a test row: those are drawn at random."""
        others = self.is_test & ~self.chosen & (self.state != INELIGIBLE)
        share = self.labelled[others].mean() if others.any() else 0.0
        return np.where(self.chosen, 1.0, share)

    def fields(self, rows: Ints, columns: Sequence[str]) -> dict[str, list[Any]]:
        """The labels of these rows as they were given, by column."""
        latest: dict[str, dict[int, Any]] = {name: {} for name in columns}
        for event in self.events:
            if event.answers is not None and event.role != SECOND:
                for name in columns:
                    values = event.answers.fields[name].tolist()
                    latest[name].update(zip(event.rows.tolist(), values))
        return {name: [latest[name][row] for row in rows.tolist()] for name in columns}

    def table(self, ids: pd.Index, columns: Sequence[str]) -> pd.DataFrame:
        """The label of each row as it was given, with its round and probability."""
        for_scores = self.is_test & self.is_simulation & (self.asked_in == 0)
        rows = np.flatnonzero(self.labelled & ~for_scores)
        probability = self.test_probability()
        probability[self.learning] = self.probability
        sampling = {"round": self.asked_in[rows], "probability": probability[rows]}
        parts = (self.fields(rows, columns), sampling)
        return pd.concat([pd.DataFrame(part, ids[rows]) for part in parts], axis=1)


def _shortened(probability: Floats) -> Floats:
    """One number stands for all if they are the same."""
    alike = (probability == probability[:1]).all() or np.isnan(probability).all()
    return probability[:1].copy() if alike else probability
