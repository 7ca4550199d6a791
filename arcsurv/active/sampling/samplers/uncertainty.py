"""Uncertainty sampling."""

import numpy as np

from arcsurv.active.sampling.samplers.ranking import highest
from arcsurv.active.sampling.state import State
from arcsurv.arrays import Floats, Ints
from arcsurv.linalg.chunks import chunks


class UncertaintySampler:
    """The rows whose predicted risk at the horizon is closest to 1/2."""

    greedy = True

    def select(self, state: State, n: int, rng: np.random.Generator) -> Ints:
        """Choose `n` rows, the most uncertain first."""
        pool = np.flatnonzero(state.available)
        survival = np.exp(-_cumulative_hazard(state, pool))
        return pool[highest(-np.abs(np.nan_to_num(survival, nan=0.5) - 0.5), n, rng)]


def _cumulative_hazard(state: State, rows: Ints) -> Floats:
    """-log(1 - risk) at the horizon or, if every curve is still at 1 there, at the first event."""
    horizon = max(state.horizon, state.y.stop[state.y.event].min())
    if state.curves is not None:
        curves, at = state.curves, np.array([[horizon]])
        parts = (rows[part] for part in chunks(len(rows), state.Z.shape[1]))
        return np.vstack([curves(own).cumhaz_of(np.arange(len(own)), at) for own in parts])[:, 0]
    baseline = state.baseline()
    log_hazard = state.eta + baseline.log_cumulative((baseline.time <= horizon).astype(np.float64))
    return np.exp(np.minimum(log_hazard[rows], 100))
