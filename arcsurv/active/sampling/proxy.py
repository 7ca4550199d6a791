"""Error-prone signs of the outcome, known for every row, that guide sampling and weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from arcsurv.active.sampling.columns import WIDEST, largest
from arcsurv.active.sampling.proxy_kinds import OutcomeProxy, Residuals, ScoreProxy
from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.checks import check_size
from arcsurv.linalg.in_memory import InMemoryMatrix
from arcsurv.risk.likelihood import PartialLikelihood
from arcsurv.risk.riskset import RiskSets
from arcsurv.surv import Surv

_STANDARD_ERRORS = 3  # by which the agreement must pass 0 for a proxy to guide the sampling


@dataclass(frozen=True, eq=False)
class Proxy(Residuals):
    """A study's proxies, combined as the labels so far suggest.

    Attributes
    ----------
    y : Surv or None
        The first proxy that is an outcome; None if all are scores.
    Z : InMemoryMatrix
        The columns of `scores`.
    shares : ndarray
        Each proxy's share of the residuals. `eta` and `chance` are those of the best one.
    disagreement : ndarray
        The variance of the proxies' M* in each row, weighted by their shares.
    agreement : float
        r: the weighted correlation of M* with the labels' martingale residuals, or 0 if negative.
    n_labels : int
        How many labels r rests on.
    """

    y: Surv | None
    Z: InMemoryMatrix
    shares: Floats
    disagreement: Floats
    agreement: float
    n_labels: int

    @property
    def guides(self) -> bool:
        """Whether the agreement is more than chance, so that the sampler can follow it."""
        return self.n_labels * self.agreement**2 > _STANDARD_ERRORS**2

    @property
    def explained(self) -> float:
        """r^2 less the cost of estimating a tilt for each column. Raking pays if it is above 0."""
        return self.agreement**2 - (self.Z.shape[1] + 1) / self.n_labels

    def auxiliaries(self, rows: Ints, cohort: Bools) -> tuple[Floats, Floats]:
        """(M*, U*) of some rows and their totals over `cohort`, each with a mean square of 1."""
        M, U = self.martingale, self.scores
        size = np.sqrt(np.append(M @ M, np.einsum("ij,ij->j", U, U)) / len(M))
        scale = np.divide(1, size, out=np.zeros_like(size), where=size > 1e-8)
        totals = np.append(cohort @ M, cohort @ U)
        return np.column_stack([M[rows], U[rows]]) * scale, totals * scale


class Proxies:
    """Outcomes, and scores with no time, each `given` for all N rows."""

    def __init__(
        self,
        given: Sequence[Surv | Floats],
        Z: InMemoryMatrix,
        strata: Ints,
        offset: Floats,
        ties: str,
    ) -> None:
        columns = len(given) * min(Z.shape[1], WIDEST)
        check_size("The proxies' residuals", Z.shape[0], columns, "Study fewer rows at once.")
        self._design, self._strata, self._efron = Z, strata, ties == "efron"
        self._y = next((one for one in given if isinstance(one, Surv)), None)
        self._members = [
            OutcomeProxy(one, strata, offset, ties) if isinstance(one, Surv) else ScoreProxy(one)
            for one in given
        ]

    def __len__(self) -> int:
        return len(self._members)

    @cached_property
    def Z(self) -> InMemoryMatrix:
        """The columns of the fits: of a wide design, those most related to some proxy."""
        if self._design.shape[1] <= WIDEST:
            return self._design
        nulls = (member.null_residuals() for member in self._members)
        sizes = [self._design.correlate(M / (M.std() or 1)) for M in nulls]
        return largest(self._design, np.abs(sizes).max(axis=0))

    def combine(self, rows: Ints, y: Surv, weights: Floats) -> Proxy:
        """The mixture of the proxies' residuals that best predicts those of the labels `y`.

        The labels' residuals are taken at a proxy's linear predictor, so the mixture, and the
        weights with it, are the same under any model and penalty.
        """
        each = [member.residuals(self.Z, rows, y, weights) for member in self._members]
        sets = RiskSets(y, self._strata[rows], weights, self._efron)
        own = [PartialLikelihood(sets, one.eta[rows]).martingale for one in each]
        alone = [_correlation(M, one.martingale[rows], weights) for M, one in zip(own, each)]
        best = int(np.argmax(alone))
        lead, shares = each[best], np.eye(len(each))[best]
        M, U = lead.martingale, lead.scores
        if len(each) > 1 and alone[best] > 0:
            shares = _shares(own[best], [one.martingale[rows] for one in each], weights)
            M = np.asarray(sum(share * one.martingale for share, one in zip(shares, each)))
            U = np.asarray(sum(share * one.scores for share, one in zip(shares, each)))
        spread = shares @ np.array([(one.martingale - M) ** 2 for one in each])
        r = _correlation(own[best], M[rows], weights)
        return Proxy(lead.eta, lead.chance, M, U, self._y, self.Z, shares, spread, r, len(rows))


def _correlation(a: Floats, b: Floats, weights: Floats) -> float:
    (aa, ab), (_, bb) = np.cov(a, b, aweights=weights, ddof=0)
    return float(np.clip(ab / np.sqrt(aa * bb), 0, 1)) if aa * bb > 0 else 0.0


def _shares(response: Floats, predictors: list[Floats], weights: Floats) -> Floats:
    """The slopes of a weighted least-squares fit, none below 0, scaled to sum to 1."""
    from scipy.optimize import nnls

    table = np.column_stack([response, *predictors])
    table = (table - np.average(table, 0, weights)) * np.sqrt(weights / weights.sum())[:, None]
    slopes = nnls(table[:, 1:], table[:, 0])[0]
    return slopes / (slopes.sum() or 1)
