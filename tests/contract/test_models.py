"""What every model promises, whatever it is inside."""

import os
import pickle
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal
from scipy import sparse

import arcsurv
from arcsurv import Surv, metrics
from arcsurv.datasets import load_veteran
from arcsurv.exceptions import ArcsurvError

MODELS = {
    "cox": ("RegCoxModel", {"lam": 0}),
    # Few lambdas: neighbours on the default grid can tie within the solver's tolerance.
    "penalised cox": ("RegCoxModel", {"cv": 3, "lams": [0.3, 0.1, 0.03, 0.01]}),
    "aft": ("AFTModel", {}),
    "penalised aft": ("AFTModel", {"penalty": "enet", "cv": 3, "lams": [0.3, 0.1, 0.03, 0.01]}),
    "plann": ("PLANNModel", {"hidden": 2, "decay": [0.4, 0.8], "starts": 2, "tol": 1e-13}),
    "coxboost": ("CoxBoostModel", {"cv": 3}),
    "boostci": ("BoostCIModel", {"steps": 30}),
    "forest": ("SurvivalForestModel", {"trees": 10, "min_leaf": 8}),
}
SETTINGS = {"aft": {"dist": "loglogistic"}}
FORMULA = "Surv(time, status) ~ ns(karno, df = 2) + log(diagtime) + age + celltype"
PLAIN = "Surv(time, status) ~ karno + age"
DATA = load_veteran().rename(index="patient-{}".format)
TRAIN, TEST = DATA.drop(DATA.index[::4]), DATA[::4]
TIMES = [10, 30, 90, 200]


@pytest.fixture(params=MODELS)
def name(request):
    if request.param == "forest":
        pytest.importorskip("sksurv")
    return request.param


def fit(name, formula=FORMULA, data=TRAIN, **settings):
    kind, options = MODELS[name]
    settings |= SETTINGS.get(name, {})
    return getattr(arcsurv, kind).from_formula(formula, data, **settings).fit(seed=0, **options)


fitted = cache(fit)


@pytest.fixture
def res(name):
    return fitted(name)


def outputs(res, data=TEST):
    """The score and the curve of each row, side by side."""
    return res.survival_curves(data).at(TIMES).assign(score=res.predict(data))


def test_r_and_python_spellings_and_both_engines_agree(name):
    in_r = fit(name, "Surv(time, status == 1) ~ I(karno^2) + factor(trt) * age")
    in_python = fit(name, "Surv(time, status) ~ I(karno**2) + C(trt) * age", engine="patsy")
    assert_frame_equal(outputs(in_r), outputs(in_python))


@pytest.mark.parametrize("matrix", [np.asarray, sparse.csr_array])
def test_arrays_give_the_formulas_fit(name, matrix):
    kind, options = MODELS[name]
    X, new = (matrix(rows[["karno", "age"]].to_numpy(float)) for rows in (TRAIN, TEST))
    model = getattr(arcsurv, kind)(Surv(TRAIN.time, TRAIN.status), X, **SETTINGS.get(name, {}))
    res = model.fit(seed=0, **options)
    assert_allclose(outputs(res, new), outputs(fitted(name, PLAIN)), rtol=1e-4, atol=1e-6)


def test_the_same_seed_gives_the_same_fit_and_the_data_is_untouched(name, res):
    data = TRAIN.copy()
    assert_frame_equal(outputs(fit(name, data=data)), outputs(res), check_exact=True)
    assert_frame_equal(data, TRAIN)


def test_a_columns_origin_and_unit_do_not_matter(name):
    moved = DATA.assign(age=DATA.age + 1e7, karno=DATA.karno * 2.0**-30)
    curves = fit(name, PLAIN, moved.loc[TRAIN.index]).survival_curves(moved.loc[TEST.index])
    assert_allclose(
        curves.at(TIMES), fitted(name, PLAIN).survival_curves(TEST).at(TIMES), atol=1e-4
    )


def test_a_rows_prediction_depends_on_that_row_alone(res):
    expected = outputs(res)
    rows = TEST.index[[7, 2, 2, 30]]
    shuffled = TEST.loc[rows, TEST.columns[::-1]].drop(columns=["time", "status"])
    assert_frame_equal(outputs(res, shuffled.assign(extra="text")), expected.loc[rows])
    assert_frame_equal(outputs(res, TEST.tail(1)), expected.tail(1))
    assert outputs(res, TEST.head(0)).shape == (0, expected.shape[1])
    assert_frame_equal(outputs(res, None), outputs(res, TRAIN))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (TEST.drop(columns="age"), "age"),
        (TEST.assign(celltype="unheard"), "unheard"),
        (TEST.assign(diagtime=0), "diagtime"),
    ],
    ids=["absent", "unseen", "infinite"],
)
def test_bad_new_data_is_named(res, data, message):
    for method in res.predict, res.survival_curves, res.evaluate:
        with pytest.raises(ArcsurvError, match=message):
            method(data)


def test_a_missing_value_in_new_data_gives_nan_in_its_place(res):
    missing = np.arange(len(TEST)) % 5 == 1
    holed = TEST.assign(age=TEST.age.mask(missing))
    expected = outputs(res)
    expected[missing] = np.nan
    assert_frame_equal(outputs(res, holed), expected)
    assert_array_equal(res.survival_curves(holed).rmst(100).isna(), missing)
    assert outputs(res, holed[missing]).isna().all(axis=None)
    assert_series_equal(res.evaluate(holed), res.evaluate(TEST[~missing]))


def test_rows_with_missing_values_are_dropped_and_counted(name):
    holed = pd.concat([TEST.head(3).assign(age=np.nan), TRAIN, TEST.tail(4).assign(time=np.nan)])
    res = fit(name, PLAIN, holed)
    assert_frame_equal(outputs(res, None), outputs(fitted(name, PLAIN), TRAIN))
    assert (res.nobs, res.n_events) == (len(TRAIN), TRAIN.status.sum())
    assert "7 observations deleted" in str(res.summary())
    with pytest.raises(ArcsurvError, match="age"):
        fit(name, PLAIN, holed, missing="raise")


def test_curves_never_rise_and_end_with_the_follow_up(res):
    curves, end = res.survival_curves(TEST), TRAIN.time.max()
    survival = curves.at(np.linspace(0, end, 500)).to_numpy()
    assert (survival[:, 0] == 1).all() and (survival >= 0).all()
    assert (np.diff(survival) <= 0).all()
    assert curves.at(end + 1).isna().all(axis=None)
    if isinstance(res.model, arcsurv.AFTModel):  # a distribution goes on falling
        assert (curves.at(2 * end, extend=True) < survival[:, -1:]).all(axis=None)
    else:
        assert_allclose(curves.at(2 * end, extend=True), survival[:, -1:])
    assert_allclose(np.exp(-curves.cumhaz(TIMES)), curves.at(TIMES))


def test_medians_and_restricted_means_are_the_curves(res):
    curves = res.survival_curves(TEST)
    assert_allclose(curves.rmst(100), 100 * curves.at(np.arange(0.05, 100, 0.1)).mean(axis=1), 1e-4)
    medians = curves.median().to_numpy()
    assert (np.diag(curves.at(0.999 * medians)) >= 0.5 - 1e-8).all()
    assert (np.diag(curves.at(1.001 * medians)) <= 0.5 + 1e-8).all()


def test_a_higher_score_is_a_worse_outlook(res):
    assert res.predict(TEST).corr(res.survival_curves(TEST).rmst(300), "spearman") < -0.9


def test_evaluate_is_the_metrics_of_the_predictions(res):
    y, scores = Surv(TEST.time, TEST.status), res.evaluate(TEST, times=TIMES)
    assert list(scores.index) == [
        *("concordance", "uno", "brier", "auc", "rmse"),
        *("calibration_slope", "predicted_over_observed"),
    ]
    assert np.isfinite(scores).all() and scores["concordance"] > 0.6
    assert scores["concordance"] == pytest.approx(
        metrics.concordance(y, res.predict(TEST)).estimate
    )
    brier = metrics.integrated_brier_score(y, res.survival_curves(TEST), TIMES)
    assert scores["brier"] == pytest.approx(brier)


def test_validate_corrects_for_optimism(res):
    table = res.validate(reps=3)
    assert list(table.index) == ["concordance", "calibration_slope", "brier"]
    assert_allclose(table["corrected"], table["apparent"] - table["optimism"], equal_nan=False)
    assert table["apparent"]["concordance"] == pytest.approx(res.evaluate(TRAIN)["concordance"])


def test_ties_and_time_zero(name):
    data = TRAIN.assign(time=TRAIN.time // 50)
    if "aft" in name:
        with pytest.raises(ArcsurvError, match=r"time is 0 .*patient-"):
            fit(name, PLAIN, data)
        return
    survival = fit(name, PLAIN, data).survival_curves().at(0)
    assert survival.to_numpy().mean() == pytest.approx(
        1 - data.status[data.time == 0].sum() / len(data), abs=0.06
    )


def test_weights_count(name):
    short = TRAIN.assign(weight=np.where(TRAIN.time < 60, 5, 1))
    survival = fit(name, PLAIN, short, weights="weight").survival_curves(TEST).at(60)
    unweighted = fitted(name, PLAIN).survival_curves(TEST).at(60)
    assert (unweighted - survival).to_numpy().mean() > 0.15


def test_strata_count_and_an_unseen_one_is_named(name):
    # An accelerated failure time model's strata have their own scales, but not their own levels.
    res = fit(name, PLAIN + " + strata(celltype)" + " + celltype" * ("aft" in name))
    worse, better = (
        res.survival_curves(TEST.assign(celltype=c)).at(90) for c in ("adeno", "large")
    )
    assert (better - worse).to_numpy().mean() > 0.02
    late = res.survival_curves(TEST).at(300)[300]  # past the follow-up of adeno alone
    assert_array_equal(late.isna(), TEST.celltype == "adeno")
    with pytest.raises(ArcsurvError, match="unheard"):
        res.survival_curves(TEST.assign(celltype="unheard"))


@pytest.mark.parametrize(
    ("formula", "refusal"),
    [("Surv(entry, time, status) ~ karno + age", "entry"), (PLAIN + " + offset(trt)", "offset")],
)
def test_entry_and_offsets_are_respected_or_refused(name, formula, refusal):
    data = DATA.assign(entry=0.8 * DATA.time)
    try:
        res = fit(name, formula, data.loc[TRAIN.index])
    except ArcsurvError as error:
        assert refusal in str(error) and "cox" not in name
    else:
        change = res.survival_curves(TEST).at(TIMES) - fitted(name, PLAIN).survival_curves(TEST).at(
            TIMES
        )
        assert change.abs().max(axis=None) > 0.1


def test_a_summary_keeps_the_users_text_as_text(name):
    data = TRAIN.rename(columns={"karno": "<b>50%_k"})
    summary = fit(name, "Surv(time, status) ~ `<b>50%_k` + age", data).summary()
    assert "<b>50%_k" in summary.as_text() and f"n= {len(TRAIN)}" in summary.as_text()
    assert "&lt;b&gt;50%_k" in summary.as_html() and "<b>50" not in summary.as_html()
    assert r"50\%\_k" in summary.as_latex()


def test_models_and_results_pickle(name, res):
    copy = pickle.loads(pickle.dumps(res))
    assert_frame_equal(outputs(copy), outputs(res), check_exact=True)
    assert str(copy.summary()) == str(res.summary())
    refitted = pickle.loads(pickle.dumps(res.model)).fit(seed=0, **MODELS[name][1])
    assert_frame_equal(outputs(refitted), outputs(res))


def test_save_and_load(name, res, tmp_path):
    path = tmp_path / "model.json"
    if name == "forest":
        with pytest.raises(ArcsurvError, match="pickle"):
            res.save(path)
        assert not path.exists()
        return
    res.save(path)
    loaded = arcsurv.load(path)
    assert_frame_equal(outputs(loaded), outputs(res), rtol=1e-12)
    assert_series_equal(loaded.evaluate(TEST), res.evaluate(TEST))
    assert str(loaded.summary()) == str(res.summary())
    assert "patient-" not in path.read_text()
    for method in loaded.predict, loaded.validate:
        with pytest.raises(ArcsurvError, match="training rows"):
            method()
    loaded.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == path.read_text()


def test_saved_models_predict_the_same_in_a_new_process(tmp_path):
    names = [name for name in MODELS if name != "forest"]
    for name in names:
        fitted(name).save(tmp_path / name)
    script = (
        "import sys, arcsurv\n"
        "for path in sys.argv[1:]:\n"
        "    print(*arcsurv.load(path).predict(arcsurv.datasets.load_veteran()))"
    )
    paths = [os.fspath(tmp_path / name) for name in names]
    printed = subprocess.check_output([sys.executable, "-c", script, *paths], text=True)
    assert_allclose(
        np.loadtxt(printed.splitlines()), [fitted(name).predict(DATA) for name in names]
    )
