"""A Cox model at its estimate, in arrays: what every table, test and plot is computed from."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from scipy import sparse

from arcsurv.arrays import Floats, Ints, Matrix, dense
from arcsurv.base import Results
from arcsurv.checks import check_size
from arcsurv.cox.baseline import Baseline, CoxCurves, Uncertainty, wald_limits
from arcsurv.curves import last_times
from arcsurv.exceptions import ArcsurvError
from arcsurv.inference.chisquare import inverse, pseudo_inverse
from arcsurv.risk.likelihood import PartialLikelihood

if TYPE_CHECKING:
    from arcsurv.cox.crossval import CrossValidation
    from arcsurv.cox.estimate import Estimate
    from arcsurv.frame import Frame

ScoreVariance: TypeAlias = Callable[[Floats], Floats]

MOST_INVERTED = 3000  # columns of a penalised fit
_BLOCK = 2**22  # numbers of the design that are dense at one time
_FEWER_COLUMNS = "Use a model with fewer columns, or a penalty that keeps fewer."


class FittedCox(Results):
    """The arrays of a Cox fit. Each is computed when it is first read.

    Attributes
    ----------
    beta : ndarray
        The coefficients, with 0 for an aliased column.
    active : ndarray
        The columns in the model: not aliased, and under a penalty not zero. Every matrix here has
        a row and a column for each of these.
    """

    custom_score_variance: ScoreVariance | None = None

    def __init__(
        self,
        model: Any,
        estimate: Estimate,
        options: dict[str, Any],
        cv: CrossValidation | None = None,
    ) -> None:
        super().__init__(model, options)
        self.estimate, self.cv, self.ties = estimate, cv, model.ties
        self.lam, self.kkt = float(estimate.lam), float(estimate.kkt)
        self.converged, self.unbounded = bool(estimate.converged), estimate.unbounded
        self.penalty = None if estimate.penalty is None else str(estimate.penalty)
        self.aliased = np.flatnonzero(np.isnan(estimate.beta))
        self.beta = np.where(np.isnan(estimate.beta), 0, estimate.beta)
        self.active = np.flatnonzero(self.beta if self.penalty else ~np.isnan(estimate.beta))

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The results that `save` wrote, if their arrays fit together."""
        fit = super().from_state(state)
        base, p, k = fit.baseline, len(fit.design.names), len(fit.active)
        sets, strata = len(base.time), len(fit.design.strata_labels) or 1
        shapes: list[Any] = [(fit.beta, p), (fit.center, p), (base.follow_up, strata)]
        shapes += [(base.time, sets), (base.stratum, sets), (base.log_hazard, sets)]
        if fit.uncertainty is not None:
            shapes += [
                (fit.uncertainty.log_hazard_variance, sets),
                (fit.uncertainty.means, sets, k),
            ]
        if any(array.shape != tuple(shape) for array, *shape in shapes):
            raise ValueError("its arrays do not fit together")
        return fit

    @cached_property
    def center(self) -> Floats:
        """The mean row."""
        frame = self.model.frame
        return frame.weights @ frame.X / frame.weights.sum()

    @cached_property
    def mean_offset(self) -> float:
        """The offset of the mean row."""
        return float(np.average(self.model.frame.offset, weights=self.model.frame.weights))

    @cached_property
    def eta(self) -> Floats:
        """The linear predictor of the fitted rows, less that of the mean row."""
        return self.eta_of(self.model.frame)

    def eta_of(self, frame: Frame) -> Floats:
        """The linear predictor of any rows, less that of the mean row."""
        return self.product(frame.X, self.active, self.center) + (frame.offset - self.mean_offset)

    def risk_of(self, frame: Frame) -> Floats:
        """x'beta + offset."""
        return self.product(frame.X, self.active, np.zeros(len(self.beta))) + frame.offset

    def product(self, X: Matrix, columns: Any, origin: Floats) -> Floats:
        """(X - origin) beta on some columns. Unlike BLAS, this gives equal rows equal answers."""
        if len(columns) == len(self.beta):
            columns = slice(None)
        beta, origin = self.beta[columns], origin[columns]
        if sparse.issparse(X):
            return (X if len(beta) == X.shape[1] else X[:, columns]) @ beta - origin @ beta
        product, size = np.empty(len(X)), 1 + 2**16 // (1 + len(beta))
        for start in range(0, len(X), size):
            block = np.subtract(X[start : start + size, columns], origin, order="C")
            product[start : start + size] = np.einsum("ij,j->i", block, beta)
        return product

    def centred(self, columns: Ints, X: Matrix = None) -> Floats:
        """Some columns of `X` (by default, of the fitted rows), dense and less their means."""
        X = self.model.frame.X if X is None else X
        check_size("A dense design", X.shape[0], len(columns), _FEWER_COLUMNS)
        if len(columns) < X.shape[1] or (np.diff(columns) != 1).any():
            X = X[:, columns]
        return np.subtract(dense(X), self.center[columns], order="C")

    def by_blocks(self, function: Callable[[Floats], Floats], columns: Ints) -> Floats:
        """`function` of the centred columns, a few at a time, joined along its last axis."""
        size = max(1, _BLOCK // len(self.model.frame))
        first = function(self.centred(columns[:size]))
        if len(columns) <= size:
            return first
        joined = np.empty((*first.shape[:-1], len(columns)))
        joined[..., :size] = first
        for start in range(size, len(columns), size):
            joined[..., start : start + size] = function(
                self.centred(columns[start : start + size])
            )
        return joined

    @cached_property
    def likelihood(self) -> PartialLikelihood:
        """The partial likelihood at the estimate."""
        return PartialLikelihood(self.model.risk_sets, self.eta)

    @cached_property
    def null_likelihood(self) -> PartialLikelihood:
        """The partial likelihood with every coefficient zero, and the offset."""
        return PartialLikelihood(self.model.risk_sets, self.model.frame.offset - self.mean_offset)

    def information_of(
        self, likelihood: PartialLikelihood, columns: Ints, time_weights: Floats | None = None
    ) -> Floats:
        """Minus the Hessian of a log-likelihood on some columns; a large design is not copied."""
        X = self.model.frame.X
        check_size("An information matrix", len(columns), len(columns), _FEWER_COLUMNS)
        if X.shape[0] * len(columns) <= _BLOCK:
            return likelihood.information(self.centred(columns), time_weights)
        X = X if len(columns) == X.shape[1] else X[:, columns]
        return likelihood.information(X, time_weights, centre=self.center[columns])

    @cached_property
    def information(self) -> Floats:
        """The observed information, without the penalty."""
        likelihood, given = self.likelihood, self.estimate.information
        return self.information_of(likelihood, self.active) if given is None else given

    @cached_property
    def bread(self) -> Floats:
        """The inverse of the objective's curvature: without a penalty, the model's covariance."""
        if not self.penalty:
            return inverse(self.information)
        if len(self.active) > MOST_INVERTED:
            raise ArcsurvError(
                f"This inverts a matrix of the {len(self.active):,} terms that the penalty kept, "
                f"and the limit is {MOST_INVERTED:,}. {_FEWER_COLUMNS}"
            )
        hessian = self.estimate.penalty_hessian(self.active)
        return pseudo_inverse(
            self.information + (np.diag(hessian) if hessian.ndim == 1 else hessian)
        )

    @cached_property
    def robust(self) -> bool:
        """Whether the sandwich is the default covariance: with clusters or non-integer weights."""
        frame = self.model.frame
        fractional = bool((frame.weights != np.round(frame.weights)).any())
        return fractional or frame.cluster is not None or self.custom_score_variance is not None

    def score_variance(self, likelihood: PartialLikelihood, columns: Ints) -> Floats:
        """The middle of the sandwich: the clusters' summed outer products of weighted scores."""
        frame = self.model.frame
        check_size("A table of score residuals", len(frame), len(columns), _FEWER_COLUMNS)
        if self.custom_score_variance is not None:
            return self.custom_score_variance(self.by_blocks(likelihood.score_residuals, columns))
        rows = np.arange(len(frame))
        totals = sparse.csr_array(
            (frame.weights, (rows if frame.cluster is None else frame.cluster, rows))
        )
        scores = self.by_blocks(lambda x: totals @ likelihood.score_residuals(x), columns)
        return scores.T @ scores

    @cached_property
    def sandwich(self) -> Floats:
        """The robust covariance."""
        return self.bread @ self.score_variance(self.likelihood, self.active) @ self.bread

    def covariance(self, robust: bool | None = None) -> Floats:
        """The covariance of the coefficients; by default the one that R's coxph would use."""
        self.refuse_penalty()
        return self.sandwich if (self.robust if robust is None else robust) else self.bread

    def refuse_penalty(self) -> None:
        """Raise where a penalty makes the usual inference wrong."""
        if self.penalty:
            raise ArcsurvError(
                "A penalised fit has no standard errors, tests or intervals: after shrinkage and "
                "selection the usual ones are wrong. Use debiased() or bootstrap(), or fit(lam=0)."
            )

    @cached_property
    def baseline(self) -> Baseline:
        """The hazard of the mean row."""
        frame, sets = self.model.frame, self.model.risk_sets
        follow_up = last_times(frame.y.stop, frame.strata, len(self.design.strata_labels) or 1)
        return Baseline(sets.time, sets.stratum, self.likelihood.log_hazard, follow_up)

    @cached_property
    def uncertainty(self) -> Uncertainty | None:
        """What the limits of curves need; None if a saved model left it out."""
        means = self.by_blocks(self.likelihood.means, self.active)
        return Uncertainty(self.likelihood.log_hazard_variance, means)

    def curves_of(self, frame: Frame) -> CoxCurves:
        """exp(-H(t) exp(x'beta + offset)), with each row's covariates held fixed over time."""
        return CoxCurves(frame, self.baseline, self.eta_of(frame), self._limits)

    def _limits(
        self, curves: CoxCurves, rows: Ints, times: Floats, alpha: float
    ) -> tuple[Floats, Floats]:
        covariance = self.covariance()
        if self.uncertainty is None:
            raise ArcsurvError(
                "The limits of curves need the training rows, which a saved model does not hold. "
                "Fit the model again, or use save(path, intervals=True), whose file gives away "
                "patients' covariates."
            )
        cumhaz = curves.cumhaz_of(rows, times[None])
        step = self.baseline.steps.locate(curves.strata[rows], times[None])
        x = self.centred(self.active, curves.frame.X[rows])
        return wald_limits(cumhaz, step, x, self.baseline, self.uncertainty, covariance, alpha)
