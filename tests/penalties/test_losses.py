"""Each penalty is optimal under the Fine-Gray and AFT losses too."""

import numpy as np
import pytest

from arcsurv import OSCAR, ElasticNet, FineGrayModel, GroupLasso, Surv
from tests.aft import oracle as aft
from tests.competing.test_fine_gray import literal, simulated
from tests.penalties import conditions

GROUPS, LAM = [0, 0, 1, 1, 1, 2], 0.03


def fine_gray():
    data = simulated(3, 70, grid=0.05)
    X = np.c_[data.x, np.random.default_rng(0).normal(size=(70, 5)) + data.z.to_numpy()[:, None]]
    y, weights = Surv(data.time, data.cause, censored=0), data.w.to_numpy()
    sd = np.sqrt(np.diag(np.cov(X.T, aweights=weights, ddof=0)))

    def at(res):
        beta = res.params.to_numpy()
        return literal(data, X @ beta)[1] @ X / sd / weights.sum(), beta * sd

    return FineGrayModel(y, X, cause=1, weights=weights, strata=data.site), at


def accelerated(dist, outcome):
    def at(res):
        gamma, gradient, _ = aft.smooth_gradient(res)
        return -gradient, gamma

    return aft.model_of(aft.simulate(120, 6), dist, outcome, weights="weight"), at


@pytest.mark.parametrize(
    "make",
    [
        fine_gray,
        lambda: accelerated("weibull", "right"),
        lambda: accelerated("lognormal", "interval"),
    ],
)
def test_every_penalty_is_optimal(make):
    model, at = make()
    X, weights = model.frame.X, model.frame.weights
    centred = X - np.average(X, axis=0, weights=weights)
    Z = centred / np.sqrt(np.average(centred**2, axis=0, weights=weights))
    score, b = at(model.fit(GroupLasso(GROUPS), LAM))
    assert b.any()
    assert conditions.group_violation(Z, weights, score, b, LAM, GROUPS) <= 1e-6
    assert conditions.oscar_violation(*at(model.fit(OSCAR(2), LAM)), LAM, 2) <= 1e-6
    ridge = at(model.fit("ridge", 6 / len(X), tol=1e-9))[1]
    score, b = at(model.fit("adaptive", LAM / 10))
    assert conditions.lasso_violation(score, b, LAM / 10 / abs(ridge)) <= 1e-6
    tuned = model.fit(ElasticNet([0.5, 1]), cv=3)
    ratio, (score, b) = 1 if tuned.penalty == "lasso" else 0.5, at(tuned)
    score -= tuned.lam * (1 - ratio) * b
    assert conditions.lasso_violation(score, b, tuned.lam * ratio) <= 1e-6
