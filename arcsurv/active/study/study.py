"""A study at work: each step goes to the file first, and to memory only then."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
import pandas as pd

from arcsurv.active.cohort.cohort import Cohort
from arcsurv.active.sampling.labelled import (
    FEWEST_DRAWN_EVENTS,
    FEWEST_DRAWN_ROWS,
    FEWEST_EVENTS,
    Labels,
)
from arcsurv.active.sampling.learner import Learner
from arcsurv.active.study import steps
from arcsurv.active.study.answering import LabelCounts, Sender, answer, check_spelling, signed
from arcsurv.active.study.events import SECOND, Event
from arcsurv.active.study.history import History
from arcsurv.active.study.ledger import Ledger
from arcsurv.active.study.opening import opening_ledger
from arcsurv.active.study.plausibility import refuse_unlikely
from arcsurv.active.study.readings import Readings
from arcsurv.active.study.replies import Replies, read_replies
from arcsurv.active.study.settings import Settings
from arcsurv.arrays import Ints
from arcsurv.checks import check_count
from arcsurv.exceptions import ArcsurvError, warn
from arcsurv.penalties.choices import as_penalty, check_against
from arcsurv.progress import progress_bar

Oracle = Callable[[pd.DataFrame], Any]  # from a batch to its labels


class Recorder(Protocol):
    """Where a study keeps its steps."""

    def append(self, events: Sequence[Event], ledger: Ledger) -> None:
        """Keep all the events that come after the ledger's, or raise and keep none."""


class Study:
    """The cohort, the ledger, the learner and the file of one `ActiveSession`."""

    def __init__(
        self, cohort: Cohort, settings: Settings, ledger: Ledger, log: Recorder | None = None
    ) -> None:
        self.cohort, self.settings, self.ledger, self.log = cohort, settings, ledger, log
        cohort.expect_causes(settings.cause, settings.causes)
        self.readings = Readings(ledger.events, cohort.asked_times)
        self.history = History(cohort, settings, ledger)
        for event in ledger.events:
            cohort.settle(event.answers)

    @classmethod
    def begin(cls, cohort: Cohort, settings: Settings, initial: Any, test_size: float) -> "Study":
        """Start a study, or refuse its options."""
        check_against(as_penalty(settings.penalty), cohort.frame.design)
        ledger = opening_ledger(cohort, settings, initial, test_size)
        study = cls(cohort, settings, ledger)
        if study.learner.reweighted and np.isnan(ledger.probability).any():
            raise ArcsurvError(
                f"{cohort.known.known.sum():,} of the {len(cohort.ids):,} rows have an outcome "
                "already, and the sampler must know how they came by it. Pass "
                'prelabelled="random" if they are a random sample of all the rows: they then '
                'represent the others. Pass prelabelled="chosen" if they may be there because of '
                "what they are, such as the known deaths: they then have weight 1 and represent no "
                "other row, and there are no results until newly drawn rows hold enough events."
            )
        return study

    @property
    def learner(self) -> Learner:
        """What fits and draws for the rows outside the test set."""
        return self.history.learner

    @property
    def labels(self) -> Labels:
        """What the learner may know now."""
        return self.ledger.labels(self.cohort.outcome)

    def weighted_labels(self) -> pd.DataFrame:
        """The ledger's table of labels, with each one's weight in the fit: 0 for a test row."""
        ids, labels = self.cohort.ids, self.labels
        table = self.ledger.table(ids, self.cohort.outcome.columns)
        is_fitted = table.index.isin(ids[self.ledger.learning[labels.rows]])
        weight = np.zeros(len(table))
        weight[is_fitted] = self.learner.weights(labels)
        table.insert(table.shape[1], "weight", weight, allow_duplicates=True)
        return table

    def fit(self, **changes: Any) -> Any:
        """The model on the labels so far, by default with the study's own options."""
        fit = self.learner.fit(self.labels, **changes) if changes else self.history.latest
        if fit is not None:
            return fit
        ledger, needed = self.ledger, f"{FEWEST_EVENTS} events"
        if ledger.chosen.any():
            needed = f"{FEWEST_DRAWN_EVENTS} events, or {FEWEST_DRAWN_ROWS} rows, among those drawn"
        if self.settings.model != "cox" and self.cohort.frame.n_strata > 1:
            needed += f", with {FEWEST_EVENTS} in each stratum"
        raise ArcsurvError(
            f"There are no results yet: the {ledger.n_labelled:,} labels hold {ledger.n_events:,} "
            f"events, and a fit needs {needed}. Label more rows."
        )

    def record(self, *events: Event) -> None:
        """Take these steps, all or none, less those that concern no row."""
        if not (taken := [event for event in events if len(event.rows)]):
            return
        if self.log is not None:
            self.log.append(taken, self.ledger)
        for event in taken:
            self.ledger.apply(event)
            self.cohort.settle(event.answers)

    def pending(self, reviewer: str | None = None) -> Ints:
        """The rows that lack an answer, or a second reading that this reviewer could give."""
        if not self.settings.double:
            return self.ledger.pending
        return np.union1d(self.ledger.pending, self.readings.due(reviewer))

    def ask(self, n: int | None, reviewer: str | None = None, second: bool = False) -> Ints:
        """The pending rows, or only those for a `second` reviewer; if none, a new batch's."""
        check_spelling(reviewer, self.ledger)
        if second and not self.settings.double:
            raise ArcsurvError(
                "second=True gives the rows drawn for double reading, and this study draws none. "
                "Start it with double=, such as 0.1. A second reviewer may also read any batch."
            )
        if not len(self.pending(reviewer)):
            self.draw(n)
        return self.readings.due(reviewer) if second else self.pending(reviewer)

    def draw(self, n: int | None = None) -> Ints:
        """The rows that have no answer yet; if there are none, a new batch of `n`."""
        n = self.settings.batch_size if n is None else check_count("n", n)
        ledger = self.ledger
        if not len(ledger.pending) and ledger.waiting.any():
            self.record(steps.query(self.history, n))
        if ledger.round == 0 and not ledger.is_simulation and ledger.labelled.all():
            warn(
                "Every row has an outcome, so there is nothing to label. To simulate a study, pass "
                "initial=, the number of labels to start with: the others are then hidden."
            )
        return ledger.pending

    def take(self, labels: Any, sender: Sender, confirm: Any, dry_run: bool = False) -> LabelCounts:
        """Record a table of answers. `confirm` is True, or ids whose unlikely times are right."""
        replies = read_replies(self.cohort, labels, self.pending(sender.reviewer or None))
        return self._take(replies, signed(sender, self.ledger, replies.rows), confirm, dry_run)

    def _take(
        self, replies: Replies, sender: Sender, confirm: Any, dry_run: bool = False
    ) -> LabelCounts:
        events, counts = answer(self.ledger, self.readings, self.cohort, replies, sender)
        events = refuse_unlikely(events, self.ledger, self.cohort, confirm)
        self._check_intervals(events)
        if not dry_run:
            self.record(*events)
        return counts

    def _check_intervals(self, events: list[Event]) -> None:
        if self.cohort.frame.subject is not None:
            values = np.where(self.ledger.labelled[:, None], self.ledger.held.values, np.nan)
            for event in events:
                if event.role != SECOND:
                    values[event.rows] = np.nan if event.answers is None else event.answers.values
            self.cohort.check_intervals(values)

    def run(self, rounds: int, oracle: Oracle | None, progress: bool | None) -> None:
        """Run so many rounds, or until the study cannot go on."""
        can_answer = callable(oracle) or (oracle is None and self.ledger.is_simulation)
        if not can_answer and self.ledger.unsettled.any():
            raise ArcsurvError(
                "run() needs an oracle, a function from a batch to its labels, unless initial= "
                "hides outcomes that can answer. Or use query() and teach(), or the sheets."
            )
        with progress_bar(rounds, "rounds", progress) as bar:
            while bar.done < rounds and self.run_round(oracle):
                bar.update(1)

    def run_round(self, oracle: Oracle | None) -> bool:
        """Have a batch answered, by default by the hidden outcomes. Whether the study can go on."""
        if not len(rows := self.draw()):
            return False
        if oracle is None:
            self.record(*steps.simulated(rows, self.cohort.known[rows]))
            return True
        replies = read_replies(self.cohort, oracle(self.cohort.show(rows)), rows)
        self._take(replies, Sender(), confirm=True)
        if is_stuck := np.array_equal(self.ledger.pending, rows):
            warn(f"run() stopped, as the oracle leaves {len(rows):,} rows pending. skip() them.")
        return not is_stuck
