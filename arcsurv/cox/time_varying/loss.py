"""The likelihood with tt() terms, in the form that the solver takes.

The solver knows a loss of X @ beta, one number a row, and with tt() a row has a number for each
time. So it is given a stand-in for X, which has the covariance of the columns over rows and event
times, and from whose product with beta the loss reads beta back. Every penalty then standardises
as it would on the expanded table, and the loss keeps the real rows for cross-validation.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from arcsurv.arrays import Bools, Floats, Reals
from arcsurv.cox.time_varying.likelihood import TimeVaryingLikelihood
from arcsurv.exceptions import ArcsurvError
from arcsurv.solver.loss import Derivatives, Loss

_NO_VARIANCE = 1e-12  # of a combination of standardised columns


@dataclass(frozen=True, eq=False)
class StandIn:
    """The matrix `X`, and its `inverse`: ``inverse @ (X @ beta + constant)`` acts as beta does."""

    X: Floats
    inverse: Floats
    shares: Floats  # of the rows in the total weight

    @classmethod
    def of(cls, likelihood: TimeVaryingLikelihood) -> "StandIn":
        """The stand-in for a likelihood whose `x` is centred."""
        sets, x = likelihood.sets, likelihood.x
        (n, p), shares = x.shape, sets.weights / sets.weights.sum()
        if n <= p:
            raise ArcsurvError(f"With tt(), {p:,} columns need more than {n:,} rows. Use fewer.")
        g = likelihood.frame.design.multipliers(sets.time)
        x = x * (np.ptp(x, axis=0) > 0)
        covariance = (x.T * shares) @ x * ((g.T * sets.dead_weight) @ g / sets.dead_weight.sum())
        scale = np.sqrt(covariance.diagonal())
        unit = np.where(scale > 0, scale, 1)
        variances, directions = np.linalg.eigh(covariance / np.outer(unit, unit))
        kept = variances > _NO_VARIANCE
        directions, spreads = directions[:, kept].T * (scale > 0), np.sqrt(variances[kept, None])

        noise = np.random.default_rng(0).uniform(-1, 1, (n, kept.sum()))
        noise -= shares @ noise
        white = noise @ np.linalg.inv(np.linalg.cholesky((noise.T * shares) @ noise)).T
        root = spreads * directions * scale
        return cls(white @ root, (directions / spreads / unit).T @ (white.T * shares), shares)


class TimeVaryingLoss(Loss):
    """Minus the log partial likelihood, as a function of the stand-in's linear predictor."""

    def __init__(
        self, likelihood: TimeVaryingLikelihood, stand_in: StandIn, centre: Floats
    ) -> None:
        self.likelihood, self.stand_in, self._centre = likelihood, stand_in, centre
        self.weights, self.event = likelihood.sets.weights, likelihood.sets.event

    def at(self, eta: Floats) -> "TimeVaryingDerivatives":
        """The likelihood and its derivatives."""
        beta = self.stand_in.inverse @ eta
        return TimeVaryingDerivatives(self.stand_in, *self.likelihood.derivatives(beta, True))

    def only(self, kept: Bools) -> "TimeVaryingLoss":
        """The loss of the `kept` rows."""
        loss = TimeVaryingLoss(self.on_rows(kept), self.stand_in, self._centre)
        loss.weights, loss.event = self.weights * kept, self.event & kept
        return loss

    def on_rows(self, rows: Bools) -> TimeVaryingLikelihood:
        """The likelihood of some rows."""
        whole = self.likelihood
        return TimeVaryingLikelihood.of(whole.frame.take(rows), whole.sets.efron, self._centre)

    def evaluate(self, etas: Reals, offset: Floats) -> Floats:
        """As `Loss.evaluate`, without the information."""
        logliks, inverse = np.empty(len(etas)), self.stand_in.inverse
        for row, eta in enumerate(etas):
            logliks[row], score, _ = self.likelihood.derivatives(inverse @ (eta + offset), False)
            etas[row] = -score @ inverse
        return logliks

    @property
    def saturated(self) -> float:
        """As for any Cox model."""
        dead_weight = self.likelihood.sets.dead_weight
        return float(-dead_weight @ np.log(dead_weight))

    @property
    def informative(self) -> Bools:
        """Beta is read from every row of the stand-in."""
        return np.ones(len(self.weights), np.bool_)


class TimeVaryingDerivatives(Derivatives):
    """`score` and `hessian` are by the coefficients; the rest is by the stand-in's predictor."""

    def __init__(self, stand_in: StandIn, loglik: float, score: Floats, hessian: Floats) -> None:
        self.loglik, self.score, self.hessian, self._stand_in = loglik, score, hessian, stand_in
        self.gradient = -score @ stand_in.inverse

    @cached_property
    def diagonal(self) -> Floats:  # type: ignore[override]
        """The largest curvature in any direction, shared among the rows by their weights."""
        inverse, shares = self._stand_in.inverse, self._stand_in.shares
        largest = abs(np.linalg.eigvals(self.hessian @ (inverse / shares) @ inverse.T)).max()
        return largest * shares

    def hessian_times(self, vectors: Floats) -> Floats:
        """The Hessian by the stand-in's predictor, times each column of `vectors`."""
        inverse = self._stand_in.inverse
        return inverse.T @ (self.hessian @ (inverse @ vectors))
