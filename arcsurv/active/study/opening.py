"""How a study begins: its test rows, and the outcomes that are in view."""

from typing import Any

import numpy as np
import pandas as pd

from arcsurv.active.cohort.cohort import Cohort
from arcsurv.active.study.events import FIRST, SIMULATION, SPLIT, Event
from arcsurv.active.study.ledger import Ledger
from arcsurv.active.study.settings import Settings
from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.checks import check_count, check_number
from arcsurv.exceptions import ArcsurvError, first_few


def opening_ledger(cohort: Cohort, settings: Settings, initial: Any, test_size: float) -> Ledger:
    """Set the test rows aside, and record the first labels. No outcome's value has a say."""
    known, rng = cohort.known.known, np.random.default_rng([settings.seed, SPLIT])
    is_count = initial is not None and not pd.api.types.is_list_like(initial)
    in_view = known.copy() if initial is None else np.zeros_like(known)
    if initial is not None and not is_count:
        in_view[cohort.rows_of(initial)] = True
        if len(unknown := cohort.ids[in_view & ~known]):
            raise ArcsurvError(f"initial names rows without an outcome: {first_few(unknown)}.")
    groups, named = cohort.groups, in_view & (initial is not None)
    order = rng.permutation(groups.max() + 1)
    is_test = _test_rows(groups, order[~np.isin(order, groups[named])], test_size)
    if is_count:
        order = order if len(order) == len(known) else rng.permutation(len(known))
        candidates = order[known[order] & ~is_test[order]]
        if check_count("initial", initial, 0) > len(candidates):
            raise ArcsurvError(
                f"initial={initial:,}, but only {len(candidates):,} rows outside the test set have "
                "an outcome. Lower it; or, if this is no simulation, leave it out."
            )
        in_view[candidates[:initial]] = True
    origin = settings.prelabelled or (None if initial is None else "random")
    rows = np.flatnonzero(in_view | (is_test & known))
    ledger = Ledger(is_test, origin == "chosen", settings.cause)
    chances = ledger.chances(rows, _chances(in_view[~is_test], origin))
    source = "data" if initial is None else SIMULATION
    ledger.apply(Event("start", rows, cohort.known[rows], chances, source, role=FIRST))
    return ledger


def _test_rows(groups: Ints, order: Ints, test_size: float) -> Bools:
    """The rows of the first groups in `order`: a subject or a cluster is never split."""
    wanted = round(check_number("test_size", test_size, 0, 1) * len(groups))
    sizes = np.bincount(groups)[order]
    is_test = np.isin(groups, order[np.cumsum(sizes) - sizes < wanted])
    if wanted > sizes.sum() or is_test.all():
        raise ArcsurvError(f"test_size={test_size:g} leaves too few rows to learn from. Lower it.")
    return is_test


def _chances(in_view: Bools, origin: str | None) -> Floats:
    if origin == "random":
        return np.full(len(in_view), in_view.mean())
    if origin == "chosen" or in_view.all() or not in_view.any():
        return in_view.astype(np.float64)
    return np.full(len(in_view), np.nan)
