"""The ARC paper's own majoriser, which holds everywhere and so is loose."""

from typing import Any

import numpy as np

from arcsurv.arrays import Floats, Ints, dense
from arcsurv.linalg.products import times
from arcsurv.solver.descent import soft_threshold
from arcsurv.solver.problem import Neighbourhood


class GlobalBound:
    """Algorithm 1 of the ARC paper: Eq 6's bound, and a fresh gradient for each coordinate."""

    patience, memory, sweeps = 100_000, 12, 1.0

    def __init__(self, near: Neighbourhood, lams: Floats, betas: Floats, guesses: Floats) -> None:
        self._problem = near.problem
        bound = np.array([near.problem.loss.curvature_bound(x) for x in self._columns()])
        # With no spread the loss is flat, and any bound will do.
        self._bound = np.where(bound > 0, bound / near.problem.total_weight, 1)

    def _columns(self) -> Any:
        X = self._problem.covariates.X
        return (dense(X[:, j : j + 1])[:, 0] for j in range(X.shape[1]))

    def minimise(
        self, lams: Floats, betas: Floats, gradients: Floats, live: Ints, violations: Floats
    ) -> Floats:
        """The coefficients of the `live` lanes after one sweep."""
        problem, targets, lams = self._problem, betas[live], lams[live]
        penalty, quadratic = problem.penalty, problem.penalty.hessian()
        etas = times(problem.covariates.X, targets)
        for j, x in enumerate(self._columns()):
            problem.loss.evaluate(slopes := etas.copy(), problem.offset)
            gradient = slopes @ x / problem.total_weight + lams * (targets @ quadratic[j])
            bound = self._bound[j] + lams * quadratic[j, j]
            new = soft_threshold(targets[:, j], gradient, bound, lams * penalty.l1[j])
            etas += np.outer(new - targets[:, j], x)
            targets[:, j] = new
        return targets

    def successor(self, age: int, progress: float) -> None:
        """None: the bound holds everywhere."""
