"""Several proxies, and scores with no time."""

import numpy as np
import pytest
from scipy.special import expit

from arcsurv import RegCoxModel, Surv
from arcsurv.active.sampling.pilots import light_logistic
from arcsurv.exceptions import ArcsurvError
from tests.active.pools import after_rounds, labels_of, learner_of, simulate


def miscoded(y, share, seed):
    return Surv(y.stop, y.event ^ (np.random.default_rng(seed).random(len(y)) < share))


def classifier(y, separation=3.0, seed=0):
    return separation * y.event + np.random.default_rng(seed).standard_normal(len(y))


def combined(y, X, proxies, n=300):
    learner, labels = learner_of(y, X, proxy=proxies), labels_of(y, range(n))
    return learner.state(labels, learner.fit(labels)).proxy


def test_the_logistic_pilot_gives_the_log_odds_of_a_two_by_two_table():
    A, y = np.array([[1.0, 0], [1, 0], [1, 1], [1, 1]]), np.array([1.0, 0, 1, 0])
    beta = light_logistic(y, A, np.array([1e4, 3e4, 2e4, 1e4]))
    np.testing.assert_allclose(beta, [np.log(1 / 3), np.log(6)], atol=2e-3)


def test_proxies_with_independent_errors_share_the_work_and_agree_better_than_either():
    y, X, _ = simulate(N=1000)
    first, second = miscoded(y, 0.15, 1), miscoded(y, 0.15, 2)
    both = combined(y, X, [first, second])
    assert both.shares == pytest.approx([0.5, 0.5], abs=0.15)
    assert both.agreement > 0.04 + max(combined(y, X, [one]).agreement for one in (first, second))
    assert both.y is first


@pytest.mark.parametrize("useless", ["outcome", "score", "copy"])
def test_a_useless_second_proxy_changes_little(useless):
    y, X, _ = simulate(N=1000)
    good, labels = miscoded(y, 0.05, 1), labels_of(y, range(300))
    other = {"outcome": y[::-1], "score": classifier(y, 0), "copy": good}[useless]
    alone, both = (learner_of(y, X, proxy=p).weights(labels) for p in ([good], [other, good]))
    assert np.corrcoef(alone, both)[0, 1] > 0.9


def test_rows_on_which_two_proxies_disagree_are_likelier_to_be_read():
    y, X, _ = simulate(N=2000)
    first, second = miscoded(y, 0.05, 1), miscoded(y, 0.05, 2)
    learner, labels = learner_of(y, X, proxy=[first, second]), labels_of(y, range(200))
    gained = learner.draw(labels, learner.fit(labels), 200, np.random.default_rng(0))[1] - 0.1
    disagree = first.event != second.event
    assert gained[disagree].mean() > 2 * gained[~disagree].mean()


def test_an_unrelated_proxy_does_not_guide_the_batch():
    y, X, _ = simulate()
    labels, batches = labels_of(y, range(100)), []
    for learner in learner_of(y, X), learner_of(y, X, proxy=[y[::-1]]):
        batches.append(learner.draw(labels, learner.fit(labels), 20, np.random.default_rng(0))[0])
    np.testing.assert_array_equal(*batches)


def test_a_score_counts_by_its_order_alone_in_either_direction():
    y, X, _ = simulate()
    score, labels = classifier(y), labels_of(y, range(120))
    raw, *others = (learner_of(y, X, proxy=[s]) for s in (score, expit(score), -score))
    assert np.ptp(raw.weights(labels)) > 0.1
    for learner in others:
        np.testing.assert_allclose(learner.weights(labels), raw.weights(labels), rtol=1e-6)


def test_a_score_brings_the_fit_nearer_to_the_one_on_all_labels():
    y, X, _ = simulate(N=1500)
    ideal, errors = RegCoxModel(y, X, ties="breslow").fit(lam=0.01).beta, []
    for learner in learner_of(y, X, sampler="random"), learner_of(y, X, proxy=[classifier(y)]):
        studies = [
            after_rounds(learner, y, 100, 100, 1, np.random.default_rng(s)) for s in range(25)
        ]
        errors.append(np.mean([np.var(X @ (learner.fit(s).beta - ideal)) for s in studies]))
    assert errors[1] < 0.8 * errors[0]


@pytest.mark.parametrize("columns", [4, 300])
def test_a_flag_that_equals_the_status_gives_finite_weights(columns):
    y, X, _ = simulate(p=columns)
    learner = learner_of(y, X, proxy=[y.event * 1.0, y], lam=0.1)
    weights = learner.weights(after_rounds(learner, y, 60, 20, 1, np.random.default_rng(0)))
    assert (np.isfinite(weights) & (weights > 0)).all()


def test_a_score_that_is_missing_or_constant_is_refused():
    y, X, _ = simulate()
    with pytest.raises(ArcsurvError, match=r"Proxy 2 of 2 .* missing values in rows 7"):
        learner_of(y, X, proxy=[y, np.where(np.arange(300) == 7, np.inf, 0.5)])
    with pytest.raises(ArcsurvError, match=r"0\.5 in every row"):
        learner_of(y, X, proxy=[np.full(300, 0.5)])
