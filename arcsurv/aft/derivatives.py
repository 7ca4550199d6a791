"""The log-likelihood's derivatives by the reported parameters, as R's survreg has them."""

import numpy as np

from arcsurv.aft.likelihood import terms_by_row
from arcsurv.aft.loss import AFTLoss
from arcsurv.aft.products import centred_products
from arcsurv.arrays import Floats, Matrix
from arcsurv.linalg.products import column_sums

_MOST_STEPS = 100


class FullLikelihood:
    """The likelihood at each row's `location`, less its offset, and each stratum's scale.

    Its parameters are the coefficients of the columns ``X - centre``, an intercept, and the log
    scales unless they are fixed.
    """

    def __init__(self, loss: AFTLoss, location: Floats, scales: Floats) -> None:
        self.loss, self.location, self.scales = loss, location, scales
        value, m, e, mm, me, ee = terms_by_row(loss.pieces, location, scales)
        shape = 1 / scales[loss.frame.strata]
        self.logliks, self.loglik = value, float(loss.weights @ value)
        self.by_location, self._by_log_scale = -shape * m, -e
        self._by_location_twice, self._by_both = shape**2 * mm, shape * (me - m)
        self._by_log_scale_twice = ee - e

    @classmethod
    def at_best_scales(cls, loss: AFTLoss, location: Floats, scales: Floats) -> "FullLikelihood":
        """With the scales moved to their maximum, by Newton's steps in 1 / scale."""
        for _ in range(_MOST_STEPS * bool(len(loss.shares))):
            terms = terms_by_row(loss.pieces, location, scales) * loss.weights
            first, second = (np.bincount(loss.frame.strata, terms[k]) for k in (2, 5))
            steps = np.clip(first / abs(second), -0.5, 1)
            scales = scales / (1 + steps)
            if abs(steps).max() < 1e-9:
                break
        return cls(loss, location, scales)

    def score(self, X: Matrix, centre: Floats) -> Floats:
        """The gradient."""
        weighted = self.loss.weights * self.by_location
        by_scales = self._by_stratum(self._by_log_scale) @ self.loss.weights
        return np.r_[column_sums(X, weighted) - weighted.sum() * centre, weighted.sum(), by_scales]

    def score_residuals(self, centred: Floats) -> Floats:
        """Each row's share of the gradient, before its weight."""
        by_columns = centred * self.by_location[:, None]
        return np.column_stack(
            [by_columns, self.by_location, *self._by_stratum(self._by_log_scale)]
        )

    def information(self, X: Matrix, centre: Floats) -> Floats:
        """Minus the Hessian."""
        weights = self.loss.weights
        crossed = np.vstack([self._by_location_twice, self._by_stratum(self._by_both)]) * weights
        gram, edge = centred_products(X, centre, crossed[0], crossed)
        corner = np.diag(np.append(0, self._by_stratum(self._by_log_scale_twice) @ weights))
        corner[0] = corner[:, 0] = crossed.sum(axis=1)
        return np.block([[gram, edge.T], [edge, corner]])

    def _by_stratum(self, values: Floats) -> Floats:
        """A row for each scale, with the values of its own rows."""
        return values * (np.arange(len(self.loss.shares))[:, None] == self.loss.frame.strata)


def shifting(centre: Floats, size: int) -> Floats:
    """The matrix that takes `size` parameters to those of columns from which `centre` is taken."""
    matrix = np.eye(size)
    matrix[len(centre), : len(centre)] = centre
    return matrix
