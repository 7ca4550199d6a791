"""The de-biased estimate: one Newton step on the unpenalised likelihood from the penalised fit."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from arcsurv.arrays import Bools, Floats
from arcsurv.effects import Effects
from arcsurv.exceptions import ArcsurvError
from arcsurv.inference.chisquare import inverse
from arcsurv.linalg.square import matmul
from arcsurv.regression.summary import note_on_aliased, wald_tables
from arcsurv.solver.newton import independent
from arcsurv.tables import Summary

if TYPE_CHECKING:
    from arcsurv.frame import Frame
    from arcsurv.regression.model import RegressionModel
    from arcsurv.regression.results import RegressionResults

FEWEST_EVENTS_A_COLUMN = 3


class Debiased(Effects):
    """b + inverse(information) score on all columns, those shrunk to zero too.

    It has `params`, `bse`, `pvalues`, `conf_int()`, `wald_test()`, `tidy()`, `effects()`, `plot()`
    and `summary()`, as an unpenalised fit has. The covariance is robust where the fit's is.
    """

    def __init__(self, fit: RegressionResults[Any]) -> None:
        self._fit, self.design, self.nobs, self.n_events = fit, fit.design, fit.nobs, fit.n_events
        self.model: RegressionModel[Any] = fit.model
        self.title = f"De-biased {fit.name} model"
        self.ratio, covariates = fit.ratio, fit.model.covariates
        columns = np.flatnonzero(~covariates.constant)
        if fit.penalty and self.n_events < FEWEST_EVENTS_A_COLUMN * len(columns):
            raise ArcsurvError(
                f"{self.n_events:,} events are too few to de-bias {len(columns):,} columns: the "
                f"intervals need at least {FEWEST_EVENTS_A_COLUMN} events a column. Use "
                "bootstrap(), or fewer columns, chosen without looking at the outcome."
            )
        information, score = fit.information_on(columns), fit.score_on(columns)
        loss, k = fit.model.loss, len(columns)
        variance = (covariates.scale * covariates.unit)[columns] ** 2
        own = fit.information_of(fit.likelihood, columns) if fit.ancillary else information
        kept = np.ones(len(score), bool)
        kept[:k] = independent(own, loss.weights[loss.event].sum() * variance)
        self.active = columns[kept[:k]]
        self.aliased = np.setdiff1d(np.arange(len(fit.beta)), self.active)
        self._bread = inverse(information[np.ix_(kept, kept)])
        # A penalty shares an effect among aliased columns: those that stay take over the rest.
        start = np.append(fit.beta[columns], list(fit.ancillary.values()))
        handed_over = information[np.ix_(kept, ~kept)] @ start[~kept]
        estimates = start[kept] + self._bread @ (score[kept] + handed_over)
        self.beta = np.zeros(len(fit.beta))
        self.beta[self.active], others = np.split(estimates, [len(self.active)])
        self.ancillary = dict(zip(fit.ancillary, others.tolist()))

    def refitted(self, change: Callable[[Frame], Frame], kept: Bools) -> Effects:
        """The unpenalised fit, of which this estimate is the first step, with other columns."""
        return self._fit.refitted(change, kept)

    def covariance(self, robust: bool | None = None) -> Floats:
        """The covariance on the columns that are not aliased."""
        if not (self._fit.robust if robust is None else robust):
            return self._bread
        self._fit.refuse_few_clusters(len(self._bread))
        return self._sandwich

    @cached_property
    def _sandwich(self) -> Floats:
        middle = self._fit.score_variance(self._fit.score_residuals_on(self.active))
        return matmul(self._bread, middle, self._bread)

    def summary(self, alpha: float = 0.05) -> Summary:
        """The estimates with their tests and intervals."""
        fit = self._fit
        notes = [*note_on_aliased(self), *fit.notes] if fit.penalty else fit.notes
        tables = wald_tables(self, fit.robust, alpha)
        return Summary(self.title, fit.facts, tables, (), notes)

    def __repr__(self) -> str:
        return self.summary().as_text()
