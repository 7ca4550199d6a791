"""The estimators are the models, and work with scikit-learn's and scikit-survival's tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

pytest.importorskip("sksurv")

from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import estimator_checks
from sksurv import metrics, util

import arcsurv
from arcsurv import ElasticNet, Surv
from arcsurv.datasets import load_veteran
from arcsurv.exceptions import ArcsurvError
from arcsurv.sklearn import AFTEstimator, PLANNEstimator, RegCoxEstimator

DATA = load_veteran().sample(frac=1, random_state=0).rename(index="patient-{}".format)
X, Y = DATA[["karno", "age", "diagtime"]], DATA[["time", "status"]]
STRUCTURED = util.Surv.from_arrays(DATA.status == 1, DATA.time, "dead", "days")
FORMULA = "Surv(time, status) ~ karno + age + diagtime"
TIMES = [20, 50, 100]

# An estimator, with the model, the settings and the options of the same fit.
CASES = {
    "cox": (
        RegCoxEstimator(lam=0.05, l1_ratio=0.2, ties="breslow"),
        ("RegCoxModel", {"ties": "breslow"}, {"penalty": ElasticNet(0.2), "lam": 0.05}),
    ),
    "aft": (AFTEstimator(dist="lognormal"), ("AFTModel", {"dist": "lognormal"}, {})),
    "penalised aft": (
        AFTEstimator(lam=0.05, l1_ratio=0.2),
        ("AFTModel", {}, {"penalty": ElasticNet(0.2), "lam": 0.05}),
    ),
    "plann": (
        PLANNEstimator(2, 0.4, starts=1, intervals=6),
        ("PLANNModel", {"intervals": 6}, {"hidden": 2, "decay": 0.4, "starts": 1}),
    ),
}


@pytest.fixture(params=CASES)
def estimator(request):
    return clone(CASES[request.param][0])


@pytest.mark.parametrize("name", CASES)
def test_an_estimator_is_its_model(name):
    estimator, (kind, settings, options) = CASES[name]
    weights = 1 + np.arange(len(X)) % 3
    fitted = clone(estimator).fit(X, Y, sample_weight=pd.Series(weights))
    model = getattr(arcsurv, kind).from_formula(FORMULA, DATA, weights=weights, **settings)
    res = model.fit(**options)
    assert_allclose(fitted.predict(X), res.predict(DATA), rtol=1e-6)
    survival = res.survival_curves(DATA).at(TIMES)
    assert_allclose([f(TIMES) for f in fitted.predict_survival_function(X)], survival, rtol=1e-6)
    cumhaz = fitted.predict_cumulative_hazard_function(X, return_array=True)
    assert_allclose(np.exp(-cumhaz[3]), fitted.predict_survival_function(X)[3].y)
    assert (fitted.n_features_in_, list(fitted.feature_names_in_)) == (3, list(X))


def test_the_coefficients_are_those_of_coxph_and_survreg():
    lung = arcsurv.datasets.load_lung(raw=True)
    fitted = RegCoxEstimator(lam=0).fit(lung[["age", "sex"]], lung[["time", "status"]])
    assert_allclose(fitted.coef_, [0.017045, -0.513219], atol=1e-6)
    fitted = AFTEstimator().fit(lung[["age", "sex"]], lung[["time", "status"]])
    assert_allclose([fitted.intercept_, *fitted.coef_], [6.274853, -0.012257, 0.382085], atol=1e-6)


@pytest.mark.parametrize(
    "y",
    [STRUCTURED, Y[["status", "time"]], Y.to_numpy(), Y.reset_index(drop=True),
     Surv(Y.time, Y.status), Y.assign(start=0)[["start", "time", "status"]]],
)  # fmt: skip
def test_every_form_of_outcome_gives_one_fit(y):
    expected = RegCoxEstimator(lam=0).fit(X, Y)
    fitted = RegCoxEstimator(lam=0).fit(X, y)
    assert_allclose(fitted.coef_, expected.coef_)
    assert fitted.score(X, y) == expected.score(X, Y)


def test_the_score_is_harrells_c(estimator):
    estimator.fit(sparse.csr_array(X[:90]), Y[:90])
    risk = estimator.predict(X[90:].to_numpy())
    expected = metrics.concordance_index_censored(Y.status[90:] == 1, Y.time[90:], risk)[0]
    assert estimator.score(X[90:].to_numpy(), Y[90:]) == pytest.approx(expected)


def test_a_pipeline_is_searched_on_its_held_out_scores():
    columns = make_column_transformer(
        (OneHotEncoder(drop="first"), ["celltype"]), (StandardScaler(), ["karno", "age"])
    )
    pipeline = make_pipeline(columns, RegCoxEstimator("lasso"))
    search = GridSearchCV(pipeline, {"regcoxestimator__lam": [10, 0]}, cv=3).fit(DATA, Y)
    model, scores = "Surv(time, status) ~ celltype + karno + age", []
    for train, test in KFold(3).split(DATA):
        res = arcsurv.RegCoxModel.from_formula(model, DATA.iloc[train]).fit(lam=0)
        scores.append(res.evaluate(DATA.iloc[test])["concordance"])
    assert_allclose(search.cv_results_["mean_test_score"], [0.5, np.mean(scores)])
    assert search.best_estimator_[-1].lam_ == 0


@pytest.mark.parametrize(
    "scorer",
    [
        lambda estimator: metrics.as_concordance_index_ipcw_scorer(estimator, tau=200),
        lambda estimator: metrics.as_cumulative_dynamic_auc_scorer(estimator, TIMES),
        lambda estimator: metrics.as_integrated_brier_score_scorer(estimator, TIMES),
    ],
)
def test_scikit_survivals_scorers(estimator, scorer):
    wrapped = scorer(make_pipeline(StandardScaler(), estimator))
    (score,) = cross_val_score(
        wrapped, X, STRUCTURED, cv=[(np.arange(137), np.arange(60))], error_score="raise"
    )
    assert -0.22 < score < -0.1 or 0.65 < score < 0.9  # the Brier score is negated


def test_scikit_learns_conventions(estimator):
    for check in (
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_get_params_invariance,
    ):
        check(type(estimator).__name__, estimator)
    with pytest.raises(NotFittedError):
        estimator.predict(X)
    before = estimator.get_params()
    copy = pickle.loads(pickle.dumps(estimator.fit(X, Y)))
    assert copy.get_params() == before
    assert_allclose(copy.predict(X), estimator.predict(X))


def test_missing_values_are_refused_imputed_or_dropped():
    holed = X.assign(age=X.age.mask(np.arange(len(X)) == 1))
    with pytest.raises(ArcsurvError, match="age"):
        RegCoxEstimator(lam=0).fit(holed, Y)
    assert (
        make_pipeline(SimpleImputer(), RegCoxEstimator(lam=0)).fit(holed, Y).score(holed, Y) > 0.6
    )
    fitted = RegCoxEstimator(lam=0, missing="drop").fit(holed, Y)
    survival = [f(50) for f in fitted.predict_survival_function(holed[:3])]
    assert_allclose(survival, fitted.results_.survival_curves(holed[:3]).at(50)[50])
    assert np.isnan(survival[1])


@pytest.mark.parametrize("y", [None, Y.time, DATA, [Surv([1], [1])] * len(X)])
def test_an_outcome_of_another_shape_is_refused(y):
    with pytest.raises(ArcsurvError, match="table of time and status"):
        RegCoxEstimator().fit(X, y)
