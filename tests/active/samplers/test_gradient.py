import numpy as np
import pytest
from scipy import sparse

from arcsurv.active.sampling.samplers import gradient
from arcsurv.active.sampling.samplers.gradient import ExpectedGradient, GradientSampler
from tests.active.pools import literal_steps, simulate, standardised, state_of


def equation_11(y, X, extras, beta, n):
    Z, eta, strata = standardised(X), X @ beta + extras["offset"], extras["strata"]
    steps = {s: literal_steps(y[:n], Z[:n], eta[:n], strata[:n], s) for s in set(strata)}
    pooled = literal_steps(y[:n], Z[:n], eta[:n], np.zeros(n), 0)
    return np.array(
        [
            sum(np.exp(e) * dH * np.linalg.norm(z - m) for _, dH, m in steps[s] or pooled)
            for z, e, s in zip(Z, eta, strata)
        ]
    )


@pytest.mark.parametrize("storage", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize(
    "shape",
    [{}, {"strata": 3, "offset": True}, {"entry": True}, {"strata": 40}, {"effect": 0}],
    ids=str,
)
def test_the_fast_form_equals_a_literal_loop(shape, storage, monkeypatch):
    monkeypatch.setattr(gradient, "IN_MEMORY", 200)  # several blocks of rows and of columns
    y, X, extras = simulate(**shape)
    state = state_of(y, storage(X), extras, sampler="gradient")
    expected = equation_11(y, X, extras, state.fit.beta, 80)
    fast = ExpectedGradient(state)
    np.testing.assert_allclose(np.exp(fast.log_score(np.arange(300))), expected, 1e-9, 1e-6)
    assert (np.exp(fast.log_bound()) >= expected - 1e-9).all()
    chosen = GradientSampler().select(state, 15, np.random.default_rng(0))
    assert list(chosen) == list(80 + np.argsort(-expected[80:])[:15])
