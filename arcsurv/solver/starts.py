"""Where each lambda of a block starts, and a guess at where it will end."""

import numpy as np

from arcsurv.arrays import Floats
from arcsurv.linalg.products import times
from arcsurv.solver.descent import soft_threshold
from arcsurv.solver.problem import Points, Problem
from arcsurv.solver.weighted_l1 import WeightedL1


def nearest(trail: Points, lams: Floats) -> Points:
    """Each lambda's nearest known point."""
    return trail.rows(1 + (-trail.lams[2:]).searchsorted(-lams, "right"))


def guess(problem: Problem, trail: Points, start: Points, lams: Floats) -> Floats:
    """The `start`, moved on as the path was going."""
    earlier, latest = trail.lams[:2].tolist()
    if not 1.001 * latest < earlier < 1e4 * latest:
        if not isinstance(problem.penalty, WeightedL1):
            return start.betas
        return start.betas + _downhill(problem, start, lams)
    course = (trail.betas[1] - trail.betas[0]) * (latest / (earlier - latest))
    return start.betas + np.maximum(1 - lams / start.lams, 0)[:, None] * course


def _downhill(problem: Problem, start: Points, lams: Floats) -> Floats:
    """Where the path has no course yet: a step for the middle lambda, of about the right length."""
    covariates, penalty, middle = problem.covariates, problem.penalty, len(lams) // 2
    beta, lam, weights = start.betas[middle], lams[middle], problem.loss.weights
    events = weights @ problem.loss.event / problem.total_weight
    own = events * covariates.scale**2 + lam * penalty.ridge
    move = soft_threshold(beta, start.gradients[middle], own, lam * penalty.l1) - beta
    eta = times(covariates.rough, move[None])[0]
    eta = eta - eta @ weights / problem.total_weight
    joint = events * (eta**2 @ weights) / problem.total_weight + lam * penalty.ridge @ move**2
    return move * (own @ move**2 / max(joint, 1e-300))
