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
T = dict(first=8, lo=3.5, hi=9, most=48, margin=0.97)


class Solutions(NamedTuple):
    """One row a lambda, on the scale of the problem's covariates."""

    betas: Floats
    logliks: Floats
    kkt: Floats


class Solver:
    """Solves for ever smaller lambdas, each from what the larger ones have shown.

    Attributes
    ----------
    lam_max : float
        The smallest lambda at which every penalised coefficient is zero.
    unbounded : array of int
        Unpenalised columns along which the likelihood has no finite maximum.
    """

    def __init__(self, problem: Problem, curvature: str, tol: float) -> None:
        free = np.flatnonzero(problem.penalty.entry == 0)
        beta, self.unbounded = np.zeros((1, len(problem.penalty.l1))), free
        working = problem.take(free)
        if len(free):
            maximum = maximise(problem.sets, problem.offset, working.covariates)
            beta[0, free], self.unbounded = np.nan_to_num(maximum.beta), free[maximum.unbounded]
            problem = replace(problem, penalty=problem.penalty.barring(free[np.isnan(maximum.beta)]))
        null, entry = problem.points(np.zeros(1), beta, working, beta[:, free]), problem.penalty.entry
        self.lam_max = float((abs(null.gradients[0, entry > 0]) / entry[entry > 0]).max(initial=0))
        self._trail = null._replace(lams=np.array([self.lam_max]))  # solutions, then near misses
        self.problem, self._majorise, self._tol = problem, CURVATURES[curvature], tol
        self._block_size: float = T["first"]

    def solve(self, lams: Floats, advance: Callable[[int], object] = int) -> Solutions:
        """Solve for decreasing positive `lams`; `advance` hears how many more are done."""
        problem, done = self.problem, 0
        p = len(problem.penalty.l1)
        solutions = Solutions(np.empty((len(lams), p)), np.empty(len(lams)), np.empty(len(lams)))
        kept = np.zeros(p, bool)
        while done < len(lams):
            block = self._next_block(lams[done:])
            chosen = self._screen(block, kept)
            points, kkt, missed = self._solve_block(block, chosen)
            passed = int(missed.argmax()) if missed.any() else len(block)
            kept = chosen & (passed == 0)  # so the working set grows until a lambda passes
            fresh = slice(done, done + passed)
            solutions.betas[fresh], solutions.kkt[fresh] = points.betas[:passed], kkt[:passed]
            solutions.logliks[fresh] = -problem.total_weight * points.losses[:passed]
            self._remember(points, passed)
            done += passed
            advance(passed)
        return solutions

    def _next_block(self, lams: Floats) -> Floats:
        block = lams[: int(self._block_size) if len(lams) > 1.4 * self._block_size else None]
        return block[block >= block[0] * 0.8**self._block_size]  # a coarse grid has short blocks

    def _remember(self, points: Points, passed: int) -> None:
        if passed >= 3:
            self._trail = points.rows(slice(passed - 3, None))
        else:
            older = self._trail.rows((self._trail.lams > points.lams[0]).nonzero()[0][-1:])
            self._trail = Points(*map(np.concatenate, zip(older, points)))

    def _reach(self, lams: Floats) -> tuple[Ints, Floats]:
        """Each lambda's nearest point on the trail, and its distance past the trail's end.

        The distance is in units of the trail's own length, and is taken in log lambda.
        """
        known = np.log(self._trail.lams.clip(1e-300))
        wanted = np.log(lams)
        nearest = abs(wanted[:, None] - known).argmin(axis=1)
        length = known[0] - known[-1]
        past = np.clip(known[-1] - wanted, 0, 1.0) / length if length > 1e-3 else np.zeros(len(lams))
        return nearest, past

    def _screen(self, lams: Floats, kept: Bools) -> Bools:
        """The columns that are active, or whose gradient is heading for its threshold."""
        X, l1 = self.problem.covariates.X, self.problem.penalty.l1
        if X.shape[0] * X.shape[1] <= _TOO_SMALL_TO_SCREEN:
            return np.ones(len(l1), bool)
        trail = self._trail
        chosen = kept | trail.betas[-1].astype(bool) | trail.betas.any(axis=0) | (l1 == 0)
        first, last = (trail.gradients[k] + trail.lams[k] * trail.pulls[k] for k in (0, -1))
        span = trail.lams[0] - trail.lams[-1]
        ahead = last + (last - first) * ((trail.lams[-1] - lams[-1]) / span if span > 0 else 0)
        urge = np.where(chosen, 0, abs(ahead) / np.maximum(l1, 1e-300))
        urge[~chosen & self._missed] += 1e100 if len(trail.lams) > 1 else 0
        wanted = np.flatnonzero(urge > T["margin"] * lams[-1])
        room = max(np.count_nonzero(chosen), 60, len(l1) if X.shape[0] > 20 * len(l1) else 0)
        if len(wanted) > room:
            wanted = wanted[urge[wanted].argpartition(-room)[-room:]]
        chosen[wanted] = True
        return chosen | (np.count_nonzero(chosen) > 0.7 * len(l1))

    _missed = False

    def _solve_block(self, lams: Floats, chosen: Bools) -> tuple[Points, Floats, Bools]:
        """The solutions on the `chosen` columns, their violations, and which need other columns."""
        problem, columns, whole = self.problem, chosen.nonzero()[0], chosen.all()
        working = problem.take(columns) if not whole else problem
        if whole and problem.penalty.coupling is not None:
            working = replace(problem, penalty=problem.penalty.take(columns))
        trail = self._trail if whole else self._trail.columns(columns)
        nearest, past = self._reach(lams)
        start = trail.rows(nearest)._replace(lams=lams)
        guesses = start.betas + past[:, None] * (trail.betas[-1] - trail.betas[0])
        points, kkt, effort = descend(working, start, self._majorise, guesses, self._tol)
        if STATS.get("v"):
            print(len(lams), len(columns), np.count_nonzero(points.betas[-1]), round(effort, 2), STATS)
        growth = 2 if effort < T["lo"] else 0.7 if effort > T["hi"] else 1
        self._block_size = min(max(self._block_size * growth, 4), T["most"])
        if whole:
            return points, kkt, np.zeros(len(lams), bool)
        betas = np.zeros((len(lams), len(chosen)))
        betas[:, columns] = points.betas
        points = problem.points(lams, betas, working, points.betas)
        outside, excess = np.zeros(len(lams)), np.zeros(len(chosen))
        _check(lams, points.gradients, points.pulls, np.where(chosen, np.inf, problem.penalty.l1), problem.covariates.scale, self._tol, outside, excess)
        self._missed = excess > self._tol
        return points, np.maximum(kkt, outside), outside > self._tol


@kernel
def _check(lams, gradients, pulls, l1, scale, tol, by_lane, by_column):
    for lane in range(len(lams)):
        lam, gradient, pull = lams[lane], gradients[lane], pulls[lane]
        for j in range(len(l1)):
            excess = abs(gradient[j] + lam * pull[j]) - lam * l1[j]
            if excess > 0:
                by_lane[lane] = max(by_lane[lane], excess / scale[j])
                by_column[j] = max(by_column[j], excess / scale[j])
