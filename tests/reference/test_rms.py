"""Contrasts, effects, tests by variable and subgroups, against rms and coxph."""

import json
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

from arcsurv import RegCoxModel
from tests.reference import HERE, table

THEIRS = json.loads((HERE / "rms.json").read_text())
each_case = pytest.mark.parametrize("case", THEIRS["cases"], ids=lambda case: case["formula"])


@cache
def fit(formula):
    pbc = table("pbc_complete").eval("family = id // 3")
    pbc = pbc.assign(early=pbc["stage"].clip(lower=2))
    return RegCoxModel.from_formula(f"Surv(time, status == 2) ~ {formula}", pbc).fit(lam=0)


@each_case
def test_a_contrast(case):
    one, other = {"age": 70, "bili": 4}, {"age": 50, "bili": 1}
    ours = fit(case["formula"]).contrast(one, other, at={"sex": "m"})
    assert_allclose(ours, case["contrast"], rtol=1e-6, atol=1e-12)


@each_case
def test_effects(case):
    ours, theirs = fit(case["formula"]).effects(), case["effects"]
    rows = [
        name.split(":")[0].replace(" - ", "[T.") + "]" * (":" in name) for name in theirs["name"]
    ]
    assert sorted(rows) == sorted(ours.index)
    assert_allclose(np.log(ours.loc[rows, "ratio"]), theirs["log"], atol=1e-6)
    assert_allclose(np.log(ours.loc[rows, "lower"]), theirs["lower"], atol=1e-6)


@each_case
def test_anova(case):
    theirs, heading = {}, ""
    for name, *test in zip(*case["anova"].values()):
        name = (
            name.split("  (")[0]
            .replace(" * ", ":")
            .replace("TOTAL NONLINEAR", "GLOBAL (nonlinear)")
        )
        if not name.startswith(" "):
            theirs[heading := name.replace("TOTAL", "GLOBAL")] = test
        elif name.startswith(" Nonlinear") and ":" not in heading:
            theirs[f"{heading} (nonlinear)"] = test
    ours = fit(case["formula"]).anova()
    assert set(ours.index) == {name for name in theirs if "INTERACTION" not in name}
    assert_allclose(ours[["statistic", "df"]], [theirs[name] for name in ours.index], rtol=1e-6)


def test_subgroups():
    ours = fit("age + sex + trt").subgroups("trt", by=["sex", "early", "albumin"]).table
    for name, theirs in zip(["sex", "early", "albumin"], THEIRS["subgroups"].values()):
        logs = np.log(ours.loc[name, ["ratio", "upper"]]).to_numpy().T
        assert_allclose(logs[0], theirs["log"], atol=1e-6)
        assert_allclose((logs[1] - logs[0]) / 1.959963985, theirs["se"], rtol=1e-6)
        assert_allclose(ours.loc[name, "interaction_pvalue"], theirs["interaction"], rtol=1e-6)
