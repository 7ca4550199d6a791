"""One penalised problem: its loss and gradient at many coefficient vectors at once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.cox.covariates import Covariates
from arcsurv.cox.penalties import PenaltyWeights
from arcsurv.cox.products import times, transposed_times
from arcsurv.likelihood import PartialLikelihood
from arcsurv.riskset import RiskSets


class Points(NamedTuple):
    """Coefficient vectors, one a row, and what is known there."""

    lams: Floats
    betas: Floats
    logliks: Floats
    gradients: Floats  # of the objective without its l1 part

    def rows(self, which: Any) -> "Points":
        """Some of the points."""
        return Points(*(field[which] for field in self))

    def columns(self, which: Ints) -> "Points":
        """The points on some columns, which hold all their non-zero coefficients."""
        lams, betas, logliks, gradients = self
        return Points(lams, betas.take(which, axis=1), logliks, gradients.take(which, axis=1))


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
        whole = len(columns) == len(self.penalty.l1)
        if whole and self.penalty.coupling is None:
            return self
        covariates = self.covariates if whole else self.covariates.take(columns)
        return Problem(self.sets, self.offset, covariates, self.penalty.take(columns))

    def likelihood(self, beta: Floats) -> PartialLikelihood:
        """The likelihood at one coefficient vector."""
        eta = self.covariates.X @ beta + self.offset if beta.any() else self.offset
        return PartialLikelihood(self.sets, eta)

    def slopes(self, betas: Floats) -> tuple[Floats, Floats]:
        """The log-likelihood at each row of `betas`, and minus its derivative by eta."""
        slopes = times(self.covariates.X, betas)
        logliks = self.sets.flow.evaluate(slopes, self.offset, betas @ self.covariates.mean)[0]
        if np.isnan(logliks @ logliks):
            for lane in np.flatnonzero(np.isnan(logliks)):
                careful = self.likelihood(betas[lane])
                logliks[lane], slopes[lane] = careful.loglik, careful.slope
        return logliks, slopes

    def scores(self, betas: Floats, X: Any) -> tuple[Floats, Floats]:
        """The log-likelihood at each row of `betas`, and minus its derivative by `X`'s columns."""
        if len(betas) > self.lanes_at_once:
            parts = [self.scores(part, X) for part in self.batches(betas)]
            return np.concatenate([p[0] for p in parts]), np.concatenate([p[1] for p in parts])
        logliks, slopes = self.slopes(betas)
        return logliks, transposed_times(X, slopes)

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
