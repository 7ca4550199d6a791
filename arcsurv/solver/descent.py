"""Majorise, minimise, check the descent: for a block of lambdas in step.

Each lambda is a lane. All lanes share one majoriser, and one matrix product gives all their
gradients, so the design is read once an iteration however many there are.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.compiled.jit import compiled
from arcsurv.solver.anchor import Anchor
from arcsurv.solver.problem import Neighbourhood, Points

_ROUNDING = 1e-7  # a smaller change of the objective is better judged from the gradients
_OBJECTIVE, _LOGLIK, _VIOLATION, _STRIDE, _REMEMBERED = range(5)  # the rows of the lanes' status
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
    penalty, weight = problem.penalty, problem.total_weight
    l1, inverse_scale = penalty.l1, 1 / problem.covariates.scale
    betas, gradients = np.empty(start.betas.shape), np.empty(start.betas.shape)
    status, live = np.zeros((5, len(lams))), np.arange(len(lams))
    status[_OBJECTIVE] = np.inf
    state = (weight, lams, betas, gradients, status, l1, inverse_scale)
    pulls = penalty.pull(start.betas)
    scores = weight * (start.gradients - start.lams[:, None] * pulls)
    left, excess = _judge(live, start.betas, start.logliks, scores, pulls, *state, tol)

    near = Neighbourhood(problem, guesses[len(lams) // 2])
    renew: Majorise | None = majorise
    age, steps, iterations, sweeps = 0, 0, 0, 0.0
    while left:
        live = live[:left]
        if renew and iterations:
            near = Neighbourhood(problem, betas[live[left // 2]].copy())
        if renew:
            majoriser, age = renew(near, lams[live], betas.take(live, 0), guesses.take(live, 0)), 0
            history = np.empty((len(lams), majoriser.memory + 1, 2, len(l1)))
            status[_REMEMBERED], guesses = 0, betas
        trials = majoriser.minimise(lams, betas, gradients, live, status[_VIOLATION])
        _extrapolate(live, trials, betas, status, history, l1, inverse_scale)
        sketch = iterations == 0 and left >= 2 * _SKETCH_STRIDE
        if sketch:
            trials, logliks, scores = _sketch(anchor, lams[live], trials)
        else:
            logliks, scores = anchor.scores(trials)
        before, steps, pulls = excess, steps + left, penalty.pull(trials)
        left, excess = _judge(live, trials, logliks, scores, pulls, *state, -1.0 if sketch else tol)
        if sketch:  # its gradients are not good enough to judge the next step by
            status[_OBJECTIVE] += 3 * _ROUNDING * (1 + abs(status[_OBJECTIVE, 0]))
        age, iterations, sweeps = age + 1, iterations + 1, max(sweeps, majoriser.sweeps)
        if iterations >= majoriser.patience:
            break
        renew = majoriser.successor(age, excess / before)
    solved = Points(lams, betas, status[_LOGLIK], gradients)
    return Descent(solved, status[_VIOLATION], steps / len(lams), sweeps)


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
def _judge(
    live: Ints,
    trials: Floats,
    logliks: Floats,
    scores: Floats,
    pulls: Floats,
    weight: float,
    lams: Floats,
    betas: Floats,
    gradients: Floats,
    status: Floats,
    l1: Floats,
    inverse_scale: Floats,
    tol: float,
) -> tuple[int, float]:
    """Keep each trial that descends; move the unfinished lanes to the front of `live`."""
    left, total = 0, 0.0
    for row in range(len(live)):
        lane, trial, pull = live[row], trials[row], pulls[row]
        lam, own, size = lams[lane], status[:, lane], 0.0
        for j in range(len(trial)):
            size += l1[j] * abs(trial[j]) + trial[j] * pull[j] / 2
        objective = lam * size - logliks[row] / weight
        score, beta, gradient, worst = scores[row], betas[lane], gradients[lane], 0.0
        for j in range(len(trial)):
            score[j] = score[j] / weight + lam * pull[j]
            worst = max(worst, _violation(trial[j], score[j], lam * l1[j]) * inverse_scale[j])
        if not abs(objective - own[_OBJECTIVE]) < _ROUNDING * (1 + abs(objective)):
            rise = objective - own[_OBJECTIVE]
        else:
            rise = trapezoid_rise(lam, beta, gradient, trial, score, l1)
        if rise <= 0 or (worst <= tol and rise < _ROUNDING):
            for j in range(len(trial)):
                beta[j], gradient[j] = trial[j], score[j]
            own[_OBJECTIVE], own[_LOGLIK], own[_VIOLATION] = objective, logliks[row], worst
            own[_STRIDE] = min(4 * own[_STRIDE], 1.0) if own[_STRIDE] else 1.0
        else:  # blame the extrapolation if there was one, and otherwise the step's length
            own[_STRIDE] *= 1.0 if own[_REMEMBERED] > 1 else 0.4
            own[_REMEMBERED] = 0.0
        if own[_VIOLATION] > tol:
            live[left] = lane
            left += 1
            total += own[_VIOLATION]
    return left, total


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


@compiled
def _violation(beta: float, gradient: float, threshold: float) -> float:
    if beta == 0:
        return abs(gradient) - threshold
    return abs(gradient + (threshold if beta > 0 else -threshold))


@compiled
def _extrapolate(
    live: Ints,
    targets: Floats,
    betas: Floats,
    status: Floats,
    history: Any,
    l1: Floats,
    inverse_scale: Floats,
) -> None:
    """Improve each target by Anderson's method, or shorten the step after one that rose.

    A lane's history holds its last step and target, and then the changes of the steps, made
    orthonormal, each beside the change of target that goes with it.
    """
    for row in range(len(live)):
        lane, target = live[row], targets[row]
        beta, own, past = betas[lane], status[:, lane], history[lane]
        if own[_STRIDE] < 1:
            for j in range(len(beta)):
                target[j] = beta[j] + own[_STRIDE] * (target[j] - beta[j])
            continue
        newest = int(own[_REMEMBERED])
        newest = 1 if newest == len(past) else newest
        last_step, last_target = past[0, 0], past[0, 1]
        turn, move = past[newest, 0], past[newest, 1]
        for j in range(len(beta)):
            step = (target[j] - beta[j]) / inverse_scale[j]
            turn[j], move[j] = step - last_step[j], target[j] - last_target[j]
            last_step[j], last_target[j] = step, target[j]
        own[_REMEMBERED] = newest + 1
        length = _dot(turn, turn) if newest else 0.0
        for older in range(1, newest):
            overlap = _dot(turn, past[older, 0])
            for j in range(len(beta)):
                turn[j] -= overlap * past[older, 0, j]
                move[j] -= overlap * past[older, 1, j]
        fresh = _dot(turn, turn)
        if not newest or fresh <= 1e-12 * length:
            own[_REMEMBERED] = 1.0
            continue
        for j in range(len(beta)):
            turn[j] *= fresh**-0.5
            move[j] *= fresh**-0.5
        for older in range(1, newest + 1):
            share = _dot(last_step, past[older, 0])
            for j in range(len(beta)):
                target[j] -= share * past[older, 1, j]
        for j in range(len(beta)):  # only the majoriser may change the support
            if l1[j] > 0 and target[j] * last_target[j] <= 0:
                target[j] = 0.0


@compiled
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total
