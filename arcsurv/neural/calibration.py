"""An intercept for each interval, which puts the mean curve where the data has it.

Decay smooths the hazard over time and between rows, which leaves the network's own mean curve
up to 0.1 off on real cohorts.
"""

import numpy as np

from arcsurv.arrays import Floats
from arcsurv.curves.product_limit import ProductLimit
from arcsurv.neural.intervals import FollowUp
from arcsurv.risk.riskset import RiskSets
from arcsurv.surv import Surv

_HALVINGS = 16.0 / 2 ** np.arange(25)
_FEWEST_SURVIVORS = 0.5  # with none, curves would fall to 0 as soon as the interval began


def calibration_shifts(eta: Floats, rows: FollowUp, y: Surv, ends: Floats) -> Floats:
    """Shift each interval's log odds in turn, so that the mean curve meets its target.

    The target is the share of rows alive, a censored row counting by its predicted chance. That
    holds even if censoring depends on the covariates, where Kaplan-Meier's estimate does not; so
    the target moves to Kaplan-Meier's, but by at most one standard error.
    """
    weights = rows.weights
    kaplan_meier, leeway = weights.sum() * _kaplan_meier(y, weights, ends)
    if rows.entry.any():  # rows that enter late are no sample of those who started
        leeway[:] = 0
    # For each row, its weight times: its survival; and its chance of being alive, less that.
    survival, surplus = weights, np.zeros(len(weights))
    shifts = np.zeros(len(ends))
    for k in range(len(ends)):
        cells, odds = rows.cells(k), np.exp(np.clip(eta[:, k], -100, 100))
        lacking = max(_FEWEST_SURVIVORS - np.sum(cells.trials - cells.dead), 0)
        for step in _HALVINGS:
            spared = 1 / (1 + odds * np.exp(shifts[k]))
            gradient, mean = cells.gradient(1 - spared), survival @ spared
            alive = mean + surplus @ spared + gradient.sum() + lacking
            target = min(max(kaplan_meier[k], alive - leeway[k]), alive + leeway[k])
            shifts[k] += step if mean > target else -step
        survival, surplus = survival * spared, surplus * spared + gradient
    return shifts


def _kaplan_meier(y: Surv, weights: Floats, times: Floats) -> Floats:
    """The estimate at times from the first event on, and its standard error."""
    estimate = ProductLimit(RiskSets(y, None, weights))
    at = np.searchsorted(estimate.sets.time, times, "right") - 1
    return np.array([estimate.survival[at], estimate.survival[at] * estimate.se[at]])
