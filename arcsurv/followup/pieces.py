"""The follow-up in a table, and the table with each row cut into pieces."""

from typing import Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats, Ints
from arcsurv.checks import check_size
from arcsurv.columns import Level, as_factor, count_values, is_logical, is_text, name_rows
from arcsurv.exceptions import ArcsurvError
from arcsurv.formula.table import Table
from arcsurv.status import Coding, censoring_level, check_status_name, read_status
from arcsurv.surv import merge_close, read_times


class FollowUp:
    """Each row's `start` and `stop`, and the other `times` at which rows will be cut.

    Times that differ only by rounding are equal here, as in a fit, so that no piece is empty.
    """

    def __init__(
        self,
        data: Any,
        names: tuple[str | None, str, str],
        censored: Level | None,
        times: Floats,
        new_columns: tuple[str, ...] = (),
    ) -> None:
        self.table = table = Table(data)
        start, self._time, self._status = names
        given = [name for name in names if name is not None]
        if not all(isinstance(name, str) for name in given) or len(set(given)) < len(given):
            raise ArcsurvError("time, status and start must be the names of different columns.")
        table.require(given)
        for name in ("start", *new_columns) if start is None else new_columns:
            if name in table.places:
                remedy = ', or pass start="start" if it is the entry time' * (name == "start")
                raise ArcsurvError(f"The data already has a column {name!r}. Rename it{remedy}.")
        self._start = start or "start"
        stop = read_times(table[self._time], self._time, table.index)
        entry = (
            np.zeros(len(table)) if start is None else read_times(table[start], start, table.index)
        )
        self.start, self.stop, self.times = merge_close([entry, stop, times])
        if (empty := self.start >= self.stop).any():
            raise ArcsurvError(
                f"{self._time} is not after {start or 0} in {name_rows(empty, table.index)}, and "
                "an interval cannot be empty. Correct the times, or add a small amount to them."
            )
        self._last_status, self._censored = self._read_status(censored)

    def _read_status(self, censored: Level | None) -> tuple[pd.Series, Level]:
        """The status of a row's last piece, and that of its others. 1/2 becomes 0/1, as in R."""
        table, name = self.table, self._status
        column, own = table[name], table.data[table.label_of(name)]
        if censored is None:
            check_status_name(name)
            censored = censoring_level(column)
        if censored is None and is_text(column):
            raise ArcsurvError(
                f"The rows of each value of {name} are {count_values(column)}. Say which is a "
                "censoring, with censored=."
            )
        if censored is None and 0 not in as_factor(column).present():
            events, coding = read_status(column, name, table.index, Coding())
            if coding.event_code == 2:
                own = pd.Series(pd.to_numeric(events, downcast="integer"))
        if censored is None:
            return own, False if is_logical(column) else 0
        if censored != 0:  # a cohort may have no censored row, but a misspelling must not pass
            read_status(column, name, table.index, Coding(censored=censored))
        return own, censored

    def check_pieces(self, count: int, remedy: str) -> None:
        """Refuse a table that would pass the limit."""
        check_size("A table", count, len(self.table.places) + 2, remedy)

    def cut(self, rows: Ints, starts: Floats) -> pd.DataFrame:
        """A piece of each of these `rows` from each of `starts`, which rise within a row."""
        table, last = self.table, np.diff(rows, append=-1) != 0
        pieces = table.data.take(rows).copy()
        status = self._last_status.take(rows)
        if isinstance(status.dtype, pd.CategoricalDtype):
            status = status.cat.set_categories(
                status.cat.categories.union([self._censored], sort=False)
            )
        pieces[table.label_of(self._status)] = status.where(last, self._censored).array
        pieces[table.label_of(self._time)] = np.where(last, self.stop[rows], np.roll(starts, -1))
        if self._start in table.places:
            pieces[table.label_of(self._start)] = starts
        else:
            pieces.insert(table.places[self._time], self._start, starts)
        return pieces
