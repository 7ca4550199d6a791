"""A journal's table of a regression."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from arcsurv.documents import Section, write_document
from arcsurv.effects import contrasts
from arcsurv.exceptions import ArcsurvError
from arcsurv.io import PathLike, as_path, write_text
from arcsurv.tables import Summary, format_ratio

if TYPE_CHECKING:
    from arcsurv.effects.results import Effects

_PART = re.compile(
    r"(?:(?:C|factor)\((?P<coded>[^(),]+)\)|(?P<name>[^:]+?))"  # a variable, or C() of one
    r"\[(?:T\.)?(?P<level>.*)\]"
)
_COLON = re.compile(r":(?![^(\[]*[)\]])")  # between the parts of an interaction
_VARIABLE = re.compile(r"(?<![\w.])[^\W\d][\w.]*(?![\w.(=])")


class Labels:
    """The user's words for variables, and for levels under names such as "sex=f"."""

    def __init__(self, labels: Mapping[str, str] | None) -> None:
        if labels is not None and not isinstance(labels, Mapping):
            raise ArcsurvError(f"labels must be a dict, such as {{'age': 'Age'}}, not {labels!r}.")
        self._words = {str(name): str(words) for name, words in (labels or {}).items()}

    def variable(self, name: str, default: str | None = None) -> str:
        """A variable's label, or else the `default` or its name."""
        return self._words.get(name, default or name)

    def level(self, name: str, level: str) -> str:
        """A level's label, or else its name."""
        return self._words.get(f"{name}={level}", level)

    def setting(self, name: str, value: str) -> str:
        """Such as "Sex=Women"."""
        return f"{self.variable(name)}={self.level(name, value)}"

    def term(self, name: str) -> str:
        """A term or a column of the design, such as "log(Bilirubin):Sex=Women"."""
        return self._words.get(name) or ":".join(map(self._part, _COLON.split(name)))

    def _part(self, part: str) -> str:
        if not (match := _PART.fullmatch(part)):
            inside = _VARIABLE.sub(lambda name: self.variable(name[0]), part)
            return self.variable(part, inside)
        name, level = match["coded"] or match["name"], match["level"]
        if name in self._words or f"{name}={level}" in self._words:
            return self.setting(name, level)
        return self._part(name) + part[match.end("name") :] if match["name"] else part

    def comparison(self, compared: contrasts.Comparison) -> str:
        """Such as "Age, 70 vs 50"."""
        words = " vs ".join(self.level(compared.variable, part) for part in compared.words)
        return f"{self.variable(compared.variable)}, {words}"


class JournalTable(Summary):
    """A table in words and rounded numbers. It prints, shows in a notebook, and can be saved."""

    @property
    def table(self) -> pd.DataFrame:
        """Its cells, as text; with several parts, under their captions."""
        return pd.concat(self.tables) if isinstance(self.tables, Mapping) else self.tables[0].copy()

    def save(self, path: PathLike) -> None:
        """Write a .docx file (which needs `arcsurv[word]`), an .html page or a .tex fragment."""
        if as_path(path).suffix.lower() == ".tex":
            write_text(path, self.as_latex() + "\n")
        else:
            write_document(path, "", lambda: [Section("", [self])], or_else=".tex")


def journal_table(
    fit: Effects, labels: Labels, at: contrasts.Setting, per: contrasts.Per, alpha: float
) -> JournalTable:
    """See `Effects.table`."""
    compared = contrasts.comparisons(fit, per)
    logs = contrasts.estimate(fit, contrasts.differences_of(fit, compared, at), alpha)
    variables, cells = fit.described(), zip(compared, ratio_cells(fit, logs))
    rows: list[tuple[str, ...]] = []
    for name, own in groupby(cells, lambda cell: cell[0].variable):
        if not (levels := variables[name].levels):
            rows += [(labels.comparison(each), "", "", *figures) for each, figures in own]
            continue
        rows.append((labels.variable(name), "", "", "", ""))
        for level, figures in zip(levels, [("Reference", ""), *(figures for _, figures in own)]):
            sizes = f"{level.n:,}", f"{level.events:,}"
            rows.append((f"  {labels.level(name, level.name)}", *sizes, *figures))
    table = pd.DataFrame(rows, columns=["Variable", "N", "Events", heading(fit, alpha), "p"])
    table = table.set_index("Variable")
    notes = [f"{fit.ratio.short}: {fit.ratio.label.lower()}, adjusted for the model's other terms."]
    if any(not variables[name].levels for name in fit.shown_variables) and per is None:
        notes.append(
            "A number is compared at its quartiles, or across its range if they are equal."
        )
    if held := contrasts.held(fit, fit.shown_variables, at, labels.setting):
        notes.append(f"Effects that interact are shown at {held}.")
    if fit.penalty:
        notes.append("The estimates are shrunken by a penalty; those shrunk to 1 are left out.")
    facts = [f"{fit.nobs:,} rows, {fit.n_events:,} events"]
    return JournalTable(fit.title, facts, [table.loc[:, (table != "").any()]], (), notes)


def heading(fit: Effects, alpha: float) -> str:
    """Such as "HR (95% CI)"."""
    short = fit.ratio.short
    return f"Shrunken {short}" if fit.penalty else f"{short} ({100 * (1 - alpha):g}% CI)"


def ratio_cells(fit: Effects, logs: pd.DataFrame) -> list[tuple[str, str]]:
    """Each ratio with its limits, and its p-value, as a journal prints them."""
    figures = logs.to_numpy()[:, : 1 if fit.penalty else 3]
    return [(format_ratio(row), journal_p(p)) for row, p in zip(figures, logs["pvalue"])]


def journal_p(p: float) -> str:
    """Two decimals, or three where the third matters."""
    if np.isnan(p):
        return ""
    if p < 0.001 or p > 0.99:
        return "<0.001" if p < 0.001 else ">0.99"
    return f"{p:.3f}" if p < 0.06 else f"{p:.2f}"
