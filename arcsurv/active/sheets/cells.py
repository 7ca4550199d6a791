"""What an expert means by a cell. Each reader raises `Unreadable` rather than guess."""

import math
import re
from collections.abc import Iterable
from typing import Any

from arcsurv.formula.answers import Unreadable, tidy

_BLANKS = {"", "na", "n/a", "#n/a", "nan", "null", "-", "\N{EN DASH}", "\N{EM DASH}"}
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 and 1.234
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(\d*|[1-9]\d{{0,2}}([{other} '\u2019]\d{{3}})+)([{mark}]\d*)?(e[+-]?\d+)?", re.ASCII
    )
    for mark, other in (".,", ",.")
}


def is_blank(cell: Any) -> bool:
    """Whether the cell holds no answer."""
    return tidy(cell) in _BLANKS


def decimal_mark(cells: Iterable[Any], usual: str | None) -> str | None:
    """The mark that a sheet's clear numbers use, `usual` if none has one, None if they differ."""
    texts = [tidy(cell) for cell in cells if isinstance(cell, str)]
    clear = [text for text in texts if not _EITHER.fullmatch(text)]
    marks = {m for text in clear for m in ".," if m in text and _NUMBER[m].fullmatch(text)}
    return marks.pop() if len(marks) == 1 else None if marks else usual


def read_number(cell: Any, mark: str | None, stated: bool) -> float:
    """A time. 1,234 needs the sheet's decimal `mark`; only a `stated` one makes it a thousand."""
    text = tidy(cell)
    if isinstance(cell, str) and _EITHER.fullmatch(text):
        if mark is None or not (stated or mark in text):
            whole, part = re.split("[.,]", text)
            raise Unreadable(
                f"is ambiguous: type {whole}{part} or {whole}{text[-4]}{part}0, or pass "
                'decimal="." or decimal=","'
            )
        marks = mark
    else:
        marks = ".,"
    fitting = [m for m in marks if _NUMBER[m].fullmatch(text) and re.match(r"[^e]*\d", text)]
    if not fitting:
        raise Unreadable("is not a number")
    number = float(re.sub(rf"[^\de+{fitting[0]}-]", "", text).replace(",", "."))
    if number < 0 or math.isinf(number):
        raise Unreadable("is negative" if number < 0 else "is too large")
    return int(number) if number.is_integer() and number < 2**53 else number
