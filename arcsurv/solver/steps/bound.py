"""The ARC paper's own quadratic, which is an upper bound everywhere and so is loose."""

from collections.abc import Iterator

import numpy as np

from arcsurv.arrays import Floats, Ints, dense
from arcsurv.solver.problem import Points, Problem
from arcsurv.solver.steps.model import Model, soft_threshold
from arcsurv.solver.weighted_l1 import WeightedL1


class GlobalBound(Model):
    """Algorithm 1 of the ARC paper: Eq 6's bound, and a fresh gradient for each coordinate."""

    most_steps = 100 * Model.most_steps

    def __init__(
        self, problem: Problem[WeightedL1], points: Points, live: Ints, guesses: Floats
    ) -> None:
        self._problem, self._X = problem, problem.covariates.to_memory()
        bound = np.array([problem.loss.curvature_bound(x) for x in self._columns()])
        # With no spread the loss is flat, and any bound will do.
        self._bound = np.where(bound > 0, bound / problem.total_weight, 1)

    def minimise(self, points: Points, live: Ints) -> Floats:
        """The coefficients after one sweep."""
        problem, targets, lams = self._problem, points.betas[live], points.lams[live]
        penalty, quadratic = problem.penalty, problem.penalty.hessian()
        etas = problem.covariates.times(targets)
        for j, x in enumerate(self._columns()):
            problem.loss.evaluate(by_eta := etas.copy(), problem.offset)
            gradient = by_eta @ x / problem.total_weight + lams * (targets @ quadratic[j])
            bound = self._bound[j] + lams * quadratic[j, j]
            new = soft_threshold(targets[:, j], gradient, bound, lams * penalty.l1[j])
            etas += np.outer(new - targets[:, j], x)
            targets[:, j] = new
        return targets

    def _columns(self) -> Iterator[Floats]:
        return (dense(self._X[:, j : j + 1])[:, 0] for j in range(self._X.shape[1]))
