"""Which columns a block of lambdas works on, and the check that no other was needed."""

from typing import Any, NamedTuple

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.compiled.jit import compiled
from arcsurv.compiled.lanes import LANES
from arcsurv.linalg.products import transposed_times
from arcsurv.solver.anchor import Anchor
from arcsurv.solver.problem import Points, Problem

_TOO_SMALL_TO_SCREEN = 40_000  # numbers in the design
_DOUBT = 1e-6  # the check's rounding is far below this; a column so near its threshold is let in
_BIAS = 3e-5  # the share of a gradient that a sum of equal terms may lose besides
_LIKELY, _POSSIBLE = 0.02, 0.9  # the caution of the two forecasts
_ROOM, _ROOM_PER_ACTIVE = 130, 0.7  # how many columns may be expected to enter in one block
_EASY_SWEEPS = 15  # beyond these a step, the room shrinks
_STRETCH = 1.3  # a block this much too long is not cut, since its remainder would cost more
_MOST_COPIED = 0.75  # of the columns; beyond, all are worked on where they lie
_MARGIN = 0.9  # of lambda: a column that would enter there is taken in
_LOOK_AHEAD = 4
_RESERVE, _LAST_RESERVE = 2.2, 3  # columns taken in, for each that is expected


class Block(NamedTuple):
    """Lambdas that are solved together, and the columns that they work on."""

    lams: Floats
    columns: Ints
    likely: Ints | None = None  # the places of those that are expected to be active, if not all


class Screen:
    """Predicts from the gradients' course when each column enters."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._l1 = problem, problem.penalty.l1
        self._sparse = not problem.covariates.is_dense
        self._lacking = np.zeros(len(self._l1), bool)
        self._ease = 0.5  # the share of the room that a block may use

    def adapt(self, sweeps: float) -> None:
        """Let fewer columns enter at once where they are so correlated that sweeps crawl."""
        change = min((_EASY_SWEEPS / max(sweeps, 1)) ** 0.5, 1.5)
        self._ease = min(max(self._ease * change, 0.2), 1)

    def choose(self, trail: Points, lams: Floats, end: float) -> Block:
        """The columns that may be active in `lams`, which are cut short if those are many.

        The path stops at `end`, so no later block would share the cost of a column found lacking.
        """
        n, p = self._problem.covariates.X.shape
        if n * p <= _TOO_SMALL_TO_SCREEN and p <= _ROOM / 2:
            return Block(lams, np.arange(p))
        likely, possible = np.empty((2, p))
        for caution, entries in ((_LIKELY, likely), (_POSSIBLE, possible)):
            _forecast(trail.lams, trail.betas, trail.gradients, self._l1, caution, entries)
            entries[self._lacking] = np.inf
        certain = int(np.count_nonzero(likely == np.inf))
        room = self._ease * max(_ROOM_PER_ACTIVE * certain, _ROOM, p / 8 if self._sparse else 0)
        fitting = np.count_nonzero(lams >= _nth_largest(likely, certain + room))
        if _STRETCH * fitting < len(lams):
            lams = lams[: max(fitting, 1)]
        if self._sparse and len(lams) > LANES:
            lams = lams[: len(lams) // LANES * LANES]

        expected = likely >= max(lams[-1], _nth_largest(likely, certain + _STRETCH * room))
        n_likely = int(np.count_nonzero(expected))
        coupled = self._problem.penalty.coupling is not None  # a reserve then costs its square
        spare = _LAST_RESERVE if lams[-1] == end and not coupled else _RESERVE
        most = certain + spare * max(n_likely - certain, min(room, _ROOM))
        reserve = (possible >= max(lams[-1], _nth_largest(possible, most))) & ~expected
        columns = np.concatenate([expected.nonzero()[0], reserve.nonzero()[0]])
        if len(columns) > _MOST_COPIED * p:
            many_dormant = p - n_likely > _ROOM
            return Block(lams, np.arange(p), columns[:n_likely] if many_dormant else None)
        return Block(lams, columns, np.arange(n_likely))

    def check(self, anchor: Anchor, columns: Ints, solved: Points) -> tuple[Any, int]:
        """The gradients outside `columns`, and how many points in a row need none of those."""
        problem, lams = self._problem, solved.lams
        X, coupling = problem.covariates.single, problem.penalty.coupling
        (gradients,) = anchor.problem.in_batches(
            lambda betas: (transposed_times(X, anchor.slopes(betas)[1] / problem.total_weight),),
            solved.betas,
        )
        outside, excess = self._l1.copy(), np.zeros(len(self._l1))
        outside[columns] = np.inf
        if coupling is not None:
            slack = outside - (abs(gradients) / lams[:, None]).max(axis=0)
            pulled, pulls = coupling.gradient(solved.betas, columns, slack)
            gradients[:, pulled] += lams[:, None] * pulls

        passed = _excess(lams, gradients, outside, problem.covariates.scale, excess)
        room = max(int(np.count_nonzero(solved.betas[-1])), _ROOM)
        self._lacking = (excess > 0) & (excess >= _nth_largest(excess, room))
        if not passed:  # drop none, so that the working set grows until a lambda passes
            self._lacking[columns] = True
        return gradients, passed


class ProximalScreen:
    """For any penalty: a column is expected if a short proximal step would make it non-zero."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._lacking = problem, np.zeros(problem.covariates.shape[1], bool)

    def adapt(self, sweeps: float) -> None:
        """Nothing: splitting is not slowed by correlated columns."""

    def choose(self, trail: Points, lams: Floats, end: float) -> Block:
        """The columns that may be active in `lams`, which are cut short if those are many."""
        penalty, p = self._problem.penalty, len(self._lacking)
        if p <= _ROOM:
            return Block(lams, np.arange(p))
        certain = self._lacking | trail.betas[1:].any(axis=0)
        certain[np.asarray(penalty.unpenalised, int)] = True
        run = trail.lams[0] - trail.lams[-1]
        drift = (trail.gradients[-1] - trail.gradients[0]) * (1 / run if run > 0 else 0)
        gradients = trail.gradients[-1] + (trail.lams[-1] - lams)[:, None] * drift
        betas = np.broadcast_to(trail.betas[-1], gradients.shape)
        entering = penalty.short_step(betas, gradients, _MARGIN * lams) != 0
        needed = np.logical_or.accumulate(entering) | certain
        room = certain.sum() + max(_ROOM_PER_ACTIVE * certain.sum(), 2 * _ROOM)
        count = max(int((needed.sum(axis=1) <= room).sum()), 1)
        return Block(lams[:count], np.flatnonzero(needed[count - 1]))

    def check(self, anchor: Anchor, columns: Ints, solved: Points) -> tuple[Any, int]:
        """The gradients outside `columns`, and how many points in a row need none of those."""
        problem = self._problem
        (gradients,) = anchor.problem.in_batches(
            lambda betas: (
                problem.covariates.transposed_times(anchor.problem.slopes_at(betas)[1]),
            ),
            solved.betas,
        )
        gradients /= problem.total_weight
        _, betas, _, gradients = solved.among(columns, gradients)
        lacking = problem.penalty.short_step(betas, gradients, solved.lams) != 0
        needed = lacking.copy()
        lacking[:, columns] = False
        passed = int(np.append(lacking.any(axis=1), True).argmax())
        self._lacking = needed[passed : passed + _LOOK_AHEAD].any(axis=0)
        if not passed:  # drop none, so that the working set grows until a lambda passes
            self._lacking[columns] = True
        return gradients, passed


def _nth_largest(values: Floats, n: float) -> float:
    positive = values[values > 0]
    return np.partition(positive, -int(n))[-int(n)] if len(positive) > n else 0.0


@compiled
def _forecast(
    lams: Floats, betas: Floats, gradients: Floats, l1: Floats, caution: float, entries: Floats
) -> None:
    """Fill in the lambda at which each column enters, if its gradient keeps its course or worse.

    A `caution` of 1 with no drift is the strong rule. Columns that are needed get infinity.
    """
    last = len(lams) - 1
    lam = lams[last]
    rate = 1 / (lams[0] - lam) if lams[0] > lam else 0.0
    for j in range(len(l1)):
        gradient, drift = gradients[last, j], (gradients[last, j] - gradients[0, j]) * rate
        closing = (1 + caution) * l1[j]
        upper = (lam * l1[j] - gradient) / max(closing + drift, 1e-300)
        lower = (lam * l1[j] + gradient) / max(closing - drift, 1e-300)
        entries[j] = (
            np.inf if l1[j] == 0 else (lam - max(min(upper, lower), -lam)) * (1 + caution / 30)
        )
    for point in range(1, len(lams)):
        for j in range(len(l1)):
            entries[j] = np.inf if betas[point, j] else entries[j]


@compiled
def _excess(lams: Floats, gradients: Any, l1: Floats, scale: Floats, excess: Floats) -> int:
    """Fill in how far each column passes its threshold; give the first lane in which one does."""
    passed = len(lams)
    for lane in range(len(lams)):
        lam, gradient = lams[lane], gradients[lane]
        for j in range(len(l1)):
            over = (1 + _BIAS) * abs(gradient[j]) - lam * l1[j] + _DOUBT * scale[j]
            if over > 0:
                excess[j], passed = max(excess[j], over / scale[j]), min(passed, lane)
    return passed
