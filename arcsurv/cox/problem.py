"""One penalised problem: its loss and gradient at many coefficient vectors at once."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.cox.covariates import Covariates
from arcsurv.cox.penalties import PenaltyWeights
from arcsurv.likelihood import PartialLikelihood
from arcsurv.riskset import RiskSets


class Points(NamedTuple):
    """Coefficient vectors, one a row, and what is known there. The loss is -loglik / W."""

    lams: Floats  # the lambda that each was meant for
    betas: Floats
    losses: Floats
    gradients: Floats  # of the loss
    pulls: Floats  # of the quadratic penalty, at lambda = 1

    def rows(self, which: Any) -> "Points":
        """Some of the points."""
        return Points(*(field[which] for field in self))

    def columns(self, which: Ints) -> "Points":
        """The points on some columns, which hold all their non-zero coefficients."""
        lams, betas, losses, gradients, pulls = self
        betas, gradients, pulls = (table.take(which, axis=1) for table in (betas, gradients, pulls))
        return Points(lams, betas, losses, gradients, pulls)


@dataclass(frozen=True)
class Problem:
    """Minimise -loglik / W + lambda x penalty, W being the sum of the weights."""

    sets: RiskSets
    offset: Floats
    covariates: Covariates
    penalty: PenaltyWeights

    @cached_property
    def total_weight(self) -> float:
        """W."""
        return float(self.sets.weights.sum())

    def take(self, columns: Ints) -> "Problem":
        """The problem on a working set of columns."""
        covariates, penalty = self.covariates.take(columns), self.penalty.take(columns)
        return replace(self, covariates=covariates, penalty=penalty)

    def likelihood(self, beta: Floats) -> PartialLikelihood:
        """The likelihood at one coefficient vector."""
        return PartialLikelihood(self.sets, self.covariates.X @ beta + self.offset)

    def slopes(self, betas: Floats) -> tuple[Floats, Floats]:
        """The log-likelihood at each row of `betas`, and minus its derivative by eta."""
        slopes = self.covariates.predictors(betas)
        logliks = self.sets.flow.evaluate(slopes, self.offset, betas @ self.covariates.mean)[0]
        if np.isnan(logliks @ logliks):
            for lane in np.flatnonzero(np.isnan(logliks)):
                careful = self.likelihood(betas[lane])
                logliks[lane], slopes[lane] = careful.loglik, careful.slope
        return logliks, slopes

    def scores(self, betas: Floats, X: Any) -> tuple[Floats, Floats]:
        """Minus the log-likelihood's derivative by the columns of `X`, after the likelihood."""
        if len(betas) > self.lanes_at_once:
            parts = [self.scores(part, X) for part in self.batches(betas)]
            return np.concatenate([p[0] for p in parts]), np.concatenate([p[1] for p in parts])
        logliks, slopes = self.slopes(betas)
        return logliks, np.ascontiguousarray(slopes @ X)

    def logliks(self, betas: Floats) -> Floats:
        """The log-likelihood at each row of `betas`."""
        return np.concatenate([self.slopes(part)[0] for part in self.batches(betas)])

    def batches(self, betas: Floats) -> list[Floats]:
        """`betas` in parts whose linear predictors take little memory beside the design."""
        return np.array_split(betas, -(-len(betas) // self.lanes_at_once))

    @cached_property
    def lanes_at_once(self) -> int:
        """How many linear predictors may be held at once."""
        X = self.covariates.X
        return max(max(X.size // 4, 2**19) // X.shape[0], 2)

    def points(self, lams: Floats, betas: Floats, working: "Problem", part: Floats) -> Points:
        """The points `betas`, whose non-zero columns are those of `working`, and are `part`."""
        logliks, gradients = working.scores(part, self.covariates.X)
        gradients /= self.total_weight
        return Points(lams, betas, -logliks / self.total_weight, gradients, self.penalty.pull(betas))
