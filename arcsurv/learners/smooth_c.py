"""The gradient of Uno's C, with a sigmoid in place of each pair's step, in linear time.

A pair (i, j), i being an event before j's time, pulls i's score up and j's down by its weight times
the sigmoid's slope at their difference. The slope is so smooth that the rows met so far, in a
sweep through time, can be kept as a histogram of scores, so no pair is ever visited.
"""

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.compiled.jit import compiled
from arcsurv.curves.product_limit import ProductLimit
from arcsurv.frame import Frame
from arcsurv.risk.riskset import RiskSets

_MAX_CENSORING_WEIGHT = 5.0  # mboost's cap, so that a few late events do not decide the fit
_CELLS = 8  # to one sigma: cubic interpolation is then right to about 1e-5
_REACH = 16 * _CELLS  # beyond this the slope is under 1e-6 of its peak
_SLOPE = 0.25 / np.cosh(np.arange(-_REACH, _REACH + 1) / _CELLS / 2) ** 2


class SmoothC:
    """Mayr and Schmid's smoothed concordance of a frame's rows. Pairs are within strata.

    A pair weighs the product of its rows' weights over G(t-)^2, and half of that if times are tied.
    """

    def __init__(self, frame: Frame) -> None:
        y, weights = frame.y, frame.weights
        pooled = ProductLimit(RiskSets(y, None, weights))
        inverse_g = np.append(0, weights.sum() * pooled.before / pooled.at_risk)[pooled.sets.last]
        self._order = np.lexsort((y.stop, frame.strata))
        self._strata, self._time = frame.strata[self._order], y.stop[self._order]
        self._as_later = weights[self._order]
        as_earlier = weights * y.event * inverse_g.clip(max=_MAX_CENSORING_WEIGHT) ** 2
        self._as_earlier = as_earlier[self._order]
        # With all scores equal, every pair has the slope 1/4; a row is no pair with itself.
        later = self._sums(np.zeros(len(y)), self._as_later, self._as_earlier, -1)
        self._all_pairs = 4 * later.sum() - self._as_earlier @ self._as_later / 2

    def gradient(self, score: Floats) -> Floats:
        """By each row's `score`, which is in units of sigma; higher is worse."""
        gradient, score = np.zeros(len(score)), score[self._order]
        if self._all_pairs > 1e-9 * self._as_earlier @ self._as_later:
            up = self._sums(score, self._as_later, self._as_earlier, -1)
            down = self._sums(score, self._as_earlier, self._as_later, 1)
            gradient[self._order] = (up - down) / self._all_pairs
        return gradient

    def _sums(self, score: Floats, giving: Floats, taking: Floats, direction: int) -> Floats:
        place = (score - score.min()) * _CELLS
        rows = (a[::direction].copy() for a in (place, giving, taking, self._time, self._strata))
        sums = np.zeros(len(place))
        _sweep(sums, _SLOPE, *rows)
        return sums[::direction]


@compiled
def _sweep(
    sums: Floats,
    slope: Floats,
    place: Floats,
    giving: Floats,
    taking: Floats,
    time: Floats,
    strata: Ints,
) -> None:
    """sums_i = taking_i x the sum over rows j before i of giving_j x slope(place_i - place_j)."""
    n = len(place)
    histogram = np.zeros(int(place.max()) + len(slope) + 3)
    centred = histogram[len(slope) // 2 :]
    begin = opened = 0
    while begin < n:
        if strata[begin] != strata[opened]:
            for i in range(opened, begin):
                for a in range(4):
                    centred[int(place[i]) + a] = 0.0
            opened = begin
        end = begin + 1
        while end < n and time[end] == time[begin] and strata[end] == strata[begin]:
            end += 1
        for i in range(begin, end):  # half of a tie comes before each of its rows, half after
            _add(centred, place[i], giving[i] / 2)
        for i in range(begin, end):
            if taking[i] > 0:
                sums[i] = taking[i] * _read(histogram, place[i], slope)
        for i in range(begin, end):
            _add(centred, place[i], giving[i] / 2)
        begin = end


@compiled
def _add(histogram: Floats, place: float, mass: float) -> None:
    cell = int(place)
    for a, share in enumerate(_cubic(place - cell)):
        histogram[cell + a] += mass * share


@compiled
def _read(histogram: Floats, place: float, slope: Floats) -> float:
    cell, total = int(place), 0.0
    a, b, c, d = _cubic(place - cell)
    near = histogram[cell:]
    for k in range(len(slope)):
        total += slope[k] * (a * near[k] + b * near[k + 1] + c * near[k + 2] + d * near[k + 3])
    return total


@compiled
def _cubic(u: float) -> tuple[float, float, float, float]:
    """Lagrange's weights for the point u among the nodes -1, 0, 1, 2."""
    outer, inner = (u + 1) * (u - 2) / 2, u * (u - 1) / 6
    return inner * (2 - u), outer * (u - 1), -outer * u, inner * (u + 1)
