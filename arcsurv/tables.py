"""The one printer of summaries: text, HTML and LaTeX, with all the escaping."""

import html
import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from numbers import Real
from typing import TypeAlias

import numpy as np
import pandas as pd

from arcsurv.numerics import exponential

Facts: TypeAlias = Mapping[str, object] | Sequence[str]
Grid: TypeAlias = list[list[str]]

_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))
_STARS_LEGEND = "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"
_TEXT_WIDTH = 88
# pdfLaTeX stops at these characters, and the other engines' default fonts drop them.
_MATHEMATICS = {
    letter: "\\" + name
    for letters, names in [
        ("≥≤≠≈∞→", "geq leq neq approx infty rightarrow"),
        ("αβγδεζηθικλμ", "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu"),
        ("νξπρστυφχψω", "nu xi pi rho sigma tau upsilon varphi chi psi omega"),
        ("ΓΔΘΛΞΠΣΦΨΩ", "Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"),
    ]
    for letter, name in zip(letters, names.split(), strict=True)
} | {"\N{MINUS SIGN}": "-"}
_SCRIPTS = {
    mark: f"{{}}{place}{{{plain}}}"
    for place, marks in [("^", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻"), ("_", "₀₁₂₃₄₅₆₇₈₉₊₋")]
    for mark, plain in zip(marks, "0123456789+-", strict=True)
}
_LATEX = str.maketrans(
    {c: "\\" + c for c in "&%$#_{}"}
    | {c: "{" + c + "}" for c in "[]*`"}  # options of a preceding \\, or ligatures
    | {c: rf"\ensuremath{{{code}}}" for c, code in (_MATHEMATICS | _SCRIPTS).items()}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """A summary as data, which prints as text and shows as HTML in a notebook.

    Pass every text as it is: each format does its own escaping.

    Parameters
    ----------
    title : str
    facts : mapping or list of str
        What stands above the tables: names with their values, or whole lines.
    tables : list of DataFrame, or mapping of caption to DataFrame
        Numbers are rounded column by column, as R does. Columns named ``p`` or ``pvalue`` hold
        p-values. One whose name starts with ``Pr(`` makes it R's table of coefficients, with
        stars, and with the same decimals for the estimates and their standard errors.
    footer : mapping or list of str
        What stands below the tables, such as the overall tests.
    notes : list of str
        Sentences to end with.

    Examples
    --------
    >>> table = pd.DataFrame({"coef": [0.017045, -0.513219], "p": [0.06459, 0.00218]},
    ...                      index=["age", "sex"])
    >>> print(Summary("Cox model", ["n= 228"], [table], notes=["Efron ties."]))
    Cox model
    <BLANKLINE>
      n= 228
    <BLANKLINE>
            coef       p
    age  0.01705 0.06459
    sex -0.51322 0.00218
    <BLANKLINE>
    Efron ties.
    """

    title: str
    facts: Facts = ()
    tables: Sequence[pd.DataFrame] | Mapping[str, pd.DataFrame] = ()
    footer: Facts = ()
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        # A caller may add to these, which must not reach the results that they came from.
        for name in ("facts", "footer", "notes"):
            object.__setattr__(self, name, copy(getattr(self, name)))

    def as_text(self) -> str:
        """Plain text, laid out as R prints its summaries."""
        blocks = [[self.title], ["  " + line for line in _aligned(self.facts)]]
        for caption, grid, legend in self.grids():
            blocks.append([*caption, *_text_table(grid), *(["---", *legend] if legend else [])])
        blocks.append(_aligned(self.footer))
        blocks.append([_wrapped(note) for note in self.notes])
        return "\n\n".join("\n".join(block) for block in blocks if block)

    def as_html(self) -> str:
        """An HTML fragment that needs no style sheet."""
        parts = [_html_lines([self.title], "strong")]
        parts.append(_html_lines(as_lines(self.facts)))
        for caption, grid, legend in self.grids():
            parts += [_html_lines(caption), _html_table(grid), _html_lines(legend, "small")]
        parts += [_html_lines(as_lines(self.footer)), _html_lines(self.notes, "small")]
        body = "\n".join(filter(None, parts))
        # The last two classes stop a notebook from reading dollar signs as mathematics.
        return f'<div class="arcsurv-summary tex2jax_ignore mathjax_ignore">\n{body}\n</div>'

    def as_latex(self) -> str:
        """A LaTeX fragment that needs no package; scripts such as Chinese need their fonts."""
        parts = [rf"\textbf{{{_latex(self.title)}}}", _latex_lines(as_lines(self.facts))]
        for caption, grid, legend in self.grids():
            parts += [_latex_lines(caption), _latex_table(grid), _latex_lines(legend)]
        parts += [_latex_lines(as_lines(self.footer)), _latex_lines(self.notes)]
        body = "\n\n\\medskip\n".join(filter(None, parts))
        return f"\\begin{{flushleft}}\n{body}\n\\end{{flushleft}}"

    __str__ = __repr__ = as_text
    _repr_html_ = as_html

    def grids(self) -> Iterable[tuple[list[str], Grid, list[str]]]:
        """Each table's caption, cells and legend; the first and last are lists of 0 or 1 lines."""
        tables = self.tables
        pairs = tables.items() if isinstance(tables, Mapping) else [("", t) for t in tables]
        for caption, table in pairs:
            starred = any(_is_starred(name) for name in table.columns)
            yield [caption] if caption else [], _grid(table), [_STARS_LEGEND] if starred else []


def html_table(table: pd.DataFrame) -> str:
    """One table as HTML, rounded and escaped as in a summary."""
    return _html_table(_grid(table))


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


def _is_starred(name: object) -> bool:
    return str(name).startswith("Pr(")


def _holds_p(name: object) -> bool:
    return _is_starred(name) or name in ("p", "pvalue")


def _cells(name: object, column: pd.Series, peers: Sequence[float]) -> list[str]:
    """A column's text. Its numbers take the decimals that they and their `peers` need."""
    if column.dtype.kind != "f":
        return [_cell(value) for value in column]
    values = column.to_numpy(float, na_value=np.nan)
    if _holds_p(name):
        fixed = iter(format_numbers(values[values >= 1e-4], 3))
        return [next(fixed) if p >= 1e-4 else format_p(p) for p in values]
    if name == "z":
        return ["NA" if math.isnan(value) else f"{value:.3f}" for value in values]
    return format_numbers([*values, *peers])[: len(values)]


def _cell(value: object) -> str:
    if isinstance(value, Real) and not isinstance(value, int | np.integer):
        return format_numbers([float(value)])[0]
    return " ".join(str(value).splitlines())


def _grid(table: pd.DataFrame) -> Grid:
    """The table as rows of text: the header first, and each row's label first in it."""
    labels = [", ".join(map(_cell, k)) if isinstance(k, tuple) else _cell(k) for k in table.index]
    columns = [[_cell(table.index.name or ""), *labels]]
    peers: list[float] = []
    if any(map(_is_starred, table.columns)):
        floats = table.select_dtypes("float").items()
        peers = [x for name, column in floats if name != "z" and not _holds_p(name) for x in column]
    for name, column in table.items():
        columns.append([_cell(name), *_cells(name, column, peers)])
        if _is_starred(name):
            stars = (next((mark for level, mark in _STARS if p < level), "") for p in column)
            columns.append(["", *(mark.ljust(3) for mark in stars)])
    return [list(row) for row in zip(*columns)]


def as_lines(facts: Facts) -> list[str]:
    """A summary's facts or footer, a line each."""
    if isinstance(facts, Mapping):
        return [f"{name}: {_cell(value)}" for name, value in facts.items()]
    return list(facts)


def _aligned(facts: Facts) -> list[str]:
    if not isinstance(facts, Mapping):
        return list(facts)
    width = max(map(len, facts), default=0) + 1
    return [f"{name + ':':<{width}} {_cell(value)}" for name, value in facts.items()]


def _wrapped(note: str) -> str:
    return textwrap.fill(note, _TEXT_WIDTH, break_long_words=False, break_on_hyphens=False)


def _text_table(grid: Grid) -> list[str]:
    first, *widths = (max(map(len, column)) for column in zip(*grid))
    return [
        " ".join([label.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
        for label, *cells in grid
    ]


def _html_lines(lines: Sequence[str], tag: str = "span") -> str:
    text = "<br>\n".join(map(html.escape, lines))
    return text and f"<p><{tag}>{text}</{tag}></p>"


def _html_table(grid: Grid) -> str:
    def row(cells: list[str], tag: str) -> str:
        label, *rest = (html.escape(cell.strip()) for cell in cells)
        pad = "padding:0.15em 0.6em"
        right = "".join(f'<{tag} style="text-align:right;{pad}">{cell}</{tag}>' for cell in rest)
        indent = ";padding-left:1.8em;font-weight:normal" if cells[0].startswith(" ") else ""
        return f'<tr><th style="text-align:left;{pad}{indent}">{label}</th>{right}</tr>'

    body = "\n".join(row(cells, "td") for cells in grid[1:])
    return (
        '<table style="border-collapse:collapse;border-top:1px solid;border-bottom:1px solid;'
        'font-variant-numeric:tabular-nums">\n'
        f'<thead style="border-bottom:1px solid">{row(grid[0], "th")}</thead>\n'
        f"<tbody>\n{body}\n</tbody>\n</table>"
    )


def _latex(text: str) -> str:
    return " ".join(text.split()).translate(_LATEX).replace("--", "-{}-{}")


def _latex_lines(lines: Sequence[str]) -> str:
    return " \\\\\n".join(filter(None, map(_latex, lines)))


def _latex_table(grid: Grid) -> str:
    head, *body = (
        r"\quad " * cells[0].startswith(" ") + " & ".join(map(_latex, cells)) + r" \\"
        for cells in grid
    )
    begin = rf"\begin{{tabular}}{{l{'r' * (len(grid[0]) - 1)}}}"
    return "\n".join([begin, r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}"])
