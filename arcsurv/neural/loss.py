"""A network's penalised loss and its gradient, with no person-period table.

Time enters a unit additively, so exp(-w'x - u z) is a row's factor times an interval's, and a
unit costs one division for each row and interval at risk.
"""

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.compiled.jit import compiled
from arcsurv.compiled.simd import exp, log
from arcsurv.neural.intervals import FollowUp

# Far past where a sigmoid is 0 or 1, and small enough for two exponentials to be multiplied.
LARGEST_EXPONENT = 340.0
_BLOCK = 256  # rows whose working arrays stay in the cache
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

    def evaluate(self, theta: Floats, decays: Floats) -> tuple[float, Floats]:
        """Minus the log-likelihood plus sum decay theta^2, and its gradient."""
        gradient = np.empty(len(theta))
        loss = _evaluate(theta, decays, self._X, self._rows, self._reach, self.z, gradient)
        return loss, gradient


def _in_blocks(columns: Floats) -> Floats:
    """Blocks x columns x rows, filled up with zeros: rows of no weight."""
    padded = np.pad(columns, ((0, 0), (0, -columns.shape[1] % _BLOCK)))
    return np.ascontiguousarray(padded.reshape(len(columns), -1, _BLOCK).swapaxes(0, 1))


@compiled
def _evaluate(
    theta: Floats, decays: Floats, X: Floats, rows: Floats, reach: Ints, z: Floats, gradient: Floats
) -> float:
    loss = 0.0
    for j in range(len(theta)):
        loss += decays[j] * theta[j] ** 2
        gradient[j] = 2 * decays[j] * theta[j]
    columns = X.shape[1]
    hidden = (len(theta) - 1) // (columns + 2)
    at_u, at_v = hidden * columns, hidden * (columns + 1)
    w, u, v = theta[:at_u].reshape(hidden, columns), theta[at_u:], theta[at_v:]
    interval = np.empty((len(z), hidden))
    for k in range(len(z)):
        for h in range(hidden):
            interval[k, h] = _factor(u[h] * z[k])
    units, back = np.zeros((hidden, _BLOCK)), np.empty((hidden, _BLOCK))
    eta, by_eta, product = np.empty(_BLOCK), np.empty(_BLOCK), np.empty(_BLOCK)
    odds = np.empty((len(z), _BLOCK))
    for b in range(len(X)):
        subject, block = np.dot(w, X[b]), rows[b]
        for h in range(hidden):
            for i in range(subject.shape[1]):
                subject[h, i] = _factor(subject[h, i])
                back[h, i] = 0.0
        product[:] = 1.0
        done = 0  # the rows of the interval before, whose derivatives are yet to go back
        for k in range(len(z) + 1):
            m, bias = reach[b, k] if k < len(z) else 0, theta[-1]
            both = max(m, done)
            if both == 0:
                continue
            for i in range(both):
                eta[i] = bias
            by_eta[done:both] = 0.0
            # This interval's divisions and the last one's products keep different circuits busy.
            for h in range(hidden):
                factor, weight, outer, inner = interval[k % len(z), h], v[h], 0.0, 0.0
                for i in range(both):
                    by_v = by_eta[i] * units[h, i]
                    by_input = by_v - by_v * units[h, i]
                    outer += by_v
                    inner += by_input
                    back[h, i] += by_input
                    units[h, i] = unit = 1.0 / (1.0 + subject[h, i] * factor)
                    eta[i] += weight * unit
                gradient[at_v + h] += outer
                gradient[at_u + h] += inner * weight * z[k - 1]
            linear, total = _cross_entropy(eta, by_eta, odds, product, block, k, m)
            loss, done = loss + linear, m
            gradient[-1] += total
        loss += _logs(odds, product, block)
        by_w = np.dot(back, X[b].T)
        for h in range(hidden):
            for j in range(columns):
                gradient[h * columns + j] += v[h] * by_w[h, j]
    return loss


@compiled
def _factor(x: float) -> float:
    return exp(-min(max(x, -LARGEST_EXPONENT), LARGEST_EXPONENT))


@compiled
def _cross_entropy(
    eta: Floats, by_eta: Floats, odds: Floats, product: Floats, rows: Floats, k: int, m: int
) -> tuple[float, float]:
    """The loss of a block's first m rows in interval k, but for `_logs`, and its derivative.

    -log(1 - h) is max(eta, 0) + log(1 + odds), with the odds of the rarer outcome, which are at
    most 1. Each row's derivative by eta goes into `by_eta`.
    """
    for i in range(m):
        odds[k, i] = exp(-abs(eta[i]))
    loss = by_bias = 0.0
    for i in range(m):
        begin, end, fatal = rows[0, i], rows[1, i], rows[2, i]
        unseen, weight, rarer, logit = rows[3, i], rows[4, i], odds[k, i], eta[i]
        seen = min(end, k + 1.0) - max(begin, float(k))
        trials, dead = weight * max(seen, 0.0), weight if fatal == k else 0.0
        hazard = (1.0 if logit > 0 else rarer) / (1.0 + rarer)
        product[i] *= 1.0 + (rarer if seen > 0 else 0.0)
        loss += trials * max(logit, 0.0) - dead * (logit + unseen * hazard)
        by_eta[i] = trials * hazard - dead * (1.0 + unseen * hazard * (1.0 - hazard))
        by_bias += by_eta[i]
    return loss, by_bias


@compiled
def _logs(odds: Floats, product: Floats, rows: Floats) -> float:
    """One log for all of a row's intervals, less the parts of the outer two that were not seen."""
    loss = 0.0
    for i in range(len(product)):
        loss += rows[4, i] * log(product[i])
    for i in range(len(product)):
        begin, end, weight = rows[0, i], rows[1, i], rows[4, i]
        first, last = int(begin), int(end)
        if first < begin < end:
            loss -= weight * (begin - first) * log(1.0 + odds[first, i])
        if max(last, begin) < end:
            loss -= weight * (last + 1 - end) * log(1.0 + odds[last, i])
    return loss
