"""Each score's influence function is its derivative by a row's weight."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from arcsurv import Surv, metrics
from arcsurv.metrics.auc import auc_of
from arcsurv.metrics.brier import brier_of, integrated_brier_of, scaled_brier_of
from arcsurv.metrics.c_index import concordance_of
from arcsurv.metrics.calibrate import predicted_over_observed_of
from arcsurv.metrics.reading import read_sample
from arcsurv.metrics.slope import slope_of


def tied_study(seed, late, causes, n=80):
    rng = np.random.default_rng(seed)
    start = rng.integers(0, 4, n) * (rng.random(n) < 0.4) * late
    stop, status = start + rng.integers(1, 12, n), rng.integers(0, 2 + causes, n)
    status[:3], stop[:3], start[:3] = [1, 0, 1 + causes], [2, 20, 3], 0
    y = Surv(start, stop, status, **({"censored": 0} if causes else {}))
    return y, rng.integers(1, 20, n) / 21, rng.uniform(0.3, 3, n), 1 if causes else None


def estimates(y, chances, weights, cause):
    sample = read_sample(y, chances, "p", risk=chances, weights=weights, cause=cause, efron=False)
    horizon = sample.horizon(6)
    return [
        *(f(horizon) for f in (auc_of, brier_of, scaled_brier_of, predicted_over_observed_of)),
        integrated_brier_of(sample, np.array([6.0])),
        slope_of(sample, horizon),
        concordance_of(sample, "harrell", 6),
    ]


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize("causes", [False, True])
@settings(max_examples=5)
@given(seed=st.integers(0, 10**6))
def test_influence_is_the_derivative_by_the_weights(seed, late, causes):
    y, chances, weights, cause = tied_study(seed, late, causes)
    direction, step = np.random.default_rng(seed).normal(size=len(y)), 1e-4
    up, down = (
        np.array([e.value for e in estimates(y, chances, weights * (1 + h * direction), cause)])
        for h in (step, -step)
    )
    ours = [score.influence() @ direction for score in estimates(y, chances, weights, cause)]
    assert_allclose(ours, (up - down) / (2 * step), rtol=1e-4, atol=1e-6, equal_nan=False)


@settings(max_examples=20)
@given(st.integers(0, 10**6))
def test_concordance_for_a_cause_equals_a_count_of_all_pairs(seed):
    y, risk, weights, _ = tied_study(seed, late=False, causes=True, n=40)
    time, cause, strata = y.stop, y.cause, np.arange(40) % 2
    observed = np.ones(40)  # G(T-), from censorings that follow the events tied with them
    for i in range(40):
        own = weights * (strata == strata[i])
        for t in np.unique(time[time < time[i]]):
            censored = own @ ((time == t) & (cause == 0))
            observed[i] *= 1 - censored / (censored + own @ (time > t))
    later = (time > time[:, None]) | ((time == time[:, None]) & (cause != 1))
    earlier = (time < time[:, None]) & (cause == 2)
    wins = (np.sign(risk[:, None] - risk) + 1) / 2
    for kind, g in ("harrell", np.ones(40)), ("uno", observed):
        pairs = ((cause == 1) / g)[:, None] * (later / g[:, None] + earlier / g)
        pairs *= np.outer(weights, weights) * (strata == strata[:, None])
        ours = metrics.concordance(y, risk, weights=weights, strata=strata, kind=kind, cause=1)
        assert ours.estimate == pytest.approx((pairs * wins).sum() / pairs.sum())
