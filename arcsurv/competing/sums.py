"""Sums over Fine and Gray's risk sets, in linear time.

A row with a competing event at T stays at risk at t > T, with weight G(t-) / G(T-). So a risk
set's sum has two parts: the usual one over the rows still followed, which is cumulated backwards
in time, and G(t-) times one over the competing events so far, which is cumulated forwards
(Kawaguchi, Shen, Suchard and Li, 2021, J Comput Graph Stat 30, 685-693). Neither subtracts, and
where the risks span a range that could overflow, each set's sums have a scale of their own.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arcsurv.arrays import Bools, Floats, Ints, Reals
from arcsurv.compiled.jit import compiled
from arcsurv.compiled.simd import exp, log

Indices = NDArray[np.uint32]  # unsigned, which spares the loops a test for negative ones

_ONE_SCALE = 200.0  # the range of eta within which one scale serves all the sets
_NO_SCALE = -1e300


class Layout(NamedTuple):
    """Where each row enters the two sums. K is the number of sets."""

    weights: Floats  # by row
    observed: Floats  # by row: the weight of its event
    last_set: Indices  # by row: the last in which it is followed, or K if there is none
    staying: Indices  # the rows that stay at risk after a competing event
    next_set: Indices  # by staying row: the first set after its event
    boost: Floats  # by staying row: 1 / G(T-)
    uncensored: Floats  # by set: G(t-)
    dead_weight: Floats  # by set
    linked: Bools  # K + 1: whether sets k - 1 and k are of one stratum


class Part(NamedTuple):
    """One of the two sums, at one linear predictor.

    A row's fraction of a set's total risk is its `risk`, times the `carry` at each step from the
    set where it `enters`, times that set's `share`.
    """

    rows: Indices
    enters: Indices
    risk: Floats
    carry: Floats  # K + 1: between sets k - 1 and k
    share: Floats  # by set
    forward: bool

    def means(self, X: Floats) -> Floats:
        """This part of each set's mean row."""
        sums = np.zeros((len(self.carry), X.shape[1]))
        self.add(np.require(X, float, ["C", "W"]), 0, sums)
        return self.to_means(sums)

    def add(self, X: Floats, first: int, sums: Floats) -> None:
        """Add the rows `X`, which start at row `first`, to the `sums` where they enter."""
        own = slice(*self.rows.searchsorted(np.array([first, first + len(X)], np.uint32)))
        Picks(self.enters[own], self.risk[own], X, self.rows[own] - first).add_to(sums)

    def to_means(self, sums: Floats) -> Floats:
        """Turn what was added into this part of each set's mean, in place."""
        cumulate(sums, self.carry, self.forward)
        scale_rows(sums[:-1], self.share, sums[:-1])
        return sums[:-1]

    def per_risk(self, values: Floats, factors: Floats | float) -> Floats:
        """A row's fractions of the sets' `factors` x `values`, summed, for each unit of `risk`."""
        sums = np.zeros((len(self.carry), values.shape[1]))
        scale_rows(np.require(values, float, ["C", "W"]), factors * self.share, sums[:-1])
        cumulate(sums, self.carry, not self.forward)
        return sums


class Picks(NamedTuple):
    """``factors * table[picked]``, one for each of `rows`, which is never formed."""

    rows: Indices | Ints
    factors: Floats
    table: Floats
    picked: Indices | Ints

    def add_to(self, into: Floats) -> None:
        """Add each to its row of `into`. Rows may repeat."""
        rows, picked = np.asarray(self.rows, np.uint32), np.asarray(self.picked, np.uint32)
        _add_picked(into, rows, self.factors, self.table, picked)


class Sums:
    """The log-likelihood at each row of ``etas + offset``. The row becomes its gradient.

    Attributes
    ----------
    logliks : one entry a row of `etas`
    expected, log_total, followed, competing
        At the last row: each subject's weighted expected events, the log of each set's total
        risk, and the two parts of that total.
    """

    def __init__(self, layout: Layout, etas: Reals, offset: Floats) -> None:
        self.logliks, self._layout = np.empty(len(etas)), layout
        self._by_row = np.empty((3, etas.shape[1]))
        self._by_set = np.zeros((9, len(layout.linked)))
        _evaluate(etas, offset, self.logliks, self._by_row, self._by_set, *layout)

    @property
    def expected(self) -> Floats:
        return self._by_row[2]

    @property
    def log_total(self) -> Floats:
        return self._by_set[4, :-1]

    @property
    def followed(self) -> Part:
        rows, by_set = np.arange(len(self.expected), dtype=np.uint32), self._by_set
        return Part(rows, self._layout.last_set, self._by_row[0], by_set[0], by_set[1, :-1], False)

    @property
    def competing(self) -> Part:
        layout, by_set = self._layout, self._by_set
        risk = self._by_row[1, : len(layout.staying)]
        return Part(layout.staying, layout.next_set, risk, by_set[2], by_set[3, :-1], True)


@compiled
def _evaluate(
    etas: Reals,
    offset: Floats,
    logliks: Floats,
    by_row: Floats,
    by_set: Floats,
    weights: Floats,
    observed: Floats,
    last_set: Indices,
    staying: Indices,
    next_set: Indices,
    boost: Floats,
    uncensored: Floats,
    dead_weight: Floats,
    linked: Bools,
) -> None:
    risk, later_risk, expected = by_row[0], by_row[1], by_row[2]
    carry, share, later_carry, later_share = by_set[0], by_set[1], by_set[2], by_set[3]
    log_total, sums, later_sums = by_set[4], by_set[5], by_set[6]
    scale, later_scale, size = by_set[7], by_set[8], len(dead_weight)
    for which in range(len(etas)):
        eta, centre, loglik, far = expected, etas[which, 0] + offset[0], 0.0, 0
        given = etas[which]
        for i in range(len(eta)):
            eta[i] = given[i] + offset[i] - centre
            loglik += observed[i] * eta[i]
            risk[i] = weights[i] * exp(eta[i])
            far += abs(eta[i]) > _ONE_SCALE
        if far:
            centre = 0.0  # it may be the wild one, and round the others away
            for i in range(len(eta)):
                eta[i] = given[i] + offset[i]
            loglik = _rescale(
                by_row, by_set, weights, observed, last_set, staying, next_set, linked
            )
        else:
            for j in range(len(staying)):
                later_risk[j] = risk[staying[j]]
            for k in range(size):
                carry[k] = later_carry[k] = linked[k]
                share[k] = later_share[k] = 1.0

        for k in range(size + 1):
            sums[k] = later_sums[k] = 0.0
        for i in range(len(risk)):
            sums[last_set[i]] += risk[i]
        for j in range(len(staying)):
            later_risk[j] *= boost[j]
            later_sums[next_set[j]] += later_risk[j]
        _cumulate_both(sums, carry, later_sums, later_carry)

        for k in range(size):
            later_share[k] *= uncensored[k]
            total = share[k] * sums[k] + later_share[k] * later_sums[k]
            log_total[k] = log(total)
            loglik -= dead_weight[k] * log_total[k]
            share[k] /= total
            later_share[k] /= total
            sums[k], later_sums[k] = dead_weight[k] * share[k], dead_weight[k] * later_share[k]
        if which == len(etas) - 1:
            for k in range(size):
                log_total[k] += centre + (max(scale[k], later_scale[k]) if far else 0.0)
        logliks[which], sums[size] = loglik, 0.0

        _cumulate_both(later_sums, later_carry, sums, carry)  # the hazard runs the other way
        for i in range(len(risk)):
            expected[i] = risk[i] * sums[last_set[i]]
        for j in range(len(staying)):
            expected[staying[j]] += later_risk[j] * later_sums[next_set[j]]
        for i in range(len(risk)):
            given[i] = expected[i] - observed[i]


@compiled
def _cumulate_both(backward: Floats, its_carry: Floats, forward: Floats, carry: Floats) -> None:
    """Two running sums in one loop, so that neither waits for its own last step."""
    size, down, up = len(carry) - 1, 0.0, 0.0
    for k in range(size):
        back = np.uint32(size - 1 - k)
        backward[back] = down = backward[back] + its_carry[back + np.uint32(1)] * down
        forward[k] = up = forward[k] + carry[k] * up


@compiled
def _rescale(
    by_row: Floats,
    by_set: Floats,
    weights: Floats,
    observed: Floats,
    last_set: Indices,
    staying: Indices,
    next_set: Indices,
    linked: Bools,
) -> float:
    """Measure each sum's risks from its largest. Returns the events' eta, so measured."""
    risk, later_risk, eta = by_row[0], by_row[1], by_row[2]
    carry, share, later_carry, later_share = by_set[0], by_set[1], by_set[2], by_set[3]
    scale, later_scale, size = by_set[7], by_set[8], len(linked) - 1
    for k in range(size + 1):
        scale[k] = later_scale[k] = _NO_SCALE
    for i in range(len(eta)):
        scale[last_set[i]] = max(scale[last_set[i]], eta[i])
    for j in range(len(staying)):
        later_scale[next_set[j]] = max(later_scale[next_set[j]], eta[staying[j]])
    for k in range(1, size):
        back = size - k
        carry[back] = later_carry[k] = 0.0
        if linked[back]:
            scale[back - 1] = max(scale[back - 1], scale[back])
            carry[back] = np.exp(scale[back] - scale[back - 1])
        if linked[k]:
            later_scale[k] = max(later_scale[k], later_scale[k - 1])
            later_carry[k] = np.exp(later_scale[k - 1] - later_scale[k])
    for k in range(size):
        largest = max(scale[k], later_scale[k])
        share[k], later_share[k] = np.exp(scale[k] - largest), np.exp(later_scale[k] - largest)
    events = 0.0
    for i in range(len(eta)):
        own = last_set[i]
        risk[i] = weights[i] * np.exp(eta[i] - scale[own])
        events += observed[i] * (eta[i] - max(scale[own], later_scale[own]))
    for j in range(len(staying)):
        row = staying[j]
        later_risk[j] = weights[row] * np.exp(eta[row] - later_scale[next_set[j]])
    return events


@compiled
def cumulate(sums: Floats, carry: Floats, forward: bool) -> None:
    """Running sums of all rows but the last, in place."""
    size = len(carry) - 1
    for step in range(1, size):
        k = step if forward else size - step
        into, before = (sums[k], sums[k - 1]) if forward else (sums[k - 1], sums[k])
        factor = carry[k]
        for j in range(len(into)):
            into[j] += factor * before[j]


@compiled
def _add_picked(
    into: Floats, rows: Indices, factors: Floats, table: Floats, picks: Indices
) -> None:
    for i in range(len(rows)):
        row, picked, factor = into[rows[i]], table[picks[i]], factors[i]
        for j in range(len(row)):
            row[j] += factor * picked[j]


@compiled
def scale_rows(X: Floats, factors: Floats, into: Reals) -> None:
    """Multiply each row by its factor, which NumPy does slowly for short rows."""
    for i in range(len(X)):
        row, x, factor = into[i], X[i], factors[i]
        for j in range(len(row)):
            row[j] = factor * x[j]
