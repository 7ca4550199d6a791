"""The functions and operators that a formula knows. A saved model can call no others."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial, reduce
from typing import Any

import numpy as np

from arcsurv.arrays import Floats
from arcsurv.columns import (
    Column,
    Factor,
    as_factor,
    as_numbers,
    describe_text,
    is_column,
    is_duration,
    is_missing,
    logical,
    numbers_in,
    spell,
)
from arcsurv.exceptions import ArcsurvError
from arcsurv.formula import factors
from arcsurv.formula.functions import bases, smooths
from arcsurv.formula.functions.contrasts import CONTRASTS

_LONGEST_RANGE = 100_000


@dataclass(frozen=True)
class Function:
    """How to compute a call.

    With `learn`, the arguments go to it at the fit, and `apply` takes the first of them and
    what was learned. With `numeric`, columns arrive as float64, so that nothing overflows.
    With `uses_engine`, both are also given the engine's name.
    """

    apply: Callable[..., Any]
    learn: Callable[..., dict[str, Any]] | None = None
    numeric: bool = True
    uses_engine: bool = False


def _elementwise(ufunc: np.ufunc) -> Function:
    """Fold over the operands, so that none is ever taken for NumPy's `out`."""

    def apply(*operands: Any) -> Any:
        values = [np.asarray(operand, dtype=np.float64) for operand in operands]
        if len(values) == 1 and ufunc in (np.add, np.subtract):
            values.insert(0, np.zeros(()))
        if not values or (ufunc.nin == 1) != (len(values) == 1):
            raise ArcsurvError(f"it takes {'one argument' if ufunc.nin == 1 else 'two arguments'}")
        return ufunc(values[0]) if ufunc.nin == 1 else reduce(ufunc, values)

    return Function(apply)


def _test(ufunc: np.ufunc) -> Function:
    """A comparison or a logical operator. Where an operand is missing, so is the answer."""
    answer = _elementwise(ufunc).apply

    def apply(*operands: Any) -> Any:
        return logical(answer(*operands), reduce(operator.or_, map(np.isnan, operands)))

    return Function(apply)


def _is_in(x: Column, values: Any) -> Column:
    values = values if isinstance(values, list) else [values]
    if not isinstance(x, Factor) and not any(isinstance(value, str) for value in values):
        return logical(np.isin(_values(x), values), is_missing(x))
    factor, words = as_factor(x), set(map(_word, values))
    found = [level in values or _word(level) in words for level in factor.levels]
    return logical(factor.spread(found, False), is_missing(factor))


def _word(value: object) -> str:
    """A value as it is compared with text. As in R, a truth value equals "TRUE" or "FALSE"."""
    word = spell(value)
    return word.upper() if word in ("True", "False") else word


def _equal(left: Any, right: Any) -> Column:
    if not (is_column(left) and is_column(right)):
        column, value = (left, right) if is_column(left) else (right, left)
        if isinstance(value, list):
            raise ArcsurvError("to compare with several values, write x %in% c(1, 2)")
        return _is_in(column, value)
    same = _values(left) == _values(right)
    return logical(same, is_missing(left) | is_missing(right))


def _unequal(left: Any, right: Any) -> Column:
    same = as_numbers(_equal(left, right), "the comparison")
    return logical(same == 0, np.isnan(same))


def _values(value: Any) -> Any:
    if isinstance(value, Factor):
        return np.array([*value.levels, None], dtype=object)[value.codes]
    if is_column(value) and is_duration(value):
        return as_numbers(value, "it")
    return np.asarray(value, dtype=object) if isinstance(value, str) else value


def _ifelse(test: Column, yes: Any, no: Any) -> Any:
    truth = as_numbers(test, "the test")
    return np.where(np.isnan(truth), np.nan, np.where(truth != 0, _values(yes), _values(no)))


def _as_numeric(x: Column) -> Floats:
    if not isinstance(x, Factor):
        return as_numbers(x, "it")
    numbers = x.spread(numbers_in(x.levels))
    if (np.isnan(numbers) & (x.codes >= 0)).any():
        raise ArcsurvError(
            f"the column {describe_text(x, None)}. as.numeric gives the numbers that text spells, "
            "not R's codes: to score levels, write factor(x, levels, labels = 1:3) inside it"
        )
    return numbers


def _as_date(text: str) -> datetime:
    if not isinstance(text, str):
        raise ArcsurvError('it takes one date, such as "2020-01-31". Convert a column with pandas')
    return datetime.fromisoformat(text)


def _log(x: Floats, base: float | None = None) -> Floats:
    return np.log(x) if base is None else np.log(x) / np.log(base)


def _round(x: Floats, digits: int = 0) -> Floats:
    return np.round(x, digits)


def _clip(x: Floats, low: Floats | float, high: Floats | float) -> Floats:
    return np.clip(x, low, high)


def _list(*items: Any) -> list[Any]:
    if any(map(is_column, items)):
        raise ArcsurvError("a list holds numbers or strings, not columns")
    return [value for item in items for value in (item if isinstance(item, list) else [item])]


def _range(first: float, last: float, by: float = 0, length_out: int = 0) -> list[float]:
    """R's `first:last` and `seq`."""
    step = by or (1 if first <= last else -1)
    steps = length_out - 1 if length_out else (last - first) / step + 1e-10
    if not 0 <= steps <= _LONGEST_RANGE:
        raise ArcsurvError(f"a range must step to its end, in {_LONGEST_RANGE:,} steps at most")
    if length_out:
        return np.linspace(first, last, length_out).tolist()
    return [first + step * k for k in range(int(steps) + 1)]


def _seq(*args: Any, **named: Any) -> list[float]:
    ours = {"from": "first", "to": "last"}  # Python cannot name an argument `from`
    return _range(*args, **{ours.get(key, key): value for key, value in named.items()})


def _as_logical(x: Floats) -> Column:
    return logical(x != 0, np.isnan(x))


def _statistic(compute: Callable[..., Any]) -> Function:
    """A summary of a column, such as its mean: that of the fit, whatever the new data."""

    def learn(x: Floats, *args: Any, na_rm: bool = True, **named: Any) -> dict[str, Any]:
        return {"value": compute(bases.finite_values(x), *args, **named).tolist()}

    return Function(lambda x, value: value, learn)


def _cubic(cyclic: bool) -> Function:
    apply = partial(smooths.apply_cubic, cyclic=cyclic)
    return Function(apply, partial(smooths.learn_cubic, cyclic=cyclic), uses_engine=True)


_UFUNCS = [
    *(np.ceil, np.floor, np.trunc, np.sign, np.maximum, np.minimum),
    *(np.exp, np.expm1, np.log10, np.log1p, np.log2, np.power, np.square, np.sqrt, np.cbrt),
    *(np.sin, np.cos, np.tan, np.tanh, np.arcsin, np.arcsinh, np.arctan),
]
_NUMPY = {
    **{ufunc.__name__: _elementwise(ufunc) for ufunc in _UFUNCS},
    "abs": _elementwise(np.abs),
    "isnan": Function(is_missing, numeric=False),
    "log": Function(_log),
    "round": Function(_round),
    "clip": Function(_clip),
    "where": Function(_ifelse, numeric=False),
    "isin": Function(_is_in, numeric=False),
    "mean": _statistic(lambda x: x.mean()),
    "median": _statistic(lambda x: np.median(x)),
    "min": _statistic(lambda x: x.min()),
    "max": _statistic(lambda x: x.max()),
    "std": _statistic(lambda x, ddof=0: x.std(ddof=ddof)),
    "quantile": _statistic(lambda x, probs=(0, 0.25, 0.5, 0.75, 1): np.quantile(x, probs)),
}
_R_NAMES = {
    "asin": "arcsin",
    "asinh": "arcsinh",
    "atan": "arctan",
    "ceiling": "ceil",
    "ifelse": "where",
    "is.na": "isnan",
    "pmax": "maximum",
    "pmin": "minimum",
}

FUNCTIONS: dict[str, Function] = {
    **_NUMPY,
    **{f"{module}.{name}": known for module in ("np", "numpy") for name, known in _NUMPY.items()},
    **{name: _NUMPY[numpy_name] for name, numpy_name in _R_NAMES.items()},
    "+": _elementwise(np.add),
    "-": _elementwise(np.subtract),
    "*": _elementwise(np.multiply),
    "/": _elementwise(np.divide),
    "//": _elementwise(np.floor_divide),
    "%": _elementwise(np.mod),
    "**": _elementwise(np.power),
    "<": _test(np.less),
    "<=": _test(np.less_equal),
    ">": _test(np.greater),
    ">=": _test(np.greater_equal),
    "&": _test(np.logical_and),
    "|": _test(np.logical_or),
    "~": _test(np.logical_not),
    "==": Function(_equal, numeric=False),
    "!=": Function(_unequal, numeric=False),
    "in": Function(_is_in, numeric=False),
    "[": Function(_list, numeric=False),
    ":": Function(_range),
    "seq": Function(_seq),
    "I": Function(lambda x: x, numeric=False),
    "as.numeric": Function(_as_numeric, numeric=False),
    "as.integer": Function(lambda x: np.trunc(_as_numeric(x)), numeric=False),
    "as.Date": Function(_as_date, numeric=False),
    "as.logical": Function(_as_logical),
    "sd": _statistic(lambda x: x.std(ddof=1)),
    "C": Function(factors.apply_factor, factors.learn_factor, numeric=False),
    "relevel": Function(factors.apply_factor, factors.learn_relevel, numeric=False),
    "interaction": Function(factors.interaction, numeric=False),
    **{name: Function(make, numeric=False) for name, make in CONTRASTS.items()},
    "cut": Function(factors.apply_cut, factors.learn_cut),
    "scale": Function(bases.apply_scale, bases.learn_scale),
    "center": Function(bases.apply_scale, partial(bases.learn_scale, scale=False)),
    "standardize": Function(bases.apply_scale, partial(bases.learn_scale, ddof=0)),
    "poly": Function(bases.apply_poly, bases.learn_poly),
    "bs": Function(bases.apply_bs, bases.learn_bs),
    "ns": Function(bases.apply_ns, bases.learn_ns),
    "rcs": Function(smooths.apply_rcs, smooths.learn_rcs),
    "cr": _cubic(cyclic=False),
    "cc": _cubic(cyclic=True),
    "te": Function(smooths.apply_te, smooths.learn_te, numeric=False),
}
