"""Follow the solution down a list of lambdas: screen, descend, and check every column."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from arcsurv.arrays import Floats, Ints
from arcsurv.exceptions import ArcsurvError
from arcsurv.parallel import one_blas_thread
from arcsurv.solver.anchor import Anchor
from arcsurv.solver.descent import descend
from arcsurv.solver.majorisers import CURVATURES
from arcsurv.solver.newton import maximise
from arcsurv.solver.penalty import Penalty, Target
from arcsurv.solver.problem import Points, Problem
from arcsurv.solver.screening import Block, ProximalScreen, Screen
from arcsurv.solver.starts import guess, nearest
from arcsurv.solver.transformed import Transformed
from arcsurv.solver.weighted_l1 import WeightedL1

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

    def __init__(
        self, target: Target, penalty: Penalty, curvature: str = "local", tol: float = 1e-6
    ) -> None:
        loss, offset, covariates = target.loss, target.offset, target.covariates
        self._target = target
        self._centre, self._basis = penalty.centre, penalty.basis
        if self._centre is not None:
            offset = offset + covariates.times(self._centre[None])[0]
        if not isinstance(penalty, WeightedL1):
            if curvature != "local":
                raise ArcsurvError("curvature='global' is only for the elastic nets. Use 'local'.")
            scale = np.ones(covariates.shape[1] if self._basis is None else self._basis.shape[1])
            if penalty.scale is not None:
                scale = penalty.scale
            if self._basis is None:
                self._basis = sparse.csc_array(sparse.diags(~covariates.constant / target.size))
                scale = np.where(covariates.constant, 1, covariates.scale / target.size)
            covariates = Transformed(covariates, self._basis, scale)
        free = np.asarray(penalty.unpenalised, np.int64)
        beta, eta, self.unbounded = np.zeros(covariates.shape[1]), offset, free
        if len(free):
            maximum = maximise(loss, offset, covariates.take(free))
            beta[free], self.unbounded = np.nan_to_num(maximum.beta), free[maximum.unbounded]
            eta = eta + covariates.times(beta[None])[0]
            if isinstance(penalty, WeightedL1):
                penalty = penalty.fixing_at_zero(free[np.isnan(maximum.beta)])
            elif self._basis is not None:
                self.unbounded = np.unique(self._basis[:, self.unbounded].indices).astype(np.int64)
        problem = Problem.of(loss, offset, covariates, penalty)
        (loglik,) = loss.evaluate(slope := np.zeros((1, len(eta))), eta)
        gradient = covariates.transposed_times(slope)[0] / problem.total_weight
        self.lam_max = penalty.lam_max(gradient)
        self.problem, self.tol, self._majorise = problem, tol, CURVATURES[curvature]
        self._screen = (Screen if isinstance(penalty, WeightedL1) else ProximalScreen)(problem)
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
        if guide is not None:
            guide = None if self._basis is not None or self._centre is not None else guide
        betas, logliks, kkt = self._follow(lams, advance, guide)
        if self._basis is not None:
            betas = np.ascontiguousarray((self._basis @ betas.T).T)
        return Solutions(betas if self._centre is None else betas + self._centre, logliks, kkt)

    def _follow(
        self, lams: Floats, advance: Callable[[int], object] = unheard, guide: Floats | None = None
    ) -> Solutions:
        betas = np.zeros((len(lams), self.problem.covariates.shape[1]))
        logliks, kkt, done = np.empty(len(lams)), np.empty(len(lams)), 0
        threaded = self.problem.covariates.size > _WORTH_THREADS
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
        latest, penalty = self._trail.lams[1], self.problem.penalty
        if lam >= _STRIDE**2 * latest:
            return
        penalised = np.count_nonzero(penalty.l1) if isinstance(penalty, WeightedL1) else np.inf
        if 2 * penalised > self.problem.loss.event.sum():
            stages = int(np.log(lam / latest) / np.log(_STRIDE))
            tol, self.tol = self.tol, max(self.tol, _STAGE_TOL)
            self._follow(np.geomspace(latest, lam, stages + 2)[1:-1])
            self.tol = tol

    def _next_block(self, lams: Floats) -> Floats:
        block = lams[: int(self._block_size) if len(lams) > 1.4 * self._block_size else None]
        return block[block >= block[0] * 0.85**self._block_size]  # a coarse grid has short blocks

    def _solve_block(self, block: Block, guesses: Floats | None) -> tuple[Points, Floats]:
        """The points found, and their violations up to the first that needs another column."""
        lams, columns, likely = block
        working = self.problem.take(columns, likely)
        whole = len(columns) == self.problem.covariates.shape[1]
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
        beta, anchor = np.zeros(self.problem.covariates.shape[1]), self._anchor
        if self._basis is not None or not (
            covariates.is_large and (covariates.is_selection or len(columns) == len(beta))
        ):
            return Anchor(working, middle, self.tol)
        if not (anchor and anchor.tol == self.tol and anchor.serves(columns, guesses)):
            beta[columns] = middle
            self._anchor = anchor = Anchor(self.problem, beta, self.tol)
        return anchor.on(working, columns)
