"""What a fit hands to its results."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.solver.weighted_l1 import WeightedL1

_PINNED = 1e8  # a curvature, per unit of weight, against which the likelihood's counts for nothing


class Borrowed(NamedTuple):
    """How far a fit trusted an earlier model, which is `centre` on the loss's scale."""

    weight: float
    centre: Floats
    notes: list[str]


@dataclass(frozen=True)
class Estimate:
    """Coefficients on the data's scale, NaN where aliased, and how they were reached.

    `unbounded` lists the columns with no finite maximum. Without a penalty there is the
    `information` on the columns that are not aliased; with one, the Hessian of the penalty on the
    non-zero coefficients is computed on request, unless it is given as `precision`.
    """

    beta: Floats
    lam: float
    kkt: float
    converged: bool
    unbounded: Ints
    penalty: Any = None
    information: Floats | None = None
    problem: Any = None
    precision: Floats | None = None
    borrowed: Borrowed | None = None

    def penalty_hessian(self, columns: Any) -> Floats:
        """The penalty's Hessian on some columns, on the scale of the log-likelihood.

        Without a kernel it is diagonal, and only the diagonal is given.
        """
        columns = np.arange(len(self.beta))[columns]
        if self.precision is not None:
            return self.precision[np.ix_(columns, columns)]
        if self.penalty is None or not isinstance(self.problem.penalty, WeightedL1):
            return np.zeros(len(columns))
        unit, weights = self.problem.covariates.unit[columns], self.problem.penalty.take(columns)
        strength = self.lam * self.problem.total_weight
        pinned = np.zeros(len(columns))
        if self.borrowed is not None and self.borrowed.weight:
            # A coefficient that the L1 part holds at the prior is no more estimated than a zero.
            held = self.beta[columns] == self.borrowed.centre[columns]
            size = unit * self.problem.covariates.scale[columns]
            pinned[held] = _PINNED * self.problem.total_weight * size[held] ** 2
        if weights.off_diagonal is None:
            return strength * unit * (unit * weights.ridge) + pinned
        return strength * unit[:, None] * weights.hessian() * unit + np.diag(pinned)
