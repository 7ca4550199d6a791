"""What every quadratic model of the loss gives to the descent."""

from abc import ABC, abstractmethod

from arcsurv.arrays import Floats, Ints
from arcsurv.solver import tuning
from arcsurv.solver.problem import Points, Problem


class Model(ABC):
    """A quadratic model for the `live` rows of `points`, with its curvature near `guesses`."""

    most_steps = tuning.MOST_STEPS

    @abstractmethod
    def __init__(self, problem: Problem, points: Points, live: Ints, guesses: Floats) -> None: ...

    @abstractmethod
    def minimise(self, points: Points, live: Ints) -> Floats:
        """The coefficients that minimise the model plus the penalty, a row for each `live` one."""


def soft_threshold(beta: Floats, gradient: Floats, curvature: Floats, threshold: Floats) -> Floats:
    """Each coordinate's minimum under its own curvature: Eq 6 of the ARC paper."""
    shifted = curvature * beta - gradient
    return (shifted - shifted.clip(-threshold, threshold)) / curvature
