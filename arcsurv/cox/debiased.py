"""The de-biased estimate: one Newton step on the unpenalised likelihood from the penalised fit."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from arcsurv.arrays import Floats
from arcsurv.cox.summary import note_on_aliased, wald_tables
from arcsurv.exceptions import ArcsurvError
from arcsurv.inference.chisquare import inverse
from arcsurv.inference.wald import WaldInference
from arcsurv.solver.newton import independent
from arcsurv.tables import Summary

if TYPE_CHECKING:
    from arcsurv.cox.results import CoxResults

FEWEST_EVENTS_A_COLUMN = 3


class Debiased(WaldInference):
    """b + inverse(information) score on all columns, those shrunk to zero too.

    It has `params`, `bse`, `pvalues`, `conf_int()`, `wald_test()`, `tidy()`, `plot()` and
    `summary()`, as an unpenalised fit has. The covariance is the sandwich where the fit's would be.

    Examples
    --------
    >>> from arcsurv import RegCoxModel, datasets
    >>> model = RegCoxModel.from_formula("Surv(time, status) ~ age + sex", datasets.load_lung())
    >>> model.fit("lasso", lam=0.1).debiased().params.round(2).tolist()
    [0.02, -0.5]
    """

    def __init__(self, fit: "CoxResults") -> None:
        self._fit, self.design, self.nobs, self.n_events = fit, fit.design, fit.nobs, fit.n_events
        covariates = fit.model.covariates
        columns = np.flatnonzero(~covariates.constant)
        if fit.penalty and self.n_events < FEWEST_EVENTS_A_COLUMN * len(columns):
            raise ArcsurvError(
                f"{self.n_events:,} events are too few to de-bias {len(columns):,} columns: the "
                f"intervals need at least {FEWEST_EVENTS_A_COLUMN} events a column. Use "
                "bootstrap(), or fewer columns, chosen without looking at the outcome."
            )
        information = fit.information_of(fit.likelihood, columns)
        score = fit.by_blocks(fit.likelihood.score, columns)
        variance = (covariates.scale * covariates.unit)[columns] ** 2
        kept = independent(information, fit.model.risk_sets.dead_weight.sum() * variance)
        self.active, self.beta = columns[kept], np.zeros(len(fit.beta))
        self.aliased = np.setdiff1d(np.arange(len(fit.beta)), self.active)
        self._bread = inverse(information[np.ix_(kept, kept)])
        # A penalty shares an effect among aliased columns: those that stay take over the rest.
        start = fit.beta[columns]
        handed_over = information[np.ix_(kept, ~kept)] @ start[~kept]
        self.beta[self.active] = start[kept] + self._bread @ (score[kept] + handed_over)

    @property
    def model(self) -> Any:
        """The model that was fitted."""
        return self._fit.model

    def covariance(self, robust: bool | None = None) -> Floats:
        """The covariance on the columns that are not aliased."""
        return self._sandwich if (self._fit.robust if robust is None else robust) else self._bread

    @cached_property
    def _sandwich(self) -> Floats:
        middle = self._fit.score_variance(self._fit.likelihood, self.active)
        return self._bread @ middle @ self._bread

    def summary(self, alpha: float = 0.05) -> Summary:
        """The estimates with their tests and intervals."""
        fit = self._fit
        notes = [*note_on_aliased(self), *fit.notes] if fit.penalty else fit.notes
        tables = wald_tables(self, fit.robust, alpha)
        return Summary("De-biased Cox model", fit.facts, tables, (), notes)

    def __repr__(self) -> str:
        return self.summary().as_text()
