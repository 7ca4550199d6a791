"""Scores of models of competing risks."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import arcsurv
from arcsurv import RegCoxModel, Surv, compare_models, datasets, metrics
from arcsurv.competing import AalenJohansen, CauseSpecificModel, FineGrayModel
from arcsurv.exceptions import ArcsurvError

MGUS = datasets.load_mgus2()
Y = Surv(MGUS["time"], MGUS["status"], censored=0)
OUTCOME = "Surv(time, status, censored=0) ~ "
KINDS = ["cause-specific", "Fine-Gray", "Aalen-Johansen"]


@cache
def fitted(kind):
    if kind == "Fine-Gray":
        return FineGrayModel.from_formula(OUTCOME + "age + sex", MGUS, cause=1).fit()
    if kind == "Aalen-Johansen":
        return AalenJohansen.from_formula(OUTCOME + "sex", MGUS).fit()
    return CauseSpecificModel.from_formula(OUTCOME + "age + sex", MGUS).fit()


def test_a_model_that_censors_the_competing_event_is_seen_to_overstate_the_risk():
    naive = RegCoxModel.from_formula("Surv(time, status == 1) ~ sex", MGUS).fit(lam=0)
    risk = (1 - naive.survival_curves(MGUS).at(300)).to_numpy()
    assert metrics.calibration(Y, risk, 300, cause=1).predicted_over_observed > 2
    with pytest.raises(ArcsurvError, match="are survival, not the risk of cause 1"):
        metrics.calibration(Y, naive.survival_curves(MGUS), 300, cause=1)


@pytest.mark.parametrize("kind", KINDS)
def test_curves_their_table_and_plain_risks_score_alike(kind):
    res = fitted(kind)
    curves, scores = res.incidence_curves(MGUS, cause=1), res.evaluate(MGUS, [120], cause=1)
    table = curves.at(120)
    for given, options in (curves, {}), (table, {}), (table.to_numpy(), {"cause": 1}):
        calibration = metrics.calibration(Y, given, 120, **options)
        ours = [
            score(Y, given, 120, **options) for score in (metrics.brier_score, metrics.time_auc)
        ]
        ours += [calibration.slope, calibration.predicted_over_observed]
        assert_allclose(
            ours, scores[["brier", "auc", "calibration_slope", "predicted_over_observed"]]
        )
    assert scores["predicted_over_observed"] == pytest.approx(1, abs=0.05)
    assert "115 of cause 1, and 860 of other causes" in repr(scores)
    assert "Aalen-Johansen" in calibration.plot().get_ylabel()
    with pytest.raises(ArcsurvError, match="has no causes"):
        metrics.brier_score(Surv(MGUS["time"], MGUS["status"] == 1), curves, 120)


@pytest.mark.parametrize("kind", KINDS)
def test_validate_and_assess_also_once_loaded(kind, tmp_path):
    res = fitted(kind)
    table = res.validate(3, times=[120], cause=1)
    assert_allclose(table["apparent"], res.evaluate(MGUS, [120], cause=1)[table.index])
    assert np.isfinite(table).all(axis=None)
    res.save(tmp_path / "model.json")
    tables = [
        fit.assess(MGUS, 120, 1).table for fit in (res, arcsurv.load(tmp_path / "model.json"))
    ]
    assert_frame_equal(*tables)


def test_models_are_refitted_and_compared_for_one_cause():
    folds, fits = MGUS.index % 2, {kind: fitted(kind) for kind in KINDS[:2]}
    scores = compare_models(fits, MGUS, cv=folds, times=[120], cause=1).scores
    refitted = CauseSpecificModel.from_formula(OUTCOME + "age + sex", MGUS[folds == 1]).fit()
    expected = refitted.evaluate(MGUS[folds == 0], [120], cause=1)[scores.columns]
    assert_allclose(scores.loc["cause-specific", 0, 0], expected)
    with pytest.raises(ArcsurvError, match="cause"):
        compare_models(fits, MGUS)


def test_late_entrants_are_scored_by_their_risk_from_entry():
    rng = np.random.default_rng(0)
    x = rng.normal(size=20_000)
    rates = 0.2 * np.exp(0.7 * x), 0.3 * np.exp(-0.3 * x)
    time, status = rng.exponential(1 / sum(rates)), 1 + (rng.random(len(x)) > rates[0] / sum(rates))
    data = pd.DataFrame(
        {"x": x, "entry": 0, "time": time.clip(max=9), "status": status * (time < 9)}
    )
    res = CauseSpecificModel.from_formula("Surv(entry, time, status, censored=0) ~ x", data[:5000])
    late = data[5000:].assign(entry=rng.uniform(1.5, 3, 15_000).clip(2)).query("time > entry")
    scores = res.fit().evaluate(late, [4], cause=1)
    assert_allclose(scores[["calibration_slope", "predicted_over_observed"]], 1, atol=0.12)
