import math
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from arcsurv import Surv
from arcsurv.neural.curvature import hessian_and_scores
from arcsurv.neural.intervals import Intervals
from arcsurv.neural.loss import Likelihood
from arcsurv.neural.network import Network, average, count_weights

seeds = st.integers(0, 10**6)


def problem(seed):
    """Weights, late entry, ties, and rows on both sides of a block's end."""
    rng = np.random.default_rng(seed)
    n, hidden = rng.integers(2, 400), rng.integers(1, 4)
    start = rng.exponential(size=n).round(1) * rng.integers(2, size=n)
    stop = (start + 0.1 + rng.exponential(size=n)).round(1)
    y = Surv.from_clean(stop, (rng.random(n) < 0.7) | (np.arange(n) == 0), start)
    X, weights = np.column_stack([np.ones(n), rng.normal(size=(n, 2))]), rng.uniform(0.2, 3, n)
    intervals = Intervals.at_quantiles(y, weights, rng.integers(1, 9))
    likelihood = Likelihood(X, intervals.follow(y, weights), intervals.numbers)
    network = Network(rng.normal(size=count_weights(3, hidden)), hidden)
    return y, intervals, likelihood, network


def row_losses(y, intervals, likelihood, network):
    """The documented formula, one row and interval at a time."""
    losses = np.zeros(len(y))
    for i, x in enumerate(likelihood.X):
        for z, low, high in zip(intervals.numbers, intervals.edges, intervals.edges[1:]):
            units = 1 / (1 + np.exp(-network.w @ x - network.u * z))
            h = 1 / (1 + math.exp(-network.theta[-1] - network.v @ units))
            if y.event[i] and low < y.stop[i] <= high:
                losses[i] -= math.log(h) + h * max(y.start[i] - low, 0) / (high - low)
            else:
                seen = max(min(y.stop[i], high) - max(y.start[i], low), 0) / (high - low)
                losses[i] -= seen * math.log(1 - h)
    return losses * likelihood.follow_up.weights


def differences(function, theta, step=1e-5):
    steps = step * np.eye(len(theta))
    return np.array([(function(theta + s) - function(theta - s)) / (2 * step) for s in steps])


@given(seeds)
def test_loss_is_the_formula(seed):
    *_, likelihood, network = parts = problem(seed)
    theta, decays = network.theta, np.linspace(0, 1, len(network.theta))
    expected = row_losses(*parts).sum() + decays @ theta**2
    assert likelihood.evaluate(theta, decays)[0] == pytest.approx(expected, 1e-12)


@given(seeds)
def test_derivatives_match_finite_differences(seed):
    *_, likelihood, network = problem(seed)
    theta, decays = network.theta, np.linspace(0, 1, len(network.theta))
    evaluate = partial(likelihood.evaluate, decays=decays)
    assert_allclose(evaluate(theta)[1], differences(lambda t: evaluate(t)[0], theta), atol=1e-6)
    hessian = hessian_and_scores(network, likelihood)[0] + np.diag(2 * decays)
    assert_allclose(hessian, differences(lambda t: evaluate(t)[1], theta), atol=1e-6)


def test_scores_are_each_rows_gradient():
    *data, likelihood, network = problem(3)
    expected = differences(
        lambda theta: row_losses(*data, likelihood, Network(theta, network.hidden)), network.theta
    )
    assert_allclose(hessian_and_scores(network, likelihood)[1][:], expected.T, atol=1e-7)


@pytest.mark.parametrize("size", [1e2, 1e4])
def test_huge_weights_do_not_overflow(size):
    *_, likelihood, network = problem(5)
    loss, gradient = likelihood.evaluate(size * network.theta, np.ones(len(network.theta)))
    logits = Network(size * network.theta, network.hidden).logits(likelihood.X, likelihood.z)
    assert np.isfinite([loss, *gradient, *logits.ravel()]).all()


def test_average_has_the_mean_log_odds():
    rng = np.random.default_rng(0)
    X, z = rng.normal(size=(5, 3)), rng.normal(size=4)
    networks = [Network(rng.normal(size=count_weights(3, 2)), 2) for _ in range(3)]
    expected = np.mean([network.logits(X, z) for network in networks], axis=0)
    assert_allclose(average(networks).logits(X, z), expected)
