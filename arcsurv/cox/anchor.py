"""Gradients from a design in single precision, as changes from a point known in double."""

from functools import cached_property
from typing import Any

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.cox.problem import Problem
from arcsurv.cox.products import times, transposed_times

ROOM = 0.12  # the share of the tolerance that is left for the rounding of a gradient
_SINGLE_ROUNDING = 1e-7  # of a standardised gradient, for each unit of a standardised move
_DITHER = 0.01 * np.sin(np.arange(1021.0) ** 2)


class Anchor:
    """Reads a large design twice as fast, for coefficients near enough to its `beta`."""

    def __init__(self, problem: Problem, beta: Floats, tol: float) -> None:
        self.problem, self.beta, self.tol = problem, beta, tol
        self._reach = ROOM * tol / _SINGLE_ROUNDING

    def on(self, working: Problem, columns: Ints) -> "Anchor":
        """The same point on a working set, which holds all its non-zero coefficients."""
        narrow = Anchor(working, self.beta[columns], self.tol)
        eta, base, score = self._known
        narrow._known = eta, base, score[:, columns]
        return narrow

    def reaches(self, moves: Floats, scale: Floats) -> bool:
        """Whether single precision is enough for each row of `moves`."""
        return np.linalg.norm(moves * scale, axis=1).max() < self._reach

    def scores(self, betas: Floats) -> tuple[Floats, Floats]:
        """As `Problem.scores_at`."""
        return self.problem.in_batches(self._scores, betas)

    def slopes(self, betas: Floats) -> tuple[Floats, Any]:
        """As `Problem.slopes_at`."""
        if (moves := self._moves(betas)) is None:
            return self.problem.slopes_at(betas)
        slopes = times(self.problem.covariates.single, moves)
        return self.problem.slopes(slopes, self._known[0]), slopes

    def _scores(self, betas: Floats) -> tuple[Floats, Floats]:
        if (moves := self._moves(betas)) is None:
            return self.problem.scores_at(betas)
        X, (eta, base, score) = self.problem.covariates.single, self._known
        logliks = self.problem.slopes(changes := times(X, moves), eta, base)
        return logliks, transposed_times(X, changes) + score

    def _moves(self, betas: Floats) -> Floats | None:
        covariates = self.problem.covariates
        if covariates.is_large and self.reaches(moves := betas - self.beta, covariates.scale):
            return moves
        return None

    @cached_property
    def _known(self) -> tuple[Floats, Floats, Floats]:
        """The linear predictor, the slopes, and their products with the columns.

        The slopes are dithered, since a sum of equal terms would be rounded with a bias.
        """
        problem, eta, weights = self.problem, self.problem.offset, self.problem.sets.weights
        if self.beta.any():
            eta = eta + problem.covariates.times(self.beta[None])[0]
        problem.slopes(base := np.zeros((1, len(eta))), eta)
        dither = np.resize(self._reach * _DITHER, len(weights))
        base += weights * (dither - dither @ weights / problem.total_weight)  # they sum to zero
        return eta, base[0], problem.covariates.transposed_times(base)
