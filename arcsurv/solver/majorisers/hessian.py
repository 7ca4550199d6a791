"""The default majoriser: the Hessian on the working set."""

from functools import partial
from typing import Any

import numpy as np

from arcsurv.arrays import Floats, Ints, Matrix
from arcsurv.compiled.jit import compiled
from arcsurv.exceptions import ArcsurvError
from arcsurv.linalg.in_memory import columns_of
from arcsurv.linalg.products import transposed_times
from arcsurv.solver.descent import Majorise, has_slowed
from arcsurv.solver.majorisers.tableau import Tableau
from arcsurv.solver.problem import Neighbourhood

_NEARLY = 0.98  # of its threshold: such a column wakes with those that have passed theirs
_ROUGH, _EXACT = 1e-6, 1e-11  # the damping that covers a Hessian's rounding
_HOPELESS = 1e20
_FEW_MULTIPLICATIONS = 4e5  # below these, the Hessian's formula is slower than its definition
_SINGLE_TABLE = 100  # columns, beyond which a rough tableau is in single precision too


class LocalHessian:
    """The Hessian at the block's middle, on the likely columns and on dormant ones as they wake.

    The columns whose sign stays the same throughout the block are the tableau's core. The Hessian
    is `rough` unless its columns prove too collinear for that.
    """

    patience, memory, sweeps = 300, 4, 0.0

    def __init__(
        self, near: Neighbourhood, lams: Floats, betas: Floats, guesses: Floats, rough: bool = True
    ) -> None:
        problem = near.problem
        self._covariates, self._penalty = problem.covariates, problem.penalty
        self._near, self._lam, self._signs = near, lams[len(lams) // 2], np.sign(betas[0])
        self._units = problem.total_weight**-0.5 / self._covariates.scale
        self._awake: Any = np.ones(betas.shape[1], bool)
        if problem.likely is not None and self._covariates.is_dense:
            self._awake = betas.any(axis=0)
            self._awake[problem.likely] = True
        self._dormant, self._stepped = (~self._awake).nonzero()[0], False
        steady = np.minimum(self._signs * betas[-1], self._signs * guesses[-1]) > 0
        self._core = steady | (self._penalty.l1 == 0)

        rough &= self._covariates.is_dense
        self._build(rough, _ROUGH if rough else _EXACT)
        if rough and self._tableau.unexplained < 100 * _ROUGH:
            self._build(False, _EXACT)

    def minimise(
        self, lams: Floats, betas: Floats, gradients: Floats, live: Ints, violations: Floats
    ) -> Floats:
        """The next coefficients of the `live` lanes, one row each."""
        l1, dormant = self._penalty.l1, self._dormant
        if self._stepped and len(dormant):  # before, the gradients belong to a larger lambda
            urge = (abs(gradients[live][:, dormant]) / lams[live, None]).max(axis=0) / l1[dormant]
            if urge.max() > 1:
                self._wake(dormant[urge > _NEARLY])
        self._stepped, targets = True, np.zeros((len(live), len(l1)))
        arguments = (self._signs, l1, self._covariates.scale, self._ridge, self._lam)
        lanes = (lams, betas, gradients, live, violations)
        while (sweeps := self._tableau.minimise(targets, *arguments, *lanes)) < 0:
            self._build(False, _EXACT if self._rough else 100 * self._damping)
        self.sweeps = max(self.sweeps, sweeps)
        return targets

    def successor(self, age: int, progress: float) -> Majorise | None:
        """A new Hessian, once the descent has slowed; an exact one, if it has stalled."""
        if has_slowed(age, progress):
            return partial(LocalHessian, rough=self._rough and progress < 0.95)
        return None

    def _build(self, rough: bool, damping: float) -> None:
        penalty, weight = self._penalty, self._near.problem.total_weight
        awake, squares = self._awake.nonzero()[0], self._units**2
        matrix, ridge = self._information(awake, rough), weight * penalty.ridge * squares
        self._ridge = ridge[awake].sum() / max(matrix.diagonal() @ squares[awake], 1e-300)
        self._own = self._lam * ridge + self._covariates.constant
        if penalty.off_diagonal is not None:
            _add_part(matrix, self._lam * weight, penalty.off_diagonal, awake)
        dtype = np.float32 if rough and len(awake) > _SINGLE_TABLE else float
        while damping < _HOPELESS:
            self._rough, self._damping, own = rough, damping, self._own + damping
            self._tableau = Tableau(matrix, awake, self._core[awake], self._units, own, dtype)
            if self._tableau.unexplained > 0 or rough:
                return
            damping *= 100
        raise ArcsurvError("The Hessian has overflowed. Look for wild values, or rescale columns.")

    def _information(self, awake: Ints, rough: bool) -> Floats:
        covariates, near = self._covariates, self._near
        if rough and covariates.is_large:
            self._X, self._centre = covariates.single, np.zeros(len(covariates.mean), "f4")
        else:
            self._X, self._centre = covariates.X, covariates.mean
        if rough and self._X.size * (len(awake) + 8) < _FEW_MULTIPLICATIONS:
            return near.differences(awake)
        X, centre = _on(self._X, awake), self._centre[awake]
        return near.likelihood.information(X, centre=centre, float32=rough)

    def _wake(self, new: Ints) -> None:
        self._awake[new] = True
        self._dormant = (~self._awake).nonzero()[0]
        bent = self._near.likelihood.hessian_times(self._X.take(new, axis=1) - self._centre[new])
        rows = transposed_times(self._X, bent.T)
        if self._penalty.off_diagonal is not None:
            rows += self._lam * self._near.problem.total_weight * self._penalty.off_diagonal[new]
        self._tableau.extend(new, rows, self._units, self._own, self._damping)


def _on(X: Matrix, columns: Ints) -> Matrix:
    """Some rising columns, uncopied if they are the first."""
    if len(columns) and columns[-1] >= len(columns):
        return columns_of(X, columns)
    return X if len(columns) == X.shape[1] else X[:, : len(columns)]


@compiled
def _add_part(matrix: Floats, factor: float, whole: Any, columns: Ints) -> None:
    """``matrix += factor * whole[ix_(columns, columns)]``, without its copies."""
    for i in range(len(columns)):
        into, row = matrix[i], whole[columns[i]]
        for j in range(len(columns)):
            into[j] += factor * row[columns[j]]
