"""What a fit hands to its results."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.solver.weighted_l1 import WeightedL1


@dataclass(frozen=True)
class Estimate:
    """Coefficients on the data's scale, NaN where aliased, and how they were reached.

    `unbounded` lists the columns with no finite maximum. Without a penalty there is the
    `information` on the columns that are not aliased; with one, the Hessian of the penalty on the
    non-zero coefficients is computed on request.
    """

    beta: Floats
    lam: float
    kkt: float
    converged: bool
    unbounded: Ints
    penalty: Any = None
    information: Floats | None = None
    problem: Any = None

    def penalty_hessian(self, columns: Any) -> Floats:
        """The penalty's Hessian on some columns, on the scale of the log-likelihood.

        Without a kernel it is diagonal, and only the diagonal is given.
        """
        columns = np.arange(len(self.beta))[columns]
        if self.penalty is None or not isinstance(self.problem.penalty, WeightedL1):
            return np.zeros(len(columns))
        unit, weights = self.problem.covariates.unit[columns], self.problem.penalty.take(columns)
        strength = self.lam * self.problem.total_weight
        if weights.off_diagonal is None:
            return strength * unit * (unit * weights.ridge)
        return strength * unit[:, None] * weights.hessian() * unit
