"""The likelihood and its derivatives, beside their definitions and at the extremes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse, special

from arcsurv import AFTModel, Surv
from arcsurv.aft.distributions import DISTRIBUTIONS, interval_terms, point_terms
from tests.aft.oracle import DISTS, OUTCOMES, derivative, logliks, model_of, simulate

DATA = simulate(60, 3)
SCALED = DISTS[:3]


def by_row(model, theta):
    frame, p = model.frame, len(model.exog_names) - 1
    scale = np.exp(theta[p + 1 :])[frame.strata] if model.dist != "exponential" else 1
    return logliks(model.dist, frame.y, theta[0] + frame.X @ theta[1 : p + 1] + frame.offset, scale)


@pytest.fixture(params=[(d, o) for d in DISTS for o in OUTCOMES], ids=" ".join)
def model(request):
    more = " + offset(shift)" + " + strata(group)" * (request.param[0] != "exponential")
    return model_of(DATA, *request.param, more, weights="weight")


def estimates(res):
    return np.append(res.params, np.log(np.ravel(res.scale)) if res.dist != "exponential" else [])


def test_loglike_score_and_hessian_away_from_the_maximum(model):
    theta = estimates(model.fit()) + 0.02
    assert_allclose(model.loglike(theta), DATA.weight @ by_row(model, theta))
    assert_allclose(model.score(theta), derivative(model.loglike, theta), rtol=1e-5, atol=1e-6)
    assert_allclose(model.hessian(theta), derivative(model.score, theta), rtol=1e-5, atol=1e-6)


def test_params_alone_stand_for_their_best_scales(model):
    res = model.fit()
    assert_allclose(model.loglike(res.params), res.llf)
    assert_allclose(model.score(res.params), 0, atol=1e-5)
    assert_allclose(np.linalg.inv(-model.hessian(res.params)), res.cov_params(robust=False), 1e-6)


def test_score_residuals_and_the_sandwich(model):
    res = model.fit()
    scores = derivative(lambda theta: by_row(model, theta), estimates(res))
    assert_allclose(res.residuals("score"), scores, rtol=1e-5, atol=1e-7)
    changes = (scores * DATA[["weight"]].to_numpy()) @ np.linalg.inv(-model.hessian(estimates(res)))
    assert_allclose(res.residuals("dfbeta"), changes, rtol=1e-4, atol=1e-7)
    assert_allclose(res.bse, np.linalg.norm(changes, axis=0)[:4], rtol=1e-5)


@pytest.mark.parametrize("matrix", [np.asarray, sparse.csc_array])
def test_the_loss_has_the_derivatives_of_its_value(model, matrix):
    loss, X = model.loss, model.frame.X
    beta = model.fit().estimate.beta * 0.9
    here = loss.at(X @ beta + 1e4)
    assert_allclose(-here.gradient @ X, derivative(lambda b: loss.at(X @ b).loglik, beta), 1e-5)
    hessian = derivative(lambda b: loss.at(X @ b).gradient @ X, beta)
    assert_allclose(here.information(matrix(X), centre=X.mean(axis=0)), hessian, 1e-5)
    if loss.is_convex:
        assert_allclose(X.T @ here.hessian_times(X), hessian, 1e-5)


@pytest.mark.parametrize("dist", SCALED)
def test_the_deviance_of_an_interval_is_measured_from_its_likeliest_location(dist):
    res = model_of(DATA, dist, "interval").fit()
    y, location = res.model.endog, -res.predict().to_numpy()
    for row in np.flatnonzero((DATA.left > 0) & (DATA.left < DATA.right))[:3]:

        def loss(at, row=row):
            return -logliks(dist, y[row], at, res.scale).item()

        best = optimize.minimize_scalar(loss, bounds=(0, 6), options={"xatol": 1e-8})
        size = np.sqrt(2 * (loss(location[row]) - best.fun))
        assert_allclose(res.residuals("deviance")[row], np.sign(best.x - location[row]) * size)
        assert_allclose(
            res.residuals("response")[row], np.exp(best.x) - np.exp(location[row]), 1e-5
        )


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_weibull_martingale_residuals_are_the_intercepts_scores(outcome):
    res = model_of(DATA, "weibull", outcome).fit()
    assert_allclose(res.residuals(), -res.scale * res.residuals("score")["Intercept"])
    assert_allclose(res.residuals("cox_snell"), DATA.status - res.residuals())


def test_entry_just_after_zero_changes_no_weibull_residual():
    late = model_of(DATA.assign(entry=1e-12), outcome="late").fit()
    assert_allclose(late.residuals("deviance"), model_of(DATA).fit().residuals("deviance"), 1e-6)


@pytest.mark.parametrize("dist", DISTS)
def test_splitting_follow_up_changes_nothing(dist):
    whole = model_of(DATA, dist).fit()
    X, half = whole.model.exog[:, 1:], DATA.time / 2
    y = Surv(np.r_[0 * half, half], np.r_[half, DATA.time], np.r_[0 * half, DATA.status])
    split = AFTModel(y, np.r_[X, X], id=np.r_[DATA.index, DATA.index], dist=dist).fit()
    assert_allclose([split.params, split.bse], [whole.params, whole.bse], rtol=1e-6)


@pytest.mark.parametrize("width", [1e-7, 3e-5])
def test_a_narrow_interval_is_an_exact_time(width):
    narrow = DATA.assign(left=DATA.time, right=(DATA.time * (1 + width)).where(DATA.status))
    res, exact = model_of(narrow, outcome="interval").fit(), model_of(DATA).fit()
    assert_allclose([res.params, res.bse], [exact.params, exact.bse], rtol=1e-3)
    widths = np.diff(res.model.endog.bounds(), axis=0)[0][DATA.status]
    assert_allclose(res.llf, exact.llf + np.log(widths[widths > 0]).sum(), atol=1e-2)


def test_the_normal_tail_far_out():
    z = np.array([-40, -5, 5, 24.9, 25.1, 38, 60, 1e4])
    terms = np.empty((3, len(z)))
    point_terms(DISTRIBUTIONS["lognormal"].family, False, z, *terms)
    assert_allclose(terms[0], special.log_ndtr(-z), rtol=1e-13, atol=1e-15)
    assert_allclose(-terms[1], np.sqrt(2 / np.pi) / special.erfcx(z / np.sqrt(2)), 1e-12, 1e-300)
    assert_allclose(terms[2, 3:], 1 - z[3:] ** -2 + 6 * z[3:] ** -4, rtol=1e-6)


@pytest.mark.parametrize(
    ("dist", "low", "high", "expected"),
    [
        ("weibull", -np.inf, -900, -900),
        ("weibull", -901, -900, -900 + np.log(1 - 1 / np.e)),
        ("weibull", 8, 900, -np.exp(8)),
        ("loglogistic", 900, 901, -900 + np.log(1 - 1 / np.e)),
        ("lognormal", -np.inf, -60, special.log_ndtr(-60)),
        ("lognormal", 60, 61, special.log_ndtr(-60)),
    ],
)
def test_intervals_whose_probability_underflows(dist, low, high, expected):
    terms = interval_terms(DISTRIBUTIONS[dist].family, float(low), float(high))
    assert np.isfinite(terms).all() and terms[0] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_exog_has_a_column_for_each_parameter(form):
    X = np.random.default_rng(0).normal(size=(len(DATA), 2))
    res = AFTModel(Surv(DATA.time, DATA.status), form(X)).fit()
    assert res.model.exog_names == list(res.params.index)
    assert_allclose(
        res.model.exog @ res.params.to_numpy(), res.params.iloc[0] + X @ res.params.iloc[1:]
    )
