"""Does the distribution suit the data? The fit beside the others, and beside Kaplan-Meier."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from arcsurv.aft.distributions import DISTRIBUTIONS
from arcsurv.aft.turnbull import turnbull
from arcsurv.arrays import Floats, Ints, dense
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.frame import Frame
from arcsurv.kaplan_meier import KaplanMeier
from arcsurv.linalg.chunks import IN_MEMORY, chunks
from arcsurv.plotting.curves import MOST_LABELLED
from arcsurv.plotting.fitted_curves import plot_fitted_curves
from arcsurv.plotting.style import Panels

if TYPE_CHECKING:
    from arcsurv.aft.results import AFTResults

_POINTS = 200


def compare_distributions(fit: AFTResults) -> pd.DataFrame:
    """A row for each distribution."""
    rows = {
        own.dist: (own.llf, own.df_model + len(own.ancillary), own.aic, own.bic)
        for own in _refits(fit, "all")
    }
    table = pd.DataFrame.from_dict(rows, "index", columns=["llf", "df", "aic", "bic"])
    return table.rename_axis("dist").sort_values("aic", kind="stable")


def plot_fit(fit: AFTResults, by: str | None, dist: str | Sequence[str] | None, ax: Panels) -> Any:
    """A panel for each distribution, and in it an observed and a fitted curve for each group."""
    frame = fit.model.frame
    groups = _groups(frame, by)
    observed = {label: _observed(frame, rows) for label, rows in groups.items()}
    fitted = {
        f"{own.distribution.title}, AIC {own.aic:.1f}": [_fitted(own, r) for r in groups.values()]
        for own in _refits(fit, dist or fit.dist)
    }
    estimator = "Turnbull" if frame.y.kind == "interval" else "Kaplan-Meier"
    return plot_fitted_curves(observed, fitted, estimator, ax)


def _refits(fit: AFTResults, dists: str | Sequence[str]) -> list[AFTResults]:
    model = fit.model
    if isinstance(dists, str):
        possible = [n for n, d in DISTRIBUTIONS.items() if d.has_scale or model.frame.n_strata == 1]
        dists = possible if dists == "all" else [dists]
    return [
        fit if name == fit.dist else model.from_frame(model.frame, dist=name).fit(**fit.options)
        for name in dists
    ]


def _groups(frame: Frame, by: str | None) -> dict[str, Ints]:
    """The rows of each group, under its label."""
    labels = frame.design.strata_labels
    if by is None:
        if not 1 < len(labels) <= MOST_LABELLED:
            return {"": np.arange(len(frame))}
        return {str(label): np.flatnonzero(frame.strata == s) for s, label in enumerate(labels)}
    values = _variable(frame, by)
    if values.dtype.kind in "iuf" and values.nunique() > 5:
        thirds = values.groupby(pd.qcut(values, 3, duplicates="drop"), observed=True)
        spans = ((values[rows], rows) for rows in thirds.indices.values())
        return {f"{by} {own.min():.4g} to {own.max():.4g}": rows for own, rows in spans}
    groups = values.groupby(values, observed=True).indices
    if not 0 < len(groups) <= MOST_LABELLED:
        raise ArcsurvError(
            f"{by} has {len(groups):,} levels, and the plot takes 1 to {MOST_LABELLED}. Merge "
            "levels, or choose another variable."
        )
    return {f"{by}={level}": rows for level, rows in groups.items()}


def _variable(frame: Frame, name: str) -> pd.Series:
    table, names = pd.DataFrame() if frame.table is None else frame.table, frame.design.names
    if isinstance(name, str) and name in table:
        return table[name].iloc[frame.positions].reset_index(drop=True)
    if isinstance(name, str) and name in names:
        return pd.Series(dense(frame.verified().X[:, [names.index(name)]])[:, 0])
    known = first_few(dict.fromkeys([*table, *names]), 20)
    raise ArcsurvError(f"by must name one of the data's variables: {known}.")


def _observed(frame: Frame, rows: Ints) -> tuple[Floats, Floats]:
    """The steps of Kaplan-Meier's or Turnbull's curve."""
    y, weights = frame.y.bare()[rows], frame.weights[rows]
    if y.kind == "interval":
        times, survival = turnbull(*y.bounds(), weights)
    else:
        times = np.unique(np.quantile(y.stop, np.linspace(0, 1, 10 * _POINTS), method="nearest"))
        survival = KaplanMeier(y, weights=weights).fit().curves.at(times).to_numpy()[0]
    return np.append(0, times), np.append(1, survival)


def _fitted(fit: AFTResults, rows: Ints) -> tuple[Floats, Floats]:
    """What the observed curve of these rows would be near, if the model were true.

    That is their mean curve. With delayed entry, it is the curve of the mean hazard of those at
    risk at each time, since that is what Kaplan-Meier then estimates.
    """
    frame = fit.model.frame.take(rows)
    y, weights, curves = frame.y, frame.weights, fit.curves_of(frame)
    times = y.stop.max() * np.linspace(0, 1, _POINTS) ** 2  # finer where curves fall fastest
    entry = np.zeros(len(y)) if y.start is None else y.start
    late, sums = entry.any(), np.zeros((2, _POINTS))
    for block in chunks(len(rows), _POINTS, IN_MEMORY):
        own = np.arange(len(rows))[block]
        if late:
            seen = np.clip(times, entry[own, None], y.stop[own, None])
            sums += [weights[own] @ curves.cumhaz_of(own, seen), weights[own] @ seen]
        else:
            sums[0] += weights[own] @ np.exp(-curves.cumhaz_of(own, times[None]))
    if not late:
        return times, sums[0] / weights.sum()
    expected, person_time = np.diff(sums)
    hazard = np.divide(expected, person_time, out=np.zeros(len(expected)), where=person_time > 0)
    return times, np.exp(-np.append(0, np.cumsum(hazard * np.diff(times))))
