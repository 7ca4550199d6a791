"""The model frame of a formula and a table."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Ints
from arcsurv.checks import check_choice
from arcsurv.columns import Level, as_numbers
from arcsurv.exceptions import ArcsurvError, warn
from arcsurv.formula.covariates import Covariates
from arcsurv.formula.design import NO_TIME_EFFECTS, Design, Inputs, Missing
from arcsurv.formula.evaluation import Evaluator
from arcsurv.formula.factors import cross, used_codes
from arcsurv.formula.functions.engines import ENGINES
from arcsurv.formula.missing import MissingValues
from arcsurv.formula.outcome import Outcome
from arcsurv.formula.syntax import Call, Node, columns_in, is_call, label, parse_formula, walk
from arcsurv.formula.table import Table, as_table
from arcsurv.formula.terms import RightSide, expand
from arcsurv.formula.time_functions import TimeFunctions
from arcsurv.frame import Frame
from arcsurv.risk.riskset import RiskSets
from arcsurv.surv import Surv


def frame_from_formula(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    id: Any = None,
    missing: Missing = "drop",
    engine: str = "formulaic",
    exclude: Iterable[str] = (),
    outcome: bool = True,
) -> Frame:
    """Read a table through a formula.

    Parameters
    ----------
    formula : str
        In R's spelling or Python's, with ``Surv(...)`` on the left.
    data : DataFrame
        A pandas or polars frame, or a dict of columns.
    weights : str or array-like, optional
        Case weights, or the column that holds them.
    id : str or array-like, optional
        Each row's subject, or the column that holds it.
    missing : {"drop", "raise"}
        What to do with rows that have a missing value in a column used.
    engine : {"formulaic", "patsy"}
        The library that gives contrasts and the bases cr and cc. The frame is the same.
    exclude : iterable of str
        Further columns for "." to leave out.
    outcome : bool
        If false, `y` is None, and the outcome's columns may be incomplete or be absent.

    Examples
    --------
    >>> data = {"t": [3, 5, 8], "dead": [1, 0, 1], "age": [70, 52, None], "arm": list("aba")}
    >>> frame = frame_from_formula("Surv(t, dead) ~ I(age^2) + arm", data)
    >>> frame.design.names, frame.n_dropped
    (['I(age ** 2)', 'arm[T.b]'], 1)
    """
    table = as_table(data)
    left, side = _parse(formula, table, [weights, id], exclude)
    design = FormulaDesign(formula, left, side, check_choice("engine", engine, ENGINES))
    _warn_of_slips(left, side)
    return design.fit(design.read_first(table, weights, id, outcome), missing)


def frame_of_groups(
    formula: str, data: Any, *, weights: Any = None, id: Any = None, missing: str = "drop"
) -> Frame:
    """Read a table for Kaplan-Meier: each combination of the right side's values is a stratum.

    Examples
    --------
    >>> data = {"t": [3, 5, 8], "dead": [1, 0, 1], "arm": list("bab"), "sex": [1, 2, 2]}
    >>> frame_of_groups("Surv(t, dead) ~ arm + sex", data).design.strata_labels
    ['arm=a, sex=2', 'arm=b, sex=1', 'arm=b, sex=2']
    """
    table = as_table(data)
    left, side = _parse(formula, table, [weights, id], ())
    design = FormulaDesign(formula, left, _as_groups(side), "formulaic", groups=True)
    inputs = design.read_first(table, weights, id, outcome=True)
    frame = design.fit(inputs, missing)
    if side.strata:
        examples = frame.positions[np.unique(frame.strata, return_index=True)[1]]
        blocks = {label(node): inputs.strata[label(node)][examples] for node in side.strata}
        arms = {
            name: value[examples] for name, value in inputs.strata.items() if name not in blocks
        }
        if arms:
            design.comparison = (used_codes(cross(arms)), used_codes(cross(blocks)))
    return frame


class FormulaDesign(Design, source="formula"):
    """The design of a formula. With `groups`, its variables make strata and no columns."""

    formula: str

    def __init__(
        self,
        formula: str,
        outcome: Outcome,
        side: RightSide,
        engine: str,
        groups: bool = False,
        memory: dict[str, Any] | None = None,
        time: dict[str, Any] | None = None,
    ) -> None:
        self.formula, self.outcome, self._side, self._groups = formula, outcome, side, groups
        self._weights: str | None = None  # their column, if they came from one
        self._id: str | None = None  # likewise
        calls = [call for call in side.calls if not is_call(call, "offset", "cluster")]
        if side.removed:
            calls = [call for call in calls if any(call in term for term in side.terms)]
        self._calls = [*calls, *side.specials]
        self._evaluator = Evaluator(self._calls, memory, engine)
        self._time = TimeFunctions(side, engine, time)
        if memory is not None and self._time and time is None:
            raise ArcsurvError("The saved model lacks the coding of its tt() terms.")
        super().__init__(Covariates(side, self._evaluator, self._time))

    @property
    def columns(self) -> list[str]:
        """The data's own columns that new rows need."""
        return columns_in(*super().columns, *self._side.strata, *self._side.offsets)

    @property
    def causes(self) -> tuple[Level, ...] | None:
        """With competing risks, the values of the status that are causes."""
        return self.outcome.causes

    @property
    def sampling_columns(self) -> list[str]:
        """The data's columns that hold the weights and the ids."""
        return [name for name in (self._weights, self._id) if name is not None]

    @property
    def factor_columns(self) -> list[str]:
        """The data's columns that the formula makes factors or strata of."""
        calls = [call for call in walk(*self._calls) if isinstance(call, Call)]
        made = [call.args[0] for call in calls if is_call(call, "C", "relevel") and call.args]
        return [str(node) for node in [*made, *self._side.strata] if isinstance(node, str)]

    @property
    def learned(self) -> dict[str, Any]:
        """The knots, breaks, scales and contrasts that were taken from the data, by call."""
        return self._evaluator.memory

    def under(self, learned: dict[str, Any], levels: dict[str, list[Level]]) -> "FormulaDesign":
        """The same terms under other knots and levels. They may call the user's own functions."""
        evaluator, time = self._evaluator, self._time.to_dict() if self._time else None
        parts = self.formula, self.outcome, self._side, evaluator.engine, self._groups
        design = FormulaDesign(*parts, learned | evaluator.own, time)
        design.covariates.restore(vars(self.covariates) | {"levels": levels})
        design.strata_labels = self.strata_labels
        return design

    def read_again(self, inputs: Inputs, table: Table) -> Inputs:
        """The inputs, with their covariates, strata and offset read from this table."""
        new = self._read(table, MissingValues(table.index))
        return replace(inputs, covariates=new.covariates, strata=new.strata, offset=new.offset)

    def read_first(self, table: Table, weights: Any, id: Any, outcome: bool) -> Inputs:
        """Read the table of the fit, which settles the coding of the status."""
        missing, y = MissingValues(table.index), None
        if outcome:
            y = self.outcome.settle(table, missing)
        else:
            self.outcome = self.outcome.settled_by(table.data)
        self.notes += self.outcome.notes
        self._weights = weights if isinstance(weights, str) else None
        self._id = _column_name(id, table)
        inputs = self._read(table, missing, y, weights, self._side.cluster, id)
        for absent in self._evaluator.absent_texts(self._calls, table):
            warn(f"{absent}. Check its spelling.")
        return inputs

    @property
    def reference_time(self) -> float | None:
        """With tt() terms, the time at which the design matrix holds them."""
        return self._time.reference if self._time else None

    def _learn(self, inputs: Inputs, rows: Ints) -> None:
        if self._time:
            if inputs.y is None:
                raise ArcsurvError(NO_TIME_EFFECTS.format("A session"))
            strata = used_codes(cross(inputs.strata)[rows]) if inputs.strata else None
            self._time.learn(RiskSets(inputs.y[rows], strata))
            self.notes.append(
                "Where one score is needed for a row, as in predict() and effects(), tt() terms "
                f"are taken at the median event time, {self._time.reference:g}."
            )
        super()._learn(inputs, rows)

    def _read_new(self, newdata: Any, outcome: bool, need_strata: bool) -> Inputs:
        table, cluster = as_table(newdata), self._side.cluster
        missing = MissingValues(table.index)
        if not outcome:
            return self._read(table, missing)
        if cluster is not None and not all(name in table.places for name in columns_in(cluster)):
            cluster = None
        weights, id = (name if table.has(name) else None for name in (self._weights, self._id))
        self.outcome.check_spelling(table)
        return self._read(table, missing, self.outcome.read(table, missing), weights, cluster, id)

    def _read_paths(self, newdata: Any, id: Any) -> Inputs:
        table = as_table(newdata)
        missing = MissingValues(table.index)
        return self._read(table, missing, self.outcome.read_times(table, missing), id=id)

    def _read(
        self,
        table: Table,
        missing: MissingValues,
        y: Surv | None = None,
        weights: Any = None,
        cluster: Node | None = None,
        id: Any = None,
    ) -> Inputs:
        side, index = self._side, table.index
        vector = partial(self._evaluator.vector, table=table, missing=missing)
        inputs = Inputs(self.covariates.read(table, missing), missing, y)
        inputs.strata = {label(node): vector(node) for node in side.strata}
        if side.offsets:
            offsets = [as_numbers(vector(node), label(node), index) for node in side.offsets]
            with np.errstate(invalid="ignore"):
                inputs.offset = np.sum(offsets, axis=0)
        if cluster is not None:
            inputs.cluster = vector(cluster)
        if weights is not None:
            inputs.set_weights(*table.named_or_given(weights, "weights"))
        if id is not None:
            inputs.subject = inputs.read(*table.named_or_given(id, "id"))
        return inputs

    def _state(self) -> dict[str, Any]:
        return {
            "dot": self._side.dot,
            "engine": self._evaluator.engine,
            "groups": self._groups,
            "weights": self._weights,
            "id": self._id,
            "outcome": self.outcome.to_dict(),
            "memory": self._evaluator.to_dict(),
            **self.covariates.to_dict(),
            **({"time": self._time.to_dict()} if self._time else {}),
        }

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> "FormulaDesign":
        """Take back what `to_dict` gave."""
        left, right = parse_formula(saved["formula"])
        side, groups = expand(right, map(str, saved["dot"])), bool(saved["groups"])
        design = cls(
            saved["formula"],
            Outcome(left, dict(saved["outcome"])),
            _as_groups(side) if groups else side,
            check_choice("engine", saved["engine"], ENGINES),
            groups,
            dict(saved["memory"]),
            saved.get("time"),
        )
        design._weights = None if saved["weights"] is None else str(saved["weights"])
        design._id = None if saved.get("id") is None else str(saved["id"])
        design.covariates.restore(saved)
        return design


def _parse(
    formula: str, table: Table, beside: list[Any], exclude: Iterable[str]
) -> tuple[Outcome, RightSide]:
    left, right = parse_formula(formula)
    outcome = Outcome(left)
    taken = {*outcome.columns, *map(str, exclude), *(_column_name(v, table) for v in beside)}
    side = expand(right, (name for name in table.places if name not in taken))
    table.require(name for name in columns_in(*side.removed) if name not in taken)
    return outcome, side


def _column_name(values: Any, table: Table) -> str | None:
    """The column that weights or ids come from, by its name or as the table's own Series."""
    if values is None or isinstance(values, str):
        return values
    name = str(getattr(values, "name", None))
    if isinstance(values, pd.Index) and name in table.index.names and values.equals(table.index):
        return name
    return name if table.holds(name, values) else None


def _as_groups(side: RightSide) -> RightSide:
    if side.offsets:
        raise ArcsurvError("Kaplan-Meier curves take no offset(). Leave it out.")
    if any(call.name == "tt" for call in side.calls):
        raise ArcsurvError(NO_TIME_EFFECTS.format("A curve for each group"))
    used = {*side.strata, *(node for term in side.terms for node in term)}
    groups: list[Node] = []
    for node in side.variables:
        groups += node.args if isinstance(node, Call) and node.name == "strata" else [node]
    groups = [node for node in dict.fromkeys(groups) if node in used]
    return RightSide([], groups, cluster=side.cluster, dot=side.dot)


def _warn_of_slips(outcome: Outcome, side: RightSide) -> None:
    for power in side.idle_powers:
        base = label(power.args[0])
        written = f"{base}^{label(power.args[1])}"
        warn(f"In a formula ^ crosses terms, so {written} is just {base}. Write I({written}).")
    variables = set(chain.from_iterable(side.terms))
    calls = [call for call in side.calls if call in variables]
    variables.update(columns_in(*calls, *side.strata, *side.offsets))
    if leaked := [name for name in dict.fromkeys(outcome.answers) if name in variables]:
        warn(
            f"{', '.join(leaked)} is on both sides of the formula, so the model is given the "
            "outcome that it should predict. Leave it out of the right side."
        )
