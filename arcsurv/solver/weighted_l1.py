"""The family of penalties that coordinate descent solves: a weighted L1 norm plus a quadratic."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints, Reals
from arcsurv.compiled.jit import compiled
from arcsurv.compiled.simd import reinterpret
from arcsurv.linalg.products import transposed_times
from arcsurv.solver.penalty import Penalty

_FIXED_AT_ZERO = 1e100  # an L1 weight that no gradient reaches


class Coupling(Protocol):
    """The quadratic's matrix, where it is not diagonal. Only the parts in use are computed."""

    found: object  # what it has found out at some cost, for a later solve on the same rows

    @property
    def merging_weights(self) -> Floats | None:
        """Equal columns with equal weights count only by their sum; None if they do not."""

    def block(self, columns: Ints) -> tuple[Floats, Reals]:
        """The matrix on some columns: its diagonal, and the rest."""

    def gradient(self, betas: Floats, columns: Ints, slack: Floats) -> tuple[Ints | slice, Floats]:
        """Some columns, and the matrix times `betas` there; `betas` are on the working `columns`.

        A column may be left out if that product is surely less than its `slack`.
        """


@dataclass(eq=False)
class WeightedL1(Penalty):
    """``l1 @ |b| + ridge @ b**2 / 2 + b @ coupling @ b / 2``, on the design's own coefficients.

    `entry` is the L1 weight that defines the largest lambda; it is zero on unpenalised columns.
    """

    l1: Floats
    ridge: Floats
    entry: Floats
    coupling: Coupling | None = None
    centre: Floats | None = None
    off_diagonal: Reals | None = None  # after `take`, the coupling; its diagonal is in `ridge`

    def __post_init__(self) -> None:
        self.unpenalised = (self.entry == 0).nonzero()[0]

    def value(self, b: Floats) -> Floats:
        """The L1 part at each row of `b`."""
        return abs(b) @ self.l1

    def prox(self, b: Floats, steps: Floats) -> Floats:
        """The soft threshold."""
        return b - b.clip(-steps * self.l1, steps * self.l1)

    def take(self, columns: Ints, width: int = 0) -> "WeightedL1":
        """The penalty on some columns, with the others at zero."""
        if self.coupling is None and len(columns) == width:
            return self
        own, rest = (0.0, None) if self.coupling is None else self.coupling.block(columns)
        ridge = self.ridge[columns] + own
        return WeightedL1(self.l1[columns], ridge, self.entry[columns], off_diagonal=rest)

    def fixing_at_zero(self, columns: Ints | Bools) -> "WeightedL1":
        """The penalty that holds some columns at zero."""
        l1, entry = self.l1.copy(), self.entry.copy()
        l1[columns] = entry[columns] = _FIXED_AT_ZERO
        return replace(self, l1=l1, entry=entry)

    @property
    def can_move(self) -> Bools:
        """The columns that are not fixed at zero."""
        return self.l1 < _FIXED_AT_ZERO

    def violations(self, b: Floats, gradients: Floats, lams: Floats, scale: Floats) -> Floats:
        """Each row's largest violation of the optimality conditions."""
        _violations(b, gradients, lams, self.l1, scale, worst := np.empty(len(b)))
        return worst

    def change(self, old: Floats, new: Floats) -> Floats:
        """The change of the L1 part, term by term so that nothing cancels."""
        _changes(old, new, self.l1, changes := np.empty(len(new)))
        return changes

    def quadratic_gradient(self, b: Floats) -> Floats:
        """The gradient of the quadratic part at each row of `b`, after `take`."""
        if self.off_diagonal is None:
            return b * self.ridge
        return b * self.ridge + transposed_times(self.off_diagonal, b)

    def hessian(self) -> Floats:
        """The Hessian of the quadratic part, after `take`."""
        return np.diag(self.ridge) + (0 if self.off_diagonal is None else self.off_diagonal)

    def lam_max(self, gradient: Floats) -> float:
        """The smallest lambda at which b = 0 is optimal."""
        return float((abs(gradient) / np.where(self.entry > 0, self.entry, np.inf)).max(initial=0))


@compiled
def _violations(
    betas: Floats, gradients: Floats, lams: Floats, l1: Floats, scale: Floats, worst: Floats
) -> None:
    for row in range(len(betas)):
        lam, largest = lams[row], 0
        for j in range(len(l1)):
            beta, gradient, threshold = betas[row, j], gradients[row, j], lam * l1[j]
            if_active = abs(gradient + (threshold if beta > 0 else -threshold))
            violation = abs(gradient) - threshold if beta == 0 else if_active
            largest = max(largest, reinterpret(violation / scale[j]))
        worst[row] = reinterpret(largest)


@compiled
def _changes(old: Floats, new: Floats, l1: Floats, changes: Floats) -> None:
    for row in range(len(new)):
        change = 0.0
        for j in range(len(l1)):
            change += (abs(new[row, j]) - abs(old[row, j])) * l1[j]
        changes[row] = change
