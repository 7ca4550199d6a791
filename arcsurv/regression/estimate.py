"""What a fit hands to its results."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from arcsurv.arrays import Floats, Ints, dense
from arcsurv.solver.weighted_l1 import WeightedL1

_PINNED = 1e8  # a curvature, per unit of weight, against which the likelihood's counts for nothing


class Borrowed(NamedTuple):
    """How far a fit trusted an earlier model, which is `centre` on the loss's scale."""

    weight: float
    centre: Floats
    notes: list[str]


class WarmStart(NamedTuple):
    """The loss's coefficients and lambda on similar rows, as a resample knows them."""

    beta: Floats
    lam: float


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
    covariates: Any = None
    precision: Floats | None = None
    borrowed: Borrowed | None = None

    def penalty_hessian(self, columns: Any) -> Floats:
        """The penalty's Hessian on some columns, on the scale of the log-likelihood.

        Without a kernel it is diagonal, and only the diagonal is given.
        """
        columns = np.arange(len(self.beta))[columns]
        if self.precision is not None:
            return self.precision[np.ix_(columns, columns)]
        if self.penalty is None or not len(columns):
            return np.zeros(len(columns))
        borrowed, total, penalty = self.borrowed, self.problem.total_weight, self.problem.penalty
        unit, scale = self.covariates.unit[columns], self.covariates.scale[columns]
        moved, pinned = self.beta[columns], np.zeros(len(columns))
        if borrowed is not None and borrowed.weight:
            # A coefficient that the penalty holds at the prior is no more estimated than a zero.
            moved = moved - borrowed.centre[columns]
            pinned = (moved == 0) * _PINNED * total * (unit * scale) ** 2
        if not isinstance(penalty, WeightedL1):
            hessian = self._curvature(columns, moved * unit)
        elif (weights := penalty.take(columns)).off_diagonal is not None:
            hessian = weights.hessian()
        else:
            return self.lam * total * unit * (unit * weights.ridge) + pinned
        return self.lam * total * unit[:, None] * hessian * unit + np.diag(pinned)

    def _curvature(self, columns: Ints, beta: Floats) -> Floats:
        """The Hessian at `beta` of a penalty that has coordinates of its own."""
        basis = self.problem.covariates.basis[columns]
        used = np.flatnonzero(abs(beta) @ abs(basis))
        scale = self.covariates.scale[columns]
        to_penalised = np.linalg.pinv(scale[:, None] * dense(basis[:, used])) * scale
        penalty = self.problem.penalty.take(used, basis.shape[1])
        return to_penalised.T @ penalty.curvature(to_penalised @ beta) @ to_penalised
