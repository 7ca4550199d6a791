import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcsurv import RegCoxModel
from arcsurv.active.sampling.samplers.chances import chances, systematic
from arcsurv.active.sampling.samplers.held_out import held_out_eta
from arcsurv.active.sampling.samplers.importance import (
    ImportanceSampler,
    influence,
)
from tests.active.pools import (
    after_rounds,
    learner_of,
    literal_incidence,
    literal_steps,
    simulate,
    standardised,
    state_of,
)


def test_chances_worked_on_paper():
    # With c = 0.25, c s is 0.25, 0.8, 0.4 and 1.25. The last row is not available.
    target, P = np.array([1, 3.2, 1.6, 5]), np.array([0.5, 0.2, 0.2, 0.5])
    q = chances(target, P, np.array([True, True, True, False]), 1)
    np.testing.assert_allclose(q, [0, 0.75, 0.25, 1], atol=1e-9)


@given(st.integers(0, 10**6), st.integers(1, 29))
def test_chances_sum_to_the_batch_and_give_distinct_rows(seed, n):
    rng = np.random.default_rng(seed)
    P, available = np.minimum(1.2 * rng.random(40), 1), np.arange(40) < 30
    q = chances(0.1 + rng.lognormal(0, 2, 40), P, available, n)
    assert q[available].sum() == pytest.approx(n, abs=1e-7)
    rows = systematic(q[available], n, rng)
    assert len(set(rows)) == n
    assert (q[rows] > 0).all()


def test_a_systematic_sample_takes_each_row_with_its_chance():
    q, rng = np.array([0.1, 1, 0.5, 0, 0.9, 0.5]), np.random.default_rng(0)
    counts = np.bincount(np.concatenate([systematic(q, 3, rng) for _ in range(4000)]))
    np.testing.assert_allclose(counts / 4000, q, atol=0.025)


def test_influence_equals_its_formula_with_strata_and_an_offset():
    y, X, extras = simulate(N=400, strata=2, offset=True)
    state = state_of(y, X, extras, n=200, penalty="ridge", lam=0.05)
    Z, strata, eta = standardised(X), extras["strata"], held_out_eta(state)
    pi, z = np.empty(400), np.empty_like(Z)
    for s in 0, 1:
        steps = literal_steps(y[:200], Z[:200], eta[:200], strata[:200], s)
        own = strata == s
        pi[own] = literal_incidence(y[:200], steps, eta[own])[0]
        z[own] = Z[own] - np.average(Z[own], 0, pi[own])
    inverse = np.linalg.inv(0.5 * (z.T * pi) @ z + 200 * 0.05 * np.eye(4))
    Q = inverse @ np.cov(Z.T, ddof=0) @ inverse
    np.testing.assert_allclose(influence(state), pi * np.diag(z @ Q @ z.T), rtol=0.01)


def test_held_out_predictors_follow_true_refits():
    y, X, _ = simulate()
    state, Z = state_of(y, X, n=120, penalty="ridge", lam=0.05), standardised(X)
    exact = np.empty(120)
    for row in range(120):
        others = np.delete(np.arange(120), row)
        model = RegCoxModel(y[others], Z[others], ties="breslow")
        exact[row] = Z[row] @ model.fit("ridge", 0.05).beta
    eta, fitted = held_out_eta(state), state.eta
    np.testing.assert_array_equal(eta[120:], fitted[120:])
    assert np.std(eta[:120] - exact) < 0.4 * np.std(fitted[:120] - exact)


def test_labels_do_not_steer_their_own_rows_in_an_overfitted_model():
    y, X, _ = simulate(p=70, effect=0)
    state = state_of(y, X, penalty="ridge", lam=0.001)
    residuals = state.fit.null_likelihood.martingale
    assert np.corrcoef(state.eta[:80], residuals)[0, 1] > 0.5
    assert abs(np.corrcoef(influence(state)[:80], residuals)[0, 1]) < 0.2


@pytest.mark.parametrize(("columns", "power"), [(4, 0.5), (70, 1)])
def test_chances_are_steeper_while_coefficients_outnumber_events(columns, power):
    y, X, _ = simulate(p=columns)
    state = state_of(y, X, penalty="ridge", lam=0.001)
    _, q = ImportanceSampler().select(state, 40, np.random.default_rng(0))
    score, unclipped = influence(state) ** power, (q > 0) & (q < 1)
    after = state.probability + (1 - state.probability) * q
    c = (after / (0.9 * score / score.mean() + 0.1))[unclipped]
    assert len(c) > 20
    np.testing.assert_allclose(c, c[0])


def test_weights_undo_the_preference_for_events():
    y, X, _ = simulate(N=2000, p=10, effect=1.2)
    learner, plain, weighted = learner_of(y, X, penalty="ridge"), [], []
    for seed in range(25):
        labels = after_rounds(learner, y, 80, 80, 3, np.random.default_rng(seed))
        plain.append(labels.y.event.mean())
        weighted.append(np.average(labels.y.event, weights=learner.weights(labels)))
    assert np.mean(plain) > y.event.mean() + 0.05
    assert np.mean(weighted) == pytest.approx(y.event.mean(), abs=0.015)
