"""The first majoriser on a sparse design: coordinate sweeps straight over its columns."""

from typing import Any

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.compiled.jit import compiled
from arcsurv.compiled.lanes import LANES, add_scaled, load, store
from arcsurv.compiled.simd import shrink
from arcsurv.linalg.moments import moments
from arcsurv.linalg.products import entries
from arcsurv.solver.descent import Majorise, has_slowed
from arcsurv.solver.majorisers.implicit import ImplicitHessian
from arcsurv.solver.problem import Neighbourhood

_MOST_SWEEPS = 10
_ENOUGH = 0.3  # a last sweep's largest correction, as a share of the lane's violation
_NEARLY = 0.95  # of its threshold: such a column is swept with those that have passed theirs


class Sweeps:
    """Takes the curvature by eta to be each row's expected count, less their mean's share.

    That is above the Hessian, and close to it where risk sets are large.
    """

    patience, memory, sweeps = 1000, 4, 0.0

    def __init__(self, near: Neighbourhood, lams: Floats, betas: Floats, guesses: Floats) -> None:
        problem, expected = near.problem, near.likelihood.diagonal
        self._X, self._penalty = problem.covariates.single, problem.penalty
        self._weights = (expected / problem.total_weight).astype(np.float32)
        self._total, self._scale = expected.sum() / problem.total_weight, problem.covariates.scale
        self._mean, sd = moments(self._X, expected)
        self._curvature = self._total * (sd**2 + 1e-6 * (self._mean**2 + self._scale**2))

    def minimise(
        self, lams: Floats, betas: Floats, gradients: Floats, live: Ints, violations: Floats
    ) -> Floats:
        """The next coefficients of the `live` lanes, one row each."""
        targets, penalty = betas[live], self._penalty
        columns = (self._mean, self._curvature, self._scale, penalty.l1, penalty.ridge)
        for begin in range(0, len(live), LANES):
            lanes = live[begin : begin + LANES]
            some, slopes = targets[begin : begin + LANES], gradients[lanes]
            urged = abs(slopes) >= _NEARLY * lams[lanes, None] * penalty.l1
            swept = np.flatnonzero((urged | (some != 0)).any(axis=0))
            pushes = np.zeros((len(self._weights) + 1, LANES), np.float32)
            sweeps = _sweep(
                *entries(self._X), self._weights, self._total, *columns,
                swept, lams[lanes], slopes, _ENOUGH * violations[lanes], some, pushes,
            )  # fmt: skip
            self.sweeps = max(self.sweeps, sweeps)
        return targets

    def successor(self, age: int, progress: float) -> Majorise | None:
        """Conjugate gradients, if sweeps crawl or the bound is loose."""
        slow = self.sweeps == _MOST_SWEEPS or has_slowed(age, progress)
        return ImplicitHessian if slow else None


@compiled
def _sweep(
    starts: Any,
    rows: Any,
    values: Any,
    weights: Any,
    total: float,
    mean: Floats,
    curvature: Floats,
    scale: Floats,
    l1: Floats,
    ridge: Floats,
    swept: Ints,
    lams: Floats,
    slopes: Floats,
    goals: Floats,
    targets: Floats,
    pushes: Any,
) -> int:
    """Move `targets` until each lane meets its goal, and give the number of sweeps.

    `pushes` gathers each row's weight times its change of eta; its last row is for passing lanes.
    """
    spare, pushed = len(weights), np.zeros(LANES)
    for sweep in range(_MOST_SWEEPS):
        settled = True
        for j in swept:
            pushes[spare] = 0
            bent, moves = load(pushes, spare), False
            for at in range(starts[j], starts[j + 1]):
                bent = add_scaled(bent, values[at], load(pushes, rows[at]))
            store(pushes, spare, bent)
            for lane in range(len(lams)):
                slope = slopes[lane, j] + pushes[spare, lane] - mean[j] * pushed[lane]
                beta, own = targets[lane, j], curvature[j] + lams[lane] * ridge[j]
                targets[lane, j] = shrink(own * beta - slope, lams[lane] * l1[j]) / own
                pushes[spare, lane] = change = targets[lane, j] - beta
                slopes[lane, j] += lams[lane] * ridge[j] * change
                pushed[lane] += total * mean[j] * change
                settled &= abs(change) * own <= goals[lane] * scale[j]
                moves |= change != 0
            changes = load(pushes, spare)
            for at in range(starts[j], starts[j + 1] if moves else starts[j]):
                i = rows[at]
                store(pushes, i, add_scaled(load(pushes, i), weights[i] * values[at], changes))
        if settled:
            return sweep + 1
    return _MOST_SWEEPS
