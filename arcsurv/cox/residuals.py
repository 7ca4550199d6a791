"""A Cox model's residuals, as R defines them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.checks import check_choice, check_size
from arcsurv.linalg.square import matmul
from arcsurv.plotting.style import Panels
from arcsurv.regression.residual_plots import chosen_columns, plot_against_terms, plot_columns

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


def residuals(fit: CoxResults, kind: str, columns: Ints | None = None) -> pd.Series | pd.DataFrame:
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
    changes = matmul(schoenfeld(fit, events, fit.active), len(events) * fit.bread)
    return fit.beta[fit.active] + changes


def _deviance(event: Bools, expected: Floats) -> Floats:
    martingale = event - expected
    with np.errstate(divide="ignore"):
        log_expected = np.log(expected, out=np.zeros(len(event)), where=event)
    return np.sign(martingale) * np.sqrt(np.maximum(-2 * (martingale + log_expected), 0))


def plot_residuals(fit: CoxResults, kind: str, terms: str | list[str] | None, ax: Panels) -> Any:
    """Residuals against what shows their pattern best; see `CoxResults.plot_residuals`."""
    label, frame = KINDS[check_choice("kind", kind, KINDS)], fit.model.frame
    if kind in ("martingale", "deviance"):
        return plot_against_terms(fit, residuals(fit, kind).to_numpy(), label, terms, ax)
    table = residuals(fit, kind, fit.active[chosen_columns(fit, terms)])
    if kind.endswith("schoenfeld"):
        return plot_columns(table, frame.y.stop[events_in_order(fit)], "Time", label, ax)
    return plot_columns(table, frame.positions, "Row", label, ax)
