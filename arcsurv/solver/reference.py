"""Gradients from a design in single precision, as changes from a point known in double.

This is iterative refinement (Higham, 2002, Accuracy and Stability of Numerical Algorithms, ch. 12):
the rounding is relative to the change, which is small. It halves the cost of reading a tall design.
"""

from typing import NamedTuple

import numpy as np

from arcsurv.arrays import Floats, Ints, Reals
from arcsurv.compiled.jit import compiled
from arcsurv.linalg.chunks import IN_CACHE
from arcsurv.solver import tuning
from arcsurv.solver.problem import Problem

# Measured bounds on the rounding, in standardised units. These are no matter of tuning.
_ALLOWED = 0.2  # the share of the tolerance that is left for it
_BY_MOVE = 2e-7  # for each unit of distance from the reference point
_BY_CHANGE = 4e-7  # for each unit of change in the gradient
_NOISE = 0.01 * np.sin(np.arange(1021.0) ** 2)


def uses_reference(problem: Problem) -> bool:
    """Whether the design is large and tall enough."""
    return len(problem.offset) >= tuning.FLOAT32_ROWS and problem.covariates.prefers_float32


class Reference(NamedTuple):
    """The reference point: its coefficients and predictor, and the loss's gradient by each."""

    beta: Floats
    eta: Floats
    by_eta: Reals
    gradient: Floats

    @classmethod
    def at(cls, problem: Problem, beta: Floats, tol: float) -> "Reference":
        """Compute it in double precision."""
        covariates, weights = problem.covariates, problem.loss.weights
        eta = problem.offset + covariates.times(beta[None])[0] if beta.any() else problem.offset
        problem.loss.evaluate(by_eta := np.zeros((1, len(eta))), eta)
        # Any vector near the gradient serves. Without noise, tied rows would all round one way.
        noise = np.tile(_reach(tol) * _NOISE, len(eta) // len(_NOISE) + 1)[: len(eta)]
        by_eta = (by_eta + weights * (noise - noise @ weights / weights.sum())).astype(np.float32)
        gradient = covariates.transposed_times(by_eta.astype(float))[0]
        return cls(beta, eta, by_eta[0], gradient - by_eta.sum(dtype=float) * covariates.mean)

    def on(self, columns: Ints) -> "Reference":
        """The same point on a working set, which holds all its non-zero coefficients."""
        return self._replace(beta=self.beta[columns], gradient=self.gradient[columns])

    def serves(self, problem: Problem, columns: Ints, guesses: Floats, tol: float) -> bool:
        """Whether a later block, on some columns and near these `guesses`, can use it too."""
        scale, beta = problem.covariates.scale, self.beta[columns]
        # As lambda falls the gradient can change by up to twice its own size.
        change = 2 * abs(self.gradient / scale).max() / problem.total_weight
        return (
            np.count_nonzero(beta) == np.count_nonzero(self.beta)
            and _distance(guesses, beta, scale[columns]) < 0.8 * _reach(tol)
            and _BY_CHANGE * change < _ALLOWED * tol
        )


class Evaluator:
    """Evaluates a problem's loss, in single precision wherever that is good enough.

    Attributes
    ----------
    goal : float
        The violation to stop at, so that the true one is within the tolerance.
    """

    def __init__(self, problem: Problem, reference: Reference | None, tol: float) -> None:
        self.problem, self._reference, self._tol = problem, reference, tol
        self.goal = tol * (0.99 if reference is None else 1 - _ALLOWED)

    def gradients(self, betas: Floats) -> tuple[Floats, Floats]:
        """As `Problem.gradients`."""
        remote = self.problem.covariates.remote  # there a batch would be a pass
        if remote or len(betas) * len(self.problem.offset) <= IN_CACHE:
            return self._gradients(betas)
        parts = [self._gradients(betas[some]) for some in self.problem.batches(len(betas))]
        logliks, gradients = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts))
        return logliks, gradients

    def gradients_by_eta(self, betas: Floats) -> tuple[Floats, Reals]:
        """As `Problem.gradients_by_eta`."""
        if (reference := self._within_reach(betas)) is None:
            return self.problem.gradients_by_eta(betas)
        return self._from(reference, betas)

    def _from(self, reference: Reference, betas: Floats) -> tuple[Floats, Reals]:
        changes = self.problem.covariates.times(betas - reference.beta, float32=True)
        return self.problem.loss.evaluate(changes, reference.eta), changes

    def _gradients(self, betas: Floats) -> tuple[Floats, Floats]:
        problem, covariates = self.problem, self.problem.covariates
        if (reference := self._within_reach(betas)) is not None:
            logliks, by_eta = self._from(reference, betas)
            by_eta -= reference.by_eta
            changes = covariates.transposed_times(by_eta, float32=True)
            most, gradients = _ALLOWED * self._tol / _BY_CHANGE, np.empty(changes.shape)
            limits = most * problem.total_weight * covariates.scale
            if _add_within(reference.gradient, changes, limits, gradients):
                return logliks, gradients
        return problem.gradients(betas)

    def _within_reach(self, betas: Floats) -> Reference | None:
        reference, scale = self._reference, self.problem.covariates.scale
        near = reference and _distance(betas, reference.beta, scale) < _reach(self._tol)
        return reference if near else None


def _reach(tol: float) -> float:
    return _ALLOWED * tol / _BY_MOVE


@compiled
def _distance(betas: Floats, origin: Floats, scale: Floats) -> float:
    """Of the farthest row of `betas`, in standardised units."""
    farthest = 0.0
    for row in range(len(betas)):
        squares = 0.0
        for j in range(len(origin)):
            squares += ((betas[row, j] - origin[j]) * scale[j]) ** 2
        farthest = farthest if squares <= farthest else squares
    return farthest**0.5


@compiled
def _add_within(gradient: Floats, changes: Reals, limits: Floats, sums: Floats) -> bool:
    """Fill in ``gradient + changes``, and say whether all changes are within their `limits`."""
    within = True
    for row in range(len(changes)):
        for j in range(len(gradient)):
            sums[row, j] = gradient[j] + changes[row, j]
            within &= abs(changes[row, j]) < limits[j]
    return within
