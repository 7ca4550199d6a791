"""Answers that are well formed and yet unlikely, such as a date typed where days were asked for."""

import datetime
from collections import Counter
from dataclasses import replace
from difflib import get_close_matches
from numbers import Real
from typing import Any

import numpy as np

from arcsurv.active.cohort.cohort import Cohort
from arcsurv.active.study.events import VERDICTS, Event
from arcsurv.active.study.ledger import Ledger
from arcsurv.arrays import Floats
from arcsurv.columns import spell
from arcsurv.exceptions import ArcsurvError, first_few

# A spreadsheet holds a date as the days since this one. Its number for 1970 is the least doubted.
_SPREADSHEET_EPOCH, _YEAR_1970 = datetime.date(1899, 12, 30), 25_569
_FAR_FOR_A_DATE = 2  # times the longest other follow-up
_FAR = 10
_FEWEST_TO_COMPARE = 10
_FIRST_YEAR = 1900


def refuse_unlikely(
    events: list[Event], ledger: Ledger, cohort: Cohort, confirm: Any
) -> list[Event]:
    """The events, if their unlikely answers are confirmed, with a note of those."""
    if isinstance(confirm, bool | np.bool_):
        confirmed = np.full(len(cohort.ids), confirm)
    else:
        confirmed = np.isin(np.arange(len(cohort.ids)), cohort.rows_of(confirm))
    labels = [event for event in events if event.answers is not None]
    doubts = _unlikely_causes(labels, cohort) | _unlikely_times(labels, ledger, cohort.asked_times)
    doubts |= _years_to_come(labels, cohort)
    if lines := [
        f"  id {cohort.ids[[row]].item()!r}: {why}"
        for row, why in doubts.items()
        if not confirmed[row]
    ]:
        heading = (
            "Nothing was recorded, because these answers are unlikely. Correct them; or, if they "
            "are right, pass confirm=True, or confirm= with their ids:"
        )
        raise ArcsurvError("\n".join([heading, *lines]))
    return [
        replace(event, detail={"confirmed": rows})
        if (rows := [row for row in event.rows.tolist() if row in doubts])
        else event
        for event in events
    ]


def _unlikely_causes(events: list[Event], cohort: Cohort) -> dict[int, str]:
    """A new cause is doubted if the causes were listed, or if its name is close to another's."""
    causes = {
        row: spell(cause)
        for event in events
        if event.answers is not None
        for row, cause in zip(event.rows.tolist(), event.answers.cause)
        if cause is not None
    }
    known, doubted = list(map(spell, cohort.outcome.causes or ())), {}
    for cause, _ in Counter(causes.values()).most_common():
        others = [*known, spell(cohort.outcome.censored), "censored", *VERDICTS]
        if cause not in known and (
            cohort.listed_causes or get_close_matches(cause, others, 1, 0.8)
        ):
            doubted[cause] = f"the cause {cause} is none of {first_few(known, 20)}"
        elif cause not in known:
            known.append(cause)
    return {row: doubted[cause] for row, cause in causes.items() if cause in doubted}


def _unlikely_times(events: list[Event], ledger: Ledger, columns: list[str]) -> dict[int, str]:
    """Why each doubtful row is so. Only labels are compared with: never a hidden outcome.

    Any time may be a date in the wrong form. One typed in a sheet may also have digits too many,
    and a whole sheet may be in another unit.
    """
    if not events:
        return {}
    answers = [event.answers for event in events if event.answers is not None]
    rows = np.concatenate([event.rows for event in events])
    stop, held = np.concatenate([a.values[:, 1] for a in answers]), ledger.held.values[:, 1]
    is_new = ~(ledger.labelled[rows] & np.isclose(stop, held[rows], 1e-14, 0))
    dates = {
        place: f"{name} {time:.15g} looks like the date {date}"
        for name in columns
        for place, time in enumerate(time for a in answers for time in a.fields[name].tolist())
        if is_new[place] and (date := _as_date(time))
    }
    others = np.append(held[ledger.labelled], np.delete(stop, list(dates)))
    longest = others.max(initial=0)
    doubts = {place: why for place, why in dates.items() if stop[place] > _FAR_FOR_A_DATE * longest}
    if events[0].source:
        usual = max(_longest_usual(others), held[ledger.labelled].max(initial=0))
        for place in np.flatnonzero(is_new & (stop > _FAR * usual)).tolist():
            why = f"its follow-up is {stop[place] / usual:,.0f} times the longest of the others"
            doubts.setdefault(place, why)
        if _is_in_larger_unit(stop[is_new], held[ledger.labelled]):
            why = "every follow-up in the sheet is far shorter than the others: check the unit"
            doubts = dict.fromkeys(np.flatnonzero(is_new).tolist(), why) | doubts
    return {int(rows[place]): doubts[place] for place in sorted(doubts)}


def _is_in_larger_unit(new: Floats, held: Floats) -> bool:
    """Whether the new times are all tiny beside those held, as months are among days."""
    if min(len(new), len(held)) < _FEWEST_TO_COMPARE:
        return False
    return bool(new.max() < np.quantile(held, 0.25) and _FAR * np.median(new) < np.median(held))


def _years_to_come(events: list[Event], cohort: Cohort) -> dict[int, str]:
    """Where follow-up starts in a calendar year, as in ``died - diagnosed``, it ends in one."""
    this_year, asked = datetime.date.today().year, cohort.asked_times
    starts = (cohort.table[name] for name in cohort.outcome.time_columns if name not in asked)
    if not events or not any(
        start.dtype.kind in "iuf" and start.dropna().between(_FIRST_YEAR, this_year + 1).all()
        for start in starts
    ):
        return {}
    return {
        row: f"{name} {year:g} looks like a year after this one"
        for event in events
        if event.answers is not None
        for name in asked
        for row, year in zip(event.rows.tolist(), event.answers.fields[name].tolist())
        if year >= this_year + 1
    }


def _as_date(time: object) -> datetime.date | None:
    """The date that a number stands for in a spreadsheet, or spells without its dashes."""
    if isinstance(time, datetime.timedelta):
        time = time / datetime.timedelta(days=1)
    if not isinstance(time, Real) or (number := float(time)) < _YEAR_1970:
        return None
    next_year = datetime.date.today() + datetime.timedelta(days=366)
    if number <= (next_year - _SPREADSHEET_EPOCH).days:
        return _SPREADSHEET_EPOCH + datetime.timedelta(days=int(number))
    if number.is_integer() and 1e6 < number < 1e8:
        for order in ("%Y%m%d", "%d%m%Y", "%m%d%Y"):
            try:
                date = datetime.datetime.strptime(f"{number:08.0f}", order).date()
            except ValueError:
                continue
            if _FIRST_YEAR <= date.year <= next_year.year:
                return date
    return None


def _longest_usual(times: Floats) -> float:
    """The longest time below the first wide jump in the upper half; infinite among few times."""
    times = np.sort(times[times > 0])
    if len(times) < _FEWEST_TO_COMPARE:
        return np.inf
    upper = times[len(times) // 2 :]
    return float(upper[np.append(upper[1:] > _FAR * upper[:-1], True)][0])
