"""The coefficients along a list of lambdas."""

from __future__ import annotations

from copy import deepcopy
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
import pandas as pd

from arcsurv.arrays import Bools, Floats
from arcsurv.inference.wald import INTERCEPT
from arcsurv.progress import clocked, progress_bar
from arcsurv.regression.copied import Copied
from arcsurv.regression.job import Job
from arcsurv.solver.solver import Solver

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from arcsurv.regression.model import RegressionModel
    from arcsurv.regression.results import RegressionResults

ResultsT = TypeVar("ResultsT", bound="RegressionResults[Any]")


class Path(Generic[ResultsT]):
    """The solutions of a penalised regression, each lambda's with its `kkt` and `converged`."""

    lams, kkt, converged = Copied[Floats](), Copied[Floats](), Copied[Bools]()

    def __init__(
        self,
        model: RegressionModel[ResultsT],
        job: Job,
        solver: Solver,
        lams: Floats,
        progress: bool | None,
    ) -> None:
        self.model, self.lams = model, lams
        self._options = {
            name: deepcopy(getattr(job, name))
            for name in ("penalty", "standardize", "curvature", "tol")
        }
        positive = lams > 0
        rising, place = np.unique(lams[positive], return_inverse=True)
        with progress_bar(len(rising), "path", progress) as bar:
            betas, _, kkt = solver.solve(rising[::-1].copy(), bar.update)
        betas /= job.covariates.unit
        self._betas, violations = betas, kkt
        if not np.array_equal(lams, rising[::-1]):
            self._betas, violations = np.empty((len(lams), betas.shape[1])), np.empty(len(lams))
            self._betas[positive], violations[positive] = betas[::-1][place], kkt[::-1][place]
        if not positive.all():
            unpenalised = job.estimate(0, with_information=False)
            self._betas[~positive], violations[~positive] = unpenalised.beta, unpenalised.kkt
        self.kkt, self.converged = violations, violations <= job.tol
        job.warn_of(solver.unbounded, lams[~self.converged], self.kkt.max())

    def __repr__(self) -> str:
        span = f"{len(self.lams)} lambdas from {self.lams[0]:.3g} to {self.lams[-1]:.3g}"
        return f"<{type(self).__name__}: {self._options['penalty']}, {span}>"

    @property
    @clocked
    def params(self) -> pd.DataFrame:
        """The coefficients on the data's scale, one row a lambda."""
        betas = np.array([beta for beta, _ in self._reported])
        if not self.lams.all():  # without a penalty, a column may be aliased
            betas[np.isnan(self._betas)] = np.nan
        table = pd.DataFrame(
            betas, pd.Index(self.lams, name="lam"), self.model.frame.design.names, copy=False
        )
        if INTERCEPT in self._reported[0][1]:
            table.insert(0, INTERCEPT, [ancillary[INTERCEPT] for _, ancillary in self._reported])
        return table

    @cached_property
    def _reported(self) -> list[tuple[Floats, dict[str, float]]]:
        known = self._betas if self.lams.all() else np.nan_to_num(self._betas)
        return list(map(self.model.reported, known))

    def at(self, lam: float) -> ResultsT:
        """Full results at `lam`, which need not be on the path: it is solved, not interpolated."""
        return self.model.fit(lam=lam, **self._options)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the standardised coefficients against lambda."""
        from arcsurv.plotting.path import plot_path

        covariates = self.model.covariates
        params = self.params[self.model.frame.design.names]
        return plot_path(params * (covariates.scale * covariates.unit), ax)
