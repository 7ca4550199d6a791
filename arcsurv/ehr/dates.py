"""Columns of dates, of whatever type and time zone, on the hospital's one calendar."""

from dataclasses import dataclass
from datetime import timezone as fixed_zone
from datetime import tzinfo
from functools import cached_property

import numpy as np
import pandas as pd

from arcsurv.arrays import Bools, Floats
from arcsurv.checks import check_flag
from arcsurv.ehr.records import refuse
from arcsurv.ehr.spelling import read_text
from arcsurv.exceptions import ArcsurvError

FIRST_DAY, LAST_DAY = np.datetime64("1800-01-01"), np.datetime64("2260-01-01")
_NAME_THE_ZONE = "Name the hospital's zone, as in timezone='America/Detroit'."


@dataclass(frozen=True)
class Dates:
    """The moments in a `column` of the user's. Dates without any time of day have no zone."""

    column: pd.Series
    moments: pd.DatetimeIndex

    @cached_property
    def _local(self) -> np.ndarray:
        return self.moments.tz_localize(None).to_numpy()

    @cached_property
    def day(self) -> Floats:
        """The calendar day, counted from FIRST_DAY; NaN for a missing value."""
        return (self._local.astype("M8[D]") - FIRST_DAY) / np.timedelta64(1, "D")

    @cached_property
    def timed(self) -> Bools:
        """Which rows have a time of day other than midnight."""
        return _past_midnight(self._local)

    @cached_property
    def instant(self) -> np.ndarray:
        """Moments that keep their order when the clocks go back."""
        return self._local if self.moments.tz is None else self.moments.tz_convert(None).to_numpy()

    def refuse(self, at_fault: Bools, fault: str, remedy: str) -> None:
        """Raise an error that names the rows at fault, if there are any."""
        refuse(at_fault, self.column, fault, remedy)


def read_dates(
    columns: list[pd.Series], dayfirst: bool | None, timezone: str | None
) -> list[Dates]:
    """Read the columns, and move those with a time of day into one zone."""
    if dayfirst is not None:
        check_flag("dayfirst", dayfirst)
    read = [_read(column, dayfirst) for column in columns]
    zone = _common_zone(read) if timezone is None else _named_zone(timezone)
    return [_in_zone(dates, zone) for dates, _ in read]


def check_order(came: Dates, left: Dates) -> None:
    """Refuse a discharge before its admission."""
    early = np.where(came.timed & left.timed, left.instant < came.instant, left.day < came.day)
    left.refuse(early, f"is before {came.column.name}", "Correct the dates, or leave the rows out.")


def _read(column: pd.Series, dayfirst: bool | None) -> tuple[Dates, Bools]:
    """The column's dates, and the rows whose offset from UTC is not that of the first."""
    values = column.infer_objects() if column.dtype == object else column
    shifted = np.zeros(len(column), bool)
    if values.dtype.kind == "M":
        moments = pd.DatetimeIndex(values)
        local = moments.tz_localize(None).to_numpy()
        _check_range(local, column)
    else:
        local, offsets = read_text(column, dayfirst)
        _check_range(local, column)
        moments, zoned = pd.DatetimeIndex(local), ~np.isnat(offsets)
        if zoned.any() and _past_midnight(local).any():
            unzoned = ~zoned & ~np.isnat(local)
            refuse(unzoned, column, "has no time zone", "Give every row a zone, or none.")
            first = offsets[zoned][0]
            shifted = zoned & (offsets != first)
            moments = pd.DatetimeIndex(local - offsets, tz="UTC").tz_convert(
                fixed_zone(first.item())
            )
    if not _past_midnight(local).any():
        moments = pd.DatetimeIndex(local)
    return Dates(column, moments.as_unit("us")), shifted


def _check_range(local: np.ndarray, column: pd.Series) -> None:
    day = local.astype("M8[D]")
    refuse(
        (day < FIRST_DAY) | (day >= LAST_DAY),
        column,
        f"is not between {FIRST_DAY} and {LAST_DAY}",
        "Correct it; if it stands for 'never' or 'not yet', make it missing.",
    )


def _past_midnight(local: np.ndarray) -> Bools:
    return local > local.astype("M8[D]")


def _common_zone(read: list[tuple[Dates, Bools]]) -> tzinfo | None:
    """The zone that the columns settle: one with a place's name, or their only offset."""
    zones = [dates.moments.tz for dates, _ in read if dates.moments.tz is not None]
    if not zones:
        return None
    zone = next((zone for zone in zones if zone.utcoffset(None) is None), zones[0])
    offset = zone.utcoffset(None)
    for dates, shifted in read:
        own = dates.moments.tz
        if own is None:
            dates.refuse(dates.timed, "has no time zone, as other columns do,", _NAME_THE_ZONE)
        elif offset is not None:
            differs = shifted if own.utcoffset(None) == offset else dates.timed
            dates.refuse(differs, "has another offset from UTC than other dates", _NAME_THE_ZONE)
    return zone


def _named_zone(name: str) -> tzinfo:
    try:
        return pd.DatetimeTZDtype(tz=name).tz
    except (KeyError, TypeError, ValueError, OSError):
        raise ArcsurvError(f"timezone {name!r} is not known. {_NAME_THE_ZONE}") from None


def _in_zone(dates: Dates, zone: tzinfo | None) -> Dates:
    if zone is None or (dates.moments.tz is None and not dates.timed.any()):
        return dates
    if dates.moments.tz is not None:
        return Dates(dates.column, dates.moments.tz_convert(zone))
    summer = np.ones(len(dates.moments), bool)  # the first of an hour that comes twice
    return Dates(
        dates.column, dates.moments.tz_localize(zone, ambiguous=summer, nonexistent="shift_forward")
    )
