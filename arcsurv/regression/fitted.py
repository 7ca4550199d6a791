"""A regression at its estimate, in arrays: what every table, test and plot is computed from."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
from scipy import sparse

from arcsurv.arrays import Floats, Ints, Matrix, dense
from arcsurv.checks import check_size
from arcsurv.exceptions import ArcsurvError
from arcsurv.inference.chisquare import inverse, pseudo_inverse
from arcsurv.linalg.chunks import IN_CACHE, chunks
from arcsurv.linalg.products import cluster_sums
from arcsurv.linalg.square import matmul
from arcsurv.regression.predictor import LinearPredictor, product

if TYPE_CHECKING:
    from arcsurv.regression.crossval import CrossValidation
    from arcsurv.regression.estimate import Estimate
    from arcsurv.regression.model import RegressionModel
    from arcsurv.solver.loss import Derivatives

RegressionT = TypeVar("RegressionT", bound="RegressionModel[Any]")
ScoreVariance: TypeAlias = Callable[[Floats], Floats]

MOST_INVERTED = 3000  # columns of a penalised fit
_BLOCK = 2**22  # numbers of the design that are dense at one time
_PARTS = 8  # of a narrow design's columns, of which two have their score residuals at one time
_FEWER_COLUMNS = "Use a model with fewer columns, or a penalty that keeps fewer."


class Fitted(LinearPredictor[RegressionT]):
    """The arrays of a fit. Each is computed when it is first read.

    A model with ancillary parameters overrides `score_on`, `information_on` and
    `score_residuals_on`, in each of which those parameters follow the columns.

    Attributes
    ----------
    beta : ndarray
        The coefficients, with 0 for an aliased column.
    ancillary : dict
        The parameters that belong to no column, such as an intercept or a log scale.
    active : ndarray
        The columns in the model: not aliased, and under a penalty not zero. A covariance has a row
        and a column for each of these, and then for each ancillary parameter.
    """

    custom_score_variance: ScoreVariance | None = None

    def __init__(
        self,
        model: RegressionT,
        estimate: Estimate,
        options: dict[str, Any],
        cv: CrossValidation | None = None,
    ) -> None:
        super().__init__(model, options)
        self.estimate, self.cv = estimate, cv
        self.lam, self.kkt = float(estimate.lam), float(estimate.kkt)
        self.converged, self.unbounded = bool(estimate.converged), estimate.unbounded
        self.penalty = None if estimate.penalty is None else str(estimate.penalty)
        aliased = np.isnan(estimate.beta)
        self.beta, self.ancillary = model.reported(np.where(aliased, 0, estimate.beta))
        self.beta.flags.writeable = False
        self.aliased = np.flatnonzero(aliased)
        self.active = np.flatnonzero(self.beta if self.penalty else ~aliased)

    @cached_property
    def eta(self) -> Floats:
        """The fitted rows' linear predictor as the loss takes it, less that of the mean row."""
        beta = np.where(np.isnan(self.estimate.beta), 0, self.estimate.beta)
        return product(self.model.frame.verified().X, beta, self.center) + self.model.offset

    @cached_property
    def likelihood(self) -> Derivatives:
        """The likelihood at the estimate."""
        return self.model.loss.at(self.eta)

    @cached_property
    def null_likelihood(self) -> Derivatives:
        """The likelihood with every coefficient zero, and the offset."""
        return self.model.loss.at(self.model.offset)

    def centred(self, columns: Ints, X: Matrix = None) -> Floats:
        """Some columns of `X` (by default, of the fitted rows), dense and less their means."""
        X = self.model.frame.verified().X if X is None else X
        check_size("A dense design", X.shape[0], len(columns), _FEWER_COLUMNS)
        if len(columns) < X.shape[1] or (np.diff(columns) != 1).any():
            X = X[:, columns]
        return np.subtract(dense(X) if sparse.issparse(X) else X, self.center[columns], order="C")

    def by_blocks(self, function: Callable[[Floats], Floats], columns: Ints) -> Floats:
        """`function` of the centred columns, a few at a time, joined along its last axis."""
        X = self.model.frame.verified().X
        first, *others = list(chunks(len(columns), self.nobs, _at_once(X))) or [slice(0)]
        values = function(self.centred(columns[first], X))
        if not others:
            return values
        joined = np.empty((*values.shape[:-1], len(columns)))
        joined[..., first] = values
        for some in others:
            joined[..., some] = function(self.centred(columns[some], X))
        return joined

    def row_gram(self, columns: Ints, scale: Floats) -> Floats:
        """Z Z' for the centred columns Z, each divided by its `scale`."""
        X, gram = self.model.frame.verified().X, np.zeros((self.nobs, self.nobs))
        for some in np.array_split(np.arange(len(columns)), 1 + len(columns) // 1000):
            x = self.centred(columns[some], X) / scale[some]
            gram += x @ x.T
        return gram

    def information_of(self, likelihood: Derivatives, columns: Ints, **options: Any) -> Floats:
        """Minus the Hessian of a log-likelihood on some columns; a large design is not copied."""
        X = self.model.frame.verified().X
        check_size("An information matrix", len(columns), len(columns), _FEWER_COLUMNS)
        if X.shape[0] * len(columns) <= _at_once(X):
            X, centre = self.centred(columns, X), np.zeros(len(columns))
        else:
            X, centre = X if len(columns) == X.shape[1] else X[:, columns], self.center[columns]
        return likelihood.information(X, centre=centre, **options)

    def score_of(self, likelihood: Derivatives, columns: Ints) -> Floats:
        """The gradient of a log-likelihood on some columns."""
        return self.by_blocks(lambda x: -(likelihood.gradient @ x), columns)

    def score_on(self, columns: Ints) -> Floats:
        """The gradient of the log-likelihood at the estimate, by these columns' coefficients."""
        return self.score_of(self.likelihood, columns)

    def information_on(self, columns: Ints) -> Floats:
        """Minus its Hessian there, without the penalty."""
        known = self.estimate.information
        if known is not None and np.array_equal(columns, self.active):
            return known
        return self.information_of(self.likelihood, columns)

    def score_residuals_on(self, columns: Ints) -> Floats:
        """Each row's share of `score_on`, before its weight."""
        check_size("A table of score residuals", self.nobs, len(columns), _FEWER_COLUMNS)
        return self.by_blocks(self.score_residuals_of, columns)

    def score_residuals_of(self, x: Floats) -> Floats:
        """The same for centred columns, if the log-likelihood is a sum over rows."""
        gradient, diagonal = self.likelihood.gradient, self.likelihood.diagonal
        return (gradient / self.model.frame.weights)[:, None] * (diagonal @ x / diagonal.sum() - x)

    def score_variance(self, residuals: Floats) -> Floats:
        """The middle of the sandwich: the clusters' summed outer products of weighted scores."""
        if self.custom_score_variance is not None:
            return self.custom_score_variance(residuals)
        scores = self.cluster_sums @ residuals
        return matmul(scores.T, scores)

    def score_variance_from(self, residuals_on: Callable[[Ints], Floats]) -> Floats:
        """`score_variance` on the active columns. A large, narrow design's is made in parts.

        The residuals of all its columns would be as large as a float64 copy of it.
        """
        active, count = self.active, len(self.active)
        if self.model.frame.X.dtype == float or self.nobs * count <= _BLOCK or count < _PARTS:
            return self.score_variance(residuals_on(active))
        size = count + len(self.ancillary)
        variance = np.empty((size, size))
        for pair in map(np.concatenate, combinations(np.array_split(range(count), _PARTS), 2)):
            places = np.append(pair, np.arange(count, size))
            variance[np.ix_(places, places)] = self.score_variance(residuals_on(active[pair]))
        return variance

    @property
    def cluster_sums(self) -> sparse.csr_array:
        """The matrix that gives each cluster's weighted sum over its rows."""
        frame = self.model.frame
        cluster = np.arange(self.nobs) if frame.cluster is None else frame.cluster
        return cluster_sums(cluster, frame.weights)

    @cached_property
    def information(self) -> Floats:
        """The observed information, without the penalty."""
        return self.information_on(self.active)

    @cached_property
    def bread(self) -> Floats:
        """The inverse of the objective's Hessian: without a penalty, the model's covariance.

        With one, it is by the loss's own coefficients, and has no ancillary parameter.
        """
        if not self.penalty:
            return inverse(self.information)
        if len(self.active) > MOST_INVERTED:
            raise ArcsurvError(
                f"This inverts a matrix of the {len(self.active):,} terms that the penalty kept, "
                f"and the limit is {MOST_INVERTED:,}. {_FEWER_COLUMNS}"
            )
        hessian = self.estimate.penalty_hessian(self.active)
        hessian = np.diag(hessian) if hessian.ndim == 1 else hessian
        return pseudo_inverse(self.loss_information + hessian)

    @cached_property
    def loss_information(self) -> Floats:
        """The information by the loss's own coefficients, on the active columns."""
        if not self.ancillary:
            return self.information
        return self.information_of(self.likelihood, self.active)

    @cached_property
    def sandwich(self) -> Floats:
        """The robust covariance."""
        middle = self.score_variance_from(self.score_residuals_on)
        return matmul(self.bread, middle, self.bread)

    def influence(self) -> Floats:
        """About how much each parameter falls if a row is left out: R's dfbeta, a row a row."""
        changes = matmul(self.score_residuals_on(self.active), self.bread)
        changes *= self.model.frame.weights[:, None]
        return changes

    @cached_property
    def robust(self) -> bool:
        """Whether the sandwich is the default covariance: with clusters or non-integer weights."""
        frame = self.model.frame
        fractional = bool((frame.weights != np.round(frame.weights)).any())
        return fractional or frame.cluster is not None or self.custom_score_variance is not None

    @cached_property
    def n_clusters(self) -> int | None:
        """The number of clusters, if the rows have any."""
        cluster = self.model.frame.cluster
        return None if cluster is None else int(np.count_nonzero(np.bincount(cluster)))

    def covariance(self, robust: bool | None = None) -> Floats:
        """The covariance of the parameters; by default the one that R would use."""
        self.refuse_penalty()
        if not (self.robust if robust is None else robust):
            return self.bread
        self.refuse_few_clusters(len(self.bread))
        return self.sandwich

    def refuse_penalty(self) -> None:
        """Raise where a penalty makes the usual inference wrong."""
        if self.penalty:
            raise ArcsurvError(
                "A penalised fit has no standard errors, tests or intervals: after shrinkage and "
                "selection the usual ones are wrong. Use debiased() or bootstrap(), or fit(lam=0)."
            )

    def refuse_few_clusters(self, parameters: int) -> None:
        """Raise where the sandwich is singular: the clusters' scores sum to zero."""
        if self.n_clusters is not None and self.n_clusters <= parameters:
            raise ArcsurvError(
                f"Robust standard errors need more clusters than coefficients, and there are "
                f"{self.n_clusters:,} clusters for {parameters:,}. Use strata() or a term in place "
                "of cluster(), or fewer coefficients."
            )


def _at_once(X: Matrix) -> int:
    """How many numbers of a design may be held in float64 beside it."""
    return _BLOCK if X.dtype == float else min(max(X.size // 32, IN_CACHE), _BLOCK)
