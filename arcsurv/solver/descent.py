"""Majorise, minimise, check the descent: for a block of lambdas in step.

Each lambda is a lane. All lanes share one majoriser, and one matrix product gives all their
gradients, so the design is read once an iteration however many there are.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.compiled.jit import compiled
from arcsurv.solver.anchor import Anchor
from arcsurv.solver.anderson import Anderson
from arcsurv.solver.problem import Neighbourhood, Points, Problem
from arcsurv.solver.weighted_l1 import WeightedL1

_ROUNDING = 1e-7  # a smaller change of the objective is better judged from the gradients
_NO_RISE = 1e-14  # the rounding of a penalty's value
_State: TypeAlias = tuple[Floats, Floats, Floats, Floats, Floats]
_SKETCH_STRIDE = 4  # lanes between the trials of a first step that are evaluated


class Majoriser(Protocol):
    """A quadratic above the smooth part of the objective, minimised by coordinates."""

    patience: int  # iterations before the descent gives up
    memory: int  # steps that Anderson's extrapolation remembers
    sweeps: float  # the most that a step has taken, on average over its lanes

    def minimise(
        self, lams: Floats, betas: Floats, gradients: Floats, live: Ints, violations: Floats
    ) -> Floats:
        """The next coefficients of the `live` lanes, one row each."""

    def successor(self, age: int, progress: float) -> "Majorise | None":
        """What builds a new one, if that pays after `age` steps, the last leaving `progress`."""


# From the neighbourhood, and the lanes' lambdas, coefficients and rough solutions.
Majorise: TypeAlias = Callable[[Neighbourhood, Floats, Floats, Floats], Majoriser]


class Descent(NamedTuple):
    """A block's solutions, and the effort that they took."""

    solved: Points
    kkt: Floats
    steps: float  # for each lambda
    sweeps: float  # for each step, at most


def has_slowed(age: int, progress: float, oldest: int = 15) -> bool:
    """Whether a majoriser has had its day, given the arguments of its `successor`."""
    return age >= oldest or (age >= 3 and progress > 0.6)


def soft_threshold(beta: Floats, gradient: Floats, curvature: Floats, threshold: Floats) -> Floats:
    """Eq 6: each coordinate's minimum under its own curvature."""
    shifted = curvature * beta - gradient
    return (shifted - shifted.clip(-threshold, threshold)) / curvature


def descend(
    anchor: Anchor,
    lams: Floats,
    start: Points,
    guesses: Floats,
    majorise: Majorise,
    tol: float,
) -> Descent:
    """Solve the anchor's problem for each lambda from its `start`.

    `guesses`, rough solutions, say where the first majoriser is to be tight.
    """
    problem = anchor.problem
    batch, live = _Batch(problem, lams, start), np.arange(len(lams))
    betas, violations = batch.betas, batch.violations
    live, excess = live[violations > tol], violations[violations > tol].sum()

    near = Neighbourhood(problem, guesses[len(lams) // 2])
    renew: Majorise | None = majorise
    age, steps, iterations, sweeps = 0, 0, 0, 0.0
    while left := len(live):
        if renew and iterations:
            near = Neighbourhood(problem, betas[live[left // 2]].copy())
        if renew:
            majoriser, age = renew(near, lams[live], betas.take(live, 0), guesses.take(live, 0)), 0
            anderson, guesses = Anderson(betas.shape, majoriser.memory), betas
        trials = majoriser.minimise(lams, betas, batch.gradients, live, violations)
        batch.extrapolate(live, trials, anderson)
        sketch = iterations == 0 and left >= 2 * _SKETCH_STRIDE and batch.is_l1
        if sketch:
            trials, logliks, scores = _sketch(anchor, lams[live], trials)
        else:
            logliks, scores = anchor.scores(trials)
        before, steps = excess, steps + left
        left, excess = batch.offer(live, trials, logliks, scores, anderson, -1.0 if sketch else tol)
        live = live[:left]
        if sketch:  # its gradients are not good enough to judge the next step by
            batch.smooth += 3 * _ROUNDING * (1 + abs(batch.smooth[0]))
        age, iterations, sweeps = age + 1, iterations + 1, max(sweeps, majoriser.sweeps)
        if iterations >= majoriser.patience:
            break
        renew = majoriser.successor(age, excess / before)
    solved = Points(lams, betas, batch.logliks, batch.gradients)
    return Descent(solved, violations, steps / len(lams), sweeps)


class _Batch:
    """Each lambda's best coefficients so far, and what is known there."""

    def __init__(self, problem: Problem, lams: Floats, start: Points) -> None:
        self._penalty, self._weight = problem.penalty, problem.total_weight
        self._scale, self.is_l1 = problem.covariates.scale, isinstance(problem.penalty, WeightedL1)
        self._sparse = self._penalty.l1 > 0 if self.is_l1 else np.ones(len(self._scale), bool)
        self.lams, self.betas, self.logliks = lams, start.betas.copy(), start.logliks.copy()
        pulls = self._penalty.quadratic_gradient(self.betas)
        self.gradients = start.gradients + (lams - start.lams)[:, None] * pulls
        self.smooth = (
            lams * np.einsum("ij,ij->i", self.betas, pulls) / 2 - self.logliks / self._weight
        )
        self.violations = self._penalty.violations(self.betas, self.gradients, lams, self._scale)
        self._strides = np.ones(len(lams))

    def extrapolate(self, live: Ints, trials: Floats, anderson: Anderson) -> None:
        """Improve each trial by Anderson's method, or shorten the step after one that rose."""
        plain = trials.copy()
        anderson.extrapolate(live, self.betas, trials, self._scale)
        _restrain(live, trials, plain, self.betas, self._strides, self._sparse, anderson.remembered)

    def offer(
        self,
        live: Ints,
        trials: Floats,
        logliks: Floats,
        scores: Floats,
        anderson: Anderson,
        tol: float,
    ) -> tuple[int, float]:
        """Keep each trial that descends; move the unfinished lambdas to the front of `live`."""
        lams, smooth = self.lams[live], np.empty(len(live))
        pulls = self._penalty.quadratic_gradient(trials)
        _add_quadratic(lams, trials, logliks, scores, pulls, self._weight, smooth)
        violations = self._penalty.violations(trials, scores, lams, self._scale)
        changes = lams * self._penalty.change(self.betas.take(live, 0), trials)
        new = (trials, scores, logliks, smooth, violations)
        best = (self.betas, self.gradients, self.logliks, self.smooth, self.violations)
        return _accept(live, new, best, changes, self._strides, anderson.remembered, tol)


def _sketch(anchor: Anchor, lams: Floats, trials: Floats) -> tuple[Floats, Floats, Floats]:
    """Evaluate a few trials, and put the rest on the lines between them.

    A first step is off by much more than this, so the second loses nothing.
    """
    picks = np.empty(len(lams) // _SKETCH_STRIDE + 1, np.int64)
    shares = np.zeros((len(lams), len(picks)))
    _knots(lams, picks, shares)
    logliks, scores = anchor.scores(trials := trials.take(picks, 0))
    return shares.dot(trials), shares.dot(logliks), shares.dot(scores)


@compiled
def _knots(lams: Floats, picks: Ints, shares: Floats) -> None:
    """Pick lanes evenly, and fill in the shares that each lane has of the two around it."""
    for knot in range(len(picks)):
        picks[knot] = knot * (len(lams) - 1) // (len(picks) - 1)
    for knot in range(len(picks) - 1):
        first, last = picks[knot], picks[knot + 1]
        for lane in range(first, last + 1):
            along = (lams[lane] - lams[first]) / (lams[last] - lams[first])
            shares[lane, knot], shares[lane, knot + 1] = 1 - along, along


@compiled
def _add_quadratic(
    lams: Floats,
    trials: Floats,
    logliks: Floats,
    scores: Floats,
    pulls: Floats,
    weight: float,
    smooth: Floats,
) -> None:
    """Turn `scores` into the gradients of the objective's smooth part, and fill in its value."""
    for row in range(len(lams)):
        lam, trial, score, pull, size = lams[row], trials[row], scores[row], pulls[row], 0.0
        for j in range(len(trial)):
            score[j] = score[j] / weight + lam * pull[j]
            size += trial[j] * pull[j]
        smooth[row] = lam * size / 2 - logliks[row] / weight


@compiled
def _accept(
    live: Ints,
    new: _State,
    best: _State,
    changes: Floats,
    strides: Floats,
    remembered: Ints,
    tol: float,
) -> tuple[int, float]:
    left, total = 0, 0.0
    for row in range(len(live)):
        at, trial, slope = live[row], new[0][row], new[1][row]
        beta, gradient = best[0][at], best[1][at]
        rise = new[3][row] - best[3][at] + changes[row]
        if abs(rise) < _ROUNDING * (1 + abs(new[3][row])):
            rise = changes[row]
            for j in range(len(trial)):
                rise += (trial[j] - beta[j]) * (gradient[j] + slope[j]) / 2
        if (
            rise <= 0
            or (new[4][row] <= max(tol, best[4][at] / 2) and rise < _NO_RISE)
            or (new[4][row] <= tol and rise < _ROUNDING)
        ):
            for j in range(len(trial)):
                beta[j], gradient[j] = trial[j], slope[j]
            best[2][at], best[3][at], best[4][at] = new[2][row], new[3][row], new[4][row]
            strides[at] = min(4 * strides[at], 1.0)
        else:  # blame the extrapolation if there was one, and otherwise the step's length
            strides[at] *= 1.0 if remembered[at] > 1 else 0.4
            remembered[at] = 0
        if best[4][at] > tol:
            live[left] = at
            left += 1
            total += best[4][at]
    return left, total


@compiled
def _restrain(
    live: Ints,
    trials: Floats,
    plain: Floats,
    betas: Floats,
    strides: Floats,
    sparse: Bools,
    remembered: Ints,
) -> None:
    """Shorten the `plain` steps that need it, and let no extrapolation change a sign."""
    for row, at in enumerate(live):
        trial, step, beta = trials[row], plain[row], betas[at]
        if strides[at] < 1:
            remembered[at] = 0
            for j in range(len(beta)):
                trial[j] = beta[j] + strides[at] * (step[j] - beta[j])
        else:
            for j in range(len(beta)):
                trial[j] = 0.0 if sparse[j] and trial[j] * step[j] <= 0 else trial[j]


@compiled
def trapezoid_rise(
    lam: float, beta: Floats, gradient: Floats, target: Floats, slope: Floats, l1: Floats
) -> float:
    """The rise from `beta` to `target`, by the gradients at both; exact for a quadratic."""
    rise = 0.0
    for j in range(len(l1)):
        rise += (target[j] - beta[j]) * (gradient[j] + slope[j]) / 2
        rise += lam * l1[j] * (abs(target[j]) - abs(beta[j]))
    return rise
