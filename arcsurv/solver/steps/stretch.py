"""How each column's curvature at each lambda differs from that of the Hessian that they share.

A lambda has its own ridge. And the curvature along a rare or skewed column grows exponentially with
its coefficient, so a shared Hessian would overshoot there. That growth can be read off the
gradient: under a loss like Cox's, an indicator's curvature changes exactly as its gradient does.
A step takes each column as stretched by the root of the ratio of the two curvatures.
"""

from typing import Any

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.compiled.jit import compiled
from arcsurv.linalg.in_memory import InMemoryMatrix
from arcsurv.solver.loss import Derivatives
from arcsurv.solver.problem import Points, Problem
from arcsurv.solver.steps.coordinates import Start
from arcsurv.solver.weighted_l1 import WeightedL1

_ROUNDING = 1e-6  # of a variance in single precision
# For other columns than indicators the curvature is a forecast, so it may not fall far.
_LEAST_SHARE, _LEAST_FALL = 0.03, 0.25  # of the shared one, and of that at the step's start


class Stretch:
    """The columns' curvatures at the point whose derivatives are `near`, and at some `lam`.

    Attributes
    ----------
    means, curvatures : one entry a column
        The mean under the weights of `near.diagonal`; the standardised curvature, with the ridge.
    """

    def __init__(self, problem: Problem[WeightedL1], near: Derivatives, lam: float) -> None:
        covariates, penalty = problem.covariates, problem.penalty
        squares = covariates.scale**2
        self.means, variances, third, gradient = covariates.mean, squares, 0 * squares, 0 * squares
        if isinstance(covariates, InMemoryMatrix):  # elsewhere this would cost a pass
            moments = covariates.three_moments(near.diagonal, near.gradient)
            self.means, variances, third, gradient = moments
            variances = variances + _ROUNDING * (self.means**2 + squares)
        growth = third / variances * problem.loss.curvature_growth
        curvature = variances * (near.diagonal.sum() / problem.total_weight + 1e-300)
        self._l1, self.curvatures = penalty.l1, (curvature + lam * penalty.ridge) / squares
        self._columns = (penalty.ridge, curvature, gradient / problem.total_weight, growth)

    def start(self, points: Points, live: Ints, enough: float) -> Start:
        """The start of a step that may leave a share `enough` of each point's violation."""
        scales, goals = np.empty((len(live), len(self._l1))), enough * points.violations
        start = Start(points.lams, points.betas, points.gradients, goals, self._l1, live, scales)
        _set_scales(*self._columns, self.curvatures, *start)
        return start


@compiled
def _set_scales(
    ridge: Floats,
    curvature: Floats,
    gradient: Floats,
    growth: Floats,
    shared: Floats,
    *fields: Any,
) -> None:
    """Fill in the scales of the `Start` whose `fields` are given.

    The loss's `curvature` goes with its `gradient`, and changes by `growth` times as much. Each is
    averaged over the step, from the coefficient `now` to where it would be optimal.
    """
    lams, betas, gradients, _, l1, live, scales = fields
    for row in range(len(live)):
        point = np.uint64(live[row])
        lam = lams[point]
        for j in range(len(l1)):
            beta, own, threshold = betas[point, j], gradients[point, j], lam * l1[j]
            if_zero = min(max(own, -threshold), threshold)
            optimal = -threshold if beta > 0 else threshold if beta < 0 else if_zero
            now = curvature[j] + growth[j] * (own - lam * ridge[j] * beta - gradient[j])
            now = max(now, curvature[j] * _LEAST_SHARE)
            then = max(now + growth[j] * (optimal - own), now * _LEAST_FALL)
            mean = (now + 4 * np.sqrt(now * then) + then) / 6  # Simpson's rule on an exponential
            scales[row, j] = np.sqrt((mean + lam * ridge[j]) / shared[j])
