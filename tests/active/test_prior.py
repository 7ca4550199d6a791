"""A study that starts from an earlier model."""

import numpy as np
import pytest

from arcsurv import RegCoxModel
from arcsurv.exceptions import ArcsurvError
from tests.active.pools import after_rounds, labels_of, learner_of, simulate


@pytest.fixture(scope="module")
def earlier():
    return RegCoxModel(*simulate(N=2000, seed=1, effect=1.2)[:2]).fit(lam=0)


def test_the_first_batch_favours_the_priors_high_risks_with_known_chances(earlier):
    y, X, _ = simulate(N=2000, effect=1.2)
    learner, none = learner_of(y, X, prior=earlier), labels_of(y, np.empty(0, int))
    draws = [learner.draw(none, None, 50, np.random.default_rng(seed)) for seed in range(40)]
    assert np.mean([y.event[rows].mean() for rows, _ in draws]) > y.event.mean() + 0.05
    totals = [y.event[rows] @ (1 / P[rows]) for rows, P in draws]
    assert np.mean(totals) == pytest.approx(y.event.sum(), rel=0.05)


def test_the_fit_borrows_under_the_weights_and_lam_0_uses_the_labels_alone(earlier):
    y, X, _ = simulate(effect=1.2)
    learner = learner_of(y, X, prior=earlier, lam="cv")
    labels = after_rounds(learner, y, 40, 20, 2, np.random.default_rng(0))
    rows, fit = labels.rows, learner.fit(labels)
    model = RegCoxModel(y[rows], X[rows], weights=1 / labels.probability[rows], ties="breslow")
    np.testing.assert_allclose(fit.params, model.fit(prior=earlier).params, atol=1e-5)
    assert fit.prior_weight > 0.9
    np.testing.assert_allclose(learner.fit(labels, lam=0).params, model.fit(lam=0).params)
    assert learner.fit(labels, prior=None).prior_weight is None


def test_a_study_whose_fits_would_ignore_the_prior_is_refused(earlier):
    with pytest.raises(ArcsurvError, match="would ignore prior="):
        learner_of(*simulate()[:2], prior=earlier, lam=0)
