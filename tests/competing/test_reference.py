"""Agreement with R's survfit, coxph, cuminc and crr."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from arcsurv.competing import AalenJohansen, CauseSpecificModel, FineGrayModel
from tests.competing.cohorts import R, cohort, formula


def cases(kind):
    return pytest.mark.parametrize("case", R[kind], ids=lambda case: case["data"])


@cases("aalen_johansen")
def test_aalen_johansen_is_survfit(case):
    right = case["right"] + (f" + cluster({case['cluster']})" if case["cluster"] else "")
    aj = AalenJohansen.from_formula(
        formula(right, case["late"]), cohort(case["data"]), weights=case["weights"]
    ).fit(conf_type=case["conf_type"])
    table = aj.table(case["times"])
    for column in ("risk", "se", "lower", "upper"):
        expected = np.nan_to_num(np.array(case[column], float))  # R has no limits where risk is 0
        assert_allclose(table[column], expected.ravel(), atol=1e-9)
    for place, cause in enumerate(aj.causes):
        curves = aj.incidence_curves(cause=cause)
        values = np.ravel([curves.at(case["times"]), *curves.conf_int(case["times"])])
        expected = [case[column][place] for column in ("risk", "lower", "upper")]
        assert_allclose(values, np.nan_to_num(np.array(expected, float)).ravel(), atol=1e-9)


@cases("gray")
def test_grays_test_is_cuminc(case):
    right = case["group"] + (f" + strata({case['strata']})" if case["strata"] else "")
    data = cohort(case["data"])
    aj = AalenJohansen.from_formula(formula(right), data, weights=case["weights"]).fit()
    tests = [aj.gray_test(cause, rho=case["rho"]) for cause in aj.causes]
    assert_allclose([test.statistic for test in tests], case["statistic"], rtol=1e-8)
    assert [test.df for test in tests] == case["df"]


@cases("cause_specific")
def test_cause_specific_models_are_multi_state_coxph(case):
    data, settings = cohort(case["data"]), {"weights": case["weights"], "ties": case["ties"]}
    res = CauseSpecificModel.from_formula(
        formula(case["right"], case["late"]), data, **settings
    ).fit()
    assert_allclose(res.params.T, case["coef"], rtol=1e-7)
    assert_allclose(res.bse.T, case["se"], rtol=1e-7)
    risks = [res.incidence_curves(data.loc[case["rows"]], k).at(case["times"]) for k in res.causes]
    assert_allclose(risks, case["risk"], atol=1e-8)


def fine_gray(case, right):
    data, settings = cohort(case["data"]), {"weights": case["weights"], "cause": case["cause"]}
    res = FineGrayModel.from_formula(formula(right), data, **settings).fit()
    assert_allclose(res.params, case["coef"], rtol=1e-6)
    risk = res.incidence_curves(data.loc[case["rows"]]).at(case["times"])
    assert_allclose(risk, case["risk"], atol=1e-7)
    return res


@cases("fine_gray")
def test_fine_gray_is_crr(case):
    res = fine_gray(case, case["right"])
    assert_allclose(res.bse, case["se"], rtol=1e-6)
    assert res.llf == pytest.approx(case["loglik"], rel=1e-9)


@cases("fine_gray_expanded")
def test_fine_gray_with_strata_is_coxph_on_the_expanded_table(case):
    res = fine_gray(case, f"{case['right']} + strata({case['strata']})")
    assert_allclose(res.bse, case["se_known_g"], rtol=0.01)  # coxph takes the weights as known
