import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose

from arcsurv import AFTModel, CauseSpecificModel, FineGrayModel, RegCoxModel, Surv, metrics
from arcsurv.curves.base import log_cumhaz
from arcsurv.exceptions import ArcsurvError, ArcsurvWarning
from arcsurv.linalg.in_memory import InMemoryMatrix
from arcsurv.metrics.evaluation import Plan
from arcsurv.selection import make_folds, resample
from arcsurv.validation import refit_resamples
from tests.cox.fits import LUNG, fit, lung_fit, simulated
from tests.reference import table

ROWS = ["concordance", "calibration_slope", "brier"]


def test_it_equals_a_plain_loop_over_resamples():
    res, data = lung_fit(), table("lung")
    times, optimisms = [100, 200, 400], []
    found = res.validate(4, seed=5, times=times)
    for seed in np.random.SeedSequence(5).spawn(4):
        rows = data.iloc[resample(res.model.frame, np.random.default_rng(seed)).positions]
        refit = fit(LUNG, rows)
        optimisms.append(refit.evaluate(rows, times)[ROWS] - refit.evaluate(data, times)[ROWS])
    assert list(found.index) == ROWS
    assert_allclose(found["apparent"], res.evaluate(data, times)[ROWS])
    assert_allclose(res.validate(1)["apparent"][:2], [res.concordance, 1])
    assert_allclose(found["optimism"], np.mean(optimisms, axis=0))
    assert_allclose(found["corrected"], found["apparent"] - found["optimism"])


def test_the_seed_alone_decides():
    once = lung_fit().validate(4)
    with parallel_config(backend="threading"):
        assert lung_fit().validate(4, n_jobs=2).equals(once)
    assert not lung_fit().validate(4, seed=1).equals(once)


def test_each_resample_chooses_its_own_lambda():
    res = RegCoxModel.from_formula(LUNG, table("lung")).fit(cv=3)
    assert len({res.lam, *res.bootstrap(3).lams}) == 4


@pytest.mark.parametrize("labelled", ["table", "fitted rows"])
def test_given_folds_follow_their_rows_into_a_resample(labelled):
    model = RegCoxModel.from_formula(LUNG, table("lung"))
    folds, lams = np.arange(228) % 3, [0.1, 0.01]
    res = model.fit(cv=folds if labelled == "table" else folds[model.frame.positions], lams=lams)
    (refit,) = refit_resamples(res, lambda refit: refit, 1, 0, 1, False).answers
    rows = refit.model.frame.positions.repeat(refit.model.frame.counts)
    direct = RegCoxModel.from_formula(LUNG, table("lung").iloc[rows]).fit(cv=folds[rows], lams=lams)
    assert_allclose(refit.cv.table, direct.cv.table)


def test_failed_resamples_are_counted():
    data = simulated(0, 30).assign(status=[1] + [0] * 29, time=range(1, 31))
    res = fit("Surv(time, status) ~ x0", data, "ridge", 0.1)
    seeds = np.random.SeedSequence(0).spawn(12)
    eventless = sum(
        0 not in resample(res.model.frame, np.random.default_rng(s)).positions for s in seeds
    )
    with pytest.warns(ArcsurvWarning, match=f"{eventless} of 12 resamples failed.*no event"):
        assert res.validate(12).attrs["failed"] == eventless


def test_no_answer_is_given_when_all_fail():
    def refuse(_):
        raise ArcsurvError("No good.")

    with pytest.raises(ArcsurvError, match=r"All 2 resamples failed.*No good"):
        refit_resamples(lung_fit(), refuse, 2, 0, 1, False)


def test_resamples_with_no_finite_maximum_are_counted():
    data = simulated(0, 30).assign(rare=[1, 1] + [0] * 28, time=[1, 99, *range(2, 30)], status=1)
    with pytest.warns(ArcsurvWarning, match="no finite maximum"):
        assert fit("Surv(time, status) ~ rare", data).bootstrap(12).unconverged > 0


def test_noise_is_corrected_to_a_half():
    scores = []
    for seed in range(12):
        model = RegCoxModel.from_formula(
            "Surv(time, status) ~ .", simulated(seed, 150, np.zeros(20))
        )
        res = model.fit(cv=3, lams=[1, 0.1, 0.03])
        scores.append(res.validate(4, seed).loc["concordance", "corrected"])
    assert abs(np.mean(scores) - 0.5) < 0.03


def test_more_columns_than_events_are_cross_validated():
    data, times = simulated(0, 60, np.r_[1, 1, np.zeros(68)]), [0.3]
    res = fit("Surv(time, status) ~ .", data, "ridge", 0.5)
    found = res.validate(10, seed=3, times=times)
    folds = make_folds(res.model.frame, 10, np.random.default_rng(3))
    refits = [fit("Surv(time, status) ~ .", data[folds != k], "ridge", 0.5) for k in range(10)]
    risk = pd.concat(f.predict(data[folds == k]) for k, f in enumerate(refits)).sort_index()
    survival = pd.concat(
        f.survival_curves(data[folds == k]).at(times) for k, f in enumerate(refits)
    ).sort_index()
    y = Surv(data["time"], data["status"])
    expected = [
        metrics.concordance(y, risk, strata=folds).estimate,
        metrics.calibration(y, survival, strata=folds).slope,
        metrics.brier_score(y, survival, 0.3),
    ]
    assert_allclose(found["corrected"], expected, rtol=1e-4)
    assert_allclose(found["corrected"], found["apparent"] - found["optimism"])
    assert "nested cross-validation" in repr(found) and "70 columns" in found._repr_html_()
    assert lung_fit().validate(2).attrs["method"] == "bootstrap"


def awkward(seed, n=90):
    """Tied times, two causes, weights, strata, clusters and a heavy-tailed column."""
    rng, data = np.random.default_rng(seed), simulated(seed, n)
    return data.assign(
        time=np.ceil(data["time"].rank() / 3),
        entry=lambda d: d["time"] * (np.arange(n) % 3 == 0) / 2.7,
        cause=data["status"] * rng.integers(1, 3, n),
        wild=rng.standard_cauchy(n),
        weight=rng.uniform(0.5, 2, n),
        site=np.arange(n) % 2,
        family=np.arange(n) // 2,
    )


SINGLE, CAUSES = "Surv(time, status) ~ x0 + x1 + wild", "Surv(time, cause, censored=0) ~ x0 + wild"


@pytest.mark.parametrize("options", [{"lam": 0}, {"penalty": "enet", "cv": 3}], ids=["plain", "cv"])
@pytest.mark.parametrize(
    ("kind", "formula", "settings"),
    [
        (RegCoxModel, SINGLE + " + strata(site)", {"weights": "weight"}),
        (RegCoxModel, SINGLE.replace("time,", "entry, time,") + " + cluster(family)", {}),
        (AFTModel, SINGLE, {"weights": "weight"}),
        (FineGrayModel, CAUSES, {"cause": 1}),
        (CauseSpecificModel, CAUSES, {}),
    ],
)
def test_counted_rows_are_validated_as_repeated_ones(kind, formula, settings, options):
    data = awkward(1)
    model = kind.from_formula(formula, data, **settings)
    res, frame = model.fit(**options).for_cause(1 if "cause" in formula else None), model.frame
    assert res.takes_copies
    plan, optimisms = Plan.for_sample(res.sample_of(frame), None, ROWS), []
    for seed in np.random.SeedSequence(0).spawn(2):
        drawn = resample(frame, np.random.default_rng(seed))
        cold = kind.from_frame(drawn, **model.settings).fit(**options).for_cause(res.cause)
        optimisms.append(plan.values(cold.sample_of(drawn)) - plan.values(cold.sample_of(frame)))
    assert_allclose(res.validate(2)["optimism"], np.nanmean(optimisms, axis=0), atol=1e-6)


def test_a_penalty_that_counts_rows_gets_repeated_ones():
    res = fit(LUNG, table("lung"), "adaptive", 0.02)
    (refit,) = refit_resamples(res, lambda refit: refit, 1, 0, 1, False).answers
    assert refit.nobs == res.nobs


def test_a_resample_stops_its_cross_validation_once_the_score_has_turned():
    res = RegCoxModel.from_formula(LUNG, table("lung")).fit(cv=3)
    drawn = resample(res.model.frame, np.random.default_rng(1))
    warm, cold = res.refit(drawn), RegCoxModel.from_frame(drawn).fit(cv=3)
    assert warm.lam == cold.lam and len(warm.cv.table) < len(cold.cv.table)


def test_an_unpenalised_resample_takes_one_hessian(monkeypatch):
    res, hessians = fit("Surv(time, status) ~ .", simulated(0, 3000, np.full(60, 0.05))), []
    hessian = InMemoryMatrix.hessian
    monkeypatch.setattr(
        InMemoryMatrix, "hessian", lambda *a, **k: hessians.append(1) or hessian(*a, **k)
    )
    drawn = resample(res.model.frame, np.random.default_rng(0))
    warm = res.refit(drawn)
    assert len(hessians) == 1
    cold = RegCoxModel.from_frame(drawn).fit(lam=0)
    assert_allclose([warm.params, warm.bse], [cold.params, cold.bse], atol=1e-10)


def test_the_smallest_predicted_hazard_has_a_finite_logarithm():
    logs = log_cumhaz(np.array([0, 5e-324, 1.7e308, np.inf]))
    assert np.isfinite(logs).all() and (np.diff(logs) > 0).all()


def test_a_wide_fold_chooses_the_lambda_of_a_separate_fit():
    data = simulated(0, 200, np.r_[np.full(30, 0.3), np.zeros(220)])
    res = RegCoxModel.from_formula("Surv(time, status) ~ .", data).fit(cv=3)
    fold = res.model.frame.take(np.arange(200) % 10 > 0)
    warm, cold = res.refit(fold), RegCoxModel.from_frame(fold).fit(cv=3)
    assert warm.lam == cold.lam
    assert_allclose(warm.params, cold.params, atol=1e-6)
