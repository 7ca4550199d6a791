"""A quadratic model under any penalty, minimised by Douglas-Rachford splitting (ADMM).

Boyd and others (2011), Foundations and Trends in Machine Learning 3, 1-122. Unlike proximal
gradient steps, it is not slowed by the large eigenvalues that correlated columns give.
"""

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.checks import check_size
from arcsurv.solver.anderson import Anderson
from arcsurv.solver.descent import Majorise, has_slowed
from arcsurv.solver.problem import Neighbourhood

_STIFFNESS = 0.3  # ADMM's rho, as a share of the Hessian's mean diagonal
_ENOUGH = 0.05  # iterations stop at this share of a lambda's violation
_MOST_ITERATIONS = 400
_CHECK_EVERY = 4


class Splitting:
    """The Hessian on the working set, with the inverse of its sum with rho."""

    patience, memory, sweeps = 1000, 4, 0.0

    def __init__(self, near: Neighbourhood, lams: Floats, betas: Floats, guesses: Floats) -> None:
        problem, width = near.problem, betas.shape[1]
        check_size("The Hessian", width, width, "Use a larger lambda.")
        covariates, self._penalty = problem.covariates, problem.penalty
        hessian = covariates.hessian(near.likelihood)
        self._hessian, self._scale = hessian / problem.total_weight, covariates.scale
        self._rho = _STIFFNESS * float(np.exp(np.log(self._hessian.diagonal().clip(1e-8)).mean()))
        self._inverse = np.linalg.inv(self._hessian + self._rho * np.eye(width))

    def minimise(
        self, lams: Floats, betas: Floats, gradients: Floats, live: Ints, violations: Floats
    ) -> Floats:
        """The next coefficients of the `live` lambdas, one row each."""
        rho, betas, gradients = self._rho, betas[live], gradients[live]
        steps, goals = lams[live, None] / rho, _ENOUGH * violations[live]
        linear, points = gradients - betas @ self._hessian, betas - gradients / rho
        anderson, rows = Anderson(betas.shape, memory=8), np.arange(len(live))
        for iteration in range(_MOST_ITERATIONS):
            targets = self._penalty.prox(points, steps)
            subgradients = rho * (points - targets)
            if iteration % _CHECK_EVERY == _CHECK_EVERY - 1:
                residuals = (linear + targets @ self._hessian + subgradients) / self._scale
                if (np.linalg.norm(residuals, axis=1) <= goals).all():
                    break
            moved = points - targets - (linear + subgradients - rho * targets) @ self._inverse
            anderson.extrapolate(rows, points, moved, self._scale, safeguard=True)
            points = moved
        return targets

    def successor(self, age: int, progress: float) -> Majorise | None:
        """A new Hessian, once the descent has slowed."""
        return Splitting if has_slowed(age, progress) else None
