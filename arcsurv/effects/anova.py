"""Wald tests by variable, of nonlinearity and of interactions, as in R's rms."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats
from arcsurv.columns import as_numbers
from arcsurv.effects.contrasts import on_estimates, rows_at
from arcsurv.formula.syntax import Call, columns_in, label

if TYPE_CHECKING:
    from arcsurv.effects.results import Effects

_DRAWS = 20  # settings for each of a variable's columns, which together show all that they can do
_NEGLIGIBLE = 1e-9  # a singular value of standardised columns


def anova(fit: Effects) -> pd.DataFrame:
    """See `Effects.anova`."""
    fit.covariance()  # a fit that has none says why
    layout, tests, curved = fit.layout, {}, []
    for name in layout.columns:
        tests[name] = fit.selecting(layout.columns[name])
        if len(R := nonlinear_part(fit, name)):
            tests[f"{name} (nonlinear)"] = R
            curved.append(R)
    for names in layout.interactions:
        columns = [j for own, members in layout.terms if set(names) <= set(own) for j in members]
        tests[":".join(names)] = fit.selecting(columns)
    if len(curved) > 1:
        tests["GLOBAL (nonlinear)"] = np.vstack(curved)
    tests["GLOBAL"] = fit.selecting(fit.active.tolist())
    rows = [fit.joint_test(R) for R in tests.values()]
    return pd.DataFrame(rows, list(tests), ["statistic", "df", "pvalue"])


def nonlinear_part(fit: Effects, name: str) -> Floats:
    """The contrasts of `fit.estimates` that are all zero where the effect is a straight line.

    They span the second differences of the design along the variable, at random values of those
    that it interacts with. There are none if its terms are linear, or cannot be.
    """
    columns = np.flatnonzero(np.isin(fit.active, fit.layout.columns[name]))
    if len(columns) < 2 or (own := fit.described()[name]).levels:
        return np.empty((0, len(fit.estimates)))
    count, rng = _DRAWS * len(columns), np.random.default_rng(0)
    partners = {other: _draw(fit, other, count, rng) for other in fit.layout.partners(name)}
    values = _draw(fit, name, 3 * count, rng)
    settings = [
        {other: drawn[i % count] for other, drawn in partners.items()} | {name: value}
        for i, value in enumerate(values)
    ]
    X = on_estimates(fit, rows_at(fit, settings, {}))[:, columns].reshape(3, count, -1)
    x = np.arange(3 * count) if own.kind == "date" else _argument(fit, name, values)
    x = ((x - x.mean()) / (x.std() or 1)).reshape(3, count, 1)
    scale = X.std(axis=(0, 1)) + 1e-300
    first = (X[1] - X[0]) / scale
    second = first * (x[2] - x[0]) - (X[2] - X[0]) / scale * (x[1] - x[0])
    _, sizes, directions = np.linalg.svd(second / np.sqrt(count), full_matrices=False)
    rank = int(np.count_nonzero(sizes > _NEGLIGIBLE))
    if rank == np.linalg.matrix_rank(first / np.sqrt(count), _NEGLIGIBLE):
        rank = 0
    R = np.zeros((rank, len(fit.estimates)))
    R[:, columns] = directions[:rank] * scale
    return R


def _draw(fit: Effects, name: str, count: int, rng: np.random.Generator) -> list[object]:
    own = fit.described()[name]
    if own.levels:
        values = [own.levels[i % len(own.levels)].value for i in rng.permutation(count)]
    else:
        values = np.interp(rng.uniform(0, 4, count), np.arange(5), own.quantiles).tolist()
    return list(map(own.given, values))


def _argument(fit: Effects, name: str, values: list[object]) -> Floats:
    """What the line is straight in: the variable, or a spline's argument, such as its log."""
    for node in fit.layout.nodes[name]:
        if (
            isinstance(node, Call)
            and label(node) in fit.layout.bases
            and columns_in(node) == [name]
        ):
            return as_numbers(fit.layout.evaluate(node.args[0], pd.DataFrame({name: values})), name)
    return np.array(values, float)
