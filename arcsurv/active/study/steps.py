"""Each step of a study as an event: checked in full here, and recorded by the session."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from arcsurv.active.sampling.learner import Learner
from arcsurv.active.study.cohort import Cohort
from arcsurv.active.study.events import BATCH, SIMULATION, SKIP_REASONS, Answers, Event
from arcsurv.active.study.ledger import DEFERRED, INELIGIBLE, LABELLED, STATES, Ledger
from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.checks import check_choice
from arcsurv.cox.results import CoxResults
from arcsurv.exceptions import ArcsurvError, first_few


@dataclass(frozen=True)
class LabelCounts:
    """How many rows of a sheet or table were new, corrected, unchanged or blank."""

    new: int
    corrected: int
    unchanged: int
    blank: int


def query(ledger: Ledger, learner: Learner, fit: CoxResults | None, n: int, seed: int) -> Event:
    """Draw the next batch. Deferred rows sit it out, and unlabelled test rows take their share."""
    rng, waiting = np.random.default_rng([seed, BATCH, ledger.round]), ledger.waiting
    rested = waiting & ~((ledger.state == DEFERRED) & (ledger.asked_in == ledger.round))
    available = rested if rested.any() else waiting
    candidates = np.flatnonzero(available & ledger.is_test)
    drawn = ledger.asked_in > 0
    share = ledger.is_test[ledger.asked_in != 0].mean()
    due = round(share * (np.count_nonzero(drawn) + n)) - np.count_nonzero(drawn & ledger.is_test)
    shortfall = n - (np.count_nonzero(available) - len(candidates))
    n_test = int(min(n, len(candidates), max(0, due, shortfall)))
    rows, probability = learner.draw(ledger.labels(available), fit, n - n_test, rng)
    tests = rng.choice(candidates, n_test, replace=False)
    # In the data's order, which shows neither a row's rank nor whether it is a test row.
    return Event("query", np.sort(np.append(ledger.learning[rows], tests)), None, probability)


def label(
    ledger: Ledger, cohort: Cohort, labels: Any, sheet: str = ""
) -> tuple[Event, LabelCounts]:
    """Those of the labels that are new or differ from the ones held."""
    rows, answers = cohort.read_labels(labels, ledger.pending)
    known, state = answers.known, ledger.state[rows]
    _refuse(
        cohort,
        rows,
        known & (ledger.asked_in[rows] < 0),
        "were never asked for, and rows picked by hand would bias the fit. Label the rows that "
        "query() gives, under its ids",
    )
    same = _same(answers.values, ledger.values[rows])
    if sheet:  # the same sheet again does not undo a correction that was made elsewhere
        same |= _same(answers.values, ledger.given_by(sheet)[rows])
    # An old sheet, imported again, does not bring back a row that has since proved ineligible.
    held = known & ((state == LABELLED) | ((state == INELIGIBLE) & same & bool(sheet)))
    groups = (known & ~held, held & ~same, held & same, ~known)
    changed = groups[0] | groups[1]
    event = Event("label", rows[changed], answers[changed], source=sheet)
    return event, LabelCounts(*(int(group.sum()) for group in groups))


def skip(ledger: Ledger, cohort: Cohort, ids: Any, reason: str) -> Event:
    """Rows that get no label. Any row may prove ineligible, even one with a label."""
    check_choice("reason", reason, SKIP_REASONS)
    rows = cohort.rows_of(ids)
    if reason != "ineligible":
        remedy = "Skip only the pending rows"
        _refuse(cohort, rows, ledger.state[rows] == LABELLED, f"have labels. {remedy}")
        _refuse(cohort, rows, ledger.asked_in[rows] <= 0, f"were never asked for. {remedy}")
    return Event(reason, rows[ledger.state[rows] != STATES.index(reason)])


def simulated(rows: Ints, hidden: Answers) -> list[Event]:
    """What an expert would answer who knew the hidden outcomes of these rows."""
    known = hidden.known
    return [
        Event("label", rows[known], hidden[known], source=SIMULATION),
        Event("unanswerable", rows[~known], source=SIMULATION),
    ]


def _same(values: Floats, others: Floats) -> Bools:
    """Which outcomes agree to the 15 digits that a spreadsheet keeps."""
    return np.asarray(np.isclose(values, others, 1e-14, 0, equal_nan=True).all(axis=1))


def _refuse(cohort: Cohort, rows: Ints, at_fault: Bools, fault: str) -> None:
    if at_fault.any():
        ids = first_few(cohort.ids[rows[at_fault]])
        raise ArcsurvError(f"The ids {ids} {fault}. Nothing was recorded.")
