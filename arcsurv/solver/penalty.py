"""What the solver needs of a penalty."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from scipy import sparse

from arcsurv.arrays import Floats, Ints
from arcsurv.linalg.design import DesignMatrix
from arcsurv.solver.loss import Loss

_SHORT_STEP = 1e-4  # so short a proximal step shows the smallest subgradient, good to 1e-12
RIDGE_ENTRY = 1e-3  # ridge is never all zero: like glmnet, start as if l1_ratio were this


class Terms(Protocol):
    """The names of a design's columns."""

    @property
    def names(self) -> list[str]:
        """One a column."""

    @property
    def terms(self) -> dict[str, list[int]]:
        """Each term's columns."""

    def columns_of(self, name: str) -> list[int]:
        """The columns that a term or variable has made."""


class Target(NamedTuple):
    """What a penalty is put on: all rows of a model, or a fold's."""

    loss: Loss
    offset: Floats
    covariates: DesignMatrix
    design: Terms
    standardize: bool
    tol: float

    @property
    def size(self) -> Floats:
        """A coefficient of `covariates` times this is the b that is penalised."""
        return self.covariates.scale if self.standardize else 1 / self.covariates.unit


@runtime_checkable
class PenaltyFactory(Protocol):
    """A penalty as a user chooses it. Its `str` names it in summaries and saved models."""

    @abstractmethod
    def on(self, target: Target) -> "Penalty":
        """The penalty for these rows and columns. Each fold asks for its own."""

    def __repr__(self) -> str:
        return type(self).__name__


class Penalty(PenaltyFactory, Protocol):
    """A convex function of the standardised coefficients b, with its minimum at 0.

    Every method takes many vectors b at once, one a row. Subclass this to inherit all but `value`
    and `prox`; a penalty that needs nothing from the data is then its own factory.

    Attributes
    ----------
    unpenalised : sequence of int
        The entries of b on which the penalty does not depend.
    basis : sparse matrix, optional
        Other coordinates: the coefficients of `Target.covariates` are ``basis @ b``.
    scale : array, optional
        The standard deviations of the columns of ``X @ basis``, if they are not 1.
    centre : array, optional
        Coefficients of `Target.covariates` towards which to shrink, in place of 0.
    """

    unpenalised: Sequence[int] | Ints = ()
    basis: sparse.csc_array | None = None
    scale: Floats | None = None
    centre: Floats | None = None

    @abstractmethod
    def value(self, b: Floats) -> Floats:
        """The penalty at each row of `b`, for lambda = 1."""

    @abstractmethod
    def prox(self, b: Floats, steps: Floats) -> Floats:
        """For each row of `b`, the x that minimises ``step * value(x) + |x - b|^2 / 2``.

        `steps` is a column, with one entry for each row.
        """

    def on(self, target: Target) -> "Penalty":
        """This same penalty."""
        return self

    def take(self, columns: Ints, width: int) -> "Penalty":
        """The penalty on some of the `width` entries of b, in any order; the rest are 0.

        The solver takes whatever `prox` makes non-zero together. Override this for speed.
        """
        return self if len(columns) == width else _Restricted(self, columns, width)

    def violations(self, b: Floats, gradients: Floats, lams: Floats, scale: Floats) -> Floats:
        """How far each row is from optimal: the length of the objective's smallest subgradient.

        `gradients` are those of the smooth part; over `scale`, they are in standardised units.
        """
        residuals = (b - self.short_step(b, gradients, lams)) / _SHORT_STEP
        return np.linalg.norm(residuals / scale, axis=1)

    def short_step(self, b: Floats, gradients: Floats, lams: Floats) -> Floats:
        """A short proximal gradient step. It makes non-zero the entries that should not be zero."""
        return self.prox(b - _SHORT_STEP * gradients, _SHORT_STEP * lams[:, None])

    def change(self, old: Floats, new: Floats) -> Floats:
        """``value(new) - value(old)``."""
        return self.value(new) - self.value(old)

    def quadratic_gradient(self, b: Floats) -> Floats:
        """The gradient of a quadratic part of the penalty, which `value` and `prox` leave out."""
        return np.zeros(b.shape)

    def curvature(self, b: Floats) -> Floats:
        """The Hessian of `value` at one vector with no zero in it, for the degrees of freedom."""
        return np.zeros((len(b), len(b)))

    def lam_max(self, gradient: Floats) -> float:
        """The smallest lambda at which b = 0 is optimal, given the loss's `gradient` there."""
        gradient = gradient.copy()
        gradient[np.asarray(self.unpenalised, int)] = 0
        largest = float(abs(gradient).max(initial=0))
        low, high = 1e-9 * largest, 1e9 * largest
        if self.prox(gradient[None], np.array([[high]])).any():
            return largest / RIDGE_ENTRY
        while high > (1 + 1e-12) * low:
            middle = low * np.sqrt(high / low)
            moves = self.prox(-gradient[None], np.array([[middle]])).any()
            low, high = (middle, high) if moves else (low, middle)
        return high


class _Restricted(Penalty):
    """A penalty on some columns, by way of whole vectors."""

    def __init__(self, whole: Penalty, columns: Ints, width: int) -> None:
        self._whole, self._columns, self._width = whole, columns, width

    def value(self, b: Floats) -> Floats:
        return self._whole.value(self._widened(b))

    def prox(self, b: Floats, steps: Floats) -> Floats:
        return self._whole.prox(self._widened(b), steps).take(self._columns, axis=1)

    def _widened(self, b: Floats) -> Floats:
        whole = np.zeros((len(b), self._width))
        whole[:, self._columns] = b
        return whole
