"""The cause-specific model's loglike, score and hessian, over all its causes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime

from arcsurv import CauseSpecificModel, datasets
from arcsurv.exceptions import ArcsurvError

FORMULA = "Surv(time, status, censored=0) ~ I(age / 10) + sex + mspike"
MODEL = CauseSpecificModel.from_formula(FORMULA, datasets.load_mgus2())


def test_the_fit_maximises_the_likelihood_in_any_layout():
    fit = MODEL.fit()
    values = fit.params.to_numpy()
    for params in fit.params, fit.params.iloc[::-1, ::-1], values, values.T.ravel():
        assert MODEL.loglike(params) == pytest.approx(fit.llf)
        assert_allclose(MODEL.score(params), 0, atol=1e-5)


def test_the_derivatives_are_those_of_the_likelihood():
    params = np.linspace(-0.3, 0.4, 6)
    assert_allclose(MODEL.score(params), approx_fprime(params, MODEL.loglike, 1e-7), atol=1e-2)
    assert_allclose(MODEL.hessian(params), approx_fprime(params, MODEL.score, 1e-7), atol=1e-2)


def test_one_cause_s_coefficients_are_too_few():
    with pytest.raises(ArcsurvError, match="3 numbers for each of the 2 causes"):
        MODEL.loglike([0, 0, 0])
