"""The two kinds of proxy, and the residuals that each predicts for rows without a label."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from arcsurv.active.sampling.incidence import STEADY_EVENTS, EventTimes, Incidence
from arcsurv.active.sampling.pilots import light_logistic, light_ridge
from arcsurv.arrays import Floats, Ints
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.linalg.in_memory import InMemoryMatrix
from arcsurv.risk.likelihood import PartialLikelihood
from arcsurv.risk.riskset import RiskSets
from arcsurv.surv import Surv


@dataclass(frozen=True, eq=False)
class Residuals:
    """What a proxy predicts for each of the N rows.

    Attributes
    ----------
    eta, chance : ndarray
        The log hazard ratio and the chance of seeing an event, given the covariates alone.
    martingale, scores : ndarray
        The martingale residuals M*, and the score residuals U* on standardised columns.
    """

    eta: Floats
    chance: Floats
    martingale: Floats
    scores: Floats


class OutcomeProxy:
    """An error-prone time and status. One Cox fit to all N rows gives its residuals."""

    def __init__(self, y: Surv, strata: Ints, offset: Floats, ties: str) -> None:
        self.y, self._strata, self._offset, self._ties = y, strata, offset, ties
        self._fitted: Residuals | None = None

    def null_residuals(self) -> Floats:
        """The residuals of a fit without covariates."""
        return PartialLikelihood(self._sets, self._offset).martingale

    def residuals(self, Z: InMemoryMatrix, rows: Ints, y: Surv, weights: Floats) -> Residuals:
        """The residuals on the columns `Z`. They do not depend on the labels."""
        self._fitted = self._fitted or self._fit(Z.standardised())
        return self._fitted

    @cached_property
    def _sets(self) -> RiskSets:
        return RiskSets(self.y, self._strata, None, self._ties == "efron")

    def _fit(self, Z: Floats) -> Residuals:
        y, strata, offset, N = self.y, self._strata, self._offset, len(Z)
        eta = Z @ light_ridge(y, Z, strata, offset, None, self._ties) + offset
        likelihood = PartialLikelihood(self._sets, eta)
        baseline = EventTimes(
            y, np.ones(N), eta, np.arange(N), strata, self._ties, fewest_events=STEADY_EVENTS
        )
        chance = Incidence(baseline).chance
        return Residuals(eta, chance, likelihood.martingale, likelihood.score_residuals(Z))


class ScoreProxy:
    """A score with no time, such as a classifier's. Only the order of its values counts.

    The labels turn it into a chance of an event, and M* is that chance less the one that the
    covariates alone would give.
    """

    def __init__(self, score: Floats) -> None:
        normal = ndtri(pd.Series(score).rank().to_numpy() / (len(score) + 1))
        self._score = (normal - normal.mean()) / normal.std()
        self._trend: Floats | None = None

    def null_residuals(self) -> Floats:
        """The residuals of a fit without covariates."""
        return self._score

    def residuals(self, Z: InMemoryMatrix, rows: Ints, y: Surv, weights: Floats) -> Residuals:
        """The residuals on the columns `Z`, given the labels `y` of `rows`."""
        values, ones = Z.standardised(), np.ones(Z.shape[0])
        if self._trend is None:
            covariance = Z.correlations + np.eye(Z.shape[1]) / Z.shape[0]
            trend = values @ np.linalg.solve(covariance, self._score @ values / Z.shape[0])
            self._trend = trend / (trend.std() or 1)
        # The labels set three coefficients only, so that no label moves its own row much.
        A = np.column_stack([ones, self._trend, self._score])
        likely = expit(A @ light_logistic(y.event, A[rows], weights / weights.mean()))
        start = A[:, :2] @ light_logistic(likely, A[:, :2], ones)
        columns = np.column_stack([ones, values])
        log_odds = start + columns @ light_logistic(likely, columns, ones, start)
        chance = expit(log_odds)
        values -= chance @ values / chance.sum()
        values *= (likely - chance)[:, None]
        eta = np.log(np.logaddexp(0, log_odds) + 1e-300)  # log(-log(1 - chance))
        return Residuals(eta, chance, likely - chance, values)


def check_proxy(proxy: Surv | Floats, name: str, index: pd.Index) -> None:
    """Refuse a proxy that is not known for every row of `index`, or that says nothing."""
    is_outcome = isinstance(proxy, Surv)
    missing = proxy.missing if isinstance(proxy, Surv) else ~np.isfinite(proxy)
    if missing.any():
        guess = "censoring at the last contact" if is_outcome else "the median score"
        raise ArcsurvError(
            f"{name} must be known for every row, but has missing values in rows "
            f"{first_few(index[missing])}. Fill them in: a rough guess, such as {guess}, will do."
        )
    if isinstance(proxy, Surv) and not proxy.event.any():
        raise ArcsurvError(f"{name} has no events. Check its status, or leave it out of proxy=.")
    if not isinstance(proxy, Surv) and np.ptp(proxy) == 0:
        raise ArcsurvError(f"{name} is {proxy[0]:g} in every row. Leave it out of proxy=.")
