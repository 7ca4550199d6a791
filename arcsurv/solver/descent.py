"""Proximal Newton steps for a block of lambdas at once.

Lee, Sun and Saunders (2014), SIAM Journal on Optimization 24, 1420-1443. Each step minimises a
quadratic model of the loss plus the penalty. The model is no upper bound, so a step is kept only if
the objective falls. One matrix product gives the gradients of all lambdas, so the design is read
once a step however many there are.
"""

from functools import cache

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.compiled.jit import compiled
from arcsurv.solver import tuning
from arcsurv.solver.anderson import Anderson
from arcsurv.solver.problem import Points
from arcsurv.solver.reference import Evaluator
from arcsurv.solver.steps import first_model, next_model
from arcsurv.solver.steps.model import Model
from arcsurv.solver.weighted_l1 import WeightedL1

_LOSS_ROUNDING = 1e-7  # a smaller change of the objective is better judged from the gradients
_PENALTY_ROUNDING = 1e-14


def descend(
    evaluator: Evaluator, lams: Floats, start: Points, guesses: Floats, curvature: str
) -> tuple[Points, float]:
    """Solve for each lambda from its `start`. The first Hessian is taken among the `guesses`.

    Gives the solutions, and the mean number of steps that they took.
    """
    problem, batch = evaluator.problem, _Batch(evaluator, lams, start)
    points, violations = batch.points, batch.points.violations
    live = np.flatnonzero(violations > evaluator.goal)
    if not len(live):
        return points, 0
    model = first_model(problem, curvature)(problem, points, live, guesses)
    age, steps, left = 0, 0, violations[live].sum()
    for count in range(1, model.most_steps + 1):
        if count == 1 and len(live) >= 2 * tuning.KNOT_SPACING:
            batch.step_by_interpolation(model, live)
        else:
            batch.step(model, live)
        age, steps, before = age + 1, steps + len(live), left
        unsolved, left = _keep_unsolved(live, violations, evaluator.goal)
        if not len(live := live[:unsolved]):
            break
        if build := next_model(model, age, left / before):
            model, age = build(problem, points, live, points.betas), 0
            batch.anderson.remembered[:] = 0
    return points, steps / len(lams)


class _Batch:
    """Each lambda's best point so far."""

    def __init__(self, evaluator: Evaluator, lams: Floats, start: Points) -> None:
        problem, penalty = evaluator.problem, evaluator.problem.penalty
        self._evaluator, self._penalty = evaluator, penalty
        self._weight, self._scale = problem.total_weight, problem.covariates.scale
        kinked = penalty.l1 > 0 if isinstance(penalty, WeightedL1) else self._scale > 0
        self._kinked: Bools = kinked  # the coefficients that the penalty can hold at zero
        self.anderson = Anderson(start.betas.shape, tuning.MEMORY)
        self._step_sizes = np.ones(len(lams))
        gradients = self._loss_gradients(start)
        self.points, self._smooth = self._assess(lams, start.betas.copy(), start.logliks, gradients)

    def step(self, model: Model, live: Ints) -> None:
        """Take a step for the `live` lambdas, and keep it where the objective falls."""
        points, anderson = self.points, self.anderson
        plain = model.minimise(points, live)
        anderson.extrapolate(live, points.betas, trials := plain.copy(), self._scale)
        memory = (self._step_sizes, anderson.remembered)
        _restrain(live, trials, plain, points.betas, self._kinked, *memory)
        lams = points.lams[live]
        new, smooth = self._assess(lams, trials, *self._evaluator.gradients(trials))
        changes, goal = (
            self._penalty.change(points.betas.take(live, 0), trials),
            self._evaluator.goal,
        )
        _accept(live, *new, smooth, changes, *points[1:], self._smooth, goal, *memory)

    def step_by_interpolation(self, model: Model, live: Ints) -> None:
        """Step a few of the lambdas, the knots, and put the rest on the lines between them.

        A first step is off by much more than those lines are, so the second loses nothing.
        """
        knots, rest, shares = _interpolation(len(live))
        self.step(model, live[knots])
        points, known, rest = self.points, self.points.rows(live[knots]), live[rest]
        values = (known.betas, known.logliks, self._loss_gradients(known))
        between, smooth = self._assess(points.lams[rest], *map(shares.dot, values))
        points.betas[rest], points.logliks[rest], points.gradients[rest] = between[1:4]
        # These are estimates: none counts as solved, or as too good for the next step to beat.
        points.violations[rest] = between.violations + 2 * self._evaluator.goal
        self._smooth[rest] = smooth + 3 * _LOSS_ROUNDING * (1 + abs(smooth[0]))

    def _loss_gradients(self, points: Points) -> Floats:
        quadratic = self._penalty.quadratic_gradient(points.betas)
        return self._weight * (points.gradients - points.lams[:, None] * quadratic)

    def _assess(
        self, lams: Floats, betas: Floats, logliks: Floats, gradients: Floats
    ) -> tuple[Points, Floats]:
        """Points from the loss's own `gradients`, and the objective's smooth part at each."""
        smooth, quadratic = logliks.copy(), self._penalty.quadratic_gradient(betas)
        _add_quadratic(lams, betas, quadratic, self._weight, gradients, smooth)
        violations = self._penalty.violations(betas, gradients, lams, self._scale)
        return Points(lams, betas, logliks, gradients, violations), smooth


@cache
def _interpolation(count: int) -> tuple[Ints, Ints, Floats]:
    """Of `count` lambdas: the knots, the rest, and each of those as a mixture of the knots."""
    places = np.arange(count // tuning.KNOT_SPACING + 1)
    knots = places * (count - 1) // places[-1]
    rest = np.setdiff1d(np.arange(count), knots)
    return knots, rest, np.maximum(1 - abs(np.interp(rest, knots, places)[:, None] - places), 0)


@compiled
def _keep_unsolved(live: Ints, violations: Floats, goal: float) -> tuple[int, float]:
    """Move those of the `live` to the front; give their number, and the sum of their violations."""
    count, total = 0, 0.0
    for at in live:
        if violations[at] > goal:
            live[count], count, total = at, count + 1, total + violations[at]
    return count, total


@compiled
def _add_quadratic(
    lams: Floats, betas: Floats, quadratic: Floats, weight: float, gradients: Floats, smooth: Floats
) -> None:
    """From the loss's `gradients` and the log-likelihoods, `smooth`, to the smooth objective's."""
    for row in range(len(lams)):
        beta, own, gradient, total = betas[row], quadratic[row], gradients[row], 0.0
        for j in range(len(beta)):
            gradient[j] = gradient[j] / weight + lams[row] * own[j]
            total += beta[j] * own[j]
        smooth[row] = lams[row] * total / 2 - smooth[row] / weight


@compiled
def _restrain(
    live: Ints,
    trials: Floats,
    plain: Floats,
    betas: Floats,
    kinked: Bools,
    step_sizes: Floats,
    remembered: Ints,
) -> None:
    """Let no extrapolation change a `plain` step's signs; after a rise, take part of that step."""
    for row, at in enumerate(live):
        trial, step, beta = trials[row], plain[row], betas[at]
        if step_sizes[at] < 1:
            remembered[at] = 0
            for j in range(len(beta)):
                trial[j] = beta[j] + step_sizes[at] * (step[j] - beta[j])
        else:
            for j in range(len(beta)):
                trial[j] = 0.0 if kinked[j] and trial[j] * step[j] <= 0 else trial[j]


@compiled
def _accept(
    live: Ints,
    lams: Floats,
    betas: Floats,
    logliks: Floats,
    gradients: Floats,
    violations: Floats,
    smooth: Floats,
    penalty_changes: Floats,
    best_betas: Floats,
    best_logliks: Floats,
    best_gradients: Floats,
    best_violations: Floats,
    best_smooth: Floats,
    goal: float,
    step_sizes: Floats,
    remembered: Ints,
) -> None:
    """Copy each trial that lowers the objective into the fields of the best points."""
    for row, at in enumerate(live):
        new, new_gradient = betas[row], gradients[row]
        old, old_gradient = best_betas[at], best_gradients[at]
        penalty_change = lams[row] * penalty_changes[row]
        rise = smooth[row] - best_smooth[at] + penalty_change
        if abs(rise) < _LOSS_ROUNDING * (1 + abs(smooth[row])):  # use the trapezoid rule
            rise = penalty_change
            for j in range(len(new)):
                rise += (new[j] - old[j]) * (old_gradient[j] + new_gradient[j]) / 2
        solved, closer = violations[row] <= goal, violations[row] <= best_violations[at] / 2
        if rise <= (_LOSS_ROUNDING if solved else _PENALTY_ROUNDING if closer else 0):
            for j in range(len(new)):
                old[j], old_gradient[j] = new[j], new_gradient[j]
            best_logliks[at], best_smooth[at] = logliks[row], smooth[row]
            best_violations[at], step_sizes[at] = violations[row], min(4 * step_sizes[at], 1.0)
        else:  # blame the extrapolation if there was one, and otherwise the step's length
            step_sizes[at] *= 1.0 if remembered[at] > 1 else 0.4
            remembered[at] = 0
