"""Joining repeated measurements to follow-up: R's tmerge with tdc."""

from typing import Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.columns import Column, Level, as_numbers, is_missing, name_rows, read_column
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.followup.pieces import FollowUp
from arcsurv.formula.subjects import number_subjects
from arcsurv.formula.table import Table
from arcsurv.progress import clocked


@clocked
def merge_visits(
    subjects: Any,
    visits: Any,
    id: str = "id",
    time: str = "time",
    status: str = "status",
    at: str = "day",
    *,
    start: str | None = None,
    censored: Level | None = None,
) -> pd.DataFrame:
    """Give each subject a row from each visit on, with the values that were known by then.

    A value measured at time t holds from just after t, so it never informs an event at or before
    t. A value that is missing at a visit is carried forward from the last visit that had one.

    Parameters
    ----------
    subjects : DataFrame
        One row a subject, with the outcome and whatever does not change.
    visits : DataFrame
        One row a visit, in any order. Each subject needs one at or before the start of follow-up.
        Visits of other subjects, and those at or after the end of follow-up, are ignored.
    id : str
        The column, or the index, that names the subject in both tables.
    time, status, start, censored
        As in `split_follow_up`.
    at : str
        The column of `visits` with their times, on the scale of `time`.

    Returns
    -------
    DataFrame
        The columns of both tables and `start`, for ``Surv(start, time, status)`` with ``id=``.
        A column that both have takes the subject's value until a visit gives one.

    Examples
    --------
    >>> subjects = {"id": ["a"], "time": [30], "status": [1]}
    >>> merge_visits(subjects, {"id": ["a"] * 3, "day": [0, 12, 30], "bili": [1.1, 2.5, 9.0]})
      id  start  time  status  bili
    0  a    0.0  12.0       0   1.1
    1  a   12.0  30.0       1   2.5
    """
    visits = Table(visits)
    visits.require([at])
    names = [name for name in visits.places if name not in (id, at, time, status, start)]
    visits.require(names)
    if not names or "start" in names:
        raise ArcsurvError(
            f"visits must have values beside {id} and {at}, in columns not called 'start'."
        )
    when = as_numbers(visits[at], at, visits.index)
    known = np.column_stack([~is_missing(visits[name]) for name in names])
    follow_up = FollowUp(
        subjects, (start, time, status), censored, _usable_times(when, known, at, visits)
    )
    owner, ids = _owners(follow_up.table, visits, id, np.asarray(known.any(axis=1)))
    when = np.where(when < 0, when, follow_up.times)

    used = np.flatnonzero(owner >= 0)
    is_baseline = when[used] <= follow_up.start[owner[used]]
    _check_baselines(owner[used[is_baseline]], follow_up, ids, at)
    kept = is_baseline | ((when[used] < follow_up.stop[owner[used]]) & known[used].any(axis=1))
    used = used[kept][np.lexsort((when[used[kept]], owner[used[kept]]))]
    owner, when = owner[used], when[used]

    # Of the visits that give a row the same start, the last has all that is known by then.
    starts = np.maximum(when, follow_up.start[owner])
    ends = np.flatnonzero((np.diff(owner, append=-1) != 0) | (np.diff(starts, append=0) != 0))
    pieces = follow_up.cut(owner[ends], starts[ends])
    if id not in follow_up.table.places:
        pieces.insert(0, id, pieces.index.get_level_values(id))
    pieces = pieces.reset_index(drop=True)
    for name, has_value in zip(names, known[used].T):
        _check_agreement(visits, name, used[has_value], owner[has_value], when[has_value], ids)
        latest = np.maximum.accumulate(np.where(has_value, np.arange(len(used)), -1))[ends]
        found = (latest >= 0) & (owner[latest] == owner[ends])
        label = visits.label_of(name)
        values = visits.data[label].array.take(np.where(found, used[latest], -1), allow_fill=True)
        if label in pieces and not found.all():
            values = pd.Series(values, dtype=object).where(found, pieces[label]).infer_objects()
        pieces[label] = values
    return pieces


def _usable_times(when: Floats, known: Bools, at: str, visits: Table) -> Floats:
    """The times, less those before 0, which cut no row."""
    if (undated := ~np.isfinite(when) & known.any(axis=1)).any():
        raise ArcsurvError(
            f"{at} is missing or infinite in {name_rows(undated, visits.index)} of visits. Fill it "
            "in, or leave the rows out."
        )
    return np.where(when < 0, np.nan, when)


def _owners(subjects: Table, visits: Table, id: str, has_values: Bools) -> tuple[Ints, pd.Index]:
    """The row of `subjects` that each visit belongs to, or -1; and the subjects' ids."""
    ours, theirs = (read_column(*table.named_or_given(id, "id")) for table in (subjects, visits))
    _check_ids(ours, np.True_, id, "subjects", subjects.index)
    _check_ids(theirs, has_values, id, "visits", visits.index)
    codes, ids = number_subjects(ours)
    if len(ids) < len(codes):
        repeated = np.bincount(codes)[codes] > 1
        raise ArcsurvError(
            f"subjects must have one row for each {id}, but "
            f"{first_few(ids[codes[repeated]].unique())} has several: "
            f"{name_rows(repeated, subjects.index)}. Keep one, as drop_duplicates does."
        )
    owner, named = np.full(len(visits), -1), ~is_missing(theirs)
    codes, visited = number_subjects(theirs[named])
    owner[named] = ids.get_indexer(visited)[codes]
    if len(ids) and len(visited) and (owner < 0).all():
        raise ArcsurvError(
            f"No subject has a visit, and so no baseline visit: {id} is "
            f"{first_few(map(repr, ids.tolist()))} in subjects, but "
            f"{first_few(map(repr, visited.tolist()))} in visits. Write it alike in both tables."
        )
    return owner, ids


def _check_ids(ids: Column, needed: Any, id: str, table: str, index: pd.Index) -> None:
    if (nameless := is_missing(ids) & needed).any():
        raise ArcsurvError(
            f"{id} is missing in {name_rows(nameless, index)} of {table}. Fill it in, or leave the "
            "rows out."
        )


def _check_baselines(seen: Ints, follow_up: FollowUp, ids: pd.Index, at: str) -> None:
    if (unseen := np.bincount(seen, minlength=len(ids)) == 0).any():
        who, has = ("subject", "has") if unseen.sum() == 1 else ("subjects", "have")
        raise ArcsurvError(
            f"The {who} {first_few(map(repr, ids[unseen].tolist()))}, in "
            f"{name_rows(unseen, follow_up.table.index)}, {has} no baseline visit: none whose {at} "
            f"is at or before the start of follow-up. Add one, leave the {who} out, or let "
            "follow-up begin at the first visit, with start=."
        )


def _check_agreement(
    visits: Table, name: str, rows: Ints, owner: Ints, when: Floats, ids: pd.Index
) -> None:
    """Refuse two values for one subject and time. The rows are sorted by both."""
    column = visits[name]
    values = getattr(column, "codes", column)[rows]
    clash = (np.diff(owner) == 0) & (np.diff(when) == 0) & (values[1:] != values[:-1])
    if clash.any():
        at_fault = np.zeros(len(visits), np.bool_)
        at_fault[rows[1:][clash]] = at_fault[rows[:-1][clash]] = True
        raise ArcsurvError(
            f"Two visits at one time have different values of {name}, in "
            f"{name_rows(at_fault, visits.index)} of visits, for the subject "
            f"{first_few(ids[owner[1:][clash]].unique())}. Keep one, or average them."
        )
