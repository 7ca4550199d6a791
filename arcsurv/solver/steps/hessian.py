"""The usual step: the Hessian is formed on the working set, and shared by a block of lambdas."""

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints, Reals, dense
from arcsurv.compiled.jit import compiled
from arcsurv.exceptions import ArcsurvError
from arcsurv.solver import tuning
from arcsurv.solver.problem import Points, Problem
from arcsurv.solver.steps.model import Model
from arcsurv.solver.steps.stretch import Stretch
from arcsurv.solver.steps.tableau import Tableau
from arcsurv.solver.weighted_l1 import WeightedL1

_FLOAT32_DAMPING, _FLOAT64_DAMPING = 1e-6, 1e-11  # what covers a Hessian's rounding
_TINY = 4e5  # multiplications; below, Python's overhead makes finite differences the faster
_NUDGE = 2e-7  # of a standardised coefficient; rounding and the third derivative cost about as much


class StoredHessian(Model):
    """The Hessian at the block's middle, on the likely columns, and on others once they enter.

    It is in single precision, unless its columns prove too collinear for that, or the block's
    descent `stalls` twice.
    """

    def __init__(
        self,
        problem: Problem[WeightedL1],
        points: Points,
        live: Ints,
        guesses: Floats,
        stalls: int = 0,
    ) -> None:
        covariates, middle = problem.covariates, live[len(live) // 2]
        self._problem, self._penalty, self._beta = problem, problem.penalty, guesses[middle].copy()
        self._lam = points.lams[middle]
        self._derivatives = problem.near(self._beta)
        self._stretch = Stretch(problem, self._derivatives, self._lam)
        self._units = problem.total_weight**-0.5 / covariates.scale
        self._included, self._stepped = np.ones(len(self._beta), bool), False
        if problem.likely is not None:
            self._included[:] = points.betas[live].any(axis=0)
            self._included[problem.likely] = True
        kinked = self._penalty.l1 > 0
        self._signs = np.sign(points.betas[live[0]]) * kinked
        ends = np.minimum(self._signs * points.betas[live[-1]], self._signs * guesses[live[-1]])
        self._eliminated = (ends > 0) | ~kinked  # their signs will hold

        # Sparse columns come here only if they are nearly collinear.
        self.stalls, float32 = stalls, stalls < 2 and not problem.is_sparse
        self._build(float32, _FLOAT32_DAMPING if float32 else _FLOAT64_DAMPING)
        self._rebuild_if_collinear()

    def minimise(self, points: Points, live: Ints) -> Floats:
        """Take in the columns that have reached their thresholds, and solve on the tableau."""
        # Before the first step the gradients are a larger lambda's, and say little.
        if self._stepped and self._problem.likely is not None:
            ratios = np.zeros(len(self._included))
            state = (points.lams, points.gradients, self._penalty.l1, self._included)
            if _entry_ratios(live, *state, ratios) > 1:
                self._include((ratios > tuning.NEARLY).nonzero()[0])
        if self._tableau.sweeps >= tuning.MANY_SWEEPS:
            self._eliminate_active(points.betas[live])
        self._stepped, targets = True, np.zeros((len(live), len(self._included)))
        start = self._stretch.start(points, live, tuning.ENOUGH)
        while not self._tableau.minimise(start, self._signs, targets):
            self._build(False, _FLOAT64_DAMPING if self.float32 else 100 * self._damping)
        return targets

    def _eliminate_active(self, betas: Floats) -> None:
        """Eliminate the columns that have come to have one sign at all these points."""
        signs = np.sign(betas[0]) * (self._penalty.l1 > 0)
        new = ((signs * betas).min(axis=0) > 0) & ~self._eliminated & self._included
        self._signs[new], self._eliminated[new] = signs[new], True
        self._tableau.eliminate(new)
        self._rebuild_if_collinear()

    def _rebuild_if_collinear(self) -> None:
        if not self._tableau.least_curvature > 100 * _FLOAT32_DAMPING * self.float32:
            self._build(False, _FLOAT64_DAMPING)

    def _build(self, float32: bool, damping: float) -> None:
        penalty, weight = self._penalty, self._problem.total_weight
        columns, squares = self._included.nonzero()[0], self._units**2
        matrix, ridge = self._hessian(columns, float32), weight * penalty.ridge * squares
        self._diagonal = self._lam * ridge + self._problem.covariates.constant
        if penalty.off_diagonal is not None:
            _add_part(matrix, self._lam * weight, penalty.off_diagonal, columns)
        eliminated = self._eliminated[columns]
        while damping < 1e20:
            self.float32, self._damping, diagonal = float32, damping, self._diagonal + damping
            self._tableau = Tableau(matrix, columns, eliminated, self._units, diagonal, float32)
            if self._tableau.least_curvature > 0 or float32:
                return
            damping *= 100
        raise ArcsurvError("The Hessian has overflowed. Look for wild values, or rescale columns.")

    def _hessian(self, columns: Ints, float32: bool) -> Floats:
        covariates = self._problem.covariates
        if not float32 or covariates.size * (len(columns) + 8) >= _TINY:
            return covariates.hessian(self._derivatives, columns, float32)
        nudges = _NUDGE / covariates.scale[columns]
        betas = self._beta[None].repeat(len(columns) + 1, axis=0)
        betas[np.arange(len(columns)), columns] += nudges
        gradients = self._problem.gradients(betas)[1].take(columns, 1)
        return (gradients[:-1] - gradients[-1]) / nudges[:, None]

    def _include(self, new: Ints) -> None:
        self._included[new] = True
        covariates, coupling = self._problem.covariates, self._penalty.off_diagonal
        centred = dense(covariates.take(new).to_memory()) - covariates.mean[new]
        products = self._derivatives.hessian_times(np.ascontiguousarray(centred))
        rows = covariates.transposed_times(products.T, self.float32 and covariates.prefers_float32)
        if coupling is not None:
            rows += self._lam * self._problem.total_weight * coupling[new]
        self._tableau.extend(new, rows, self._units, self._diagonal, self._damping)


@compiled
def _entry_ratios(
    live: Ints, lams: Floats, gradients: Floats, l1: Floats, included: Bools, ratios: Floats
) -> float:
    """Fill in each other column's largest gradient over its threshold, and give the largest."""
    largest = 0.0
    for point in live:
        for j in range(len(l1)):
            ratios[j] = max(ratios[j], abs(gradients[point, j]) / lams[point])
    for j in range(len(l1)):
        ratios[j] = 0.0 if included[j] else ratios[j] / l1[j]
        largest = max(largest, ratios[j])
    return largest


@compiled
def _add_part(matrix: Floats, factor: float, whole: Reals, columns: Ints) -> None:
    """``matrix += factor * whole[ix_(columns, columns)]``, without its copies."""
    for i in range(len(columns)):
        into, row = matrix[i], whole[columns[i]]
        for j in range(len(columns)):
            into[j] += factor * row[columns[j]]
