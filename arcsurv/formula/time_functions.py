"""The functions of time in a formula's `tt(x, g(t))` terms."""

from typing import Any

import numpy as np

from arcsurv.arrays import Floats
from arcsurv.columns import Factor, Level, as_factor, as_numbers
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.formula.evaluation import Evaluator
from arcsurv.formula.functions.bases import check_width
from arcsurv.formula.missing import MissingValues
from arcsurv.formula.syntax import Node, is_call, label, walk
from arcsurv.formula.table import Table
from arcsurv.formula.terms import RightSide
from arcsurv.risk.riskset import RiskSets

# A sample of this many equal steps has exactly the quantiles that splines of up to 12 df ask for.
_MOST_STEPS = 277_200


class TimeFunctions:
    """Each tt() term's g(t), with its knots and levels as at the fit.

    Attributes
    ----------
    suffixes : dict
        For each term, what each column of g adds to a column's name.
    reference : float
        The median event time, at which the design matrix holds the terms.
    """

    def __init__(
        self, side: RightSide, engine: str = "formulaic", saved: dict[str, Any] | None = None
    ) -> None:
        inner = [variable for term in side.codings for variable in term]
        inner += [node for call in side.calls for node in walk(call)[1:]]
        if any(is_call(node, "tt") for node in inner):
            raise ArcsurvError(
                "tt() must be a term by itself. For a product, write tt(I(x * z), log(t))."
            )
        calls = [call for call in side.calls if call.name == "tt" and (call,) in side.terms]
        self._nodes: dict[str, Node] = {call.text: call.time_function for call in calls}
        self._variables = {call.text: label(call.args[0]) for call in calls}
        # As in any interaction, a factor loses its first level where x is also a term.
        self._reduced = {call.text for call in calls if call.args[:1] in side.terms}
        self._evaluator = Evaluator(self._nodes.values(), saved and saved["memory"], engine)
        self._levels: dict[str, list[Level]] = dict(saved["levels"]) if saved else {}
        self.suffixes: dict[str, list[str]] = dict(saved["suffixes"]) if saved else {}
        self.reference = float(saved["reference"]) if saved else np.nan

    def __bool__(self) -> bool:
        return bool(self._nodes)

    def to_dict(self) -> dict[str, Any]:
        """What the fit settled, as JSON can hold it."""
        settled = {"levels": self._levels, "suffixes": self.suffixes, "reference": self.reference}
        return settled | {"memory": self._evaluator.to_dict()}

    def learn(self, sets: RiskSets) -> None:
        """Place knots as coxph does, whose `t` has each event time once for each row at risk."""
        if not len(sets):
            raise ArcsurvError("There are no events, so no effect can change over time.")
        order = sets.time.argsort()
        times, at_risk = sets.time[order], sets.at_risk(np.ones(len(sets.first)))[order]
        ends = at_risk.round().cumsum()
        ranks = np.linspace(0, ends[-1] - 1, int(min(ends[-1], _MOST_STEPS + 1)))
        below, above = (times[ends.searchsorted(r(ranks), "right")] for r in (np.floor, np.ceil))
        sample = below + ranks % 1 * (above - below)
        self.reference = float(np.median(sets.time.repeat(sets.n_deaths)))
        for name in self._nodes:
            self._evaluate(name, sample)
            value = self._evaluate(name, times)
            if isinstance(value, Factor):
                levels = self._levels[name] = value.present()
                skip = name in self._reduced and len(levels) > 1
                self.suffixes[name] = [f"[{'T.' * skip}{level}]" for level in levels[skip:]]
            elif value.ndim == 2:
                self.suffixes[name] = [f"[{place + 1}]" for place in range(value.shape[1])]
            else:
                self.suffixes[name] = [""]
            check_width(f"The number of columns of {name}", len(self.suffixes[name]))
            self.at(name, times)

    def variable_of(self, name: str) -> str:
        """The x of a term."""
        return self._variables[name]

    def at(self, name: str, times: Floats) -> Floats:
        """The columns of one term's g, a row a time."""
        value, width = self._evaluate(name, times), len(self.suffixes[name])
        if name in self._levels:
            codes = as_factor(value).with_levels(self._levels[name]).codes
            indicators = np.eye(len(self._levels[name]))[codes, -width:]
            value = np.where(codes[:, None] < 0, np.nan, indicators)
        values = as_numbers(value, name).reshape(len(times), width)
        if (undefined := ~np.isfinite(values).all(axis=1)).any():
            raise ArcsurvError(
                f"In {name}, {label(self._nodes[name])} is infinite or undefined at the time "
                f"{first_few(f'{time:g}' for time in np.unique(times[undefined]))}. Use a function "
                "that covers every event time, such as log(t + 1), or cut(t, c(-Inf, 90, Inf))."
            )
        return values

    def _evaluate(self, name: str, times: Floats) -> Any:
        table = Table({"t": times})
        return self._evaluator.column(self._nodes[name], table, MissingValues(table.index))
