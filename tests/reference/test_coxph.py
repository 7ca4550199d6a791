"""Every field of R's coxph cases, to 1e-6."""

import json
from functools import cache

import numpy as np
import pytest

from arcsurv import RegCoxModel
from tests.reference import HERE, cases, table

CASES = {case["name"]: case for case in cases("coxph")}
MORE = json.loads((HERE / "coxph_more.json").read_text())


def with_field(field):
    return pytest.mark.parametrize("name", [name for name in CASES if CASES[name][field]])


@cache
def fit(name, spelling="r_formula"):
    case = CASES[name]
    model = RegCoxModel.from_formula(
        case[spelling], table(case["data"]), ties=case["ties"], weights=case["weights"]
    )
    return model.fit(lam=0)


def agree(ours, theirs, atol=1e-9):
    np.testing.assert_allclose(ours, np.array(theirs, float), rtol=1e-6, atol=atol)


def agree_by_column(ours, theirs):
    """Columns may differ in their units by a factor of 1e8."""
    theirs = np.array(theirs, float)
    size = np.abs(theirs).max(axis=0)
    size = np.where(size > 1e-13, size, 1)
    agree(np.asarray(ours) / size, theirs / size)


@pytest.mark.parametrize("spelling", ["r_formula", "formula"])
@pytest.mark.parametrize("name", CASES)
def test_estimates(name, spelling):
    case, res = CASES[name], fit(name, spelling)
    assert (res.nobs, res.n_events) == (case["n"], case["nevent"])
    assert len(res.params) == len(case["py_terms"])
    agree(res.params, case["coef"], atol=0)
    agree(np.sqrt(np.diag(res.cov_params(robust=False))), case["se"], atol=0)
    agree(res.bse, case["robust_se"] or case["se"], atol=0)
    agree([res.llnull, res.llf, res.aic], [*case["loglik"], case["aic"]])
    agree([res.concordance, res.concordance_se], [case["concordance"], case["concordance_se"]])
    assert f"number of events= {case['nevent']}" in res.summary().as_text()


@with_field("tests")
def test_overall_tests(name):
    case, tests = CASES[name], fit(name).tests
    assert ("robust_score" in tests.index) == bool(case["robust_se"])
    for row, test in case["tests"].items():
        if test:
            agree(tests.loc[row], [test["stat"], test["df"], test["p"]], atol=0)


@with_field("zph")
def test_proportional_hazards(name):
    zph, ours = CASES[name]["zph"], fit(name).test_ph().table
    assert ours.index[-1] == "GLOBAL"
    for column, field, overall in [
        ("statistic", "chisq", "stat"),
        ("df",) * 3,
        ("pvalue", "p", "p"),
    ]:
        agree(ours[column], [*zph[field], zph["global"][overall]])


def test_the_tests_that_r_cannot_do_on_a_column_of_scale_1e8():
    huge, plain = fit("edge_scale_1e8"), CASES["edge_plain"]
    agree(huge.tests.loc["wald", "statistic"], plain["tests"]["wald"]["stat"])
    agree(huge.test_ph().table["statistic"][:-1], plain["zph"]["chisq"])


@pytest.mark.parametrize("name", CASES)
def test_residuals(name):
    for kind, expected in CASES[name]["residuals"].items():
        if expected:
            ours = fit(name).residuals(kind).iloc[: len(expected["rows"])]
            assert ours.index.tolist() == expected["rows"]
            agree_by_column(ours, expected["values"])


@with_field("basehaz")
def test_baseline_hazard(name):
    case = CASES[name]
    for stratum in case["basehaz"]:
        ours = fit(name).baseline_hazard(stratum["times"])
        if stratum["stratum"]:
            label = ", ".join(f"{column}={value}" for column, value in stratum["stratum"].items())
            ours = ours[ours["stratum"] == label]
        agree(ours["cumhaz"] * np.exp(case["basehaz_offset"]), stratum["cumhaz"], atol=0)


@with_field("survfit")
def test_curves(name):
    for curve in CASES[name]["survfit"]:
        ours = fit(name).survival_curves(table(CASES[name]["data"]).iloc[[curve["row"]]])
        lower, upper = ours.conf_int(curve["times"], extend=True)
        agree(ours.at(curve["times"], extend=True).iloc[0], curve["surv"])
        agree(lower.iloc[0], curve["lower"])
        agree(upper.iloc[0], curve["upper"])
        agree(ours.median(), [curve["median"]])


@pytest.mark.parametrize("name", MORE)
def test_what_the_main_cases_leave_out(name):
    res, more, data = fit(name), MORE[name], table(CASES[name]["data"])
    agree(res.bic, more["bic"])
    agree(res.residuals("scaled_schoenfeld").iloc[:5], more["scaled_schoenfeld"])
    agree(res.predict(which="expected").iloc[:10], more["expected"])
    agree(res.predict(data.iloc[:10], which="expected"), more["expected_new"])
    for transform, statistics in more["zph"].items():
        agree(res.test_ph(transform).table["statistic"], statistics)
