"""The survival curves and quantiles of an accelerated failure time model."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd

from arcsurv.aft.distributions import Distribution, point_terms
from arcsurv.arrays import Floats, Ints
from arcsurv.curves import Curves
from arcsurv.numerics import ROUNDING, critical_value, exponential

_NO_SURVIVAL = 28.0  # a cumulative hazard, past which a curve adds nothing to its area


class AFTCurves(Curves):
    """S(t) = P(z > (log t - location) / scale). With `extend` they follow the distribution.

    `errors` gives each row's location and log scale as combinations, (rows, k) each, of
    independent standard normal errors. It is called only for intervals.
    """

    stepwise = False
    limits_of_z: Callable[[Ints, Floats, float], tuple[Floats, Floats]] | None = None  # not Wald's

    def __init__(
        self,
        index: pd.Index,
        positions: Ints,
        follow_up: Floats,
        distribution: Distribution,
        location: Floats,
        scale: Floats,
        errors: Callable[[], tuple[Floats, Floats]],
    ) -> None:
        super().__init__(index, positions, follow_up)
        self.distribution, self.location, self.scale = distribution, location, scale
        self._make_errors = errors

    def cumhaz_of(self, rows: Ints, times: Floats) -> Floats:
        return self.distribution.cumhaz(self._z(rows, times))

    def log_quantiles(self, cumhaz: Floats) -> Floats:
        """The log times, (rows, m), at which the cumulative hazard has these values."""
        return self.location[:, None] + self.scale[:, None] * self.distribution.z_at(cumhaz)

    def log_quantile_errors(self, cumhaz: Floats) -> Floats:
        """The standard errors of `log_quantiles`, by the delta method."""
        return self.scale[:, None] * self._se_of_z(self._rows, self.distribution.z_at(cumhaz)[None])

    def variance_terms(self, rows: Ints, times: Floats) -> tuple[Floats, Floats]:
        z = self._z(rows, times)
        after_zero = np.isfinite(z)
        z[~after_zero] = 0
        terms = np.empty((3, z.size))
        point_terms(self.distribution.family, False, z.ravel(), *terms)
        by_z = after_zero * terms[1].reshape(z.shape)
        location, scale = (part[rows, None] for part in self._errors)
        return np.zeros(z.shape), by_z[..., None] * (location + z[..., None] * scale)

    def _wald_limits(self, rows: Ints, times: Floats, alpha: float) -> tuple[Floats, Floats]:
        z = self._z(rows, times[None])
        margin = critical_value(alpha) * self._se_of_z(rows, z)
        return z - margin, z + margin

    def _bounds(self, rows: Ints, times: Floats, alpha: float) -> tuple[Floats, Floats]:
        """From those of z, so that they stay within 0 and 1."""
        limits = (self.limits_of_z or self._wald_limits)(rows, np.where(times > 0, times, 1), alpha)
        upper, lower = (np.exp(-self.distribution.cumhaz(z)) for z in limits)
        return np.where(times > 0, lower, 1), np.where(times > 0, upper, 1)

    def _knots(self, rows: Ints) -> Floats:
        return np.empty(0)

    def _first_reaching(self, cumhaz: float) -> Floats:
        times = exponential(self.log_quantiles(np.array([cumhaz]))[:, 0])
        return np.where(times <= self.follow_up * (1 + ROUNDING), times, np.nan)

    def _median(self, first_reaching: Callable[[float], Floats]) -> Floats:
        return first_reaching(np.log(2))

    def _rmst(self, tau: float) -> Floats:
        if tau == 0:
            return np.zeros(len(self.location))
        z = self._z(self._rows, np.array([[tau]]))[:, 0]
        last = np.minimum(z, self.distribution.z_at(np.array(_NO_SURVIVAL)))
        end = tau * np.exp(self.scale * (last - z))
        return end * self.distribution.mean_survival(last, self.scale)

    def _z(self, rows: Ints, times: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            z = np.log(times).T - self.location[rows]  # NumPy is slow along a few times
        z /= self.scale[rows]
        return z.T

    @cached_property
    def _errors(self) -> tuple[Floats, Floats]:
        """With the location in units of the scale: z's error is minus (first + z x second)."""
        location, log_scale = self._make_errors()
        return location / self.scale[:, None], log_scale

    def _se_of_z(self, rows: Ints, z: Floats) -> Floats:
        location, scale = (part[rows] for part in self._errors)
        pairs = (location, location), (location, scale), (scale, scale)
        first, both, second = (np.einsum("ij,ij->i", *pair)[:, None] for pair in pairs)
        return np.sqrt(np.maximum(first + z * (2 * both + z * second), 0))
