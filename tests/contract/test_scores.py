"""What every model's curves and scores promise."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import arcsurv
from arcsurv import Surv, metrics
from arcsurv.exceptions import ArcsurvError
from tests.contract.test_models import MODELS, PLAIN, TEST, TIMES, TRAIN, fit, fitted, name

__all__ = ["name"]  # the fixture

SCORES = ["concordance", "uno", "auc", "brier", "scaled_brier", "calibration_slope"]
SCORES += ["predicted_over_observed", "ici"]


def test_survival_given_a_time_is_a_ratio_of_the_curve(name):
    curves, given = fitted(name).survival_curves(TEST), fitted(name).survival_curves(TEST, given=30)
    assert_allclose(given.at(TIMES), (curves.at(TIMES) / curves.at(30).to_numpy()).clip(upper=1))
    assert_allclose(given.rmst(100), 100 * given.at(np.arange(0.05, 100, 0.1)).mean(axis=1), 1e-4)
    medians = given.median().dropna()
    for factor, sign in (0.999, 1), (1.001, -1):
        assert (sign * (np.diag(given.at(factor * medians).loc[medians.index]) - 0.5) > -1e-8).all()


def test_late_entrants_are_scored_by_their_risk_from_entry(name):
    res, late = fitted(name), TEST[TEST.time > 30]
    curves, y = res.survival_curves(late), Surv(late.time * 0 + 30, late.time, late.status)
    by_hand = (curves.at(120) / curves.at(30).to_numpy()).to_numpy()
    for score in metrics.brier_score, metrics.classification_accuracy:
        assert score(y, curves, 120) == pytest.approx(
            score(Surv(late.time, late.status), by_hand, 120)
        )


def test_a_table_from_at_is_scored_as_its_curves(name):
    curves, y = fitted(name).survival_curves(TEST), Surv(TEST.time, TEST.status)
    for score in metrics.time_auc, metrics.brier_score, metrics.rmse:
        assert score(y, curves.at([90]), 90) == pytest.approx(score(y, curves, 90))


def test_scores_count_the_rows_that_they_leave_out(name):
    holed = TEST.assign(age=TEST.age.mask(np.arange(len(TEST)) < 6))
    for text in repr(fitted(name).evaluate(holed, [90])), repr(fitted(name).assess(holed, 90)):
        assert f"n= {len(TEST) - 6}" in text and "age (6)" in text and "time 90" in text


def test_assess_gives_every_score_at_every_time_also_once_loaded(name, tmp_path):
    res = fitted(name)
    assessed = res.assess(TEST, [90, 30])
    table = assessed.table.set_index(["score", "time"])
    assert list(table.index) == [(score, time) for score in SCORES for time in (30, 90)]
    assert table["estimate"].between(table["lower"], table["upper"]).all()
    assert (assessed.n, assessed.n_events) == (len(TEST), TEST.status.sum())
    same = ["auc", "brier", "calibration_slope", "predicted_over_observed"]
    assert_allclose(table["estimate"][:, 90][same], res.evaluate(TEST, [90])[same])
    if name != "forest":
        res.save(tmp_path / "model.json")
        loaded = arcsurv.load(tmp_path / "model.json")
        assert_frame_equal(loaded.assess(TEST, [30, 90]).table, assessed.table)
        compared = arcsurv.compare_models({"fitted": res, "loaded": loaded}, TEST, refit=False)
        assert_allclose(compared.table.filter(regex="diff|lower|upper"), 0, atol=1e-9)


def test_split_rows_with_an_id_score_as_whole_ones_or_are_refused(name):
    def halved(data):
        rows = data.assign(start=0.0).rename_axis("id").reset_index()
        halves = rows.assign(time=rows.time / 2, status=0), rows.assign(start=rows.time / 2)
        return pd.concat(halves, ignore_index=True)

    try:
        res = fit(name, PLAIN.replace("time", "start, time"), halved(TRAIN), id="id")
    except ArcsurvError as error:
        assert "entry" in str(error) and "cox" not in name
        return
    later = halved(TEST)
    later.loc[later.start > 0, "karno"] = 10
    whole = TEST.assign(start=0, id=TEST.index)
    assert_allclose(res.evaluate(later, TIMES), res.evaluate(whole, TIMES))
    path = res.survival_curves(
        halved(TEST).assign(time=lambda t: t.time.where(t.start == 0, 999)), id="id"
    )
    assert_allclose(path.at(TIMES), res.survival_curves(TEST).at(TIMES))


def test_editing_new_data_never_changes_its_curves(name):
    kind, options = MODELS[name]
    X, new = (np.array(rows[["karno", "age"]], float) for rows in (TRAIN, TEST))
    res = getattr(arcsurv, kind)(Surv(TRAIN.time, TRAIN.status), X).fit(seed=0, **options)

    def read(curves):
        try:
            return [curves.at(TIMES), *curves.conf_int(TIMES), *curves.given(20).conf_int(TIMES)]
        except ArcsurvError as error:
            assert "no confidence intervals" in str(error) or "penalised" in str(error)
            return [curves.at(TIMES)]

    curves, expected = res.survival_curves(new), read(res.survival_curves(new.copy()))
    new *= 10
    assert_allclose(read(curves), expected)
