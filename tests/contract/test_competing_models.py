"""The promises of test_models.py, for regressions whose outcome has causes."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal
from scipy import sparse

import arcsurv
from arcsurv import CauseSpecificModel, FineGrayModel, Surv, metrics
from arcsurv.datasets import load_pbc
from arcsurv.exceptions import ArcsurvError

TUNED = {"penalty": "enet", "cv": 3, "lams": [0.1, 0.03, 0.01]}
MODELS = {
    "cause-specific": (CauseSpecificModel, {}, {}),
    "penalised cause-specific": (CauseSpecificModel, {}, TUNED),
    "fine-gray": (FineGrayModel, {"cause": "death"}, {}),
    "penalised fine-gray": (FineGrayModel, {"cause": "death"}, TUNED),
}
OUTCOME = "Surv(time, status, censored='alive') ~ "
TERMS, PLAIN = "ns(age, df = 2) + log(bili) + sex + albumin", "bili + age"
DATA = load_pbc(raw=True).rename(index="patient-{}".format)
DATA["status"] = DATA["status"].map({0: "alive", 1: "transplant", 2: "death"})
TRAIN, TEST = DATA.drop(DATA.index[::4]), DATA[::4]
TIMES = [500, 1500, 3000]


@pytest.fixture(params=MODELS)
def name(request):
    return request.param


def fit(name, terms=TERMS, data=TRAIN, **more):
    kind, settings, options = MODELS[name]
    return kind.from_formula(OUTCOME + terms, data, **settings, **more).fit(**options)


fitted = cache(fit)


@pytest.fixture
def res(name):
    return fitted(name)


def outputs(res, data=TEST):
    risks = res.incidence_curves(data, cause="death").at(TIMES)
    return risks.assign(score=res.predict(data, cause="death"))


@pytest.mark.parametrize("matrix", [np.asarray, sparse.csr_array])
def test_arrays_give_the_formulas_fit(name, matrix):
    kind, settings, options = MODELS[name]
    X, new = (matrix(rows[["bili", "age"]].to_numpy(float)) for rows in (TRAIN, TEST))
    res = kind(Surv(TRAIN.time, TRAIN.status, censored="alive"), X, **settings).fit(**options)
    assert_allclose(outputs(res, new), outputs(fitted(name, PLAIN)), rtol=1e-4)


def test_a_columns_origin_and_unit_do_not_matter(name):
    moved = DATA.assign(age=DATA.age + 1e7, bili=DATA.bili * 2.0**-30)
    res, expected = fit(name, PLAIN, moved.loc[TRAIN.index]), fitted(name, PLAIN)
    assert_allclose(outputs(res, moved.loc[TEST.index])[TIMES], outputs(expected)[TIMES], atol=1e-4)
    if "penalised" not in name:
        limits = res.incidence_curves(moved.loc[TEST.index], "death").conf_int(TIMES)
        assert_allclose(limits, expected.incidence_curves(TEST, "death").conf_int(TIMES), atol=1e-6)


def test_a_rows_prediction_depends_on_that_row_alone(res):
    rows, expected = TEST.index[[7, 2, 2, 30]], outputs(res)
    shuffled = TEST.loc[rows, TEST.columns[::-1]].drop(columns=["time", "status"])
    assert_frame_equal(outputs(res, shuffled), expected.loc[rows])
    assert outputs(res, TEST.head(0)).shape == (0, 4)
    assert_frame_equal(outputs(res, None), outputs(res, TRAIN))
    with pytest.raises(ArcsurvError, match="unheard"):
        outputs(res, TEST.assign(sex="unheard"))


def test_missing_values_are_counted_in_a_fit_and_give_nan_in_new_data(name, res):
    lacking = np.arange(len(TEST)) % 5 == 1
    holed, expected = TEST.assign(age=TEST.age.mask(lacking)), outputs(res)
    expected[lacking] = np.nan
    assert_frame_equal(outputs(res, holed), expected)
    assert outputs(res, holed[lacking]).isna().all(axis=None)
    more = fit(name, data=pd.concat([holed[lacking], TRAIN]))
    assert_frame_equal(outputs(more), outputs(res))
    assert "21 observations deleted" in str(more.summary())


def test_risks_never_fall_and_their_summaries_are_the_curves(res):
    curves, end = res.incidence_curves(TEST, "death"), TRAIN.time.max()
    risk = curves.at(np.arange(end + 1)).to_numpy()
    assert (risk[:, 0] == 0).all() and (np.diff(risk) >= 0).all() and (risk <= 1).all()
    assert curves.at(end + 1).isna().all(axis=None)
    assert_allclose(3000 - curves.rmst(3000), risk[:, :3000].sum(axis=1))
    assert_array_equal(curves.median(), np.where(risk[:, -1] > 0.5, (risk > 0.5).argmax(1), np.nan))
    assert outputs(res).corr("spearman").loc["score", 1500] > 0.95


def test_scores_are_those_of_the_cause(res):
    y = Surv(TEST.time, TEST.status, censored="alive")
    scores, curves = res.evaluate(TEST, TIMES, "death"), res.incidence_curves(TEST, "death")
    c = metrics.concordance(y, res.predict(TEST, cause="death"), cause="death").estimate
    assert scores["concordance"] == pytest.approx(c) and c > 0.75
    assert scores["brier"] == pytest.approx(metrics.integrated_brier_score(y, curves, TIMES))
    assert abs(scores["predicted_over_observed"] - 1) < 0.25
    table = res.validate(reps=2, cause="death")
    assert_allclose(table["corrected"], table["apparent"] - table["optimism"], equal_nan=False)
    assert res.assess(TEST, 1500, cause="death").table["estimate"].notna().all()


@pytest.mark.parametrize("refit", [False, True])
def test_models_are_compared_on_the_cause(refit):
    fits = {name: fitted(name) for name in ("cause-specific", "fine-gray")}
    options = {"cv": 3} if refit else {}
    table = arcsurv.compare_models(fits, DATA, cause="death", refit=refit, **options).table
    assert len(table) and np.isfinite(table.select_dtypes("number")).any(axis=None)


def test_weights_strata_and_offsets_count(name):
    plain = outputs(fitted(name, PLAIN))[1500]
    early = TRAIN.assign(weight=np.where(TRAIN.time < 1000, 5, 1))
    assert (outputs(fit(name, PLAIN, early, weights="weight"))[1500] - plain).mean() > 0.15
    for terms in (" + strata(sex)", " + offset(albumin)"):
        assert (outputs(fit(name, PLAIN + terms))[1500] - plain).abs().max() > 0.02


@pytest.mark.parametrize("penalty", ["lasso", "ridge", "ken", "group", "adaptive", "oscar"])
@pytest.mark.parametrize("name", ["cause-specific", "fine-gray"])
def test_every_penalty_tends_to_the_unpenalised_fit(name, penalty):
    res = fitted(name, PLAIN)
    assert_allclose(res.model.fit(penalty, lam=1e-9).params, res.params, atol=1e-4)
    assert (res.model.fit(penalty, lam=0.05).params.abs().sum() < res.params.abs().sum()).all()


def test_tables_plots_and_reports_keep_the_users_text(name, tmp_path):
    res = fit(name, "`<b>50%_k` + age", TRAIN.rename(columns={"bili": "<b>50%_k"}))
    assert "&lt;b&gt;50%_k" in res.summary().as_html() and "<b>50" not in res.summary().as_html()
    assert "coef" in res.tidy() and res.plot() is not None
    assert res.incidence_curves(cause="death").plot().get_ylabel().endswith("incidence of death")
    if "penalised" not in name:
        res.report(tmp_path / "report.html", times=1500)
        page = (tmp_path / "report.html").read_text()
        assert "Not available" not in page and "<b>50" not in page


def test_pickled_and_saved_results_answer_the_same(name, res, tmp_path):
    path = tmp_path / "model.json"
    res.save(path)
    loaded = arcsurv.load(path)
    for copy in (loaded, pickle.loads(pickle.dumps(res))):
        assert_frame_equal(outputs(copy), outputs(res), rtol=1e-12)
        assert_series_equal(copy.evaluate(TEST, cause="death"), res.evaluate(TEST, cause="death"))
        assert str(copy.summary()) == str(res.summary())
    assert "patient-" not in path.read_text()
    loaded.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == path.read_text()
    with pytest.raises(
        ArcsurvError, match="penalised" if "penalised" in name else "intervals=True"
    ):
        loaded.incidence_curves(TEST, "death").conf_int(TIMES)
    if "penalised" not in name:
        res.save(path, intervals=True)
        curves = (each.incidence_curves(TEST, "death") for each in (arcsurv.load(path), res))
        assert_allclose(*(each.conf_int(TIMES) for each in curves))
