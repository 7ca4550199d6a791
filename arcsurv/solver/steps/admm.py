"""A step under any penalty, by ADMM in its Douglas-Rachford form.

Boyd and others (2011), Foundations and Trends in Machine Learning 3, 1-122. Unlike proximal
gradient steps, it is not slowed by the large eigenvalues that correlated columns give.
"""

import numpy as np
from scipy import linalg

from arcsurv.arrays import Floats, Ints, Reals, dense
from arcsurv.checks import check_size
from arcsurv.solver import tuning
from arcsurv.solver.anderson import Anderson
from arcsurv.solver.loss import Derivatives
from arcsurv.solver.problem import Points, Problem
from arcsurv.solver.steps.model import Model

_ROUNDING = 1e-5  # of the Hessian's diagonal: enough to keep it positive in single precision


class ADMM(Model):
    """Alternates the penalty's proximal step with a solve in the Hessian plus rho.

    The matrices multiply only corrections, so single precision serves if the columns are alike.
    """

    def __init__(self, problem: Problem, points: Points, live: Ints, guesses: Floats) -> None:
        self._penalty, self._scale = problem.penalty, problem.covariates.scale
        rows, columns = problem.covariates.shape
        check_size("The Hessian", min(rows, columns), columns, "Use a larger lambda.")
        self._dtype = np.float32 if self._scale.max() < 10 * self._scale.min() else np.float64
        form = ByRows if columns > 1.5 * rows else ByColumns
        self.system = form(problem, problem.near(guesses[live[len(live) // 2]]), self._dtype)

    def minimise(self, points: Points, live: Ints) -> Floats:
        """Iterate on the proximal step's argument, until its result is nearly optimal."""
        system, rho = self.system, self.system.rho
        lams, betas, _, gradients, violations = points.rows(live)
        steps, goals = lams[:, None] / rho, tuning.ENOUGH_BY_PRODUCTS * violations
        first = betas - gradients / rho
        arguments, answers, going = first.copy(), betas.copy(), np.arange(len(live))
        anderson, latest = Anderson(betas.shape, tuning.MEMORY), first
        for iteration in range(1, 2 * tuning.MOST_SWEEPS + 1):
            targets = self._penalty.prox(latest, steps)
            changes = (targets - betas).astype(self._dtype)
            # The model's subgradient at the targets is these, plus the Hessian times the changes.
            linear = rho * ((latest - first).astype(self._dtype) - changes)
            if iteration % 4 == 0:  # a check costs as much as an iteration
                answers[going] = targets
                residuals = (linear + system.times(changes)) / self._scale
                if not (unmet := np.linalg.norm(residuals, axis=1) > goals).any():
                    break
                state = going, latest, first, betas, changes, linear, steps, goals
                going, latest, first, betas, changes, linear, steps, goals = (
                    values[unmet] for values in state
                )
            latest = latest - (changes + system.solve(linear - rho * changes))
            anderson.extrapolate(going, arguments, latest, self._scale, safeguard=True)
            arguments[going] = latest
        return answers


class ByColumns:
    """The Hessian, and the inverse of its sum with rho."""

    def __init__(self, problem: Problem, near: Derivatives, dtype: type) -> None:
        hessian = problem.covariates.hessian(near, float32=dtype is np.float32)
        self._hessian: Reals = np.divide(hessian, problem.total_weight, dtype=dtype)
        self.rho = _rho(diagonal := self._hessian.diagonal())
        shifted = self._hessian + np.diag(self.rho + _ROUNDING * diagonal * (dtype is np.float32))
        (invert,) = linalg.get_lapack_funcs(["potri"], [shifted])
        triangle = invert(linalg.cholesky(shifted.T, overwrite_a=True, check_finite=False))[0]
        self._inverse = triangle + triangle.T
        np.fill_diagonal(self._inverse, triangle.diagonal())

    def times(self, vectors: Reals) -> Reals:
        """Each row times the Hessian."""
        return vectors @ self._hessian

    def solve(self, vectors: Reals) -> Reals:
        """Each row times the inverse."""
        return vectors @ self._inverse


class ByRows:
    """The same from rows x rows matrices, by Woodbury's identity: the Hessian is X'CX."""

    def __init__(self, problem: Problem, near: Derivatives, dtype: type) -> None:
        covariates, identity = problem.covariates, np.eye(len(problem.offset))
        X: Reals = np.subtract(dense(covariates.to_memory()), covariates.mean).astype(dtype)
        curvature = near.hessian_times(identity) / problem.total_weight
        self._X = X
        self._curvature: Reals = curvature.astype(dtype)
        self.rho = _rho(np.einsum("ij,ij->j", self._curvature @ X, X))
        shifted = self._curvature @ (X @ X.T) + self.rho * identity
        self._middle: Reals = np.linalg.solve(shifted, curvature).astype(dtype)

    def times(self, vectors: Reals) -> Reals:
        """Each row times the Hessian."""
        return vectors @ self._X.T @ self._curvature @ self._X

    def solve(self, vectors: Reals) -> Reals:
        """Each row times the inverse."""
        return (vectors - vectors @ self._X.T @ self._middle @ self._X) / self.rho


def _rho(diagonal: Reals) -> float:
    """A share of the Hessian's typical diagonal entry; a constant column's does not count."""
    curved = diagonal[diagonal > 1e-30]
    return tuning.ADMM_RHO * float(np.exp(np.log(curved).mean())) if len(curved) else 1.0
