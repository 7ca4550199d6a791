"""Penalised fits minimise what the manual says, by a check that shares no code with them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from arcsurv import AFTModel, ElasticNet, Surv
from arcsurv.exceptions import ArcsurvError
from tests.aft.oracle import DISTS, OUTCOMES, logliks, model_of, simulate, smooth_gradient

DATA = simulate(p=8)


def violation(res, l1_ratio, factor=1.0):
    gamma, gradient, by_others = smooth_gradient(res)
    gradient, l1 = gradient + res.lam * factor * (1 - l1_ratio) * gamma, res.lam * factor * l1_ratio
    own = np.where(gamma == 0, abs(gradient) - l1, abs(gradient + l1 * np.sign(gamma)))
    return max(own.max(), abs(by_others).max())


@pytest.mark.parametrize("outcome", OUTCOMES)
@pytest.mark.parametrize("dist", DISTS)
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_fits_are_optimal(dist, outcome, l1_ratio):
    more = " + offset(shift)" + " + strata(group)" * (dist != "exponential" and l1_ratio < 1)
    res = model_of(DATA, dist, outcome, more, weights="weight").fit(ElasticNet(l1_ratio), 0.1)
    assert res.converged and violation(res, l1_ratio) < 1e-6
    assert (res.params == 0).any() == (l1_ratio > 0)


@pytest.mark.parametrize("outcome", OUTCOMES)
@pytest.mark.parametrize(("l1_ratio", "lam"), [(1, 0.02), (0, 0.5)])
def test_more_columns_than_rows_leave_a_finite_scale(outcome, l1_ratio, lam):
    res = model_of(simulate(50, 300), "loglogistic", outcome).fit(ElasticNet(l1_ratio), lam)
    assert res.scale > 0.01 and violation(res, l1_ratio) < 1e-6


def test_a_large_sparse_design():
    rng = np.random.default_rng(0)
    X = sparse.random_array((3000, 500), density=0.03, rng=rng, format="csc")
    time = np.exp(X[:, :20] @ rng.normal(0, 2, 20)) * rng.weibull(1.5, 3000)
    res = AFTModel(Surv(np.minimum(time, 1.5), time < 1.5), X).fit("lasso", 0.01)
    assert violation(res, 1) < 1e-6


def test_an_unpenalised_column():
    res = model_of(DATA).fit(ElasticNet(1, factor={"x7": 0}), 0.1)
    assert res.params["x7"] != 0 and violation(res, 1, np.arange(8) < 7) < 1e-6


@pytest.mark.parametrize("dist", DISTS)
def test_a_path_runs_from_the_null_model_to_the_unpenalised_fit(dist):
    model = model_of(DATA, dist, "interval")
    path = model.fit_path("lasso", n_lams=30, lam_min_ratio=1e-6)
    null = AFTModel.from_formula(f"{OUTCOMES['interval']} ~ 1", DATA, dist=dist).fit()
    assert path.converged.all()
    assert_allclose(path.params.iloc[0], [null.params.item(), *np.zeros(8)], atol=1e-8)
    assert (path.params.iloc[1, 1:] != 0).any()
    assert_allclose(path.params.iloc[5], path.at(path.lams[5]).params, atol=1e-4)
    assert_allclose(path.params.iloc[-1], model.fit().params, atol=1e-3)


def test_a_power_of_the_time_scales_the_coefficients_and_selects_the_same():
    res = model_of(DATA).fit("lasso", 0.08)
    squared = model_of(DATA.assign(time=DATA.time**2)).fit("lasso", 0.08)
    assert_allclose(squared.params, 2 * res.params, rtol=1e-6)


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_cross_validation_scores_the_held_out_likelihood(outcome):
    more, folds, lams = " + offset(shift) + strata(group)", np.arange(len(DATA)) % 3, [0.2, 0.03]
    model = model_of(DATA, "lognormal", outcome, more, weights="weight")
    expected = np.zeros(2)
    for k, (place, lam) in ((k, pair) for k in range(3) for pair in enumerate(lams)):
        res = model_of(DATA[folds != k], "lognormal", outcome, more, weights="weight").fit(lam=lam)
        held = model.frame.take(folds == k)
        location = -res.predict(DATA[folds == k]).to_numpy()
        own = logliks("lognormal", held.y, location, res.scale.to_numpy()[held.strata])
        expected[place] -= 2 * held.weights @ own / DATA.weight.sum()
    assert_allclose(model.fit("enet", cv=folds, lams=lams).cv.table["mean"], expected, rtol=1e-5)


def test_lambda_by_concordance():
    res = model_of(DATA, more=" + strata(group)").fit("lasso", scoring="concordance", cv=3)
    assert res.cv.table["mean"].max() == pytest.approx(res.concordance, abs=0.04)
    for model in model_of(DATA, outcome="interval"), model_of(DATA, more=" + offset(shift)"):
        with pytest.raises(ArcsurvError, match="deviance"):
            model.fit("lasso", scoring="concordance", cv=3)


def test_debiasing_a_light_penalty_gives_the_unpenalised_fit():
    model = model_of(DATA, more=" + strata(group)", weights="weight")
    debiased, plain = model.fit("lasso", 0.003).debiased(), model.fit()
    assert_allclose(debiased.params, plain.params, atol=1e-3)
    assert_allclose(debiased.time_ratios, plain.time_ratios, rtol=1e-3)
    assert_allclose(debiased.bse, plain.bse, rtol=0.03)


def test_a_penalised_fit_has_limits_by_the_bootstrap_only():
    res = model_of(DATA).fit("lasso", 0.01)
    for ask in res.quantile_conf_int, lambda rows: res.survival_curves(rows).conf_int(10):
        with pytest.raises(ArcsurvError, match="bootstrap"):
            ask(DATA[:2])
    limits = res.bootstrap(reps=60).survival_curves(DATA[:3]).conf_int([0, 10, 20], alpha=0.3)
    wald = model_of(DATA).fit().survival_curves(DATA[:3]).conf_int([0, 10, 20], alpha=0.3)
    assert_allclose(limits, wald, atol=0.04)
