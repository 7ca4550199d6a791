"""Coordinate descent on a quadratic, with part of it solved exactly.

Sweeps are slow on correlated columns. So the columns whose sign is known are eliminated by the
sweep operator (Goodnight, 1979, The American Statistician 33, 149-158), and move exactly with each
update of the others. One that reaches zero has its elimination undone.
"""

import numpy as np
from scipy.linalg import get_lapack_funcs

from arcsurv.arrays import Bools, Floats, Ints, Reals
from arcsurv.compiled.jit import compiled
from arcsurv.compiled.simd import shrink
from arcsurv.parallel import one_blas_thread
from arcsurv.solver.problem import Points
from arcsurv.solver.tuning import ENOUGH, MOST_SWEEPS

_DIVERGING = 1e4  # times the first sweep's gain: rounding has made the table indefinite
_SMALL = 80  # columns; a table of more is worth LAPACK's overhead, and single precision


class Tableau:
    """The Hessian [[A, B], [B', D]], overwritten by [[-inv(A), inv(A) B], [., D - B' inv(A) B]].

    It is on the design's `columns`, the `eliminated` ones first, and is standardised: the Hessian
    is ``units * matrix * units + diag(diagonal)``.

    Attributes
    ----------
    least_curvature : float
        The least that any column has beyond the eliminated ones. It is positive if the tableau can
        be used.
    """

    def __init__(
        self,
        matrix: Floats,
        columns: Ints,
        eliminated: Bools,
        units: Floats,
        diagonal: Floats,
        float32: bool,
    ) -> None:
        large, places = len(columns) > _SMALL, (~eliminated).argsort(kind="stable")
        self._table: Reals = np.empty(matrix.shape, np.float32 if float32 and large else float)
        self._order, self._count = columns[places], int(np.count_nonzero(eliminated))
        _arrange(matrix, places, units[self._order], diagonal[self._order], self._table)
        eliminate = _eliminate_at_once if large else _eliminate_in_turn
        definite = not self._count or eliminate(self._table, self._count)
        self.least_curvature: float = definite and _least_curvature(self._table, self._count)

    def extend(self, new: Ints, rows: Reals, units: Floats, diagonal: Floats, least: float) -> None:
        """Take in `new` columns, given the matrix's `rows` for them and their `least` curvature."""
        count, old, order = self._count, len(self._order), np.concatenate([self._order, new])
        table = np.empty((len(order), len(order)), self._table.dtype)
        border = table[old:]
        np.multiply(rows.take(order, axis=1), units[order], out=border, casting="same_kind")
        border *= units[new, None]
        explained = border[:, :count] @ self._table[:count]
        border[:, old:] += explained[:, :count] @ border[:, :count].T
        border[:, :count] = 0
        border[:, :old] -= explained
        table[:old, :old], table[:old, old:] = self._table, border.T[:old]
        corner = table[old:, old:]
        np.fill_diagonal(corner, np.maximum(corner.diagonal() + diagonal[new], least))
        self._table, self._order = table, order

    def minimise(
        self,
        points: Points,
        live: Ints,
        columns: tuple[Floats, Floats, Floats],
        ridge: tuple[float, float],
        targets: Floats,
    ) -> bool:
        """Fill `targets`. False means that the table has proved indefinite, and must be rebuilt.

        `columns` are the signs, L1 weights and scales. `ridge` is the ridge's share of the
        curvature for each unit of lambda, and the lambda whose ridge the table holds.
        """
        table = (self._table, self._order, self._count)
        starts = (points.lams, points.betas, points.gradients, ENOUGH * points.violations)
        self._count = _minimise(*table, *columns, *ridge, *starts, MOST_SWEEPS, live, targets)
        return self._count >= 0


def _eliminate_at_once(table: Reals, count: int) -> bool:
    cholesky, invert = get_lapack_funcs(["potrf", "potri"], [table])
    # SciPy has a BLAS of its own, whose threads would go on spinning against NumPy's.
    with one_blas_thread():
        factor, failed = cholesky(table[:count, :count].T)
        if failed:
            return False
        upper = invert(factor, overwrite_c=True)[0]
    inverse = np.add(upper, upper.T, out=table[:count, :count])
    np.fill_diagonal(inverse, upper.diagonal())
    link = inverse @ table[:count, count:]
    table[count:, count:] -= table[:count, count:].T @ link
    table[:count, count:], table[count:, :count] = link, link.T
    inverse *= -1
    return True


@compiled
def _eliminate_in_turn(table: Reals, count: int) -> bool:
    for at in range(count):
        if not table[at, at] > 0:
            return False
        _pivot(table, at)
    return True


@compiled
def _arrange(matrix: Floats, places: Ints, units: Floats, diagonal: Floats, table: Reals) -> None:
    for at in range(len(places)):
        row, entries = matrix[places[at]], table[at]
        for other in range(len(places)):
            entries[other] = row[np.uint32(places[other])] * units[at] * units[other]
        entries[at] += diagonal[at]


@compiled
def _least_curvature(table: Reals, count: int) -> float:
    least = 1.0
    for at in range(len(table)):
        left = -1 / table[at, at] if at < count else table[at, at]
        least = min(least, left) if left > 0 else 0.0
    return least


@compiled
def _minimise(
    table: Reals,
    order: Ints,
    count: int,
    signs: Floats,
    l1: Floats,
    scale: Floats,
    ridge: float,
    middle: float,
    lams: Floats,
    betas: Floats,
    gradients: Floats,
    goals: Floats,
    most_sweeps: int,
    live: Ints,
    targets: Floats,
) -> int:
    """Fill `targets`; give the `count` of columns that are still eliminated, or -1."""
    size, number, row = len(order), table.dtype.type, 0
    residual, move = np.empty(size, table.dtype), np.empty(size, table.dtype)
    start, end, gradient, threshold = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    while row < len(live):
        point = live[row]
        stretch = (1 + middle * ridge) / (1 + lams[point] * ridge)  # allows for this lambda's ridge
        for at in range(size):
            j = order[at]
            start[at] = end[at] = betas[point, j] * scale[j]
            gradient[at] = stretch * gradients[point, j] / scale[j]
            threshold[at] = stretch * lams[point] * l1[j] / scale[j]
            residual[at] = gradient[at] + threshold[at] * signs[j] if at < count else 0.0
        # For an eliminated column this is its move; for another, the fall in its gradient.
        for at in range(size):
            entries, total = table[at], number(0)
            for other in range(count):
                total += entries[other] * residual[other]
            move[at] = total

        rest = (gradient[count:], threshold[count:], end[count:], move[count:])
        if not _sweep(table, rest, goals[point], most_sweeps):
            return -1
        for at in range(count, size):
            change, entries = number(end[at] - start[at]), table[at]
            if change:
                for other in range(count):
                    move[other] -= change * entries[other]

        before = count
        for at in range(size - 1, -1, -1):
            j = order[at]
            targets[row, j] = (start[at] + move[at] if at < before else end[at]) / scale[j]
            if at < before and l1[j] > 0 and targets[row, j] * signs[j] < 0:
                count -= 1
                _swap(table, order, at, count)
                _pivot(table, count)
        row += count == before  # otherwise a sign has failed, and this lambda is solved again
    return count


@compiled
def _sweep(
    table: Reals, rest: tuple[Floats, Floats, Floats, Reals], goal: float, most: int
) -> bool:
    """Coordinate descent on the table's last columns. False means that it diverges."""
    gradient, threshold, beta, fall = rest
    first_gain, count = 0.0, len(table) - len(beta)
    for sweep in range(most):
        worst, gain = 0.0, 0.0
        for at in range(len(beta)):
            if not beta[at] and abs(gradient[at] - fall[at]) <= threshold[at]:
                continue
            entries = table[count + at, count:]
            curvature = entries[at]
            new = shrink(curvature * beta[at] - gradient[at] + fall[at], threshold[at]) / curvature
            change, beta[at] = table.dtype.type(new - beta[at]), new
            if change:
                worst = max(worst, abs(change) * curvature)
                gain += change * curvature * change if curvature > 0 else np.nan
                for other in range(len(fall)):
                    fall[other] -= change * entries[other]
        first_gain = first_gain if sweep else gain
        if not gain <= _DIVERGING * first_gain:
            return False
        if worst <= goal:
            break
    return True


@compiled
def _swap(table: Reals, order: Ints, a: int, b: int) -> None:
    order[a], order[b] = order[b], order[a]
    for i in range(len(table)):
        table[a, i], table[b, i] = table[b, i], table[a, i]
    for i in range(len(table)):
        table[i, a], table[i, b] = table[i, b], table[i, a]


@compiled
def _pivot(table: Reals, at: int) -> None:
    """Eliminate a column, or undo its elimination, which has made its diagonal negative.

    Only its row is read: a float32 matrix is not quite symmetric, and pivots would magnify that.
    """
    pivots, diagonal = table[at], table[at, at]
    for i in range(len(table)):
        if i != at:
            entries, factor = table[i], pivots[i] / diagonal
            for other in range(len(table)):
                entries[other] -= factor * pivots[other]
    for i in range(len(table)):
        table[i, at] = pivots[i] / abs(diagonal)
        pivots[i] = table[i, at]
    pivots[at] = -1 / diagonal
