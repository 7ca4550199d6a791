"""The coefficients along a list of lambdas."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Bools, Floats
from arcsurv.cox.job import Job
from arcsurv.parallel import progress_bar
from arcsurv.solver.solver import Solver

if TYPE_CHECKING:
    from arcsurv.cox.model import RegCoxModel
    from arcsurv.cox.results import CoxResults


class CoxPath:
    """The solutions of a penalised Cox model, one for each lambda.

    Attributes
    ----------
    lams : array
    params : DataFrame
        One row a lambda, on the data's scale.
    kkt : array
        Each lambda's largest violation of the optimality conditions, on standardised columns.
    converged : array of bool
    """

    def __init__(
        self, model: "RegCoxModel", job: Job, solver: Solver, lams: Floats, progress: bool | None
    ) -> None:
        self.model, self.lams = model, lams
        self._options = {
            name: getattr(job, name) for name in ("penalty", "standardize", "curvature", "tol")
        }
        positive = lams > 0
        rising, place = np.unique(lams[positive], return_inverse=True)
        with progress_bar(len(rising), "path", progress) as bar:
            betas, _, kkt = solver.solve(rising[::-1].copy(), bar.update)
        betas /= job.covariates.unit
        self._betas, self.kkt = betas, kkt
        if not np.array_equal(lams, rising[::-1]):
            self._betas, self.kkt = np.empty((len(lams), betas.shape[1])), np.empty(len(lams))
            self._betas[positive], self.kkt[positive] = betas[::-1][place], kkt[::-1][place]
        if not positive.all():
            unpenalised = job.estimate(0)
            self._betas[~positive], self.kkt[~positive] = unpenalised.beta, unpenalised.kkt
        self.converged: Bools = self.kkt <= job.tol
        job.warn_of(solver.unbounded, lams[~self.converged], self.kkt.max())

    def __repr__(self) -> str:
        span = f"{len(self.lams)} lambdas from {self.lams[0]:.3g} to {self.lams[-1]:.3g}"
        return f"<CoxPath: {self._options['penalty']}, {span}>"

    @cached_property
    def params(self) -> pd.DataFrame:
        """The coefficients, one row a lambda."""
        index = pd.Index(self.lams, name="lam")
        return pd.DataFrame(self._betas, index, self.model.exog_names, copy=False)

    def at(self, lam: float) -> "CoxResults":
        """Full results at `lam`, which need not be on the path: it is solved, not interpolated."""
        return self.model.fit(lam=lam, **self._options)

    def plot(self, ax: Any = None) -> Any:
        """Draw the standardised coefficients against lambda."""
        from arcsurv.plotting.path import plot_path

        covariates = self.model.covariates
        return plot_path(self.params * (covariates.scale * covariates.unit), ax)
