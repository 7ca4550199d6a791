"""A summary, and its layout as text, HTML and LaTeX."""

import html
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import TypeAlias

import pandas as pd

from arcsurv.progress import Clocked
from arcsurv.tables.cells import STARS_LEGEND, Grid, as_grid, format_cell, is_starred
from arcsurv.tables.latex import latex_lines, latex_table, latex_text

Facts: TypeAlias = Mapping[str, object] | Sequence[str]

_TEXT_WIDTH = 88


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
        parts = [rf"\textbf{{{latex_text(self.title)}}}", latex_lines(as_lines(self.facts))]
        for caption, grid, legend in self.grids():
            parts += [latex_lines(caption), latex_table(grid), latex_lines(legend)]
        parts += [latex_lines(as_lines(self.footer)), latex_lines(self.notes)]
        body = "\n\n\\medskip\n".join(filter(None, parts))
        return f"\\begin{{flushleft}}\n{body}\n\\end{{flushleft}}"

    __str__ = __repr__ = as_text
    _repr_html_ = as_html

    def grids(self) -> Iterable[tuple[list[str], Grid, list[str]]]:
        """Each table's caption, cells and legend; the first and last are lists of 0 or 1 lines."""
        tables = self.tables
        pairs = tables.items() if isinstance(tables, Mapping) else [("", t) for t in tables]
        for caption, table in pairs:
            starred = any(is_starred(name) for name in table.columns)
            yield [caption] if caption else [], as_grid(table), [STARS_LEGEND] if starred else []


def html_table(table: pd.DataFrame) -> str:
    """One table as HTML, rounded and escaped as in a summary."""
    return _html_table(as_grid(table))


def as_lines(facts: Facts) -> list[str]:
    """A summary's facts or footer, a line each."""
    if isinstance(facts, Mapping):
        return [f"{name}: {format_cell(value)}" for name, value in facts.items()]
    return list(facts)


def _aligned(facts: Facts) -> list[str]:
    if not isinstance(facts, Mapping):
        return list(facts)
    width = max(map(len, facts), default=0) + 1
    return [f"{name + ':':<{width}} {format_cell(value)}" for name, value in facts.items()]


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


class ShownAsSummary(Clocked, ABC):
    """An answer that prints as its summary, and shows it as HTML in a notebook."""

    @abstractmethod
    def summary(self) -> Summary:
        """The answer, laid out for reading."""

    def __repr__(self) -> str:
        return self.summary().as_text()

    def _repr_html_(self) -> str:
        return self.summary().as_html()
