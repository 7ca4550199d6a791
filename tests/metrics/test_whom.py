"""Scores know whom they score: from when, on which rows, and at which horizon."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from arcsurv import AFTModel, RegCoxModel, Surv, compare_models, datasets, metrics
from arcsurv.exceptions import ArcsurvError
from arcsurv.metrics.subjects import looks_split
from arcsurv.selection import make_folds, resample
from tests.metrics.simulated import study, true_curves

LABS = "Surv(start, stop, status) ~ age + log(bili) + albumin"
VISITS = datasets.load_pbcseq().reset_index()
YEARS_5 = 1826.25


def cox(formula, data, **settings):
    return RegCoxModel.from_formula(formula, data, **settings).fit(lam=0)


def one_row_each(visits):
    by_subject = visits.groupby("id")
    ends = {name: by_subject[name].transform("max") for name in ("stop", "status")}
    return visits.assign(**ends)[visits["start"] == 0]


@pytest.fixture(scope="module")
def late_entrants():
    rng = np.random.default_rng(0)
    eta = rng.normal(-1, 0.5, 30_000)
    time = rng.exponential(np.exp(-eta))
    alive = time > 2
    y = Surv(np.full(alive.sum(), 2), np.minimum(time[alive], 3), time[alive] < 3)
    return y, eta[alive]


def test_late_entrants_are_scored_from_their_entry(late_entrants):
    y, eta = late_entrants
    risk, scores = (
        -np.expm1(-0.4 * np.exp(eta)),
        metrics.evaluate(y, eta, true_curves(eta), times=2.4),
    )
    assert scores["predicted_over_observed"] == pytest.approx(1, abs=0.04)
    assert scores["brier"] == pytest.approx(np.mean(((y.stop <= 2.4) - risk) ** 2), rel=1e-3)
    assert "free of events at time 2." in repr(scores)


def test_a_table_for_late_entrants_is_taken_from_their_entry_or_refused(late_entrants):
    y, curves = late_entrants[0], true_curves(late_entrants[1])
    expected = metrics.brier_score(y, curves, 2.4)
    for table in curves.at([2, 2.4]), curves.given(2).at(2.4), curves.given(2).at(2.4).to_numpy():
        assert metrics.brier_score(y, table, 2.4) == pytest.approx(expected)
    with pytest.raises(ArcsurvError, match=r"curves\.given\(2\)\.at"):
        metrics.calibration(y, curves.at(2.4))


def test_age_as_the_time_scale():
    rng = np.random.default_rng(1)
    x, entry = rng.normal(size=8000), rng.integers(40, 80, 8000)
    death = entry + rng.exponential(25 * np.exp(-0.5 * x))
    data = pd.DataFrame({"x": x, "entry": entry, "exit": np.minimum(death, entry + 10)})
    data = data.assign(died=death < entry + 10)
    res = cox("Surv(entry, exit, died) ~ x", data)
    scores = res.evaluate(data[data["entry"] >= 65], [72])
    assert_allclose(scores[["calibration_slope", "predicted_over_observed"]], 1, atol=0.15)


@pytest.mark.parametrize("right", ["", " + log(chol)"])
def test_a_subject_is_scored_once_from_its_first_row_over_its_whole_follow_up(right):
    res, first = cox(LABS + right, VISITS, id="id"), one_row_each(VISITS)
    expected = res.evaluate(first, [YEARS_5])
    scores = res.evaluate(VISITS.sample(frac=1, random_state=0), [YEARS_5])
    assert_allclose(scores, expected)
    assert_allclose(res.evaluate(None, [YEARS_5]), expected)
    unknown = first["chol"].isna() & bool(right)
    counts = [scores.attrs[key] for key in ("n", "n_left_out", "events_left_out")]
    assert counts == [312 - unknown.sum(), unknown.sum(), first["status"][unknown].sum()]
    y, curves = Surv(*(VISITS[c] for c in ("start", "stop", "status"))), res.survival_curves(VISITS)
    assert metrics.brier_score(y, curves, YEARS_5, id=VISITS["id"]) == pytest.approx(
        scores["brier"]
    )
    assert_allclose(*(res.assess(d, YEARS_5).table.iloc[:, 2:] for d in (VISITS, first)), 1e-3)


def test_later_values_never_inform_a_forecast():
    res = cox(LABS, VISITS, id="id")
    changed = VISITS.assign(bili=VISITS["bili"].where(VISITS["start"] == 0, 1.0))
    assert res.evaluate(changed).equals(res.evaluate(VISITS))


def test_recurrent_events_are_scored_to_the_first():
    y = Surv([0, 1, 2, 0, 2], [1, 2, 9, 2, 9], [0, 1, 1, 0, 0])
    survival, ids = [0.3, 0, 0, 0.9, 0], list("aaabb")
    assert metrics.brier_score(y, survival, 3, id=ids) == pytest.approx((0.09 + 0.01) / 2)
    with pytest.raises(ArcsurvError, match="overlap"):
        metrics.brier_score(y, survival, 3, id=list("aaaab"))


@pytest.mark.parametrize("rows", [VISITS, VISITS.sample(frac=1, random_state=0), VISITS[:40]])
@pytest.mark.parametrize("right", ["", " + log(chol)"])
def test_split_rows_without_an_id_are_refused(rows, right):
    res = cox(LABS + right, VISITS)
    y = Surv(rows["start"], rows["stop"], rows["status"])
    for score in (
        lambda: res.evaluate(rows),
        lambda: res.assess(rows, 1000),
        lambda: res.validate(2),
        lambda: compare_models({"a": res}, rows, cv=2),
        lambda: compare_models({"a": res}, rows, refit=False),
        lambda: metrics.time_auc(y, res.predict(rows), 1000),
        lambda: metrics.calibration(y, res.survival_curves(rows), 1000),
    ):
        with pytest.raises(ArcsurvError, match="id="):
            score()


@pytest.mark.parametrize("seed", range(40))
def test_rounded_entries_do_not_look_split_but_pieces_on_the_age_scale_do(seed):
    rng = np.random.default_rng(seed)
    n, digits = [30, 300, 3000][seed % 3], seed % 2
    entry = rng.uniform(50, 80, n).round(digits)
    years = np.minimum(rng.exponential(8, n).round(digits) + 1, rng.choice([1, 5, 50]))
    for rows in np.arange(n), entry.argsort(), (entry + years).argsort():
        assert not looks_split(Surv(entry, entry + years, years < 5)[rows])
    edges = np.column_stack([entry, entry + years / 2, entry + years])
    assert looks_split(Surv(edges[:, :2].ravel(), edges[:, 1:].ravel(), np.zeros(2 * n)))


def test_a_subject_stays_in_one_fold_and_one_resample_and_each_copy_is_scored():
    res, rng = cox(LABS, VISITS, id="id"), np.random.default_rng(0)
    frame = res.model.frame
    assert pd.Series(make_folds(frame, 5, rng)).groupby(frame.subject).nunique().max() == 1
    drawn = resample(frame, rng)
    copies = pd.Series(np.bincount(drawn.positions, minlength=len(frame))).groupby(frame.subject)
    assert copies.nunique().max() == 1 and copies.first().sum() == 312
    repeated = one_row_each(VISITS).iloc[np.arange(312).repeat(copies.first())]
    assert_allclose(res.scores_on(drawn), res.evaluate(repeated.assign(id=range(312))))
    with pytest.raises(ArcsurvError, match="splits a subject"):
        make_folds(frame, np.arange(len(frame)) % 5, rng)


def test_subjects_are_compared_once_even_if_models_miss_different_visits():
    fits = {"labs": cox(LABS, VISITS, id="id"), "more": cox(LABS + " + chol", VISITS, id="id")}
    folds, first = VISITS["id"] % 2, one_row_each(VISITS).dropna(subset="chol")
    comparison = compare_models(fits, VISITS, cv=folds, times=[YEARS_5])
    refitted = cox(LABS, VISITS[folds == 1].dropna(subset="chol"), id="id")
    expected = refitted.evaluate(first[first["id"] % 2 == 0], [YEARS_5])
    assert_allclose(comparison.scores.loc["labs", 0, 0], expected[["concordance", "brier"]])
    assert comparison.nobs == len(first)


def test_a_table_from_at_is_survival_and_one_minus_it_is_risk():
    y, eta = study(0)
    curves, half = true_curves(eta), np.arange(200) % 2 == 0
    auc, c = metrics.time_auc(y, eta, 0.6), metrics.concordance(y, eta).estimate
    for table in curves.at([0.6]), curves.at([1.2, 0.6]), curves.at([1.2, 0.6])[0.6]:
        for given in table, 1 - table, -table, (1 - table).to_numpy().reshape(200, -1)[:, -1]:
            assert metrics.time_auc(y, given, 0.6) == pytest.approx(auc)
        part = metrics.time_auc(y[half], eta[half], 0.6)
        assert [metrics.time_auc(y[half], t[half], 0.6) for t in (table, 1 - table)] == [part] * 2
    assert metrics.time_auc(y, curves.cumhaz([0.06]), 0.06) == metrics.time_auc(y, eta, 0.06)
    assert metrics.concordance(y, curves.at([0.6])).estimate == pytest.approx(c)
    with pytest.raises(ArcsurvError, match="still survival or now risks"):
        metrics.time_auc(y, curves.at([0.6]) ** 1.5, 0.6)


def test_a_slope_at_a_horizon_ends_there():
    y, eta = study(1)
    later = Surv(np.where(y.stop > 0.6, 3.6 - y.stop, y.stop), y.event)  # reversed after 0.6
    curves = true_curves(eta)
    ended = Surv(np.minimum(y.stop, 0.6), y.event & (y.stop <= 0.6))
    expected = RegCoxModel(ended, eta[:, None]).fit(lam=0).params.item()
    assert metrics.calibration(later, curves, 0.6).slope == pytest.approx(expected)
    scores = metrics.evaluate(later, eta, curves, times=[0.3, 0.6, 0.9])
    assert scores["calibration_slope"] == pytest.approx(expected)


def test_a_true_model_has_a_slope_of_one_although_its_hazards_are_not_proportional():
    rng = np.random.default_rng(0)
    x, end = rng.normal(size=12_000), rng.exponential(4, 12_000)
    time = np.exp(x + rng.normal(size=len(x)))
    y = Surv(np.minimum(time, end), time < end)
    res = AFTModel(y, x[:, None], dist="lognormal").fit()
    slopes = [res.evaluate(None, times)["calibration_slope"] for times in (None, [0.2], [3])]
    assert_allclose(slopes, 1, atol=0.05)
    assert metrics.calibration(y, res.survival_curves().at(3)).slope == pytest.approx(slopes[2])


def test_what_is_printed_says_its_rows_and_horizons():
    lung = datasets.load_lung()
    res = cox("Surv(time, status) ~ sex + meal_cal", lung)
    used, deaths = lung.dropna(subset="meal_cal"), lung["status"] == lung["status"].max()
    lost = deaths.sum() - deaths[used.index].sum()
    times, fits = [100, 300, 500], {"sex": cox("Surv(time, status) ~ sex", lung), "food": res}
    for text in map(
        repr,
        [
            res.evaluate(lung, times).round(2),
            res.validate(2, times=times).round(2),
            compare_models(fits, lung, cv=2, times=times),
            compare_models(fits, lung, refit=False, times=times),
        ],
    ):
        assert f"n= 181, number of events= {deaths[used.index].sum()}" in text
        assert "47 observations" in text and f"{lost} events" in text and "meal_cal (47)" in text
        assert "from time 100 to 500: brier" in text
    assert "At time 300: auc" in repr(res.evaluate(lung, times))
    assert "was refitted" in repr(compare_models(fits, lung, cv=2))
    assert "not refitted" in repr(compare_models(fits, lung, refit=False))
    y = Surv(lung["time"], lung["status"])
    assert "47 observations" in repr(metrics.calibration(y, res.survival_curves(lung), 300))
    assert "47 observations" in repr(metrics.concordance(y, res.predict(lung)))


@pytest.mark.parametrize(
    ("status", "options", "message"),
    [
        ({"censored": 0}, {}, "causes 1, 2.*cause="),
        ({"censored": 0}, {"cause": 3}, "cause 3 does not occur"),
        (None, {"cause": 1}, "has no causes"),
    ],
)
def test_a_cause_and_its_outcome_must_fit(status, options, message):
    y = Surv([1, 2, 3], [1, 2, 0], **status) if status else Surv([1, 2, 3], [1, 1, 0])
    with pytest.raises(ArcsurvError, match=message):
        metrics.brier_score(y, [0.5] * 3, 2, **options)


def test_scores_for_a_cause_on_paper():
    # By time 3.5 the first two rows weigh 1/5, the third nothing, and the others 3/10 each.
    y, risk = Surv([1, 2, 2.5, 3, 4], [1, 2, 0, 1, 0], censored=0), [0.8, 0.5, 0.9, 0.4, 0.1]
    brier = (0.2**2 + 0.5**2) / 5 + 0.3 * (0.6**2 + 0.1**2)
    assert metrics.brier_score(y, risk, 3.5, cause=1) == pytest.approx(brier)
    assert metrics.time_auc(y, risk, 3.5, cause=1) == pytest.approx(1 - 0.3 * 0.2 / 0.25)
    calibration = metrics.calibration(y, risk, 3.5, cause=1, groups=1)
    assert_allclose([calibration.observed, calibration.table["observed"].item()], 0.5)
    assert metrics.concordance(y, risk, cause=1).estimate == pytest.approx(4 / 6)
