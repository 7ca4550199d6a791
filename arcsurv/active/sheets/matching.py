"""Which row an id in a sheet means, after a spreadsheet may have made a number of it."""

import re
import unicodedata
from collections import defaultdict
from decimal import ROUND_DOWN, ROUND_HALF_UP, Context, Decimal
from typing import Any

from arcsurv.exceptions import first_few
from arcsurv.formula.answers import Unreadable

_NUMERAL = re.compile(r"[+-]?(\d{1,40}\.?\d{0,40}|\.\d{1,40})([eE][+-]?\d{1,3})?", re.ASCII)
_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")
_SPREADSHEET = [Context(15, ROUND_DOWN), Context(15, ROUND_HALF_UP)]  # they keep 15 digits


class Matcher:
    """Matches the id column of one sheet to the rows that were ever asked for.

    Parameters
    ----------
    rows : dict
        The row of each id, by its text.
    rounds : dict
        The round in which each of those rows was asked for.
    cells : list
        The sheet's whole id column.
    typed : bool
        Whether a cell that is text was text in the spreadsheet too, as in .xlsx but not in .csv.
    """

    def __init__(
        self, rows: dict[str, int], rounds: dict[int, int], cells: list[Any], typed: bool
    ) -> None:
        self.rows, self.typed = rows, typed
        self.by_number: dict[Decimal, set[str]] = defaultdict(set)
        self.by_bare_text: dict[str, set[str]] = defaultdict(set)
        for text in rows:
            self.by_bare_text[_bare(text)].add(text)
            for number in _as_numbers(text.strip()):
                self.by_number[number].add(text)
        self.present = {self._exact(cell) for cell in cells}
        self.round_of = {text: rounds[row] for text, row in rows.items()}
        certain = [fits for fits in map(self._fits, cells) if len(fits) == 1]
        self.sheet_rounds = {self.round_of[text] for fits in certain for text in fits}

    def row_of(self, cell: Any) -> int:
        """The one row that the cell can mean."""
        fits = self._fits(cell)
        # A sheet is one batch, so its other ids tell which of two candidates it was sent with.
        fits = {text for text in fits if self.round_of[text] in self.sheet_rounds} or fits
        if not fits:
            raise Unreadable("is not the id of a row that was asked for")
        if len(fits) > 1:
            raise Unreadable(
                f"could be any of the ids {first_few(sorted(fits))}, since spreadsheets alter "
                "numbers: type the right one after an apostrophe"
            )
        return self.rows[fits.pop()]

    def _exact(self, cell: Any) -> str | None:
        """The id that the cell spells, once the sheet's own escapes are undone."""
        text = str(cell)
        if self.typed:
            unescaped = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)
            spellings = [text, unescaped, text.removeprefix("'")]
        else:
            spellings = [text.removeprefix("'"), text]
        return next((spelling for spelling in spellings if spelling in self.rows), None)

    def _fits(self, cell: Any) -> set[str]:
        exact, text = self._exact(cell), str(cell).strip()
        is_text = isinstance(cell, str) and (self.typed or text.startswith("'"))
        if exact is not None and (is_text or re.match(r"0\d", text)):
            return {exact}
        text = text.removeprefix("'")
        alike = set(self.by_bare_text.get(_bare(text), ()))
        if _NUMERAL.fullmatch(text):
            alike |= self.by_number.get(Decimal(text), set())
        # An id that stands elsewhere in the sheet under its own spelling was not altered.
        return (alike - self.present | ({exact} if exact is not None else set())) or alike


def _bare(text: str) -> str:
    """Without the spaces around it, and with accents composed in one way."""
    return unicodedata.normalize("NFC", text.strip())


def _as_numbers(text: str) -> set[Decimal]:
    """The numbers that a spreadsheet or a reader of tables may turn this id into."""
    if not _NUMERAL.fullmatch(text):
        return set()
    number, double = Decimal(text), float(text)
    return {number, Decimal(double), Decimal(repr(double)), *(c.plus(number) for c in _SPREADSHEET)}
