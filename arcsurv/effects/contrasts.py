"""Ratios between two settings of the variables, through splines and interactions."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from arcsurv.arrays import Bools, dense
from arcsurv.checks import check_number
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.inference.chisquare import inverse
from arcsurv.inference.wald import reach, two_sided
from arcsurv.numerics import critical_value, exponential

if TYPE_CHECKING:
    from arcsurv.effects.results import Effects
    from arcsurv.effects.variables import Variable

Setting: TypeAlias = Mapping[str, Any]
Per: TypeAlias = float | Mapping[str, float] | None

_POINTS = 101


class Comparison(NamedTuple):
    """One value of a variable against another, and the words for that."""

    row: str
    variable: str
    value: Any
    reference: Any
    words: tuple[str, ...]  # the two values, or one phrase such as "per 10"


def checked(fit: Effects, setting: Setting | None, what: str, *, effect: bool) -> dict[str, Any]:
    """A user's values of some variables."""
    if setting is None and not effect:
        return {}
    if not isinstance(setting, Mapping | pd.Series):
        raise ArcsurvError(f"{what} must be a dict, such as {{'age': 70}}, not {setting!r}.")
    values = {fit.layout.require(name, effect=effect): value for name, value in setting.items()}
    for name, value in values.items():
        if np.ndim(value):
            raise ArcsurvError(f"{what} takes one value of {name}, not {value!r}.")
        if (levels := fit.layout.levels.get(name)) and value not in levels:
            known = first_few(map(repr, levels), 20)
            raise ArcsurvError(f"{name} has no level {value!r}. Its levels are {known}.")
    return values


def rows_at(fit: Effects, settings: Sequence[Setting], at: Setting) -> sparse.csr_array:
    """The design's row for each setting. A variable that it leaves out is at `at`, or typical."""
    layout, named = fit.layout, {name for setting in settings for name in setting}
    table = {}
    for name in layout.columns:
        if name in layout.plain and name not in named:
            continue
        lacking = name not in at and any(name not in setting for setting in settings)
        default = typical(fit, name) if lacking else at.get(name)
        table[name] = [setting.get(name, default) for setting in settings]
    return layout.rows(table, len(settings))


def typical(fit: Effects, name: str) -> Any:
    """Where a variable is held. One that a penalty dropped may be anywhere."""
    own = fit.described().get(name)
    return 0.0 if own is None else own.given(own.typical)


def between(
    fit: Effects, pairs: Sequence[tuple[Setting, Setting]], at: Setting
) -> sparse.csr_array:
    """The difference of the design's rows, for each pair of settings."""
    rows = rows_at(fit, [setting for pair in pairs for setting in pair], at)
    differences = rows[::2] - rows[1::2]
    if (time := fit.design.reference_time) is None:
        return differences
    return sparse.csr_array(differences * fit.design.multipliers(np.array([time])))


def estimate(
    fit: Effects, differences: sparse.csr_array, alpha: float, strictly: bool = False
) -> pd.DataFrame:
    """The log of each ratio, its limits and its p-value. A penalised fit has only the first."""
    critical_value(alpha)
    log = np.where(estimable(fit, differences, strictly), differences @ fit.beta, np.nan)
    margin = pvalue = np.full(len(log), np.nan)
    if not fit.penalty:
        R = on_estimates(fit, differences)
        se = np.sqrt(np.einsum("ij,ij->i", R @ fit.covariance(), R).clip(0))
        df = fit.degrees_of_freedom(R)
        margin = np.where(se > 0, se * reach(alpha, df), 0)
        pvalue = two_sided(log / np.where(se > 0, se, np.nan), df)
    return pd.DataFrame(
        {"ratio": log, "lower": log - margin, "upper": log + margin, "pvalue": pvalue}
    )


def as_ratios(logs: pd.DataFrame) -> pd.DataFrame:
    """What `estimate` gave, on the scale of ratios."""
    return exponential(logs).assign(pvalue=logs["pvalue"])


def on_estimates(fit: Effects, differences: sparse.csr_array) -> np.ndarray:
    """The same rows as contrasts of `fit.estimates`."""
    return np.pad(dense(differences[:, fit.active]), ((0, 0), (0, len(fit.ancillary))))


def estimable(fit: Effects, differences: sparse.csr_array, strictly: bool) -> Bools:
    """False where a difference in an aliased column is not the one that the other columns imply.

    Unless `strictly`, a difference in no aliased column passes, as its coefficients do in R.
    """
    aliased = dense(differences[:, fit.aliased])
    suspect = (aliased.astype(bool) | strictly).any(axis=1)
    if not suspect.any() or not fit.has_rows or fit.design.reference_time is not None:
        return ~suspect
    model, k = fit.model, len(fit.active)
    columns = model.covariates.take(np.append(fit.active, fit.aliased))
    information = columns.hessian(model.loss.at(model.offset))
    information = columns.unit[:, None] * information * columns.unit
    implied = inverse(information[:k, :k]) @ information[:k, k:]
    error = dense(differences[:, fit.active]) @ implied - aliased
    return ~suspect | (abs(error) < 1e-6 * (columns.scale * columns.unit)[k:]).all(axis=1)


def comparisons(
    fit: Effects, per: Per = None, names: Sequence[str] | None = None
) -> list[Comparison]:
    """Each level against the reference, and each number's upper quartile against its lower."""
    variables, made = fit.described(), []
    if isinstance(per, Mapping):
        steps = {fit.layout.require(name): step for name, step in per.items()}
    else:
        steps = {} if per is None else dict.fromkeys(variables, per)
    for name in fit.shown_variables if names is None else names:
        own = variables[name]
        if own.levels:
            first, *others = own.levels
            for level in others:
                row = f"{name}[T.{level.name}]" if own.kind == "factor" or others[1:] else name
                words: tuple[str, ...] = level.name, first.name
                ends = own.given(level.value), own.given(first.value)
                made.append(Comparison(row, name, *ends, words))
            continue
        low, high = own.quantiles[1], own.quantiles[3]
        if name in steps:
            low = own.typical
            high = low + check_number(f"per, for {name},", steps[name], strict=True)
        words = own.shown(high), own.shown(low)
        if name in steps and fit.layout.nodes[name] == [name]:
            words = (f"per {steps[name]:g}",)
        made.append(Comparison(name, name, own.given(high), own.given(low), words))
        if own.has_missing:
            words = "missing", own.shown(own.typical)
            made.append(Comparison(f"{name}[missing]", name, np.nan, own.given(own.typical), words))
    return made


def differences_of(fit: Effects, compared: Sequence[Comparison], at: Setting) -> sparse.csr_array:
    """A row for each comparison. Plain variables, which may be thousands, need no encoding."""
    plain = fit.layout.plain
    easy = [i for i, each in enumerate(compared) if each.variable in plain]
    steps = [float(compared[i].value) - float(compared[i].reference) for i in easy]
    columns = np.array([plain[compared[i].variable] for i in easy], np.int64)
    parts = [
        sparse.csr_array((steps, (np.arange(len(easy)), columns)), (len(easy), fit.layout.width))
    ]
    hard = [i for i, each in enumerate(compared) if each.variable not in plain]
    if hard:
        own = [compared[i] for i in hard]
        pairs = [({each.variable: each.value}, {each.variable: each.reference}) for each in own]
        parts.append(between(fit, pairs, at))
    return sparse.csr_array(sparse.vstack(parts))[np.argsort(easy + hard).astype(np.int64)]


def held(
    fit: Effects, names: Sequence[str], at: Setting, say: Callable[[str, str], str] = "{}={}".format
) -> str:
    """Where the variables that these interact with were held, such as "sex=f, age=50"."""
    partners = dict.fromkeys(other for name in names for other in fit.layout.partners(name))
    variables = fit.described()
    places = [
        say(name, str(at[name]) if name in at else variables[name].shown(variables[name].typical))
        for name in partners
    ]
    time = fit.design.reference_time
    return ", ".join(places if time is None else [*places, f"time {time:g}"])


def effect_curve(
    fit: Effects, name: str, by: str | None, reference: Any, at: Setting, alpha: float
) -> pd.DataFrame:
    """The ratio at each value of a variable against `reference`, within each group of `by`."""
    own = _variable(fit, name)
    if own.levels:
        shown: Any = [level.name for level in own.levels]
        values = [own.given(level.value) for level in own.levels]
    else:
        grid = np.linspace(own.quantiles[0], own.quantiles[-1], _POINTS)
        shown = values = [own.given(x) for x in np.union1d(grid, [own.typical]).tolist()]
    if reference is None:
        reference = values[0] if own.levels else own.given(own.typical)
    checked(fit, {name: reference}, "reference", effect=True)
    groups: dict[str, Setting] = {"": {}}
    if by is not None:
        other = _variable(fit, by)
        places = [level.value for level in other.levels] or other.quantiles[1:4]
        groups = {other.shown(place): {by: other.given(place)} for place in places}
    pairs = [
        ({**group, name: value}, {**group, name: reference})
        for group in groups.values()
        for value in values
    ]
    table = as_ratios(estimate(fit, between(fit, pairs, at), alpha)).drop(columns="pvalue")
    if by is None:
        table.index = pd.Index(shown, name=name)
    else:
        table.index = pd.MultiIndex.from_product([list(groups), shown], names=[by, name])
    table.attrs["reference"] = own.shown(reference)
    return table


def _variable(fit: Effects, name: str) -> Variable:
    variables = fit.described()
    if name not in variables:
        raise ArcsurvError(f"{name} has no coefficient in this fit, so its ratio is 1 throughout.")
    return variables[name]
