"""What a model gets for giving only its loss, checked against statsmodels' least squares."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from arcsurv import RegCoxModel, Surv, datasets
from arcsurv.exceptions import ArcsurvError
from tests.regression.least_squares import SquaresModel

rng = np.random.default_rng(0)
X = rng.normal(size=(200, 5)) * [1, 10, 0.1, 1, 1] + 3
Y = 2 + X @ [0.5, -0.05, 0, 0, 0.2] + rng.normal(size=200)
OLS = sm.OLS(Y, sm.add_constant(X))


def model(**options):
    return SquaresModel(Surv(np.exp(Y), np.ones(len(Y))), X, **options)


def test_the_fit_is_unpenalised_unless_asked():
    res, theirs = model().fit(), OLS.fit()
    assert_allclose(res.params, theirs.params[1:])
    assert_allclose(res.cov_params(), theirs.normalized_cov_params[1:, 1:])
    assert res.model.loss.intercept(X @ res.beta) == pytest.approx(theirs.params[0])
    assert "Least squares model" in res.summary().as_text()
    assert model().fit("lasso").cv is not None and "elastic" in model().fit(lam=0.1).penalty


def test_robust_errors():
    groups = np.arange(len(Y)) % 40
    theirs = OLS.fit(cov_type="cluster", cov_kwds={"groups": groups, "use_correction": False})
    assert_allclose(model(cluster=groups).fit().bse, theirs.bse[1:])


def test_a_ridge_path_solves_the_normal_equations():
    path, centred = model().fit_path("ridge", lams=[1, 0.1, 0]), X - X.mean(axis=0)
    for lam, params in path.params.iterrows():
        hessian = centred.T @ centred + lam * len(Y) * np.diag(X.var(axis=0))
        assert_allclose(params, np.linalg.solve(hessian, centred.T @ Y), atol=1e-6)


def test_inference_after_a_penalty():
    res, theirs = model().fit("lasso", lam=0.1), OLS.fit()
    assert_allclose(res.debiased().params, theirs.params[1:])
    assert res.df_model == np.count_nonzero(res.params) < 5
    assert res.bootstrap(reps=10).selection["x1"] == 1


def test_statsmodels_names_on_a_model():
    ours, beta = model(), np.arange(5) / 10
    errors = Y - X @ beta - (Y - X @ beta).mean()
    assert ours.loglike(beta) == pytest.approx(-errors @ errors / 2)
    assert_allclose(ours.score(beta), errors @ X)
    assert_allclose(ours.hessian(beta), -len(Y) * np.cov(X.T, ddof=0))
    assert_allclose(np.c_[np.log(ours.endog.stop), ours.exog], np.c_[Y, X])
    with pytest.raises(ArcsurvError, match="params must be 5 finite numbers"):
        ours.loglike([1, 2])


def test_statsmodels_names_on_a_cox_model():
    lung = datasets.load_lung()
    ours = RegCoxModel.from_formula("Surv(time, status) ~ age + sex", lung)
    theirs = sm.PHReg(ours.endog.stop, ours.exog, ours.endog.event, ties="efron")
    for method in ("loglike", "score", "hessian"):
        beta = np.array([0.03, -0.2])
        assert_allclose(getattr(ours, method)(beta), getattr(theirs, method)(beta))
