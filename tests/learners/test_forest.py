import sys

import numpy as np
import pytest

from arcsurv import KaplanMeier, Surv, SurvivalForestModel
from arcsurv.datasets import load_veteran, make_interactions
from arcsurv.exceptions import ArcsurvError
from arcsurv.learners import forest

DOT = "Surv(time, status) ~ ."


@pytest.mark.parametrize("max_times", [1000, 20])
def test_trees_without_splits_give_kaplan_meier(max_times):
    data = load_veteran()
    fit = SurvivalForestModel.from_formula(DOT, data).fit(min_leaf=200, max_times=max_times)
    expected = KaplanMeier.from_formula("Surv(time, status) ~ 1", data).fit().curves.at(fit.knots)
    assert len(fit.knots) == min(max_times, 97)
    np.testing.assert_allclose(fit.survival_curves(data[:1]).at(fit.knots), expected, atol=0.012)


def test_it_finds_interactions():
    data = make_interactions(4, 2000)
    fit = SurvivalForestModel.from_formula(DOT, data[:700]).fit(25)
    assert fit.evaluate(data[700:])["concordance"] > 0.68  # a Cox model reaches 0.65


def test_weights_are_respected():
    y, X = Surv([1, 2] * 50, [1, 0] * 50), np.zeros((100, 1))
    fit = SurvivalForestModel(y, X, weights=[3, 1] * 50).fit(50)
    assert fit.survival_curves(X[:1]).at(1).iloc[0, 0] == pytest.approx(0.25, abs=0.02)


def test_a_stratum_is_an_input():
    y, X = Surv([1, 2] * 50, [1, 0] * 50), np.zeros((100, 1))
    fit = SurvivalForestModel(y, X, strata=["a", "b"] * 50).fit(5)
    assert fit.survival_curves().at(1).iloc[:2, 0].tolist() == [0, 1]


def test_the_seed_and_not_the_workers_settles_the_forest():
    model = SurvivalForestModel.from_formula(DOT, load_veteran())
    assert model.fit(30, n_jobs=2).predict().equals(model.fit(30).predict())
    assert not model.fit(5, seed=1).predict().equals(model.fit(5).predict())


def test_without_scikit_survival_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "sksurv.ensemble", None)
    with pytest.raises(ArcsurvError, match=r"pip install .arcsurv\[forest\]"):
        SurvivalForestModel.from_formula(DOT, load_veteran()).fit()


def test_a_forest_too_large_for_memory_is_refused():
    with pytest.raises(ArcsurvError, match="fewer trees"):
        SurvivalForestModel.from_formula(DOT, load_veteran()).fit(10**8)


def test_a_forest_grown_a_tree_at_a_time_is_the_same(monkeypatch):
    model = SurvivalForestModel.from_formula(DOT, load_veteran())
    at_once = model.fit(trees=4).predict()
    monkeypatch.setattr(forest, "chunks", lambda count, *_: (slice(i, i + 1) for i in range(count)))
    np.testing.assert_allclose(model.fit(trees=4).predict(), at_once, rtol=1e-13)
