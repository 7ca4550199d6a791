"""The default majoriser: the Hessian on the working set."""

from functools import partial

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.cox.descent import Majorise
from arcsurv.cox.majorisers.tableau import Tableau
from arcsurv.cox.problem import Neighbourhood
from arcsurv.cox.products import transposed_times

_NEARLY = 0.98  # of its threshold: such a column wakes with those that have passed theirs
_ROUGH, _EXACT = 1e-6, 1e-11  # the damping that covers a Hessian's rounding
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
        dense, p, k = self._covariates.is_dense, betas.shape[1], problem.n_likely
        k = k if k == p or (dense and not betas[:, k:].any()) else p
        self._dormant, self._stepped = np.arange(k, p), False
        steady = np.minimum(self._signs * betas[-1], self._signs * guesses[-1]) > 0
        core = (steady | (self._penalty.l1 == 0))[:k]

        if rough and dense:
            self._build(core, _ROUGH)
        if not (rough and dense) or self._tableau.unexplained < 100 * _ROUGH:
            self._build(core, _EXACT)

    def minimise(
        self, lams: Floats, betas: Floats, gradients: Floats, live: Ints, violations: Floats
    ) -> Floats:
        """The next coefficients of the `live` lanes, one row each."""
        l1, dormant = self._penalty.l1, self._dormant
        if self._stepped and len(dormant):  # before, the gradients belong to a larger lambda
            urge = (abs(gradients[live][:, dormant]) / lams[live, None]).max(axis=0) / l1[dormant]
            if urge.max() > 1:
                self._wake(dormant[urge > _NEARLY])
                self._dormant = dormant[urge <= _NEARLY]
        self._stepped, targets = True, np.zeros((len(live), len(l1)))
        sweeps = self._tableau.minimise(
            targets, self._signs, l1, self._covariates.scale, self._ridge, self._lam,
            lams, betas, gradients, live, violations,
        )  # fmt: skip
        self.sweeps = max(self.sweeps, sweeps)
        return targets

    def successor(self, age: int, progress: float) -> Majorise | None:
        """A new Hessian, once the descent has slowed; an exact one, if it has stalled."""
        if age >= 15 or (age >= 3 and progress > 0.6):
            return partial(LocalHessian, rough=self._damping == _ROUGH and progress < 0.95)
        return None

    def _build(self, core: Bools, damping: float) -> None:
        k, rough, penalty = len(core), damping == _ROUGH, self._penalty
        self._damping, weight = damping, self._near.problem.total_weight
        matrix, squares = self._information(k, rough), self._units**2
        trace = matrix.diagonal() @ squares[:k]
        self._ridge = weight * (penalty.ridge[:k] @ squares[:k]) / max(trace, 1e-300)
        if penalty.coupling is not None:
            matrix += self._lam * weight * penalty.coupling[:k, :k]
        self._own = self._lam * weight * penalty.ridge * squares + self._covariates.constant
        dtype = np.float32 if rough and k > _SINGLE_TABLE else float
        while True:
            self._tableau = Tableau(matrix, self._units, self._own + damping, core, dtype)
            if self._tableau.unexplained > 0 or rough:
                return
            damping *= 100

    def _information(self, k: int, rough: bool) -> Floats:
        covariates, near = self._covariates, self._near
        if rough and covariates.is_large:
            self._X, self._centre = covariates.single(), np.zeros(len(covariates.mean), "f4")
        else:
            self._X, self._centre = covariates.X, covariates.mean
        if rough and self._X.size * (k + 8) < _FEW_MULTIPLICATIONS:
            return near.differences(k)
        return near.likelihood.information(self._X[:, :k], centre=self._centre[:k], rough=rough)

    def _wake(self, new: Ints) -> None:
        bent = self._near.likelihood.curvature(self._X.take(new, axis=1) - self._centre[new])
        rows = transposed_times(self._X, bent.T)
        if self._penalty.coupling is not None:
            rows += self._lam * self._near.problem.total_weight * self._penalty.coupling[new]
        self._tableau.extend(new, rows, self._units, self._own, self._damping)
