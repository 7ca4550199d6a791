"""A table of answers, from `teach` or from a sheet, as rows of the study and their outcomes."""

import datetime
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from arcsurv.active.cohort.cohort import Cohort
from arcsurv.active.cohort.outcomes import Answers, outcome_table, read_answers
from arcsurv.active.study.kinds import kind_of, read_date
from arcsurv.active.study.readings import Answer
from arcsurv.active.study.statuses import Statuses
from arcsurv.arrays import Bools, Ints
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.formula import as_dataframe
from arcsurv.formula.answers import Unreadable, tidy
from arcsurv.formula.table import Table, is_table
from arcsurv.surv import Surv


class Replies(NamedTuple):
    """Each row has an outcome among the `answers`, or a verdict, or is blank."""

    rows: Ints
    answers: Answers
    verdicts: np.ndarray  # "unanswerable", "ineligible" or ""

    @property
    def answered(self) -> Bools:
        """Which rows are not blank."""
        return self.answers.known | (self.verdicts != "")

    def each(self, time_columns: list[str]) -> Iterator[tuple[int, int, Answer]]:
        """The place, the row and the answer of those that are not blank."""
        labels = Answer.each(self.answers[self.answers.known], time_columns)
        for place in np.flatnonzero(self.answered).tolist():
            verdict = self.verdicts[place]
            yield (
                place,
                int(self.rows[place]),
                Answer(verdict, verdict) if verdict else next(labels),
            )


def read_replies(cohort: Cohort, labels: Any, pending: Ints) -> Replies:
    """Check the labels in full. A `Surv` without an index is for the `pending` rows."""
    table = _by_id(cohort, labels, pending)
    rows, outcome = cohort.rows_of(table.index), cohort.outcome
    if len(rows) and (absent := [name for name in cohort.asked if name not in table]):
        raise ArcsurvError(
            f"The labels have no column {first_few(map(repr, absent))}. Give all of "
            f"{', '.join(cohort.asked)}."
        )
    answers, verdicts = Answers.unknown(len(rows), outcome.columns), np.full(len(rows), "", object)
    if not len(rows):
        return Replies(rows, answers, verdicts)
    if given := [
        name for name in outcome.columns if name not in cohort.asked and name not in table
    ]:
        held = cohort.table[given].take(cohort.frame.positions[rows])
        table = pd.concat([table, held.set_axis(table.index)], axis=1)
    statuses = Statuses(cohort)
    if (status := table[outcome.status_column]).dtype.kind not in "iufb":
        verdicts[:] = [statuses.verdict(cell) for cell in status]
        table = table.assign(
            **{n: table[n].where(verdicts == "").infer_objects() for n in cohort.asked}
        )
    if (filled := table[cohort.asked].notna().to_numpy().any(axis=1)).any():
        readers: dict[str, Callable[[Any], Any]] = {outcome.status_column: statuses.read}
        readers |= {n: _date_or_none for n in cohort.asked if kind_of(cohort, n) == "date"}
        table = table.assign(**{name: _read(table[name], read) for name, read in readers.items()})
        table = table.assign(**_in_data_zone(table, cohort))
        answers = read_answers(outcome.settled_by(table), table)
    if len(halves := table.index[filled & ~answers.known]):
        raise ArcsurvError(
            f"The labels of {first_few(halves)} are half an outcome. Give all of "
            f"{', '.join(cohort.asked)}, or leave the row blank, or skip() it."
        )
    _refuse_future_dates(table[cohort.asked_times])
    return Replies(rows, answers, verdicts)


def _by_id(cohort: Cohort, labels: Any, pending: Ints) -> pd.DataFrame:
    if isinstance(labels, Surv) and cohort.frame.design.formula is None:
        return _table_of(cohort, labels, pending)
    if not is_table(labels):
        raise ArcsurvError(
            f"The labels must be a DataFrame indexed by id, with the columns "
            f"{', '.join(cohort.asked)}; not {type(labels).__name__}."
        )
    table = as_dataframe(labels).rename(columns=str)
    has_id_column = cohort.ids.name is not None and cohort.id_name in table
    return table.set_index(cohort.id_name) if has_id_column else table


def _table_of(cohort: Cohort, y: Surv, pending: Ints) -> pd.DataFrame:
    """A Surv is matched by its index, or else to the pending rows in their order."""
    outcome = cohort.outcome
    names, code = outcome.columns, outcome.event_code or y.event_code
    if (y.index is None and len(y) != len(pending)) or len(names) != 3 - (y.start is None):
        raise ArcsurvError(
            f"The labels must be {outcome.text} for each of the {len(pending):,} pending "
            "rows in their order, or a DataFrame indexed by id with those columns."
        )
    table = outcome_table(y.under_one_two() if code == 2 else y, names, code)
    return table.set_axis(cohort.ids[pending] if y.index is None else y.index)


def _date_or_none(cell: Any) -> pd.Timestamp | None:
    return None if pd.isna(cell) is True or not tidy(cell) else read_date(cell)


def _read(column: pd.Series, read: Callable[[Any], Any]) -> pd.Series:
    """The column as the data would hold it, though it may be given as text."""
    values, faults = [], {}
    for id, cell in zip(column.index, column.tolist()):
        try:
            values.append(read(cell))
        except Unreadable as error:
            faults[id] = cell, error
    if faults:
        cells = dict.fromkeys(repr(cell) for cell, _ in faults.values())
        raise ArcsurvError(
            f"{column.name} is {first_few(cells)} for the ids {first_few(faults)}, which "
            f"{next(iter(faults.values()))[1]}. Nothing was recorded."
        )
    return pd.Series(values, column.index)


def _in_data_zone(table: pd.DataFrame, cohort: Cohort) -> dict[str, pd.Series]:
    """The answers' dates in the time zone of the data's, if those have one."""
    in_data = cohort.table[[name for name in cohort.outcome.time_columns if name in cohort.table]]
    if (zone := next(filter(None, map(Table(in_data).zone_of, in_data)), None)) is None:
        return {}

    def in_zone(cell: Any) -> Any:
        if not isinstance(cell, datetime.date):
            return cell
        if (moment := pd.Timestamp(cell)).tz is not None:
            return moment.tz_convert(zone)
        return moment.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")

    return {name: table[name].map(in_zone) for name in cohort.asked_times}


def _refuse_future_dates(times: pd.DataFrame) -> None:
    today = datetime.date.today()
    for name, column in times.items():
        late = {
            id: day
            for id, cell in column.dropna().items()
            if isinstance(cell, datetime.date)
            and (day := datetime.date(*cell.timetuple()[:3])) > today
        }
        if late:
            raise ArcsurvError(
                f"{name} is after today for the ids {first_few(late)}: "
                f"{first_few(late.values())}. Correct the date."
            )
