"""The values at which a variable's effect is shown: its levels, or its quartiles, as in R's rms."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from arcsurv.arrays import Bools, Floats, Ints, dense
from arcsurv.columns import Column, Factor, as_factor, as_numbers, spell
from arcsurv.effects.layout import Layout
from arcsurv.formula.syntax import Call, Node, columns_in, is_call, label
from arcsurv.formula.table import as_table
from arcsurv.frame import Frame

_SHARES = np.array([0.025, 0.25, 0.5, 0.75, 0.975])


class Level(NamedTuple):
    """A level of a factor, or a band of a number, and a value of the data that lies in it."""

    name: str
    value: Any
    n: int
    events: int


@dataclass(frozen=True)
class Variable:
    """A variable in the fitted rows. It has `levels` or `quantiles`.

    Attributes
    ----------
    typical
        Where it is held while another changes: the median, or the commonest level.
    levels : list of Level
        The reference comes first.
    quantiles : list of float
        Where its curve starts, the lower quartile, the median, the upper quartile, and the end.
    kind : {"factor", "number", "date"}
        A date's values are days since 1970.
    """

    typical: Any
    kind: str
    levels: list[Level] = field(default_factory=list)
    quantiles: list[float] = field(default_factory=list)
    has_missing: bool = False  # the formula gives missing values a term, as with is.na()
    absorbed: bool = False  # by the baseline, so that it can only modify other effects

    def given(self, value: Any) -> Any:
        """One of its values, as the data would hold it."""
        return pd.Timestamp(0) + pd.Timedelta(days=value) if self.kind == "date" else value

    def shown(self, value: Any) -> str:
        """One of its values, for a reader."""
        for level in self.levels:
            if level.value == value:
                return level.name
        if self.kind == "date":
            return (
                f"{pd.Timestamp(self.given(value) if isinstance(value, float) else value):%Y-%m-%d}"
            )
        if not self.quantiles:
            return spell(value)
        spread = self.quantiles[3] - self.quantiles[1]
        decimals = 2 - int(np.floor(np.log10(spread))) if spread > 0 else 6
        return f"{round(value, decimals):.12g}"


class Variables(dict[str, Variable]):
    """The variables of a fit, by name."""

    @classmethod
    def of(cls, frame: Frame, event: Bools, layout: Layout, names: Iterable[str]) -> Self:
        """Describe these variables in the frame's rows."""
        reader = Reader(frame)
        return cls({name: _describe(name, reader, event, layout) for name in names})

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        """The variables of a saved model."""
        levels = {name: [Level(*each) for each in own["levels"]] for name, own in saved.items()}
        return cls({name: Variable(**saved[name] | {"levels": levels[name]}) for name in saved})


class Reader:
    """The data's own columns in the fitted rows."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame.verified()
        self._table = as_table({} if frame.table is None else frame.table)
        self._places = {name: j for j, name in enumerate(frame.design.names)}

    def __contains__(self, name: str) -> bool:
        return name in self._table.places or name in self._places

    def __getitem__(self, name: str) -> Column:
        if name in self._table.places:
            return self._table[name][self.frame.positions]
        j = self._places[name]  # a large table's plain columns are only in the design
        return dense(self.frame.X[:, j : j + 1])[:, 0]

    def values(self, name: str) -> np.ndarray:
        """The column, with a factor's levels written out."""
        column = self[name]
        if isinstance(column, Factor):
            return np.array([*column.levels, None], object)[column.codes]
        return column

    def counts(self, rows: Bools | Ints, event: Bools) -> tuple[int, int]:
        """The subjects and the events among some rows."""
        subject, own = self.frame.subject, event[rows]
        return len(own if subject is None else np.unique(subject[rows])), int(own.sum())


def _describe(name: str, reader: Reader, event: Bools, layout: Layout) -> Variable:
    column, node = reader[name], _factor_of(name, layout)
    if node is not None:
        values = reader.values(name)
        factor = as_factor(layout.evaluate(node, pd.DataFrame({name: values})))
        if label(node) in layout.levels:
            factor = factor.with_levels(layout.levels[label(node)])
        elif isinstance(node, Call):
            test = label(node.args[0] if is_call(node, "I") else node)
            factor = Factor(
                factor.codes, [test if is_true else "otherwise" for is_true in factor.levels]
            )
        return _by_level(factor, values, reader, event)
    if isinstance(column, Factor):
        return _by_level(column, reader.values(name), reader, event)

    kind = "date" if column.dtype.kind == "M" else "number"
    numbers = _numbers(column)
    ordered = np.sort(numbers[~np.isnan(numbers)])
    steps = np.flatnonzero(np.diff(ordered))
    if len(steps) == 1:
        ends = ordered[[0, -1]].astype(bool if column.dtype == bool else float).tolist()
        levels = [Level(spell(end), end, *reader.counts(numbers == end, event)) for end in ends]
        return Variable(ends[0], kind, levels)
    at = np.interp(_SHARES * (len(ordered) - 1), np.arange(len(ordered)), ordered)
    if len(steps) == 2:
        at[2] = ordered[steps[1]]
    if len(steps) == 2 or at[1] == at[3]:
        at[:2], at[3:] = ordered[0], ordered[-1] + (not len(steps))  # a constant is aliased
    return Variable(
        float(at[2]), kind, [], at.tolist(), kind == "number" and len(ordered) < len(numbers)
    )


def _factor_of(name: str, layout: Layout) -> Node | None:
    """The expression that makes levels or bands of a variable, if its effect is by those alone."""
    nodes = layout.nodes[name]
    for node in nodes:
        discrete = label(node) in layout.levels or (node != name and label(node) in layout.logicals)
        if discrete and columns_in(node) == [name] and not is_call(node, "strata"):
            own_levels = is_call(node, "C", "relevel") and node.args[0] == name  # type: ignore[union-attr]
            if len(nodes) == 1 or node == name or own_levels:
                return node
    return None


def _by_level(factor: Factor, values: np.ndarray, reader: Reader, event: Bools) -> Variable:
    numbers = _numbers(values) if values.dtype.kind in "mM" else values
    levels, order = [], np.argsort(factor.codes, kind="stable")
    starts = factor.codes[order].searchsorted(np.arange(len(factor.levels) + 1))
    for code in np.flatnonzero(np.diff(starts)).tolist():
        rows = order[starts[code] : starts[code + 1]]
        own = numbers[rows] if numbers.dtype == object else np.sort(numbers[rows])
        middle = own[len(own) // 2 :][:1].tolist()[0]  # so that a saved model shows no one's row
        levels.append(Level(spell(factor.levels[code]), middle, *reader.counts(rows, event)))
    kind = "date" if values.dtype.kind == "M" else "factor"
    return Variable(max(levels, key=lambda level: level.n).value, kind, levels)


def _numbers(column: np.ndarray) -> Floats:
    """Durations in days, and dates in days since 1970."""
    return as_numbers(column - np.datetime64(0, "s") if column.dtype.kind == "M" else column, "it")
