import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcsurv import BoostCIModel, RegCoxModel, Surv
from arcsurv.datasets import load_gbsg, load_veteran
from arcsurv.exceptions import ArcsurvError
from arcsurv.formula import frame_from_arrays
from arcsurv.learners.smooth_c import SmoothC
from tests.reference import table

MBOOST = json.loads(Path(__file__).with_name("mboost.json").read_text())


def test_coefficients_are_mboosts_with_the_sign_reversed():
    model = BoostCIModel.from_formula("Surv(time, status) ~ x1 + x2 + x3", table("edge"))
    fit = model.fit(300, learning_rate=0.1)
    np.testing.assert_allclose(-fit.params, MBOOST["edge_coef"], rtol=1e-5)


def test_default_held_out_concordance_is_close_to_mboosts():
    gbsg = load_gbsg()
    fit = BoostCIModel.from_formula("Surv(time, status) ~ .", gbsg.drop(gbsg.index[::3])).fit()
    held_out = fit.evaluate(gbsg[::3])["concordance"]
    assert held_out == pytest.approx(MBOOST["gbsg_concordance"], abs=0.01)


@given(st.integers(0, 999), st.sampled_from([0.1, 2, 30]))
def test_the_gradient_equals_a_sum_over_pairs(seed, spread):
    rng, n = np.random.default_rng(seed), 40
    time, event, strata = rng.integers(1, 9, n), rng.random(n) < 0.6, rng.integers(3, size=n)
    w, score = rng.uniform(0.5, 2, n), spread * rng.standard_normal(n)
    uncensored = np.ones(n)  # G(t-); at one time, events come before censorings
    for t in np.unique(time):
        lost = w @ ((time == t) & ~event)
        uncensored[time > t] *= 1 - lost / max(lost + w @ (time > t), 1e-300)
    pair = np.outer(w * event * np.minimum(1 / uncensored, 5) ** 2, w) * (strata[:, None] == strata)
    pair *= (np.sign(time - time[:, None]) + 1) / 2 * (1 - np.eye(n))
    by_pair = pair / pair.sum() / (2 * np.cosh((score[:, None] - score) / 2)) ** 2
    frame = frame_from_arrays(Surv(time, event), score[:, None], strata=strata, weights=w)
    np.testing.assert_allclose(
        SmoothC(frame).gradient(score), by_pair.sum(1) - by_pair.sum(0), atol=5e-7
    )


def test_curves_are_those_of_a_cox_model_on_the_score():
    data = load_veteran()
    fit = BoostCIModel.from_formula("Surv(time, status) ~ karno + age + strata(trt)", data).fit()
    scored = data.assign(score=fit.predict(data))
    cox = RegCoxModel.from_formula("Surv(time, status) ~ score + strata(trt)", scored).fit(lam=0)
    np.testing.assert_allclose(
        fit.survival_curves(data).at([30, 200]), cox.survival_curves(scored).at([30, 200])
    )


def test_rows_that_form_no_pair_leave_the_score_at_zero():
    fit = BoostCIModel(Surv([1, 2, 3], [0, 0, 1]), np.array([[1.0], [5], [2]])).fit()
    assert fit.params.tolist() == [0]


@pytest.mark.parametrize("options", [{"steps": "cv"}, {"sigma": 0}, {"learning_rate": 1e12}])
def test_bad_options_are_refused(options):
    model = BoostCIModel.from_formula("Surv(time, status) ~ age", load_veteran())
    with pytest.raises(ArcsurvError, match=next(iter(options))):
        model.fit(**options)
