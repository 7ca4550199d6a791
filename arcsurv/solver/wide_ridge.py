"""Ridge on many more columns than rows, solved on the columns' principal components.

The coefficients lie in the span of the rows, so as many components as rows lose nothing.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from arcsurv.arrays import Floats
from arcsurv.linalg.design import DesignMatrix
from arcsurv.linalg.in_memory import InMemoryMatrix
from arcsurv.solver.penalty import Penalty
from arcsurv.solver.solver import Solutions, Solver, unheard
from arcsurv.solver.weighted_l1 import WeightedL1

_NUMBERS_AT_ONCE = 2**19
_NEGLIGIBLE = 1e-12  # of the largest component's variance


def is_wide_ridge(covariates: DesignMatrix, penalty: Penalty) -> bool:
    """Whether no column can leave, and the components cost less than the products they spare."""
    if not (isinstance(penalty, WeightedL1) and isinstance(covariates, InMemoryMatrix)):
        return False
    n, p = covariates.shape
    pays = covariates.is_dense and 3 * n < p and n * (1 + 15 * n / p) < 1500
    return pays and penalty.coupling is None and not penalty.l1[~covariates.constant].any()


class WideRidgeSolver(Solver):
    """Checks its answer on the columns, and solves there after all if rounding has spoilt it."""

    def _follow(
        self, lams: Floats, advance: Callable[[int], object] = unheard, guide: Floats | None = None
    ) -> Solutions:
        problem, (inner, rows) = self.problem, self._components
        thetas, logliks, _ = inner.solve(lams, advance)
        thetas /= inner.problem.covariates.unit
        betas = thetas[:, : len(rows)] @ rows @ problem.covariates.X
        betas *= self._inverse_ridge
        betas[:, problem.penalty.entry == 0] = thetas[:, len(rows) :]
        kkt, step = np.empty(len(lams)), max(_NUMBERS_AT_ONCE // betas.shape[1], 16)
        for some in (slice(begin, begin + step) for begin in range(0, len(lams), step)):
            kkt[some] = self._violations(lams[some], betas[some])
        if (kkt <= self.tol).all():
            return Solutions(betas, logliks, kkt)
        return super()._follow(lams, guide=guide)

    @cached_property
    def _inverse_ridge(self) -> Floats:
        penalty = self.problem.penalty
        return 1 / np.where((penalty.l1 == 0) & (penalty.ridge > 0), penalty.ridge, np.inf)

    @cached_property
    def _components(self) -> tuple[Solver, Floats]:
        """A solver on them and the unpenalised columns, and each as a combination of the rows."""
        problem, roots = self.problem, np.sqrt(self._inverse_ridge)
        X, mean = problem.covariates.X, problem.covariates.X.mean(axis=0)
        gram, step = np.zeros((len(X), len(X))), max(_NUMBERS_AT_ONCE // len(X), len(X))
        for some in (slice(begin, begin + step) for begin in range(0, len(roots), step)):
            part = (X[:, some] - mean[some]) * roots[some]
            gram += part @ part.T
        variances, directions = np.linalg.eigh(gram)
        kept = variances > _NEGLIGIBLE * variances[-1]
        lengths, directions = np.sqrt(variances[kept]), directions[:, kept]
        directions -= directions.mean(axis=0)  # so that the columns need no centring

        design = np.hstack([directions * lengths, X[:, problem.penalty.entry == 0]])
        covariates = InMemoryMatrix.of(design, np.ones(len(X)))
        ridge = (np.arange(design.shape[1]) < len(lengths)) / covariates.unit**2
        penalty = WeightedL1(0 * ridge, ridge, 1e-3 * ridge * covariates.scale)
        inner = self._target._replace(offset=problem.offset, covariates=covariates)
        # A column's gradient is at most the components' length, all being standardised.
        return Solver(inner, penalty, "local", self.tol / len(X) ** 0.5), (directions / lengths).T

    def _violations(self, lams: Floats, betas: Floats) -> Floats:
        problem = self.problem
        gradients = problem.scores_at(betas)[1]
        gradients /= problem.total_weight
        gradients += lams[:, None] * problem.penalty.quadratic_gradient(betas)
        gradients *= (problem.penalty.l1 == 0) / problem.covariates.scale
        return abs(gradients).max(axis=1)
