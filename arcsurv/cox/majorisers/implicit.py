"""A local majoriser that stores no matrix, for ridge and for thousands of active columns."""

from functools import partial
from typing import Any

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.cox.covariates import moments
from arcsurv.cox.descent import Majorise, soft_threshold
from arcsurv.cox.majorisers.hessian import LocalHessian
from arcsurv.cox.problem import Neighbourhood
from arcsurv.cox.products import times, transposed_times
from arcsurv.jit import kernel

_LARGEST_RESORT = 4000  # columns whose Hessian is formed after all, if products converge slowly
_WEAK = 0.45  # a coupling that adds up to less of the ridge is left to the outer steps
_MOST_SUPPORTS = 6
_MOST_STEPS = 40  # on one support
_ENOUGH = 0.2  # of a lane's violation, and of the residual on one support
_LAMBDA, _SIZE, _WORST = range(3)  # the rows of the lanes' status


class ImplicitHessian:
    """The Hessian at the block's middle, known only by its products.

    The coordinates' soft-threshold rule chooses the support. Sweeps would crawl on it if columns
    are correlated, so conjugate gradients finish there, with one product for all lanes.
    """

    patience, memory, sweeps = 1000, 4, 0.0

    def __init__(
        self, near: Neighbourhood, lams: Floats, betas: Floats, guesses: Floats, spent: int = 0
    ) -> None:
        covariates, penalty = near.problem.covariates, near.problem.penalty
        self._X, self._scale, self._products = covariates.single(), covariates.scale, spent
        self._likelihood, self._total = near.likelihood, near.problem.total_weight
        expected = near.likelihood.exposure
        spread = moments(self._X, expected)[1] ** 2 + 1e-6 * self._scale**2
        self._diagonal = expected.sum() / self._total * spread
        self._l1, self._ridge, self._coupling = penalty.l1, penalty.ridge, penalty.coupling
        if self._coupling is not None and (abs(self._coupling).sum(1) <= _WEAK * self._ridge).all():
            self._coupling = None
        crossed = (guesses * betas <= 0) & (self._l1 > 0)
        self._guess: Floats | None = np.where(crossed, 0, guesses) - betas

    def minimise(
        self, lams: Floats, betas: Floats, gradients: Floats, live: Ints, violations: Floats
    ) -> Floats:
        """The next coefficients of the `live` lanes, one row each."""
        targets, slopes, goal = betas[live], gradients[live], _ENOUGH * violations[live]
        signs, moves = np.empty(targets.shape, np.int8), np.empty(targets.shape)
        status, everyone = np.zeros((3, len(live))), np.arange(len(live))
        status[_LAMBDA] = lams[live]
        state = (status, signs, moves, targets, slopes, self._l1, self._ridge)

        def step(lanes: Ints, search: bool) -> None:
            some = moves if len(lanes) == len(live) else moves[lanes]
            _step(lanes, self._times(status[_LAMBDA, lanes], some), search, *state)

        # Just after a coefficient was stopped at zero, the slopes of all its correlates are off,
        # so no column is admitted until the others have made up for it.
        admit = np.ones(len(live), bool)
        if self._guess is not None and self._guess.any():
            moves[:], admit, goal = self._guess, ~admit, goal * _ENOUGH
            step(everyone, search=False)
        self._guess = None
        for _ in range(_MOST_SUPPORTS):
            _choose_signs(admit, *state)
            _turn(everyone, self._diagonal, 1 / self._scale, *state)
            busy = np.flatnonzero((status[_WORST] > goal) | ~admit)
            if not len(busy):
                break
            aim = np.maximum(goal / 2, _ENOUGH * status[_WORST])[busy]
            for _ in range(_MOST_STEPS):
                if (status[_WORST, busy] <= aim).all():
                    break
                step(busy, search=True)
                _turn(busy, self._diagonal, 1 / self._scale, *state)
            _find_overshoots(admit, *state)
            if not admit.all():
                step(np.flatnonzero(~admit), search=False)
        for row, lane in enumerate(live):
            start = (lams[lane], betas[lane], gradients[lane])
            if not _rise(*start, targets[row], slopes[row], self._l1) < 0:
                targets[row] = self._safe_step(*start)
        return targets

    def successor(self, age: int, progress: float) -> Majorise | None:
        """The matrix itself, once products have cost as much; or new products, once slow."""
        columns = len(self._scale)
        if columns <= _LARGEST_RESORT and self._products > 100 + columns / 6:
            return LocalHessian
        slow = age >= 10 or (age >= 3 and progress > 0.6)
        return partial(ImplicitHessian, spent=self._products) if slow else None

    def _safe_step(self, lam: float, beta: Floats, gradient: Floats) -> Floats:
        """Eq 6 for all coordinates at once, under a curvature large enough to majorise that."""
        curvature = self._diagonal + lam * self._ridge
        while True:
            move = soft_threshold(beta, gradient, curvature, lam * self._l1) - beta
            bent = self._times(np.array([lam]), move[None])[0]
            if not move @ (bent + (lam * self._ridge - curvature) * move) > 0:
                return beta + move
            curvature = 4 * curvature

    def _times(self, lams: Floats, moves: Floats) -> Any:
        """The Hessian without its ridge, times each row of `moves`."""
        self._products += 1
        etas = self._likelihood.curvature(times(self._X, moves).T.astype(float, order="C"))
        bent = transposed_times(self._X, etas.T / self._total)
        if self._coupling is not None:
            bent += lams[:, None] * transposed_times(self._coupling, moves)
        return bent


@kernel
def _choose_signs(
    admit: Bools,
    status: Floats,
    signs: Any,
    moves: Floats,
    targets: Floats,
    slopes: Floats,
    l1: Floats,
    ridge: Floats,
) -> None:
    """Give a sign to each coefficient that may move, and start the search anew."""
    for lane in range(len(admit)):
        lam, status[_SIZE, lane] = status[_LAMBDA, lane], np.inf
        for j in range(len(l1)):
            beta, slope = targets[lane, j], slopes[lane, j]
            enters = admit[lane] & (abs(slope) > lam * l1[j])
            towards = beta if beta else -slope * enters
            signs[lane, j], moves[lane, j] = (towards > 0) - (towards < 0) if l1[j] else 1, 0.0


@kernel
def _turn(
    lanes: Ints,
    diagonal: Floats,
    inverse_scale: Floats,
    status: Floats,
    signs: Any,
    moves: Floats,
    targets: Floats,
    slopes: Floats,
    l1: Floats,
    ridge: Floats,
) -> None:
    """Turn `moves` to the next conjugate direction, and note the worst residual."""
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


@kernel
def _largest(positive: Floats) -> float:
    bits, most = positive.view(np.int64), 0  # as integers, whose maximum is vectorised
    for j in range(len(bits)):
        most = max(most, bits[j])
    return np.int64(most).view(np.float64)


@kernel
def _step(
    lanes: Ints,
    products: Any,
    search: bool,
    status: Floats,
    signs: Any,
    moves: Floats,
    targets: Floats,
    slopes: Floats,
    l1: Floats,
    ridge: Floats,
) -> None:
    """Go along `moves`, whose `products` are given: all the way, or with `search` to the minimum."""
    for row, lane in enumerate(lanes):
        lam, size, move, bent = status[_LAMBDA, lane], status[_SIZE, lane], moves[lane], products[row]
        curvature, target, slope = 0.0, targets[lane], slopes[lane]
        for j in range(len(l1)):
            curvature += move[j] * (bent[j] + lam * ridge[j] * move[j])
        length = size / (abs(curvature) + 1e-7 * size + 1e-300) if search else 1.0
        for j in range(len(l1)):
            target[j] += length * move[j]
            slope[j] += length * (bent[j] + lam * ridge[j] * move[j])


@kernel
def _find_overshoots(
    admit: Bools,
    status: Floats,
    signs: Any,
    moves: Floats,
    targets: Floats,
    slopes: Floats,
    l1: Floats,
    ridge: Floats,
) -> None:
    """Fill `moves` with the ways back to zero, and `admit` with the lanes that need none."""
    for lane in range(len(admit)):
        count = 0
        for j in range(len(l1)):
            crossed = (l1[j] > 0) & (targets[lane, j] * signs[lane, j] < 0)
            moves[lane, j], count = -targets[lane, j] * crossed, count + crossed
        admit[lane] = count == 0


@kernel
def _rise(
    lam: float, beta: Floats, gradient: Floats, target: Floats, slope: Floats, l1: Floats
) -> float:
    """Of the majoriser, from `beta` to `target`."""
    rise = 0.0
    for j in range(len(l1)):
        rise += (target[j] - beta[j]) * (gradient[j] + slope[j]) / 2
        rise += lam * l1[j] * (abs(target[j]) - abs(beta[j]))
    return rise
