"""Dates written as text. What a column leaves open is refused, never guessed."""

import re
from datetime import datetime
from functools import partial
from itertools import compress

import numpy as np
import pandas as pd
from dateutil import parser

from arcsurv.ehr.records import refuse
from arcsurv.exceptions import ArcsurvError

# Read apart, the millions of moments in a laboratory's table are a few thousand days and times.
_CLOCK = re.compile(r"[T\s:,]+(?=\d\d?:\d\d)")
_OFFSET_AFTER_NAME = re.compile(r"(?:UTC|GMT)\s*(?=[+-])")  # dateutil would reverse its sign
_YEAR_FIRST = re.compile(r"\d{4}\D|\d{8}")
_LEADING_NUMBER = re.compile(r"\d\d?(?=\W+\d)")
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
    day_codes, clock_codes = np.zeros(
        (2, len(distinct) + 1), np.int64
    )  # the last is for missing values
    for i, value in enumerate(distinct.tolist()):
        text = f"{value:.15g}" if isinstance(value, float) else str(value).strip()
        day, *clock = _CLOCK.split(text, maxsplit=1)
        day_codes[i] = day_texts.setdefault(day, len(day_texts))
        clock_codes[i] = clock_texts.setdefault("".join(clock), len(clock_texts))
    day_codes, clock_codes = day_codes[codes], clock_codes[codes]

    readings = _readings(list(day_texts), dayfirst)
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


def _readings(texts: list[str], dayfirst: bool | None) -> list[set[datetime]]:
    """Every day that each text could mean, in the orders that suit them all, if any does."""
    orders = ["day", "month", "year"] if dayfirst is None else ["day" if dayfirst else "month"]
    table = [[_day(text, first) for first in orders] for text in texts]
    suits_all = [all(days[j] for days in table if any(days)) for j in range(len(orders))]
    if any(suits_all[:2]):  # never the year alone: one slip such as 31/04/24 would lead to it
        table = [list(compress(days, suits_all)) for days in table]
    return [set(filter(None, days)) for days in table]


def _day(text: str, first: str) -> datetime | None:
    """The day that `text` means if its `first` part is the day, the month or the year."""
    if _YEAR_FIRST.match(text):
        first = "year"
    parse = partial(
        parser.parse,
        text,
        dayfirst=first == "day",
        yearfirst=first == "year",
        tzinfos=_known_offset,
    )
    try:
        day, again = parse(default=_MIDNIGHT), parse(default=_ANOTHER_DAY)
    except (ValueError, OverflowError):
        return None
    if day != again or day.tzinfo:  # a part came from the default, or is no date's
        return None
    leading = _LEADING_NUMBER.match(text)
    if leading and int(leading[0]) != getattr(day, first) % 100:
        return None  # dateutil takes another order where the stated one is impossible
    return day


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
