"""The scales of the limits, Nelson-Aalen's estimate, and differences between groups."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import arcsurv
from arcsurv import KaplanMeier, Surv
from arcsurv.exceptions import ArcsurvError
from tests.metrics.simulated import study
from tests.reference import HERE, table

R = json.loads((HERE / "competing.json").read_text())
FORMULA = "Surv(time, status) ~ trt"


@pytest.mark.parametrize("case", R["limits"], ids=lambda case: case["conf_type"])
def test_limits_agree_with_survfit(case, tmp_path):
    scale, times = {"conf_type": case["conf_type"]}, [10, 100, 400]
    KaplanMeier.from_formula(FORMULA, table("veteran"), **scale).fit().save(tmp_path / "km.json")
    fit = KaplanMeier.from_formula(FORMULA, table("veteran")).fit(**scale)
    assert_allclose(fit.table(times)[["lower", "upper"]].T, [case["lower"], case["upper"]])
    for copy in (fit, arcsurv.load(tmp_path / "km.json")):
        limits = np.reshape(copy.curves.conf_int(times), (2, -1))
        assert_allclose(limits, [case["lower"], case["upper"]])
        assert_allclose(copy.tidy().loc[:, "median":], case["median"])
        assert_allclose(copy.curves.conf_int(0), 1)


def test_an_unknown_scale_is_refused():
    with pytest.raises(ArcsurvError, match="conf_type must be one of 'log', 'log-log', 'plain'"):
        KaplanMeier(Surv([1, 2], [1, 1])).fit(conf_type="loglog")


@pytest.mark.parametrize(
    ("data", "formula", "id"),
    [("veteran", FORMULA, None), ("cgd", "Surv(tstart, tstop, status) ~ treat", "id")],
)
def test_nelson_aalen_agrees_with_survfit(data, formula, id):
    case, fit = R["nelson_aalen"][data], KaplanMeier.from_formula(formula, table(data), id=id).fit()
    assert_allclose(fit.nelson_aalen(case["times"]).to_numpy().ravel(), case["cumhaz"])
    assert_allclose(fit.nelson_aalen_table(case["times"])["se"], case["se"])
    assert fit.nelson_aalen(5000).isna().all(axis=None)
    assert fit.nelson_aalen(5000, extend=True).notna().all(axis=None)


def test_differences_on_paper():
    # At 2, S is 1/2 and 3/4, with Greenwood variances 1/16 and 3/64. Up to 3 the areas are 9/4
    # and 11/4, with variances (5/4)^2 / 12 + (1/2)^2 / 6 and (3/4)^2 / 12.
    y = Surv([1, 2, 3, 4, 2, 5, 5, 5], [1, 1, 0, 0, 1, 0, 0, 0])
    fit = KaplanMeier(y, list("aaaabbbb")).fit()
    margin = 1.959964 * np.sqrt(7 / 64)
    assert_allclose(fit.difference(2), [[0.25, 0.25 - margin, 0.25 + margin, 0.449692]], 1e-5)
    margin = 1.959964 * np.sqrt(34 / 192 + 1 / 24)
    assert_allclose(fit.rmst_difference(3).iloc[0, :3], [0.5, 0.5 - margin, 0.5 + margin], 1e-6)
    assert fit.difference([2, 4.5]).iloc[1].isna().all()  # past the first group's follow-up
    with pytest.raises(ArcsurvError, match="two groups"):
        KaplanMeier(y).fit().difference(2)


def test_differences_allow_for_clusters_that_span_the_groups():
    (y, eta), pair = study(0, 40), np.arange(40) // 2
    fit = KaplanMeier(y, eta > 0, cluster=pair).fit()

    def estimates(weights):
        curves = KaplanMeier(y, eta > 0, weights=weights).fit().curves
        return np.diff([curves.at(0.3)[0.3], curves.rmst(0.5)]).ravel()

    steps = 1e-5 * (pair == np.arange(20)[:, None])
    se = np.linalg.norm([(estimates(1 + h) - estimates(1 - h)) / 2e-5 for h in steps], axis=0)
    widths = [
        (d["upper"] - d["lower"]).item() for d in (fit.difference(0.3), fit.rmst_difference(0.5))
    ]
    assert_allclose(widths, 2 * 1.959964 * se, 1e-5)


@pytest.mark.parametrize("weights", [None, 0.5 + np.arange(137) % 3])
def test_given_a_time_is_the_estimate_from_those_who_outlive_it(weights):
    data = table("veteran").assign(w=1 if weights is None else weights)
    whole, late = (
        KaplanMeier.from_formula(FORMULA, rows, weights="w", conf_type="log-log").fit().curves
        for rows in (data, data[data["time"] > 30])
    )
    times = [10, 30, 100, 400]
    assert_allclose(whole.given(30).at(times), late.at(times))
    assert_allclose(whole.given(30).given(20).conf_int(times), late.conf_int(times))
