"""Gradients from a design in single precision, as changes from a point known in double."""

from functools import cached_property
from typing import Any

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.linalg.products import times, transposed_times
from arcsurv.solver.problem import Problem

_ROOM = 0.2  # the share of the tolerance that is left for the rounding of a gradient
# That rounding, in standardised units: for each unit of a move, and of the gradient's change.
_BY_MOVE, _BY_CHANGE = 2e-7, 4e-7
_LEEWAY = 1.25  # how much farther from the anchor than their guesses the solutions may lie
_GENTLE = 0.08  # a gradient that has little left to change on the way down the path
_MANY_ROWS = 1000  # over so many, the rounding of the predictors averages out
_PROBED_ROWS = 8
_DITHER = 0.01 * np.sin(np.arange(1021.0) ** 2)


class Anchor:
    """Reads a large design twice as fast, wherever that leaves the gradients good enough."""

    def __init__(self, problem: Problem, beta: Floats, tol: float) -> None:
        self.problem, self.beta, self.tol = problem, beta, tol
        self._room, self._reach = _ROOM * tol, _ROOM * tol / _BY_MOVE

    @property
    def aim(self) -> float:
        """The violation to stop at, so that the true one is within `tol`."""
        return self.tol - (self._room if self.problem.covariates.is_large else self.tol / 100)

    def on(self, working: Problem, columns: Ints) -> "Anchor":
        """The same point on a working set, which holds all its non-zero coefficients."""
        narrow = Anchor(working, self.beta[columns], self.tol)
        eta, base, score = self._known
        narrow._known = eta, base, score[:, columns]
        return narrow

    def serves(self, columns: Ints, guesses: Floats) -> bool:
        """Whether a later block, on some columns and with these rough solutions, can use it too."""
        scale, beta = self.problem.covariates.scale, self.beta[columns]
        return (
            np.count_nonzero(beta) == np.count_nonzero(self.beta)
            and self._reaches(_LEEWAY * (guesses - beta), scale[columns])
            and abs(self._known[2] / scale).max() < _GENTLE * self.problem.total_weight
        )

    def _reaches(self, moves: Floats, scale: Floats) -> bool:
        return np.linalg.norm(moves * scale, axis=1).max() < self._reach

    def scores(self, betas: Floats) -> tuple[Floats, Floats]:
        """As `Problem.scores_at`."""
        return self.problem.in_batches(self._scores, betas)

    def slopes(self, betas: Floats) -> tuple[Floats, Any]:
        """As `Problem.slopes_at`."""
        if (slopes := self._changes_of_eta(betas)) is None:
            return self.problem.slopes_at(betas)
        return self.problem.loss.evaluate(slopes, self._known[0]), slopes

    def _scores(self, betas: Floats) -> tuple[Floats, Floats]:
        problem, covariates = self.problem, self.problem.covariates
        if (changes := self._changes_of_eta(betas)) is not None:
            eta, base, score = self._known
            logliks = problem.loss.evaluate(changes, eta)
            changes -= base
            changes = transposed_times(covariates.single, changes)
            largest = (abs(changes).max(axis=0) / covariates.scale).max() / problem.total_weight
            if _BY_CHANGE * largest < self._room:
                return logliks, changes + score
        return problem.scores_at(betas)

    def _changes_of_eta(self, betas: Floats) -> Any:
        """In single precision, or None where that will not do."""
        covariates = self.problem.covariates
        if not (
            covariates.is_large and self._reaches(moves := betas - self.beta, covariates.scale)
        ):
            return None
        changes, n = times(X := covariates.single, moves), len(self.problem.offset)
        if n < _MANY_ROWS:  # many equal columns are summed with a bias
            rows = abs(changes).max(axis=0).argsort()[-_PROBED_ROWS:]
            if abs(changes[:, rows] - moves @ X[rows].T).max() > 0.7 * self._room * n**0.5:
                return None
        return changes

    @cached_property
    def _known(self) -> tuple[Floats, Any, Floats]:
        """The linear predictor, the slopes, and their products with the columns.

        The slopes are dithered, since a sum of equal terms would be rounded with a bias.
        """
        problem, eta, weights = self.problem, self.problem.offset, self.problem.loss.weights
        if self.beta.any():
            eta = eta + problem.covariates.times(self.beta[None])[0]
        problem.loss.evaluate(base := np.zeros((1, len(eta))), eta)
        dither = np.resize(self._reach * _DITHER, len(weights))
        base += weights * (dither - dither @ weights / problem.total_weight)  # they sum to zero
        rounded = base.astype(np.float32)
        score = problem.covariates.transposed_times(rounded.astype(float))
        return eta, rounded[0], score - rounded.sum(dtype=float) * problem.covariates.mean
