"""A Cox model's residuals, as R defines them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats, Ints
from arcsurv.checks import check_choice, check_size
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.plotting.residuals import MOST_PANELS, plot_scatters

if TYPE_CHECKING:
    from arcsurv.cox.results import CoxResults

KINDS = {
    "martingale": "Martingale residual",
    "deviance": "Deviance residual",
    "score": "Score residual",
    "dfbeta": "Change in the coefficient",
    "schoenfeld": "Schoenfeld residual",
    "scaled_schoenfeld": "Scaled Schoenfeld residual",
}


def residuals(fit: CoxResults, kind: str, columns: Ints | None = None) -> Any:
    """One kind of residual, labelled; `columns` narrows a table of them."""
    check_choice("kind", kind, KINDS)
    frame, names = fit.model.frame, fit.design.names
    if kind == "martingale":
        return pd.Series(fit.likelihood.martingale, frame.index, name=kind)
    if kind == "deviance":
        return pd.Series(_deviance(frame.y.event, fit.likelihood.expected), frame.index, name=kind)
    rows: Any = events_in_order(fit) if kind.endswith("schoenfeld") else slice(None)
    index, columns = frame.index[rows], np.arange(len(names)) if columns is None else columns
    check_size("A table of residuals", len(index), len(columns), "Use the martingale residuals.")
    if kind == "score":
        values = fit.score_residuals_on(columns)
    elif kind == "schoenfeld":
        values = schoenfeld(fit, rows, columns)
    else:
        values = fit.influence() if kind == "dfbeta" else scaled_schoenfeld(fit, rows)
        if not np.array_equal(fit.active, columns):  # a column outside the model gets zeros
            values, of_active = np.zeros((len(index), len(columns))), values
            values[:, np.isin(columns, fit.active)] = of_active[:, np.isin(fit.active, columns)]
    return pd.DataFrame(values, index, [names[j] for j in columns], copy=False)


def events_in_order(fit: CoxResults) -> Ints:
    """The rows with an event, by stratum, then time, then row."""
    sets = fit.model.risk_sets
    rows = np.flatnonzero(sets.event)
    return rows[np.argsort(sets.last[rows] * len(sets.last) + rows)]


def schoenfeld(fit: CoxResults, events: Ints, columns: Ints) -> Floats:
    """Each event's covariates less the mean of its risk set."""
    return fit.by_blocks(lambda x: fit.likelihood.schoenfeld(x)[events], columns)


def scaled_schoenfeld(fit: CoxResults, events: Ints) -> Floats:
    """beta + events x V x the Schoenfeld residual, whose mean at a time estimates beta(t)."""
    return fit.beta[fit.active] + schoenfeld(fit, events, fit.active) @ (len(events) * fit.bread)


def _deviance(event: Any, expected: Floats) -> Floats:
    martingale = event - expected
    with np.errstate(divide="ignore"):
        log_expected = np.log(expected, out=np.zeros(len(event)), where=event)
    return np.sign(martingale) * np.sqrt(np.maximum(-2 * (martingale + log_expected), 0))


def _columns_of(fit: CoxResults, terms: Any) -> Ints:
    return np.array([j for name in np.ravel(terms) for j in fit.design.columns_of(name)], np.int64)


def chosen_columns(fit: CoxResults, terms: Any) -> Ints:
    """Where among the active columns the `terms` are; by default, all that fit on a page."""
    if terms is None:
        chosen = np.arange(min(len(fit.active), MOST_PANELS))
    else:
        chosen = np.flatnonzero(np.isin(fit.active, _columns_of(fit, terms)))
    if not len(chosen):
        kept = first_few(fit.design.names[column] for column in fit.active) or "none"
        raise ArcsurvError(f"There is no coefficient to plot. Those in the model: {kept}.")
    return chosen


def plot_residuals(fit: CoxResults, kind: str, terms: Any, ax: Any) -> Any:
    """Residuals against what shows their pattern best; see `CoxResults.plot_residuals`."""
    label, frame = KINDS[check_choice("kind", kind, KINDS)], fit.model.frame
    if kind in ("martingale", "deviance"):
        if terms is None:
            against = {"Linear predictor": fit.risk_of(frame)}
        else:
            columns = _columns_of(fit, terms)
            x = fit.centred(columns) + fit.center[columns]
            against = {fit.design.names[j]: own for j, own in zip(columns, x.T)}
        values = residuals(fit, kind).to_numpy()
        return plot_scatters([(x, values, name, label, "") for name, x in against.items()], ax)
    table = residuals(fit, kind, fit.active[chosen_columns(fit, terms)])
    timed = kind.endswith("schoenfeld")
    at: Any = frame.y.stop[events_in_order(fit)] if timed else frame.positions
    across = "Time" if timed else "Row"
    scatters = [(at, own.to_numpy(), across, label, str(name)) for name, own in table.items()]
    return plot_scatters(scatters, ax, smooth=timed)
