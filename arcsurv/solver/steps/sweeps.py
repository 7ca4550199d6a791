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
from arcsurv.linalg.products import entries, times, transpose, transposed_times
from arcsurv.solver import tuning
from arcsurv.solver.problem import Points, Problem
from arcsurv.solver.steps.model import Model
from arcsurv.solver.weighted_l1 import WeightedL1


class SparseSweeps(Model):
    """Takes the Hessian by eta to be its diagonal bound, less the intercept's share.

    Of a kernel it takes only the diagonal, and leaves the rest to the descent's later steps.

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
        covariates, self.generation = cast(InMemoryMatrix, problem.covariates), generation
        X, self._scale, self._penalty = covariates.float32, covariates.scale, problem.penalty
        chosen = live if generation else live[[len(live) // 2]]
        self._entries, self._place = entries(X), np.zeros(len(guesses), np.int64)
        self._place[chosen] = np.arange(len(chosen))
        self._diagonals = np.empty((len(chosen), len(problem.offset)), np.float32)
        for some in problem.batches(len(chosen)):
            for diagonal, eta in zip(self._diagonals[some], times(X, guesses[chosen[some]])):
                diagonal[:] = problem.loss.at(problem.offset + eta).diagonal / problem.total_weight
        self._totals = self._diagonals.sum(axis=1, dtype=float) + 1e-300
        sums, squares = (
            transposed_times(x, self._diagonals).astype(float) for x in (X, X.power(2))
        )
        self._means = sums / self._totals[:, None]
        rounding = 1e-6 * (squares + self._totals[:, None] * self._scale**2)
        self._curvatures = squares - sums * self._means + rounding

    def minimise(self, points: Points, live: Ints) -> Floats:
        """Sweep the columns that are active, or nearly so, for any of eight lambdas."""
        targets, l1, ridge = points.betas[live], self._penalty.l1, self._penalty.ridge
        weights = np.empty((self._diagonals.shape[1], LANES), np.float32)
        for some in chunks(len(live), 1, LANES):
            lanes = live[some].take(range(LANES), mode="clip")  # repeats fill the register
            (lams, betas, _, gradients, violations), own = points.rows(lanes), self._place[lanes]
            near = (abs(gradients) >= tuning.NEARLY * lams[:, None] * l1) | (betas != 0)
            swept = np.flatnonzero(near.any(axis=0))
            tables = [
                field.T[swept]
                for field in (betas, gradients, self._means[own], self._curvatures[own])
            ]
            if self.generation:
                transpose(self._diagonals[own], weights)
            by_lane = (lams, tuning.ENOUGH_BY_PRODUCTS * violations, self._totals[own])
            by_row = weights if self.generation else self._diagonals[0]
            _sweep(
                *self._entries,
                by_row,
                self._scale,
                l1,
                ridge,
                swept,
                *by_lane,
                *tables,
                tuning.MOST_SPARSE_SWEEPS,
            )
            targets[some, swept] = tables[0].T[: some.stop - some.start]
        return targets


@compiled
def _sweep(
    starts: Indices,
    rows: Indices,
    values: Reals,
    weights: Reals,
    scale: Floats,
    l1: Floats,
    ridge: Floats,
    swept: Ints,
    lams: Floats,
    goals: Floats,
    totals: Floats,
    betas: Floats,
    gradients: Floats,
    means: Floats,
    curvatures: Floats,
    most: int,
) -> None:
    """Move `betas` until each lane meets its goal, or for the `most` sweeps.

    The last four tables have a row for each `swept` column, and a column for each lane.
    """
    # Each row's weight times its change of eta, and their sums; `spare` passes lanes to and fro.
    moved, moved_sums = np.zeros((len(weights), LANES), np.float32), np.zeros(LANES)
    spare = np.zeros((2, LANES), np.float32)
    for _ in range(most):
        settled = True
        for k, j in enumerate(swept):
            product, moves = load(spare, 0), False
            for at in range(starts[j], starts[j + 1]):
                product = add_scaled(product, values[at], load(moved, rows[at]))
            store(spare, 1, product)
            for lane in range(LANES):
                gradient = gradients[k, lane] + spare[1, lane] - means[k, lane] * moved_sums[lane]
                beta, curvature = betas[k, lane], curvatures[k, lane] + lams[lane] * ridge[j]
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
            return
