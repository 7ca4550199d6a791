"""A penalty that gives only its value and proximal step is solved as exactly as the lasso."""

import numpy as np
import pytest
from scipy import sparse

from arcsurv import Surv
from arcsurv.solver.penalty import Penalty
from tests.cox import oracle
from tests.regression.least_squares import SquaresModel


class Triples(Penalty):
    """A user's penalty: the Euclidean norms of the coefficients, three at a time."""

    def __str__(self):
        return "triples"

    def value(self, b):
        return np.linalg.norm(b.reshape(len(b), -1, 3), axis=2).sum(axis=1)

    def prox(self, b, steps):
        norms = np.linalg.norm(b.reshape(len(b), -1, 3), axis=2)
        return b * (1 - steps / np.maximum(norms, steps)).repeat(3, axis=1)


def worst_violation(data, lam, beta):
    Z, sd = oracle.standardised(data)
    score = oracle.likelihood(data, Z @ (beta * sd) + data.offset)[1] @ Z / data.weights.sum()
    return max(
        np.linalg.norm(g - lam * b / np.linalg.norm(b)) if b.any() else np.linalg.norm(g) - lam
        for g, b in zip(score.reshape(-1, 3), (beta * sd).reshape(-1, 3))
    )


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize(("n", "p", "rho"), [(120, 9, 0.3), (300, 60, 0.95), (70, 900, 0.5)])
def test_a_path_is_optimal(form, n, p, rho):
    data = oracle.simulate(n, p, rho=rho, tied=True, weighted=True, offset=True)
    path = oracle.model(data, form(data.X)).fit_path(Triples(), n_lams=40, lam_min_ratio=0.03)
    betas = path.params.to_numpy()
    assert path.converged.all()
    assert not betas[0].any()
    assert betas[1].any()
    assert max(worst_violation(data, *pair) for pair in zip(path.lams[::3], betas[::3])) <= 1e-6


def test_lambda_is_chosen_by_cross_validation():
    data = oracle.simulate(150, 30, tied=True)
    res = oracle.model(data).fit(Triples())
    assert res.params.iloc[:3].all()
    assert not res.params.all()
    assert worst_violation(data, res.lam, res.params.to_numpy()) <= 1e-6
    assert "triples" in str(res.summary())


def test_a_centre_is_an_offset():
    data, penalty = oracle.simulate(100, 6), Triples()
    penalty.centre = np.array([0.3, -0.2, 0.1, 0.05, 0, 0])
    centred = oracle.model(data).fit(penalty, lam=0.1).params
    data.offset = data.X @ penalty.centre
    shifted = oracle.model(data).fit(Triples(), lam=0.1).params
    np.testing.assert_allclose(centred, shifted + penalty.centre, atol=1e-7)


def test_a_users_penalty_on_a_users_loss():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 9))
    y = 5 + X[:, :3] @ [1, -1, 0.5] + rng.normal(size=200)
    res = SquaresModel(Surv(np.exp(y), np.ones(200)), X).fit(Triples(), rule="1se")
    b = res.params.to_numpy()
    residuals = y - X @ b - np.mean(y - X @ b)
    assert b[:3].all()
    assert not b[3:].any()
    standardised = (b * X.std(axis=0))[:3]
    gradient = (residuals @ X / X.std(axis=0) / 200)[:3]
    np.testing.assert_allclose(
        gradient, res.lam * standardised / np.linalg.norm(standardised), atol=1e-6
    )


def test_a_penalty_without_a_name_goes_by_its_class():
    class Unnamed(Penalty):
        value, prox = Triples.value, Triples.prox

    data = oracle.simulate(60, 3)
    assert oracle.model(data, data.X).fit(Unnamed(), 0.01).penalty == "Unnamed"
