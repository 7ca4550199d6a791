"""From a sheet that comes back to a table of labels, or to a list of all that is wrong in it."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from arcsurv.active.sheets import cells
from arcsurv.active.sheets.cells import Unreadable
from arcsurv.active.sheets.files import Grid, is_workbook, read_tables
from arcsurv.active.sheets.matching import Matcher
from arcsurv.active.study.coding import Coding
from arcsurv.active.study.cohort import Cohort
from arcsurv.active.study.ledger import Ledger
from arcsurv.checks import check_choice
from arcsurv.exceptions import ArcsurvError
from arcsurv.io import PathLike


class NoLabelSheet(ArcsurvError):
    """A file that has no header with the study's columns."""


class Line(NamedTuple):
    """A row of the sheet: where it is, its id, and its cell for each column asked."""

    place: str
    id: Any
    answers: list[Any]
    fault: str = ""


def read_sheet(
    path: PathLike, cohort: Cohort, ledger: Ledger, decimal: str | None, encoding: str | None
) -> pd.DataFrame:
    """The sheet's labels by id, in the data's own coding; a row left blank has gaps."""
    names = [cohort.id_name, *cohort.asked]
    tables = read_tables(path, partial(_is_header, {_key(name) for name in names}), encoding)
    if not tables:
        raise NoLabelSheet(
            f"{path} has no header row with the columns {', '.join(names)}. Put back the header "
            "that export_batch wrote."
        )
    lines = [line for table in tables for line in _lines(table, names)]
    asked = np.flatnonzero(ledger.asked_in >= 0)
    matcher = Matcher(
        dict(zip(map(str, cohort.ids[asked]), asked.tolist())),
        dict(zip(asked.tolist(), ledger.asked_in[asked].tolist())),
        [line.id for line in lines],
        is_workbook(path),
    )
    readers = _readers(cohort, lines, tables[0].delimiter, decimal)
    found: dict[int, Line] = {}
    labels: dict[int, list[Any]] = {}
    faults: dict[str, list[str]] = {
        line.place: [line.fault] if line.fault else [] for line in lines
    }
    for line in lines:
        blank, wrong = all(map(cells.is_blank, line.answers)), faults[line.place]
        answers = [None] * len(readers) if blank else _answers(line, readers, wrong)
        try:
            row = matcher.row_of(line.id)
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
    for row, fault in _outcome_faults(cohort, table, rows):
        faults[found[row].place].append(fault)
    if bad := [
        f"  {n.place}, id {n.id!r}: {'; '.join(faults[n.place])}" for n in lines if faults[n.place]
    ]:
        heading = f"Nothing was imported from {path}. Correct these rows, and import it again:"
        raise ArcsurvError("\n".join([heading, *bad]))
    return table


def kind_of(cohort: Cohort, name: str) -> str:
    """What a column of the outcome holds: "status", "date", "days" or "number"."""
    if name == cohort.outcome.status_column:
        return "status"
    table = cohort.table
    for column in (name, *cohort.outcome.time_columns):  # an empty one is like its fellows
        if column in table and (table[column].dtype.kind in "mM" or table[column].count()):
            held = pd.api.types.infer_dtype(table[column])
            return "date" if "date" in held else "days" if "timedelta" in held else "number"
    return "number"


def _key(heading: Any) -> str:
    return re.sub(r"[\s_.-]", "", cells.tidy(heading))


def _is_header(keys: set[str], row: Sequence[Any]) -> bool:
    return len(row) >= len(keys) and keys <= {_key(cell) for cell in row if cell is not None}


def _lines(table: Grid, names: list[str]) -> Iterator[Line]:
    """The rows below the header, less empty ones. A later header starts the columns anew."""
    keys, places, width = {_key(name) for name in names}, [], 0
    for number, row in enumerate(table.rows, 1):
        place = f"{table.name + ', ' if table.name else ''}row {number}"
        if _is_header(keys, row):
            places, width = [_column(row, name, place) for name in names], len(row)
            continue
        picked = [row[at] if at < len(row) else None for at in places]
        if any(map(cells.tidy, picked)):
            fault = ""
            if table.delimiter == "," and any(row[width:]):
                fault = "it has more cells than the header, as a bare decimal comma would give"
            yield Line(place, "" if picked[0] is None else picked[0], picked[1:], fault)


def _column(header: Sequence[Any], name: str, place: str) -> int:
    alike = [at for at, cell in enumerate(header) if _key(cell) == _key(name)]
    found = [at for at in alike if header[at] == name] or alike
    if len(found) > 1:
        raise ArcsurvError(f"The header in {place} has {name} twice. Rename or delete one of them.")
    return found[0]


def _readers(
    cohort: Cohort, lines: list[Line], delimiter: str, decimal: str | None
) -> dict[str, Callable[[Any], Any]]:
    """What turns a cell into the data's own value, for each column asked."""
    status = cohort.outcome.status_column
    if decimal is None:
        times = (c for line in lines for n, c in zip(cohort.asked, line.answers) if n != status)
        mark = cells.decimal_mark(times, "." if delimiter in ("", ",") else None)
    else:
        mark = check_choice("decimal", decimal, (".", ","))
    number = partial(cells.read_number, mark=mark, stated=decimal is not None)
    by_kind: dict[str, Callable[[Any], Any]] = {
        "status": Coding(cohort.outcome).read_cell,
        "date": cells.read_date,
        "days": lambda cell: pd.Timedelta(days=number(cell)),
        "number": number,
    }
    return {name: by_kind[kind_of(cohort, name)] for name in cohort.asked}


def _answers(line: Line, readers: dict[str, Callable[[Any], Any]], faults: list[str]) -> list[Any]:
    answers = []
    for (name, read), cell in zip(readers.items(), line.answers):
        if cells.is_blank(cell):
            faults.append(f"{name} is blank, which leaves half an outcome")
            continue
        try:
            answers.append(read(cell))
        except Unreadable as error:
            faults.append(f"{name} {str(cell)[:40]!r} {error}")
        except (ValueError, OverflowError):
            faults.append(f"{name} {str(cell)[:40]!r} is too large")
    return answers


def _outcome_faults(cohort: Cohort, table: pd.DataFrame, rows: Any) -> Iterator[tuple[int, str]]:
    """The rows whose cells do not make an outcome together, found by halving."""
    try:
        cohort.read_labels(table, rows)
    except ArcsurvError as error:
        if len(rows) == 1:
            yield int(rows[0]), str(error)
        elif half := len(rows) // 2:
            yield from _outcome_faults(cohort, table.iloc[:half], rows[:half])
            yield from _outcome_faults(cohort, table.iloc[half:], rows[half:])
