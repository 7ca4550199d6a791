"""Neighbouring risk sets taken as one, for a Hessian that only has to choose a step.

The information is a sum of covariances, one a set, in which each row counts by its expected events
there. A pool has one covariance for all its sets. That can only raise the sum, and raises it little
if the sets hardly differ.
"""

import numpy as np

from arcsurv.arrays import Floats, Reals
from arcsurv.risk.sums import RiskSums, add_rows

_WIDTH = 0.15  # of a pool, in the logarithm of its sets' total risk


class Pools:
    """The pools of a chain of sums, given each row's `risk`, and each set's as in `evaluate`."""

    def __init__(
        self, sums: RiskSums, risk: Floats, total: Floats, hazard: Floats, spared: Floats
    ) -> None:
        size, closes = np.floor(np.log(total) / _WIDTH), sums.carry == 0
        closes[: len(size) - 1] |= size[1:] != size[:-1]
        ends = closes.nonzero()[0]  # the last pool is the unused node's
        pool = (closes.cumsum() - closes).astype(np.uint32)
        # The hazard of the later sets in each set's pool: a sum down a chain that each pool cuts.
        hazards = np.append(hazard, 0)
        later = np.append(sums._replace(carry=1.0 * ~closes).cumulate(hazards[:, None]), 0)
        later[:-1] -= hazard
        deaths = np.bincount(pool[:-1], sums.dead_weight)
        self._hazard, self._root = np.bincount(pool[:-1], hazard), np.sqrt(deaths)
        self._sums = sums._replace(
            enters=pool[sums.enters],
            leaves=pool[sums.leaves],
            source=sums.source[: len(ends)],
            carry=sums.carry[ends],
            dead_weight=deaths,
        )
        missed = later[sums.enters]
        missed[sums.tied_pieces] += spared[sums.enters[sums.tied_pieces]]
        self._risk, self._missed = risk, risk * missed
        self._missed_by_leaving = -risk[: len(sums.leaves)] * later[sums.leaves]

    def no_sums(self, width: int) -> Floats:
        """Room for two sums by pool: of the rows at risk in it, and of what they miss of it."""
        return np.zeros((2, len(self._sums.source), width))

    def add(self, rows: slice, values: Reals, at_risk: Floats, missed: Floats) -> None:
        """Add some rows' `values` to both sums."""
        self._sums.add(rows, self._risk, values, at_risk)
        add_rows(self._sums.enters[rows], self._missed[rows], values, missed)
        add_rows(self._sums.leaves[rows], self._missed_by_leaving[rows], values, missed)

    def mean_roots(self, at_risk: Floats, missed: Floats) -> Floats:
        """Each pool's mean row, times the root of its events."""
        expected = self._hazard[:, None] * self._sums.cumulate(at_risk) - missed[:-1]
        return expected / self._root[:, None]
