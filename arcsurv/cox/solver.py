"""Follow the solution down a list of lambdas: screen, descend, and check every column."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.cox.descent import STATS, descend
from arcsurv.cox.majorisers import GlobalBound, local_majoriser
from arcsurv.cox.newton import maximise
from arcsurv.cox.problem import Points, Problem
from arcsurv.jit import kernel

CURVATURES = {"local": local_majoriser, "global": GlobalBound}
_TOO_SMALL_TO_SCREEN = 40_000  # numbers in the design
T = dict(first=16, lo=3.5, hi=7, most=48, c=0.2, room=150, grow=1, back=3, more=.1)


class Solutions(NamedTuple):
    """One row a lambda, on the scale of the problem's covariates."""

    betas: Floats
    logliks: Floats
    kkt: Floats


class Solver:
    """Solves for ever smaller lambdas, each block from what the last one has shown.

    Attributes
    ----------
    lam_max : float
        The smallest lambda at which every penalised coefficient is zero.
    unbounded : array of int
        Unpenalised columns along which the likelihood has no finite maximum.
    """

    def __init__(self, problem: Problem, curvature: str, tol: float) -> None:
        free = np.flatnonzero(problem.penalty.entry == 0)
        beta, self.unbounded = np.zeros(len(problem.penalty.l1)), free
        if len(free):
            maximum = maximise(problem.sets, problem.offset, problem.covariates.take(free))
            beta[free], self.unbounded = np.nan_to_num(maximum.beta), free[maximum.unbounded]
            problem = replace(problem, penalty=problem.penalty.barring(free[np.isnan(maximum.beta)]))
        null, entry = problem.likelihood(beta), problem.penalty.entry
        gradient = null.score(problem.covariates.X) / -problem.total_weight
        self.lam_max = float((abs(gradient) / np.where(entry > 0, entry, np.inf)).max(initial=0))
        self.problem, self._majorise, self._tol = problem, CURVATURES[curvature], tol

        # An earlier solution, the latest, and then any points that lacked a column.
        self._trail = Points(*(np.array([x, x]) for x in (self.lam_max, beta, null.loglik, gradient)))
        self._lacking = np.zeros(len(beta), bool)
        self._block_size: float = T["first"]
        self._caution = T["c"]

    def solve(self, lams: Floats, advance: Callable[[int], object] = int) -> Solutions:
        """Solve for decreasing positive `lams`; `advance` hears how many more are done."""
        betas = np.zeros((len(lams), len(self._lacking)))
        logliks, kkt, done = np.empty(len(lams)), np.empty(len(lams)), 0
        while done < len(lams):
            block, columns = self._screen(self._next_block(lams[done:]))
            solved, violations = self._solve_block(block, columns)
            fresh = slice(done, done := done + len(violations))
            betas[fresh, columns], logliks[fresh], kkt[fresh] = solved.betas, solved.logliks, violations
            advance(len(violations))
        return Solutions(betas, logliks, kkt)

    def _next_block(self, lams: Floats) -> Floats:
        block = lams[: int(self._block_size) if len(lams) > 1.4 * self._block_size else None]
        return block[block >= block[0] * 0.85**self._block_size]  # a coarse grid has short blocks

    def _screen(self, lams: Floats) -> tuple[Floats, Ints]:
        """The columns that may be active in `lams`, which are cut short if those are many."""
        (n, p), trail = self.problem.covariates.X.shape, self._trail
        if n * p <= _TOO_SMALL_TO_SCREEN:
            return lams, np.arange(p)
        entries = _entries(trail.lams, trail.betas, trail.gradients, self.problem.penalty.l1, self._caution)
        entries[self._lacking] = np.inf
        certain = np.count_nonzero(entries == np.inf)
        room, cut = certain + max(int(T["grow"] * certain), T["room"] if isinstance(self.problem.covariates.X, np.ndarray) else p // 8), lams[-1]
        if np.count_nonzero(entries >= cut) > room:
            cut = np.partition(entries, -room)[-room]
            lams = lams[: max(np.count_nonzero(lams >= cut), 1)]
        if len(lams) > 8 and not isinstance(self.problem.covariates.X, np.ndarray):
            lams = lams[: len(lams) // 8 * 8]
        columns = np.flatnonzero(entries >= max(cut, lams[-1]))
        return lams, np.arange(p) if len(columns) > 0.75 * p else columns

    def _solve_block(self, lams: Floats, columns: Ints) -> tuple[Points, Floats]:
        """The solutions and their violations, up to the first lambda that needs another column."""
        whole = len(columns) == len(self._lacking)
        working = self.problem.take(columns)
        trail = self._trail if whole else self._trail.columns(columns)
        start, guesses = _starts(trail, lams)
        solved, kkt, steps = descend(working, lams, start, guesses, self._majorise, self._tol)
        growth = 2 if steps < T["lo"] else 0.7 if steps > T["hi"] else 1
        self._block_size = min(max(min(self._block_size, 1.5 * len(lams)) * growth, 6), T["most"])
        if whole:
            self._lacking[:] = False
            self._extend_trail(solved, len(lams))
            if STATS.get("v"):
                print(len(lams), len(columns), np.count_nonzero(solved.betas[-1]), round(steps, 2), STATS)
            return solved, kkt
        passed, outside = self._check(working, columns, solved)
        if STATS.get("v"):
            print(len(lams), passed, len(columns), np.count_nonzero(solved.betas[-1]), round(steps, 2), self._lacking.sum(), STATS)
        return solved.rows(slice(passed)), np.maximum(kkt, outside)[:passed]

    def _check(self, working: Problem, columns: Ints, solved: Points) -> tuple[int, Floats]:
        """How many lambdas pass on the columns outside `working`, and their violations there."""
        problem, lams = self.problem, solved.lams
        gradients = working.scores(solved.betas, problem.covariates.single())[1]
        gradients = np.multiply(gradients, 1 / problem.total_weight, dtype=float)
        betas = np.zeros(gradients.shape)
        betas[:, columns] = solved.betas
        if problem.penalty.coupling is not None:
            gradients += lams[:, None] * (betas @ problem.penalty.coupling)
        gradients[:, columns] = 0
        by_lane, by_column = np.zeros(len(lams)), np.zeros(len(self._lacking))
        _excess(lams, gradients, problem.penalty.l1, problem.covariates.scale, by_lane, by_column)
        gradients[:, columns] = solved.gradients
        passed = int(np.append(by_lane > self._tol, True).argmax())

        room = max(np.count_nonzero(solved.betas[-1]), T["room"])
        worst = np.partition(by_column, -room)[-room] if np.count_nonzero(by_column) > room else 0
        self._lacking = by_column >= max(worst, self._tol)
        self._lacking[columns] = passed == 0 and self._stuck  # so it grows until a lambda passes
        self._stuck = passed == 0
        if passed < len(lams):
            self._caution = min(self._caution + T['more'], 0.7)
        self._extend_trail(Points(lams, betas, solved.logliks, gradients), passed)
        return passed, by_lane

    _stuck = False

    def _extend_trail(self, points: Points, passed: int) -> None:
        earlier = [max(passed - 1 - T["back"], 0)] if passed > 1 else []
        newer = points.rows([*earlier, *range(max(passed - 1, 0), len(points.lams))])
        older = self._trail.rows(slice(min(passed, 2), 2))
        self._trail = newer if passed > 1 else Points(*map(np.concatenate, zip(older, newer)))


def _starts(trail: Points, lams: Floats) -> tuple[Points, Floats]:
    """Each lambda's nearest known point, and that point moved on as the path was going."""
    known, wanted = np.log(trail.lams + 1e-300), np.log(lams)
    nearest = len(known) - 1 - abs(wanted[:, None] - known[:0:-1]).argmin(axis=1)
    start, span = trail.rows(nearest), known[0] - known[1]
    ahead = np.minimum(known[nearest] - wanted, 1) * (1 / span if span > 1e-3 else 0)
    return start, start.betas + ahead[:, None] * (trail.betas[1] - trail.betas[0])


@kernel
def _entries(lams: Floats, betas: Floats, gradients: Floats, l1: Floats, caution: float) -> Floats:
    """The lambda at which each column enters, if its gradient keeps its course, or a bit worse."""
    entries = np.empty(len(l1))
    rate = 1 / (lams[0] - lams[1]) if lams[0] > lams[1] else 0.0
    for j in range(len(l1)):
        gradient, drift = gradients[1, j], (gradients[1, j] - gradients[0, j]) * rate
        closing = (1 + caution) * l1[j]
        upper = (lams[1] * l1[j] - gradient) / max(closing + drift, 1e-300)
        lower = (lams[1] * l1[j] + gradient) / max(closing - drift, 1e-300)
        entries[j] = lams[1] - min(upper, lower) if l1[j] > 0 else np.inf
    for point in range(1, len(lams)):
        for j in range(len(l1)):
            if betas[point, j]:
                entries[j] = np.inf
    return entries


@kernel
def _excess(
    lams: Floats, gradients: Floats, l1: Floats, scale: Floats, by_lane: Floats, by_column: Floats
) -> None:
    for lane in range(len(lams)):
        lam, gradient = lams[lane], gradients[lane]
        for j in range(len(l1)):
            excess = abs(gradient[j]) - lam * l1[j]
            if excess > 0:
                by_lane[lane] = max(by_lane[lane], excess / scale[j])
                by_column[j] = max(by_column[j], excess / scale[j])
