"""Which columns a block of lambdas works on, and the check that no other was needed.

This extends the strong rules of Tibshirani and others (2012, JRSS B 74, 245-266) by the direction
in which each gradient has been moving along the path.
"""

from typing import NamedTuple

import numpy as np

from arcsurv.arrays import Floats, Ints, Reals
from arcsurv.compiled.jit import compiled
from arcsurv.compiled.lanes import LANES
from arcsurv.linalg.chunks import IN_CACHE
from arcsurv.solver import tuning
from arcsurv.solver.problem import Points, Problem
from arcsurv.solver.reference import Evaluator
from arcsurv.solver.weighted_l1 import WeightedL1

# The check is in single precision. A column within these bounds on its rounding is let in.
_ABSOLUTE_ROUNDING, _RELATIVE_ROUNDING = 1e-6, 3e-5


class Block(NamedTuple):
    """Lambdas that are solved together, and the columns that they work on."""

    lams: Floats
    columns: Ints
    likely: Ints | None = None  # the places of those that are expected to be active, if not all


class Screen:
    """Chooses each block's working set, and remembers the columns that one has lacked."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._lacking = problem, np.zeros(problem.covariates.shape[1], bool)

    def choose(self, previous: Points, lams: Floats) -> Block:
        """The columns that may be active in `lams`, which are cut short if those are many."""
        covariates, p = self._problem.covariates, len(self._lacking)
        if p <= tuning.ROOM and covariates.size <= IN_CACHE // 3:  # screening would cost more
            return Block(lams, np.arange(p))
        likely, possible = self._entry_lambdas(previous, lams)
        likely[self._lacking] = possible[self._lacking] = np.inf
        certain = int(np.count_nonzero(likely == np.inf))
        penalty, sparse = self._problem.penalty, self._problem.is_sparse
        room = max(tuning.ROOM_PER_ACTIVE * certain, tuning.ROOM)
        if not isinstance(penalty, WeightedL1):
            room *= tuning.ADMM_ROOM
        elif sparse and penalty.coupling is None:  # no matrix is formed, so a column costs little
            room = max(room, p / 10)
        else:
            spare_rows = covariates.shape[0] - certain  # without any, the Hessian is singular
            room = min(room, max(tuning.ROOM_PER_ROW * spare_rows, tuning.ROOM))
        fitting = np.count_nonzero(lams >= _nth_largest(likely, certain + room))
        if tuning.OVERRUN * fitting < len(lams):
            lams = lams[: max(fitting, 1)]
        if sparse and len(lams) > LANES:  # a sparse product costs the same for 1 to 8 vectors
            lams = lams[: len(lams) // LANES * LANES]

        expected = likely >= max(lams[-1], _nth_largest(likely, certain + tuning.OVERRUN * room))
        n_likely = int(np.count_nonzero(expected))
        most = certain + tuning.MARGIN * max(n_likely - certain, tuning.ROOM)
        margin = (possible >= max(lams[-1], _nth_largest(possible, most))) & ~expected
        columns = np.concatenate([expected.nonzero()[0], margin.nonzero()[0]])
        if not len(columns):  # all these lambdas are too large, but a matrix needs a column
            return Block(lams, np.zeros(1, np.int64))
        if len(columns) <= tuning.MOST_COPIED * p:
            return Block(lams, columns, np.arange(n_likely))
        return Block(lams, np.arange(p), columns[:n_likely] if p - n_likely > tuning.ROOM else None)

    def check(self, evaluator: Evaluator, columns: Ints, solved: Points) -> tuple[Reals, int]:
        """The gradients outside `columns`, and how many points in a row need none of those."""
        gradients = self._all_gradients(evaluator, columns, solved.betas)
        excess, passed = self._excess(columns, solved, gradients)
        room = max(int(np.count_nonzero(solved.betas[-1])), tuning.ROOM)
        self._lacking = (excess > 0) & (excess >= _nth_largest(excess, room))
        if not passed:  # drop none, so that the working set grows until a lambda passes
            self._lacking[columns] = True
        return gradients, passed

    def _all_gradients(self, evaluator: Evaluator, columns: Ints, betas: Floats) -> Reals:
        """The loss's gradient by every column, at `betas` on the working set."""
        problem, covariates, parts = self._problem, self._problem.covariates, []
        if covariates.remote and len(betas) > covariates.remote.vectors_at_once:
            whole = np.zeros((len(betas), covariates.shape[1]))
            whole[:, columns] = betas
            return problem.gradients(whole)[1] / problem.total_weight
        float32 = isinstance(problem.penalty, WeightedL1)
        for some in evaluator.problem.batches(len(betas)):
            by_eta = evaluator.gradients_by_eta(betas[some])[1] / problem.total_weight
            parts.append(covariates.transposed_times(by_eta, float32))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _entry_lambdas(self, previous: Points, lams: Floats) -> tuple[Floats, Floats]:
        """The lambda at which each column is likely to enter, and a cautious forecast of it."""
        penalty, (first, last) = self._problem.penalty, previous.lams[[0, -1]]
        gradient, entries = previous.gradients[-1], np.empty((2, len(self._lacking)))
        drift = (gradient - previous.gradients[0]) * (1 / (first - last) if first > last else 0)
        if isinstance(penalty, WeightedL1):
            for caution, forecast in zip((tuning.LIKELY, tuning.POSSIBLE), entries):
                _forecast(last, gradient, drift, penalty.l1, caution, forecast)
            entries *= penalty.can_move
        else:
            gradients = gradient + (last - lams)[:, None] * drift
            betas = np.broadcast_to(previous.betas[-1], gradients.shape)
            entering = penalty.short_step(betas, gradients, lams) != 0
            entries[:] = (entering * lams[:, None]).max(axis=0)
        entries[:, previous.betas[1:].any(axis=0)] = np.inf
        entries[:, np.asarray(penalty.unpenalised, int)] = np.inf
        return entries[0], entries[1]

    def _excess(self, columns: Ints, solved: Points, gradients: Reals) -> tuple[Floats, int]:
        """How badly each column outside is needed, and the first point that needs any."""
        penalty, lams = self._problem.penalty, solved.lams
        if not isinstance(penalty, WeightedL1):
            whole = solved.widened(columns, gradients)
            needed = penalty.short_step(whole.betas, whole.gradients, lams) != 0
            needed[:, columns] = False
            passed = int(np.append(needed.any(axis=1), True).argmax())
            return (needed * lams[:, None]).max(axis=0), passed
        l1, excess = penalty.l1.copy(), np.zeros(len(penalty.l1))
        l1[columns] = np.inf
        if penalty.coupling is not None:
            slack = l1 - (abs(gradients) / lams[:, None]).max(axis=0)
            coupled, products = penalty.coupling.gradient(solved.betas, columns, slack)
            gradients[:, coupled] += lams[:, None] * products
        return excess, _l1_excess(lams, gradients, l1, self._problem.covariates.scale, excess)


def _nth_largest(values: Floats, n: float) -> float:
    positive = values[values > 0]
    return np.partition(positive, -int(n))[-int(n)] if len(positive) > n else 0.0


@compiled
def _forecast(
    lam: float, gradient: Floats, drift: Floats, l1: Floats, caution: float, entries: Floats
) -> None:
    """Fill in the lambda at which each gradient meets its threshold.

    As lambda falls by 1, a gradient moves by its `drift`, give or take `caution` times `l1`.
    """
    for j in range(len(l1)):
        closing = (1 + caution) * l1[j]
        above = (lam * l1[j] - gradient[j]) / max(closing + drift[j], 1e-300)
        below = (lam * l1[j] + gradient[j]) / max(closing - drift[j], 1e-300)
        entry = (lam - max(min(above, below), -lam)) * (1 + caution / 30)
        entries[j] = np.inf if l1[j] == 0 else entry


@compiled
def _l1_excess(lams: Floats, gradients: Reals, l1: Floats, scale: Floats, excess: Floats) -> int:
    """Fill in how far each column passes its threshold; give the first point at which one does."""
    passed = len(lams)
    for row in range(len(lams)):
        lam, gradient = lams[row], gradients[row]
        for j in range(len(l1)):
            size = (1 + _RELATIVE_ROUNDING) * abs(gradient[j]) + _ABSOLUTE_ROUNDING * scale[j]
            if size > lam * l1[j]:
                excess[j], passed = (
                    max(excess[j], (size - lam * l1[j]) / scale[j]),
                    min(passed, row),
                )
    return passed
