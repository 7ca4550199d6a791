"""Ridge on many more columns than rows, solved on the columns' principal components.

The coefficients lie in the span of the rows, so as many components as rows lose nothing (Hastie and
Tibshirani, 2004, Biostatistics 5, 329-340).
"""

import numpy as np

from arcsurv.arrays import Floats
from arcsurv.linalg.chunks import IN_CACHE, chunks
from arcsurv.linalg.in_memory import InMemoryMatrix
from arcsurv.linalg.square import eigh, matmul
from arcsurv.solver.path import Path, Progress, Solutions
from arcsurv.solver.problem import Points, Problem
from arcsurv.solver.weighted_l1 import WeightedL1


def solve_wide_ridge(
    problem: Problem, start: Points, lams: Floats, tol: float, advance: Progress
) -> Solutions | None:
    """The solutions; or None, if this is no wide ridge or rounding has spoilt them."""
    covariates, penalty, (n, p) = problem.covariates, problem.penalty, problem.covariates.shape
    if not (
        3 * n < p
        and n * (1 + 15 * n / p) < 1500  # the components cost less than the products they spare
        and isinstance(covariates, InMemoryMatrix)
        and isinstance(penalty, WeightedL1)
        and not (covariates.is_sparse or penalty.coupling or penalty.l1[~covariates.constant].any())
    ):
        return None
    X, free = covariates.X, np.asarray(penalty.unpenalised, np.int64)
    inverse_ridge = 1 / np.where((penalty.l1 == 0) & (penalty.ridge > 0), penalty.ridge, np.inf)
    gram, mean = np.zeros((n, n)), X.mean(axis=0, dtype=float)
    for some in chunks(p, n, 4 * IN_CACHE, least=n):
        part = (X[:, some] - mean[some]) * np.sqrt(inverse_ridge[some])
        gram += matmul(part, part.T)
    variances, directions = eigh(gram)
    kept = variances > 1e-12 * variances[-1]
    lengths, directions = np.sqrt(variances[kept]), directions[:, kept]
    directions -= directions.mean(axis=0)  # so that the columns need no centring

    components = InMemoryMatrix.of(np.hstack([directions * lengths, X[:, free]]), np.ones(n))
    ridge = (np.arange(components.shape[1]) < len(lengths)) / components.unit**2
    inner = Problem(
        problem.loss, problem.offset, components, WeightedL1(0 * ridge, ridge, ridge), n * n
    )
    theta = np.append(0 * lengths, start.betas[-1, free]) * components.unit
    # A column's gradient is at most the components' length, all being standardised.
    path = Path(inner, inner.points(start.lams[-1:], theta[None]))
    thetas, logliks, _ = path.follow(lams, tol / n**0.5, advance)
    thetas /= components.unit
    betas = covariates.transposed_times(thetas[:, : len(lengths)] @ (directions / lengths).T)
    betas *= inverse_ridge
    betas[:, free] = thetas[:, len(lengths) :]
    parts = chunks(len(lams), p, 4 * IN_CACHE, least=16)
    kkt = np.concatenate([problem.points(lams[some], betas[some]).violations for some in parts])
    return Solutions(betas, logliks, kkt) if (kkt <= tol).all() else None
