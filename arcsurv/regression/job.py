"""A model and the settings of one fit: from these come solvers, and from solutions estimates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from arcsurv.arrays import Bools, Floats
from arcsurv.exceptions import ArcsurvError, ConvergenceWarning, first_few, warn
from arcsurv.frame import Frame
from arcsurv.linalg.in_memory import InMemoryMatrix
from arcsurv.parallel import Answer, Task, run_jobs
from arcsurv.regression.estimate import Estimate
from arcsurv.solver.loss import Loss
from arcsurv.solver.newton import maximise
from arcsurv.solver.penalty import PenaltyFactory, Target
from arcsurv.solver.solver import Solver

# Coefficients are less exact than gradients, by the Hessian's condition. Where lambdas are few,
# solving further costs next to nothing.
_FEW_LAMBDAS = 20
_EXTRA_DIGITS = 1e-2
_WIDEST_WEIGHT = 1e12  # weighted sums of squares stay inside single precision


@dataclass(frozen=True, eq=False)
class Job:
    """What all solves of one fit share, the folds' included."""

    frame: Frame
    loss: Loss
    offset: Floats
    covariates: InMemoryMatrix
    concordance: Callable[[Bools, Floats], Floats]  # of some rows, by their linear predictors
    penalty: PenaltyFactory
    standardize: bool
    curvature: str
    tol: float
    whose: str = ""  # such as " of cause 1", where one call makes several fits
    likely_lam: float = 0  # what cross-validation chose on similar rows, if it is known

    def solver(self, kept: Bools | None = None, n_lams: int = 100) -> Solver:
        """A solver for all rows, or for the `kept` ones, standardised on their own."""
        loss, covariates = self.loss, self.covariates
        if not 1 / _WIDEST_WEIGHT <= (largest := loss.weights.max()) <= _WIDEST_WEIGHT:
            raise ArcsurvError(
                f"The largest of the weights is {largest:.3g}, and a penalised fit needs it within "
                f"{1 / _WIDEST_WEIGHT:g} and {_WIDEST_WEIGHT:g}. Divide them by their mean, which "
                "leaves the coefficients as they are."
            )
        if kept is not None:
            loss = loss.only(kept)
            covariates = covariates.reweighted(loss.weights)
        target = Target(
            loss, self.offset, covariates, self.frame.design, self.standardize, self.tol
        )
        further = max(self.tol * _EXTRA_DIGITS, min(self.tol, 1e-12))
        tol = further if n_lams <= _FEW_LAMBDAS else self.tol
        return Solver(target, self.penalty.on(target), self.curvature, tol)

    def on_folds(
        self,
        fit: Callable[["Job", Task], Answer],
        folds: Sequence[Task],
        active: int,
        n_jobs: int,
        advance: Callable[[], object],
    ) -> list[Answer]:
        """``fit(self, fold)`` for each fold, in which about so many columns will be `active`."""
        return run_jobs(partial(fit, self), folds, n_jobs=n_jobs, prefer="threads", advance=advance)

    def training(
        self, kept: Bools, solver: Solver, betas: Floats, logliks: Floats
    ) -> tuple[Loss, Floats]:
        """The `kept` rows' part of `loss`, and its log-likelihood at each of a fold's solutions."""
        return solver.problem.loss, logliks

    def grid(self, solver: Solver, n_lams: int, lam_min_ratio: float | None) -> Floats:
        """Lambdas from the largest that matters downwards, evenly spaced in their logarithm."""
        if lam_min_ratio is None:
            crowded = self.frame.counts @ self.loss.event <= len(self.covariates.mean)
            lam_min_ratio = 1e-2 if crowded else 1e-3
        largest = solver.lam_max or 1.0  # with nothing to penalise, every lambda is the same
        return largest * lam_min_ratio ** (np.arange(n_lams) / max(n_lams - 1, 1))

    def estimate(
        self, lam: float, start: Floats | None = None, with_information: bool = True
    ) -> Estimate:
        """Solve for one lambda, perhaps from a `start` on the scale of `covariates`."""
        unit = self.covariates.unit
        if lam == 0:
            beta, information, kkt, converged, unbounded = maximise(
                self.loss, self.offset, self.covariates, start, with_information
            )
            if information is not None:
                units = unit[~np.isnan(beta)]
                information = units[:, None] * information * units
            estimate = Estimate(beta / unit, 0.0, kkt, converged, unbounded, None, information)
        else:
            solver = self.solver(n_lams=1)
            if start is not None:
                solver.start_from(np.array([lam]), start[None])
            betas, _, (kkt,) = solver.solve(np.array([lam]))
            estimate = Estimate(
                betas[0] / unit, lam, float(kkt), bool(kkt <= self.tol), solver.unbounded,
                self.penalty, problem=solver.problem, covariates=self.covariates,
            )  # fmt: skip
        self.warn_of(estimate.unbounded, [] if estimate.converged else [lam], estimate.kkt)
        return estimate

    def warn_of(self, unbounded: Any, unconverged: Any, kkt: float) -> None:
        """Say where a fit has no finite maximum, or stopped short of it."""
        if len(unbounded):
            terms = first_few(self.frame.design.names[j] for j in unbounded)
            warn(
                f"The likelihood{self.whose} has no finite maximum in {terms}: the coefficient may "
                "be infinite. Penalise the term, merge its levels, or leave it out.",
                ConvergenceWarning,
            )
        elif len(unconverged):
            lams = first_few(f"{x:.3g}" for x in unconverged)
            warn(
                f"The fit{self.whose} did not converge at lambda {lams}: the optimality "
                f"conditions are violated by {kkt:.2g}. Use a larger lambda.",
                ConvergenceWarning,
            )


def checked_lams(lams: Any) -> Floats:
    """A user's lambdas, in their own order."""
    try:
        values = np.array(lams, float, ndmin=1)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.ndim != 1 or not len(values) or not (np.isfinite(values) & (values >= 0)).all():
        raise ArcsurvError(f"lams must be one or more finite numbers of at least 0, not {lams!r}.")
    return values
