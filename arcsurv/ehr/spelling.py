"""Dates written as text. One that can be read in two ways is refused, never guessed."""

import re
from datetime import datetime
from functools import partial

import numpy as np
import pandas as pd
from dateutil import parser

from arcsurv.ehr.records import refuse
from arcsurv.exceptions import ArcsurvError

# Read apart, the millions of moments in a laboratory's table are a few thousand days and times.
_CLOCK = re.compile(r"[T\s:,]+(?=\d\d?:\d\d)")
_OFFSET_AFTER_NAME = re.compile(r"(?:UTC|GMT)\s*(?=[+-])")  # dateutil would reverse its sign
_YEAR_FIRST = re.compile(r"\d{4}\D|\d{8}")
_MIDNIGHT = datetime(2000, 1, 1)
_ANOTHER_DAY = datetime(2004, 3, 16)


def read_text(column: pd.Series, dayfirst: bool | None) -> tuple[np.ndarray, np.ndarray]:
    """What the calendar and the clock showed, and the offset from UTC (NaT where none is given)."""
    try:
        codes, distinct = pd.factorize(column)
    except (TypeError, NotImplementedError):
        raise ArcsurvError(f"{column.name} must hold one date in each row.") from None
    day_texts: dict[str, int] = {"": 0}
    clock_texts: dict[str, int] = {"": 0}
    day_codes, clock_codes = np.zeros((2, len(distinct) + 1), np.int64)  # the last is for gaps
    for i, value in enumerate(distinct.tolist()):
        text = f"{value:.15g}" if isinstance(value, float) else str(value).strip()
        day, *clock = _CLOCK.split(text, maxsplit=1)
        day_codes[i] = day_texts.setdefault(day, len(day_texts))
        clock_codes[i] = clock_texts.setdefault("".join(clock), len(clock_texts))
    day_codes, clock_codes = day_codes[codes], clock_codes[codes]

    readings = [_readings(text, dayfirst) for text in day_texts]
    n_readings = np.array([len(days) for days in readings])[day_codes]
    days = np.array([min(days, default=None) for days in readings], "M8[us]")[day_codes]
    clocks, offsets = np.array([_clock(text) for text in clock_texts], "m8[us]")[clock_codes].T
    refuse(
        ((n_readings == 0) & (day_codes + clock_codes > 0)) | np.isnat(clocks),
        column,
        "is not a whole date" + ("" if dayfirst is None else f" under dayfirst={dayfirst}"),
        "Correct it, or convert the column with pandas.to_datetime (for day numbers, unit='D').",
    )
    refuse(
        n_readings > 1,
        column,
        "is ambiguous",
        "Pass dayfirst=True for day/month/year, or dayfirst=False for month/day/year.",
    )
    return days + clocks, offsets


def _readings(text: str, dayfirst: bool | None) -> set[datetime]:
    """Every day that `text` could mean."""
    if _YEAR_FIRST.match(text):
        orders = [(False, True)]
    elif dayfirst is None:
        orders = [(True, False), (False, False), (False, True)]
    else:
        orders = [(dayfirst, False)]
    parse = partial(parser.parse, text, tzinfos=_known_offset)
    try:
        days = [parse(default=_MIDNIGHT, dayfirst=d, yearfirst=y) for d, y in orders]
        again = parse(default=_ANOTHER_DAY, dayfirst=orders[0][0], yearfirst=orders[0][1])
    except (ValueError, OverflowError):
        return set()
    if (
        again != days[0] or again.tzinfo
    ):  # a part of the date came from the default, or is no date's
        return set()
    leading = re.match(r"\d\d?(?=\W+\d)", text)
    stated = again.day if dayfirst else again.month
    if dayfirst is not None and leading and int(leading[0]) != stated:
        return set()  # dateutil swaps the day and the month where the stated order is impossible
    return set(days)


def _clock(text: str) -> tuple[object, object]:
    """The time since midnight and the offset from UTC, or None for what is not there."""
    try:
        moment = parser.parse(
            _OFFSET_AFTER_NAME.sub("", text or "0:00"), default=_MIDNIGHT, tzinfos=_known_offset
        )
        offset = moment.utcoffset()
    except (ValueError, OverflowError):
        return None, None
    if moment.date() != _MIDNIGHT.date():
        return None, None
    return moment.replace(tzinfo=None) - _MIDNIGHT, offset


def _known_offset(name: str | None, seconds: int | None) -> int | None:
    if name and seconds is None:
        raise ValueError(f"{name} stands for several zones")
    return seconds
