"""Simulated outcomes, and the true curves behind them."""

import numpy as np
import pandas as pd

from arcsurv import Surv
from arcsurv.curves import ProportionalCurves, Steps


def study(seed, n=200):
    rng = np.random.default_rng(seed)
    eta = rng.normal(size=n)
    event, censoring = rng.exponential(np.exp(-eta)), rng.uniform(0.2, 3, n)
    return Surv(np.minimum(event, censoring), event < censoring), eta


def true_curves(eta, follow_up=3.0):
    """The hazard exp(eta), in fine steps. A NaN stands for a row with a missing value."""
    times, rows = np.linspace(0, follow_up, 1001)[1:], np.flatnonzero(~np.isnan(eta))
    steps = Steps(times, np.zeros(len(times), int), np.log(times), np.array([follow_up]))
    return ProportionalCurves(pd.RangeIndex(len(eta)), rows, steps, 0 * rows, eta[rows])


def messy(seed, n=25):
    """Tied times and risks, late entry, weights and strata."""
    rng = np.random.default_rng(seed)
    start = rng.integers(0, 4, n) * rng.integers(2)
    y = Surv(start, start + rng.integers(1, 6, n), rng.random(n) < 0.7)
    return y, rng.integers(0, 6, n) - 2.0, rng.uniform(0.2, 3, n), rng.integers(0, 3, n)
