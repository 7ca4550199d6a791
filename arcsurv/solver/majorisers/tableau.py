"""Coordinate descent on a quadratic, with part of it solved exactly.

Sweeps crawl on correlated columns. So the *core*, the columns whose sign is known, is eliminated,
and moves exactly with each coordinate update of the others. A core column that reaches zero is
released to those others.
"""

from typing import Any

import numpy as np
from scipy.linalg import get_lapack_funcs

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.compiled.jit import compiled
from arcsurv.compiled.simd import shrink
from arcsurv.parallel import one_blas_thread

_MOST_SWEEPS = 200
_ENOUGH = 0.02  # sweeps stop at this share of a lane's violation
_DIVERGING = 1e4  # times the first sweep's gain: rounding has made the table indefinite
_WORTH_LAPACK = 64  # columns


class Tableau:
    """The Hessian [[A, B], [B', D]], overwritten by [[-inv(A), inv(A) B], [., D - B' inv(A) B]].

    Its columns are the design's `order`, the core first. They are standardised: the Hessian is
    ``units * matrix * units + diag(own)``.

    Attributes
    ----------
    unexplained : float
        The least curvature that any column has beyond the core's others. It is positive if the
        tableau can be used.
    """

    def __init__(
        self, matrix: Floats, columns: Ints, core: Bools, units: Floats, own: Floats, dtype: Any
    ) -> None:
        self._table, places = np.empty(matrix.shape, dtype), (~core).argsort(kind="stable")
        self.order = columns[places]
        self._n_core = int(np.count_nonzero(core))
        _arrange(matrix, places, units[self.order], own[self.order], self._table)
        eliminate = _eliminate_at_once if len(core) > _WORTH_LAPACK else _eliminate_in_turn
        definite = not self._n_core or eliminate(self._table, self._n_core)
        self.unexplained: float = definite and _unexplained(self._table, self._n_core)

    def extend(self, new: Ints, rows: Floats, units: Floats, own: Floats, least: float) -> None:
        """Take in `new` columns, given the matrix's `rows` for them and their `least` curvature."""
        core, old, order = self._n_core, len(self.order), np.concatenate([self.order, new])
        table = np.empty((len(order), len(order)), self._table.dtype)
        border = table[old:]
        np.multiply(rows.take(order, axis=1), units[order], out=border, casting="same_kind")
        border *= units[new, None]
        through_core = border[:, :core] @ self._table[:core]
        border[:, old:] += through_core[:, :core] @ border[:, :core].T
        border[:, :core] = 0
        border[:, :old] -= through_core
        table[:old, :old], table[:old, old:] = self._table, border.T[:old]
        np.fill_diagonal(table[old:, old:], np.maximum(table.diagonal()[old:] + own[new], least))
        self._table, self.order = table, order

    def minimise(self, targets: Floats, *lanes: Any) -> float:
        """Fill `targets` from the arguments of `_minimise`; give the mean number of sweeps.

        That is negative if the table has proved indefinite.
        """
        self._n_core, sweeps = _minimise(self._table, self.order, self._n_core, *lanes, targets)
        return sweeps / len(targets)


def _eliminate_at_once(table: Any, core: int) -> bool:
    cholesky, invert = get_lapack_funcs(["potrf", "potri"], [table])
    # SciPy has a BLAS of its own, whose threads would go on spinning against NumPy's.
    with one_blas_thread():
        factor, failed = cholesky(table[:core, :core].T)
        if failed:
            return False
        upper = invert(factor, overwrite_c=True)[0]
    inverse = np.add(upper, upper.T, out=table[:core, :core])
    np.fill_diagonal(inverse, upper.diagonal())
    link = inverse @ table[:core, core:]
    table[core:, core:] -= table[:core, core:].T @ link
    table[:core, core:], table[core:, :core] = link, link.T
    inverse *= -1
    return True


@compiled
def _eliminate_in_turn(table: Any, core: int) -> bool:
    for at in range(core):
        if not table[at, at] > 0:
            return False
        _pivot(table, at)
    return True


@compiled
def _arrange(matrix: Floats, places: Ints, units: Floats, own: Floats, table: Any) -> None:
    for at in range(len(places)):
        row, entries = matrix[places[at]], table[at]
        for other in range(len(places)):
            entries[other] = row[np.uint32(places[other])] * units[at] * units[other]
        entries[at] += own[at]


@compiled
def _unexplained(table: Any, core: int) -> float:
    least = 1.0
    for at in range(len(table)):
        left = -1 / table[at, at] if at < core else table[at, at]
        least = min(least, left) if left > 0 else 0.0
    return least


@compiled
def _minimise(
    table: Any,
    order: Ints,
    n_core: int,
    signs: Floats,
    l1: Floats,
    scale: Floats,
    ridge: float,
    middle: float,
    lams: Floats,
    betas: Floats,
    gradients: Floats,
    live: Ints,
    violations: Floats,
    targets: Floats,
) -> tuple[int, int]:
    """Fill `targets`; give the core's new size and the sweeps.

    The table holds the `middle` lambda's ridge, which is `ridge` times that lambda beside the rest
    of the curvature. Each lane's step is stretched to its own.
    """
    size, number, row, sweeps = len(order), table.dtype.type, 0, 0
    force, move = np.empty(size, table.dtype), np.empty(size, table.dtype)
    start, slope, threshold, end = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    while row < len(live):
        lane = live[row]
        stretch = (1 + middle * ridge) / (1 + lams[lane] * ridge)
        for at in range(size):
            j = order[at]
            start[at] = end[at] = betas[lane, j] * scale[j]
            slope[at] = stretch * gradients[lane, j] / scale[j]
            threshold[at] = stretch * lams[lane] * l1[j] / scale[j]
            force[at] = slope[at] + threshold[at] * signs[j] if at < n_core else 0.0
        for at in range(size):
            entries, total = table[at], number(0)
            for other in range(n_core):
                total += entries[other] * force[other]
            move[at] = total

        eased = move[n_core:]  # how far the moves so far have brought the slopes down
        first_gain = 0.0
        for sweep in range(_MOST_SWEEPS if n_core < size else 0):
            worst, gain, sweeps = 0.0, 0.0, sweeps + 1
            for at in range(n_core, size):
                if not end[at] and abs(slope[at] - move[at]) <= threshold[at]:
                    continue
                curvature, entries = table[at, at], table[at, n_core:]
                new = shrink(curvature * end[at] - slope[at] + move[at], threshold[at]) / curvature
                change, end[at] = number(new - end[at]), new
                if change:
                    worst = max(worst, abs(change) * curvature)
                    gain += change * curvature * change if curvature > 0 else np.nan
                    for other in range(len(eased)):
                        eased[other] -= change * entries[other]
            first_gain = first_gain if sweep else gain
            if not gain <= _DIVERGING * first_gain:
                return n_core, -1
            if worst <= _ENOUGH * violations[lane]:
                break
        for at in range(n_core, size):
            change, entries = number(end[at] - start[at]), table[at]
            if change:
                for other in range(n_core):
                    move[other] -= change * entries[other]

        was = n_core
        for at in range(size - 1, -1, -1):
            j = order[at]
            targets[row, j] = (start[at] + move[at] if at < was else end[at]) / scale[j]
            if at < was and l1[j] > 0 and targets[row, j] * signs[j] < 0:
                n_core -= 1
                _swap(table, order, at, n_core)
                _pivot(table, n_core)
        row += n_core == was
    return n_core, sweeps


@compiled
def _swap(table: Any, order: Ints, a: int, b: int) -> None:
    order[a], order[b] = order[b], order[a]
    for i in range(len(table)):
        table[a, i], table[b, i] = table[b, i], table[a, i]
    for i in range(len(table)):
        table[i, a], table[i, b] = table[i, b], table[i, a]


@compiled
def _pivot(table: Any, at: int) -> None:
    """Eliminate a column, or undo its elimination, which has made its diagonal negative.

    Only its row is read: a rough matrix is not quite symmetric, and pivots would magnify that.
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
