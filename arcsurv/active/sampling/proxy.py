"""An error-prone outcome, known for every row, that guides the sampling and the weights."""

from functools import cached_property

import numpy as np

from arcsurv.active.sampling.incidence import STEADY_EVENTS, EventTimes, Incidence
from arcsurv.active.sampling.ridge import light_ridge
from arcsurv.arrays import Floats, Ints
from arcsurv.checks import check_size
from arcsurv.exceptions import ArcsurvError
from arcsurv.linalg.standardised import WIDEST, Standardised
from arcsurv.risk.likelihood import PartialLikelihood
from arcsurv.risk.riskset import RiskSets
from arcsurv.surv import Surv


class Proxy:
    """A Cox fit to the proxy outcome `y` of all N rows, made once. No label touches it."""

    def __init__(self, y: Surv, Z: Standardised, strata: Ints, offset: Floats, ties: str) -> None:
        if not y.event.any():
            raise ArcsurvError("The proxy outcome has no events. Check its status, or omit proxy=.")
        check_size(
            "The proxy's residuals", Z.n_rows, min(Z.n_columns, WIDEST), "Study fewer rows at once."
        )
        self.y, self._design, self._strata, self._offset, self._ties = y, Z, strata, offset, ties
        self._efron = ties == "efron"

    @cached_property
    def Z(self) -> Standardised:
        """The columns of the fit: of a wide design, those that bear most on the proxy."""
        if self._design.n_columns <= WIDEST:
            return self._design
        null = PartialLikelihood(self._sets, self._offset)
        return self._design.largest(self._design.column_sums(null.martingale, slice(None)))

    @property
    def eta(self) -> Floats:
        """The fit's linear predictor."""
        return self._fit[0]

    @property
    def martingale(self) -> Floats:
        """M*."""
        return self._fit[1]

    @property
    def scores(self) -> Floats:
        """U*, on the standardised columns."""
        return self._fit[2]

    @cached_property
    def chance(self) -> Floats:
        """pi: each row's chance, under the fit, of a proxy event."""
        n = len(self.y)
        baseline = EventTimes(
            self.y,
            np.ones(n),
            self.eta,
            np.arange(n),
            self._strata,
            efron=self._efron,
            fewest_events=STEADY_EVENTS,
        )
        return Incidence(baseline).chance

    def agreement(self, rows: Ints, y: Surv, weights: Floats) -> float:
        """r: the weighted correlation of the labels' martingale residuals with M*, or 0 if less.

        The residuals are taken at the proxy's linear predictor, so r, and the weights with it,
        are the same under any penalty.
        """
        if not y.event.any():
            return 0.0
        sets = RiskSets(y, self._strata[rows], weights, self._efron)
        own = PartialLikelihood(sets, self.eta[rows]).martingale
        (a, ab), (_, b) = np.cov(own, self.martingale[rows], aweights=weights, ddof=0)
        return float(np.clip(ab / np.sqrt(a * b), 0, 1)) if a * b > 0 else 0.0

    def auxiliaries(self, rows: Ints) -> tuple[Floats, Floats]:
        """(M*, U*) of some rows and their totals over all N, each with a mean square of 1."""
        totals, scale = self._sums
        return np.column_stack([self.martingale[rows], self.scores[rows]]) * scale, totals * scale

    @cached_property
    def _sets(self) -> RiskSets:
        return RiskSets(self.y, self._strata, None, self._efron)

    @cached_property
    def _fit(self) -> tuple[Floats, Floats, Floats]:
        Z = self.Z.dense()
        eta = (
            Z @ light_ridge(self.y, Z, self._strata, self._offset, None, self._ties) + self._offset
        )
        likelihood = PartialLikelihood(self._sets, eta)
        return eta, likelihood.martingale, likelihood.score_residuals(Z)

    @cached_property
    def _sums(self) -> tuple[Floats, Floats]:
        M, U = self.martingale, self.scores
        size = np.sqrt(np.append(M @ M, np.einsum("ij,ij->j", U, U)) / len(M))
        scale = np.divide(1, size, out=np.zeros_like(size), where=size > 1e-8)
        return np.append(M.sum(), U.sum(axis=0)), scale
