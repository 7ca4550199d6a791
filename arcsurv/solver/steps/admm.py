"""A step under any penalty, by ADMM in its Douglas-Rachford form.

Boyd and others (2011), Foundations and Trends in Machine Learning 3, 1-122. Unlike proximal
gradient steps, it is not slowed by the large eigenvalues that correlated columns give.
"""

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.checks import check_size
from arcsurv.solver import tuning
from arcsurv.solver.anderson import Anderson
from arcsurv.solver.problem import Points, Problem
from arcsurv.solver.steps.model import Model


class ADMM(Model):
    """The Hessian on the working set, and the inverse of its sum with rho."""

    def __init__(self, problem: Problem, points: Points, live: Ints, guesses: Floats) -> None:
        self._penalty, self._scale = problem.penalty, problem.covariates.scale
        check_size("The Hessian", len(self._scale), len(self._scale), "Use a larger lambda.")
        hessian = problem.covariates.hessian(problem.near(guesses[live[len(live) // 2]]))
        self._hessian = hessian / problem.total_weight
        self._rho = tuning.ADMM_RHO * np.exp(np.log(self._hessian.diagonal().clip(1e-8)).mean())
        self._inverse = np.linalg.inv(self._hessian + self._rho * np.eye(len(hessian)))

    def minimise(self, points: Points, live: Ints) -> Floats:
        """Iterate on the proximal step's argument, until its result is nearly optimal."""
        rho, (lams, betas, _, gradients, violations) = self._rho, points.rows(live)
        steps, goals = lams[:, None] / rho, tuning.ENOUGH * violations
        linear, arguments = gradients - betas @ self._hessian, betas - gradients / rho
        anderson, rows = Anderson(betas.shape, 2 * tuning.MEMORY), np.arange(len(live))
        for iteration in range(1, 2 * tuning.MOST_SWEEPS):
            targets = self._penalty.prox(arguments, steps)
            subgradients = rho * (arguments - targets)
            if iteration % 4 == 0:  # a check costs as much as an iteration
                residuals = (linear + targets @ self._hessian + subgradients) / self._scale
                if (np.linalg.norm(residuals, axis=1) <= goals).all():
                    break
            moved = arguments - targets - (linear + subgradients - rho * targets) @ self._inverse
            anderson.extrapolate(rows, arguments, moved, self._scale, safeguard=True)
            arguments = moved
        return targets
