"""Subjects that have several rows."""

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats, Ints
from arcsurv.columns import Column, Factor, name_rows
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.surv import Surv


def number_subjects(ids: Column) -> tuple[Ints, pd.Index]:
    """Number the subjects in order of first appearance; and give the id of each."""
    codes, distinct = pd.factorize(ids.codes if isinstance(ids, Factor) else ids)
    labels = pd.Index(ids.levels)[distinct] if isinstance(ids, Factor) else pd.Index(distinct)
    return codes.astype(np.int64), labels


def check_intervals(
    start: Floats, stop: Floats, subject: Ints, labels: pd.Index, index: pd.Index
) -> None:
    """Refuse (start, stop] rows under which a subject would be at risk twice at one time."""
    order = np.lexsort((start, subject))
    earlier, later = order[:-1], order[1:]
    overlaps = (subject[earlier] == subject[later]) & (start[later] < stop[earlier])
    if not overlaps.any():
        return
    at_fault = np.zeros(len(start), np.bool_)
    at_fault[earlier[overlaps]] = at_fault[later[overlaps]] = True
    one, other = earlier[overlaps][0], later[overlaps][0]
    raise ArcsurvError(
        f"A subject's intervals overlap in {name_rows(at_fault, index)}, for the id "
        f"{first_few(labels[pd.unique(subject[at_fault])])}: for example ({start[one]:g}, "
        f"{stop[one]:g}] and ({start[other]:g}, {stop[other]:g}]. Correct the times or remove the "
        "repeated rows. For related rows that are at risk together, use cluster() in place of id=."
    )


def needs_robust_errors(y: Surv, subject: Ints, weights: Floats) -> bool:
    """Whether the rows of a subject are more than pieces of one follow-up with one event.

    Rows with no start are separate spells, as for two eyes. Weights that are not counts call for
    robust errors anyway, and these must be summed by subject.
    """
    counted = subject if y.start is None else subject[y.event]
    return bool(np.bincount(counted).max(initial=0) > 1 or (weights % 1 != 0).any())
