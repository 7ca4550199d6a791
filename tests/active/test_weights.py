import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from arcsurv import RegCoxModel, Surv
from arcsurv.active.sampling.weights import SamplingWeights, rake
from arcsurv.exceptions import ArcsurvError
from tests.active.pools import after_rounds, labels_of, learner_of, simulate


def uneven(y, seed=0):
    rng = np.random.default_rng(seed)
    P = rng.uniform(0.2, 0.9, len(y))
    return labels_of(y, np.flatnonzero(rng.random(len(y)) < P), P)


def noisy(y, seed=0):
    return Surv(y.stop, y.event ^ (np.random.default_rng(seed).random(len(y)) < 0.05))


def test_exact_raking_on_a_group_is_poststratification():
    a = np.column_stack([np.ones(4), [1, 1, 0, 0]])
    v = rake(np.array([1.0, 3, 2, 2]), a, np.array([100.0, 80]), np.zeros(2))
    np.testing.assert_allclose(v, [20, 60, 10, 10])


@given(st.integers(0, 10**6))
def test_raking_minimises_its_objective_even_for_totals_out_of_reach(seed):
    rng = np.random.default_rng(seed)
    w, a = rng.uniform(1, 5, 12), np.column_stack([np.ones(12), rng.standard_t(3, (12, 3))])
    totals, K = np.append(40, rng.normal(0, 30, 3)), np.array([0, 3.0, 3, 3])
    best = minimize(
        lambda y: w @ np.exp(a @ y) - y @ totals + K @ y**2 / 2,
        np.zeros(4),
        jac=lambda y: (w * np.exp(a @ y)) @ a - totals + K * y,
        hess=lambda y: (a.T * w * np.exp(a @ y)) @ a + np.diag(K),
        method="trust-exact",
    )
    np.testing.assert_allclose(rake(w, a, totals, K), w * np.exp(a @ best.x), atol=1e-3)


def test_the_weights_reach_the_fit_the_cross_validation_and_the_baseline():
    y, X, _ = simulate()
    labels = uneven(y)
    fit, rows = learner_of(y, X, lam="cv").fit(labels), labels.rows
    model = RegCoxModel(y[rows], X[rows], weights=1 / labels.probability[rows], ties="breslow")
    expected = model.fit()
    np.testing.assert_allclose(fit.params, expected.params, atol=1e-5)
    np.testing.assert_allclose(fit.cv.table["se"], expected.cv.table["se"], rtol=1e-3)
    np.testing.assert_allclose(fit.baseline_hazard(), expected.baseline_hazard(), rtol=1e-3)
    w = model.frame.weights
    assert f"effective sample size of {w.sum() ** 2 / (w @ w):.0f}" in " ".join(
        str(fit.summary()).split()
    )


@pytest.mark.parametrize("with_proxy", [False, True])
def test_weights_and_covariance_equal_their_formulas(with_proxy):
    y, X, _ = simulate()
    labels, learner = uneven(y), learner_of(y, X, proxy=noisy(y) if with_proxy else None)
    rows, P = labels.rows, labels.probability[labels.rows]
    v = learner.weights(labels) * 300 / len(rows)
    a, K = np.ones((300, 1)), np.zeros((1, 1))
    if with_proxy:
        coded = RegCoxModel(noisy(y), X, ties="breslow").fit("ridge", 1 / 300)
        a = np.column_stack([a, coded.residuals("martingale"), coded.residuals("score")])
        K = np.diag(np.append(0, (a[:, 1:] ** 2).sum(axis=0) / len(rows)))
    tilt = np.linalg.lstsq(a[rows], np.log(v * P), rcond=None)[0]
    np.testing.assert_allclose(np.exp(a[rows] @ tilt) / P, v, rtol=1e-5)
    np.testing.assert_allclose(v @ a[rows] + K @ tilt, a.sum(axis=0), atol=1e-3)

    plain = RegCoxModel(y[rows], X[rows], weights=v, ties="breslow").fit(lam=0)
    U, a = plain.residuals("score").to_numpy(), a[rows]
    G, middle = np.linalg.inv((a.T * v) @ a + K), 0
    for i in range(len(rows)):
        E, h = U[i] - (U.T * v) @ a @ G @ a[i], min(0.9, v[i] * a[i] @ G @ a[i])
        middle += v[i] ** 2 * (1 - P[i]) * np.outer(E, E) / (1 - h) ** 2
        middle += v[i] * np.outer(U[i], U[i])
    bread = plain.cov_params(robust=False).to_numpy()
    fit = pickle.loads(pickle.dumps(learner.fit(labels, lam=0)))
    np.testing.assert_allclose(fit.cov_params(), bread @ middle @ bread, rtol=1e-4)


def test_with_every_row_drawn_the_variance_is_that_of_the_clusters():
    U, ones = np.array([[1.0], [2], [-3], [0]]), np.ones(4)
    weights = SamplingWeights(4, ones, ones, ones[:, None], np.zeros(1))
    assert weights.score_variance(U) == pytest.approx(1 + 4 + 9)
    assert weights.score_variance(U, np.array([0, 0, 1, 1])) == pytest.approx(9 + 9)


def test_an_unrelated_proxy_leaves_the_weights_alone():
    y, X, _ = simulate()
    labels, learner = uneven(y), learner_of(y, X, proxy=y[::-1])
    products = learner.weights(labels) * labels.probability[labels.rows]
    np.testing.assert_allclose(products, products[0])
    assert "not calibrated" in learner.notes(labels)[-1]


def test_a_good_proxy_brings_the_fit_nearer_to_the_one_on_all_labels():
    y, X, _ = simulate(N=1500)
    ideal, errors = RegCoxModel(y, X, ties="breslow").fit(lam=0.01).beta, []
    for learner in learner_of(y, X, sampler="random"), learner_of(y, X, proxy=noisy(y)):
        studies = [
            after_rounds(learner, y, 100, 50, 2, np.random.default_rng(s)) for s in range(15)
        ]
        errors.append(np.mean([np.var(X @ (learner.fit(s).beta - ideal)) for s in studies]))
    assert errors[1] < errors[0] / 2


@pytest.mark.parametrize("sampler", ["importance", "random"])
def test_answered_rows_stand_in_for_unanswerable_ones_like_them(sampler):
    y, X, _ = simulate(N=1200)
    X[:, 3] = old = np.arange(1200) % 2
    lost = np.flatnonzero((np.arange(1200) < 600) & (old == 1) & (np.arange(1200) % 3 > 0))
    labels = labels_of(y, np.setdiff1d(np.arange(600), lost), unanswerable=lost)
    weights = learner_of(y, X, sampler=sampler).weights(labels)
    assert old[labels.rows].mean() == 0.25
    assert np.average(old[labels.rows], weights=weights) == pytest.approx(0.5, abs=0.01)


def test_ineligible_rows_are_not_made_up_for():
    y, X, _ = simulate(N=2000)
    outside = X[:, 0] > 5.3
    drawn = np.arange(2000) < 800
    rows = np.flatnonzero(drawn & ~outside)
    labels = labels_of(y, rows, ineligible=drawn & outside)
    np.testing.assert_array_equal(learner_of(y, X).weights(labels), 1)
    weights = learner_of(y, X, proxy=y).weights(labels)
    assert np.average(y.event[rows], weights=weights) == pytest.approx(
        y.event[~outside].mean(), abs=0.02
    )


def test_chosen_rows_represent_no_others_and_do_not_start_the_results():
    y, X, _ = simulate(N=1000)
    known = np.flatnonzero(y.event)[::2]
    learner, rng = learner_of(y, X), np.random.default_rng(0)
    labels = labels_of(y, known, np.isin(np.arange(1000), known) * 1.0, chosen=known)
    for size, ready in (10, False), (140, True):
        rows, P = learner.draw(labels, learner.fit(labels), size, rng)
        labels = labels_of(y, np.append(labels.rows, rows), P, chosen=known)
        assert (learner.fit(labels) is not None) == ready
    weights = learner.weights(labels)
    assert weights[-1] / weights[0] == pytest.approx((1000 - len(known)) / 150)
    assert np.average(labels.y.event, weights=weights) == pytest.approx(y.event.mean(), abs=0.06)


def test_a_proxy_with_missing_values_or_without_events_is_refused():
    y, X, _ = simulate()
    with pytest.raises(ArcsurvError, match="missing values in rows 3"):
        learner_of(y, X, proxy=Surv(np.where(np.arange(300) == 3, np.nan, y.stop), y.event))
    with pytest.raises(ArcsurvError, match="no events"):
        learner_of(y, X, proxy=Surv(y.stop, np.zeros(300)))
