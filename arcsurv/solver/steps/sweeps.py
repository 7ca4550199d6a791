"""A step on a sparse design: coordinate descent straight over its columns, as in glmnet.

Friedman, Hastie and Tibshirani (2010), Journal of Statistical Software 33(1). Eight lambdas share
each pass over the entries, one in each lane of a vector register.
"""

from typing import cast

import numpy as np

from arcsurv.arrays import Floats, Indices, Ints, Reals
from arcsurv.compiled.jit import compiled
from arcsurv.compiled.lanes import LANES, add_scaled, load, multiply, store
from arcsurv.compiled.simd import shrink
from arcsurv.linalg.chunks import chunks
from arcsurv.linalg.in_memory import InMemoryMatrix
from arcsurv.linalg.products import entries
from arcsurv.solver import tuning
from arcsurv.solver.problem import Points, Problem
from arcsurv.solver.steps.model import Model
from arcsurv.solver.weighted_l1 import WeightedL1


class SparseSweeps(Model):
    """Takes the Hessian by eta to be its diagonal bound, less the intercept's share.

    The first `generation` has one diagonal for the block. Later ones have one for each lambda,
    since a rare column's curvature changes quickly with its own coefficient.
    """

    def __init__(
        self,
        problem: Problem[WeightedL1],
        points: Points,
        live: Ints,
        guesses: Floats,
        generation: int = 0,
    ) -> None:
        covariates = cast(InMemoryMatrix, problem.covariates)
        self._entries, self.generation = entries(covariates.float32), generation
        self._columns = (covariates.scale, problem.penalty.l1, problem.penalty.ridge)
        chosen = live if generation else live[[len(live) // 2]]
        self._diagonals = np.empty((len(chosen), len(problem.offset)), np.float32)
        for some in problem.batches(len(chosen)):
            etas = covariates.times(guesses[chosen[some]], float32=True)
            for diagonal, eta in zip(self._diagonals[some], etas):
                diagonal[:] = problem.loss.at(problem.offset + eta).diagonal / problem.total_weight
        self._diagonal_of = np.zeros(len(guesses), np.int64)
        self._diagonal_of[chosen] = np.arange(len(chosen))

    def minimise(self, points: Points, live: Ints) -> Floats:
        """Sweep the columns that are active, or nearly so, for any of eight lambdas."""
        targets, l1 = points.betas[live], self._columns[1]
        for some in chunks(len(live), 1, LANES):
            lanes = np.resize(live[some], LANES)  # repeats fill the register
            lams, betas, _, gradients, violations = points.rows(lanes)
            swept = ((abs(gradients) >= 0.95 * lams[:, None] * l1) | (betas != 0)).any(axis=0)
            swept = swept.nonzero()[0]
            betas, gradients = betas.T[swept], gradients.T[swept]
            weights = np.ascontiguousarray(self._diagonals[self._diagonal_of[lanes]].T)
            goals = tuning.ENOUGH_BY_PRODUCTS * violations
            lambdas = (lams, goals, weights, betas, gradients)
            sweeps = _sweep(
                *self._entries, *self._columns, swept, *lambdas, tuning.MOST_SPARSE_SWEEPS
            )
            targets[some, swept] = betas.T[: some.stop - some.start]
            self.sweeps = max(self.sweeps, sweeps)
        return targets


@compiled
def _sweep(
    starts: Indices,
    rows: Indices,
    values: Reals,
    scale: Floats,
    l1: Floats,
    ridge: Floats,
    swept: Ints,
    lams: Floats,
    goals: Floats,
    weights: Reals,
    betas: Floats,
    gradients: Floats,
    most: int,
) -> int:
    """Move `betas` until each lane meets its goal, and give the number of sweeps.

    The tables have a column for each lane, and a row for each of the rows or `swept` columns.
    """
    sums, totals = np.zeros((2, LANES)), np.zeros(LANES)
    for i in range(len(weights)):
        store(sums, 0, add_scaled(load(sums, 0), 1.0, load(weights, i)))
    for lane in range(LANES):
        totals[lane] = sums[0, lane] + 1e-300
    means, curvatures = np.empty(betas.shape), np.empty(betas.shape)
    for k, j in enumerate(swept):
        sums[:] = 0
        first, second = load(sums, 0), load(sums, 1)
        for at in range(starts[j], starts[j + 1]):
            first = add_scaled(first, values[at], load(weights, rows[at]))
            second = add_scaled(second, np.float64(values[at]) ** 2, load(weights, rows[at]))
        store(sums, 0, first)
        store(sums, 1, second)
        for lane in range(LANES):
            means[k, lane] = sums[0, lane] / totals[lane]
            spread = sums[1, lane] - sums[0, lane] * means[k, lane]
            rounding = 1e-6 * (sums[1, lane] + totals[lane] * scale[j] ** 2)
            curvatures[k, lane] = spread + rounding + lams[lane] * ridge[j]

    # Each row's weight times its change of eta, and their sums; `spare` passes lanes to and fro.
    moved, moved_sums = np.zeros(weights.shape, np.float32), np.zeros(LANES)
    spare = np.zeros((2, LANES), np.float32)
    for sweep in range(most):
        settled = True
        for k, j in enumerate(swept):
            product, moves = load(spare, 0), False
            for at in range(starts[j], starts[j + 1]):
                product = add_scaled(product, values[at], load(moved, rows[at]))
            store(spare, 1, product)
            for lane in range(LANES):
                gradient = gradients[k, lane] + spare[1, lane] - means[k, lane] * moved_sums[lane]
                beta, curvature = betas[k, lane], curvatures[k, lane]
                betas[k, lane] = shrink(curvature * beta - gradient, lams[lane] * l1[j]) / curvature
                spare[1, lane] = change = betas[k, lane] - beta
                gradients[k, lane] += lams[lane] * ridge[j] * change
                moved_sums[lane] += totals[lane] * means[k, lane] * change
                settled &= abs(change) * curvature <= goals[lane] * scale[j]
                moves |= change != 0
            changes = load(spare, 1)
            for at in range(starts[j], starts[j + 1] if moves else starts[j]):
                i = rows[at]
                weighted = multiply(load(weights, i), changes)
                store(moved, i, add_scaled(load(moved, i), values[at], weighted))
        if settled:
            return sweep + 1
    return most
