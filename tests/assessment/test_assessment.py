import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from arcsurv import KaplanMeier, RegCoxModel, compare_models, datasets
from arcsurv.exceptions import ArcsurvError

LUNG = datasets.load_lung()
FORMULA = "Surv(time, status) ~ age + sex"


def cohort(seed, n, log_hazard):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    time, end = rng.exponential(np.exp(-log_hazard(x))), rng.uniform(0, 3, n)
    return pd.DataFrame({"x": x, "time": np.minimum(time, end), "status": time < end})


def by_score(assessment):
    return assessment.table.set_index("score")[["estimate", "lower", "upper"]]


@pytest.fixture(scope="module")
def res():
    return RegCoxModel.from_formula(FORMULA, LUNG).fit(lam=0)


@pytest.fixture(scope="module")
def linear():
    return RegCoxModel.from_formula("Surv(time, status) ~ x", cohort(0, 5000, lambda x: x)).fit(
        lam=0
    )


def test_the_smooth_curve_and_its_index_find_a_known_miscalibration(linear):
    def bent(x):
        return 0.4 * x + 0.15 * np.logaddexp(0, 2 * x) - 0.5

    assessed = linear.assess(cohort(1, 20_000, bent), 1)
    x = norm.ppf(np.linspace(0.0005, 0.9995, 1000))
    predicted = 1 - linear.survival_curves(pd.DataFrame({"x": x})).at(1)[1].to_numpy()
    true, curve = -np.expm1(-np.exp(bent(x))), assessed.calibration_curve()
    assert_allclose(curve["observed"], np.interp(curve["predicted"], predicted, true), atol=0.03)
    _, lower, upper = by_score(assessed).loc["ici"]
    assert lower < np.abs(predicted - true).mean() < upper < lower + 0.02


def test_the_index_of_a_calibrated_model_may_be_zero(linear):
    rows = [
        by_score(linear.assess(cohort(s, 500, lambda x: x), 1)).loc["ici"] for s in range(1, 21)
    ]
    estimate, lower, upper = np.transpose(rows)
    assert (lower < estimate).all() and (estimate < upper).all() and np.mean(lower == 0) >= 0.8


def test_the_seed_moves_only_the_limits_of_the_index(res):
    tables = [by_score(res.assess(LUNG, 300, seed=seed)) for seed in (0, 0, 1)]
    assert tables[0].equals(tables[1])
    assert list(tables[0].compare(tables[2]).index) == ["ici"]


def test_copies_in_a_cluster_add_no_precision():
    data = LUNG.assign(patient=range(len(LUNG)))
    res = RegCoxModel.from_formula(FORMULA + " + cluster(patient)", data, ties="breslow").fit(lam=0)
    once, twice = (by_score(res.assess(pd.concat([data] * k), 300)) for k in (1, 2))
    assert_allclose(twice, once, rtol=1e-3)


def test_net_benefit_without_censoring_is_a_count(linear):
    data = cohort(3, 300, lambda x: x).assign(status=True)
    risk, died = 1 - linear.survival_curves(data).at(1)[1], data["time"] <= 1
    curve = linear.assess(data, [0.5, 1]).decision_curve(1)
    for p, row in curve.iterrows():
        gains = died - ~died * p / (1 - p)
        assert_allclose(row, [(gains * (risk >= p)).mean(), gains.mean(), 0], atol=1e-10)
    assert list(curve.index[[0, -1]]) == [0.01, 0.99]


def test_a_constant_prediction_and_a_horizon_before_any_event():
    assessed = KaplanMeier.from_formula("Surv(time, status) ~ 1", LUNG).fit().assess(LUNG, [1, 300])
    table = assessed.table.pivot(index="score", columns="time", values="estimate")
    assert list(table[1].dropna().index) == ["brier"]
    expected = {"auc": 0.5, "scaled_brier": 0, "ici": 0, "calibration_slope": np.nan}
    assert_allclose(table[300][list(expected)], list(expected.values()), atol=1e-9)
    assert assessed.plot().get_xlim()[1] > 0.4


def test_plots_draw_the_tables_and_the_summary_names_its_horizons(res):
    assessed = pickle.loads(pickle.dumps(res.assess(LUNG, [400, 200])))
    curve = assessed.calibration_curve(400)
    assert_allclose(assessed.plot().lines[1].get_xydata(), curve[["predicted", "observed"]])
    benefit = assessed.plot_decision_curve(200).lines[0].get_ydata()
    assert_allclose(benefit, assessed.decision_curve(200)["model"])
    deaths = ((LUNG["time"] <= 200) & (LUNG["status"] == LUNG["status"].max())).sum()
    assert f"At time 200: {deaths} events" in repr(assessed)


def test_a_frozen_model_does_not_differ_from_itself_and_needs_new_data(res):
    comparison = compare_models({"a": res, "b": res}, LUNG, refit=False)
    assert (comparison.table.filter(regex="diff|lower|upper") == 0).all(axis=None)
    assert_allclose(comparison.scores.iloc[0], res.evaluate(LUNG)[["concordance", "brier"]])
    assert not comparison.plot().collections[1:]
    with pytest.raises(ArcsurvError, match="give new data"):
        compare_models({"a": res}, refit=False)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda res: res.assess(LUNG, [300, 2000]), "latest horizon that can be scored is 1022"),
        (lambda res: res.assess(LUNG, []), "empty"),
        (lambda res: res.assess(LUNG, None), "times must be"),
        (lambda res: res.assess(LUNG, 300, cause=1), "no cause 1"),
        (lambda res: res.assess(LUNG, 300, alpha=2), "alpha"),
        (lambda res: res.assess(LUNG.assign(age=np.nan), 300), r"No row.*age \(228\)"),
        (lambda res: res.assess(LUNG, [100, 300]).decision_curve(), "Give a time"),
        (lambda res: res.assess(LUNG, 300).decision_curve(300, [0.5, 1]), "threshold"),
        (lambda res: res.assess(LUNG, 300).plot(time=100), "assessed are 300"),
    ],
)
def test_bad_input(res, call, message):
    with pytest.raises(ArcsurvError, match=message):
        call(res)
