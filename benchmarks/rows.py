"""Sections, and the rows that they give."""

from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

HEADINGS = ["case", "arcsurv", "against", "its figure", "ratio", "target", "result", "notes"]


@dataclass
class Row:
    """Our figure beside another. The ratio is theirs over ours, or, for a `cost`, the inverse."""

    ours: float
    against: str
    theirs: float
    target: float | None = None
    note: str = ""
    cost: bool = False
    unit: str = "s"
    exact: bool = True  # a fast answer that fails the independent check meets no target
    case: str = ""

    @classmethod
    def beside_fastest(cls, ours, seconds, target, notes, exact=True):
        peer = min(seconds, key=seconds.get, default="")
        return cls(ours, peer, seconds.get(peer, np.nan), target, "; ".join(notes), exact=exact)

    @property
    def ratio(self):
        return self.ours / self.theirs if self.cost else self.theirs / self.ours

    @property
    def result(self):
        if not self.exact:
            return "FAILED"
        if self.target is None:
            return ""
        if np.isnan(self.ratio):
            return "no peer"
        met = self.ratio <= self.target if self.cost else self.ratio >= self.target
        return "met" if met else "MISSED"

    def cells(self):
        ours, theirs = (_figure(value, f" {self.unit}") for value in (self.ours, self.theirs))
        target = "" if self.target is None else f"{'<=' if self.cost else '>='} {self.target:g}x"
        ratio = _figure(self.ratio, "x")
        return [self.case, ours, self.against, theirs, ratio, target, self.result, self.note]


def _figure(value, unit):
    if np.isnan(value):
        return ""
    return np.format_float_positional(value, 3, fractional=False, trim="-") + unit


class Section(NamedTuple):
    """`measure(*cases[name])` gives a Row; its docstring is the section's caption."""

    measure: Callable[..., Row]
    cases: dict[str, tuple]
    mean_target: float | None = None


SECTIONS: dict[str, Section] = {}
RUN = SimpleNamespace(seed=0)  # which draws the shapes


def section(cases, mean_target=None):
    """Make a function the section of its name."""

    def register(measure):
        SECTIONS[measure.__name__] = Section(measure, cases, mean_target)
        return measure

    return register


def geometric_mean(rows, target):
    raced = [(row.ours, row.theirs) for row in rows if np.isfinite(row.theirs)] or [(np.nan,) * 2]
    ours, theirs = np.exp(np.log(raced).mean(axis=0))
    exact = all(row.exact for row in rows)
    worst = min(rows, key=lambda row: np.nan_to_num(row.ratio, nan=np.inf))
    note = f"the worst is {worst.case}, {worst.ratio:.2g}x"
    return Row(ours, "the fastest peers", theirs, target, note, exact=exact)
