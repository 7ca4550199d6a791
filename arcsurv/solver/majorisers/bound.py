"""The ARC paper's own majoriser, which holds everywhere and so is loose."""

from typing import Any

import numpy as np

from arcsurv.arrays import Floats, Ints, dense
from arcsurv.linalg.products import times
from arcsurv.solver.descent import soft_threshold
from arcsurv.solver.problem import Neighbourhood, Problem


class GlobalBound:
    """Algorithm 1 of the ARC paper: Eq 6's bound, and a fresh gradient for each coordinate."""

    patience, memory, sweeps = 100_000, 12, 1.0

    def __init__(self, near: Neighbourhood, lams: Floats, betas: Floats, guesses: Floats) -> None:
        self._problem = near.problem
        self._bound = np.array([curvature_bound(near.problem, x) for x in self._columns()])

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
            problem.slopes(slopes := etas.copy(), problem.offset)
            gradient = slopes @ x / problem.total_weight + lams * (targets @ quadratic[j])
            bound = self._bound[j] + lams * quadratic[j, j]
            new = soft_threshold(targets[:, j], gradient, bound, lams * penalty.l1[j])
            etas += np.outer(new - targets[:, j], x)
            targets[:, j] = new
        return targets

    def successor(self, age: int, progress: float) -> None:
        """None: the bound holds everywhere."""


def curvature_bound(problem: Problem, x: Floats) -> float:
    """D_j of Eq 6: a quarter of the squared range of `x` in each event's risk set, over W."""
    sets = problem.sets
    highest, minus_lowest = (sets.flow.tree(sets, sign * x)[2][: len(sets)] for sign in (1, -1))
    bound = sets.dead_weight @ (highest + minus_lowest) ** 2 / (4 * problem.total_weight)
    return float(bound or 1)  # with no spread the loss is flat, and any bound will do
