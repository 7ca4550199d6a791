"""Minus the log-likelihood of a network and its gradient, with no person-period table.

Time enters a unit additively, so exp(-w'x - u z) is a row's factor times an interval's, and a
unit costs one division for each row and interval at risk.
"""

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.jit import kernel
from arcsurv.neural.intervals import FollowUp
from arcsurv.neural.network import LARGEST_EXPONENT
from arcsurv.simd import exp, log

_BLOCK = 128  # rows whose working arrays stay in the first-level cache
_LANES = 16  # a block is worked in multiples of this, so that no loop has a scalar tail


class Likelihood:
    """The training rows, laid out once for any number of networks."""

    def __init__(self, X: Floats, follow_up: FollowUp, z: Floats) -> None:
        self.X, self.follow_up, self.z = X, follow_up, z
        # Neighbours are then at risk in the same intervals, and the first to leave come last.
        order = np.lexsort((-follow_up.exit, np.floor(follow_up.entry)))
        rows = follow_up.take(order)
        begin, fatal, unseen = rows.terms
        self._X = _in_blocks(X[order].T)
        self._rows = _in_blocks(np.array([begin, rows.exit, fatal, unseen, rows.weights]))
        k = np.arange(len(z))[:, None]
        at_risk = (self._rows[:, None, 0] < k + 1) & (self._rows[:, None, 1] > k)
        groups = at_risk.reshape(len(at_risk), len(z), -1, _LANES).any(axis=3)
        # For each block and interval, how many of the first rows hold all those at risk.
        self._reach = (groups * np.arange(_LANES, _BLOCK + 1, _LANES, dtype=np.int64)).max(axis=2)

    def evaluate(self, theta: Floats) -> tuple[float, Floats]:
        """Minus the log-likelihood, and its gradient."""
        gradient = np.zeros(len(theta))
        return _evaluate(theta, self._X, self._rows, self._reach, self.z, gradient), gradient


def _in_blocks(columns: Floats) -> Floats:
    """Blocks x columns x rows, filled up with zeros: rows of no weight."""
    padded = np.pad(columns, ((0, 0), (0, -columns.shape[1] % _BLOCK)))
    return np.ascontiguousarray(padded.reshape(len(columns), -1, _BLOCK).swapaxes(0, 1))


@kernel
def _evaluate(
    theta: Floats, X: Floats, rows: Floats, reach: Ints, z: Floats, gradient: Floats
) -> float:
    columns = X.shape[1]
    hidden = (len(theta) - 1) // (columns + 2)
    at_u, at_v = hidden * columns, hidden * (columns + 1)
    w, u, v = theta[:at_u].reshape(hidden, columns), theta[at_u:], theta[at_v:]
    interval = np.empty((len(z), hidden))
    for k in range(len(z)):
        for h in range(hidden):
            interval[k, h] = _factor(u[h] * z[k])
    units, back, eta = np.empty((hidden, _BLOCK)), np.empty((hidden, _BLOCK)), np.empty(_BLOCK)
    odds = np.empty(_BLOCK)
    loss = 0.0
    for b in range(len(X)):
        subject = np.dot(w, X[b])
        for h in range(hidden):
            for i in range(subject.shape[1]):
                subject[h, i] = _factor(subject[h, i])
                back[h, i] = 0.0
        for k in range(len(z)):
            m, bias = reach[b, k], theta[-1]
            if m == 0:
                continue
            for i in range(m):
                eta[i] = bias
            for h in range(hidden):
                factor, weight = interval[k, h], v[h]
                for i in range(m):
                    units[h, i] = unit = 1.0 / (1.0 + subject[h, i] * factor)
                    eta[i] += weight * unit
            loss += _cross_entropy(eta, odds, rows[b], k, m)
            total = 0.0
            for i in range(m):
                total += eta[i]
            gradient[-1] += total
            for h in range(hidden):
                outer = inner = 0.0
                for i in range(m):
                    by_v = eta[i] * units[h, i]
                    by_input = by_v - by_v * units[h, i]
                    outer += by_v
                    inner += by_input
                    back[h, i] += by_input
                gradient[at_v + h] += outer
                gradient[at_u + h] += inner * v[h] * z[k]
        by_w = np.dot(back, X[b].T)
        for h in range(hidden):
            for j in range(columns):
                gradient[h * columns + j] += v[h] * by_w[h, j]
    return loss


@kernel
def _factor(x: float) -> float:
    return exp(-min(max(x, -LARGEST_EXPONENT), LARGEST_EXPONENT))


@kernel
def _cross_entropy(eta: Floats, odds: Floats, rows: Floats, k: int, m: int) -> float:
    """The loss of a block's first m rows in interval k. `eta` becomes the derivative by it."""
    for i in range(m):
        odds[i] = _factor(abs(eta[i]))  # of the rarer outcome, so at most 1
    loss = 0.0
    for i in range(m):
        begin, end, fatal = rows[0, i], rows[1, i], rows[2, i]
        unseen, weight = rows[3, i], rows[4, i]
        trials = weight * max(min(end, k + 1.0) - max(begin, float(k)), 0.0)
        dead = weight * (fatal == k)
        hazard = (1.0 if eta[i] > 0 else odds[i]) / (1.0 + odds[i])
        loss += trials * (max(eta[i], 0.0) + log(1.0 + odds[i])) - dead * (eta[i] + unseen * hazard)
        eta[i] = trials * hazard - dead * (1.0 + unseen * hazard * (1.0 - hazard))
    return loss
