"""The residuals of an accelerated failure time model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import exprel

from arcsurv.aft.likelihood import terms_by_row
from arcsurv.arrays import Floats
from arcsurv.checks import check_choice
from arcsurv.inference.wald import INTERCEPT
from arcsurv.numerics import exponential
from arcsurv.plotting.style import Panels
from arcsurv.regression import residual_plots

if TYPE_CHECKING:
    from arcsurv.aft.results import AFTResults

KINDS = {
    "martingale": "Martingale residual",
    "deviance": "Deviance residual",
    "cox_snell": "Cox-Snell residual",
    "standardized": "Standardised residual",
    "response": "Time less its prediction",
    "score": "Score residual",
    "dfbeta": "Change in the coefficient",
}


def residuals(fit: AFTResults, kind: str) -> pd.Series | pd.DataFrame:
    """One kind of residual, labelled."""
    check_choice("kind", kind, KINDS)
    frame = fit.model.frame
    if kind in ("score", "dfbeta"):
        return _by_parameter(fit, kind)
    if kind == "deviance":
        values = _deviance(fit)
    elif kind in ("martingale", "cox_snell"):
        values = _cox_snell(fit) if kind == "cox_snell" else frame.y.event - _cox_snell(fit)
    elif kind == "standardized":
        values = (_observed(fit) - fit.location_of(frame)) / fit.scales[frame.strata]
    else:
        values = exponential(_observed(fit)) - exponential(fit.location_of(frame))
    return pd.Series(values, frame.index, name=kind)


def plot_residuals(fit: AFTResults, kind: str, terms: str | list[str] | None, ax: Panels) -> Any:
    """Residuals against the risk or the terms; those with a column a parameter, against the row."""
    values = residuals(fit, kind)
    if isinstance(values, pd.Series):
        return residual_plots.plot_against_terms(fit, values.to_numpy(), KINDS[kind], terms, ax)
    table = values.iloc[:, 1 + fit.active[residual_plots.chosen_columns(fit, terms)]]
    return residual_plots.plot_columns(table, fit.model.frame.positions, "Row", KINDS[kind], ax)


def _by_parameter(fit: AFTResults, kind: str) -> pd.DataFrame:
    """A column that is not in the model has a dfbeta of 0."""
    frame, p = fit.model.frame, len(fit.beta)
    columns = np.arange(p) if kind == "score" else fit.active
    known = fit.score_residuals_on(columns) if kind == "score" else fit.influence()
    names = [INTERCEPT, *fit.design.names, *fit.model.scale_names]
    values = np.zeros((len(frame), len(names)))
    values[:, np.r_[1 + columns, 0, 1 + p : len(names)]] = known
    return pd.DataFrame(values, frame.index, names, copy=False)


def _cox_snell(fit: AFTResults) -> Floats:
    """The cumulative hazard since entry; its mean over an interval, as in Farrington (2000)."""
    frame, rows = fit.model.frame, np.arange(fit.nobs)
    y, curves = fit.model.loss.y, fit.curves_of(frame)
    entry = np.zeros(len(y)) if y.start is None else y.start
    before, low, high = (
        curves.cumhaz_of(rows, time[:, None])[:, 0] for time in (entry, y.bounds()[0], y.stop)
    )
    return low - before + (1 - 1 / exprel(np.where(high > low, high - low, 0)))


def _observed(fit: AFTResults) -> Floats:
    """The log time; for an interval, the location under which it is likeliest."""
    frame, y = fit.model.frame, fit.model.loss.y
    low, high = y.bounds()
    logs, inside = np.log(y.stop), (low > 0) & (low < high) & y.event
    scale = fit.scales[frame.strata[inside]]
    start = fit.distribution.likeliest_start(np.log(high[inside] / low[inside]) / scale)
    logs[inside] = np.log(low[inside]) - scale * start
    return logs


def _deviance(fit: AFTResults) -> Floats:
    """The signed root of twice what a location of its own would add to a row's log-likelihood."""
    frame, likelihood = fit.model.frame, fit.full_likelihood
    y = frame.y
    if y.start is not None and y.start.any():
        # Such a row may have no best location. A factor on its hazard is the same for the Weibull.
        expected = _cox_snell(fit)
        with np.errstate(divide="ignore"):
            gain = expected - np.where(y.event, 1 + np.log(expected), 0)
        return np.sign(expected - y.event) * np.sqrt(2 * np.maximum(gain, 0))
    best = terms_by_row(fit.model.loss.pieces, _observed(fit) - frame.offset, fit.scales)[0]
    gain = np.where(y.event & (y.bounds()[0] > 0), best, 0) - likelihood.logliks
    return np.sign(likelihood.by_location) * np.sqrt(2 * np.maximum(gain, 0))
