"""Accelerated failure time models beside R's survreg and flexsurv; survreg.R made the answers."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from arcsurv import AFTModel
from tests.reference import HERE, table

ANSWERS = json.loads((HERE / "survreg.json").read_text())
LEVELS = [0.1, 0.5, 0.9]


def each(source):
    cases = ANSWERS[source]
    return pytest.mark.parametrize(
        "case", cases, ids=[f"{c['dist']} {c['formula']}" for c in cases]
    )


def fit(case):
    data = table(case["data"])
    options = {"dist": case["dist"], "weights": case["weights"]}
    return AFTModel.from_formula(case["formula"], data, **options).fit()


def close(actual, expected, rtol=1e-6):
    assert_allclose(actual, expected, rtol=rtol, atol=1e-9)


@each("survreg")
def test_estimates_and_likelihoods(case):
    res = fit(case)
    assert res.converged and res.nobs == case["n"] and res.params.index[0] == "Intercept"
    close(res.params, case["coef"])
    close(np.ravel(res.scale), case["scale"])
    close([res.llnull, res.llf, res.aic], [*case["loglik"], case["aic"]])
    close(res.time_ratios, np.exp(case["coef"][1:]))


@each("survreg")
def test_standard_errors(case):
    res = fit(case)
    close(res.bse, case["se"][: len(res.params)])
    shown = res.summary().tables[0]
    close(shown["se(coef)"], case["model_se"])
    close(shown["coef"] / shown["z"], case["se"])


@each("survreg")
def test_quantiles_and_their_limits(case):
    res = fit(case)
    logs, margin = (
        np.array(case["log_quantile"]),
        norm.ppf(0.95) * np.array(case["log_quantile_se"]),
    )
    lower, upper = res.quantile_conf_int(None, LEVELS, alpha=0.1)
    close(res.quantile(None, LEVELS)[:6], np.exp(logs))
    close(lower[:6], np.exp(logs - margin))
    close(upper[:6], np.exp(logs + margin))


@each("survreg")
@pytest.mark.parametrize("kind", ["deviance", "response", "dfbeta"])
def test_residuals(case, kind):
    res = fit(case)
    low, high = (end[:6] for end in res.model.endog.bounds())
    # R's are wrong where an interval has two ends: its scale's scores do not sum to zero, and its
    # Weibull centre is not the likeliest. tests/aft checks those rows against their definitions.
    rows = (low == high) | (low == 0) | (high == np.inf)
    close(res.residuals(kind)[:6][rows], np.array(case[kind])[rows])


@each("flexsurv")
def test_delayed_entry(case):
    res = fit(case)
    close(res.params, case["coef"])
    close(np.ravel(res.scale), case["scale"])
    close(res.llf, case["loglik"])
    close(res.bse, case["se"], rtol=1e-4)  # flexsurv differentiates numerically
    close(res.survival_curves().at([30, 200]).iloc[0], case["survival"])
