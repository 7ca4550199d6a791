"""A step under any penalty, by ADMM in its Douglas-Rachford form.

Boyd and others (2011), Foundations and Trends in Machine Learning 3, 1-122. Unlike proximal
gradient steps, it is not slowed by the large eigenvalues that correlated columns give.
"""

import numpy as np
from scipy.linalg import lapack

from arcsurv.arrays import Floats, Ints, Reals, dense
from arcsurv.checks import check_size
from arcsurv.compiled.jit import compiled
from arcsurv.exceptions import ArcsurvError
from arcsurv.linalg.thin import product
from arcsurv.linalg.transpose import centred
from arcsurv.solver import tuning
from arcsurv.solver.anderson import Anderson
from arcsurv.solver.loss import Derivatives
from arcsurv.solver.problem import Points, Problem
from arcsurv.solver.steps.model import Model
from arcsurv.solver.steps.pivots import pivot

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
        first, answers, going = betas - gradients / rho, betas.copy(), np.arange(len(live))
        arguments, latest, anderson = (
            first.copy(),
            first.copy(),
            Anderson(betas.shape, tuning.MEMORY),
        )
        for iteration in range(1, 2 * tuning.MOST_SWEEPS + 1):
            targets = self._penalty.prox(latest, steps[going])
            changes, linear, right = np.empty((3, *targets.shape), self._dtype)
            _split(going, latest, targets, first, betas, rho, changes, linear, right)
            if iteration % tuning.ADMM_CHECKS == 0:  # a check costs as much as an iteration
                answers[going] = targets
                residuals = (linear + system.times(changes)) / self._scale
                unmet = np.einsum("ij,ij->i", residuals, residuals) > goals[going] ** 2
                if not unmet.any():
                    break
                if not unmet.all():
                    going, latest, changes, right = (
                        x[unmet] for x in (going, latest, changes, right)
                    )
            changes += system.solve(right)
            latest -= changes
            anderson.extrapolate(going, arguments, latest, self._scale, safeguard=True)
            arguments[going] = latest
        return answers


@compiled
def _split(
    going: Ints,
    latest: Floats,
    targets: Floats,
    first: Floats,
    betas: Floats,
    rho: float,
    changes: Reals,
    linear: Reals,
    right: Reals,
) -> None:
    """Fill in the `changes` from `betas`, and the `right` side of the next solve.

    The model's subgradient at the targets is `linear`, plus the Hessian times the changes.
    """
    for row in range(len(going)):
        at = np.uint64(going[row])
        for j in range(targets.shape[1]):
            changes[row, j] = change = targets[row, j] - betas[at, j]
            linear[row, j] = part = rho * (latest[row, j] - first[at, j] - change)
            right[row, j] = part - rho * change


class ByColumns:
    """The Hessian, and the inverse of its sum with rho."""

    def __init__(self, problem: Problem, near: Derivatives, dtype: type) -> None:
        hessian = problem.covariates.hessian(near, float32=dtype is np.float32)
        self._hessian: Reals = np.divide(hessian, problem.total_weight, dtype=dtype, order="C")
        self.rho = _rho(self._hessian.diagonal())
        self._inverse = _inverse(self._hessian, self.rho)

    def times(self, vectors: Reals) -> Reals:
        """Each row times the Hessian."""
        return product(vectors, self._hessian)

    def solve(self, vectors: Reals) -> Reals:
        """Each row times the inverse."""
        return product(vectors, self._inverse)


class ByRows:
    """The same from rows x rows matrices, by Woodbury's identity: the Hessian is Z'Z."""

    def __init__(self, problem: Problem, near: Derivatives, dtype: type) -> None:
        covariates, identity = problem.covariates, np.eye(len(problem.offset))
        curvature = near.hessian_times(identity) / problem.total_weight
        factor, order, rank, _ = lapack.dpstrf(curvature)  # Cholesky's, for a singular matrix
        X = centred(dense(covariates.to_memory()), covariates.mean, dtype)
        self._Z: Reals = np.triu(factor[:rank]).astype(dtype) @ X[order - 1]
        self.rho = _rho(np.einsum("ij,ij->j", self._Z, self._Z))
        self._middle = _inverse(self._Z @ self._Z.T, self.rho)

    def times(self, vectors: Reals) -> Reals:
        """Each row times the Hessian."""
        return product(product(vectors, self._Z.T), self._Z)

    def solve(self, vectors: Reals) -> Reals:
        """Each row times the inverse."""
        explained = product(product(product(vectors, self._Z.T), self._middle), self._Z)
        return (vectors - explained) / self.rho


def _inverse(matrix: Reals, rho: float) -> Reals:
    """Of a positive semi-definite matrix plus rho, and plus what covers its rounding."""
    for rounding in _ROUNDING * (matrix.itemsize == 4), 1e-3, 1:
        table = matrix.copy()
        np.fill_diagonal(table, matrix.diagonal() * (1 + rounding) + rho)
        if pivot(table, 0, len(table), 1):
            return np.negative(table, out=table)
    raise ArcsurvError("The Hessian has overflowed. Look for wild values, or rescale columns.")


def _rho(diagonal: Reals) -> float:
    """A share of the Hessian's typical diagonal entry; a constant column's does not count."""
    curved = diagonal[diagonal > 1e-30]
    return tuning.ADMM_RHO * float(np.exp(np.log(curved).mean())) if len(curved) else 1.0
