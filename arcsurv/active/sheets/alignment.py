"""Finding a sheet whose ids were sorted or moved without the rest of their rows."""

import datetime
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.active.cohort.cohort import Cohort
from arcsurv.active.sheets.lines import Line, key
from arcsurv.formula.answers import tidy

CHECK = "row check"  # the heading of codes that tie each row to its id, where no data does
_LETTERS = "BCDGHJKMPQRSTVWX"  # they spell no word, number or date
_FAULT = (
    "{} is another row's, {!s:.40} for {!s:.40}, so a column was sorted or moved alone: undo that, "
    "so that each answer is beside its own id"
)


def check_codes(ids: pd.Index) -> list[str]:
    """Four letters that follow from each id."""
    sums = (zlib.crc32(str(id).encode(errors="replace")) for id in ids)
    return ["".join(_LETTERS[total >> shift & 15] for shift in (0, 4, 8, 12)) for total in sums]


def misplaced(cohort: Cohort, lines: dict[int, Line]) -> Iterator[tuple[int, str]]:
    """The rows that show other rows' data, each with its fault.

    A cell that merely differs from the data may have been reformatted, or the data amended. The
    proof is that the cells which differ are, for the most part, those of the other such rows.
    """
    rows, reported = list(lines), set[int]()
    shown = {name for line in lines.values() for name in line.others}
    if not shown:
        return
    data = cohort.show(np.array(rows, np.int64))
    for name, column in [*data.items(), (CHECK, pd.Series(check_codes(data.index)))]:
        heading = key(name)
        cells = {
            row: (_comparable(lines[row].others[heading]), _comparable(value), value)
            for row, value in zip(rows, column.tolist())
            if heading in lines[row].others
        }
        differing = {row: cell for row, cell in cells.items() if cell[0] != cell[1]}
        found, due = (Counter(cell[side] for cell in differing.values()) for side in (0, 1))
        if (found & due).total() >= max(2, len(differing) * 2 / 3):
            for row in sorted(differing.keys() - reported):
                yield row, _FAULT.format(name, lines[row].others[heading], differing[row][2])
            reported.update(differing)


def _comparable(cell: Any) -> str:
    """The cell's meaning, in the little that survives being saved by a spreadsheet."""
    if pd.isna(cell) is True:
        return ""
    text = cell.isoformat() if isinstance(cell, datetime.date) else tidy(cell)
    with suppress(ValueError):
        return f"{float(text.replace(',', '.')):.6g}"
    if date := re.match(r"(\d{1,4})[-/.](\d\d?)[-/.](\d{1,4})(?![\d.])", text):
        return str(sorted(int(part) % 100 for part in date.groups()))  # in any order
    return text[:100]
