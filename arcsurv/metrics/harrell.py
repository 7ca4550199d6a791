"""Comparable pairs, counted in n log n: the engine of every concordance."""

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.compiled.jit import compiled
from arcsurv.risk.riskset import RiskSets
from arcsurv.surv import Surv

_SAME_RISK = 1e-14  # relative; BLAS can round the predictions of two identical rows differently


class Pairs:
    """Each event, paired with every row of its risk set that does not die with it.

    The pairs are held as steps that run back in time. A row joins the survivors, or leaves them
    at its entry, or asks, as an event, how its risk compares with theirs. A pair weighs the
    product of its rows' weights, times the `time_weights` of the event's risk set.
    """

    def __init__(self, sets: RiskSets, time_weights: Floats | None = None) -> None:
        weights, until = sets.weights, sets.last - sets.event
        events = np.flatnonzero(sets.event)
        own = sets.last[events] - 1
        asking = weights[events] if time_weights is None else weights[events] * time_weights[own]
        joining = np.flatnonzero(sets.first < until)
        leaving = joining[sets.first[joining] > 0]
        when = np.concatenate([2 * own + 1, 2 * until[joining], 2 * sets.first[leaving]])
        order = np.argsort(-when)
        self._rows = np.concatenate([events, joining, leaving])[order]
        self._mass = np.concatenate([asking, weights[joining], -weights[leaving]])[order]
        self._asks = order < len(events)
        self._size = len(weights)
        # Weights that join and leave may not cancel exactly, so ask in whole numbers too.
        signs = np.sign(self._mass)
        paired = _met(signs, self._asks).any()
        self.total = _met(self._mass, self._asks).sum() if paired else np.nan

    def concordance(self, risk: Floats) -> float:
        """The share of pairs in which the event has the higher risk; a tie counts 1/2."""
        return self._concordance(risk, np.argsort(risk))

    def concordances(self, risks: Floats) -> Floats:
        """One concordance a column."""
        columns = np.ascontiguousarray(risks.T, np.float64)
        return np.array([self._concordance(*pair) for pair in zip(columns, np.argsort(columns))])

    def influence(self, risk: Floats) -> Floats:
        """w_i dC/dw_i, with the time weights held fixed."""
        order, forward = np.argsort(risk), (self._rows, self._mass, self._asks)
        # Run the other way with the roles swapped, the steps give the survivors' side of each pair.
        backward = (self._rows[::-1].copy(), self._mass[::-1].copy(), ~self._asks[::-1])
        as_event, as_survivor = (_lead(risk, order, *steps) for steps in (forward, backward))
        pairs = sum(np.bincount(s[0], _met(*s[1:]), self._size) for s in (forward, backward))
        somers_d = as_event.sum() / self.total
        return (as_event - as_survivor - somers_d * pairs) / (2 * self.total)

    def _concordance(self, risk: Floats, order: Ints) -> float:
        lead = _lead(risk, order, self._rows, self._mass, self._asks).sum()
        return float((1 + lead / self.total) / 2)


def harrell_c(
    y: Surv, risks: Floats, weights: Floats | None = None, strata: Ints | None = None
) -> Floats:
    """Harrell's C for each column of `risks`, on clean arrays; NaN without a comparable pair."""
    return Pairs(RiskSets(y, strata, weights)).concordances(risks.reshape(len(y), -1))


def _met(mass: Floats, asks: Bools) -> Floats:
    """The weight of the pairs that each asking step makes."""
    asking = mass * asks
    return asking * np.cumsum(mass - asking)


def _lead(risk: Floats, order: Ints, rows: Ints, mass: Floats, asks: Bools) -> Floats:
    """For each row that asks, its pairs with a lower risk less those with a higher one."""
    lead = np.zeros(len(risk))
    _count(risk, order, rows, mass, asks, lead)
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
