"""The adaptive lasso: Zou (2006), Journal of the American Statistical Association 101, 1418-29."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from arcsurv.penalties.elastic_net import ElasticNet
from arcsurv.penalties.factors import read_factors
from arcsurv.solver.penalty import Target
from arcsurv.solver.solver import Solver
from arcsurv.solver.weighted_l1 import WeightedL1

_RIDGE_TOL = 1e-10  # dividing by a small coefficient magnifies its error


@dataclass(frozen=True, eq=False)
class AdaptiveLasso:
    """The penalty ``sum_j factor_j |b_j| / |r_j|``, which shrinks large effects less.

    r is a ridge fit on the same rows, at lambda = columns / rows. Each fold makes its own.

    Parameters
    ----------
    factor : array-like or dict, optional
        As in `ElasticNet`. A term whose factor is 0 is unpenalised in the ridge fit too.

    Examples
    --------
    >>> from arcsurv import RegCoxModel, datasets
    >>> model = RegCoxModel.from_formula("Surv(time, status) ~ age + sex", datasets.load_lung())
    >>> params = model.fit("adaptive", lam=0.02).params
    >>> list(params.index[params != 0])
    ['sex']
    """

    factor: Any = None

    def __str__(self) -> str:
        return "adaptive lasso"

    def on(self, target: Target) -> WeightedL1:
        """The lasso, weighted by a ridge fit on the target's rows."""
        factor = read_factors(self.factor, target.design)
        ridge = ElasticNet(0, np.sign(factor)).on(target)
        # This lambda is a normal prior under which the linear predictor has a variance near 1.
        lam = np.count_nonzero(factor) / np.count_nonzero(target.loss.weights)
        (beta,) = Solver(target, ridge, tol=_RIDGE_TOL).solve(np.array([lam or 1])).betas
        return ElasticNet(1, factor / np.maximum(abs(beta * target.size), _RIDGE_TOL)).on(target)
