"""Follow the solution down a list of lambdas, a block at a time: screen, descend, check."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from arcsurv.arrays import Floats, Ints, Reals
from arcsurv.linalg.in_memory import FEW_COLUMNS
from arcsurv.solver import tuning
from arcsurv.solver.descent import descend
from arcsurv.solver.problem import Points, Problem
from arcsurv.solver.reference import Evaluator, Reference, uses_reference
from arcsurv.solver.screening import Block, Screen
from arcsurv.solver.steps.model import soft_threshold
from arcsurv.solver.weighted_l1 import WeightedL1

Progress = Callable[[int], object]  # hears how many more lambdas are done


def ignore(count: int) -> None:
    """Stands for a progress bar where there is none."""


class Solutions(NamedTuple):
    """One row a lambda."""

    betas: Floats
    logliks: Floats
    kkt: Floats  # the largest violation of the optimality conditions


class Path:
    """Solves for ever smaller lambdas, each block starting from the solutions before it."""

    def __init__(self, problem: Problem, start: Points, curvature: str = "local") -> None:
        self._problem, self._curvature, self._screen = problem, curvature, Screen(problem)
        self._block_size: float = tuning.FIRST_BLOCK
        self._shared: Reference | None = None
        # An earlier solution, the latest, and then any points that lacked a column.
        self._previous = start.rows(np.array([0, -1]))

    def start_from(self, lams: Floats, betas: Floats) -> None:
        """Take one or two approximate solutions, for decreasing `lams`, as the latest."""
        free = np.asarray(self._problem.penalty.unpenalised, np.int64)
        if not len(columns := np.union1d(np.flatnonzero(betas.any(axis=0)), free)):
            return
        if 2 * len(columns) > betas.shape[1]:  # all are read where they lie, which spares a copy
            columns = np.arange(betas.shape[1])
        working = self._problem.take(columns, None)
        start = working.points(lams, betas.take(columns, axis=1))
        outer, _ = self._screen.check(Evaluator(working, None, 0), columns, start)
        self._previous = start.widened(columns, outer).rows(np.array([0, -1]))

    def follow(
        self, lams: Floats, tol: float, advance: Progress = ignore, most_active: float = np.inf
    ) -> Solutions:
        """Solve for decreasing positive `lams`, or until a block ends with too many active."""
        betas = np.zeros((len(lams), self._problem.covariates.shape[1]))
        logliks, kkt, done = np.empty(len(lams)), np.empty(len(lams)), 0
        while done < len(lams) and (not done or np.count_nonzero(betas[done - 1]) <= most_active):
            if len(stages := self._stages_to(lams[done])):
                self.follow(stages, max(tol, tuning.STAGE_TOL), lambda count: advance(0))
            block = self._screen.choose(self._previous, self._next_block(lams[done:]))
            solved, passed = self._solve(block, tol)
            new = slice(done, done := done + passed)
            betas[new, block.columns] = solved.betas[:passed]
            logliks[new], kkt[new] = solved.logliks[:passed], solved.violations[:passed]
            advance(passed)
        return Solutions(betas[:done], logliks[:done], kkt[:done])

    def _stages_to(self, lam: float) -> Floats:
        """Lambdas on the way to a distant one, if columns are many: a leap lets too many in."""
        latest, penalty = self._previous.lams[1], self._problem.penalty
        if lam >= tuning.STAGE**2 * latest or (
            isinstance(penalty, WeightedL1)
            and 2 * np.count_nonzero(penalty.l1) <= self._problem.loss.event.sum()
        ):
            return np.empty(0)
        count = int(np.log(lam / latest) / np.log(tuning.STAGE))
        return np.geomspace(latest, lam, count + 2)[1:-1]

    def _next_block(self, lams: Floats) -> Floats:
        size = self._block_size
        block = lams[: int(size) if len(lams) > tuning.OVERRUN * size else None]
        return block[
            block >= block[0] * tuning.STAGE ** (size / 2)
        ]  # coarse grids get short blocks

    def _solve(self, block: Block, tol: float) -> tuple[Points, int]:
        """The block's points, and how many of them in a row need no other column."""
        lams, columns, likely = block
        working, previous = self._problem.take(columns, likely), self._previous
        if not (whole := len(columns) == previous.betas.shape[1]):
            previous = previous.columns(columns)
        start = previous.rows(1 + (-previous.lams[2:]).searchsorted(-lams, "right"))  # the nearest
        guesses = _guess(working, previous, start, lams)
        evaluator = Evaluator(working, self._reference(working, columns, guesses, tol), tol)
        solved, steps = descend(evaluator, lams, start, guesses, self._curvature)

        growth = min(max(tuning.USUAL_STEPS / max(steps, 1), 0.8), 1.25) ** 2
        size = growth * min(self._block_size, 1.5 * len(lams))
        self._block_size = min(max(size, tuning.FIRST_BLOCK / 3), tuning.FIRST_BLOCK * 3)
        outer, passed = (
            (None, len(lams)) if whole else self._screen.check(evaluator, columns, solved)
        )
        self._remember(solved, passed, columns, outer)
        return solved, passed

    def _remember(self, solved: Points, passed: int, columns: Ints, outer: Reals | None) -> None:
        earlier = [max(passed - 4, 0)] if passed > 1 else []  # a longer baseline is steadier
        kept = np.array([*earlier, *range(max(passed - 1, 0), len(solved.lams))])
        new = (
            solved.rows(kept) if outer is None else solved.rows(kept).widened(columns, outer[kept])
        )
        if passed <= 1:
            new = Points(*map(np.concatenate, zip(self._previous.rows(np.arange(passed, 2)), new)))
        self._previous = new

    def _reference(
        self, working: Problem, columns: Ints, guesses: Floats, tol: float
    ) -> Reference | None:
        """A reference on many columns costs two passes over the design, so blocks share it."""
        problem, middle = self._problem, guesses[len(guesses) // 2]
        beta = np.zeros(problem.covariates.shape[1])
        if not uses_reference(working):
            return None
        if len(columns) <= FEW_COLUMNS * len(beta):
            return Reference.at(working, middle, tol)
        if not (self._shared and self._shared.serves(problem, columns, guesses, tol)):
            beta[columns] = middle
            self._shared = Reference.at(problem, beta, tol)
        return self._shared.on(columns)


def _guess(problem: Problem, previous: Points, start: Points, lams: Floats) -> Floats:
    """Approximate solutions: each `start`, moved on in the direction that the path was taking."""
    (earlier, latest), penalty = previous.lams[:2].tolist(), problem.penalty
    if 1.001 * latest < earlier < 1e4 * latest:
        direction = (previous.betas[1] - previous.betas[0]) * (latest / (earlier - latest))
        return start.betas + np.maximum(1 - lams / start.lams, 0)[:, None] * direction
    if not isinstance(penalty, WeightedL1):
        return start.betas
    # There is no direction yet. Take a coordinate step for the middle lambda, and shorten it by
    # how much the columns' correlations add to the curvature along it.
    covariates, middle = problem.covariates, len(lams) // 2
    beta, lam, shares = (
        start.betas[middle],
        lams[middle],
        problem.loss.weights / problem.total_weight,
    )
    events = shares @ problem.loss.event
    diagonal = events * covariates.scale**2 + lam * penalty.ridge
    move = soft_threshold(beta, start.gradients[middle], diagonal, lam * penalty.l1) - beta
    eta = covariates.times(move[None], covariates.prefers_float32)[0]
    curvature = events * shares @ (eta - shares @ eta) ** 2 + lam * penalty.ridge @ move**2
    return start.betas + move * (diagonal @ move**2 / max(curvature, 1e-300))
