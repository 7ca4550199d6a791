import numpy as np
import pytest
from numpy.testing import assert_allclose

from arcsurv.exceptions import ArcsurvError
from tests.cox.fits import fit, lung_fit, simulated
from tests.reference import table


def test_it_is_one_newton_step_on_all_columns():
    data = simulated(0, 80)
    res = fit("Surv(time, status) ~ .", data, "lasso", 0.15)
    assert (res.params == 0).any()
    X, risk = data.filter(like="x").to_numpy(), np.exp(res.predict().to_numpy())
    score, information = 0, 0
    for row in np.flatnonzero(data["status"]):
        weights = risk * (data["time"] >= data["time"][row]).to_numpy()
        score += X[row] - np.average(X, 0, weights)
        information += np.cov(X.T, aweights=weights, bias=True)
    assert_allclose(res.debiased().params, res.params + np.linalg.solve(information, score))
    assert_allclose(res.debiased().cov_params(), np.linalg.inv(information))


def test_without_a_penalty_it_changes_nothing():
    assert_allclose(lung_fit().debiased().tidy(), lung_fit().tidy(), rtol=1e-7)


def test_aliased_columns_hand_over_their_effect():
    formula = "Surv(time, status) ~ x1 + x1_copy + constant + x2 + cluster(family)"
    debiased, exact = (
        fit(formula, table("tied"), "ridge", 0.01).debiased(),
        fit(formula, table("tied")),
    )
    assert_allclose(debiased.params, exact.params, atol=1e-3)
    assert_allclose(debiased.bse, exact.bse, rtol=0.02)
    assert "x1_copy, constant" in " ".join(debiased.summary().as_text().split())


def test_too_few_events_are_refused():
    with pytest.raises(ArcsurvError, match=r"events are too few to de-bias 200 columns"):
        fit("Surv(time, status) ~ .", table("wide"), lam=0.2).debiased()


def test_intervals_cover():
    beta = np.r_[0.8, -0.6, 0.5, -0.4, 0.3, np.zeros(25)]
    hits = []
    for seed in range(40):
        res = fit("Surv(time, status) ~ .", simulated(seed, 500, beta), "lasso", 0.04)
        limits = res.debiased().conf_int()
        hits.append((limits[0] <= beta) & (beta <= limits[1]))
    assert 0.92 <= np.mean(hits) <= 0.98
