import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import arcsurv
from arcsurv import KaplanMeier, Surv
from arcsurv.exceptions import ArcsurvError
from tests.metrics.simulated import messy, study
from tests.reference import table


@pytest.fixture(scope="module")
def veteran():
    return table("veteran")


@pytest.fixture(scope="module")
def fit(veteran):
    return KaplanMeier.from_formula("Surv(time, status) ~ trt", veteran).fit()


def assert_same(one, other, tau):
    assert_allclose(one.tidy(tau=tau).iloc[:, 1:], other.tidy(tau=tau).iloc[:, 1:], atol=1e-9)
    assert_allclose(one.table().iloc[:, 1:], other.table().iloc[:, 1:], atol=1e-9)
    assert one.logrank().statistic == pytest.approx(other.logrank().statistic)


@given(st.integers(0, 10**6))
def test_whole_weights_are_repeated_rows_in_any_order(seed):
    y, _, weights, groups = messy(seed)
    counts = np.ceil(weights).astype(int)
    rows = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(y)), counts))
    repeated = KaplanMeier(y[rows], groups[rows]).fit()
    assert_same(KaplanMeier(y, groups, weights=counts).fit(), repeated, 4)


@given(st.integers(0, 10**6), st.booleans())
def test_splitting_follow_up_changes_nothing(seed, sampled):
    y, _, weights, groups = messy(seed)
    cut, subject = (y.start + y.stop) / 2, np.arange(len(y))
    pieces = Surv(np.r_[y.start, cut], np.r_[cut, y.stop], np.r_[0 * y.event, y.event])
    extra = {"weights": weights, "cluster": subject} if sampled else {}
    split = KaplanMeier(pieces, np.tile(groups, 2), **{k: np.tile(v, 2) for k, v in extra.items()})
    assert_same(KaplanMeier(y, groups, **extra).fit(), split.fit(), 4)


def test_robust_errors_equal_a_numerical_jackknife():
    y, eta = study(0, 30)
    weights = np.random.default_rng(0).uniform(50, 150, 30)

    def estimates(w):
        fit = KaplanMeier(y, eta > 0, weights=w).fit()
        return np.append(fit.curves.rmst(0.5), np.diff(fit.logrank().table.iloc[0]))

    influence = [
        (estimates(weights * (1 + step)) - estimates(weights * (1 - step))) / 2e-5
        for step in 1e-5 * np.eye(30)
    ]
    se, fit = np.linalg.norm(influence, axis=0), KaplanMeier(y, eta > 0, weights=weights).fit()
    assert_allclose(fit.rmst(0.5)["rmst_se"], se[:2], rtol=1e-6)
    assert fit.logrank().statistic == pytest.approx((estimates(weights)[2] / se[2]) ** 2, 1e-6)


def test_strata_in_the_formula_stratify_the_test(veteran):
    fit = KaplanMeier.from_formula("Surv(time, status) ~ strata(trt) + celltype", veteran).fit()
    plain = KaplanMeier.from_formula("Surv(time, status) ~ celltype", veteran).fit()
    assert len(fit.curves) == 8
    pd.testing.assert_frame_equal(fit.logrank().table, plain.logrank(strata=veteran["trt"]).table)
    assert fit.logrank().df == 3


def test_a_group_that_never_meets_the_others_adds_no_degree_of_freedom():
    y = Surv([2, 3, 4, 5, 1], [1, 1, 1, 1, 0])
    fit = KaplanMeier(y, list("ababc")).fit()
    two = KaplanMeier(y[:4], list("abab")).fit().logrank()
    assert (fit.logrank().statistic, fit.logrank().df) == (pytest.approx(two.statistic), 1)
    assert_allclose(fit.tidy(tau=1).iloc[2], [1, 0, np.nan, np.nan, np.nan, 1, 0])
    apart = KaplanMeier(Surv([0, 2], [1, 3], [1, 1]), list("ab")).fit().logrank()
    assert (apart.statistic, apart.df, apart.pvalue) == (0, 0, 1)


def test_an_event_at_time_zero():
    fit = KaplanMeier(Surv([0, 1, 2, 3], [1, 1, 1, 1])).fit()
    assert_allclose([fit.curves.at(0).iloc[0, 0], fit.curves.rmst(3).item()], [0.75, 1.5])


def test_the_summary_says_how_the_data_was_read():
    lung = table("lung")
    text = str(KaplanMeier.from_formula("Surv(time, status) ~ ph_ecog", lung).fit().summary())
    assert "n= 227, number of events= 164" in text
    assert "coded 1/2" in text
    assert "1 observation deleted" in text


def test_it_predicts_like_any_model(fit, veteran):
    new = pd.DataFrame({"trt": [2, None, 1]}, list("xyz"))
    by_group = fit.curves.at([30, 90]).to_numpy()
    assert_allclose(fit.survival_curves(new).at([30, 90]), [by_group[1], [np.nan] * 2, by_group[0]])
    means = fit.curves.rmst(999).to_numpy()
    assert_allclose(fit.predict(new), [-means[1], np.nan, -means[0]])
    y = Surv(veteran["time"], veteran["status"])
    expected = arcsurv.metrics.concordance(y, -veteran["trt"]).estimate
    assert fit.evaluate(veteran)["concordance"] == pytest.approx(expected)


def test_saved_and_pickled_results_report_the_same(fit, tmp_path):
    fit.save(tmp_path / "km.json")
    loaded = arcsurv.load(tmp_path / "km.json")
    for copy in (loaded, pickle.loads(pickle.dumps(fit))):
        assert str(copy.summary()) == str(fit.summary())
        assert copy.table().equals(fit.table())
        assert len(copy.plot().get_lines()) == 2
    with pytest.raises(ArcsurvError, match="training rows"):
        loaded.at_risk([0])


def test_the_plot_has_the_numbers_at_risk(fit, veteran):
    ax = fit.plot(times=[0, 100, 400])
    counts = [
        [f"trt={arm}", *(str((rows["time"] >= time).sum()) for time in (0, 100, 400))]
        for arm, rows in veteran.groupby("trt")
    ]
    assert [text.get_text() for text in ax.texts] == ["Number at risk", *counts[0], *counts[1]]
    assert ax.get_legend().get_title().get_text() == "Log-rank p = 0.93"
    ax.figure.canvas.draw()
    assert ax.texts[-1].get_window_extent().y0 >= 0


def test_labels_stay_text_in_a_plot():
    groups = pd.Series([r"$\nonsense$", "b", "b"], name="_arm")
    ax = KaplanMeier(Surv([1, 2, 3], [1, 1, 0]), groups).fit().plot()
    ax.figure.canvas.draw()  # fails if the label is read as mathematics
    assert len(ax.get_legend().get_texts()) == 2


def test_bad_input(fit):
    with pytest.raises(ArcsurvError, match="two groups"):
        KaplanMeier(Surv([1, 2], [1, 1])).fit().logrank()
    with pytest.raises(ArcsurvError, match="Surv"):
        KaplanMeier([1, 2], [1, 1])
    with pytest.raises(ArcsurvError, match="2 values for 137 rows"):
        fit.logrank(strata=[1, 2])
    with pytest.raises(ArcsurvError, match="missing in row 0"):
        fit.logrank(strata=[None] + [1] * 136)
    with pytest.raises(ArcsurvError, match="alpha"):
        fit.summary(alpha=95)
    with pytest.raises(ArcsurvError, match="at_risk"):
        fit.plot(at_risk="no")


@pytest.mark.parametrize("extra", [{}, {"weights": [0.5] * 4}, {"cluster": range(4)}])
def test_a_curve_at_zero_has_no_limits_under_either_variance(extra):
    # S is 3/4, 1/2, 1/4, 0, and both variances of log S are 1/12, 1/4, 3/4: no upper limit falls.
    fit = KaplanMeier(Surv([1, 2, 3, 4], [1, 1, 1, 1]), **extra).fit()
    lower = np.array([3, 2, 1]) / 4 * np.exp(-1.959964 * np.sqrt([1 / 12, 1 / 4, 3 / 4]))
    assert_allclose(fit.table()["lower"], [*lower, np.nan], rtol=1e-6)
    assert_allclose(fit.table()["upper"], [1, 1, 1, np.nan])
    assert_allclose(fit.tidy().loc["all", "median":], [2.5, 1, np.nan])


def test_the_upper_limit_of_the_median_is_the_first_crossing():
    # 40 of 50 die, and then 1 of 2, which adds so much variance that the upper limit rises.
    y = Surv([1, 2, 3, 4], [1, 0, 1, 0])
    fit = KaplanMeier(y, weights=[40, 8, 1, 1]).fit()
    upper = np.array([1 / 5, 1 / 10]) * np.exp(1.959964 * np.sqrt([2 / 25, 2 / 25 + 1 / 2]))
    assert_allclose(fit.table()["upper"], upper, rtol=1e-6)
    assert upper[0] < upper[1] < 0.5
    assert fit.tidy().loc["all", "median_upper"] == 1


def test_with_no_event_survival_is_one():
    fit = KaplanMeier(Surv([1, 2, 3, 4], [0, 0, 0, 0]), list("aabb")).fit()
    assert_allclose([fit.curves.at(2), *fit.curves.conf_int(2), 1 + fit.nelson_aalen(2)], 1)
    assert fit.curves.median().isna().all() and fit.logrank().pvalue == 1
    assert_allclose(fit.rmst(2)[["rmst", "rmst_se"]], [[2, 0]] * 2)
    assert len(fit.table()) == 0 and fit.table([1])["survival"].tolist() == [1, 1]
    assert "events= 0" in str(fit.summary()) and len(fit.plot().get_lines()) == 2


def test_a_weight_of_zero_is_not_a_missing_value():
    fit = KaplanMeier(Surv([1, 2, 3, np.nan], [1, 1, 0, 1]), weights=[0, 1, 1, 1]).fit()
    assert "1 observation deleted due to missingness" in str(fit.summary())
    assert "1 observation left out for a weight of 0" in str(fit.summary())
