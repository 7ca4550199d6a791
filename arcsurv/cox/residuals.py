"""A Cox model's residuals, as R defines them."""

from typing import Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats, Ints
from arcsurv.checks import check_choice, check_size
from arcsurv.cox.fitted import FittedCox
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.plotting.residuals import MOST_PANELS, plot_scatters

KINDS = ("martingale", "deviance", "score", "dfbeta", "schoenfeld", "scaled_schoenfeld")


def residuals(fit: FittedCox, kind: str) -> pd.Series | pd.DataFrame:
    """One kind of residual, labelled."""
    check_choice("kind", kind, KINDS)
    frame, names = fit.model.frame, fit.design.names
    if kind == "martingale":
        return pd.Series(fit.likelihood.martingale, frame.index, name=kind)
    if kind == "deviance":
        return pd.Series(_deviance(frame.y.event, fit.likelihood.expected), frame.index, name=kind)
    rows: Any = events_in_order(fit) if kind.endswith("schoenfeld") else slice(None)
    index, every = frame.index[rows], np.arange(len(names))
    check_size("A table of residuals", len(index), len(names), "Use the martingale residuals.")
    if kind == "score":
        values = fit.by_blocks(fit.likelihood.score_residuals, every)
    elif kind == "schoenfeld":
        values = schoenfeld(fit, rows, every)
    else:
        values = np.zeros((len(index), len(names)))
        values[:, fit.active] = _dfbeta(fit) if kind == "dfbeta" else scaled_schoenfeld(fit, rows)
    return pd.DataFrame(values, index, names, copy=False)


def events_in_order(fit: FittedCox) -> Ints:
    """The rows with an event, by stratum, then time, then row."""
    sets = fit.model.risk_sets
    rows = np.flatnonzero(sets.event)
    return rows[np.argsort(sets.last[rows] * len(sets.last) + rows)]


def schoenfeld(fit: FittedCox, events: Ints, columns: Ints) -> Floats:
    """Each event's covariates less the mean of its risk set."""
    return fit.by_blocks(lambda x: fit.likelihood.schoenfeld(x)[events], columns)


def scaled_schoenfeld(fit: FittedCox, events: Ints) -> Floats:
    """beta + events x V x the Schoenfeld residual, whose mean at a time estimates beta(t)."""
    return fit.beta[fit.active] + schoenfeld(fit, events, fit.active) @ (len(events) * fit.bread)


def _dfbeta(fit: FittedCox) -> Floats:
    changes = fit.by_blocks(fit.likelihood.score_residuals, fit.active) @ fit.bread
    return changes * fit.model.frame.weights[:, None]


def _deviance(event: Any, expected: Floats) -> Floats:
    martingale = event - expected
    with np.errstate(divide="ignore"):
        log_expected = np.log(expected, out=np.zeros(len(event)), where=event)
    return np.sign(martingale) * np.sqrt(np.maximum(-2 * (martingale + log_expected), 0))


def chosen_columns(fit: FittedCox, terms: Any) -> Ints:
    """Where among the active columns the `terms` are; by default, all that fit on a page."""
    if terms is None:
        chosen = np.arange(min(len(fit.active), MOST_PANELS))
    else:
        names = [terms] if isinstance(terms, str) else terms
        columns = [column for name in names for column in fit.design.columns_of(name)]
        chosen = np.flatnonzero(np.isin(fit.active, columns))
    if not len(chosen):
        kept = first_few(fit.design.names[column] for column in fit.active) or "none"
        raise ArcsurvError(f"There is no coefficient to plot. Those in the model: {kept}.")
    return chosen


def plot_residuals(fit: FittedCox, kind: str, terms: Any, ax: Any) -> Any:
    """Residuals against what shows their pattern best; see `CoxResults.plot_residuals`."""
    values, frame = residuals(fit, kind).to_numpy(), fit.model.frame
    label = f"{kind.replace('_', ' ').capitalize().replace('scho', 'Scho')} residual"
    if values.ndim == 1 and terms is None:
        return plot_scatters([(fit.risk_of(frame), values, "Linear predictor", label, "")], ax)
    if values.ndim == 1:
        names = [terms] if isinstance(terms, str) else terms
        columns = np.array([j for name in names for j in fit.design.columns_of(name)], np.int64)
        x = fit.centred(columns) + fit.center[columns]
        titles = [fit.design.names[j] for j in columns]
        return plot_scatters([(own, values, name, label, "") for own, name in zip(x.T, titles)], ax)
    if kind.endswith("schoenfeld"):
        across, name = frame.y.stop[events_in_order(fit)], "Time"
    else:
        across, name = frame.positions, "Row"
    columns = fit.active[chosen_columns(fit, terms)]
    panels = [(across, values[:, j], name, label, fit.design.names[j]) for j in columns]
    return plot_scatters(panels, ax, smooth=name == "Time")
