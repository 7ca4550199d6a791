"""Which columns a block of lambdas works on, and the check that no other was needed."""

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.cox.problem import Neighbourhood, Points, Problem
from arcsurv.cox.products import LANES, transposed_times
from arcsurv.jit import kernel

_TOO_SMALL_TO_SCREEN = 40_000  # numbers in the design
_DOUBT = 1e-6  # the check's rounding is far below this; a column so near its threshold is let in
U = dict(c0=0.0, c=0.7, room=100, grow=0.5, more=0.05, tail=1.4, cap=2.5)


class Screen:
    """Predicts from the gradients' course when each column enters."""

    def __init__(self, problem: Problem, tol: float) -> None:
        self._problem, self._l1 = problem, problem.penalty.l1
        self._sparse = not isinstance(problem.covariates.X, np.ndarray)
        self._lacking = np.zeros(len(self._l1), bool)
        self._caution = U["c"]

    def choose(self, trail: Points, lams: Floats) -> tuple[Floats, Ints]:
        """The columns that may be active in `lams`, which are cut short if those are many."""
        n, p = self._problem.covariates.X.shape
        if n * p <= _TOO_SMALL_TO_SCREEN:
            return lams, np.arange(p)
        likely, possible = (
            _entries(trail.lams, trail.betas, trail.gradients, self._l1, self._lacking, caution)
            for caution in (U["c0"], self._caution)
        )
        certain = np.count_nonzero(likely == np.inf)
        room = max(int(U["grow"] * certain), p // 8 if self._sparse else U["room"])
        fitting = np.count_nonzero(lams >= _nth_largest(likely, certain + room))
        if U["tail"] * fitting < len(lams):
            lams = lams[: max(fitting, 1)]
        if self._sparse and len(lams) > LANES:
            lams = lams[: len(lams) // LANES * LANES]
        cut = max(lams[-1], _nth_largest(possible, certain + int(U["cap"] * room)))
        columns = np.flatnonzero(possible >= cut)
        return lams, np.arange(p) if len(columns) > 0.75 * p else columns

    def check(self, near: Neighbourhood, columns: Ints, solved: Points) -> tuple[Points, int]:
        """The points on all columns, and how many in a row need none beyond `columns`."""
        problem, lams = self._problem, solved.lams
        X, coupling = problem.covariates.single(), problem.penalty.coupling
        (scores,) = near.problem.in_batches(
            lambda betas: (transposed_times(X, near.slopes(betas)[1]),), solved.betas
        )
        gradients = np.multiply(scores, 1 / problem.total_weight, dtype=float)
        betas = np.zeros(gradients.shape)
        betas[:, columns] = solved.betas
        if coupling is not None:
            gradients += lams[:, None] * (betas @ coupling)
        gradients[:, columns] = solved.gradients

        outside, excess = self._l1.copy(), np.zeros(len(self._l1))
        outside[columns] = np.inf
        passed = _excess(lams, gradients, outside, problem.covariates.scale, excess)
        room = max(np.count_nonzero(solved.betas[-1]), U["room"])
        self._lacking = (excess > 0) & (excess >= _nth_largest(excess, room))
        if not passed:  # drop none, so that the working set grows until a lambda passes
            self._lacking[columns] = True
        if passed < len(lams):
            self._caution = min(self._caution + U["more"], 0.7)
        return Points(lams, betas, solved.logliks, gradients), passed


def _nth_largest(values: Floats, n: int) -> float:
    positive = values[values > 0]
    return np.partition(positive, -n)[-n] if len(positive) > n else 0.0


@kernel
def _entries(
    lams: Floats, betas: Floats, gradients: Floats, l1: Floats, lacking: Floats, caution: float
) -> Floats:
    """The lambda at which each column enters, if its gradient keeps its course or does worse.

    A `caution` of 1 with no drift is the strong rule. Columns that are needed get infinity.
    """
    entries = np.empty(len(l1))
    last = len(lams) - 1
    lam = lams[last]
    rate = 1 / (lams[0] - lam) if lams[0] > lam else 0.0
    for j in range(len(l1)):
        gradient, drift = gradients[last, j], (gradients[last, j] - gradients[0, j]) * rate
        closing = (1 + caution) * l1[j]
        upper = (lam * l1[j] - gradient) / max(closing + drift, 1e-300)
        lower = (lam * l1[j] + gradient) / max(closing - drift, 1e-300)
        entries[j] = (
            np.inf
            if lacking[j] or l1[j] == 0
            else (lam - max(min(upper, lower), -lam)) * (1 + caution / 30)
        )
    for point in range(1, len(lams)):
        for j in range(len(l1)):
            entries[j] = np.inf if betas[point, j] else entries[j]
    return entries


@kernel
def _excess(lams: Floats, gradients: Floats, l1: Floats, scale: Floats, excess: Floats) -> int:
    """Fill in how far each column passes its threshold; give the first lane in which one does."""
    passed = len(lams)
    for lane in range(len(lams)):
        lam, gradient = lams[lane], gradients[lane]
        for j in range(len(l1)):
            over = abs(gradient[j]) - lam * l1[j] + _DOUBT * scale[j]
            if over > 0:
                excess[j], passed = max(excess[j], over / scale[j]), min(passed, lane)
    return passed
