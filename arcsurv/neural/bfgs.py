"""Self-scaling BFGS, which is faster here than scipy's optimisers (benchmarks/plann.py)."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from arcsurv.arrays import Floats
from arcsurv.compiled.jit import compiled

MAX_STEPS = 5000
_MOST_DENSE = 1000  # past this many weights, a dense inverse Hessian costs more than it saves
_LONGEST_STEP = 2.0  # a longer one saturates units, which then learn nothing
_SUFFICIENT, _FLATTER = 1e-4, 0.9  # Wolfe's conditions


class Minimum(NamedTuple):
    theta: Floats
    value: float
    converged: bool


def minimise(
    objective: Callable[[Floats], tuple[float, Floats]], theta: Floats, variance: float, tol: float
) -> Minimum:
    """Descend until a step gains, and the next promises, less than `tol` of the value.

    The first estimate of the inverse Hessian is `variance` times the identity.
    """
    if len(theta) > _MOST_DENSE:
        from scipy.optimize import minimize

        options = {"ftol": tol / 10, "maxiter": MAX_STEPS}  # its steps are the smaller
        found = minimize(objective, theta, jac=True, method="L-BFGS-B", options=options)
        return Minimum(found.x, found.fun, found.status != 1)
    value, gradient = objective(theta)
    inverse, direction = variance * np.eye(len(theta)), -variance * gradient
    for _ in range(MAX_STEPS):
        step, new_value, new_gradient = _line_search(objective, theta, value, gradient, direction)
        if not new_value < value:  # only rounding is left
            return Minimum(theta, value, True)
        direction = np.empty(len(theta))
        _update(inverse, step, gradient, new_gradient, direction)
        gain = value - new_value
        theta, value, gradient = theta + step, new_value, new_gradient
        if gain < tol * value and -gradient.dot(direction) < tol * value:
            return Minimum(theta, value, True)
    return Minimum(theta, value, False)


def _line_search(
    objective: Callable[[Floats], tuple[float, Floats]],
    theta: Floats,
    value: float,
    gradient: Floats,
    direction: Floats,
) -> tuple[Floats, float, Floats]:
    """A step that descends enough, with the value and the gradient at its end."""
    length = math.sqrt(direction.dot(direction))
    step = direction * (_LONGEST_STEP / length) if length > _LONGEST_STEP else direction
    slope = gradient.dot(step)
    new_value, new_gradient = objective(theta + step)
    while new_value < value and new_gradient.dot(step) < _FLATTER * slope:
        further = objective(theta + 3 * step)
        if further[0] >= new_value:
            break
        step, slope, (new_value, new_gradient) = 3 * step, 3 * slope, further
    while new_value > value + _SUFFICIENT * slope and value + slope < value:
        # The minimum of the parabola through both ends.
        shrink = max(0.1, slope / (2 * (value + slope - new_value)))
        step, slope = shrink * step, shrink * slope
        new_value, new_gradient = objective(theta + step)
    return step, new_value, new_gradient


@compiled
def _update(
    inverse: Floats, step: Floats, old_gradient: Floats, gradient: Floats, direction: Floats
) -> None:
    """Take the step's curvature into `inverse`, and put the next direction in `direction`."""
    size = len(step)
    image = np.empty(size)
    along = across = 0.0
    for i in range(size):
        total = 0.0
        for j in range(size):
            total += inverse[i, j] * (gradient[j] - old_gradient[j])
        image[i] = total
        along += step[i] * (gradient[i] - old_gradient[i])
        across += total * (gradient[i] - old_gradient[i])
    scale = 1.0
    if along > 0:
        # BFGS is slow to enlarge an estimate that is too small, so scale it up first.
        scale = max(1.0, along / across)
        for i in range(size):
            image[i] = ((1 + scale * across / along) / 2 * step[i] - scale * image[i]) / along
    else:
        image[:] = 0.0
    for i in range(size):
        total, step_i, image_i = 0.0, step[i], image[i]
        for j in range(size):
            entry = scale * inverse[i, j] + step_i * image[j] + image_i * step[j]
            inverse[i, j] = entry
            total += entry * gradient[j]
        direction[i] = -total
