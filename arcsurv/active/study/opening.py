"""How a study begins: its test rows, and the outcomes that are in view."""

from typing import Any

import numpy as np
import pandas as pd

from arcsurv.active.study.cohort import Cohort
from arcsurv.active.study.events import SIMULATION, SPLIT, Event
from arcsurv.active.study.ledger import Ledger
from arcsurv.arrays import Bools, Floats
from arcsurv.checks import check_count, check_number
from arcsurv.exceptions import ArcsurvError, first_few


def opening_ledger(
    cohort: Cohort, initial: Any, test_size: float, prelabelled: str | None, seed: int
) -> Ledger:
    """Set the test rows aside, and record the first labels. No outcome's value has a say."""
    known = cohort.known.known
    order = np.random.default_rng([seed, SPLIT]).permutation(len(known))
    is_count = initial is not None and not pd.api.types.is_list_like(initial)
    in_view = known.copy() if initial is None else np.zeros_like(known)
    if initial is not None and not is_count:
        in_view[cohort.rows_of(initial)] = True
        if len(unknown := cohort.ids[in_view & ~known]):
            raise ArcsurvError(f"initial names rows without an outcome: {first_few(unknown)}.")
        order = order[~in_view[order]]
    n_test = round(check_number("test_size", test_size, 0, 1) * len(known))
    if n_test > min(len(order), len(known) - 1):
        raise ArcsurvError(f"test_size={test_size:g} leaves too few rows to learn from. Lower it.")
    is_test = np.zeros_like(known)
    is_test[order[:n_test]] = True
    if is_count:
        candidates = order[n_test:][known[order[n_test:]]]
        if check_count("initial", initial, 0) > len(candidates):
            raise ArcsurvError(
                f"initial={initial:,}, but only {len(candidates):,} rows outside the test set have "
                "an outcome. Lower it; or, if this is no simulation, leave it out."
            )
        in_view[candidates[:initial]] = True
    origin = prelabelled or (None if initial is None else "random")
    rows = np.flatnonzero(in_view | (is_test & known))
    ledger = Ledger(is_test, chosen=origin == "chosen")
    chances, source = _chances(in_view[~is_test], origin), "data" if initial is None else SIMULATION
    ledger.apply(Event("start", rows, cohort.known[rows], chances, source))
    return ledger


def _chances(in_view: Bools, origin: str | None) -> Floats:
    if origin == "random":
        return np.full(len(in_view), in_view.mean())
    if origin == "chosen" or in_view.all() or not in_view.any():
        return in_view.astype(np.float64)
    return np.full(len(in_view), np.nan)
