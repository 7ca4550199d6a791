"""The default majoriser: the Hessian on the working set."""

from typing import Any

import numpy as np
from scipy.linalg import lapack

from arcsurv.arrays import Floats, Ints
from arcsurv.cox.descent import Majorise
from arcsurv.cox.problem import Neighbourhood
from arcsurv.cox.products import transposed_times
from arcsurv.jit import kernel

_MOST_SWEEPS = 200
_NEARLY = 0.98  # of its threshold: such a column wakes with those that have passed theirs
_ENOUGH = 0.01  # sweeps stop at this share of a lane's violation
_DIVERGING = 1e4  # or at this multiple of it, which rounding in the table can bring about
_WORTH_SINGLE_PRECISION = 3e6  # multiplications


class LocalHessian:
    """The Hessian at the block's middle, on the likely columns and on others as they wake.

    Sweeps crawl on correlated columns, so the *core*, the columns whose sign stays the same
    throughout the block, is eliminated by Cholesky's method and moves exactly with each coordinate
    update of the others. A core column that reaches zero is released to those others.
    """

    patience, memory, sweeps = 300, 4, 0.0

    def __init__(self, near: Neighbourhood, lams: Floats, betas: Floats, guesses: Floats) -> None:
        problem = near.problem
        covariates, self._penalty = problem.covariates, problem.penalty
        self._near, self._lam = near, lams[len(lams) // 2]
        self._inverse_scale, self._signs = 1 / covariates.scale, np.sign(betas[0])
        dense = isinstance(covariates.X, np.ndarray)
        k = problem.n_likely if dense and not betas[:, problem.n_likely :].any() else betas.shape[1]
        self._dormant, self._stepped = np.arange(k, betas.shape[1]), False
        steady = np.minimum(self._signs * betas[-1], self._signs * guesses[-1]) > 0
        core = (steady | (self._penalty.l1 == 0))[:k]
        self._order, self._n_core = (~core).argsort(kind="stable"), np.count_nonzero(core)

        diagonal = self._penalty.diagonal()[:k]
        self._ridge = problem.total_weight * diagonal @ self._inverse_scale[:k] ** 2
        rough = dense and len(covariates.X) * k * k > _WORTH_SINGLE_PRECISION
        self._build(rough)
        if rough and self._is_collinear():
            self._build(rough=False)

    def _build(self, rough: bool) -> None:
        covariates, order = self._near.problem.covariates, self._order
        self._X, self._centre = covariates.X, covariates.mean
        if rough and covariates.is_large:
            self._X, self._centre = covariates.single(), np.zeros(len(self._centre), np.float32)
        X, centre = self._X[:, : len(order)], self._centre[: len(order)]
        information = self._near.likelihood.information(X, centre=centre, rough=rough)
        self._curvature = information.diagonal() @ self._inverse_scale[: len(order)] ** 2
        self._damping = (1e-6 if rough else 1e-11) * covariates.scale**2
        while not self._eliminate(self._penalised(information[order], order, order)):
            self._damping *= 100

    def _is_collinear(self) -> bool:
        """Whether the core leaves some column too little variance for single precision."""
        left, covariates = self._table.diagonal().copy(), self._near.problem.covariates
        left[: self._n_core] = -1 / left[: self._n_core]
        least = 100 * self._damping * ~covariates.constant
        return bool((left < least[self._order]).any())

    def _penalised(self, information: Floats, rows: Ints, columns: Ints) -> Floats:
        """The objective's Hessian on `rows` of the information; `columns` end with them."""
        part = information.take(columns, axis=1)
        part *= 1 / self._near.problem.total_weight
        if self._penalty.coupling is not None:
            part += self._lam * self._penalty.coupling.take(rows, axis=0).take(columns, axis=1)
        own = (self._lam * self._penalty.ridge + self._damping)[rows]
        part.reshape(-1)[len(columns) - len(rows) :: len(columns) + 1] += own
        return part

    def _eliminate(self, table: Floats) -> bool:
        """Turn [[A, B], [B', D]] into [[-inv(A), inv(A) B], [., D - B' inv(A) B]], if definite."""
        self._table = table
        if core := self._n_core:
            factor, failed = lapack.dpotrf(table[:core, :core].T)
            if failed:
                return False
            upper = lapack.dpotri(factor, overwrite_c=True)[0]
            inverse = upper + upper.T
            inverse.flat[:: core + 1] /= 2
            link = inverse @ table[:core, core:]
            table[core:, core:] -= table[core:, :core] @ link
            table[:core, :core], table[:core, core:], table[core:, :core] = -inverse, link, link.T
        return bool(table.diagonal()[core:].min(initial=1) > 0)

    def _wake(self, new: Ints) -> None:
        """Border the table with the `new` columns, as if they had been there all along."""
        core, size = self._n_core, len(self._order)
        bent = self._near.likelihood.curvature(self._X.take(new, axis=1) - self._centre[new])
        self._order = np.concatenate([self._order, new])
        border = self._penalised(transposed_times(self._X, bent.T).astype(float), new, self._order)
        through_core = border[:, :core] @ self._table[:core]
        border[:, size:] += through_core[:, :core] @ border[:, :core].T
        border[:, :core] = 0
        border[:, :size] -= through_core
        table = np.empty((len(self._order), len(self._order)))
        table[:size, :size], table[:size, size:], table[size:] = (
            self._table,
            border.T[:size],
            border,
        )
        self._table, corner = table, table.reshape(-1)[size * (len(table) + 1) :: len(table) + 1]
        np.maximum(corner, self._damping[new], out=corner)

    def minimise(
        self, lams: Floats, betas: Floats, gradients: Floats, live: Ints, violations: Floats
    ) -> Floats:
        """The next coefficients of the `live` lanes, one row each."""
        l1, dormant = self._penalty.l1, self._dormant
        if self._stepped and len(dormant):  # before, the gradients belong to a larger lambda
            urge = (abs(gradients[live][:, dormant]) / lams[live, None]).max(axis=0) / l1[dormant]
            if urge.max() > 1:
                self._wake(dormant[urge > _NEARLY])
                self._dormant = dormant[urge <= _NEARLY]
        self._stepped = True
        if self._ridge:  # the table has one lambda's ridge: stretch each lane's step to its own
            stretch = (self._curvature + self._lam * self._ridge) / (
                self._curvature + lams * self._ridge
            )
            lams, gradients = stretch * lams, stretch[:, None] * gradients
        targets = np.zeros((len(live), len(l1)))
        self._n_core, sweeps = _minimise_table(
            self._table, self._order, self._n_core, self._signs, l1, self._inverse_scale,
            lams, betas, gradients, live, violations, targets,
            np.empty((2, len(live), len(self._order))),
        )  # fmt: skip
        self.sweeps = max(self.sweeps, sweeps / len(live))
        return targets

    def successor(self, age: int, progress: float) -> Majorise | None:
        """A new Hessian, once the descent has slowed."""
        return LocalHessian if age >= 15 or (age >= 3 and progress > 0.6) else None


@kernel
def _soft_update(beta: float, gradient: float, curvature: float, threshold: float) -> float:
    shifted = curvature * beta - gradient
    if abs(shifted) <= threshold:
        return 0.0
    return (shifted - (threshold if shifted > 0 else -threshold)) / curvature


@kernel
def _minimise_table(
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
