"""Each row's relative risk in each risk set, exp(g[k] @ slopes[i]), and the sums over them."""

from functools import cached_property
from math import ceil
from typing import Protocol, Self

import numpy as np
from numpy.polynomial import chebyshev

from arcsurv.arrays import Bools, Floats
from arcsurv.compiled.jit import compiled
from arcsurv.compiled.simd import exp
from arcsurv.linalg.chunks import chunks
from arcsurv.risk.riskset import RiskSets

# So many nodes give exp(u), for u within so much of zero, to 13 digits.
_NODES, _REACH = 21, 3.0
_NEGLIGIBLE_LOG = -600
_SETS_A_NODE = 3  # with fewer, a table of all risks is as quick
_AT_ONCE, _MOST_NUMBERS = 2**15, 2**27
_SAFE_SHARE, _SAFE_SHARE_WITH_LATE_ENTRY = 1e-140, 1e-7  # of all rows' risk, for a set's total


class Span:
    """The risk sets `first` to `last`, with the `rows` that are at risk in any of them.

    Attributes
    ----------
    dead, own : one entry an event, by set
        Its place among `rows`, and its set, counted from `first`.
    gone, share : one entry an event
        Efron's rule: the j-th of d tied events sees j / d of their risk gone, and has 1 / d of
        their weight.
    """

    def __init__(self, sets: RiskSets, first: int, last: int) -> None:
        self.sets, self.numbers = sets, np.arange(first, last)
        self._partly = self.rows = np.arange(len(sets.last))
        if last - first < len(sets):  # most rows are then at risk throughout, or not at all
            always = (sets.first <= first) & (sets.last >= last) & (sets.last != last * sets.event)
            self._partly = np.flatnonzero((sets.first < last) & (sets.last > first) & ~always)
            self.rows = np.concatenate([self._partly, np.flatnonzero(always)])
        self.weights, ends = sets.weights[self.rows], sets.last[self._partly]
        dead = np.flatnonzero(sets.event[self._partly] & (ends <= last))
        self.dead = dead[ends[dead].argsort(kind="stable")]
        self.own, self.counts = ends[self.dead] - 1 - first, sets.n_deaths[first:last]
        self.starts = self.counts.cumsum() - self.counts
        rank = np.arange(len(dead)) - self.starts[self.own]
        self.gone = sets.efron * rank / self.counts[self.own]
        self.share = (sets.dead_weight[first:last] / self.counts)[self.own]

    def by_set(self, values: Floats) -> Floats:
        """Sum the events' values within each set."""
        return np.add.reduceat(values, self.starts)

    def predictors(self, g: Floats, slopes: Floats) -> Floats:
        """A row a set and a column a row of the span; minus infinity where it is not at risk."""
        eta = g[self.numbers] @ slopes.take(self.rows, axis=0).T
        np.putmask(eta[:, : len(self._partly)], self._absent, -np.inf)
        return eta

    @cached_property
    def _absent(self) -> Bools:
        numbers, sets = self.numbers[:, None], self.sets
        return (numbers < sets.first[self._partly]) | (numbers >= sets.last[self._partly])


class Risks(Protocol):
    """The risks of a span's rows in its sets, each set's divided by exp(`log_scale`)."""

    log_scale: Floats
    of_events: Floats  # the log of each event's, in its own set
    totals: Floats  # each set's, weighted

    def over_rows(self, values: Floats) -> Floats:
        """For each set, the sum of risk x `values` over its rows."""

    def over_sets(self, values: Floats) -> Floats:
        """For each row, the sum of risk x `values` over its sets."""


class Tabulated:
    """`Risks` from a table of all of them."""

    def __init__(self, span: Span, g: Floats, slopes: Floats) -> None:
        eta = span.predictors(g, slopes)
        self.log_scale = eta.max(axis=1)
        self.of_events = eta[span.own, span.dead] - self.log_scale[span.own]
        _to_risks(eta, self.log_scale)
        self._risks, self.totals = eta, eta @ span.weights

    def over_rows(self, values: Floats) -> Floats:
        """See `Risks`."""
        return self._risks @ values

    def over_sets(self, values: Floats) -> Floats:
        """See `Risks`."""
        return (values.T @ self._risks).T


@compiled
def _to_risks(eta: Floats, log_scale: Floats) -> None:
    for k in range(len(eta)):
        own, top = eta[k], log_scale[k]
        for i in range(len(own)):
            own[i] = exp(own[i] - top) * (own[i] - top > _NEGLIGIBLE_LOG)


class Interpolated:
    """`Risks` in linear time, for all sets at once, where one function of time varies.

    A risk exp(a + b g) is so smooth in g that a few Chebyshev nodes stand for all its values
    (Trefethen, 2013, Approximation Theory and Approximation Practice, chapter 8). At each node
    the risks are fixed in time, and the sums over the sets are ordinary cumulative ones.
    """

    log_scale: Floats
    of_events: Floats

    def __init__(self, span: Span, at_nodes: Floats, basis: Floats) -> None:
        self._sets, self._at_nodes, self._basis = span.sets, at_nodes, basis
        self.totals = self.over_rows(span.weights[:, None])[:, 0]

    @classmethod
    def if_possible(cls, span: Span, slopes: Floats, grid: "Grid") -> Self | None:
        """None where that would take too many nodes, or lose digits."""
        a, b = slopes @ grid.fixed, slopes[:, grid.varying]
        low, high, top = b.min(), b.max(), a.max()
        pieces = grid.half_width * (high - low) / 2 / _REACH
        if not (pieces + 1) * _NODES < min(len(span.sets) / _SETS_A_NODE, _MOST_NUMBERS / len(a)):
            return None
        (nodes, basis), a, b = grid.of(max(ceil(pieces), 1)), a - top, b - (low + high) / 2
        at_nodes = np.outer(b, nodes)
        at_nodes += a[:, None]
        with np.errstate(over="ignore", invalid="ignore"):
            risks = cls(span, np.exp(at_nodes, out=at_nodes), basis)
            share = _SAFE_SHARE_WITH_LATE_ENTRY if len(span.sets.sums.late) else _SAFE_SHARE
            if not (risks.totals > share * (basis @ (span.weights @ at_nodes))).all():
                return None
        risks.log_scale = top + grid.centred * (low + high) / 2
        risks.of_events = a[span.dead] + grid.centred[span.own] * b[span.dead]
        return risks

    def over_rows(self, values: Floats) -> Floats:
        """See `Risks`."""
        sums = np.zeros((len(self._basis), values.shape[1]))
        for some in chunks(self._basis.shape[1], values.size, _AT_ONCE):
            by_node = self._sets.at_risk(values[:, :, None] * self._at_nodes[:, None, some])
            sums += np.einsum("kjm,km->kj", by_node, self._basis[:, some])
        return sums

    def over_sets(self, values: Floats) -> Floats:
        """See `Risks`."""
        sums = np.zeros((len(self._at_nodes), values.shape[1]))
        for some in chunks(self._basis.shape[1], sums.size, _AT_ONCE):
            steps = values[:, :, None] * self._basis[:, None, some]
            by_node = self._sets.sums.sum_over_sets(steps.reshape(len(steps), -1))
            sums += np.einsum(
                "ijm,im->ij", by_node.reshape(*sums.shape, -1), self._at_nodes[:, some]
            )
        return sums


class Grid:
    """Chebyshev nodes in the one column of `g` that is `varying`.

    `fixed` is a row of `g` with that column at the middle of its range, from which it is `centred`.
    """

    def __init__(self, g: Floats, varying: int) -> None:
        low, high = g[:, varying].min(), g[:, varying].max()
        self.varying, self.fixed, self.half_width = varying, g[0].copy(), (high - low) / 2
        self.fixed[varying] = low + self.half_width
        self.centred = g[:, varying] - self.fixed[varying]
        self._latest: tuple[Floats, Floats] = np.empty(0), np.empty(0)

    def of(self, pieces: int) -> tuple[Floats, Floats]:
        """The nodes of so many equal pieces of the range, and each set's weights on them."""
        if len((latest := self._latest)[0]) == pieces * _NODES:
            return latest
        place = (self.centred / self.half_width + 1) / 2 * pieces
        piece, points = place.astype(np.int64).clip(0, pieces - 1), chebyshev.chebpts1(_NODES)
        inverse = np.linalg.inv(chebyshev.chebvander(points, _NODES - 1))
        basis = np.zeros((len(place), pieces, _NODES))
        within = chebyshev.chebvander(2 * (place - piece) - 1, _NODES - 1)
        basis[np.arange(len(place)), piece] = within @ inverse
        nodes = ((2 * np.arange(pieces)[:, None] + 1 + points) / pieces - 1) * self.half_width
        self._latest = latest = nodes.ravel(), basis.reshape(len(place), -1)
        return latest
