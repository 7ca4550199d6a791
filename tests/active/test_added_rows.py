"""The weights and the draws once patients have been added to a cohort."""

import numpy as np
import pytest

from tests.active.pools import labels_of, learner_of, simulate


def just_amended(y, rng):
    """100 random labels of the first 1,000 rows; the other rows are new."""
    old = np.arange(len(y)) < 1000
    return labels_of(y, rng.choice(1000, 100, replace=False), 0.1 * old)


def test_before_the_next_draw_the_fit_is_that_of_the_old_cohort_and_says_so():
    y, X, _ = simulate(N=1500)
    labels = just_amended(y, np.random.default_rng(0))
    fit = learner_of(y, X, proxy=y).fit(labels, lam=0)
    old = learner_of(y[:1000], X[:1000], proxy=y[:1000])
    before = old.fit(labels_of(y[:1000], labels.rows), lam=0)
    np.testing.assert_allclose(fit.bse, before.bse, rtol=0.1)
    assert "500 rows have had no chance" in " ".join(str(fit.summary()).split())


def test_random_sampling_catches_up_and_the_weights_are_equal_again():
    y, X, _ = simulate(N=1500)
    rng, learner = np.random.default_rng(0), learner_of(y, X, sampler="random")
    labels = just_amended(y, rng)
    rows, P = learner.draw(labels, learner.fit(labels), 30, rng)
    assert rows.min() >= 1000
    np.testing.assert_allclose(P, np.repeat([0.1, 0.06], [1000, 500]))
    labels = labels_of(y, np.append(labels.rows, rows), P)
    rows, P = learner.draw(labels, learner.fit(labels), 50, rng)
    labels = labels_of(y, np.append(labels.rows, rows), P)
    np.testing.assert_allclose(learner.weights(labels), 1)


def test_added_rows_that_differ_get_their_share_of_the_weight():
    y, X, _ = simulate(N=1500)
    order = np.argsort(X[:, 0])  # the added third is at the highest risk
    y, X = y[order], X[order]
    learner, shares, events = learner_of(y, X), [], []
    for seed in range(30):
        labels = just_amended(y, rng := np.random.default_rng(seed))
        rows, P = learner.draw(labels, learner.fit(labels), 40, rng)
        labels = labels_of(y, np.append(labels.rows, rows), P)
        weights = learner.weights(labels)
        shares.append(np.average(labels.rows >= 1000, weights=weights))
        events.append(np.average(labels.y.event, weights=weights))
    assert np.mean(shares) == pytest.approx(1 / 3, abs=0.01)
    assert np.mean(events) == pytest.approx(y.event.mean(), abs=0.02)
