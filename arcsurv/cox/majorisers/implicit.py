"""A local majoriser that stores no matrix, for sparse designs and thousands of active columns."""

from dataclasses import replace
from functools import partial

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.cox.covariates import moments
from arcsurv.cox.descent import Majorise, soft_threshold
from arcsurv.cox.majorisers.hessian import LocalHessian
from arcsurv.cox.problem import Neighbourhood
from arcsurv.cox.products import times, transposed_times

_LARGEST_RESORT = 4000  # columns whose Hessian is formed after all, if products converge slowly
_WEAK = 0.45  # a coupling that adds up to less of the ridge is left to the outer steps
_MOST_SUPPORTS = 6
_MOST_STEPS = 40  # on one support
_ENOUGH = 0.2  # of a lane's violation, and of the residual on one support


class ImplicitHessian:
    """The Hessian at the block's middle, known only by its products.

    The coordinates' soft-threshold rule chooses the support. Sweeps would crawl on it if columns
    are correlated, so conjugate gradients finish there, with one product for all lanes.
    """

    patience, memory, sweeps = 1000, 4, 0.0

    def __init__(
        self, near: Neighbourhood, lams: Floats, betas: Floats, guesses: Floats, spent: int = 0
    ) -> None:
        self._products = spent
        problem, self._likelihood = near.problem, near.likelihood
        covariates, self._penalty = problem.covariates, problem.penalty
        self._X, self._scale = covariates.single(), covariates.scale
        self._total, expected = problem.total_weight, near.likelihood.exposure
        spread = moments(self._X, expected)[1] ** 2 + 1e-6 * self._scale**2
        self._diagonal = expected.sum() / self._total * spread
        self._ridge, coupling = self._penalty.ridge, self._penalty.coupling
        if coupling is not None and (abs(coupling).sum(axis=1) <= _WEAK * self._ridge).all():
            self._penalty = replace(self._penalty, coupling=None)
        crossed = (guesses * betas <= 0) & (self._penalty.l1 > 0)
        self._guesses: Floats | None = np.where(crossed, 0, guesses)

    def minimise(
        self, lams: Floats, betas: Floats, gradients: Floats, live: Ints, violations: Floats
    ) -> Floats:
        """The next coefficients of the `live` lanes, one row each."""
        lams, betas, gradients = lams[live, None], betas[live], gradients[live]
        thresholds, targets, slopes = lams * self._penalty.l1, betas.copy(), gradients.copy()
        goal = _ENOUGH * violations[live, None]
        # Just after a coefficient was stopped at zero, the slopes of all its correlates are off,
        # so no column is admitted until the others have made up for it.
        admit = np.ones((len(live), 1), bool)
        if self._guesses is not None and (self._guesses != betas).any():
            targets, admit, goal = self._guesses, ~admit, goal * _ENOUGH
            slopes += self._times(lams, targets - betas)
        self._guesses = None
        for _ in range(_MOST_SUPPORTS):
            signs, residuals = _face(targets, slopes, thresholds, admit)
            worst = self._largest(residuals)
            busy = ((worst > goal) | ~admit)[:, 0].nonzero()[0]
            if not len(busy):
                break
            aim = np.maximum(goal / 2, _ENOUGH * worst)[busy]
            free = (signs != 0) | (thresholds == 0)
            moves, bent = self._conjugate_gradients(lams[busy], residuals[busy], free[busy], aim)
            targets[busy] += moves
            slopes[busy] += bent
            overshoot = targets * ((targets * signs < 0) & (thresholds > 0))
            stopped = overshoot.any(axis=1)
            admit[:, 0] = ~stopped
            if stopped.any():
                targets -= overshoot
                slopes[stopped] -= self._times(lams[stopped], overshoot[stopped])
        rise = _dots(targets - betas, gradients + slopes) / 2 + _dots(
            thresholds, abs(targets) - abs(betas)
        )
        for lane in (rise[:, 0] >= 0).nonzero()[0]:
            targets[lane] = self._safe_step(lams[[lane]], betas[[lane]], gradients[[lane]])
        return targets

    def successor(self, age: int, progress: float) -> Majorise | None:
        """The matrix itself, once products have cost as much; or new products, once slow."""
        columns = len(self._scale)
        if columns <= _LARGEST_RESORT and self._products > 100 + columns / 6:
            return LocalHessian
        slow = age >= 10 or (age >= 3 and progress > 0.6)
        return partial(ImplicitHessian, spent=self._products) if slow else None

    def _safe_step(self, lam: Floats, beta: Floats, gradient: Floats) -> Floats:
        """Eq 6 for all coordinates at once, under a curvature large enough to majorise that."""
        curvature = self._diagonal + lam * self._ridge
        while True:
            move = soft_threshold(beta, gradient, curvature, lam * self._penalty.l1) - beta
            if not _dots(move, self._times(lam, move) - curvature * move) > 0:
                return beta + move
            curvature = 4 * curvature

    def _times(self, lams: Floats, moves: Floats) -> Floats:
        """The Hessian times each row of `moves`."""
        self._products += 1
        etas = self._likelihood.curvature(times(self._X, moves).T.astype(float, order="C")).T
        return transposed_times(self._X, etas) / self._total + lams * self._penalty.pull(moves)

    def _conjugate_gradients(
        self, lams: Floats, residuals: Floats, free: Bools, aim: Floats
    ) -> tuple[Floats, Floats]:
        """Moves of the `free` coordinates that bring the residuals down, and their products."""
        inverse = free / (self._diagonal + lams * self._ridge)
        moves, products = np.zeros(residuals.shape), np.zeros(residuals.shape)
        directions, size = np.zeros(residuals.shape), np.ones(lams.shape)
        for _ in range(_MOST_STEPS):
            left = residuals - products * free
            if (self._largest(left) <= aim).all():
                break
            before, size = size, _dots(left, left * inverse)
            directions = left * inverse + size / (before + 1e-300) * directions
            bent = self._times(lams, directions)
            step = size / (abs(_dots(directions, bent)) + 1e-7 * size + 1e-300)
            moves += step * directions
            products += step * bent
        return moves, products

    def _largest(self, residuals: Floats) -> Floats:
        return abs(residuals / self._scale).max(axis=1, keepdims=True)


def _face(betas: Floats, slopes: Floats, thresholds: Floats, admit: Bools) -> tuple[Floats, Floats]:
    """The signs of the coefficients that may move, and how far those are from optimal."""
    signs = np.sign(np.where(betas == 0, -slopes * (admit & (abs(slopes) > thresholds)), betas))
    return signs, -(slopes + thresholds * signs) * ((signs != 0) | (thresholds == 0))


def _dots(a: Floats, b: Floats) -> Floats:
    return np.einsum("ij,ij->i", a, b)[:, None]
