"""Coordinate descent on a quadratic, with part of it solved exactly.

Sweeps crawl on correlated columns. So the *core*, the columns whose sign is known, is eliminated by
Cholesky's method, and moves exactly with each coordinate update of the others. A core column that
reaches zero is released to those others.
"""

from typing import Any

import numpy as np
from scipy.linalg import lapack

from arcsurv.arrays import Floats, Ints
from arcsurv.jit import kernel
from arcsurv.parallel import one_blas_thread

_MOST_SWEEPS = 200
_ENOUGH = 0.01  # sweeps stop at this share of a lane's violation
_DIVERGING = 1e4  # or at this multiple of it, which rounding in the table can bring about


class Tableau:
    """The Hessian [[A, B], [B', D]], overwritten by [[-inv(A), inv(A) B], [., D - B' inv(A) B]].

    Its columns are the design's `order`, of which the first `n_core` are the core.
    """

    def __init__(self, hessian: Floats, order: Ints, n_core: int) -> None:
        self._table, self.order, self._n_core = hessian, order, n_core
        if core := n_core:
            # SciPy has a BLAS of its own, whose threads would go on spinning against NumPy's.
            with one_blas_thread():
                factor, failed = lapack.dpotrf(hessian[:core, :core].T)
                upper = lapack.dpotri(factor, overwrite_c=True)[0]
            if failed:
                self.definite = False
                return
            inverse = upper + upper.T
            inverse.flat[:: core + 1] /= 2
            link = inverse @ hessian[:core, core:]
            hessian[core:, core:] -= hessian[core:, :core] @ link
            hessian[:core, :core], hessian[:core, core:] = -inverse, link
            hessian[core:, :core] = link.T
        self.definite = bool(hessian.diagonal()[core:].min(initial=1) > 0)

    def unexplained(self) -> Floats:
        """The curvature that each column has beyond the core's others."""
        left = self._table.diagonal().copy()
        left[: self._n_core] = -1 / left[: self._n_core]
        return left

    def extend(self, new: Ints, border: Floats, least: Floats) -> None:
        """Take in `new` columns, given the Hessian's rows for them and their `least` curvature."""
        core, old, size = self._n_core, len(self.order), len(self.order) + len(new)
        through_core = border[:, :core] @ self._table[:core]
        border[:, old:] += through_core[:, :core] @ border[:, :core].T
        border[:, :core] = 0
        border[:, :old] -= through_core
        table = np.empty((size, size))
        table[:old, :old], table[:old, old:], table[old:] = self._table, border.T[:old], border
        np.fill_diagonal(table[old:, old:], np.maximum(table.diagonal()[old:], least))
        self._table, self.order = table, np.concatenate([self.order, new])

    def minimise(self, targets: Floats, *lanes: Any) -> float:
        """Fill `targets` from the arguments of `_minimise`; give the mean number of sweeps."""
        work = np.empty((2, len(targets), len(self.order)))
        self._n_core, sweeps = _minimise(
            self._table, self.order, self._n_core, *lanes, targets, work
        )
        return sweeps / len(targets)


@kernel
def _soft_update(beta: float, gradient: float, curvature: float, threshold: float) -> float:
    shifted = curvature * beta - gradient
    if abs(shifted) <= threshold:
        return 0.0
    return (shifted - (threshold if shifted > 0 else -threshold)) / curvature


@kernel
def _minimise(
    table: Floats,
    order: Ints,
    n_core: int,
    signs: Floats,
    l1: Floats,
    inverse_scale: Floats,
    lams: Floats,
    betas: Floats,
    gradients: Floats,
    live: Ints,
    violations: Floats,
    targets: Floats,
    work: Any,
) -> tuple[int, int]:
    """Fill `targets`; give the core's new size and the sweeps. Table and `work` are in `order`."""
    forces, moves = work[0], work[1]
    while True:
        sweeps = 0
        for row in range(len(live)):
            for at in range(n_core):
                j, lane = order[at], live[row]
                forces[row, at] = gradients[lane, j] + lams[lane] * l1[j] * signs[j]
        for at in range(len(order)):
            entries = table[at]
            for row in range(len(live)):
                force, total = forces[row], 0.0
                for other in range(n_core):
                    total += entries[other] * force[other]
                moves[row, at] = total

        for row in range(len(live)):
            lane, move, target = live[row], moves[row], targets[row]
            slope, beta, outside = move[n_core:], betas[lane], order[n_core:]
            for at in range(len(outside)):
                slope[at] = gradients[lane, outside[at]] - slope[at]
                target[outside[at]] = beta[outside[at]]
            for _ in range(_MOST_SWEEPS):
                worst, sweeps = 0.0, sweeps + 1
                for at in range(len(outside)):
                    j, entries = outside[at], table[n_core + at, n_core:]
                    new = _soft_update(target[j], slope[at], entries[at], lams[lane] * l1[j])
                    change, target[j] = new - target[j], new
                    if change:
                        worst = max(worst, abs(change) * entries[at] * inverse_scale[j])
                        for other in range(len(slope)):
                            slope[other] += change * entries[other]
                if not _ENOUGH < worst / violations[lane] < _DIVERGING:
                    break
            for at in range(len(outside)):
                change, entries = target[outside[at]] - beta[outside[at]], table[n_core + at]
                if change:
                    for other in range(n_core):
                        move[other] -= change * entries[other]
            for at in range(n_core):
                target[order[at]] = beta[order[at]] + move[at]

        was = n_core
        for at in range(n_core - 1, -1, -1):
            j, crossed = order[at], False
            for row in range(len(live)):
                crossed |= l1[j] > 0 and targets[row, j] * signs[j] < 0
            if crossed:
                n_core -= 1
                _release(table, order, at, n_core)
        if n_core == was:
            return n_core, sweeps


@kernel
def _release(table: Floats, order: Ints, at: int, last: int) -> None:
    """Move the core column `at` to the core's `last` place, and undo its elimination."""
    order[at], order[last] = order[last], order[at]
    for i in range(len(table)):
        table[at, i], table[last, i] = table[last, i], table[at, i]
    for i in range(len(table)):
        table[i, at], table[i, last] = table[i, last], table[i, at]
    pivots, inverse = table[last], 1 / table[last, last]
    for i in range(len(table)):
        if i != last:
            entries = table[i]
            factor = entries[last] * inverse
            for other in range(len(table)):
                entries[other] -= factor * pivots[other]
            entries[last] = -factor
    for i in range(len(table)):
        pivots[i] = table[i, last]
    pivots[last] = -inverse
