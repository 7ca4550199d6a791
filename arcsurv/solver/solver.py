"""The solver's front: from a loss, a design and a penalty to coefficients on the design's scale."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
from scipy import sparse

from arcsurv.arrays import Floats, Ints
from arcsurv.exceptions import ArcsurvError
from arcsurv.linalg.sparse import sparse_product
from arcsurv.parallel import one_blas_thread
from arcsurv.solver import tuning
from arcsurv.solver.duplicates import merge_duplicates
from arcsurv.solver.newton import maximise
from arcsurv.solver.path import Path, Progress, Solutions, ignore
from arcsurv.solver.penalty import Penalty, Target
from arcsurv.solver.problem import Problem
from arcsurv.solver.transformed import Transformed
from arcsurv.solver.weighted_l1 import Coupling, WeightedL1
from arcsurv.solver.wide_ridge import solve_wide_ridge


class Solver:
    """Solves one penalised problem for ever smaller lambdas.

    Attributes
    ----------
    lam_max : float
        The smallest lambda at which every penalised coefficient is zero.
    unbounded : array of int
        Unpenalised columns along which the likelihood has no finite maximum.
    """

    def __init__(
        self, target: Target, penalty: Penalty, curvature: str = "local", tol: float = 1e-6
    ) -> None:
        offset, covariates, self._centre = target.offset, target.covariates, penalty.centre
        self._curvature, self.tol, self._scale = curvature, tol, covariates.scale
        self._basis: sparse.csc_array | None = None  # maps the path's coefficients to the design's
        if self._centre is not None:
            offset = offset + covariates.times(self._centre[None])[0]
        if not isinstance(penalty, WeightedL1):
            if curvature != "local":
                raise ArcsurvError("curvature='global' is only for the elastic nets. Use 'local'.")
            covariates = transformed = Transformed.for_penalty(target, penalty)
            self._basis = transformed.basis
        self.problem: Problem = Problem(target.loss, offset, covariates, penalty, covariates.size)
        beta, self.unbounded = self._fit_unpenalised()
        start = self.problem.points(np.zeros(1), beta[None])
        self.lam_max = self.problem.penalty.lam_max(start.gradients[0])
        self._start, self._merged = start._replace(lams=np.array([self.lam_max])), self.problem
        if self._basis is None and (merging := merge_duplicates(self.problem, start.gradients[0])):
            self._merged, self._basis = replace(self.problem, penalty=merging[0]), merging[1]
        self._path = Path(self._merged, self._start, curvature)

    @property
    def coupling(self) -> Coupling | None:
        """The penalty's kernel, if it has one."""
        penalty = self.problem.penalty
        return penalty.coupling if isinstance(penalty, WeightedL1) else None

    def start_from(self, lams: Floats, betas: Floats) -> None:
        """Go on from one or two approximate solutions for decreasing `lams`, as of another fit."""
        betas = betas if self._centre is None else betas - self._centre
        if self._basis is not None:  # exact if its columns are orthogonal once standardised
            basis = sparse.csc_array(self._basis * self._scale[:, None])
            betas = (basis.T @ (betas * self._scale).T).T / (basis**2).sum(axis=0).clip(1e-300)
        if isinstance(self._merged.penalty, WeightedL1):
            betas = betas * self._merged.penalty.can_move
        self._path.start_from(lams, betas)

    def solve(
        self, lams: Floats, advance: Progress = ignore, most_active: float = np.inf
    ) -> Solutions:
        """Solve for decreasing positive `lams`; `advance` hears how many more are done.

        Once more than `most_active` coefficients are non-zero, it may leave out the rest.
        """
        threaded = self.problem.covariates.size > tuning.WORTH_THREADS
        with nullcontext() if threaded else one_blas_thread():
            solved = None
            if self._curvature == "local":
                solved = solve_wide_ridge(self._merged, self._start, lams, self.tol, advance)
            betas, logliks, kkt = solved or self._path.follow(lams, self.tol, advance, most_active)
        if self._basis is not None:
            betas = sparse_product(betas, self._basis, transposed=True)
        return Solutions(betas if self._centre is None else betas + self._centre, logliks, kkt)

    def _fit_unpenalised(self) -> tuple[Floats, Ints]:
        """The solution at the largest lambdas, and the columns that have no finite one."""
        problem, free = self.problem, np.asarray(self.problem.penalty.unpenalised, np.int64)
        beta = np.zeros(problem.covariates.shape[1])
        if not len(free):
            return beta, free
        maximum = maximise(problem.loss, problem.offset, problem.covariates.take(free))
        beta[free], unbounded = np.nan_to_num(maximum.beta), free[maximum.unbounded]
        if isinstance(problem.penalty, WeightedL1):
            aliased = free[np.isnan(maximum.beta)]
            self.problem = replace(problem, penalty=problem.penalty.fixing_at_zero(aliased))
        if self._basis is not None:
            unbounded = np.unique(self._basis[:, unbounded].indices).astype(np.int64)
        return beta, unbounded
