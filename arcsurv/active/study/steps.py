"""Drawing a batch and skipping rows, as events: checked in full here, and recorded by the study."""

from typing import Any

import numpy as np

from arcsurv.active.cohort.cohort import Cohort
from arcsurv.active.cohort.outcomes import Answers
from arcsurv.active.study.events import (
    BATCH,
    DOUBLE,
    FIRST,
    SIMULATION,
    SKIP_REASONS,
    Event,
)
from arcsurv.active.study.history import History
from arcsurv.active.study.ledger import DEFERRED, LABELLED, STATES, Ledger
from arcsurv.active.study.settings import Settings
from arcsurv.arrays import Ints
from arcsurv.checks import check_choice
from arcsurv.exceptions import ArcsurvError, first_few


def query(history: History, n: int) -> Event:
    """Draw the next batch. Deferred rows sit it out, and unlabelled test rows take their share."""
    ledger, settings = history.ledger, history.settings
    rng, waiting = np.random.default_rng([settings.seed, BATCH, ledger.round]), ledger.waiting
    rested = waiting & ~((ledger.state == DEFERRED) & (ledger.asked_in == ledger.round))
    available = rested if rested.any() else waiting
    candidates = np.flatnonzero(available & ledger.is_test)
    drawn = ledger.asked_in > 0
    share = ledger.is_test[ledger.asked_in != 0].mean()
    due = round(share * (np.count_nonzero(drawn) + n)) - np.count_nonzero(drawn & ledger.is_test)
    shortfall = n - (np.count_nonzero(available) - len(candidates))
    n_test = int(min(n, len(candidates), max(0, due, shortfall)))
    labels = ledger.labels(history.cohort.outcome, available)
    chosen, probability = history.learner.draw(labels, history.latest, n - n_test, rng)
    tests = rng.choice(candidates, n_test, replace=False)
    # In the data's order, which shows neither a row's rank nor whether it is a test row.
    rows = np.sort(np.append(ledger.learning[chosen], tests))
    detail = {"double": _to_read_twice(ledger, rows, settings)} if settings.double else {}
    return Event("query", rows, chances=ledger.chances(rows, probability), detail=detail)


def _to_read_twice(ledger: Ledger, batch: Ints, settings: Settings) -> list[int]:
    """A random part of the batch. What rounding leaves over is carried to the next."""
    earlier = sum(len(event.rows) for event in ledger.events if event.kind == "query")
    due = [int(settings.double * size + 0.5) for size in (earlier, earlier + len(batch))]
    rng = np.random.default_rng([settings.seed, DOUBLE, ledger.round])
    return sorted(rng.permutation(batch)[: due[1] - due[0]].tolist())


def skip(ledger: Ledger, cohort: Cohort, ids: Any, reason: str) -> Event:
    """Rows that get no label. Any row may prove ineligible, even one with a label."""
    check_choice("reason", reason, SKIP_REASONS)
    rows = cohort.rows_of(ids)
    if reason != "ineligible":
        remedy = "Skip only the pending rows"
        refuse_rows(cohort, rows[ledger.state[rows] == LABELLED], f"have labels. {remedy}")
        refuse_rows(cohort, rows[ledger.asked_in[rows] <= 0], f"were never asked for. {remedy}")
    return Event(reason, rows[ledger.state[rows] != STATES.index(reason)])


def simulated(rows: Ints, hidden: Answers) -> list[Event]:
    """What an expert would answer who knew the hidden outcomes of these rows."""
    known = hidden.known
    return [
        Event("label", rows[known], hidden[known], source=SIMULATION, role=FIRST),
        Event("unanswerable", rows[~known], source=SIMULATION),
    ]


def refuse_rows(cohort: Cohort, rows: Ints, fault: str) -> None:
    """Refuse a whole step for the fault of these rows, if there are any."""
    if len(rows):
        raise ArcsurvError(f"The ids {first_few(cohort.ids[rows])} {fault}. Nothing was recorded.")
