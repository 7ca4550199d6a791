"""The outcome: follow-up times, and how each ended."""

from collections.abc import Collection, Sequence
from copy import copy
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.checks import check_choice, on_client
from arcsurv.columns import (
    Column,
    Factor,
    Level,
    as_numbers,
    counts_days,
    is_logical,
    name_rows,
    read_column,
    shared_index,
    spell,
)
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.numerics import ROUNDING
from arcsurv.status import Coding, check_status_name, read_status

_PLACES = {"time": 0, "start": 0, "time2": 1, "stop": 1, "event": 2, "status": 2}
_TYPES = ("right", "counting", "left", "interval2")


class Surv:
    """Right-censored times, ``Surv(time, status)``, or intervals, ``Surv(start, stop, status)``.

    Parameters
    ----------
    *columns, **named : array-like
        The times, as numbers or timedeltas (taken in days), then the status: 0/1, boolean, or
        1/2 with 2 for an event. R's keywords ``time``, ``time2`` and ``event`` work too.
    censored : number or str, optional
        For competing risks: the status of a censored row. Every other value is a cause. A
        categorical status whose first level is 0 needs no `censored`.
    type : {"left", "interval2"}, optional
        With "left", a status of 0 means that the event had come by that time. "interval2" takes
        the two ends of the interval that holds the event; a missing end is open.

    Attributes
    ----------
    start : ndarray or None
        When each row comes under observation.
    stop, time : ndarray
        When it leaves. Times that differ only by rounding are made equal, as in R.
    event : ndarray of bool
        Whether it leaves by an event, of any cause.
    missing : ndarray of bool
        Rows with a missing time or status. Their `stop` is NaN.
    causes : tuple or None
        With competing risks, the values of the status that are causes.
    cause : ndarray of int, or None
        With competing risks, 0 for a censoring and k for ``causes[k - 1]``.

    Examples
    --------
    >>> Surv([5, 8, 12], [1, 0, 1])
    Surv([5, 8+, 12])
    >>> Surv([0, 2], [4, 9], [1, 2])
    Surv([(0, 4+], (2, 9]])
    >>> Surv([5, 8, 12], ["relapse", "none", "death"], censored="none")
    Surv([5:relapse, 8+, 12:death])
    >>> Surv([None, 2, 3, 4], [1, 5, 3, None], type="interval2")
    Surv([1-, [2, 5], 3, 4+])
    """

    start: Floats | None
    stop: Floats
    event: Bools
    cause: Ints | None = None
    causes: tuple[Level, ...] | None = None
    censored: Level | None = None  # with causes, the status of a censored row
    after: Floats | None = None  # with interval censoring, the event lies in (after, stop]
    index: pd.Index | None = None  # that of the Series it was made from
    notes: tuple[str, ...] = ()  # how the input was read, for a summary
    event_code: int = 1  # 2 under the 1/2 coding
    _given: list[Floats] | None = None  # the times before merging, if that moved any
    _all_ones: bool = False  # the one status that both codings can read

    def __init__(
        self, *columns: Any, censored: Level | None = None, type: str = "right", **named: Any
    ) -> None:
        given = list(map(on_client, arrange(columns, named, type, censored)))
        names = ["time", "status"] if len(given) == 2 else ["start", "stop", "status"]
        if type == "interval2":
            names = ["left", "right"]
        index = shared_index(dict(zip(names, given)))
        read = [read_column(*pair) for pair in zip(given, names)]
        if censored is None and not is_logical(read[-1]):  # CNSR == 0 keeps the column's name
            check_status_name(str(getattr(given[-1], "name", "")))
        self._read(read, names, index, Coding(censored=censored), type)

    @classmethod
    def from_columns(
        cls, columns: list[Column], names: list[str], index: pd.Index, coding: Coding, type: str
    ) -> "Surv":
        """Check columns that are already read, under as much of the coding as is settled."""
        y = cls.__new__(cls)
        y._read(columns, names, index, coding, type)
        return y

    @classmethod
    def from_clean(cls, stop: Floats, event: Bools, start: Floats | None = None) -> "Surv":
        """Wrap arrays that need no checks."""
        y = cls.__new__(cls)
        y.start, y.stop, y.event = start, stop, event
        return y

    def _read(
        self,
        columns: list[Column],
        names: list[str],
        index: pd.Index | None,
        coding: Coding,
        type: str,
    ) -> None:
        if len({len(column) for column in columns}) > 1:
            lengths = ", ".join(f"{name} {len(column):,}" for name, column in zip(names, columns))
            raise ArcsurvError(f"The outcome's columns differ in length: {lengths}.")
        self.index = index
        self.notes = tuple(in_days(n) for n, column in zip(names, columns) if counts_days(column))
        if type == "interval2":
            self._read_interval(columns, names)
            return
        self._read_follow_up(
            columns, names, Coding(coding.event_code) if type == "left" else coding
        )
        if type == "left":
            if self.causes is not None:
                raise ArcsurvError(f"With type='left', {names[-1]} must be 0/1, boolean or 1/2.")
            self.stop, self._given = self.unmerged().stop, None
            self.after, self.event = np.where(self.event, self.stop, 0.0), ~self.missing
            self._all_ones = False

    def _read_follow_up(self, columns: list[Column], names: list[str], coding: Coding) -> None:
        times = [read_times(*pair, self.index) for pair in zip(columns[:-1], names)]
        status, coding = read_status(columns[-1], names[-1], self.index, coding)
        missing = np.isnan(sum(times, status))
        times[-1][missing] = np.nan
        *start, self.stop = merged = merge_close(times)
        self._given = None if merged is times else times
        self.start = start[0] if start else None
        self.event = (status > 0) & ~missing
        self.event_code = coding.event_code or 1
        self.notes += coding.notes(names[-1])
        if coding.causes is None:
            self._all_ones = not (is_logical(columns[-1]) or self.event_code == 2 or 0 in status)
        else:
            self.cause = np.where(missing, 0, status).astype(np.int64)
            self.causes, self.censored = coding.causes, coding.censored
        if self.start is not None and (empty := self.start >= self.stop).any():
            raise ArcsurvError(
                f"{names[0]} must come before {names[1]}, but does not in "
                f"{name_rows(empty, self.index)}. Correct the times, or leave out empty intervals."
            )

    def _read_interval(self, columns: list[Column], names: list[str]) -> None:
        ends = []
        for column, name, open_end in zip(columns, names, (-np.inf, np.inf)):
            end = as_numbers(column, name, self.index)
            ends.append(read_times(np.where(end == open_end, np.nan, end), name, self.index))
        low, high = ends  # no model of intervals looks for ties between rows
        low = np.where(abs(high - low) <= ROUNDING * high, high, low)
        if (reversed_ := low > high).any():
            raise ArcsurvError(
                f"{names[0]} is after {names[1]} in {name_rows(reversed_, self.index)}, so the "
                "interval's ends are reversed. Correct the times, or leave the rows out."
            )
        self.start, self.event = None, ~np.isnan(high)
        self.stop, self.after = np.where(self.event, high, low), np.nan_to_num(low)

    @property
    def kind(self) -> str:
        """One of "single", "causes" (competing risks) and "interval" (or left-censored)."""
        if self.after is not None:
            return "interval"
        return "single" if self.causes is None else "causes"

    def require(self, kinds: Collection[str], user: str, index: pd.Index | None = None) -> None:
        """Refuse this outcome for a model or a score, `user`, that takes only these kinds."""
        if self.kind in kinds:
            return
        if self.after is not None:
            rows = name_rows(self.after < self.stop, self.index if index is None else index)
            raise ArcsurvError(
                f"{user} cannot take a left- or interval-censored outcome, as this is in {rows}. "
                "Use AFTModel, or give right-censored times as Surv(time, status)."
            )
        if self.causes is not None:
            raise ArcsurvError(
                f"{user} is for one kind of event, but the outcome has the causes "
                f"{first_few(map(repr, self.causes))}. For competing risks use AalenJohansen, "
                "CauseSpecificModel or FineGrayModel. To treat the other causes as censored, name "
                f"the event, as in `status == {max(self.causes, key=str, default=1)!r}`."
            )
        raise ArcsurvError(
            f"{user} is for competing risks, but the outcome has one kind of event. Name the "
            "censoring value, as in Surv(time, status, censored=0): every other value is a cause."
        )

    def code_of(self, cause: Level) -> int:
        """The number that `self.cause` has for this cause, which some row must have."""
        self.require(["causes"], "cause=")
        counts = np.bincount(np.asarray(self.cause), minlength=len(self.causes or ()) + 1)
        found = {value: code for code, value in enumerate(self.causes or (), 1) if counts[code]}
        for value, code in found.items():
            if spell(value) == spell(cause):
                return code
        shown = first_few((f"{value!r}: {counts[code]:,}" for value, code in found.items()), 20)
        raise ArcsurvError(
            f"The cause {cause!r} does not occur in these {len(self):,} rows. The rows of each "
            f"cause are {shown or 'none'}, and {self.censored!r} is censored. Give a cause that "
            "occurs."
        )

    def for_cause(self, cause: Level) -> "Surv":
        """The outcome in which this cause is the event, and every other is a censoring."""
        y = Surv.from_clean(self.stop, np.asarray(self.cause) == self.code_of(cause), self.start)
        y.index = self.index
        return y

    def under_causes(self, coding: Coding) -> "Surv":
        """This outcome with its causes numbered as a fitted model numbers them."""
        levels = [coding.censored, *(self.causes or ())]
        status = Factor(np.where(self.missing, -1, np.asarray(self.cause)), levels)
        y = self[:]
        y.cause = np.nan_to_num(read_status(status, "y", self.index, coding)[0]).astype(np.int64)
        y.causes, y.censored = coding.causes, coding.censored
        return y

    def bounds(self) -> tuple[Floats, Floats]:
        """The ends of the interval that holds each row's event.

        They are equal for an exact time. The lower is 0 for a left-censored one, and the upper is
        infinite for a right-censored one.
        """
        low = self.stop if self.after is None else self.after
        return low, np.where(self.event, self.stop, np.inf)

    def bare(self) -> "Surv":
        """The outcome without the labels and the notes."""
        y = copy(self)
        y.index, y.notes, y.event_code, y._all_ones = None, (), 1, False
        return y

    def unmerged(self) -> "Surv":
        """The outcome with its times as they were given, where no row's depend on another's."""
        y = self.bare()
        if self._given is not None:
            *start, y.stop = self._given
            y.start, y._given = start[0] if start else None, None
        return y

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
        """Rows with a missing time or status."""
        return np.isnan(self.stop)

    def __len__(self) -> int:
        return len(self.stop)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        """The columns time and status, after start if there is one; or the `bounds` of intervals.

        The status is 0 for a censoring, and k for the k-th of the `causes`.
        """
        status = np.where(self.missing, np.nan, self.event if self.cause is None else self.cause)
        times = [self.stop] if self.start is None else [self.start, self.stop]
        columns = [*times, status] if self.after is None else self.bounds()
        return np.asarray(np.column_stack(columns), dtype)

    def __getitem__(self, rows: Any) -> "Surv":
        if isinstance(rows, int | np.integer):
            rows = [rows]
        y = copy(self)
        y._given, y._all_ones = self._given and [times[rows] for times in self._given], False
        for name in ("start", "stop", "event", "cause", "after", "index"):
            if (values := getattr(self, name)) is not None:
                setattr(y, name, values[rows])
        return y

    def __repr__(self) -> str:
        return f"Surv([{first_few(map(self._show, range(len(self))), 10)}])"

    def _show(self, row: int) -> str:
        if np.isnan(self.stop[row]):
            return "NA"
        end = f"{self.stop[row]:g}{'' if self.event[row] else '+'}"
        if self.after is not None and self.after[row] < self.stop[row]:
            return f"[{self.after[row]:g}, {end}]" if self.after[row] else f"{end}-"
        if self.cause is not None and self.causes and self.event[row]:
            end += f":{self.causes[self.cause[row] - 1]}"
        return end if self.start is None else f"({self.start[row]:g}, {end}]"


def arrange(
    columns: Sequence[Any], named: dict[str, Any], type: str = "right", censored: object = None
) -> list[Any]:
    """Put the arguments of `Surv` in order: the one or two times, then any status."""
    check_choice("Surv's type", type, _TYPES)
    placed = {_PLACES[key]: value for key, value in named.items() if key in _PLACES}
    count = len(columns) + len(named)
    places = (0, 2) if count == 2 else (0, 1, 2)
    if inexact := type in ("left", "interval2"):
        places = (0, 2) if type == "left" else (0, 1)
    free = [place for place in places if place not in placed]
    unplaced = count != len(places) or len(placed) < len(named) or len(free) != len(columns)
    if unplaced or (inexact and censored is not None):
        raise ArcsurvError(
            "Write Surv(time, status), or Surv(start, stop, status) for delayed entry, and add "
            "censored=0 to either for competing risks. Left- and interval-censored outcomes are "
            "Surv(time, status, type='left') and Surv(left, right, type='interval2')."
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
    grid = grid[: grid.searchsorted(np.inf)]  # missing times sort last
    if len(grid) < 2:
        return times
    grid = grid[np.concatenate([[True], grid[1:] > grid[:-1]])]
    mean, median = grid.sum() / len(grid), grid[len(grid) // 2]
    size = mean if mean <= 1000 * median else median  # by R's mean, one wild time ties all others
    close = grid[1:] - grid[:-1] <= ROUNDING * max(1.0, size)
    if not close.any():
        return times
    late = np.flatnonzero(close) + 1
    # A run of close neighbours all take the value just before the run's first.
    first_of_run = np.maximum.accumulate(np.where(np.diff(late, prepend=-1) > 1, late, 0))
    moved, target = pd.Index(grid[late]), grid[first_of_run - 1]
    places = [moved.get_indexer(values) for values in times]
    return [np.where(place < 0, values, target[place]) for values, place in zip(times, places)]


def read_times(column: Column, name: str, index: pd.Index | None) -> Floats:
    """A copy of a column of times, none of which may be negative or infinite."""
    times = as_numbers(column, name, index) + 0.0  # a copy, and no negative zero
    if (wrong := (times < 0) | (times == np.inf)).any():
        raise ArcsurvError(
            f"{name} is negative or infinite in {name_rows(wrong, index)}: "
            f"{first_few(times[wrong])}. Correct these times, or leave the rows out."
        )
    return times
