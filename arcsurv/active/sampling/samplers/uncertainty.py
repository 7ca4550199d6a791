"""Uncertainty sampling."""

import numpy as np

from arcsurv.active.sampling.samplers.ranking import highest
from arcsurv.active.sampling.state import State
from arcsurv.arrays import Ints


class UncertaintySampler:
    """The rows whose predicted survival at the horizon is closest to 1/2."""

    greedy = True

    def select(self, state: State, n: int, rng: np.random.Generator) -> Ints:
        """Choose `n` rows, the most uncertain first."""
        baseline, pool = state.baseline(), np.flatnonzero(state.available)
        passed = baseline.time <= state.horizon
        if not passed.any():  # every curve is still at 1, so look at the first step
            passed = baseline.time == baseline.time.min()
        log_hazard = (state.eta + baseline.log_cumulative(passed.astype(np.float64)))[pool]
        survival = np.exp(-np.exp(np.minimum(log_hazard, 100)))
        return pool[highest(-np.abs(survival - 0.5), n, rng)]
