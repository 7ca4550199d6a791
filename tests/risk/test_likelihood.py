import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit
from scipy import sparse

from arcsurv import Surv
from arcsurv.compiled import simd
from arcsurv.risk.likelihood import PartialLikelihood
from arcsurv.risk.riskset import RiskSets
from tests.cox import oracle

shapes = st.fixed_dictionaries(
    {
        "n": st.integers(3, 40),
        "seed": st.integers(0, 999),
        "strata": st.sampled_from([1, 2, 9]),
        **dict.fromkeys(["tied", "late", "weighted"], st.booleans()),
    }
)

vector_exp, vector_log = njit(lambda x: simd.exp(x)), njit(lambda x: simd.log(x))


def sets_of(data, ties="efron"):
    return RiskSets(oracle.outcome(data), data.strata, data.weights, ties == "efron")


@pytest.mark.parametrize("spread", [1, 30, 3000])
@given(shape=shapes, ties=st.sampled_from(["efron", "breslow"]))
def test_value_and_derivatives_are_their_definitions_at_any_spread(spread, shape, ties):
    data = oracle.simulate(p=3, **shape)
    X, eta = data.X, spread * data.X[:, 0]
    ours = PartialLikelihood(sets_of(data, ties), eta)
    loglik, score = oracle.likelihood(data, eta, ties)
    hessian = oracle.likelihood(data, eta, ties, hessian=True)[1]
    assert ours.loglik == pytest.approx(loglik, rel=1e-9, abs=1e-7)
    np.testing.assert_allclose(data.weights * ours.martingale, score, atol=1e-7)
    np.testing.assert_allclose(ours.hessian_times(X), hessian @ X, atol=1e-6)
    np.testing.assert_allclose(data.weights @ ours.score_residuals(X), score @ X, atol=1e-6)
    for form in (X, np.asfortranarray(X), sparse.csc_array(X)):
        np.testing.assert_allclose(ours.information(form), X.T @ hessian @ X, atol=1e-5)


@given(shape=shapes)
def test_sums_over_risk_sets(shape):
    data = oracle.simulate(p=2, **shape)
    sets, members = sets_of(data), list(oracle.risk_sets(data))
    np.testing.assert_allclose(sets.at_risk(data.X), [data.X[r].sum(0) for r, _ in members])


@given(shape=shapes)
def test_leaving_rows_out_is_deleting_them(shape):
    data = oracle.simulate(p=1, **shape)
    kept, eta = np.arange(len(data.X)) % 3 != 1, data.X[:, 0]
    loglik, score = oracle.likelihood(oracle.rows(data, kept), eta[kept])
    ours = PartialLikelihood(sets_of(data).only(kept), np.where(kept, eta, 1e5))
    assert ours.loglik == pytest.approx(loglik, abs=1e-9)
    np.testing.assert_allclose(-ours.gradient[kept], score, atol=1e-9)
    assert not ours.gradient[~kept].any()


@given(shape=shapes, ties=st.sampled_from(["efron", "breslow"]))
def test_pooling_sets_only_raises_the_information(shape, ties):
    data = oracle.simulate(p=3, **shape)
    X, eta = data.X, data.X[:, 0]
    exact = X.T @ oracle.likelihood(data, eta, ties, hessian=True)[1] @ X
    pooled = PartialLikelihood(sets_of(data, ties), eta).information(X, float32=True)
    assert np.linalg.eigvalsh(pooled - exact).min() > -1e-4
    assert np.trace(pooled) <= 1.5 * np.trace(exact) + 1e-4 or ties == "efron"


def test_sets_of_equal_size_and_other_members_are_not_pooled():
    rng, start = np.random.default_rng(0), np.arange(2000) / 100
    sets = RiskSets(Surv(start, start + rng.uniform(0.5, 1, 2000), rng.random(2000) < 0.5))
    likelihood, X = PartialLikelihood(sets, np.zeros(2000)), start[:, None] - 10
    exact, pooled = likelihood.information(X), likelihood.information(X, float32=True)
    np.testing.assert_allclose(pooled, exact, rtol=0.05)


def test_float32_information_is_close_and_not_below():
    data = oracle.simulate(600, 120, strata=2)
    X = oracle.standardised(data)[0]
    likelihood = PartialLikelihood(sets_of(data), X[:, 0])
    exact, single = likelihood.information(X), likelihood.information(X, float32=True)
    ratios = np.linalg.eigvals(np.linalg.solve(exact, single)).real
    assert ratios.min() > 0.999
    assert ratios.max() < 1.05


@given(st.floats(-700, 700))
def test_vectorised_exp_and_log(x):
    assert vector_exp(x) == pytest.approx(np.exp(x), rel=1e-15, abs=0)
    assert vector_log(np.exp(x)) == pytest.approx(np.log(np.exp(x)), rel=1e-15, abs=1e-17)
