"""The rows of a sheet that comes back, found under their header and matched to the study's."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from arcsurv.active.sheets.files import Grid, is_workbook, read_tables
from arcsurv.active.sheets.matching import Matcher
from arcsurv.active.study.study import Study
from arcsurv.exceptions import ArcsurvError
from arcsurv.formula.answers import tidy
from arcsurv.io import PathLike


class Line(NamedTuple):
    """A row of the sheet: where it is, its id, and its cell for each column asked."""

    place: str
    id: Any
    answers: list[Any]
    others: dict[str, Any]  # the other cells, by the `key` of their heading
    fault: str = ""


class Sheet:
    """A label sheet, as cells that are not read yet."""

    def __init__(self, path: PathLike, study: Study, encoding: str | None = None) -> None:
        cohort, asked_in = study.cohort, study.ledger.asked_in
        names = [cohort.id_name, *cohort.asked]
        self.is_header = partial(_is_header, {key(name) for name in names})
        self.grids = read_tables(path, self.is_header, encoding)
        if not any(self.is_header(row) for grid in self.grids for row in grid.rows):
            raise ArcsurvError(
                f"{path} has no header row with the columns {', '.join(names)}. Put back the "
                "header that export_batch wrote."
            )
        self.lines = [line for grid in self.grids for line in _lines(grid, names)]
        asked = np.flatnonzero(asked_in >= 0)
        self.matcher = Matcher(
            dict(zip(map(str, cohort.ids[asked]), asked.tolist())),
            dict(zip(asked.tolist(), asked_in[asked].tolist())),
            [line.id for line in self.lines],
            is_workbook(path),
        )


def key(heading: Any) -> str:
    """A heading without case, spaces or punctuation."""
    return re.sub(r"[\s_.-]", "", tidy(heading))


def _is_header(keys: set[str], row: Sequence[Any]) -> bool:
    return len(row) >= len(keys) and keys <= {key(cell) for cell in row if cell is not None}


def _lines(table: Grid, names: list[str]) -> Iterator[Line]:
    """The rows below the header, less empty ones. A later header starts the columns anew."""
    keys, places, headings = {key(name) for name in names}, [], []
    for number, row in enumerate(table.rows, 1):
        place = f"{table.name + ', ' if table.name else ''}row {number}"
        if _is_header(keys, row):
            places, headings = [_column(row, name, place) for name in names], list(map(key, row))
            continue
        picked = [row[at] if at < len(row) else None for at in places]
        if any(map(tidy, picked)):
            fault = ""
            if table.delimiter == "," and any(row[len(headings) :]):
                fault = "it has more cells than the header, as a bare decimal comma would give"
            others = {name: cell for name, cell in zip(headings, row) if name not in keys}
            yield Line(place, "" if picked[0] is None else picked[0], picked[1:], others, fault)


def _column(header: Sequence[Any], name: str, place: str) -> int:
    alike = [at for at, cell in enumerate(header) if key(cell) == key(name)]
    found = [at for at in alike if header[at] == name] or alike
    if len(found) > 1:
        raise ArcsurvError(f"The header in {place} has {name} twice. Rename or delete one of them.")
    return found[0]
