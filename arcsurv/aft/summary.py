"""The parts of a summary that are laid out like R's summary.survreg."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import ndtr

from arcsurv.exceptions import first_few
from arcsurv.numerics import exponential
from arcsurv.regression.summary import headed
from arcsurv.surv import Surv

if TYPE_CHECKING:
    from arcsurv.aft.results import AFTResults

_COLLAPSED = 1e-4  # a scale, over that of the model without covariates


def kinds_of_censoring(y: Surv) -> list[str]:
    """A line that counts them, if some times are left- or interval-censored."""
    if y.kind != "interval":
        return []
    low, high = y.bounds()
    kinds = {
        "exact": low == high,
        "left-censored": low == 0,
        "interval-censored": (low > 0) & (low < high) & y.event,
        "right-censored": ~y.event,
    }
    return [", ".join(f"{rows.sum()} {kind}" for kind, rows in kinds.items() if rows.any())]


def coefficient_tables(fit: AFTResults, alpha: float) -> list[pd.DataFrame]:
    """The parameters on log time, the log scales among them; and the time ratios."""
    log_scales = pd.Series(fit.ancillary).iloc[1:]

    def errors(robust: bool) -> np.ndarray:
        of_scales = np.sqrt(fit.covariance(robust).diagonal()[len(fit.active) + 1 :])
        return np.append(fit.standard_errors(robust), of_scales)

    names = [*fit.params.index, *log_scales.index]
    table = pd.DataFrame(
        {"coef": np.append(fit.params, log_scales), "se(coef)": errors(False)}, names
    )
    if fit.robust:
        table["robust se"] = errors(True)
    table["z"] = table["coef"] / errors(fit.robust)
    table["Pr(>|z|)"] = 2 * ndtr(-table["z"].abs())
    limits = headed(exponential(fit.conf_int(alpha).iloc[1:]), alpha)
    ratios = pd.DataFrame({"time ratio": fit.time_ratios} | limits)
    return [table, ratios] if len(ratios) else [table]


def measures(fit: AFTResults) -> list[str]:
    """The scales, and without a penalty the likelihood."""
    if isinstance(scale := fit.scale, pd.Series):
        each = (f"{value:.3g} ({label})" for label, value in scale.items())
        lines = [f"Scale= {first_few(each, 12)}"]
    else:
        lines = [f"Scale= {scale:.3g}" if fit.distribution.has_scale else "Scale fixed at 1"]
    if not fit.penalty:
        logliks = f"Loglik(model)= {fit.llf:.1f},  Loglik(intercept only)= {fit.llnull:.1f}"
        lines.append(f"{logliks},  AIC= {fit.aic:.1f}")
    return lines


def note_on_exact_fit(fit: AFTResults) -> list[str]:
    """A sentence if the scale has collapsed."""
    if not (fit.scales * np.exp(fit.model.loss.start[1:]) < _COLLAPSED).any():
        return []
    return [
        "The terms fit the times exactly, so the scale goes to 0 and no test means anything. Look "
        "for a term that was made from the outcome, or use fewer terms, or a penalty."
    ]
