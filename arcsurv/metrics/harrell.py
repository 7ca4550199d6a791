"""Comparable pairs, counted in n log n: the engine of every concordance."""

from functools import partial

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.compiled.jit import compiled
from arcsurv.metrics.estimate import Estimate
from arcsurv.risk.riskset import RiskSets
from arcsurv.surv import Surv

Sweep = tuple[Ints, Floats, Bools]  # each step's row, its weight, and whether it asks

_SAME_RISK = 1e-14  # relative; BLAS can round the predictions of two identical rows differently


class Pairs:
    """Each event, paired with every row of its risk set that does not have that event with it.

    A pair weighs the product of its rows' weights, each times the `time_weights` of the event's
    risk set. Under competing risks only the events that are a `case` count, and each is also
    paired with the rows that had a competing event before it (Wolbers and others, 2014). Such a
    row takes the time weight of its own event.
    """

    def __init__(
        self, sets: RiskSets, time_weights: Floats | None = None, case: Bools | None = None
    ) -> None:
        weights, case = sets.weights, sets.event if case is None else case
        by_row = 1.0 if time_weights is None else np.append(0, time_weights)[sets.last]
        timed, own = weights * by_row, sets.last - 1
        self._sweeps = [_sweep(case, own, timed * by_row, sets.first, sets.last - case, weights)]
        if (competing := sets.event & ~case).any():
            stratum_ends = np.searchsorted(sets.stratum, sets.stratum[own], side="right")
            self._sweeps.append(
                _sweep(case, own, timed, sets.last, stratum_ends * competing, timed)
            )
        self._size = len(weights)
        # Weights that join and leave may not cancel exactly, so ask in whole numbers too.
        paired = any(_met(np.sign(mass), asks).any() for _, mass, asks in self._sweeps)
        total = sum(_met(mass, asks).sum() for _, mass, asks in self._sweeps)
        self.total = total if paired else np.nan

    def concordance(self, risk: Floats, order: Ints | None = None) -> Estimate:
        """The share of pairs in which the event has the higher risk; a tie counts 1/2.

        Its influence holds the time weights fixed. `order` is that of `risk`, if it is known.
        """
        order = np.argsort(risk) if order is None else order
        as_event = _lead(risk, order, self._sweeps)
        value = float((1 + as_event.sum() / self.total) / 2)
        return Estimate(value, partial(self._influence, risk, order, as_event))

    def concordances(self, risks: Floats) -> Floats:
        """One concordance a column."""
        columns = np.ascontiguousarray(risks.T, np.float64)
        return np.array([self.concordance(*c).value for c in zip(columns, np.argsort(columns))])

    def _influence(self, risk: Floats, order: Ints, as_event: Floats) -> Floats:
        # Run the other way with the roles swapped, the steps give the survivors' side of each pair.
        forward = self._sweeps
        backward = [(r[::-1].copy(), mass[::-1].copy(), ~asks[::-1]) for r, mass, asks in forward]
        as_survivor = _lead(risk, order, backward)
        pairs = sum(np.bincount(s[0], _met(*s[1:]), self._size) for s in forward + backward)
        somers_d = as_event.sum() / self.total
        return (as_event - as_survivor - somers_d * pairs) / (2 * self.total)


def harrell_c(
    y: Surv, risks: Floats, weights: Floats | None = None, strata: Ints | None = None
) -> Floats:
    """Harrell's C for each column of `risks`, on clean arrays; NaN without a comparable pair."""
    return Pairs(RiskSets(y, strata, weights)).concordances(risks.reshape(len(y), -1))


def _sweep(
    case: Bools, own: Ints, asking: Floats, first: Ints, until: Ints, joining: Floats
) -> Sweep:
    """Steps that run back in time, through the risk sets.

    A row joins the others with its `joining` weight for the sets first <= k < until, and then
    leaves them. A case asks, at its `own` set, how its risk compares with theirs.
    """
    cases, joiners = np.flatnonzero(case & (asking != 0)), np.flatnonzero(first < until)
    leavers = joiners[first[joiners] > 0]
    when = np.concatenate([2 * own[cases] + 1, 2 * until[joiners], 2 * first[leavers]])
    order = np.argsort(-when)
    rows = np.concatenate([cases, joiners, leavers])[order]
    mass = np.concatenate([asking[cases], joining[joiners], -joining[leavers]])[order]
    return rows, mass, order < len(cases)


def _met(mass: Floats, asks: Bools) -> Floats:
    """The weight of the pairs that each asking step makes."""
    asking = mass * asks
    return asking * np.cumsum(mass - asking)


def _lead(risk: Floats, order: Ints, sweeps: list[Sweep]) -> Floats:
    """For each row that asks, its pairs with a lower risk less those with a higher one."""
    lead = np.zeros(len(risk))
    for sweep in sweeps:
        _count(risk, order, *sweep, lead)
    return lead


@compiled
def _count(risk: Floats, order: Ints, rows: Ints, mass: Floats, asks: Bools, lead: Floats) -> None:
    rank, ranks = np.empty(len(risk), np.int64), 1
    for i in range(len(order)):
        if i and risk[order[i]] - risk[order[i - 1]] > _SAME_RISK * abs(risk[order[i]]):
            ranks += 1
        rank[order[i]] = ranks
    present = 0.0
    at_rank, tree = np.zeros(ranks + 1), np.zeros(ranks + 1)  # a Fenwick tree of at_rank
    for step in range(len(rows)):
        row, weight = rows[step], mass[step]
        node = rank[row]
        if asks[step]:
            tied, up_to = at_rank[node], 0.0
            while node > 0:
                up_to += tree[node]
                node &= node - 1
            lead[row] += weight * ((up_to - tied) - (present - up_to))
        else:
            present += weight
            at_rank[node] += weight
            while node <= ranks:
                tree[node] += weight
                node += node & -node
