import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from arcsurv import KernelElasticNet, RegCoxModel, Surv
from arcsurv.linalg.in_memory import InMemoryMatrix
from arcsurv.penalties.similarity import Correlated


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("year", [0, 2000])
def test_the_kernel_follows_from_the_weighted_correlations(form, year):
    rng = np.random.default_rng(0)
    X = rng.poisson(0.08, (300, 30)) * 1.0
    X[:, 0], X[:, 4] = year + rng.normal(size=300), X[:, 3] + (X[:, 5] > 1)
    weights = rng.random(300) * (rng.random(300) < 0.9)
    covariance = np.cov(X.T, aweights=weights)
    expected = np.exp((covariance / np.sqrt(np.outer(*[covariance.diagonal()] * 2)) - 1) / 0.25)
    np.fill_diagonal(expected, 0)

    kernel = Correlated(InMemoryMatrix.of(form(X), weights), weights, 0.5, False)
    working, others = np.array([9, 0, 3, 20, 21, 22, 23, 24, 25, 26]), np.array([4, 3, 11])
    close = {"rtol": 1e-9, "atol": 1e-20}
    assert_allclose(kernel.rows(working), expected[working], **close)
    assert_allclose(kernel.rows(working, working), expected[working][:, working], **close)
    assert_allclose(kernel.between(working[2:], others), expected[working[2:]][:, others], **close)


@pytest.mark.parametrize("coupling", ["kernel", "laplacian"])
def test_folds_that_keep_their_kernels_between_rounds_score_as_in_one_round(coupling):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 550)).repeat(2, axis=1) + 0.3 * rng.normal(size=(150, 1100))
    model = RegCoxModel(Surv(rng.exponential(np.exp(X[:, :20:2].sum(axis=1))), np.ones(150)), X)
    penalty = KernelElasticNet(0.05, coupling=coupling)
    in_rounds = model.fit(penalty, cv=2).cv.table
    assert in_rounds["nonzero"].iloc[-2] > 100  # so many end the first round
    at_once = model.fit(penalty, cv=2, lams=in_rounds["lam"]).cv.table
    assert_allclose(in_rounds["mean"], at_once["mean"], rtol=1e-4)
