import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from arcsurv import Surv, metrics
from arcsurv.exceptions import ArcsurvError
from tests.metrics.simulated import study, true_curves

TIMES = [0.3, 0.6, 1.2]


def scores(y, eta, **options):
    return metrics.evaluate(y, eta, true_curves(eta), **options)


def test_without_ties_scikit_survival_agrees():
    peer = pytest.importorskip("sksurv.metrics")
    y, eta = study(1)
    theirs, curves = np.rec.fromarrays([y.event, y.stop]), true_curves(eta)
    brier = (theirs, theirs, curves.at(TIMES).to_numpy(), TIMES)
    aucs = peer.cumulative_dynamic_auc(theirs, theirs, eta, TIMES)[0]
    assert_allclose(metrics.brier_score(y, curves, TIMES), peer.brier_score(*brier)[1])
    assert_allclose(metrics.time_auc(y, eta, TIMES), aucs)
    assert_allclose(
        scores(y, eta, times=TIMES)[:4],
        [
            peer.concordance_index_censored(y.event, y.stop, eta)[0],
            peer.concordance_index_ipcw(theirs, theirs, eta)[0],
            peer.integrated_brier_score(*brier),
            aucs[1],
        ],
    )


def test_curves_and_their_table_score_alike_in_any_order_of_times():
    y, eta = study(2)
    curves, shuffled = true_curves(eta), [1.2, 0.3, 0.6]
    table = curves.at(shuffled)
    assert_allclose(metrics.time_auc(y, 1 - table, shuffled), metrics.time_auc(y, curves, shuffled))
    assert metrics.integrated_brier_score(y, table, shuffled) == pytest.approx(
        metrics.integrated_brier_score(y, curves, TIMES)
    )
    assert metrics.calibration(y, table[0.6], 0.6).slope == pytest.approx(
        metrics.calibration(y, curves, 0.6).slope
    )


def test_default_horizons():
    y, eta = study(3)
    result, events = scores(y, eta), y.stop[y.event]
    assert_allclose(result.attrs["times"], np.percentile(events, range(10, 100, 10)))
    cumhaz = true_curves(eta).cumhaz(np.median(events)).iloc[:, 0]
    expected = np.sqrt(np.mean((y.event - cumhaz) ** 2))
    assert_allclose([result["rmse"], metrics.rmse(y, true_curves(eta))], expected)
    some = ["rmse", "concordance"]
    assert scores(y, eta, scores=some).equals(result[some])


@given(st.integers(0, 10**6))
def test_whole_weights_are_repeated_rows_in_any_order(seed):
    (y, eta), rng = study(seed, 60), np.random.default_rng(seed)
    weights = rng.integers(1, 4, 60)
    rows = rng.permutation(np.repeat(np.arange(60), weights))
    options = {"times": TIMES[:2], "ties": "breslow"}
    assert_allclose(
        scores(y, eta, weights=weights, **options), scores(y[rows], eta[rows], **options)
    )


@given(st.integers(0, 10**6))
def test_splitting_follow_up_changes_no_score_but_rmse(seed):
    y, eta = study(seed, 60)
    cut = np.where(y.stop > 0.6, 0.6, y.stop / 2)  # many are cut at the horizon itself
    pieces = Surv(np.r_[0 * cut, cut], np.r_[cut, y.stop], np.r_[0 * y.event, y.event])
    whole, split = (
        scores(*case, times=[0.3, 0.6]) for case in [(y, eta), (pieces, np.tile(eta, 2))]
    )
    same = ["concordance", "uno", "brier", "auc", "calibration_slope"]
    assert_allclose(split[same], whole[same])
    assert np.isfinite(split).all()


def test_late_entry_and_censoring_do_not_bias_the_scores():
    rng = np.random.default_rng(4)
    eta = rng.normal(size=30_000)
    time, entry = rng.exponential(np.exp(-eta)), rng.uniform(-0.3, 1, len(eta)).clip(0)
    end, seen = entry + rng.uniform(0.1, 2, len(eta)), time > entry
    truncated = Surv(entry[seen], np.minimum(time, end)[seen], (time < end)[seen])
    names = ["brier", "auc", "calibration_slope", "predicted_over_observed"]
    complete = scores(Surv(time, time > 0), eta, times=TIMES)[names]
    assert_allclose(scores(truncated, eta[seen], times=TIMES)[names], complete, rtol=0.025)
    assert_allclose(complete[2:], 1, atol=0.02)


def test_a_curve_that_empties_before_others_enter_gives_no_weights():
    y, eta = Surv([0, 1, 1, 1], [0.5, 2, 2.5, 3], [1, 1, 1, 0]), np.array([0.0, 1, -1, 0])
    result = scores(y, eta)
    assert list(result.dropna().index) == ["concordance", "rmse", "calibration_slope"]
    assert np.isfinite(scores(y[1:], eta[1:])).all()
    with pytest.raises(ArcsurvError, match=r"latest horizon that can be scored is 0\.5,"):
        metrics.brier_score(y, true_curves(eta), 2)


def test_rmse_charges_a_row_only_from_its_entry():
    y, curves = Surv([0, 0.6, 2], [3, 3, 3], [1, 0, 1]), true_curves(np.zeros(3))
    assert metrics.rmse(y, curves, 1.5) == pytest.approx(np.sqrt((0.5**2 + 0.9**2) / 2))
    with pytest.raises(ArcsurvError, match="delayed entry"):
        metrics.rmse(y, curves.at(1.5), 1.5)


def test_rows_with_a_missing_value_are_left_out():
    y, eta = study(5)
    assert_allclose(scores(y, np.r_[np.nan, eta[1:]]), scores(y[1:], eta[1:]))


def test_subjects_who_outlive_the_training_data():
    y, eta = study(6)
    short = true_curves(eta, follow_up=0.75)
    result = metrics.evaluate(y, eta, short)
    assert np.isfinite(result).all()
    assert max(result.attrs["times"]) <= 0.75 < y.stop.max()
    assert 0 < metrics.brier_score(y, short, 0.75) < 0.25
    with pytest.raises(ArcsurvError, match=r"latest horizon that can be scored is 0\.75\."):
        metrics.evaluate(y, eta, short, times=[0.5, 0.8])


@pytest.mark.parametrize(
    "score",
    [
        metrics.brier_score,
        metrics.integrated_brier_score,
        metrics.time_auc,
        metrics.calibration,
        metrics.rmse,
        metrics.classification_accuracy,
    ],
)
def test_a_horizon_past_the_follow_up_names_the_latest(score):
    with pytest.raises(ArcsurvError, match=r"latest horizon that can be scored is 4\."):
        score(Surv([1, 2, 4], [1, 1, 0]), [0.2, 0.5, 0.9], 5)


@pytest.mark.parametrize(
    ("score", "predictions", "times", "message"),
    [
        (metrics.time_auc, [1, 2, 3], 0.5, "both an event by then and a survivor"),
        (metrics.brier_score, [0.5, 2, 0.5], 1, "probabilities"),
        (metrics.brier_score, [0.5] * 3, [1, 1.5], "2 times but 1 column"),
        (metrics.brier_score, [0.5] * 3, [], "empty"),
        (metrics.brier_score, [0.5] * 3, 2.5, "no row is under observation"),
        (metrics.brier_score, [[0.5, 0.4], [0.5, np.nan], [1, 1]], [1, 2], "some times only"),
        (metrics.brier_score, None, 1, "not None"),
        (metrics.rmse, [0.5] * 3, [1, 2], "one time"),
    ],
)
def test_bad_input(score, predictions, times, message):
    with pytest.raises(ArcsurvError, match=message):
        score(Surv([0, 0, 3], [1, 2, 4], [1, 0, 1]), predictions, times)


def test_a_constant_prediction_has_no_slope():
    result = scores(study(7)[0], np.full(200, 0.1))
    assert_allclose(result[["concordance", "auc", "calibration_slope"]], [0.5, 0.5, np.nan])


def test_a_perfect_ranking_has_no_finite_slope():
    survival = np.linspace(0.1, 0.9, 6)
    assert np.isnan(metrics.calibration(Surv(range(6), [1] * 6), survival, 2).slope)


def test_predictions_twice_too_extreme_have_half_the_slope():
    y, eta = study(8)
    slopes = [scores(y, k * eta)["calibration_slope"] for k in (1, 2)]
    assert slopes[0] == pytest.approx(2 * slopes[1])


def test_calibration_table_and_plot():
    y = Surv([1, 2, 3, 9, 1, 9, 9, 9, 1, 2], [1, 1, 1, 0, 1, 0, 0, 0, 0, 0])
    result = metrics.calibration(y, [0.3] * 4 + [0.8] * 4 + [1] * 2, 5, groups=50)
    table = pickle.loads(pickle.dumps(result)).table
    assert_allclose(table.iloc[:, :3], [[2, 0, np.nan], [4, 0.2, 0.25], [4, 0.7, 0.75]])
    assert_allclose(result.plot().get_lines()[0].get_xydata(), table[["predicted", "observed"]])


def test_a_table_from_curves_is_read_by_its_own_times():
    y, eta = study(1)
    curves = true_curves(eta)
    table, asked = curves.at(TIMES), [1.2, 0.3]
    assert_allclose(metrics.brier_score(y, table, asked), metrics.brier_score(y, curves, asked))
    assert metrics.calibration(y, curves.at(0.3)).time == 0.3
    for score in (metrics.rmse, metrics.classification_accuracy):
        assert score(y, curves.at(0.3)) == pytest.approx(score(y, curves, 0.3))
    for score in (metrics.brier_score, metrics.integrated_brier_score, metrics.time_auc):
        with pytest.raises(ArcsurvError, match=r"for time 0.3, 0.6, 1.2, not 0.9"):
            score(y, table, [0.3, 0.6, 0.9])
