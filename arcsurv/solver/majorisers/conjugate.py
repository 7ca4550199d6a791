"""Conjugate gradients on the coefficients that have a sign, for several lambdas at once."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.compiled.jit import compiled

_MOST_STEPS = 40  # on one support
_LAMBDA, _SIZE, _WORST = range(3)  # the rows of the lanes' status
# The status; by lane and column the signs, moves, targets and slopes; by column l1 and ridge.
_State: TypeAlias = tuple[Floats, Any, Floats, Floats, Floats, Floats, Floats]


class Search:
    """Moves `targets` over a quadratic, and keeps its `slopes` there, a row a lane.

    `times(lams, moves)` multiplies by the quadratic's matrix, the `ridge` aside.
    """

    def __init__(
        self,
        times: Callable[[Floats, Floats], Any],
        lams: Floats,
        targets: Floats,
        slopes: Floats,
        l1: Floats,
        ridge: Floats,
        diagonal: Floats,
        scale: Floats,
    ) -> None:
        self._times, self._columns = times, (diagonal, 1 / scale)
        self._status, self._moves = np.array([lams, lams, lams]), np.empty(targets.shape)
        signs = np.empty(targets.shape, np.int8)
        self._state = (self._status, signs, self._moves, targets, slopes, l1, ridge)

    def jump(self, moves: Floats) -> None:
        """Move each lane by its row of `moves`."""
        self._moves[:] = moves
        self._go(np.arange(len(moves)), to_minimum=False)

    def choose_signs(self, admit: Bools) -> Floats:
        """Start anew, with new columns in the lanes that `admit` them; give the worst residuals."""
        _choose_signs(admit, self._state)
        _turn(np.arange(len(admit)), *self._columns, self._state)
        return self._status[_WORST].copy()

    def settle(self, lanes: Ints, aims: Floats) -> None:
        """Bring the worst residuals of some lanes down to their `aims`."""
        for _ in range(_MOST_STEPS):
            if (self._status[_WORST, lanes] <= aims).all():
                return
            self._go(lanes, to_minimum=True)
            _turn(lanes, *self._columns, self._state)

    def stop_at_zero(self) -> Bools:
        """Take back the coefficients that have passed zero, and say which lanes had any."""
        stopped = np.empty(len(self._moves), bool)
        _find_overshoots(stopped, self._state)
        if stopped.any():
            self._go(stopped.nonzero()[0], to_minimum=False)
        return stopped

    def _go(self, lanes: Ints, to_minimum: bool) -> None:
        moves = self._moves if len(lanes) == len(self._moves) else self._moves[lanes]
        _step(lanes, self._times(self._status[_LAMBDA, lanes], moves), to_minimum, self._state)


@compiled
def _choose_signs(admit: Bools, state: _State) -> None:
    """Give a sign to each coefficient that may move, and start the search anew."""
    status, signs, moves, targets, slopes, l1, _ = state
    for lane in range(len(admit)):
        lam, status[_SIZE, lane] = status[_LAMBDA, lane], np.inf
        for j in range(len(l1)):
            beta, slope = targets[lane, j], slopes[lane, j]
            enters = admit[lane] & (abs(slope) > lam * l1[j])
            towards = beta if beta else -slope * enters
            signs[lane, j], moves[lane, j] = (towards > 0) - (towards < 0) if l1[j] else 1, 0.0


@compiled
def _turn(lanes: Ints, diagonal: Floats, inverse_scale: Floats, state: _State) -> None:
    """Turn `moves` to the next conjugate direction, and note the worst residual."""
    status, signs, moves, _, slopes, l1, ridge = state
    steepest, residuals = np.empty(len(l1)), np.empty(len(l1))
    for lane in lanes:
        lam, size, move = status[_LAMBDA, lane], 0.0, moves[lane]
        for j in range(len(l1)):
            left = -(slopes[lane, j] + lam * l1[j] * signs[lane, j]) * abs(signs[lane, j])
            steepest[j] = left / (diagonal[j] + lam * ridge[j])
            residuals[j] = abs(left) * inverse_scale[j]
            size += left * steepest[j]
        kept = size / (status[_SIZE, lane] + 1e-300)
        for j in range(len(l1)):
            move[j] = steepest[j] + kept * move[j]
        status[_SIZE, lane], status[_WORST, lane] = size, _largest(residuals)


@compiled
def _largest(positive: Floats) -> float:
    bits, most = positive.view(np.int64), 0  # as integers, whose maximum is vectorised
    for j in range(len(bits)):
        most = max(most, bits[j])
    return np.int64(most).view(np.float64)


@compiled
def _step(lanes: Ints, products: Any, to_minimum: bool, state: _State) -> None:
    """Go along `moves`, whose `products` are given: all the way, or to the minimum."""
    status, _, moves, targets, slopes, l1, ridge = state
    for row, lane in enumerate(lanes):
        lam, size = status[_LAMBDA, lane], status[_SIZE, lane]
        move, bent = moves[lane], products[row]
        curvature, target, slope = 0.0, targets[lane], slopes[lane]
        for j in range(len(l1)):
            curvature += move[j] * (bent[j] + lam * ridge[j] * move[j])
        length = size / (abs(curvature) + 1e-7 * size + 1e-300) if to_minimum else 1.0
        for j in range(len(l1)):
            target[j] += length * move[j]
            slope[j] += length * (bent[j] + lam * ridge[j] * move[j])


@compiled
def _find_overshoots(stopped: Bools, state: _State) -> None:
    """Fill `moves` with the ways back to zero, and `stopped` with the lanes that need any."""
    _, signs, moves, targets, _, l1, _ = state
    for lane in range(len(stopped)):
        count = 0
        for j in range(len(l1)):
            crossed = (l1[j] > 0) & (targets[lane, j] * signs[lane, j] < 0)
            moves[lane, j], count = -targets[lane, j] * crossed, count + crossed
        stopped[lane] = count > 0
