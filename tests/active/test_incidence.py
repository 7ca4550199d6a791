import numpy as np

from arcsurv.active.sampling.incidence import Incidence
from tests.active.pools import literal_incidence, literal_steps, simulate, standardised, state_of


def test_interpolation_agrees_with_each_rows_own_sums():
    y, X, extras = simulate(strata=2, offset=True)
    state, Z, strata = state_of(y, X, extras, sampler="variance"), standardised(X), extras["strata"]
    incidence = Incidence(state.baseline())
    means = incidence.interpolate(incidence.mean_table(Z[:80]), slice(None))
    for s in 0, 1:
        steps = literal_steps(y[:80], Z[:80], state.eta[:80], strata[:80], s)
        pi, expected = literal_incidence(y[:80], steps, state.eta[strata == s])
        np.testing.assert_allclose(incidence.chance[strata == s], pi, rtol=0.01)
        np.testing.assert_allclose(means[strata == s], expected, atol=0.01)
