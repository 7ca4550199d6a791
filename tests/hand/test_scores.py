"""Kaplan-Meier and the scores, on cases small enough for paper and pencil."""

import numpy as np
from numpy.testing import assert_allclose
from pytest import approx

from arcsurv import KaplanMeier, Surv, metrics


def test_curves_are_steps():
    curves = KaplanMeier(Surv([1, 2, 3, 4], [1, 1, 1, 1])).fit().curves
    assert_allclose(curves.at([0.5, 1, 1.5, 2]), [[1, 0.75, 0.75, 0.5]])


def test_greenwood_with_a_censoring_at_an_event_time():
    # At risk 6, 4, 1 with 1, 2, 1 events. The censoring at time 1 is still at risk then.
    fit = KaplanMeier(Surv([1, 1, 6, 6, 8, 9], [1, 0, 1, 1, 0, 1])).fit()
    life = fit.table()
    assert_allclose(life["survival"], [5 / 6, 5 / 12, 0])
    assert_allclose(life["se"], [5 / 6 * (1 / 30) ** 0.5, 5 / 12 * (1 / 30 + 2 / 8) ** 0.5, np.nan])
    after_1, after_6 = 5 * 5 / 6 + 2 * 5 / 12, 2 * 5 / 12  # areas up to time 8
    se = (after_1**2 / 30 + after_6**2 * 2 / 8) ** 0.5
    assert_allclose(fit.rmst(8).iloc[0, :2], [1 + after_1, se])


def test_a_curve_that_ends_on_one_half_has_the_middle_of_that_step_as_its_median():
    assert KaplanMeier(Surv([1, 2, 6, 8], [1, 1, 0, 0])).fit().curves.median().item() == 5


def test_a_row_is_not_at_risk_at_its_own_entry():
    # At time 2: rows 1 and 2, of weight 1 + 2. At time 4: rows 2 and 3, of weight 2 + 3.
    fit = KaplanMeier(Surv([0, 0, 2], [2, 5, 4], [1, 0, 1]), weights=[1, 2, 3]).fit()
    assert_allclose(fit.curves.at([2, 4]), [[2 / 3, 2 / 3 * 2 / 5]])
    assert fit.at_risk([0, 2, 3, 5, 6]).to_numpy().tolist() == [[3, 3, 5, 2, 0]]


def test_logrank():
    # Group a's share of those at risk is 1/2, 1/3, 1/2 and 0 at the four events.
    test = KaplanMeier(Surv([1, 2, 3, 4], [1, 1, 1, 1]), list("abab")).fit().logrank()
    assert_allclose(test.table, [[2, 4 / 3], [2, 8 / 3]])
    assert (test.statistic, test.df) == (approx((2 / 3) ** 2 / (1 / 4 + 2 / 9 + 1 / 4)), 1)


def test_concordance_with_an_event_and_a_censoring_at_one_time():
    # The first event wins two pairs of three. The second ties one, where G(2-) = 2/3.
    y, risk = Surv([1, 1, 2, 3], [1, 0, 1, 1]), [2, 3, 1, 1]
    assert metrics.concordance(y, risk).estimate == 2.5 / 4
    assert metrics.concordance(y, risk, kind="uno").estimate == approx((2 + 9 / 8) / (3 + 9 / 4))


def test_times_that_differ_by_rounding_are_no_pair():
    assert metrics.concordance(Surv([0.3, 0.1 + 0.2, 1], [1, 1, 1]), [1, 2, 0]).estimate == 1


def test_scores_at_a_horizon():
    # By time 2.5 the first row weighs 1/4, the second nothing, and the others 3/8 each.
    y, survival = Surv([1, 2, 3, 4], [1, 0, 1, 1]), np.array([0.2, 0.5, 0.1, 0.8])
    assert metrics.brier_score(y, survival, 2.5) == approx(0.04 / 4 + 3 / 8 * (0.81 + 0.04))
    assert metrics.classification_accuracy(y, survival, 2.5) == approx(5 / 8)
    assert metrics.time_auc(y, -survival, 2.5) == approx(1 / 2)
    assert metrics.calibration(y, survival, 2.5).predicted_over_observed == approx(0.6 / 0.25)
    assert metrics.rmse(y, np.exp([-1, -1, -3, 0]), 2.5) == approx((6 / 4) ** 0.5)


def test_the_day_on_which_everyone_is_censored_can_be_scored():
    y = Surv([10, 30, 30, 30], [1, 1, 0, 0])
    assert metrics.brier_score(y, [0.1, 0.4, 0.7, 1], 30) == approx((0.01 + 0.16 + 0.09) / 4)


def test_scores_with_delayed_entry():
    # The event at 1 has one peer and weighs 1/2. The three at risk at 2.5 share the rest.
    y = Surv([0, 0, 2, 2, 3], [1, 5, 4, 5, 5], [1, 0, 1, 0, 0])
    survival = [0.2, 0.9, 0.1, 0.5, 0.7]
    assert metrics.brier_score(y, survival, 2.5) == approx(0.04 / 2 + (0.01 + 0.81 + 0.25) / 6)
    assert metrics.time_auc(y, 1 - np.array(survival), 2.5) == approx(2 / 3)
    assert metrics.calibration(y, survival, 2.5).predicted == approx(0.8 / 2 + 1.5 / 6)
