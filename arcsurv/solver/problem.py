"""One penalised problem: its likelihood and score at many coefficient vectors at once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.compiled.lanes import LANES
from arcsurv.linalg.design import DesignMatrix
from arcsurv.linalg.products import times
from arcsurv.solver.loss import Derivatives, Loss
from arcsurv.solver.penalty import Penalty
from arcsurv.solver.weighted_l1 import WeightedL1

_NUDGE = 2e-7  # of a standardised coefficient; rounding and the third derivative cost about as much


class Points(NamedTuple):
    """Coefficient vectors, one a row, and what is known there."""

    lams: Floats
    betas: Floats
    logliks: Floats
    gradients: Floats  # of the objective without its l1 part

    def rows(self, which: Ints) -> "Points":
        """Some of the points."""
        return Points(*[field.take(which, 0) for field in self])

    def columns(self, which: Ints) -> "Points":
        """The points on some columns, which hold all their non-zero coefficients."""
        lams, betas, logliks, gradients = self
        return Points(lams, betas.take(which, axis=1), logliks, gradients.take(which, axis=1))

    def among(self, columns: Ints, outer: Any) -> "Points":
        """The inverse of `columns`, given the `outer` gradients."""
        betas, gradients = np.zeros(outer.shape), outer.astype(float)
        betas[:, columns], gradients[:, columns] = self.betas, self.gradients
        return Points(self.lams, betas, self.logliks, gradients)


@dataclass(frozen=True)
class Problem:
    """Minimise loss / W + lambda x penalty, W being the sum of the weights."""

    loss: Loss
    offset: Floats
    covariates: Any
    penalty: Any
    batch: int  # how many linear predictors take little memory beside the whole design
    likely: Ints | None = None  # the columns that are expected to be active, if not all

    @classmethod
    def of(
        cls, loss: Loss, offset: Floats, covariates: DesignMatrix, penalty: Penalty
    ) -> "Problem":
        """The problem on all columns."""
        batch = max(covariates.size // 6, 2**17) // len(offset)
        full = covariates.size == len(offset) * covariates.shape[1]
        return cls(
            loss, offset, covariates, penalty, batch // LANES * LANES or (4 if full else LANES)
        )

    @cached_property
    def total_weight(self) -> float:
        """W."""
        return float(self.loss.weights.sum())

    def take(self, columns: Ints, likely: Ints | None) -> "Problem":
        """The problem on a working set of columns."""
        covariates, width = self.covariates, self.covariates.shape[1]
        whole = len(columns) == width
        if not isinstance(self.penalty, WeightedL1):
            penalty = self.penalty if whole else self.penalty.take(columns, width)
            return Problem(self.loss, self.offset, covariates.take(columns), penalty, self.batch)
        as_it_is = whole and not covariates.is_better_dense(len(columns))
        if as_it_is and likely is None and self.penalty.coupling is None:
            return self
        covariates = covariates if as_it_is else covariates.select(columns)
        penalty = self.penalty.take(columns)
        return Problem(self.loss, self.offset, covariates, penalty, self.batch, likely)

    def slopes_at(self, betas: Floats) -> tuple[Floats, Floats]:
        """The log-likelihoods and slopes at each row of `betas`."""
        slopes = self.covariates.times(betas)
        return self.loss.evaluate(slopes, self.offset), slopes

    def scores_at(self, betas: Floats) -> tuple[Floats, Floats]:
        """The log-likelihood at each row of `betas`, and minus its gradient."""
        logliks, slopes = self.slopes_at(betas)
        return logliks, self.covariates.transposed_times(slopes)

    def in_batches(self, compute: Any, betas: Floats) -> Any:
        """`compute` on few enough lanes at a time that their predictors take little memory."""
        lanes = self.batch
        if len(betas) <= lanes:
            return compute(betas)
        parts = [compute(betas[begin : begin + lanes]) for begin in range(0, len(betas), lanes)]
        return tuple(map(np.concatenate, zip(*parts)))


class Neighbourhood:
    """The problem near one coefficient vector, at which majorisers take their curvature."""

    def __init__(self, problem: Problem, beta: Floats) -> None:
        self.problem, self._beta = problem, beta

    @cached_property
    def likelihood(self) -> Derivatives:
        """At the centre, or within single precision of it."""
        problem, X = self.problem, self.problem.covariates.rough
        return problem.loss.at(problem.offset + times(X, self._beta[None])[0])

    def differences(self, columns: Ints) -> Floats:
        """The information on some columns, as the change of the gradient by each."""
        nudges = _NUDGE / self.problem.covariates.scale[columns]
        betas = self._beta[None].repeat(len(columns) + 1, axis=0)
        betas[np.arange(len(columns)), columns] += nudges
        scores = self.problem.scores_at(betas)[1].take(columns, 1)
        return (scores[:-1] - scores[-1]) / nudges[:, None]
