"""Quadratics above the loss, each minimised by the soft-threshold update of Eq 6."""

import numpy as np

from arcsurv.arrays import Floats
from arcsurv.solver.descent import Majoriser
from arcsurv.solver.majorisers.bound import GlobalBound
from arcsurv.solver.majorisers.hessian import LocalHessian
from arcsurv.solver.majorisers.implicit import ImplicitHessian
from arcsurv.solver.majorisers.splitting import Splitting
from arcsurv.solver.majorisers.sweeps import Sweeps
from arcsurv.solver.problem import Neighbourhood
from arcsurv.solver.weighted_l1 import WeightedL1

# The most columns whose Hessian is worth forming. With no support to find, products do well sooner.
_LARGEST_HESSIAN = 1200
_LARGEST_RIDGE_HESSIAN = 250


def local_majoriser(near: Neighbourhood, lams: Floats, betas: Floats, guesses: Floats) -> Majoriser:
    """The curvature at `near`, in the form that suits the design and the number of columns."""
    dense, penalty = near.problem.covariates.is_dense, near.problem.penalty
    if not isinstance(penalty, WeightedL1):
        return Splitting(near, lams, betas, guesses)
    if not dense and penalty.off_diagonal is None:
        return Sweeps(near, lams, betas, guesses)
    ridge = 2 * np.count_nonzero(penalty.l1) < len(penalty.l1)
    largest = _LARGEST_RIDGE_HESSIAN if ridge else _LARGEST_HESSIAN
    n_likely = betas.shape[1] if near.problem.likely is None else len(near.problem.likely)
    pays = dense and n_likely <= largest
    return (LocalHessian if pays else ImplicitHessian)(near, lams, betas, guesses)


CURVATURES = {"local": local_majoriser, "global": GlobalBound}
