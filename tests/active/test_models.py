"""Accelerated failure times and competing causes, under every sampler."""

from dataclasses import replace

import numpy as np
import pytest

from arcsurv import AFTModel, CauseSpecificModel, RegCoxModel, Surv
from arcsurv.active.sampling.learner import Learner
from arcsurv.active.sampling.samplers import SAMPLERS
from arcsurv.datasets import load_gbsg, load_mgus2
from arcsurv.exceptions import ArcsurvError
from arcsurv.formula import frame_from_formula
from tests.active.pools import after_rounds, labels_of, learner_of, simulate

CAUSES = "Surv(time, status, censored=0) ~ age + sex + mspike"
MODELS = {
    "weibull": {"model": "weibull"},
    "lognormal": {"model": "lognormal"},
    "cause": {"cause": 1},
}


def mgus2(formula=CAUSES, data=None, **options):
    frame = frame_from_formula(formula, load_mgus2().dropna() if data is None else data)
    return frame, Learner(replace(frame, y=None), **{"lam": 0.01} | options)


def study(case, **options):
    formula = CAUSES if case == "cause" else CAUSES.replace("status, censored=0", "status > 0")
    frame, learner = mgus2(formula, **MODELS[case] | options)
    return frame, learner, after_rounds(learner, frame.y, 200, 50, 2, np.random.default_rng(0))


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("case", MODELS)
def test_every_sampler_serves_every_model_and_the_fit_is_the_weighted_one(case, sampler):
    frame, learner, labels = study(case, sampler=sampler)
    assert len(set(labels.rows)) == 300
    weights = 1 / np.nan_to_num(labels.probability[labels.rows], nan=1)
    rows = replace(frame.take(labels.rows), weights=weights)
    model = (
        CauseSpecificModel.from_frame(rows)
        if case == "cause"
        else AFTModel.from_frame(rows, dist=case)
    )
    np.testing.assert_allclose(learner.fit(labels, lam=0).params, model.fit().params, rtol=1e-6)


@pytest.mark.parametrize("case", MODELS)
def test_standard_errors_allow_for_the_sampling_and_are_projected(case):
    _, learner, labels = study(case)
    fit, table = learner.regression(learner.fit(labels, lam=0)), learner.project(labels, [300, 600])
    np.testing.assert_allclose(table.loc[300], fit.bse)
    np.testing.assert_allclose(table.loc[600] / fit.bse, 0.7, atol=0.15)
    # With no proxy, drawing and the cohort add up to the usual sandwich, but for the leverage.
    np.testing.assert_allclose(fit.bse, fit.model.fit(lam=0).bse, rtol=0.03)
    assert "effective sample size" in " ".join(str(learner.fit(labels).summary()).split())


@pytest.mark.parametrize("dist", ["weibull", "exponential", "lognormal", "loglogistic"])
def test_samplers_see_log_hazard_ratios_under_any_distribution(dist):
    y, X, extras = simulate(N=2000, offset=True)
    labels, cox = labels_of(y, range(1500)), RegCoxModel(y, X, offset=extras["offset"]).fit(lam=0)
    learner = learner_of(y, X, {"offset": -extras["offset"]}, model=dist, lam=0)
    state = learner.state(labels, learner.fit(labels))
    assert np.polyfit(cox.eta, state.eta, 1)[0] == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("case", MODELS)
def test_uncertainty_goes_by_the_models_own_risk(case):
    frame, learner, labels = study(case, sampler="uncertainty", horizon=100)
    fit = learner.fit(labels)
    rows, _ = learner.draw(labels, fit, 10, np.random.default_rng(0))
    distance = abs(learner.one_outcome(fit).curves_of(frame).at(100).to_numpy()[:, 0] - 0.5)
    np.testing.assert_allclose(distance[rows], np.sort(distance[labels.available])[:10])


def test_the_sampling_seeks_its_own_cause():
    found = {}
    for cause in 1, 2:
        frame, learner = mgus2(cause=cause)
        labels = labels_of(frame.y, range(0, len(frame), 2))
        chances = learner.draw(labels, learner.fit(labels), 200, np.random.default_rng(0))[1]
        found[cause] = chances @ frame.X / chances.sum()
    assert found[1][0] < found[2][0] - 0.3  # age foretells death
    assert found[1][2] > found[2][2] + 0.02  # and the spike progression


def test_a_cause_that_is_absent_or_has_one_event_does_not_stop_a_study():
    data = load_mgus2().dropna()
    data.loc[data.index[0], "status"] = 3
    frame, learner = mgus2(data=data, cause=1, lam="cv")
    assert learner.fit(labels_of(frame.y, np.flatnonzero(data["status"] != 1)[:50])) is None
    fit = learner.fit(labels_of(frame.y, range(300)))
    assert fit.causes == (1, 2, 3)
    assert not fit[3].beta.any()
    assert fit[2].beta.any()


def test_a_time_of_zero_or_an_unseen_stratum_does_not_stop_an_aft_study():
    y, X, _ = simulate()
    y = Surv(np.where(np.arange(300) == 3, 0, y.stop), y.event)
    learner = learner_of(y, X, {"strata": np.arange(300) // 200}, model="weibull")
    assert learner.fit(labels_of(y, range(100))) is None
    summary = " ".join(str(learner.fit(labels_of(y, range(250))).summary()).split())
    assert "counts as 0.5, half of the shortest other time, for 3." in summary


@pytest.mark.parametrize("source", ["cox", "weibull", "lognormal", "series"])
@pytest.mark.parametrize("target", ["cox", "weibull", "loglogistic"])
def test_a_prior_keeps_its_direction_between_hazards_and_times(source, target):
    formula, data = "Surv(time, status) ~ log(nodes) + log1p(pgr) + hormon", load_gbsg()

    def model(name, rows):
        if name == "cox":
            return RegCoxModel.from_formula(formula, rows)
        return AFTModel.from_formula(formula, rows, dist=name)

    ideal = model(target, data).fit(lam=0)
    earlier = ideal.params if source == "series" else model(source, data).fit(lam=0)
    fit = model(target, data[::4]).fit(prior=earlier)
    assert fit.prior_weight > 0.9
    exact = source == "series" or "cox" not in (source, target)
    expected = earlier.beta if exact and source != "series" else ideal.beta
    np.testing.assert_allclose(fit.prior_beta, expected, rtol=0.01 if exact else 0.45)


def test_a_cause_specific_prior_serves_the_studys_cause():
    earlier = CauseSpecificModel.from_formula(CAUSES, load_mgus2()).fit()
    _, learner, labels = study("cause", prior=earlier, lam="cv")
    fit = learner.fit(labels)
    np.testing.assert_array_equal(fit[1].prior_beta, earlier[1].beta)
    assert fit[2].prior_weight is None


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (CAUSES, {}, "Say with cause="),
        (CAUSES, {"cause": 1, "model": "weibull"}, "Leave out model"),
        ("Surv(time, status > 0) ~ age", {"cause": 1}, "censored=0"),
        ("Surv(time, status > 0) ~ age", {"model": "gompertz"}, "'loglogistic'"),
        ("Surv(time, time + 1, type='interval2') ~ age", {"model": "weibull"}, "not intervals"),
    ],
)
def test_a_model_that_does_not_suit_the_outcome_is_refused(formula, options, message):
    with pytest.raises(ArcsurvError, match=message):
        mgus2(formula, **options)
