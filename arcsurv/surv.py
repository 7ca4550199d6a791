"""The outcome: follow-up times and whether each ended in an event."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Bools, Floats
from arcsurv.columns import (
    Column,
    Factor,
    as_factor,
    as_numbers,
    counts_days,
    is_logical,
    name_rows,
    read_column,
    shared_index,
)
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.numerics import ROUNDING

_PLACES = {"time": 0, "start": 0, "time2": 1, "stop": 1, "event": 2, "status": 2}


class Surv:
    """Right-censored times, ``Surv(time, status)``, or intervals, ``Surv(start, stop, status)``.

    Parameters
    ----------
    *columns, **named : array-like
        The times, as numbers or timedeltas (taken in days), then the status: 0/1, boolean, or
        1/2 with 2 for an event. R's keywords ``time``, ``time2`` and ``event`` work too.

    Attributes
    ----------
    start : ndarray or None
        When each row comes under observation.
    stop, time : ndarray
        When it leaves. Times that differ only by rounding are made equal, as in R.
    event : ndarray of bool
        Whether it leaves by an event.
    missing : ndarray of bool
        Rows with a gap in a time or the status. Their `stop` is NaN.

    Examples
    --------
    >>> Surv([5, 8, 12], [1, 0, 1])
    Surv([5, 8+, 12])
    >>> Surv([0, 2], [4, 9], [1, 2])
    Surv([(0, 4+], (2, 9]])
    """

    start: Floats | None
    stop: Floats
    event: Bools
    index: pd.Index | None = None  # that of the Series it was made from
    notes: tuple[str, ...] = ()  # how the input was read, for a summary
    event_code: int = 1  # 2 under the 1/2 coding
    _given: list[Floats] | None = None  # the times before merging
    _all_ones: bool = False  # the one status that both codings can read

    def __init__(self, *columns: Any, **named: Any) -> None:
        given = arrange(columns, named)
        names = ["time", "status"] if len(given) == 2 else ["start", "stop", "status"]
        index = shared_index(dict(zip(names, given)))
        self._read([read_column(*pair) for pair in zip(given, names)], names, index, None)

    @classmethod
    def from_columns(
        cls, columns: list[Column], names: list[str], index: pd.Index, event_code: int | None
    ) -> "Surv":
        """Check columns that are already read; `event_code` is the coding, if that is settled."""
        y = cls.__new__(cls)
        y._read(columns, names, index, event_code)
        return y

    @classmethod
    def from_clean(cls, stop: Floats, event: Bools, start: Floats | None = None) -> "Surv":
        """Wrap arrays that need no checks."""
        y = cls.__new__(cls)
        y.start, y.stop, y.event = start, stop, event
        return y

    def _read(
        self, columns: list[Column], names: list[str], index: pd.Index | None, code: int | None
    ) -> None:
        if len({len(column) for column in columns}) > 1:
            lengths = ", ".join(f"{name} {len(column):,}" for name, column in zip(names, columns))
            raise ArcsurvError(f"The outcome's columns differ in length: {lengths}.")
        times = [_read_times(*pair, index) for pair in zip(columns[:-1], names)]
        status, self.event_code = _read_status(columns[-1], names[-1], index, code)
        gaps = np.isnan(sum(times, status))
        times[-1][gaps] = np.nan
        self._given = times
        *start, self.stop = merge_close(times)
        self.start = start[0] if start else None
        self.event = (status == self.event_code) & ~gaps
        self.index = index
        self._all_ones = not (is_logical(columns[-1]) or self.event_code == 2 or 0 in status)
        if self.start is not None and (empty := self.start >= self.stop).any():
            raise ArcsurvError(
                f"{names[0]} must come before {names[1]}, but does not in "
                f"{name_rows(empty, index)}. Correct the times, or leave out empty intervals."
            )
        self.notes = tuple(in_days(n) for n, column in zip(names, columns) if counts_days(column))
        if self.event_code == 2:
            self.notes += (f"{names[-1]} is coded 1/2: 2 is an event and 1 is censored.",)

    def unmerged(self) -> "Surv":
        """The outcome with its times as they were given, where no row's depend on another's."""
        *start, stop = self._given or (
            [self.stop] if self.start is None else [self.start, self.stop]
        )
        return Surv.from_clean(stop, self.event, *start)

    def under_one_two(self) -> "Surv":
        """This outcome for a model that was fitted under 1/2, where 1s alone are censorings."""
        if not self._all_ones:
            return self
        y = self[:]
        y.event = np.zeros_like(y.event)
        return y

    @property
    def time(self) -> Floats:
        """Another name for `stop`."""
        return self.stop

    @property
    def missing(self) -> Bools:
        """Rows with a gap in a time or the status."""
        return np.isnan(self.stop)

    def __len__(self) -> int:
        return len(self.stop)

    def __getitem__(self, rows: Any) -> "Surv":
        if isinstance(rows, int | np.integer):
            rows = [rows]
        start = None if self.start is None else self.start[rows]
        y = Surv.from_clean(self.stop[rows], self.event[rows], start)
        y.notes, y.event_code = self.notes, self.event_code
        if self.index is not None:
            y.index = self.index[rows]
        return y

    def __repr__(self) -> str:
        return f"Surv([{first_few(map(self._show, range(len(self))), 10)}])"

    def _show(self, row: int) -> str:
        if np.isnan(self.stop[row]):
            return "NA"
        end = f"{self.stop[row]:g}{'' if self.event[row] else '+'}"
        return end if self.start is None else f"({self.start[row]:g}, {end}]"


def arrange(columns: Sequence[Any], named: dict[str, Any]) -> list[Any]:
    """Put the arguments of `Surv` in order: the one or two times, then the status."""
    placed = {_PLACES[key]: value for key, value in named.items() if key in _PLACES}
    count = len(columns) + len(named)
    free = [place for place in ((0, 2) if count == 2 else (0, 1, 2)) if place not in placed]
    if count not in (2, 3) or len(placed) < len(named) or len(free) != len(columns):
        raise ArcsurvError(
            "Write Surv(time, status), or Surv(start, stop, status) for delayed entry. "
            "Left- and interval-censored outcomes are not supported."
        )
    placed.update(zip(free, columns))
    return [placed[place] for place in sorted(placed)]


def in_days(name: str) -> str:
    """The summary's note on a column of durations."""
    return f"{name} is taken in days."


def merge_close(times: list[Floats]) -> list[Floats]:
    """Give times that differ only by rounding the smallest of their values (R's timefix)."""
    grid = np.concatenate(times)
    grid.sort()
    grid = grid[: grid.searchsorted(np.inf)]  # gaps sort last
    if len(grid) < 2:
        return times
    grid = grid[np.concatenate([[True], grid[1:] > grid[:-1]])]
    close = grid[1:] - grid[:-1] <= ROUNDING * max(1.0, grid.sum() / len(grid))
    if not close.any():
        return times
    late = np.flatnonzero(close) + 1
    # A run of close neighbours all take the value just before the run's first.
    first_of_run = np.maximum.accumulate(np.where(np.diff(late, prepend=-1) > 1, late, 0))
    moved, target = pd.Index(grid[late]), grid[first_of_run - 1]
    places = [moved.get_indexer(values) for values in times]
    return [np.where(place < 0, values, target[place]) for values, place in zip(times, places)]


def _read_times(column: Column, name: str, index: pd.Index | None) -> Floats:
    times = as_numbers(column, name, index) + 0.0  # a copy, and no negative zero
    if (wrong := (times < 0) | (times == np.inf)).any():
        raise ArcsurvError(
            f"{name} is negative or infinite in {name_rows(wrong, index)}: "
            f"{first_few(times[wrong])}. Correct these times, or leave the rows out."
        )
    return times


def _read_status(
    column: Column, name: str, index: pd.Index | None, code: int | None
) -> tuple[Floats, int]:
    """The status as numbers, and the number that means an event."""
    if isinstance(column, Factor) and any(isinstance(level, str) for level in column.present()):
        raise _unreadable_status(column, name, f"{name} == {column.present()[-1]!r}")
    status = as_numbers(column, name, index)
    event = 1 if is_logical(column) else code or (2 if (status == 2).any() else 1)
    if (wrong := (status != event) & (status != event - 1) & ~np.isnan(status)).any():
        if code is None:
            raise _unreadable_status(column, name, f"{name} == 2")
        raise ArcsurvError(
            f"{name} was settled as {code - 1} for censored and {code} for an event, but is "
            f"{first_few(f'{value:g}' for value in np.unique(status[wrong]))} in "
            f"{name_rows(wrong, index)}. Use that coding, or begin again with a formula that "
            f"names the event, such as `{name} == 2`."
        )
    return status, event


def _unreadable_status(column: Column, name: str, example: str) -> ArcsurvError:
    factor = as_factor(column)
    counts = (
        f"{repr(level) if isinstance(level, str) else f'{level:g}'}: {count:,}"
        for level, count in zip(factor.levels, factor.counts().tolist())
        if count
    )
    hint = f"`{example}`" if example.endswith("== 2") else f"`{example}` (for codes, `{name} == 2`)"
    return ArcsurvError(
        f"{name} must be 0/1, boolean or 1/2, but the rows of each value are "
        f"{first_few(counts, 8)}. "
        f"Say which value is the event, as in {hint}."
    )
