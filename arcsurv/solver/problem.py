"""One penalised problem, and what is known of it at some coefficients."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from arcsurv.arrays import Floats, Ints, Reals
from arcsurv.compiled.lanes import LANES
from arcsurv.linalg.chunks import IN_CACHE, chunks
from arcsurv.linalg.design import DesignMatrix
from arcsurv.linalg.in_memory import InMemoryMatrix
from arcsurv.solver import tuning
from arcsurv.solver.loss import Derivatives, Loss
from arcsurv.solver.penalty import Penalty

PenaltyT_co = TypeVar("PenaltyT_co", bound=Penalty, covariant=True)


class Points(NamedTuple):
    """Coefficient vectors, one a row, each with its lambda."""

    lams: Floats
    betas: Floats
    logliks: Floats
    gradients: Floats  # of the objective's smooth part: the loss, and a quadratic penalty
    violations: Floats  # of the optimality conditions

    def rows(self, which: Ints) -> "Points":
        """Some of the points."""
        return Points(*[field.take(which, 0) for field in self])

    def columns(self, which: Ints) -> "Points":
        """The points on some columns, which hold all their non-zero coefficients."""
        return self._replace(
            betas=self.betas.take(which, 1), gradients=self.gradients.take(which, 1)
        )

    def widened(self, columns: Ints, outer: Reals) -> "Points":
        """The inverse of `columns`, given the gradients of the other columns in `outer`."""
        betas, gradients = np.zeros(outer.shape), outer.astype(float)
        betas[:, columns], gradients[:, columns] = self.betas, self.gradients
        return self._replace(betas=betas, gradients=gradients)


@dataclass(frozen=True)
class Problem(Generic[PenaltyT_co]):
    """Minimise loss / W + lambda x penalty, W being the sum of the weights."""

    loss: Loss
    offset: Floats
    covariates: DesignMatrix
    penalty: PenaltyT_co
    whole_size: int  # how many numbers the design stores, on all its columns
    likely: Ints | None = None  # the columns that are expected to be active, if not all

    @cached_property
    def total_weight(self) -> float:
        """W."""
        return float(self.loss.weights.sum())

    @property
    def is_sparse(self) -> bool:
        """Whether the design leaves out its zeros."""
        return self.covariates.size < len(self.offset) * self.covariates.shape[1]

    def take(self, columns: Ints, likely: Ints | None) -> "Problem[Penalty]":
        """The problem on a working set of columns."""
        width = self.covariates.shape[1]
        covariates = self.covariates if len(columns) == width else self.covariates.take(columns)
        penalty = self.penalty.take(columns, width)
        most = min(tuning.DENSE_COPY, max(covariates.size / tuning.DENSE_FILL, tuning.ALWAYS_DENSE))
        most = max(most, self.whole_size)
        if isinstance(covariates, InMemoryMatrix) and len(self.offset) * len(columns) <= most:
            covariates = covariates.densified()
        if covariates.remote:  # to add a column to its Hessian would fetch it
            likely = None
        return Problem(self.loss, self.offset, covariates, penalty, self.whole_size, likely)

    def batches(self, count: int) -> Iterator[slice]:
        """As many of `count` predictors at a time as take little memory beside the design."""
        if remote := self.covariates.remote:
            return chunks(count, 1, remote.vectors_at_once)
        at_once = max(self.whole_size // 6, IN_CACHE) // len(self.offset)
        return chunks(count, 1, max(at_once // LANES * LANES, LANES if self.is_sparse else 4))

    def gradients_by_eta(self, betas: Floats) -> tuple[Floats, Floats]:
        """The log-likelihood at each row of `betas`, and the loss's gradient by eta there."""
        # A path starts at zero, which needs no pass over the design.
        at_zero = len(betas) == 1 and not betas.any()
        etas = np.zeros((1, len(self.offset))) if at_zero else self.covariates.times(betas)
        return self.loss.evaluate(etas, self.offset), etas

    def gradients(self, betas: Floats) -> tuple[Floats, Floats]:
        """The log-likelihood at each row of `betas`, and the loss's gradient by them."""
        if remote := self.covariates.remote:
            return remote.gradients(self.loss, self.offset, betas)
        logliks, by_eta = self.gradients_by_eta(betas)
        return logliks, self.covariates.transposed_times(by_eta)

    def points(self, lams: Floats, betas: Floats) -> Points:
        """All that is known at each row of `betas`. A kernel counts only after `take`."""
        logliks, gradients = self.gradients(betas)
        gradients /= self.total_weight
        gradients += lams[:, None] * self.penalty.quadratic_gradient(betas)
        violations = self.penalty.violations(betas, gradients, lams, self.covariates.scale)
        return Points(lams, betas, logliks, gradients, violations)

    def near(self, beta: Floats) -> Derivatives:
        """The loss's derivatives at `beta`, or within single precision of it."""
        eta = self.covariates.times(beta[None], self.covariates.prefers_float32)[0]
        return self.loss.at(self.offset + eta)
