"""What a regression's residuals are drawn against."""

from typing import Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats, Ints
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.plotting.residuals import MOST_PANELS, plot_scatters
from arcsurv.plotting.style import Panels
from arcsurv.regression.fitted import Fitted


def plot_against_terms(
    fit: Fitted[Any], values: Floats, label: str, terms: str | list[str] | None, ax: Panels
) -> Any:
    """One residual a row, against each column of `terms`, or else against the risk."""
    if terms is None:
        against = {"Linear predictor": fit.risk_of(fit.model.frame)}
    else:
        columns = _columns_of(fit, terms)
        x = fit.centred(columns) + fit.center[columns]
        against = {fit.design.names[j]: own for j, own in zip(columns, x.T)}
    return plot_scatters([(x, values, name, label, "") for name, x in against.items()], ax)


def plot_columns(table: pd.DataFrame, at: np.ndarray, across: str, label: str, ax: Panels) -> Any:
    """A panel for each column of residuals, against "Time" or "Row"."""
    scatters = [(at, own.to_numpy(), across, label, str(name)) for name, own in table.items()]
    return plot_scatters(scatters, ax, smooth=across == "Time")


def _columns_of(fit: Fitted[Any], terms: str | list[str]) -> Ints:
    return np.array([j for name in np.ravel(terms) for j in fit.design.columns_of(name)], np.int64)


def chosen_columns(fit: Fitted[Any], terms: str | list[str] | None) -> Ints:
    """Where among the active columns the `terms` are; by default, all that fit on a page."""
    if terms is None:
        chosen = np.arange(min(len(fit.active), MOST_PANELS))
    else:
        chosen = np.flatnonzero(np.isin(fit.active, _columns_of(fit, terms)))
    if not len(chosen):
        kept = first_few(fit.design.names[column] for column in fit.active) or "none"
        raise ArcsurvError(f"There is no coefficient to plot. Those in the model: {kept}.")
    return chosen
