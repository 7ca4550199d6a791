"""The fitted rows, as they would be if all had the same value of one variable."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from arcsurv.arrays import Floats, dense
from arcsurv.base import Results
from arcsurv.checks import check_number
from arcsurv.columns import spell
from arcsurv.effects.layout import Layout
from arcsurv.effects.variables import Reader, Variables
from arcsurv.exceptions import ArcsurvError
from arcsurv.formula import NewData
from arcsurv.frame import Frame
from arcsurv.marginal.curves import Arm, MarginalCurves, Population
from arcsurv.marginal.influence import MeanInfluence
from arcsurv.metrics.subjects import forecast_rows, looks_split

_MOST_UNASKED = 10  # values of a number that each get a curve


def standardise(
    fit: Results[Any],
    variable: str,
    values: ArrayLike | None,
    influence: Callable[[Frame, Floats], MeanInfluence],
    penalised: bool,
) -> MarginalCurves:
    """The mean curve of the fitted subjects, for each value that they might all be given.

    `influence(frame, shares)` is called only for intervals.
    """
    fitted, layout = fit.model.frame, Layout(fit.design)
    name = layout.require(variable, effect=False)
    if fitted.subject is None and looks_split(fitted.y):
        raise ArcsurvError(
            "These (start, stop] rows look like pieces of follow-up, and a mean over them would "
            "count long survivors most. Add id= to from_formula, so that each subject counts once."
        )
    frame = forecast_rows(fitted)
    place = np.zeros(len(fitted.source_index), np.int64)
    place[fitted.positions] = np.arange(len(fitted))
    population = Population.of(fitted, place[frame.positions])
    settings = _levels(frame, layout, name) if values is None else _given(values)
    arms = []
    for value in settings.values():
        rows = _with_value(frame, layout, name, value)
        arms.append(Arm(fit.curves_of(rows), partial(influence, rows, population.shares)))
    labels = pd.Index([f"{name}={shown}" for shown in settings])
    return MarginalCurves(labels, arms, population, intervals=not penalised)


def _given(values: ArrayLike) -> dict[str, Any]:
    given = [values] if np.ndim(values) == 0 else list(values)  # type: ignore[arg-type]
    if not given or any(np.ndim(value) or pd.isna(value) for value in given):
        raise ArcsurvError(f"values must be a list of the variable's values, not {values!r}.")
    return {spell(value): value for value in given}


def _levels(frame: Frame, layout: Layout, name: str) -> dict[str, Any]:
    """A factor's levels with the reference first, or a number's few values."""
    described = Variables.of(frame, frame.y.event, layout, [name])[name]
    if described.levels:
        return {level.name: described.given(level.value) for level in described.levels}
    values = np.unique(Reader(frame).values(name))
    if len(values) > _MOST_UNASKED:
        low, high = (described.shown(value) for value in described.quantiles[1::2])
        raise ArcsurvError(
            f"{name} has {len(values):,} values. Choose those that get a curve, as in "
            f"marginal_curves({name!r}, values=[{low}, {high}])."
        )
    return _given(values)


def _with_value(frame: Frame, layout: Layout, name: str, value: Any) -> Frame:
    design, reader = frame.design, Reader(frame)
    if not design.columns:  # a bare matrix
        X, column = reader.frame.X, layout.plain[name]
        number = check_number(f"A value of {name}", value, -np.inf)
        if not sparse.issparse(X):
            return replace(frame, X=np.where(np.arange(X.shape[1]) == column, number, dense(X)))
        parts = [X[:, :column], np.full((len(frame), 1), number), X[:, column + 1 :]]
        return replace(frame, X=sparse.hstack([sparse.csr_array(x) for x in parts], format="csr"))
    table = pd.DataFrame({own: reader.values(own) for own in design.columns}).infer_objects()
    table[name] = value
    if design.formula is None:  # its strata and offsets were given apart from the table
        return replace(
            frame, X=design.encode(NewData(table, offset=frame.offset), need_strata=False).X
        )
    rows = design.encode(table)
    if len(rows) < len(frame):
        raise ArcsurvError(f"With {name} at {value!r}, a term is missing. Give other values=.")
    return rows
