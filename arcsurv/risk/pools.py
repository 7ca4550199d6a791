"""Neighbouring risk sets taken as one, for a Hessian that only has to choose a step.

The information is a sum of covariances, one a set, in which each row counts by its expected events
there. A pool has one covariance for all its sets. That can only raise the sum, and raises it little
if the sets hardly differ.
"""

import numpy as np

from arcsurv.arrays import Floats, Indices, Reals
from arcsurv.compiled.jit import compiled
from arcsurv.risk.sums import RiskSums, add_rows

_TURNOVER = 0.15  # the share of the risk that may enter or leave within a pool


class Pools:
    """The pools of a chain of sums, given each row's `risk`, and each set's as in `evaluate`."""

    def __init__(
        self, sums: RiskSums, risk: Floats, total: Floats, hazard: Floats, spared: Floats
    ) -> None:
        nodes, late_risk = len(sums.source), risk[: len(sums.leaves)]
        changing = np.bincount(sums.enters, risk, nodes) + np.bincount(
            sums.leaves, late_risk, nodes
        )
        pool, later, by_pool = np.empty(nodes, np.uint32), np.zeros(nodes), np.zeros((3, nodes))
        by_set = (changing, total, hazard, sums.dead_weight, sums.carry)
        count = _pool(*by_set, _TURNOVER, pool, later, by_pool)
        self._hazard, deaths = by_pool[0, :count, None], by_pool[1, :count]
        self._sums = sums._replace(
            enters=pool.take(sums.enters),
            leaves=pool.take(sums.leaves),
            source=sums.source[: count + 1],
            carry=by_pool[2, : count + 1],
            dead_weight=deaths,
        )
        missed = later.take(sums.enters)
        missed[sums.tied_pieces] += spared.take(sums.enters.take(sums.tied_pieces))
        self._risk, self._missed = risk, risk * missed
        self._missed_before_entry = -late_risk * later.take(sums.leaves)

    def no_sums(self, width: int) -> Floats:
        """Room for two sums by pool: of the rows at risk in it, and of what they miss of it."""
        return np.zeros((2, len(self._sums.source), width))

    def add(self, rows: slice, values: Reals, at_risk: Floats, missed: Floats) -> None:
        """Add some rows' `values` to both sums."""
        self._sums.add(rows, self._risk, values, at_risk)
        add_rows(self._sums.enters[rows], self._missed[rows], values, missed)
        add_rows(self._sums.leaves[rows], self._missed_before_entry[rows], values, missed)

    def mean_roots(self, at_risk: Floats, missed: Floats) -> Floats:
        """Each pool's mean row, times the root of its events."""
        expected = self._hazard * self._sums.cumulate(at_risk) - missed[:-1]
        return expected / np.sqrt(self._sums.dead_weight)[:, None]


@compiled
def _pool(
    changing: Floats,
    total: Floats,
    hazard: Floats,
    deaths: Floats,
    carry: Floats,
    most: float,
    pool: Indices,
    later: Floats,
    by_pool: Floats,
) -> int:
    """Fill in each set's `pool`, and the hazard of the `later` sets in it; give how many there are.

    `changing` is the risk that enters or leaves after a set. `by_pool` gets the hazard, the events
    and the carry.
    """
    count, turnover = 0, 0.0
    for k in range(len(total)):
        pool[k], turnover = count, turnover + changing[k] / total[k]
        by_pool[1, count] += deaths[k]
        if turnover > most or not carry[k]:
            by_pool[2, count], count, turnover = carry[k], count + 1, 0.0
    pool[len(total)] = count
    for k in range(len(total) - 1, -1, -1):
        later[k] = by_pool[0, pool[k]]
        by_pool[0, pool[k]] += hazard[k]
    return count
