"""A step on a sparse design: coordinate descent straight over its columns, as in glmnet.

Friedman, Hastie and Tibshirani (2010), Journal of Statistical Software 33(1).
"""

from typing import Any, cast

import numpy as np

from arcsurv.arrays import Floats, Indices, Ints, Reals
from arcsurv.compiled.jit import compiled, inlined
from arcsurv.compiled.lanes import LANES, any_above, larger, load, store, zero_table, zeros
from arcsurv.linalg.in_memory import InMemoryMatrix
from arcsurv.linalg.sparse import entries
from arcsurv.solver import tuning
from arcsurv.solver.problem import Points, Problem
from arcsurv.solver.steps.coordinates import Start, best_move, make_tables, set_targets
from arcsurv.solver.steps.model import Model
from arcsurv.solver.steps.stretch import Stretch
from arcsurv.solver.weighted_l1 import WeightedL1


class SparseSweeps(Model):
    """Takes the Hessian by eta to be its diagonal bound, less the intercept's share.

    Of a kernel it takes only the diagonal, and leaves the rest to the descent's later steps.
    `generation` counts the models of this kind that a block has had before.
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
        middle = live[len(live) // 2]
        near = problem.near(guesses[middle])
        self._stretch = stretch = Stretch(problem, near, points.lams[middle])
        weights, scale = near.diagonal / problem.total_weight, covariates.scale
        ridge = points.lams[middle] * problem.penalty.ridge / scale**2
        self._rows = (*entries(covariates.float32), weights.astype(np.float32), weights.sum())
        self._columns = (1 / scale, stretch.means, ridge, stretch.curvatures)

    def minimise(self, points: Points, live: Ints) -> Floats:
        """Sweep the columns that are active, or nearly so."""
        start = self._stretch.start(points, live, tuning.ENOUGH_BY_PRODUCTS)
        targets, limits = points.betas[live], (tuning.NEARLY, tuning.MOST_SPARSE_SWEEPS)
        _minimise(self._rows, self._columns, *limits, targets, *start)
        return targets


@compiled
def _minimise(
    by_row: tuple[Indices, Indices, Reals, Reals, float],
    by_column: tuple[Floats, Floats, Floats, Floats],
    nearly: float,
    most_sweeps: int,
    targets: Floats,
    *fields: Any,
) -> None:
    """Move `targets` until each meets its goal. The `fields` are a `Start`'s."""
    starts, rows, values, weights, total_weight = by_row
    inverse_scale, means, ridge, curvatures = by_column
    start, zero = Start(*fields), zeros(weights)
    for first in range(0, len(targets), LANES):
        swept = _nearly_active(start, first, nearly)
        tables = make_tables(start, first, swept, weights)
        # Each row's weight times its change of eta, and their sum.
        moved, moved_sum = zero_table(len(weights), weights), zero
        for _ in range(most_sweeps):
            worst = zero
            for at, j in enumerate(swept):
                old, product = load(tables.move, at, 0), zero - means[j] * moved_sum
                for k in range(starts[j], starts[j + 1]):
                    product = product + values[k] * load(moved, rows[k], 0)
                rise = product * inverse_scale[j] + ridge[j] * old
                new = best_move(tables, at, rise, curvatures[j])
                length, change = larger(new - old, old - new), (new - old) * inverse_scale[j]
                if any_above(length, zero):
                    store(tables.move, at, 0, new)
                    worst = larger(worst, length * curvatures[j])
                    moved_sum = moved_sum + total_weight * means[j] * change
                    for k in range(starts[j], starts[j + 1]):
                        i = rows[k]
                        store(moved, i, 0, load(moved, i, 0) + values[k] * weights[i] * change)
            if not any_above(worst, load(tables.goal, 0, 0)):
                break
        set_targets(start, first, swept, tables, targets)


@inlined
def _nearly_active(start: Start, first: int, nearly: float) -> Ints:
    """The columns that are active in any lane, or `nearly` at their thresholds."""
    near, columns, count = np.zeros(len(start.l1), np.bool_), np.empty(len(start.l1), np.int64), 0
    for point in start.live[first : first + LANES]:
        for j in range(len(near)):
            entering = abs(start.gradients[point, j]) >= nearly * start.lams[point] * start.l1[j]
            near[j] |= entering | (start.betas[point, j] != 0)
    for j in range(len(near)):
        columns[count], count = j, count + near[j]
    return columns[:count]
