import numpy as np
import pytest
from numpy.testing import assert_allclose

from arcsurv import Surv
from arcsurv.risk.likelihood import PartialLikelihood
from arcsurv.risk.riskset import RiskSets


@pytest.mark.parametrize("spread", [1, 300])
@pytest.mark.parametrize("times", [6, 10_000])
def test_copies_give_the_likelihood_of_repeated_rows(times, spread):
    rng = np.random.default_rng(0)
    stop, X = 1.0 + rng.integers(times, size=60), rng.normal(size=(60, 3))
    y = Surv(stop * rng.random(60) // 2, stop, rng.random(60) < 0.7)
    strata, weights, copies = rng.integers(2, size=60), rng.random(60), rng.integers(1, 4, 60)
    eta, kept, rows = spread * X[:, 0], rng.random(60) < 0.8, np.arange(60).repeat(copies)
    counted = RiskSets(y, strata, weights * copies, True, copies).only(kept)
    repeated = RiskSets(y[rows], strata[rows], weights[rows], True).only(kept[rows])
    found, expected = PartialLikelihood(counted, eta), PartialLikelihood(repeated, eta[rows])
    assert_allclose(found.loglik, expected.loglik)
    assert_allclose(found.gradient, np.bincount(rows, expected.gradient), atol=1e-10)
    assert_allclose(found.information(X), expected.information(X[rows]), atol=1e-10)
    assert_allclose(found.log_hazard, expected.log_hazard)
