"""Computing a formula's expressions on a table."""

import inspect
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.columns import (
    Factor,
    as_numbers,
    count_values,
    is_column,
    is_missing,
    is_text,
    logical,
    read_column,
)
from arcsurv.exceptions import ArcsurvError
from arcsurv.formula.factors import cross
from arcsurv.formula.functions.contrasts import Contrast, as_matrix, named_contrast
from arcsurv.formula.functions.known import FUNCTIONS
from arcsurv.formula.functions.smooths import tensor_of
from arcsurv.formula.missing import MissingValues
from arcsurv.formula.syntax import (
    Call,
    ContrastName,
    Literal,
    Node,
    columns_in,
    is_call,
    label,
    walk,
)
from arcsurv.formula.table import Table
from arcsurv.formula.terms import MAX_POWER

_NO_DATA = Table({})
_TAKE_MATRICES = ("C", "np.array", "contr.custom", "ContrastMatrix")
_COMPARISONS = ("==", "!=", "in", "isin", "np.isin", "numpy.isin")


def _callers_scope() -> ChainMap[str, Any]:
    """The names that the user sees where the package was called, the globals last."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("arcsurv."):
        frame = frame.f_back
    module, scopes = frame.f_globals if frame else {}, []
    while frame and frame.f_globals is module:  # a comprehension or a lambda has its own frame
        scopes.append(frame.f_locals)
        frame = frame.f_back
    return ChainMap(*scopes, module)


class Evaluator:
    """Computes expressions, and remembers the knots, means and levels of the first table.

    Making one checks every call. `saved` is what an earlier one remembered; given that, as
    when a file is loaded, a call to anything but the known functions is refused.
    """

    def __init__(
        self, nodes: Iterable[Node], saved: dict[str, Any] | None = None, engine: str = "formulaic"
    ) -> None:
        self.engine = engine
        self.memory: dict[str, Any] = dict(saved or {})
        self.own: dict[str, Callable[..., Any]] = {}
        calls = [call for call in walk(*nodes) if isinstance(call, Call)]
        scope = _callers_scope() if calls and saved is None else ChainMap()
        for call in calls:
            if call.name in ("strata", "tt"):
                continue
            if callable(pickled := self.memory.get(call.name)):  # a saved model holds no function
                self.own[call.name] = pickled
            elif (known := FUNCTIONS.get(call.name)) is None or _is_redefined(call, scope):
                self.own[call.name] = _find_function(call, scope)
            elif known.learn and saved is not None and call.text not in saved:
                raise ArcsurvError(f"The saved model lacks the coding of {call.text}.")
        values = (
            getattr(node, "value", None) for node in walk(*(c for c in calls if c.name == "C"))
        )
        names = [value for value in values if type(value) is ContrastName and saved is None]
        self._contrasts = {value: _find_contrast(value.name, scope) for value in names}
        for call in calls:
            if call.name == "**" and not columns_in(call.args[1]):
                power = self.evaluate(call.args[1], _NO_DATA)
                if not isinstance(power, int | float) or not abs(power) <= MAX_POWER:
                    raise ArcsurvError(f"The power in {call.text} must be at most {MAX_POWER:,}.")

    def to_dict(self) -> dict[str, Any]:
        """What was learned from the data."""
        if self.own:
            raise ArcsurvError(
                f"The formula calls your own function {', '.join(self.own)}, and a saved model "
                "holds no code. Use pickle, or compute that term as a column of the data."
            )
        return deepcopy(self.memory)

    def column(self, node: Node, table: Table, missing: MissingValues) -> Any:
        """The value in each row (an array, a factor or a matrix); missing ones are recorded.

        A value is missing where a raw column's is. So log(-1) is not missing, but an error; and a
        missing value in the branch that `ifelse` does not take is harmless, as in R.
        """
        table.require(raw := columns_in(node))
        value: Any = self.evaluate(node, table)
        if not is_column(value) or len(value) != len(table):
            raise ArcsurvError(f"{label(node)} must give a value for each row. Use a column in it.")
        absent = np.isnan(value).any(axis=1) if _is_matrix(value) else is_missing(value)
        if absent.any():
            for name in raw:
                missing.add(name, absent & is_missing(table[name]))
        return value

    def vector(self, node: Node, table: Table, missing: MissingValues) -> Any:
        """The same, where one value in each row is needed."""
        if _is_matrix(value := self.column(node, table, missing)):
            raise ArcsurvError(f"{label(node)} has several columns, where one is needed.")
        return value

    def absent_texts(self, nodes: Iterable[Node], table: Table) -> Iterator[str]:
        """Describe each comparison with text that no row meets, as a misspelling would cause."""
        for call in walk(*nodes):
            if not isinstance(call, Call) or not is_call(call, *_COMPARISONS):
                continue
            fixed = [arg for arg in call.args if not columns_in(arg)]
            if len(call.args) != 2 or len(fixed) != 1:
                continue
            node = call.args[call.args[0] is fixed[0]]
            column, wanted = self.evaluate(node, table), self.evaluate(fixed[0], table)
            if not is_column(column) or is_missing(column).all():
                continue
            for value in wanted if isinstance(wanted, list) else [wanted]:
                if not (isinstance(value, str) or is_text(column)):
                    continue
                if not (as_numbers(FUNCTIONS["in"].apply(column, value), "it") == 1).any():
                    yield (
                        f"{call.text} looks for {value!r}, but no row of {label(node)} has that "
                        f"value. The rows of each value are {count_values(column)}"
                    )

    def evaluate(self, node: Node, table: Table) -> Any:
        """The value of any node."""
        if isinstance(node, str):
            return table[node]
        if isinstance(node, Literal):
            return (
                self._contrasts.get(node.value) if type(node.value) is ContrastName else node.value
            )
        if node.name == "tt":  # the design multiplies it by its function of time
            return self.evaluate(node.args[0], table)
        if node.name == "strata":
            ignored = MissingValues(table.index)
            return cross({label(arg): self.vector(arg, table, ignored) for arg in node.args})
        evaluate = self._matrix_or_value if node.name in _TAKE_MATRICES else self.evaluate
        args = [evaluate(arg, table) for arg in node.args]
        named = {key: evaluate(value, table) for key, value in node.named}
        try:
            with np.errstate(all="ignore"):  # a value that is not finite is refused where used
                if node.name in self.own:
                    value = _call_own(self.own[node.name], args, named, len(table))
                else:
                    value = self._call_known(node, args, named, table)
        except Exception as error:
            reason = str(error).rstrip(".")
            if isinstance(error, TypeError) and node.name not in self.own:
                reason = f"its arguments do not fit ({reason.rpartition('() ')[2]})"
            raise ArcsurvError(f"Cannot compute {node.text}: {reason}.") from error
        if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
            return value.item()
        is_text = isinstance(value, np.ndarray) and value.dtype.kind in "OU"
        return read_column(value, node.text) if is_text else value

    def _matrix_or_value(self, node: Node, table: Table) -> Any:
        """Where a matrix may stand, a list of lists is one. Elsewhere it is flattened, as in R."""
        rows = node.args if isinstance(node, Call) and node.name == "[" else ()
        if rows and all(is_call(row, "[") for row in rows):
            return as_matrix([self.evaluate(row, table) for row in rows])
        return self.evaluate(node, table)

    def _call_known(self, call: Call, args: list[Any], named: dict[str, Any], table: Table) -> Any:
        function = FUNCTIONS[call.name]
        if call.name == "te":
            args = [tensor_of([self._whole_basis(*pair) for pair in zip(call.args, args)])]
        elif call.name != "I" and any(map(_is_matrix, [*args, *named.values()])):
            raise ArcsurvError("a term of several columns cannot be part of an expression")
        if call.name == "-" and len(args) == 2 and all(map(_is_dates, args)):
            return _subtract_dates(call, args, table)
        if call.name == "-" and any(map(_is_dates, args)) and any(map(_is_blank, args)):
            return np.full(len(table), np.nan)  # a column that is still empty has no type
        if function.numeric:
            args = [_numbers(value, node, table) for value, node in zip(args, call.args)]
            named = {key: _numbers(named[key], node, table) for key, node in call.named}
        named = {key.lower().replace(".", "_"): value for key, value in named.items()}
        if function.learn is None:
            return function.apply(*args, **named)
        engine = {"engine": self.engine} if function.uses_engine else {}
        if call.text not in self.memory:
            self.memory[call.text] = function.learn(*args, **named, **engine)
        return function.apply(args[0] if args else named["x"], **self.memory[call.text], **engine)

    def _whole_basis(self, node: Node, basis: Any) -> Any:
        """A margin of te(), with the first column back that it lost for spanning the constant."""
        if is_call(node, "cr", "cc") and "means" not in self.memory.get(label(node), {"means"}):
            return np.column_stack([1 - basis.sum(axis=1), basis])
        return basis


def _subtract_dates(call: Call, dates: list[Any], table: Table) -> Any:
    """Columns with a zone are held in UTC. A date in the formula is in its column's zone."""
    zones = {name: table.zone_of(name) for name in columns_in(call) if not _is_blank(table[name])}
    zone = next((zone for zone in zones.values() if zone is not None), None)
    if zone is not None and (plain := [name for name in zones if zones[name] is None]):
        raise ArcsurvError(
            f"{plain[0]} has no time zone, but the other column has ({zone}). Give it one with "
            f".dt.tz_localize('{zone}'), or take the other's away with .dt.tz_localize(None)"
        )

    def moments(value: Any) -> Any:
        if not isinstance(value, datetime):
            return value
        stamp = pd.Timestamp(value)
        return (stamp if stamp.tz else stamp.tz_localize(zone)).to_datetime64()

    return moments(dates[0]) - moments(dates[1])


def _find_contrast(name: str, scope: ChainMap[str, Any]) -> Contrast:
    """A known contrast, or the user's matrix of that name. Only its numbers are kept."""
    if (known := named_contrast(name)) is not None:
        return known
    try:
        return as_matrix(scope.get(name))
    except ArcsurvError:
        raise ArcsurvError(
            f"{name} is neither a contrast (Treatment, Sum, Helmert, Poly, Diff, or R's contr.sum "
            "and the like) nor a matrix of yours with a row for each level."
        ) from None


def _is_matrix(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == 2


def _is_dates(value: Any) -> bool:
    return isinstance(value, datetime) or (
        isinstance(value, np.ndarray) and value.dtype.kind == "M"
    )


def _is_blank(value: Any) -> bool:
    return is_column(value) and bool(is_missing(value).all())


def _numbers(value: Any, node: Node, table: Table) -> Any:
    return as_numbers(value, label(node), table.index) if is_column(value) else value


def _is_redefined(call: Call, scope: ChainMap[str, Any]) -> bool:
    """Whether the user wrote a function of a known name, and did not just import one."""
    written_here = getattr(scope.get(call.name), "__globals__", None) is scope.maps[-1]
    return written_here and call.name not in ("C", "I")


def _find_function(call: Call, scope: ChainMap[str, Any]) -> Callable[..., Any]:
    first, *attributes = call.name.split(".")
    found = scope.get(first)
    for attribute in attributes:
        # Only modules are looked into: `age.mean()` must not reach a variable called age.
        public = inspect.ismodule(found) and not attribute.startswith("_")
        found = getattr(found, attribute, None) if public else None
    if not callable(found) or not columns_in(call):
        raise ArcsurvError(
            f"The formula calls {call.name}(), which it does not know. It knows I, factor, "
            "relevel, cut, ifelse, log, exp, sqrt, mean, scale, poly, ns, bs and the like, and "
            "strata, offset and cluster as terms. Your own function must take a column, and be "
            "defined where the model is made; a saved model cannot call one."
        )
    return found


def _call_own(function: Callable[..., Any], args: list[Any], named: dict[str, Any], n: int) -> Any:
    """Give the user's function complete Series, and put the missing values back in its answer."""
    complete = np.ones(n, dtype=np.bool_)
    for value in [*args, *named.values()]:
        if is_column(value) and not _is_matrix(value):
            complete &= ~is_missing(value)
    if not complete.any():
        return np.full(n, np.nan)
    answer = function(
        *(_for_user(value, complete) for value in args),
        **{key: _for_user(value, complete) for key, value in named.items()},
    )
    if np.shape(answer)[:1] != (complete.sum(),) or np.ndim(answer) > 2:
        raise ArcsurvError("the function must give a value for each row")
    values = np.asarray(answer, np.float64) if np.ndim(answer) == 2 else read_column(answer, "it")
    filled = values[np.cumsum(complete) - 1]
    if isinstance(filled, Factor):
        filled.codes[~complete] = -1
    elif not complete.all():
        if filled.dtype.kind == "b":
            return logical(filled, ~complete)
        filled = filled if _is_matrix(filled) else as_numbers(filled, "it")
        filled[~complete] = np.nan
    return filled


def _for_user(value: Any, rows: np.ndarray) -> Any:
    if isinstance(value, Factor):
        categorical = pd.Categorical.from_codes(value.codes[rows], pd.Index(value.levels))
        return pd.Series(categorical if value.declared else np.asarray(categorical))
    if not isinstance(value, np.ndarray):
        return value
    values = value[rows].astype(np.float64) if value.dtype.kind in "iuf" else value[rows]
    return values if _is_matrix(values) else pd.Series(values)
