"""A Cox model's folds, results and limits, where the design stays on Dask's workers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import pandas as pd
from scipy import sparse

from arcsurv.arrays import Floats, Ints, Matrix
from arcsurv.cox.results import CoxResults
from arcsurv.distributed.folds import Folds
from arcsurv.distributed.matrix import DaskMatrix
from arcsurv.effects.variables import Variables
from arcsurv.frame import Frame
from arcsurv.linalg.remote import RemoteArray, refuse_remote
from arcsurv.parallel import Answer, Task
from arcsurv.penalties import KernelElasticNet
from arcsurv.penalties.choices import as_penalty
from arcsurv.regression.job import Job

if TYPE_CHECKING:
    from arcsurv.risk.likelihood import PartialLikelihood
    from arcsurv.solver.loss import Derivatives
    from arcsurv.solver.penalty import PenaltyFactory


@dataclass(frozen=True, eq=False)
class DaskJob(Job):
    """A job whose folds use all the workers, whatever `n_jobs` is."""

    def on_folds(
        self,
        fit: Callable[[Job, Task], Answer],
        folds: Sequence[Task],
        active: int,
        n_jobs: int,
        advance: Callable[[], object],
    ) -> list[Answer]:
        """As `Job.on_folds`."""
        own = {field.name: getattr(self, field.name) for field in fields(Job)}
        own |= {"frame": without_design(self.frame), "covariates": None}
        return self._folds.run(partial(_fit_on, fit, own), folds, active, advance)

    @cached_property
    def _folds(self) -> Folds:
        return Folds(self.covariates)  # type: ignore[arg-type]


def without_design(frame: Frame) -> Frame:
    """The frame's outcomes and weights, which are all that a worker is sent of it."""
    return replace(frame, X=None, table=None)


def _fit_on(
    fit: Callable[[Job, Task], Answer], job: dict[str, Any], covariates: Any, fold: Task
) -> Answer:
    return fit(Job(**job | {"covariates": covariates}), fold)


def _refused(name: str) -> Callable[..., Any]:
    def method(*args: Any, **options: Any) -> NoReturn:
        refuse_remote(f"{name}()")

    method.__doc__ = "Refused: this needs the design in memory."
    return method


class DaskCoxResults(CoxResults):
    """`CoxResults` whose sums over the design are taken on the workers."""

    bootstrap, debiased, validate = map(_refused, ["bootstrap", "debiased", "validate"])
    influence, plot_residuals, test_ph = map(_refused, ["influence", "plot_residuals", "test_ph"])
    marginal_curves, report, subgroups = map(_refused, ["marginal_curves", "report", "subgroups"])

    def described(self) -> Variables:
        """The variables, which are read from a Dask DataFrame one at a time."""
        if self.variables is None:
            refuse_remote("effects(), like all that needs the quartiles of an array's columns,")
        return self.variables

    @cached_property
    def variables(self) -> Variables | None:
        """Their levels or quartiles in the fitted rows, if these came from a DataFrame."""
        return None if self.model.frame.table is None else super().variables

    def _state(self, **instead: Any) -> dict[str, Any]:
        # To describe the variables only for the file would read the table once for each.
        return super()._state(**{"variables": vars(self).get("variables")} | instead)

    @property
    def _design(self) -> DaskMatrix:
        return self.model.covariates  # type: ignore[return-value]

    @cached_property
    def center(self) -> Floats:
        """The mean row."""
        frame = self.model.frame
        return self._design.mean if self._design.X is frame.X else frame.X.moments(frame.weights)[0]

    def centred(self, columns: Ints, X: Matrix = None) -> Floats:
        """Some columns less their means: any of rows in memory, or a few of the fitted rows."""
        if X is not None and not isinstance(X, RemoteArray):
            return super().centred(columns, X)
        if X is not None:
            refuse_remote("The confidence limits of curves")
        part = self._design.on_workers(columns)
        return np.subtract(part.to_memory(), part.mean, order="C") * part.unit

    def by_blocks(self, function: Callable[[Floats], Floats], columns: Ints) -> NoReturn:
        """Refused, since it would bring every column to the client in turn."""
        refuse_remote("The confidence limits of curves, like all that needs a table of residuals,")

    def residuals(self, kind: str = "martingale") -> pd.Series | pd.DataFrame:
        """The "martingale" or "deviance" residuals. The other kinds are as large as the design."""
        if kind in ("score", "dfbeta", "schoenfeld", "scaled_schoenfeld"):
            refuse_remote(f"residuals({kind!r})")
        return super().residuals(kind)

    def information_of(self, likelihood: Derivatives, columns: Ints, **options: Any) -> Floats:
        """Minus the Hessian of a log-likelihood on some columns."""
        unit = self._design.unit[columns]
        return unit[:, None] * self._design.hessian(likelihood, columns) * unit

    def score_of(self, likelihood: Derivatives, columns: Ints) -> Floats:
        """The gradient of a log-likelihood on some columns."""
        part, gradient = self._design.on_workers(columns), likelihood.gradient
        return (gradient.sum() * part.mean - part.transposed_times(gradient[None])[0]) * part.unit

    def row_gram(self, columns: Ints, scale: Floats) -> Floats:
        """Z Z' for the centred columns Z, each divided by its `scale`."""
        part = self._design.on_workers(columns)
        return part.row_gram(scale / part.unit)

    def score_variance_of(self, likelihood: PartialLikelihood) -> Floats:
        """The middle of the sandwich, for the score of this likelihood."""
        if self.custom_score_variance is not None:
            refuse_remote("adjusted()")
        part, summing = self._design.on_workers(self.active), self.cluster_sums
        variance = part.squared(partial(_cluster_scores, likelihood, summing), summing.shape[0])
        return part.unit[:, None] * variance * part.unit

    @cached_property
    def sandwich(self) -> Floats:
        """The robust covariance."""
        return self.bread @ self.score_variance_of(self.likelihood) @ self.bread


def _cluster_scores(likelihood: PartialLikelihood, summing: sparse.csr_array, x: Floats) -> Floats:
    return summing @ likelihood.score_residuals(x)


def check_runs_on_dask(penalty: str | PenaltyFactory, curvature: str) -> None:
    """Refuse a fit whose steps would need the whole design in memory."""
    if isinstance(as_penalty(penalty), KernelElasticNet):
        refuse_remote("KernelElasticNet, whose kernel crosses whole columns,")
    if curvature == "global":
        refuse_remote("curvature='global'")
