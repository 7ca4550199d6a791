import numpy as np
import pytest

from arcsurv.active.sampling.samplers.uncertainty import UncertaintySampler
from tests.active.pools import literal_steps, simulate, state_of


@pytest.mark.parametrize("horizon", [None, 12])
def test_the_rows_nearest_to_even_odds_in_their_own_stratum_come_first(horizon):
    y, X, extras = simulate(strata=2, offset=True)
    state = state_of(y, X, extras, sampler="uncertainty", horizon=horizon)
    horizon = horizon or np.median(y.stop[:80][y.event[:80]])
    eta, strata = X @ state.fit.beta + extras["offset"], extras["strata"]
    steps = [literal_steps(y[:80], X[:80], eta[:80], strata[:80], s) for s in (0, 1)]
    H = np.array([sum(dH for t, dH, _ in own if t <= horizon) for own in steps])
    distance = np.abs(np.exp(-H[strata] * np.exp(eta)) - 0.5)
    chosen = UncertaintySampler().select(state, 10, np.random.default_rng(0))
    assert list(chosen) == list(80 + np.argsort(distance[80:])[:10])
