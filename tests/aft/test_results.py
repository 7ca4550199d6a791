"""Curves, tests, plots and files of a fitted model."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import integrate, optimize, stats

import arcsurv
from arcsurv import AFTModel, KaplanMeier, Surv
from arcsurv.aft.turnbull import turnbull
from arcsurv.exceptions import ArcsurvError
from tests.aft.oracle import DISTS, OUTCOMES, derivative, model_of, simulate, time_distribution

DATA = simulate()
NEW, TIMES = DATA[:3], np.array([0, 0.5, 10, 60, 1000])


def distribution_of(res, theta):
    location = theta[0] + NEW.filter(like="x").to_numpy() @ theta[1:5] + NEW["shift"].to_numpy()
    scale = np.exp(theta[5:])[res.model.frame.strata[:3]] if len(theta) > 5 else np.ones(3)
    return time_distribution(res.dist, location[:, None], scale[:, None])


@pytest.fixture(params=DISTS, scope="module")
def res(request):
    more = " + offset(shift)" + " + strata(group)" * (request.param != "exponential")
    return model_of(DATA, request.param, more=more).fit()


def theta_of(res):
    return res.summary().tables[0]["coef"].to_numpy()


def test_curves_are_the_distribution_and_extend_on_request(res):
    curves, expected = res.survival_curves(NEW), distribution_of(res, theta_of(res))
    assert_allclose(curves.at(TIMES, extend=True), expected.sf(TIMES), rtol=1e-9)
    assert curves.at(TIMES).isna().any().tolist() == [False] * 4 + [True]
    assert_allclose(curves.median(), expected.median()[:, 0])
    assert_allclose(res.quantile(NEW, [1e-6, 0.9999]), expected.ppf([1e-6, 0.9999]))
    for tau in 0, 5, 1e5:
        area = integrate.quad_vec(expected.sf, 0, tau, points=[1, 30, 1000])[0] if tau else 0
        assert_allclose(curves.rmst(tau, extend=True).to_frame(), area, rtol=1e-7)


def test_a_median_past_the_follow_up_is_left_to_quantile(res):
    lucky = NEW.assign(x0=3)
    assert res.survival_curves(lucky).median().isna().all()
    assert (res.quantile(lucky) > DATA.time.max()).all()
    assert res.quantile(NEW.assign(x0=[2, np.nan, 2])).isna().tolist() == [False, True, False]


def test_a_curves_limits_cross_at_the_quantiles_limits(res):
    """Both come from the variance of z, at the quantile."""
    time, (low, high) = res.quantile(NEW, 0.3), res.quantile_conf_int(NEW, 0.3)
    theta = theta_of(res)
    lower, upper = (np.diag(limit) for limit in res.survival_curves(NEW).conf_int(time))
    assert_allclose(lower, distribution_of(res, theta).sf(high.to_numpy()[:, None])[:, 0])
    assert_allclose(upper, distribution_of(res, theta).sf(low.to_numpy()[:, None])[:, 0])


def test_limits_given_survival_so_far(res):
    def cumhaz(theta):
        return -np.diff(distribution_of(res, theta).logsf([5, 12]))[:, 0]

    theta = theta_of(res)
    gradient, covariance = derivative(cumhaz, theta), np.linalg.inv(-res.model.hessian(theta))
    se = np.sqrt(np.diag(gradient @ covariance @ gradient.T))
    lower, _ = res.survival_curves(NEW, given=5).conf_int(12)
    assert_allclose(lower[12], np.exp(-cumhaz(theta) - stats.norm.ppf(0.975) * se), rtol=1e-6)


def test_a_saved_model_keeps_its_limits(res, tmp_path):
    res.save(tmp_path / "model.json")
    loaded = arcsurv.load(tmp_path / "model.json")
    assert str(loaded.summary()) == str(res.summary())
    assert_allclose(loaded.quantile_conf_int(NEW), res.quantile_conf_int(NEW), rtol=1e-12)
    assert_allclose(*(fit.survival_curves(NEW).conf_int(TIMES) for fit in (loaded, res)))


def test_an_interval_censored_fit_is_saved_and_reported(tmp_path):
    res = model_of(DATA, outcome="interval").fit()
    res.save(tmp_path / "model.json")
    summary = str(arcsurv.load(tmp_path / "model.json").summary())
    assert summary == str(res.summary()) and f"{(DATA.left == 0).sum()} left-censored" in summary
    res.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Fitted and observed survival" in page and "Not available" not in page


def test_later_edits_of_new_data_change_no_curve():
    X = DATA.filter(like="x").to_numpy()
    res, new = AFTModel(Surv(DATA.time, DATA.status), X).fit(), X[:3].copy()
    curves = res.survival_curves(new)
    new *= 2
    assert_allclose(curves.conf_int(10), res.survival_curves(X[:3]).conf_int(10))


def test_nested_models_include_the_exponential_and_a_common_scale():
    weibull, exponential = model_of(DATA).fit(), model_of(DATA, "exponential").fit()
    statistic, _, df = weibull.compare_lr_test(exponential)
    assert (statistic, df) == (pytest.approx(2 * (weibull.llf - exponential.llf)), 1)
    assert model_of(DATA, more=" + strata(group)").fit().compare_lr_test(weibull).df_diff == 2
    with pytest.raises(ArcsurvError, match="distribution"):
        model_of(DATA, "lognormal").fit().compare_lr_test(exponential)
    with pytest.raises(ArcsurvError, match="times"):
        weibull.compare_lr_test(model_of(DATA.assign(time=2 * DATA.time), "exponential").fit())


@pytest.mark.parametrize("dist", DISTS[:3])
def test_the_true_distribution_has_the_best_aic(dist):
    data = simulate(3000, dist=dist)
    table = model_of(data).fit().compare_distributions()
    assert table.index[0] == dist and table["df"].to_dict()["exponential"] == 5
    assert table["aic"].iloc[0] == model_of(data, dist).fit().aic


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_a_true_model_follows_the_observed_curves(outcome):
    data = simulate(6000)
    data["entry"] = np.random.default_rng(1).uniform(-3, 25, len(data)).clip(0)
    data = data[data.entry < data.time] if outcome == "late" else data
    lines = model_of(data, outcome=outcome).fit().plot_fit(by="x0").lines
    assert len(lines) == 6
    for steps, curve in zip(lines[::2], lines[1::2]):
        observed, fitted = (np.interp([8, 16, 32], *line.get_data()) for line in (steps, curve))
        assert_allclose(observed, fitted, atol=0.05)


def test_the_plot_of_the_fit_has_a_panel_for_each_distribution():
    res = model_of(DATA, more=" + strata(group)").fit()
    panels = res.plot_fit(dist="all").axes
    assert [ax.get_title("left").split(",")[0] for ax in panels] == [
        *("Weibull", "Log-normal", "Log-logistic")
    ]
    times, survival = panels[0].lines[0].get_data()
    km = KaplanMeier.from_formula("Surv(time, status) ~ group", DATA).fit()
    assert_allclose(survival, km.curves.at(times).iloc[0])
    with pytest.raises(ArcsurvError, match="variables: x0"):
        res.plot_fit(by="absent")


def test_turnbulls_curve_maximises_the_likelihood():
    low, high = np.array([0, 1, 2, 0, 3, 2.0]), np.array([2, 3, 2, 1, np.inf, 3])
    weights, support = np.array([1, 2, 1, 1, 2, 1.0]), np.array([1, 2, 3, 9])
    covers = ((support > low[:, None]) & (support <= high[:, None])) | (
        (low == high)[:, None] & (support == high[:, None])
    )
    best = optimize.minimize(
        lambda logs: np.exp(logs).sum() * weights.sum() - weights @ np.log(covers @ np.exp(logs)),
        np.zeros(4),
    )
    times, survival = turnbull(low, high, weights)
    assert_allclose([times, survival], [support[:3], 1 - np.exp(best.x).cumsum()[:3]], atol=1e-4)


def test_residual_plots():
    res = model_of(DATA).fit()
    drawn = res.plot_residuals("martingale", "x1").lines[0].get_xydata()
    assert_frame_equal(pd.DataFrame(drawn), pd.DataFrame(np.c_[DATA.x1, res.residuals()]))
    assert_allclose(
        res.plot_residuals("dfbeta", "x2").lines[0].get_ydata(), res.residuals("dfbeta")["x2"]
    )
