"""Cox's partial likelihood as a loss for the solver."""

import numpy as np

from arcsurv.arrays import Bools, Floats, Reals
from arcsurv.risk.likelihood import PartialLikelihood
from arcsurv.risk.riskset import RiskSets
from arcsurv.solver.loss import Loss


class CoxLoss(Loss):
    """Minus the log partial likelihood (Cox, 1972, JRSS B 34, 187-220) on some risk sets."""

    curvature_growth = 1

    def __init__(self, sets: RiskSets) -> None:
        self.sets, self.weights, self.event = sets, sets.weights, sets.event
        # Each eta is measured from that of a row at risk, so that exp does not overflow.
        self._reference = int(sets.event.argmax())

    def at(self, eta: Floats) -> PartialLikelihood:
        """The partial likelihood with its derivatives and residuals."""
        return PartialLikelihood(self.sets, eta)

    def only(self, kept: Bools) -> "CoxLoss":
        """The loss of the `kept` rows."""
        return CoxLoss(self.sets.only(kept))

    def evaluate(self, etas: Reals, offset: Floats) -> Floats:
        """As `Loss.evaluate`, in one compiled loop; only extreme risks need `at`."""
        safe, logliks, _, _ = self.sets.sums.evaluate(etas, offset, self._reference)
        for row in () if safe else np.flatnonzero(np.isnan(logliks)):
            likelihood = self.at(etas[row] + offset)
            logliks[row], etas[row] = likelihood.loglik, likelihood.gradient
        return logliks

    @property
    def saturated(self) -> float:
        """As glmnet defines it."""
        return float(-self.sets.dead_weight @ np.log(self.sets.dead_weight))

    @property
    def informative(self) -> Bools:
        """The rows that are at risk at some event time."""
        return self.sets.last > self.sets.first

    def curvature_bound(self, x: Floats) -> float:
        """Eq 6 of the ARC paper: a quarter of the squared range of `x` in each event's risk set."""
        sets = self.sets
        highest, minus_lowest = (sets.sums.tree(sets, sign * x)[2][: len(sets)] for sign in (1, -1))
        return float(sets.dead_weight @ (highest + minus_lowest) ** 2 / 4)
