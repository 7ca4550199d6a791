"""From a sheet that comes back to a table of labels, or to a list of all that is wrong in it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.active.cohort.cohort import Cohort
from arcsurv.active.sheets import cells
from arcsurv.active.sheets.alignment import misplaced
from arcsurv.active.sheets.files import UNCOMPUTED
from arcsurv.active.sheets.lines import Line, Sheet
from arcsurv.active.study.kinds import kind_of, read_date
from arcsurv.active.study.replies import read_replies
from arcsurv.active.study.statuses import Statuses
from arcsurv.arrays import Ints
from arcsurv.checks import check_choice
from arcsurv.exceptions import ArcsurvError
from arcsurv.formula.answers import Unreadable
from arcsurv.io import PathLike

Readers = dict[str, Callable[[Any], Any]]


def labels_in(sheet: Sheet, cohort: Cohort, path: PathLike, decimal: str | None) -> pd.DataFrame:
    """The sheet's answers by id, in the data's own coding; a blank row has missing values."""
    lines, statuses = sheet.lines, Statuses(cohort)
    readers, status = _readers(cohort, sheet, statuses, decimal), cohort.outcome.status_column
    found: dict[int, Line] = {}
    labels: dict[int, list[Any]] = {}
    faults = {line.place: [line.fault] if line.fault else [] for line in lines}
    for line in lines:
        blank, wrong = all(map(cells.is_blank, line.answers)), faults[line.place]
        answers: list[Any] = [None] * len(readers)
        if verdict := statuses.verdict(line.answers[cohort.asked.index(status)]):  # needs no time
            answers[cohort.asked.index(status)] = verdict
        elif not blank:
            answers = _answers(line, readers, wrong)
        try:
            row = sheet.matcher.row_of(line.id)
        except Unreadable as error:
            if not blank:  # with no outcome, it is a note or a total
                wrong.append(f"the id {error}")
            continue
        if found.setdefault(row, line) is not line:
            wrong.append(f"the id is repeated from {found[row].place}")
        if not wrong:
            labels[row] = answers
    rows = np.array(list(labels), np.int64)
    table = pd.DataFrame(list(labels.values()), cohort.ids[rows], cohort.asked)
    for row, fault in [*misplaced(cohort, found), *_outcome_faults(cohort, table, rows)]:
        faults[found[row].place].append(fault)
    if bad := [
        f"  {n.place}, id {n.id!r}: {'; '.join(faults[n.place])}" for n in lines if faults[n.place]
    ]:
        heading = f"Nothing was imported from {path}. Correct these rows, and import it again:"
        raise ArcsurvError("\n".join([heading, *bad]))
    return table


def _readers(cohort: Cohort, sheet: Sheet, statuses: Statuses, decimal: str | None) -> Readers:
    """What turns a cell into the data's own value, for each column asked."""
    status = cohort.outcome.status_column
    if decimal is None:
        times = (
            c for n in sheet.lines for name, c in zip(cohort.asked, n.answers) if name != status
        )
        mark = cells.decimal_mark(times, "." if sheet.grids[0].delimiter in ("", ",") else None)
    else:
        mark = check_choice("decimal", decimal, (".", ","))
    number = partial(cells.read_number, mark=mark, stated=decimal is not None)
    by_kind: Readers = {
        "status": partial(statuses.read, typed=True),
        "date": read_date,
        "days": lambda cell: pd.Timedelta(days=number(cell)),
        "number": number,
    }
    return {name: by_kind[kind_of(cohort, name)] for name in cohort.asked}


def _answers(line: Line, readers: Readers, faults: list[str]) -> list[Any]:
    answers = []
    for name, cell in zip(readers, line.answers):
        if cell == UNCOMPUTED:
            faults.append(
                f"{name} is a formula with no stored value: type the value, or open the file in a "
                "spreadsheet and save it"
            )
        elif cells.is_blank(cell):
            faults.append(f"{name} is blank, which leaves half an outcome")
        else:
            try:
                answers.append(readers[name](cell))
            except Unreadable as error:
                faults.append(f"{name} {str(cell)[:40]!r} {error}")
            except (ValueError, OverflowError):
                faults.append(f"{name} {str(cell)[:40]!r} is too large")
    return answers


def _outcome_faults(cohort: Cohort, table: pd.DataFrame, rows: Ints) -> Iterator[tuple[int, str]]:
    """The rows whose cells do not make an outcome together, found by halving."""
    try:
        read_replies(cohort, table, rows)
    except ArcsurvError as error:
        if len(rows) == 1:
            yield int(rows[0]), str(error)
        elif half := len(rows) // 2:
            yield from _outcome_faults(cohort, table.iloc[:half], rows[:half])
            yield from _outcome_faults(cohort, table.iloc[half:], rows[half:])
