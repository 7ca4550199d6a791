"""The penalised Cox model."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from arcsurv.checks import check_choice
from arcsurv.cox.on_dask import DaskCoxResults, DaskJob, check_runs_on_dask, without_design
from arcsurv.cox.path import CoxPath
from arcsurv.cox.results import CoxResults
from arcsurv.cox.time_varying.model import WithTimeEffects
from arcsurv.distributed.matrix import DaskMatrix
from arcsurv.frame import Frame
from arcsurv.linalg.remote import RemoteArray
from arcsurv.regression import RegressionModel
from arcsurv.regression.job import Job
from arcsurv.risk.cox import CoxLoss
from arcsurv.risk.riskset import TIES, RiskSets
from arcsurv.solver.penalty import PenaltyFactory


class RegCoxModel(RegressionModel[CoxResults]):
    """Cox's proportional-hazards model, with or without a penalty.

    Parameters
    ----------
    y : Surv
        The outcome.
    X : array, DataFrame or scipy.sparse matrix
        The covariates, one row a subject. A Dask array or DataFrame stays on its workers.
    strata, offset, weights, cluster : array-like, optional
        One value a row.
    ties : {"efron", "breslow"}
        The rule for tied event times.
    missing : {"drop", "raise"}
        What to do with rows that have a missing value.

    Examples
    --------
    >>> from arcsurv import RegCoxModel, datasets
    >>> model = RegCoxModel.from_formula("Surv(time, status) ~ age + sex", datasets.load_lung())
    >>> model.fit(lam=0).params.round(6).tolist()
    [0.017045, -0.513219]
    """

    results_class, path_class = CoxResults, CoxPath
    takes_dask = takes_copies = True
    penalised_by_default = True

    @classmethod
    def from_frame(cls, frame: Frame, **settings: Any) -> Self:
        """Build the model on rows that are already checked."""
        if frame.untimed is not None and cls is RegCoxModel:
            return cast(Self, TimeVaryingCoxModel.from_frame(frame, **settings))
        return super().from_frame(frame, **settings)

    def configure(self, ties: str = "efron", **unknown: Any) -> None:
        """Keep the rule for ties."""
        super().configure(**unknown)
        self.ties = check_choice("ties", ties, TIES)
        if isinstance(self.frame.X, RemoteArray):
            self.results_class, self.matrix_class = DaskCoxResults, DaskMatrix
            self.covariates  # noqa: B018  (reads every block, so that a fault is found at once)

    def _job(
        self, penalty: str | PenaltyFactory, standardize: bool, curvature: str, tol: float
    ) -> Job:
        job = super()._job(penalty, standardize, curvature, tol)
        if self.matrix_class is not DaskMatrix:
            return job
        check_runs_on_dask(penalty, curvature)
        # A worker can be sent this model, which scores rows but holds no design.
        scorer = self.from_frame(without_design(self.frame), **self.settings)
        return replace(DaskJob(**vars(job)), concordance=scorer.held_out_concordance)

    @cached_property
    def risk_sets(self) -> RiskSets:
        """Who is at risk at each event time."""
        frame = self.frame
        return RiskSets(frame.y, frame.strata, frame.weights, self.ties == "efron", frame.copies)

    @cached_property
    def loss(self) -> CoxLoss:
        """Minus the log partial likelihood."""
        return CoxLoss(self.risk_sets)

    def absorbs(self, values: np.ndarray) -> bool:
        """Whether the rows of each risk set all have one value, as of a period of follow-up."""
        first, last = self.risk_sets.first, self.risk_sets.last
        rows = np.flatnonzero(last > first)
        rows = rows[first[rows].argsort()]
        meets_earlier = first[rows[1:]] < np.maximum.accumulate(last[rows])[:-1]
        return not np.diff(pd.factorize(values[rows])[0])[meets_earlier].any()


class TimeVaryingCoxModel(WithTimeEffects, RegCoxModel):  # type: ignore[misc]
    """What `RegCoxModel.from_formula` gives for a formula with tt() terms."""
