"""The default majoriser: the Hessian on the working set."""

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.cox.descent import Majorise
from arcsurv.cox.majorisers.tableau import Tableau
from arcsurv.cox.problem import Neighbourhood
from arcsurv.cox.products import transposed_times

_NEARLY = 0.98  # of its threshold: such a column wakes with those that have passed theirs
_WORTH_SINGLE_PRECISION = 3e6  # multiplications


class LocalHessian:
    """The Hessian at the block's middle, on the likely columns and on dormant ones as they wake.

    The columns whose sign stays the same throughout the block are the tableau's core.
    """

    patience, memory, sweeps = 300, 4, 0.0

    def __init__(self, near: Neighbourhood, lams: Floats, betas: Floats, guesses: Floats) -> None:
        problem = near.problem
        covariates, self._penalty = problem.covariates, problem.penalty
        self._near, self._lam = near, lams[len(lams) // 2]
        self._inverse_scale, self._signs = 1 / covariates.scale, np.sign(betas[0])
        dense = isinstance(covariates.X, np.ndarray)
        k = problem.n_likely if dense and not betas[:, problem.n_likely :].any() else betas.shape[1]
        self._dormant, self._stepped = np.arange(k, betas.shape[1]), False
        self._ridge = self._penalty.diagonal()[:k] @ self._inverse_scale[:k] ** 2
        steady = np.minimum(self._signs * betas[-1], self._signs * guesses[-1]) > 0
        core = (steady | (self._penalty.l1 == 0))[:k]

        rough = dense and len(covariates.X) * k * k > _WORTH_SINGLE_PRECISION
        self._build(core, rough)
        if rough:  # columns may be too collinear for single precision
            least = 100 * self._damping * ~covariates.constant
            if (self._tableau.unexplained() < least[self._tableau.order]).any():
                self._build(core, rough=False)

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
        self._stepped = True
        if self._ridge:  # the tableau has one lambda's ridge: stretch each lane's step to its own
            stretch = (self._trace + self._lam * self._ridge) / (self._trace + lams * self._ridge)
            lams, gradients = stretch * lams, stretch[:, None] * gradients
        targets, columns = np.zeros((len(live), len(l1))), (self._signs, l1, self._inverse_scale)
        sweeps = self._tableau.minimise(targets, *columns, lams, betas, gradients, live, violations)
        self.sweeps = max(self.sweeps, sweeps)
        return targets

    def successor(self, age: int, progress: float) -> Majorise | None:
        """A new Hessian, once the descent has slowed."""
        return LocalHessian if age >= 15 or (age >= 3 and progress > 0.6) else None

    def _build(self, core: Bools, rough: bool) -> None:
        problem, k = self._near.problem, len(core)
        self._X, self._centre = problem.covariates.X, problem.covariates.mean
        if rough and problem.covariates.is_large:
            self._X, self._centre = problem.covariates.single(), np.zeros(len(self._centre), "f4")
        X, centre = self._X[:, :k], self._centre[:k]
        information = self._near.likelihood.information(X, centre=centre, rough=rough)
        self._trace = information.diagonal() @ self._inverse_scale[:k] ** 2 / problem.total_weight
        self._damping = (1e-6 if rough else 1e-11) * problem.covariates.scale**2
        order, n_core = (~core).argsort(kind="stable"), int(np.count_nonzero(core))
        while True:
            self._tableau = Tableau(
                self._penalised(information[order], order, order), order, n_core
            )
            if self._tableau.definite:
                return
            self._damping *= 100

    def _wake(self, new: Ints) -> None:
        bent = self._near.likelihood.curvature(self._X.take(new, axis=1) - self._centre[new])
        information = transposed_times(self._X, bent.T).astype(float)
        border = self._penalised(information, new, np.concatenate([self._tableau.order, new]))
        self._tableau.extend(new, border, self._damping[new])

    def _penalised(self, information: Floats, rows: Ints, columns: Ints) -> Floats:
        """The objective's Hessian on `rows` of the information; `columns` end with them."""
        part = information.take(columns, axis=1)
        part *= 1 / self._near.problem.total_weight
        if self._penalty.coupling is not None:
            part += self._lam * self._penalty.coupling.take(rows, axis=0).take(columns, axis=1)
        own = (self._lam * self._penalty.ridge + self._damping)[rows]
        part.reshape(-1)[len(columns) - len(rows) :: len(columns) + 1] += own
        return part
