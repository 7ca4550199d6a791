"""Each step of a study as an event: checked in full here, and recorded by the session."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.active.cohort import Cohort
from arcsurv.active.events import SKIP_REASONS, Answers, Event
from arcsurv.active.learner import Learner
from arcsurv.active.ledger import DEFERRED, LABELLED, POOL, STATES, Ledger
from arcsurv.arrays import Bools, Ints
from arcsurv.checks import check_choice, check_count, check_number
from arcsurv.cox.results import CoxResults
from arcsurv.exceptions import ArcsurvError, first_few

# Each use of the seed has a stream of its own, so that none depends on what was drawn before.
SPLIT, BATCH, SHEET = range(3)


@dataclass(frozen=True)
class LabelCounts:
    """How many rows of a sheet or table were new, corrected, unchanged or blank."""

    new: int
    corrected: int
    unchanged: int
    blank: int


def start(
    cohort: Cohort, initial: Any, test_size: float, prelabelled: str | None, seed: int
) -> Ledger:
    """Set the test rows aside, and put the first outcomes in view."""
    check_number("test_size", test_size, 0, 1)
    known, size = cohort.given.known, len(cohort.ids)
    order = np.random.default_rng([seed, SPLIT]).permutation(size)
    first = cohort.rows_of(initial) if pd.api.types.is_list_like(initial) else order[:0]
    if len(lacking := first[~known[first]]):
        raise ArcsurvError(f"initial names rows with no outcome: {first_few(cohort.ids[lacking])}.")
    is_test = np.zeros(size, bool)
    is_test[order[~np.isin(order, first)][: round(test_size * size)]] = True
    if is_test.all():
        raise ArcsurvError(f"test_size={test_size:g} leaves none of the {size} rows to learn from.")
    if initial is None:
        first = np.flatnonzero(known)
    elif not pd.api.types.is_list_like(initial):
        candidates = order[(known & ~is_test)[order]]
        if check_count("initial", initial, 0) > len(candidates):
            raise ArcsurvError(
                f"initial is {initial:,}, but only {len(candidates):,} rows outside the test set "
                "have an outcome. Lower it; it is for simulations, so leave it out of a real study."
            )
        first = candidates[:initial]
    first = np.sort(first)
    in_view = np.isin(np.flatnonzero(~is_test), first)
    probability = np.full(len(in_view), in_view.mean())
    if prelabelled == "chosen":
        probability = in_view.astype(np.float64)
    elif prelabelled is None and initial is None and 0 < in_view.mean() < 1:
        probability[:] = np.nan
    ledger = Ledger(is_test, prelabelled == "chosen")
    ledger.apply(Event("start", first, cohort.given[first], probability))
    return ledger


def query(
    ledger: Ledger, learner: Learner, fit: CoxResults | None, n: int, seed: int, ask_test: bool
) -> Event:
    """Draw the next batch. With `ask_test`, test rows take their share of it."""
    rng = np.random.default_rng([seed, BATCH, ledger.round])
    waiting = ledger.waiting if ask_test else ledger.waiting & ~ledger.is_test
    rested = waiting & ~((ledger.state == DEFERRED) & (ledger.asked_in == ledger.round))
    available = rested if rested.any() else waiting
    candidates = np.flatnonzero(available & ledger.is_test)
    drawn = ledger.asked_in > 0
    share = 1 - len(ledger.learning) / len(available)
    due = round(share * (np.count_nonzero(drawn) + n)) - np.count_nonzero(drawn & ledger.is_test)
    shortfall = n - (np.count_nonzero(available) - len(candidates))
    n_test = int(min(n, len(candidates), max(0, due, shortfall)))
    rows, probability = learner.draw(ledger.labels(available), fit, n - n_test, rng)
    tests = rng.choice(candidates, n_test, replace=False)
    # In the data's order, which shows neither a row's rank nor whether it is a test row.
    return Event("query", np.sort(np.append(ledger.learning[rows], tests)), None, probability)


def label(
    ledger: Ledger, cohort: Cohort, labels: pd.DataFrame, source: str
) -> tuple[Event, LabelCounts]:
    """The labels of a table that are new or differ from those held."""
    rows = cohort.rows_of(labels.index)
    answers = cohort.read(labels, rows)
    known = answers.known
    filled = np.any([pd.notna(answers.fields[name]) for name in cohort.asked], axis=0)
    _refuse(cohort, rows, filled & ~known, "have half an outcome. Fill in all of it, or none")
    never_asked = known & (ledger.asked_in[rows] < 0)
    _refuse(cohort, rows, never_asked, "were never asked for. Label the rows that query() gives")
    held = known & (ledger.state[rows] == LABELLED)
    # A spreadsheet keeps 15 digits.
    same = np.isclose(answers.values, ledger.values[rows], 1e-14, 0, equal_nan=True).all(axis=1)
    groups = (known & ~held, held & ~same, held & same, ~known)
    changed = np.flatnonzero(groups[0] | groups[1])
    event = Event("label", rows[changed], answers[changed], source=source)
    return event, LabelCounts(*(int(group.sum()) for group in groups))


def skip(ledger: Ledger, cohort: Cohort, ids: Any, reason: str) -> Event:
    """Rows that get no label. Any row may prove ineligible, even one with a label."""
    check_choice("reason", reason, SKIP_REASONS)
    rows = cohort.rows_of(ids)
    if reason != "ineligible":
        state = ledger.state[rows]
        _refuse(cohort, rows, state == LABELLED, "have labels. Skip only the pending rows")
        _refuse(cohort, rows, state == POOL, "were never asked for. Skip only the pending rows")
    return Event(reason, rows[ledger.state[rows] != STATES.index(reason)])


def simulated(rows: Ints, hidden: Answers) -> list[Event]:
    """What an expert would answer who knew the hidden outcomes of these rows."""
    known = hidden.known
    return [
        Event("label", rows[known], hidden[known], source="simulation"),
        Event("unanswerable", rows[~known], source="simulation"),
    ]


def _refuse(cohort: Cohort, rows: Ints, at_fault: Bools, fault: str) -> None:
    if at_fault.any():
        ids = first_few(cohort.ids[rows[at_fault]])
        raise ArcsurvError(f"The ids {ids} {fault}. Nothing was recorded.")
