"""A local majoriser that stores no matrix, for ridge and for thousands of active columns."""

from functools import partial
from typing import Any

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.linalg.moments import moments
from arcsurv.linalg.products import times, transposed_times
from arcsurv.solver.descent import Majorise, has_slowed, soft_threshold, trapezoid_rise
from arcsurv.solver.majorisers.conjugate import Search
from arcsurv.solver.majorisers.hessian import LocalHessian
from arcsurv.solver.problem import Neighbourhood

_LARGEST_RESORT = 4000  # columns whose Hessian is formed after all, if products converge slowly
_WEAK = 0.45  # a coupling that adds up to less of the ridge is left to the outer steps
_MOST_SUPPORTS = 6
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
        covariates, penalty = near.problem.covariates, near.problem.penalty
        self._X, self._scale, self._products = covariates.single, covariates.scale, spent
        self._likelihood, self._total = near.likelihood, near.problem.total_weight
        expected = near.likelihood.diagonal
        spread = moments(self._X, expected)[1] ** 2 + 1e-6 * self._scale**2
        self._diagonal = expected.sum() / self._total * spread
        self._l1, self._ridge, self._coupling = penalty.l1, penalty.ridge, penalty.off_diagonal
        if self._coupling is not None and (abs(self._coupling).sum(1) <= _WEAK * self._ridge).all():
            self._coupling = None
        crossed = (guesses * betas <= 0) & (self._l1 > 0)
        self._guess: Floats | None = np.where(crossed, 0, guesses) - betas

    def minimise(
        self, lams: Floats, betas: Floats, gradients: Floats, live: Ints, violations: Floats
    ) -> Floats:
        """The next coefficients of the `live` lanes, one row each."""
        targets, slopes, goal = betas[live], gradients[live], _ENOUGH * violations[live]
        columns = (self._l1, self._ridge, self._diagonal, self._scale)
        search = Search(self._times, lams[live], targets, slopes, *columns)
        # Just after a coefficient was stopped at zero, the slopes of all its correlates are off,
        # so no column is admitted until the others have made up for it.
        stopped = np.zeros(len(live), bool)
        if self._guess is not None and self._guess.any():
            search.jump(self._guess)
            stopped, goal = ~stopped, goal * _ENOUGH
        self._guess = None
        for _ in range(_MOST_SUPPORTS):
            worst = search.choose_signs(~stopped)
            if not len(busy := np.flatnonzero((worst > goal) | stopped)):
                break
            search.settle(busy, np.maximum(goal / 2, _ENOUGH * worst)[busy])
            stopped = search.stop_at_zero()
        for row, lane in enumerate(live):
            start = (lams[lane], betas[lane], gradients[lane])
            if not trapezoid_rise(*start, targets[row], slopes[row], self._l1) < 0:
                targets[row] = self._safe_step(*start)
        return targets

    def successor(self, age: int, progress: float) -> Majorise | None:
        """The matrix itself, once products have cost as much; or new products, once slow."""
        columns = len(self._scale)
        if columns <= _LARGEST_RESORT and self._products > 100 + columns / 6:
            return LocalHessian
        slow = has_slowed(age, progress, oldest=10)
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
        etas = self._likelihood.hessian_times(times(self._X, moves).T.astype(float, order="C"))
        bent = transposed_times(self._X, etas.T / self._total)
        if self._coupling is not None:
            bent += lams[:, None] * transposed_times(self._coupling, moves)
        return bent
