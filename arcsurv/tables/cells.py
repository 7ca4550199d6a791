"""Numbers and tables as text, rounded as R prints them."""

import math
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import TypeAlias

import numpy as np
import pandas as pd

from arcsurv.numerics import exponential

Grid: TypeAlias = list[list[str]]
_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))
STARS_LEGEND = "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"


def format_p(p: float, digits: int = 3) -> str:
    """A p-value as R prints it.

    >>> format_p(0.064591), format_p(0.000857, 1), format_p(1e-30)
    ('0.0646', '9e-04', '<2e-16')
    """
    if math.isnan(p):
        return "NA"
    if p < np.finfo(float).eps:
        return "<2e-16"
    return min(f"{p:.{digits}g}", f"{p:.{digits - 1}e}", key=len)


def format_ratio(logs: np.ndarray) -> str:
    """A ratio and any limits, from their logs, with the decimals that it takes to tell them from 1.

    >>> format_ratio(np.log([1.017, 0.999, 1.036]))
    '1.017 (0.999 to 1.036)'
    """
    if np.isnan(logs[0]):
        return "not estimable"
    size = np.nanmax(np.abs(logs))
    decimals = int(np.clip(1 - np.floor(np.log10(size)), 2, 6)) if size > 0 else 2
    ratio, *limits = (
        f"{value:.{decimals}f}" if 0.01 <= value < 1e4 else f"{value:.2g}"
        for value in exponential(logs)
    )
    return f"{ratio} ({limits[0]} to {limits[1]})" if limits else ratio


def format_numbers(values: Iterable[float], digits: int = 4) -> list[str]:
    """A column of numbers with common decimals, enough to give the smallest `digits` digits.

    >>> format_numbers([0.017045, -0.513219, float("nan")])
    ['0.01705', '-0.51322', 'NA']
    """
    numbers = [float(value) + 0.0 for value in values]  # adding 0.0 turns -0.0 into 0.0
    finite = [abs(number) for number in numbers if math.isfinite(number) and number != 0]
    decimals = max((_decimals(number, digits) for number in finite), default=0)
    width = decimals + len(f"{max(finite, default=0):.0f}")
    style = f".{decimals}f" if width <= digits + 5 else f".{digits - 1}e"
    special = {"nan": "NA", "inf": "Inf", "-inf": "-Inf"}
    return [special.get(text, text) for text in (format(number, style) for number in numbers)]


def _decimals(number: float, digits: int) -> int:
    mantissa, exponent = f"{number:.{digits - 1}e}".split("e")
    return max(0, len(mantissa.rstrip("0")) - 2 - int(exponent))


def is_starred(name: object) -> bool:
    """Whether a column is R's p-values of coefficients, which get stars."""
    return str(name).startswith("Pr(")


def _holds_p(name: object) -> bool:
    return is_starred(name) or name in ("p", "pvalue")


def _cells(name: object, column: pd.Series, peers: Sequence[float]) -> list[str]:
    """A column's text. Its numbers take the decimals that they and their `peers` need."""
    if column.dtype.kind != "f":
        return [format_cell(value) for value in column]
    values = column.to_numpy(float, na_value=np.nan)
    if _holds_p(name):
        fixed = iter(format_numbers(values[values >= 1e-4], 3))
        return [next(fixed) if p >= 1e-4 else format_p(p) for p in values]
    if name == "z":
        return ["NA" if math.isnan(value) else f"{value:.3f}" for value in values]
    return format_numbers([*values, *peers])[: len(values)]


def format_cell(value: object) -> str:
    """One value, on one line."""
    if isinstance(value, Real) and not isinstance(value, int | np.integer):
        return format_numbers([float(value)])[0]
    return " ".join(str(value).splitlines())


def as_grid(table: pd.DataFrame) -> Grid:
    """The table as rows of text: the header first, and each row's label first in it."""
    labels = [
        ", ".join(map(format_cell, k)) if isinstance(k, tuple) else format_cell(k)
        for k in table.index
    ]
    columns = [[format_cell(table.index.name or ""), *labels]]
    peers: list[float] = []
    if any(map(is_starred, table.columns)):
        floats = table.select_dtypes("float").items()
        peers = [x for name, column in floats if name != "z" and not _holds_p(name) for x in column]
    for name, column in table.items():
        columns.append([format_cell(name), *_cells(name, column, peers)])
        if is_starred(name):
            stars = (next((mark for level, mark in _STARS if p < level), "") for p in column)
            columns.append(["", *(mark.ljust(3) for mark in stars)])
    return [list(row) for row in zip(*columns)]
