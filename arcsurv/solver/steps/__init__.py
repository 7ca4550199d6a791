"""The ways to take a proximal Newton step, and the choice among them."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.linalg.in_memory import InMemoryMatrix
from arcsurv.solver import tuning
from arcsurv.solver.problem import Points, Problem
from arcsurv.solver.steps.admm import ADMM
from arcsurv.solver.steps.bound import GlobalBound
from arcsurv.solver.steps.conjugate import ConjugateGradients
from arcsurv.solver.steps.hessian import StoredHessian
from arcsurv.solver.steps.model import Model
from arcsurv.solver.steps.sweeps import SparseSweeps
from arcsurv.solver.weighted_l1 import WeightedL1

CURVATURES = ("local", "global")
Build: TypeAlias = Callable[[Problem, Points, Ints, Floats], Model]


def first_model(problem: Problem, curvature: str) -> Build:
    """The model that suits the penalty, the design and the number of columns."""
    covariates, penalty = problem.covariates, problem.penalty
    if not isinstance(penalty, WeightedL1):
        return ADMM
    if curvature == "global":
        return GlobalBound
    if isinstance(covariates, InMemoryMatrix) and covariates.is_sparse:
        return SparseSweeps
    ridge = 2 * np.count_nonzero(penalty.l1) < len(penalty.l1)
    columns = len(penalty.l1 if problem.likely is None else problem.likely)
    few = columns <= (tuning.LARGEST_RIDGE_HESSIAN if ridge else tuning.LARGEST_HESSIAN)
    return StoredHessian if few else ConjugateGradients


def next_model(model: Model, age: int, progress: float) -> Build | None:
    """A model to replace one that is `age` steps old, or None to keep it.

    `progress` is the share of the violations that its last step left.
    """
    slowed = age >= tuning.OLDEST_HESSIAN or (age >= 3 and progress > tuning.SLOW)
    match model:
        case SparseSweeps() if model.generation >= tuning.MOST_GENERATIONS:
            return ConjugateGradients  # the columns are too collinear for sweeps
        case SparseSweeps() if age >= tuning.OLDEST_DIAGONAL:
            return partial(SparseSweeps, generation=model.generation + 1)
        case ConjugateGradients() if model.has_cost_a_hessian:
            return StoredHessian
        case ConjugateGradients() if slowed:
            return partial(ConjugateGradients, products=model.products)
        case StoredHessian() if slowed:
            return partial(StoredHessian, stalls=model.stalls + (progress > tuning.STALLED))
        case ADMM() if slowed:
            return ADMM
    return None
