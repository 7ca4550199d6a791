"""Smooth calibration curves, and the integrated calibration index (Austin and others, 2020)."""

from functools import cached_property

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats, Ints
from arcsurv.curves.base import log_cumhaz
from arcsurv.metrics.estimate import by_cluster
from arcsurv.metrics.horizon import Horizon
from arcsurv.metrics.slope import RiskRegression
from arcsurv.numerics import critical_value

# Harrell's quantiles for a spline's knots, by the fewest cases and controls that bear them.
_KNOTS = {
    1000: (0.05, 0.275, 0.5, 0.725, 0.95),
    200: (0.05, 0.35, 0.65, 0.95),
    20: (0.1, 0.5, 0.9),
    1: (0.0, 1.0),
    0: (0.5,),
}
_POINTS = 100
_DRAWS = 2000


class SmoothCalibration:
    """The observed risk by a horizon, as a natural spline in log(-log(1 - predicted risk)).

    Where the spline has no finite estimate, it takes fewer knots. Without both a case and a
    control, everything is NaN.
    """

    def __init__(self, horizon: Horizon, cluster: Ints | None) -> None:
        self._horizon, self._cluster = horizon, cluster
        self._x = log_cumhaz(horizon.cumhaz)
        self._fit, self.ici = None, np.nan
        fewest = min(horizon.case.sum(), np.count_nonzero(horizon.weights * ~horizon.case))
        for shares in (shares for least, shares in _KNOTS.items() if fewest >= least):
            self._knots = np.unique(self._x[self._quantile_rows(np.array(shares))])
            self._fit = RiskRegression.fit(horizon, self._basis(self._x))
            if self._fit is not None:
                errors = np.abs(_risk(self._fit.X @ self._fit.beta) - horizon.risk)
                self._index = horizon.population_mean(errors)
                self.ici = self._index.value
                break

    def curve(self, alpha: float) -> pd.DataFrame:
        """`predicted`, `observed`, `lower` and `upper`, over the middle 98% of the predictions."""
        low, high = self._x[self._quantile_rows(np.array([0.01, 0.99]))]
        x = np.unique(np.linspace(low, high, _POINTS))
        eta = margin = np.full(len(x), np.nan)
        if self._fit is not None:
            basis = self._basis(x)
            variance = np.einsum("ij,jk,ik->i", basis, self._covariance[1:, 1:], basis)
            eta, margin = basis @ self._fit.beta, critical_value(alpha) * np.sqrt(variance)
        logs = {"predicted": x, "observed": eta, "lower": eta - margin, "upper": eta + margin}
        return pd.DataFrame({name: _risk(values) for name, values in logs.items()})

    def ici_limits(self, alpha: float, rng: np.random.Generator) -> tuple[float, float]:
        """The true values from which the estimate is no further than 1 - alpha of estimates are.

        The index is a mean of absolute values, so near 0 its estimate is neither normal nor
        unbiased. Estimates are simulated, for errors of the observed shape and of any size.
        """
        from scipy.optimize import brentq

        if self._fit is None or np.isnan(self._covariance).any():
            return np.nan, np.nan
        rows = self._quantile_rows((np.arange(_POINTS) + 0.5) / _POINTS)
        basis = self._fit.X[rows]
        eta = basis @ self._fit.beta
        errors = _risk(eta) - self._horizon.risk[rows]
        shape = errors / np.abs(errors).mean() if errors.any() else np.ones(_POINTS)
        mean = np.zeros(len(self._covariance))
        draws = rng.multivariate_normal(mean, self._covariance, _DRAWS, check_valid="ignore")
        slopes = basis.T * np.exp(eta) * (1 - _risk(eta))
        noise, shape = (slopes.T @ draws[:, 1:].T).astype(np.float32), shape.astype(np.float32)
        relative = draws[:, 0] / (self.ici or 1)  # which patients happened to be sampled

        def room(true: float) -> float:
            estimates = np.abs(true * shape[:, None] + noise).mean(axis=0) + true * relative
            return float(np.quantile(np.abs(estimates - true), 1 - alpha) - abs(self.ici - true))

        lower, upper = (
            end if room(end) >= 0 else brentq(room, end, self.ici, xtol=1e-12, rtol=1e-3)
            for end in (0.0, 1.0)
        )
        return lower, upper

    @cached_property
    def _covariance(self) -> Floats:
        """Of the mean absolute error under a fixed curve, and then of the curve's coefficients."""
        assert self._fit is not None
        columns = [self._index.influence(), *self._fit.influence().T]
        influence = np.array([by_cluster(column, self._cluster) for column in columns])
        return influence @ influence.T

    @cached_property
    def _order(self) -> Ints:
        return np.argsort(self._x)

    def _quantile_rows(self, shares: Floats) -> Ints:
        weights = np.cumsum(self._horizon.population[self._order])
        return self._order[np.searchsorted(weights, shares * weights[-1])]

    def _basis(self, x: Floats) -> Floats:
        """A column a knot: the natural spline that is 1 there and 0 at the others."""
        from scipy.interpolate import CubicSpline

        knots = self._knots
        if len(knots) == 1:
            return np.ones((len(x), 1))
        spline = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
        inside = np.clip(x, knots[0], knots[-1])
        basis, beyond = spline(inside), np.flatnonzero(x != inside)
        basis[beyond] += (x - inside)[beyond, None] * spline(inside[beyond], 1)
        return basis


def _risk(log_hazard: Floats) -> Floats:
    return -np.expm1(-np.exp(np.minimum(log_hazard, 6)))
