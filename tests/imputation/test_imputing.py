"""missing="impute": what is imputed, from what, and that no outcome leaks into a score."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import arcsurv
from arcsurv import AFTModel, CauseSpecificModel, FineGrayModel, PLANNModel, RegCoxModel, Surv
from arcsurv.exceptions import ArcsurvError
from arcsurv.imputation import completed_frames
from tests.reference import table

LUNG = table("lung")


def cohort(n, seed=0, effect=1.0):
    """x and the factor g matter, and are missing mostly in those who die early."""
    rng = np.random.default_rng(seed)
    z, g = rng.normal(size=n), rng.integers(3, size=n)
    x = 0.5 * z + rng.normal(size=n)
    t = rng.exponential(size=n) * np.exp(-effect * (0.5 * x + np.array([0, 0.8, -0.6])[g]))
    c = rng.exponential(2, n)
    data = pd.DataFrame({"time": np.minimum(t, c), "status": t < c, "z": z, "x": x, "truth": x})
    data["g"] = np.array(list("abc"))[g]
    early = data.status & (data.time < data.time.median())
    for name in ("x", "g"):
        data[name] = data[name].mask(rng.random(n) < np.where(early, 0.6, 0.1))
    return data


def model_of(right, data, model=RegCoxModel, left="Surv(time, status)", **options):
    options = {"missing": "impute", "imputations": 3} | options
    return model.from_formula(f"{left} ~ {right}", data, **options)


def test_imputation_recovers_what_the_complete_cases_lose():
    data = cohort(6000)
    res = model_of("x + z + g", data, imputations=5).fit(lam=0)
    dropped = RegCoxModel.from_formula("Surv(time, status) ~ x + z + g", data).fit(lam=0)
    assert_allclose(res.params, [0.5, 0, 0.8, -0.6], atol=0.09)
    assert res.nobs == 6000
    assert 'missing="impute"' in str(dropped.summary())
    true = np.mean(np.exp(-0.3 * np.exp(0.5 * np.array([1.0]))))
    ours, theirs = (r.survival_curves({"x": 1, "z": 0, "g": "a"}).at(0.3) for r in (res, dropped))
    assert abs(ours.iloc[0, 0] - true) < 0.03 < 0.1 < theirs.iloc[0, 0] - true


def test_a_small_loss_of_events_is_not_remarked_on():
    res = RegCoxModel.from_formula("Surv(time, status) ~ wt_loss", LUNG).fit(lam=0)
    assert "impute" not in str(res.summary())


def test_only_missing_covariates_change_and_they_take_observed_values():
    data = cohort(200).assign(time=lambda d: d.time.mask(d.index < 3), w=[None] + [1] * 199)
    frame = model_of("ns(x, 2) + strata(g)", data, weights="w").frame
    assert (len(frame), frame.left_out.columns) == (197, {"time": 3, "w": 1})
    for each in completed_frames(frame, 0):
        filled, given = each.table[3:], data[3:]
        assert filled.x.isin(given.x.dropna()).all()
        assert_array_equal(filled.x[given.x.notna()], given.x.dropna())
        assert_array_equal(filled.g[given.g.notna()], given.g.dropna())
        encoded = frame.design.encode(filled)
        assert_allclose(each.X, encoded.X)
        assert_array_equal(each.strata, encoded.strata)
    assert data.x.hasnans


def test_the_seed_decides_and_the_workers_do_not():
    def params(**options):
        return model_of("x + g", cohort(150)).fit(lam=0, **options).params

    with pytest.importorskip("joblib").parallel_config("threading"):
        assert_array_equal(params(seed=1), params(seed=1, n_jobs=2))
    assert (params(seed=1) != params(seed=2)).all()


def test_an_auxiliary_variable_informs_the_imputation_and_stays_out_of_the_model():
    data = cohort(400)[["time", "status", "x", "truth"]]
    res = model_of(".", data, auxiliary=["truth"]).fit(lam=0)
    known = RegCoxModel.from_formula("Surv(time, status) ~ truth", data).fit(lam=0)
    assert_allclose(res.params, known.params, atol=0.01)
    assert res.fmi["x"] < 0.02


def test_the_rows_that_are_scored_know_nothing_of_their_outcomes():
    data = cohort(200)
    other = data.assign(time=data.time[::-1].to_numpy(), status=~data.status)
    frames = [model_of("x + z + g", each, auxiliary="truth").frame for each in (data, other)]
    assert_array_equal(frames[0].X, frames[1].X)


def test_a_fold_is_imputed_without_the_held_out_outcomes():
    data, folds = cohort(120), np.arange(120) % 2
    other = data.assign(time=data.time.where(folds == 0, data.time[::-1].to_numpy()))
    drawn = [completed_frames(model_of("x", d).frame.take(folds == 0), 0) for d in (data, other)]
    assert_array_equal(drawn[0][0].X, drawn[1][0].X)


def test_validation_finds_nothing_in_noise():
    rng = np.random.default_rng(0)
    X = np.where(rng.random((300, 4)) < 0.4, np.nan, rng.normal(size=(300, 4)))
    y = Surv(rng.exponential(size=300), np.ones(300))
    res = RegCoxModel(y, X, missing="impute", imputations=2).fit(lam=0)
    assert abs(res.validate(reps=15).corrected["concordance"] - 0.5) < 0.03


@pytest.mark.parametrize("model", [RegCoxModel, AFTModel])
def test_with_nothing_missing_a_penalised_fit_is_the_ordinary_one(model):
    options = {"penalty": "lasso", "lams": [0.1, 0.03, 0.01], "cv": 3}
    stacked = model_of("age + sex", LUNG, model).fit(**options)
    plain = model.from_formula("Surv(time, status) ~ age + sex", LUNG).fit(**options)
    assert_allclose(stacked.params, plain.params, atol=1e-6)
    assert_allclose(stacked.cv.table["mean"], plain.cv.table["mean"], rtol=1e-5)


def test_a_penalised_fit_is_optimal_for_the_mean_of_the_likelihoods():
    model = model_of("x + z + g", cohort(200))
    res = model.fit("lasso", lam=0.05)
    beta, models = res.params.to_numpy(), [fit.model for fit in res.fits]
    scale = np.vstack([each.exog for each in models]).std(axis=0)
    gradient = np.mean([each.score(beta) for each in models], axis=0) / scale / 200
    assert_allclose(gradient[beta != 0], 0.05 * np.sign(beta[beta != 0]), atol=1e-6)
    assert (abs(gradient) <= 0.05 + 1e-6).all()
    assert_allclose(model.fit_path("lasso", lams=[0.05]).params.iloc[0], beta, atol=1e-6)
    assert (res.debiased().fmi > 0).all()
    with pytest.raises(ArcsurvError, match="no standard errors"):
        res.conf_int()


def test_a_subjects_fixed_value_is_imputed_once():
    rows = arcsurv.split_follow_up(cohort(150), [0.2, 0.5, 1])
    frame = model_of("x + g", rows, left="Surv(start, time, status)", id=rows.index).frame
    filled = completed_frames(frame, 0)[0].table
    assert (filled.groupby(level=0)[["x", "g"]].nunique() == 1).all(axis=None)


CAUSES = "Surv(time, status * (1 + (z > 0)), censored=0)"


@pytest.mark.parametrize("lam", [0, 0.02])
@pytest.mark.parametrize(
    ("model", "right", "options"),
    [
        (RegCoxModel, "rcs(x, 3) + g", {}),
        (RegCoxModel, "x + tt(x, log(t))", {}),
        (AFTModel, "x + strata(g)", {"dist": "lognormal"}),
        (FineGrayModel, "x + g", {"left": CAUSES, "cause": 1}),
        (FineGrayModel, "x + strata(g)", {"left": CAUSES, "cause": 1}),
        (CauseSpecificModel, "x + g", {"left": CAUSES}),
    ],
)
def test_every_regression_imputes_summarises_and_is_saved(model, right, options, lam, tmp_path):
    data = cohort(150)
    res, new = model_of(right, data, model, **options).fit(lam=lam), data.dropna()
    cause = {"cause": 1} if "left" in options else {}
    res.save(tmp_path / "pooled.json")
    for again in (arcsurv.load(tmp_path / "pooled.json"), pickle.loads(pickle.dumps(res))):
        assert str(again.summary()) == str(res.summary())
        assert_allclose(again.evaluate(new, **cause), res.evaluate(new, **cause))
    assert f"Values imputed: x ({data.x.isna().sum()})" in " ".join(str(res.summary()).split())
    assert res.nobs == 150


@pytest.mark.parametrize(
    ("right", "change", "options", "message"),
    [
        ("x + v", {"v": np.nan}, {}, "v has no value in any row"),
        ("x", {"v": None}, {"auxiliary": ["v"]}, "v has no value in any row"),
        ("x + z + v", {"v": [1, 2, 3] + [None] * 597}, {}, "v has 3 values, too few"),
        ("x + factor(v)", {"v": range(600)}, {}, "600 columns.*the limit is 500"),
        ("x", {}, {"auxiliary": ["time"]}, "time is the outcome"),
        ("x", {}, {"auxiliary": ["tuth"]}, "no column 'tuth'"),
        ("x", {}, {"imputations": 1}, "at least 2"),
        ("x", {}, {"missing": "drop"}, 'need missing="impute"'),
        ("x", {}, {"model": PLANNModel}, "PLANNModel cannot pool"),
    ],
)
def test_what_cannot_be_imputed_is_refused(right, change, options, message):
    with pytest.raises(ArcsurvError, match=message):
        model_of(right, cohort(600).assign(**change), **options)


def test_effects_over_time_are_pooled_and_reported(tmp_path):
    formula = "Surv(time, status) ~ meal_cal + tt(meal_cal, log(t))"
    lung = arcsurv.datasets.load_lung()
    res = RegCoxModel.from_formula(formula, lung, missing="impute", imputations=2).fit(lam=0)
    at_one = res.time_effects([1]).iloc[0]  # where log(t) is 0
    assert_allclose(at_one[["lower", "upper"]], np.exp(res.conf_int().loc["meal_cal"]))
    res.report(tmp_path / "r.html", times=365)
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "Effects over time" in page and "Not available" not in page


def test_a_test_for_a_missing_value_that_is_imputed_is_refused():
    data = cohort(120)
    for right in ("x + is.na(x)", "x + z:np.isnan(x)", "x + strata(is.na(x))"):
        with pytest.raises(ArcsurvError, match=r"is\.na\(x\) would be false.*x_missing"):
            model_of(right, data)
    filled_by_formula = model_of("ifelse(is.na(x), 0, x) + is.na(x) + g", data)
    assert filled_by_formula.fit(lam=0).params.notna().all()
