"""A step that stores no Hessian, for ridge and for thousands of active columns.

The signs of the coefficients are fixed, conjugate gradients minimise the model under those signs,
and the signs are chosen again (Moré and Toraldo, 1991, SIAM Journal on Optimization 1, 93-113).
One product with the design serves all lambdas.
"""

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints, Reals
from arcsurv.compiled.jit import compiled
from arcsurv.compiled.simd import reinterpret
from arcsurv.linalg.products import transposed_times
from arcsurv.solver.problem import Points, Problem
from arcsurv.solver.steps.model import Model, soft_threshold
from arcsurv.solver.tuning import ENOUGH_BY_PRODUCTS, LARGEST_HESSIAN
from arcsurv.solver.weighted_l1 import WeightedL1

_MOST_SIGN_CHOICES, _MOST_ITERATIONS = 6, 40  # for a step, and for one choice of signs


class ConjugateGradients(Model):
    """The Hessian at the block's middle, known only by its `products`, which are counted."""

    def __init__(
        self,
        problem: Problem[WeightedL1],
        points: Points,
        live: Ints,
        guesses: Floats,
        products: int = 0,
    ) -> None:
        self._problem, self.products, covariates = problem, products, problem.covariates
        self._derivatives = problem.near(guesses[live[len(live) // 2]])
        weights = self._derivatives.diagonal / problem.total_weight
        self._diagonal = weights.sum() * (
            covariates.variances(weights) + 1e-6 * covariates.scale**2
        )

    @property
    def has_cost_a_hessian(self) -> bool:
        """Whether the products so far have taken as long as forming the Hessian would."""
        columns = len(self._diagonal)
        return columns <= 3 * LARGEST_HESSIAN and self.products > 100 + columns / 6

    def minimise(self, points: Points, live: Ints) -> Floats:
        """Search on a few sets of signs, and fall back on a safe step if that has not descended."""
        penalty, (lams, targets, _, gradients, violations) = (
            self._problem.penalty,
            points.rows(live),
        )
        goals, stopped = ENOUGH_BY_PRODUCTS * violations, np.zeros(len(live), bool)
        directions, (sizes, worst) = np.empty(targets.shape), np.empty((2, len(live)))
        signs, everyone = np.empty(targets.shape, np.int8), np.arange(len(live))
        state = (lams, penalty.ridge, directions, gradients, sizes)
        turning = (*state, penalty.l1, signs, self._diagonal, self._problem.covariates.scale, worst)
        for _ in range(_MOST_SIGN_CHOICES):
            # Just after a coefficient was stopped at zero, the gradients of its correlates are off,
            # so no column is admitted until the others have made up for it.
            _choose_signs(lams, penalty.l1, targets, gradients, ~stopped, signs)
            directions[:], sizes[:] = 0, np.inf
            _next_directions(everyone, *turning)
            if not len(busy := ((worst > goals) | stopped).nonzero()[0]):
                break
            aims = np.maximum(goals / 2, ENOUGH_BY_PRODUCTS * worst)[busy]
            for _ in range(_MOST_ITERATIONS):
                if (worst[busy] <= aims).all():
                    break
                _move(busy, *state, self._times(lams[busy], directions[busy]), targets, True)
                _next_directions(busy, *turning)
            crossed = (targets * signs < 0) & (penalty.l1 > 0)
            stopped[:] = crossed.any(axis=1)
            if len(back := stopped.nonzero()[0]):
                directions[:] = -targets * crossed
                _move(back, *state, self._times(lams[back], directions[back]), targets, False)
        betas, before = points.betas[live], points.gradients[live]
        rises = np.einsum("ij,ij->i", targets - betas, before + gradients) / 2
        for row in np.flatnonzero(~(rises + lams * penalty.change(betas, targets) < 0)):
            targets[row] = self._safe_step(lams[row], betas[row], before[row])
        return targets

    def _safe_step(self, lam: float, beta: Floats, gradient: Floats) -> Floats:
        """A proximal gradient step, under a curvature that is raised until it bounds the model."""
        penalty = self._problem.penalty
        curvature = self._diagonal + lam * penalty.ridge
        while True:
            move = soft_threshold(beta, gradient, curvature, lam * penalty.l1) - beta
            product = self._times(np.array([lam]), move[None])[0]
            if not move @ (product + (lam * penalty.ridge - curvature) * move) > 0:
                return beta + move
            curvature = 4 * curvature

    def _times(self, lams: Floats, moves: Floats) -> Reals:
        """The Hessian without its ridge, times each row of `moves`."""
        self.products += 1
        problem, covariates = self._problem, self._problem.covariates
        etas = covariates.times(moves, float32=True).T.astype(float, order="C")
        by_eta = self._derivatives.hessian_times(etas).T / problem.total_weight
        products = covariates.transposed_times(by_eta, float32=True)
        if problem.penalty.off_diagonal is not None:
            products += lams[:, None] * transposed_times(problem.penalty.off_diagonal, moves)
        return products


@compiled
def _choose_signs(
    lams: Floats, l1: Floats, betas: Floats, gradients: Floats, admit: Bools, signs: Reals
) -> None:
    """Give a sign to each coefficient that may move, and 0 to the rest."""
    for row in range(len(lams)):
        for j in range(len(l1)):
            beta, gradient = betas[row, j], gradients[row, j]
            enters = admit[row] & (abs(gradient) > lams[row] * l1[j])
            towards = beta if beta else -gradient * enters
            signs[row, j] = (towards > 0) - (towards < 0) if l1[j] else 1


@compiled
def _next_directions(
    rows: Ints,
    lams: Floats,
    ridge: Floats,
    directions: Floats,
    gradients: Floats,
    sizes: Floats,
    l1: Floats,
    signs: Reals,
    diagonal: Floats,
    scale: Floats,
    worst: Floats,
) -> None:
    """Turn to the next conjugate directions; note each residual's size and its worst entry."""
    steepest = np.empty(len(l1))
    for row in rows:
        lam, size, largest, direction = lams[row], 0.0, 0, directions[row]
        for j in range(len(l1)):
            residual = -(gradients[row, j] + lam * l1[j] * signs[row, j]) * abs(signs[row, j])
            steepest[j] = residual / (diagonal[j] + lam * ridge[j])
            largest = max(largest, reinterpret(abs(residual) / scale[j]))
            size += residual * steepest[j]
        kept = size / (sizes[row] + 1e-300)
        for j in range(len(l1)):
            direction[j] = steepest[j] + kept * direction[j]
        sizes[row], worst[row] = size, reinterpret(largest)


@compiled
def _move(
    rows: Ints,
    lams: Floats,
    ridge: Floats,
    directions: Floats,
    gradients: Floats,
    sizes: Floats,
    products: Reals,
    targets: Floats,
    to_minimum: bool,
) -> None:
    """Go along `directions`, whose Hessian `products` are given: all the way, or to the minimum."""
    for at, row in enumerate(rows):
        lam, size, direction, product = lams[row], sizes[row], directions[row], products[at]
        curvature, target, gradient = 0.0, targets[row], gradients[row]
        for j in range(len(ridge)):
            curvature += direction[j] * (product[j] + lam * ridge[j] * direction[j])
        length = size / (abs(curvature) + 1e-7 * size + 1e-300) if to_minimum else 1.0
        for j in range(len(ridge)):
            target[j] += length * direction[j]
            gradient[j] += length * (product[j] + lam * ridge[j] * direction[j])
