"""Scores and Kaplan-Meier against R: km.json, coxph.json and scores.json (made by scores.R)."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from arcsurv import KaplanMeier, Surv, metrics
from arcsurv.formula import frame_from_formula
from tests.reference import HERE, cases, table

ANSWERS = json.loads((HERE / "scores.json").read_text())


def study(name):
    data = table(name)
    i = np.arange(len(data))
    data = data.assign(whole=1 + i % 3, fraction=0.3 + i % 7 / 4, family=i // 3, arm=i % 2)
    columns = ["start", "stop", "event"] if name == "heart" else ["time", "status"]
    return data, Surv(*(data[column] for column in columns))


def agree(ours, theirs):
    assert_allclose(np.asarray(ours, float), np.array(theirs, float), rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize("case", cases("km"), ids=lambda case: case["name"])
def test_kaplan_meier(case):
    fit = KaplanMeier.from_formula(case["formula"], table(case["data"])).fit()
    tidy = fit.tidy(tau=case["rmean_tau"])
    assert fit.nobs == case["n"]
    assert len(tidy) == len(case["curves"])
    for (label, row), curve in zip(tidy.iterrows(), case["curves"]):
        assert label == (", ".join(f"{k}={v}" for k, v in (curve["group"] or {}).items()) or "all")
        fields = ["n", "nevent", "median", "median_lower", "median_upper", "rmean", "rmean_se"]
        agree(row, [curve[field] for field in fields])
        agree(fit.curves.at(curve["times"]).loc[label], curve["surv"])
        for limit, field in zip(fit.curves.conf_int(curve["times"]), ["lower", "upper"]):
            agree(limit.loc[label], curve[field])
        life = fit.table(curve["times"])
        agree(life["se"][life["group"] == label], curve["std_err"])
    if expected := case["logrank"]:
        test = fit.logrank()
        agree([test.statistic, test.df, test.pvalue], [expected[k] for k in ("chisq", "df", "p")])


@pytest.mark.parametrize("case", cases("coxph"), ids=lambda case: case["name"])
def test_concordance_of_the_cox_fits(case):
    frame = frame_from_formula(case["formula"], table(case["data"]), weights=case["weights"])
    risk = frame.offset + sum(x * (b or 0) for x, b in zip(frame.X.T, case["coef"] or []))
    c = metrics.concordance(
        frame.y, risk, weights=frame.weights, strata=frame.strata, cluster=frame.cluster
    )
    agree([c.estimate, c.se], [case["concordance"], case["concordance_se"]])


@pytest.mark.parametrize("case", ANSWERS["concordance"])
def test_concordance(case):
    data, y = study(case["data"])
    columns = {
        key: data[case[key]] for key in ("risk", "weights", "strata", "cluster") if case[key]
    }
    c = metrics.concordance(y, kind=case["kind"], tau=case["tau"], **columns)
    agree([c.estimate, c.se], [case["estimate"], case["se"]])


@pytest.mark.parametrize("case", ANSWERS["km"])
def test_life_table_with_weights_and_clusters(case):
    data, y = study(case["data"])
    columns = {key: data[case[key]] for key in ("weights", "cluster") if case[key]}
    life = KaplanMeier(y, data["arm"], **columns).fit().table(case["time"])
    for column in ("time", "at_risk", "events", "survival", "se", "lower", "upper"):
        agree(life[column], case[column])


@pytest.mark.parametrize("case", ANSWERS["logrank"])
def test_weighted_and_stratified_logrank(case):
    data, y = study("veteran")
    strata = data["trt"] if case["stratified"] else None
    test = KaplanMeier(y, data["celltype"]).fit().logrank(rho=case["rho"], strata=strata)
    agree(test.statistic, case["statistic"])
    agree(test.table.T, [case["observed"], case["expected"]])


def test_brier_score():
    case = ANSWERS["brier"]
    agree(metrics.brier_score(study("veteran")[1], case["survival"], case["times"]), case["brier"])


@pytest.mark.parametrize("case", ANSWERS["slope"])
def test_calibration_slope(case):
    data, y = study("veteran")
    survival = np.exp(-np.exp(-data["karno"] / 50))
    result = metrics.calibration(
        y, survival, 100, weights=data["fraction"], strata=data["trt"], ties=case["ties"]
    )
    agree(result.slope, case["slope"])
