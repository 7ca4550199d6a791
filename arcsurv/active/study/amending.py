"""The events by which a study takes added patients and corrected covariates."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.active.cohort.cohort import Cohort
from arcsurv.active.cohort.ids import plain_ids
from arcsurv.active.study.events import AMENDMENT, FIRST, Event
from arcsurv.active.study.ledger import Ledger
from arcsurv.active.study.replies import read_replies
from arcsurv.active.study.settings import Settings
from arcsurv.arrays import Bools, Ints


def amendment(
    cohort: Cohort, ledger: Ledger, settings: Settings, detail: dict[str, Any]
) -> list[Event]:
    """`cohort` has the ledger's rows, and then those that are added."""
    added = np.arange(len(ledger.state), len(cohort.ids))
    rng = np.random.default_rng([settings.seed, AMENDMENT, len(ledger.events)])
    is_test = _test_rows(cohort.groups, ledger.is_test, rng)
    in_view = cohort.known.known[added] & (is_test | (not ledger.is_simulation))
    came = Event("start", added[in_view], cohort.known[added[in_view]], role=FIRST)
    with_outcomes = [
        replace(came, source=ledger.events[0].source),
        _recomputed(cohort, ledger, detail),
    ]
    amend = Event("amend", added, detail=detail | {"test": added[is_test].tolist()})
    return [amend, *(event for event in with_outcomes if len(event.rows))]


def _test_rows(groups: Ints, is_test: Bools, rng: np.random.Generator) -> Bools:
    """Which added rows are test rows: those of a test subject, and a like share of new subjects."""
    old, added = np.split(groups, [len(is_test)])
    new = rng.permutation(np.setdiff1d(added, old))
    return np.isin(added, [*old[is_test], *new[: round(is_test.mean() * len(new))]])


def _recomputed(cohort: Cohort, ledger: Ledger, detail: dict[str, Any]) -> Event:
    """The labels whose times follow from a corrected column, such as the date of entry."""
    corrected = np.full(
        len(ledger.state), bool({*cohort.outcome.columns} & {*detail["corrected_columns"]})
    )
    if ids := detail["corrected_ids"]:  # a file of format 1 knows only the columns
        corrected &= pd.Index(plain_ids(cohort.ids[: len(corrected)])).isin(ids)
    rows = np.flatnonzero(ledger.labelled & corrected)
    for event in ledger.events:
        cohort.settle(event.answers)
    given = pd.DataFrame(ledger.fields(rows, cohort.asked), cohort.ids[rows])
    answers = read_replies(cohort, given, rows).answers
    same = np.isclose(answers.values, ledger.held.values[rows], 1e-12, 0, equal_nan=True)
    changed = np.flatnonzero(~same.all(axis=1))
    return Event("label", rows[changed], answers[changed], source="amendment")
