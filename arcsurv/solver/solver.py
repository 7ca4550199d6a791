"""Follow the solution down a list of lambdas: screen, descend, and check every column."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.parallel import one_blas_thread
from arcsurv.solver.anchor import Anchor
from arcsurv.solver.descent import descend
from arcsurv.solver.majorisers import CURVATURES
from arcsurv.solver.newton import maximise
from arcsurv.solver.problem import Points, Problem
from arcsurv.solver.screening import Block, Screen
from arcsurv.solver.starts import guess, nearest

# A block of lambdas grows while they take few steps each, and shrinks when they take many.
_SHORTEST_BLOCK, _FIRST_BLOCK, _LONGEST_BLOCK = 8, 24, 64
_FEW_STEPS, _MANY_STEPS = 4.5, 8
_WORTH_THREADS = 2e6  # numbers in the design; below, waking BLAS's threads costs more than it saves
_STRIDE = 0.7  # from one stage to the next, on the way to a distant lambda
_STAGE_TOL = 1e-4  # the stages only show the way
_BASELINE = 3  # lambdas between the two solutions from which the path is extrapolated


def unheard(steps: int) -> None:
    """Stands for a progress bar where there is none."""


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
        X, entry = problem.covariates.X, problem.penalty.entry
        free = np.flatnonzero(entry == 0)
        beta, eta, self.unbounded = np.zeros(len(entry)), problem.offset, free
        if len(free):
            maximum = maximise(problem.sets, problem.offset, problem.covariates.take(free))
            beta[free], self.unbounded = np.nan_to_num(maximum.beta), free[maximum.unbounded]
            aliased, eta = free[np.isnan(maximum.beta)], eta + X @ beta
            problem = replace(problem, penalty=problem.penalty.barring(aliased))
        (loglik,) = problem.slopes(slope := np.zeros((1, len(eta))), eta)
        gradient = slope[0] @ X / problem.total_weight
        self.lam_max = float((abs(gradient) / np.where(entry > 0, entry, np.inf)).max(initial=0))
        self.problem, self.tol, self._majorise = problem, tol, CURVATURES[curvature]
        self._screen = Screen(problem)
        self._anchor: Anchor | None = None
        self._block_size: float = _FIRST_BLOCK
        # An earlier solution, the latest, and then any points that lacked a column.
        start = (self.lam_max, beta, loglik, gradient)
        self._trail = Points(*(np.array([field, field]) for field in start))

    def solve(
        self, lams: Floats, advance: Callable[[int], object] = unheard, guide: Floats | None = None
    ) -> Solutions:
        """Solve for decreasing positive `lams`; `advance` hears how many more are done.

        A `guide`, the coefficients of a similar problem, shows how the path will bend.
        """
        betas = np.zeros((len(lams), len(self.problem.penalty.l1)))
        logliks, kkt, done = np.empty(len(lams)), np.empty(len(lams)), 0
        threaded = self.problem.covariates.X.size > _WORTH_THREADS
        with nullcontext() if threaded else one_blas_thread():
            while done < len(lams):
                self._approach(lams[done])
                block = self._screen.choose(self._trail, self._next_block(lams[done:]), lams[-1])
                guesses = None
                if guide is not None and len(block.columns) == betas.shape[1]:
                    apart = betas[done - 1] - guide[done - 1] if done else 0
                    guesses = guide[done : done + len(block.lams)] + apart
                points, violations = self._solve_block(block, guesses)
                new, good = slice(done, done := done + len(violations)), slice(len(violations))
                betas[new, block.columns] = points.betas[good]
                logliks[new], kkt[new] = points.logliks[good], violations
                advance(len(violations))
        return Solutions(betas, logliks, kkt)

    def _approach(self, lam: float) -> None:
        """Go towards a distant `lam` in stages, if columns are many: a leap lets too many in."""
        latest, l1, sets = self._trail.lams[1], self.problem.penalty.l1, self.problem.sets
        if lam < _STRIDE**2 * latest and 2 * np.count_nonzero(l1) > sets.n_deaths.sum():
            stages = int(np.log(lam / latest) / np.log(_STRIDE))
            tol, self.tol = self.tol, max(self.tol, _STAGE_TOL)
            self.solve(np.geomspace(latest, lam, stages + 2)[1:-1])
            self.tol = tol

    def _next_block(self, lams: Floats) -> Floats:
        block = lams[: int(self._block_size) if len(lams) > 1.4 * self._block_size else None]
        return block[block >= block[0] * 0.85**self._block_size]  # a coarse grid has short blocks

    def _solve_block(self, block: Block, guesses: Floats | None) -> tuple[Points, Floats]:
        """The points found, and their violations up to the first that needs another column."""
        lams, columns, likely = block
        working = self.problem.take(columns, likely)
        whole = len(columns) == len(self.problem.penalty.l1)
        trail = self._trail if whole else self._trail.columns(columns)
        start = nearest(trail, lams)
        guesses = guess(working, trail, start, lams) if guesses is None else guesses
        anchor = self._anchor_for(working, columns, guesses)
        descent = descend(anchor, lams, start, guesses, self._majorise, anchor.aim)
        solved, kkt, steps, sweeps = descent
        self._screen.adapt(sweeps)
        growth = 1.5 if steps < _FEW_STEPS else 0.7 if steps > _MANY_STEPS else 1
        size = growth * min(self._block_size, 1.5 * len(lams))
        self._block_size = min(max(size, _SHORTEST_BLOCK), _LONGEST_BLOCK)
        outer, passed = (None, len(lams)) if whole else self._screen.check(anchor, columns, solved)
        self._extend_trail(solved, passed, columns, outer)
        return solved, kkt[:passed]

    def _extend_trail(self, solved: Points, passed: int, columns: Ints, outer: Any) -> None:
        earlier = [max(passed - 1 - _BASELINE, 0)] if passed > 1 else []
        kept = np.array([*earlier, *range(max(passed - 1, 0), len(solved.lams))])
        trail = solved.rows(kept)
        if outer is not None:
            trail = trail.among(columns, outer[kept])
        if passed <= 1:
            trail = Points(*map(np.concatenate, zip(self._trail.rows(np.arange(passed, 2)), trail)))
        self._trail = trail

    def _anchor_for(self, working: Problem, columns: Ints, guesses: Floats) -> Anchor:
        """Where a new anchor costs two passes over the whole design, one serves many blocks."""
        covariates, middle = working.covariates, guesses[len(guesses) // 2]
        beta, anchor = np.zeros(len(self.problem.penalty.l1)), self._anchor
        if not (covariates.is_large and (covariates.is_selection or len(columns) == len(beta))):
            return Anchor(working, middle, self.tol)
        if not (anchor and anchor.tol == self.tol and anchor.serves(columns, guesses)):
            beta[columns] = middle
            self._anchor = anchor = Anchor(self.problem, beta, self.tol)
        return anchor.on(working, columns)
