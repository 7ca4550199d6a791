"""Anderson's acceleration of many fixed-point iterations at once.

Walker and Ni (2011), SIAM Journal on Numerical Analysis 49, 1715-1735, with restarts.
"""

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.compiled.jit import compiled

_DEPENDENT = 1e-12  # a change of step with so little that is new starts the history anew


class Anderson:
    """Remembers the last steps of iterations that are the rows of an array of some `shape`.

    Attributes
    ----------
    remembered : one entry an iteration
        How many steps. Set it to 0 to forget them.
    """

    def __init__(self, shape: tuple[int, ...], memory: int) -> None:
        count, width = shape
        self._history = np.empty((count, memory + 1, 2, width))
        self.remembered = np.zeros(count, np.int64)

    def extrapolate(
        self, which: Ints, points: Floats, images: Floats, scale: Floats, safeguard: bool = False
    ) -> None:
        """Improve `images`, to which the iterations `which` have mapped their rows of `points`.

        Steps are measured after multiplying by `scale`. With `safeguard`, an iteration whose step
        has grown goes back to its last plain image, and starts anew.
        """
        _extrapolate(which, points, images, scale, safeguard, self._history, self.remembered)


@compiled
def _extrapolate(
    which: Ints,
    points: Floats,
    images: Floats,
    scale: Floats,
    safeguard: bool,
    history: Floats,
    remembered: Ints,
) -> None:
    """A history holds the last step and image, and then the changes of the steps, made
    orthonormal, each beside the change of image that goes with it.
    """
    for row, at in enumerate(which):
        point, image, past = points[at], images[row], history[at]
        newest = 1 if remembered[at] == len(past) else remembered[at]
        last_step, last_image = past[0, 0], past[0, 1]
        if safeguard and remembered[at] > 1:
            length = 0.0
            for j in range(len(point)):
                length += ((image[j] - point[j]) * scale[j]) ** 2
            if length > _dot(last_step, last_step):
                for j in range(len(point)):
                    image[j] = last_image[j]
                remembered[at] = 0
                continue
        step_change, image_change = past[newest, 0], past[newest, 1]
        for j in range(len(point)):
            step = (image[j] - point[j]) * scale[j]
            step_change[j], image_change[j] = step - last_step[j], image[j] - last_image[j]
            last_step[j], last_image[j] = step, image[j]
        remembered[at] = newest + 1
        length = _dot(step_change, step_change) if newest else 0.0
        for older in range(1, newest):
            overlap = _dot(step_change, past[older, 0])
            for j in range(len(point)):
                step_change[j] -= overlap * past[older, 0, j]
                image_change[j] -= overlap * past[older, 1, j]
        fresh = _dot(step_change, step_change)
        if not newest or fresh <= _DEPENDENT * length:
            remembered[at] = 1
            continue
        for j in range(len(point)):
            step_change[j] *= fresh**-0.5
            image_change[j] *= fresh**-0.5
        for older in range(1, newest + 1):
            share = _dot(last_step, past[older, 0])
            for j in range(len(point)):
                image[j] -= share * past[older, 1, j]


@compiled
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total
