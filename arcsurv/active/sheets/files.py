"""Tables of cells in .csv and .xlsx files. The user's text stays text in both."""

import csv
import datetime
import io
import math
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from arcsurv.exceptions import ArcsurvError
from arcsurv.io import PathLike, as_path, replacing

MAX_SHEET_BYTES = 20 * 2**20
MAX_UNPACKED_BYTES = 50 * 2**20
MAX_CELLS = 5_000_000

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", " ", "'")
# What XML cannot hold or would alter, and text that looks like the escape for it.
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_LONGEST_CELL = 32_767  # in UTF-16 units, for Excel
_CUT_MARK = " [cut]"
UNCOMPUTED = "(a formula with no stored value)"  # what such a cell is read as


@dataclass(frozen=True)
class Grid:
    """One worksheet, or a text file as one `delimiter` splits it."""

    rows: list[Sequence[Any]]
    delimiter: str = ""
    name: str = ""  # a worksheet's, if there are several


def is_workbook(path: PathLike) -> bool:
    """Whether the path names an .xlsx file and not a text file; any other kind is refused."""
    suffix = as_path(path).suffix.lower()
    if suffix not in (".xlsx", ".csv", ".tsv", ".txt"):
        raise ArcsurvError(f"A label sheet must be an .xlsx or a .csv file, and {path} is neither.")
    return suffix == ".xlsx"


def write_csv(path: PathLike, rows: list[list[Any]]) -> None:
    """Write UTF-8 with the byte-order mark that Excel needs to know it."""
    with replacing(path) as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if draft.suffix.lower() == ".tsv" else ",")
        writer.writerows([_defused(cell) for cell in row] for row in rows)


def _defused(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    return _fitted(f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell)


def _fitted(text: str) -> str:
    """Text that is too long for a cell is cut, and ends with a mark that says so."""
    units = text.encode("utf-16-le", "surrogatepass")
    if len(units) <= 2 * _LONGEST_CELL:
        return text
    return units[: 2 * (_LONGEST_CELL - len(_CUT_MARK))].decode("utf-16-le", "ignore") + _CUT_MARK


def write_workbook(
    path: PathLike, instructions: str, rows: list[list[Any]], rules: dict[int, dict[str, Any]]
) -> None:
    """Write the instructions, then the rows. `rules` has the validation of each column to fill."""
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    book = Workbook()
    sheet = book.active
    sheet.title, sheet.freeze_panes = "Labels", "B3"
    sheet.sheet_properties.pageSetUpPr.fitToPage, sheet.page_setup.fitToHeight = True, 0
    bold, left, line = Font("Calibri", 11, b=True), Alignment("left"), Side("thin", color="BBBBBB")
    to_fill, box = PatternFill("solid", fgColor="FFF9DB"), Border(line, line, line, line)
    total_width = 0
    for place, column in enumerate(zip(*rows)):
        letter = get_column_letter(place + 1)
        width = min(50, max(14, *(len(str(value)) + 3 for value in column)))
        sheet.column_dimensions[letter].width = width
        total_width += width
        for number, value in enumerate(column, 2):
            cell = _put(sheet.cell(number, place + 1), value)
            cell.alignment = left
            if number == 2:
                cell.font = bold
            elif place in rules:
                cell.fill, cell.border = to_fill, box
        if place in rules:
            rule = DataValidation(allow_blank=True, showErrorMessage=True, **rules[place])
            rule.add(f"{letter}3:{letter}{len(rows) + 1}")
            sheet.add_data_validation(rule)
    _put(sheet["A1"], instructions).alignment = Alignment(wrap_text=True, vertical="top")
    sheet.merge_cells(start_row=1, end_row=1, start_column=1, end_column=len(rows[0]))
    sheet.row_dimensions[1].height = 15 * (math.ceil(len(instructions) / total_width) + 1)
    with replacing(path) as draft:
        book.save(draft)


def _put(cell: Any, value: Any) -> Any:
    if isinstance(value, str):
        cell.value = _fitted(_NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", value))
        cell.data_type, cell.number_format, cell.quotePrefix = "s", "@", True
    else:
        cell.value = value
        if type(value) is datetime.date:
            cell.number_format = "yyyy-mm-dd"
    return cell


def read_tables(
    path: PathLike, is_header: Callable[[Sequence[Any]], bool], encoding: str | None
) -> list[Grid]:
    """The file's worksheets that are not empty, or its text as a delimiter gives it a header."""
    source, workbook = as_path(path), is_workbook(path)
    try:
        _check_limit(path, source.stat().st_size, MAX_SHEET_BYTES, "bytes", "MAX_SHEET_BYTES")
        tables = _worksheets(source) if workbook else _splits(source, is_header, encoding)
        return [table for table in tables if any(map(any, table.rows))]
    except ArcsurvError:
        raise
    except OSError as error:
        raise ArcsurvError(f"Cannot read {path}: {error.strerror or error}.") from error
    except Exception as error:  # a damaged workbook fails anywhere in zipfile, XML or openpyxl
        raise ArcsurvError(
            f"{path} is damaged, locked by a password or not a {source.suffix} file ({error}). "
            "Save it again as .xlsx or .csv."
        ) from error


def _splits(
    path: Path, is_header: Callable[[Sequence[Any]], bool], encoding: str | None
) -> Iterator[Grid]:
    """The text, split by the first delimiter that gives a header."""
    from chardet import detect

    data = path.read_bytes()
    encoding = (
        encoding
        or detect(data, include_encodings=_ENCODINGS, max_bytes=MAX_SHEET_BYTES)["encoding"]
    )
    try:  # chardet names no encoding for text with many control characters
        text = data.decode(encoding or "utf-8")
    except (UnicodeError, LookupError) as error:
        raise ArcsurvError(
            f"Cannot read {path} as text ({error}). Name its encoding with encoding=."
        ) from error
    for delimiter in ",;\t|":
        split = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
        if any(map(is_header, split(io.StringIO(text, newline="")))):
            rows: list[Sequence[Any]] = []
            try:  # strictly, or an unclosed quote would swallow the rows below it
                rows.extend(split(io.StringIO(text, newline=""), strict=True))
            except csv.Error as error:
                raise ArcsurvError(
                    f"Row {len(rows) + 1} of {path} has a stray quotation mark. Remove it."
                ) from error
            yield Grid(rows, delimiter)
            return


def _worksheets(path: Path) -> Iterator[Grid]:
    from openpyxl import load_workbook

    with path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about features it would not save
        unpacked = sum(part.file_size for part in zipfile.ZipFile(file).infolist())
        _check_limit(path, unpacked, MAX_UNPACKED_BYTES, "bytes unpacked", "MAX_UNPACKED_BYTES")
        load = partial(load_workbook, file, read_only=True, keep_links=False)
        sheets, tables, cells = load(data_only=True).worksheets, [], 0
        for sheet, as_typed in zip(sheets, load(data_only=False).worksheets):
            for one in (sheet, as_typed):
                one.reset_dimensions()  # some programs state a wrong size
            rows: list[Sequence[Any]] = []
            for row, typed in zip(sheet.iter_rows(), as_typed.iter_rows()):
                cells += max(1, len(row))
                _check_limit(path, cells, MAX_CELLS, "cells", "MAX_CELLS")
                rows.append(list(map(_value, row, typed)))
            tables.append(Grid(rows, name=sheet.title if len(sheets) > 1 else ""))
    yield from tables


def _value(cell: Any, typed: Any) -> Any:
    """A formula's result is stored by the spreadsheet that computed it; empty text as "str"."""
    is_uncomputed = typed.data_type == "f" and cell.value is None and cell.data_type != "str"
    return UNCOMPUTED if is_uncomputed else cell.value


def _check_limit(path: PathLike, size: int, limit: int, unit: str, name: str) -> None:
    if size > limit:
        raise ArcsurvError(
            f"{path} passes the limit for a label sheet of {limit:,} {unit} "
            f"({__name__}.{name}). Keep only the batch's rows and columns in it."
        )
