"""The ARC paper's sampler: the largest expected gradient (its Equation 11)."""

from collections.abc import Iterator

import numpy as np

from arcsurv.active.sampling.incidence import EventTimes
from arcsurv.active.sampling.samplers.ranking import highest
from arcsurv.active.sampling.state import State
from arcsurv.arrays import Floats, Ints
from arcsurv.linalg.chunks import IN_MEMORY, chunks
from arcsurv.linalg.in_memory import InMemoryMatrix

_MOST_DISTANCES = 10**8


class GradientSampler:
    """The rows with the largest sum_k r dH_k |z - m_k|.

    One pass over the pool bounds every score, and only the rows whose bound could put them in the
    batch are scored in full.
    """

    greedy = True

    def select(self, state: State, n: int, rng: np.random.Generator) -> Ints:
        """Choose `n` rows, the largest score first."""
        gradient, pool = ExpectedGradient(state), np.flatnonzero(state.available)
        bound = gradient.log_bound()[pool]
        floor = gradient.log_score(pool[highest(bound, n, rng)]).min()
        count = min(np.sum(bound >= floor), _MOST_DISTANCES // len(gradient.baseline.time))
        contenders = pool[highest(bound, max(count, n), rng)]
        return contenders[highest(gradient.log_score(contenders), n, rng)]


class ExpectedGradient:
    """Equation 11 on the log scale, where no linear predictor overflows."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.baseline: EventTimes = state.baseline()
        self.mean_norms = np.zeros(len(self.baseline.time))  # |m_k|^2
        for _, means in self._blocks():
            self.mean_norms += np.einsum("ij,ij->i", means, means)

    def log_bound(self) -> Floats:
        """An upper bound on each of the N scores, from |z - m| <= |z| + |m|."""
        baseline, norms = self.baseline, np.sqrt(self.state.Z.squared_norms)
        log_total = baseline.log_cumulative(np.ones(len(baseline.time)))
        reach = np.exp(baseline.log_cumulative(np.sqrt(self.mean_norms)) - log_total)
        return self.state.eta + log_total + np.log(norms + reach + 1e-300)

    def log_score(self, rows: Ints) -> Floats:
        """The scores of some rows."""
        parts = chunks(len(rows), len(self.baseline.time), IN_MEMORY)
        return np.concatenate([self._log_score(rows[part]) for part in parts])

    def _log_score(self, rows: Ints) -> Floats:
        baseline = self.baseline
        # |z - m|^2 = |z|^2 - 2 z'm + |m|^2: one matrix product.
        squares = np.add.outer(self.state.Z.squared_norms[rows], self.mean_norms)
        for block, means in self._blocks():
            squares -= block.combine(2 * means.T, rows)
        distances = np.sqrt(np.maximum(squares, 0, out=squares), out=squares)
        distances *= baseline.group[rows, None] == baseline.set_group
        top = np.maximum.reduceat(baseline.log_hazard, baseline.starts)
        sums = distances @ np.exp(baseline.log_hazard - top[baseline.set_group])
        return self.state.eta[rows] + top[baseline.group[rows]] + np.log(sums + 1e-300)

    def _blocks(self) -> Iterator[tuple[InMemoryMatrix, Floats]]:
        """Some columns at a time, with their risk-set means."""
        Z, labelled = self.state.Z, self.state.rows
        for span in chunks(Z.shape[1], len(labelled), IN_MEMORY):
            block = Z.take(np.arange(Z.shape[1])[span])
            yield block, self.baseline.means(block.standardised(labelled))
