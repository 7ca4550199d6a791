"""Conditional curves, paths and scores with intervals, against validation.json (validation.R)."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from arcsurv import RegCoxModel, compare_models, datasets
from arcsurv.competing import CauseSpecificModel, FineGrayModel
from tests.reference import HERE

ANSWERS = json.loads((HERE / "validation.json").read_text())
BREAST, Z = ANSWERS["breast"], 1.959963984540054


def curves_agree(curves, labels, case):
    for label, expected in zip(labels, case["curves"], strict=True):
        ours = [curves.at(expected["times"]), *curves.conf_int(expected["times"])]
        theirs = [expected[part] for part in ("survival", "lower", "upper")]
        assert_allclose([table.loc[label] for table in ours], theirs, rtol=1e-7)


def rows_agree(ours, theirs, estimate):
    """R divides the variance by n - 1, which moves a limit by far less than 1% of the width."""
    ours, theirs = np.asarray(ours), theirs[[estimate, "lower", "upper"]].to_numpy()
    assert_allclose(ours[:, 0], theirs[:, 0], atol=1e-6)
    assert (np.abs(ours - theirs) < 0.01 * (theirs[:, 2:] - theirs[:, 1:2])).all()


def assessment_agrees(assessed, case, model):
    table = assessed.table.set_index(["score", "time"])
    auc, brier = (pd.DataFrame(case[key]).set_index("model").loc[model] for key in ("auc", "brier"))
    rows_agree(table.loc["auc"], auc, "AUC")
    rows_agree(table.loc["brier"], brier, "Brier")
    assert_allclose(table.loc["scaled_brier", "estimate"], brier["IPA"], atol=1e-6)


def contrasts_agree(fits, data, case, **options):
    tables = [
        compare_models(fits, data, refit=False, times=[t], scores=["auc", "brier"], **options).table
        for t in case["times"]
    ]
    for score, name in ("auc", "delta.AUC"), ("brier", "delta.Brier"):
        ours = [table.iloc[1].filter(like=score + "_") for table in tables]
        rows_agree(ours, pd.DataFrame(case[score + "_contrast"]), name)


@pytest.mark.parametrize("case", ANSWERS["paths"], ids=lambda case: case["right"])
def test_curves_along_a_path(case):
    visits = datasets.load_pbcseq().reset_index()
    visits = visits.assign(swollen=(visits["edema"] > 0) * 1, w=1 + visits["id"] % 3)
    formula, weights = "Surv(start, stop, status) ~ " + case["right"], case["weighted"] and "w"
    res = RegCoxModel.from_formula(formula, visits, weights=weights or None, ties=case["ties"])
    shuffled = visits.sample(frac=1, random_state=0).drop(columns="status")
    curves_agree(res.fit(lam=0).survival_curves(shuffled, id="id"), case["ids"], case)


@pytest.mark.parametrize("case", ANSWERS["given"], ids=lambda case: case["right"])
def test_curves_given_a_time_survived(case):
    lung = datasets.load_lung()
    model = RegCoxModel.from_formula(
        f"Surv(time, status) ~ {case['right']}", lung, ties=case["ties"]
    )
    curves = model.fit(lam=0).survival_curves(lung, given=case["given"])
    curves_agree(curves, lung.index[case["rows"]], case)


@cache
def developed(name):
    formula = "Surv(time, status) ~ " + BREAST["rights"][name]
    return RegCoxModel.from_formula(formula, datasets.load_rotterdam()).fit(lam=0)


@cache
def assessed(name):
    return developed(name).assess(datasets.load_gbsg(), BREAST["times"])


@pytest.mark.parametrize("name", BREAST["rights"])
def test_auc_and_brier_score(name):
    assessment_agrees(assessed(name), BREAST, name)


def test_concordances_and_calibration_up_to_each_horizon():
    table = assessed("large").table.set_index(["score", "time"])
    for time, expected, predicted in zip(BREAST["times"], BREAST["until"], BREAST["predicted"]):
        for score in "concordance", "uno", "calibration_slope":
            estimate, se = expected[score]
            assert_allclose(table.loc[score, time], estimate + Z * se * np.array([0, -1, 1]), 1e-6)
        ratio = table.loc[("predicted_over_observed", time), "estimate"]
        assert ratio == pytest.approx(predicted / expected["observed"])


def test_net_benefit():
    thresholds, expected = np.transpose(BREAST["net_benefit"])
    curve = assessed("large").decision_curve(BREAST["times"][2], thresholds)
    assert_allclose(curve["model"], expected, atol=1e-9)


def test_paired_differences_of_frozen_models():
    fits = {name: developed(name) for name in BREAST["rights"]}
    contrasts_agree(fits, datasets.load_gbsg(), BREAST)


@pytest.mark.parametrize("case", ANSWERS["competing"], ids=lambda case: f"cause {case['cause']}")
def test_scores_under_competing_risks(case):
    mgus = datasets.load_mgus2().dropna(subset="mspike")
    train, test, cause = mgus[mgus.index % 2 == 1], mgus[mgus.index % 2 == 0], case["cause"]
    formula = "Surv(time, status, censored=0) ~ age + mspike"
    fits = {
        "specific": CauseSpecificModel.from_formula(formula, train, ties="breslow").fit(),
        "fine_gray": FineGrayModel.from_formula(formula, train, cause=cause).fit(),
    }
    for name, fit in fits.items():
        assessment_agrees(fit.assess(test, case["times"], cause=cause), case, name)
    contrasts_agree(fits, test, case, cause=cause)
