"""One penalised problem: its likelihood and score at many coefficient vectors at once."""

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

ROOM = 0.12  # the share of the tolerance that is left for the rounding of a gradient
_SINGLE_ROUNDING = 1e-7  # of a standardised gradient, for each unit of a standardised move
_NUDGE = 2e-7  # of a standardised coefficient; rounding and the third derivative cost about as much
_DITHER = 0.01 * np.sin(np.arange(1021.0) ** 2)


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
    """Minimise -loglik / W + lambda x penalty, W being the sum of the weights."""

    sets: RiskSets
    offset: Floats
    covariates: Covariates
    penalty: PenaltyWeights
    likely: Ints | None = None  # the columns that are expected to be active, if not all

    @cached_property
    def total_weight(self) -> float:
        """W."""
        return float(self.sets.weights.sum())

    @cached_property
    def _anchor(self) -> int:
        """A row at risk. Predictors are measured from its own, so that exp does not overflow."""
        return int(self.sets.event.argmax())

    def take(self, columns: Ints, likely: Ints | None) -> "Problem":
        """The problem on a working set of columns."""
        whole = len(columns) == len(self.penalty.l1)
        as_it_is = whole and not self.covariates.is_better_dense(len(columns))
        if as_it_is and likely is None and self.penalty.coupling is None:
            return self
        covariates = self.covariates if as_it_is else self.covariates.select(columns)
        return Problem(self.sets, self.offset, covariates, self.penalty.take(columns), likely)

    def slopes(self, etas: Any, offset: Floats, base: Any = None) -> Floats:
        """The log-likelihood at each row of `etas`, which become minus its derivative by them.

        A `base` is taken off those slopes, so that single precision loses less of them.
        """
        flow = self.sets.flow
        less = flow.observed if base is None else flow.observed + base
        safe, logliks, _, _ = flow.evaluate(etas, offset, less, self._anchor)
        for lane in () if safe else np.flatnonzero(np.isnan(logliks)):
            careful = PartialLikelihood(self.sets, etas[lane] + offset)
            logliks[lane], etas[lane] = careful.loglik, careful.slope + (flow.observed - less)
        return logliks

    def slopes_at(self, betas: Floats) -> tuple[Floats, Floats]:
        """The log-likelihoods and slopes at each row of `betas`."""
        slopes = self.covariates.times(betas)
        return self.slopes(slopes, self.offset), slopes

    def in_batches(self, compute: Any, betas: Floats) -> Any:
        """`compute` on few enough lanes at a time that their predictors take little memory."""
        lanes = self.covariates.lanes
        if len(betas) <= lanes:
            return compute(betas)
        parts = [compute(betas[begin : begin + lanes]) for begin in range(0, len(betas), lanes)]
        return tuple(map(np.concatenate, zip(*parts)))


class Neighbourhood:
    """The problem near one coefficient vector, at which majorisers take their curvature.

    Only the change from there is computed in single precision, so a large design is read twice as
    fast, and the gradients are still good to the `ROOM` that the solver leaves.
    """

    def __init__(self, problem: Problem, beta: Floats, tol: float) -> None:
        self.problem, self._beta, self._reach = problem, beta, ROOM * tol / _SINGLE_ROUNDING

    @cached_property
    def likelihood(self) -> PartialLikelihood:
        """At the centre."""
        return PartialLikelihood(self.problem.sets, self._eta)

    def differences(self, columns: Ints) -> Floats:
        """The information on some columns, as the change of the gradient by each."""
        nudges = _NUDGE / self.problem.covariates.scale[columns]
        betas = self._beta[None].repeat(len(columns) + 1, axis=0)
        betas[np.arange(len(columns)), columns] += nudges
        scores = self.scores(betas)[1].take(columns, 1)
        return (scores[:-1] - scores[-1]) / nudges[:, None]

    def scores(self, betas: Floats) -> tuple[Floats, Floats]:
        """The log-likelihood at each row of `betas`, and minus its gradient."""
        return self.problem.in_batches(self._scores, betas)

    def slopes(self, betas: Floats, relative: bool = False) -> tuple[Floats, Any]:
        """`Problem.slopes_at`. Those in single precision may be `relative` to the centre's."""
        problem, covariates = self.problem, self.problem.covariates
        if covariates.is_large:
            moves = betas - self._beta
            if np.linalg.norm(moves * covariates.scale, axis=1).max() < self._reach:
                slopes = times(covariates.single, moves)
                base = self._base if relative else None
                return problem.slopes(slopes, self._eta, base), slopes
        return problem.slopes_at(betas)

    def _scores(self, betas: Floats) -> tuple[Floats, Floats]:
        logliks, slopes = self.slopes(betas, relative=True)
        if slopes.itemsize == 8:
            return logliks, self.problem.covariates.transposed_times(slopes)
        return logliks, transposed_times(self.problem.covariates.single, slopes) + self._score

    @cached_property
    def _eta(self) -> Floats:
        covariates, offset, beta = self.problem.covariates, self.problem.offset, self._beta
        if not beta.any():
            return offset
        return offset + (covariates.times(beta[None])[0] - covariates.mean @ beta)

    @cached_property
    def _base(self) -> Floats:
        """The centre's slopes, dithered: a sum of equal terms would be rounded with a bias."""
        weights = self.problem.sets.weights
        dither = np.resize(self._reach * _DITHER, len(weights))
        dither -= dither @ weights / self.problem.total_weight  # so that centring changes nothing
        return self.likelihood.slope + dither * weights

    @cached_property
    def _score(self) -> Floats:
        return self.problem.covariates.transposed_times(self._base[None])
