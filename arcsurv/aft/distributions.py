"""The distributions of z = (log time - location) / scale, and their log-likelihoods.

Tails are computed on the log scale, so they stay finite where a probability would round to 0.
See Kalbfleisch and Prentice (2002), sections 2.2 and 3.6.
"""

import math
from abc import ABC, abstractmethod

import numpy as np
from scipy.special import hyp1f1, hyp2f1, log_ndtr, ndtr, ndtri_exp

from arcsurv.arrays import Floats
from arcsurv.compiled.jit import compiled
from arcsurv.compiled.simd import exp, log
from arcsurv.numerics import exponential

EXTREME_VALUE, LOGISTIC, NORMAL = range(3)

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
_ROOT_HALF = math.sqrt(0.5)
_FAR_TAIL = 25.0  # past this, a tail's asymptotic form is exact to rounding


class Distribution(ABC):
    """A distribution of the time, by that of z."""

    title: str
    family: int  # which one, for compiled code
    has_scale = True

    @abstractmethod
    def cumhaz(self, z: Floats) -> Floats:
        """Minus the log of survival."""

    @abstractmethod
    def z_at(self, cumhaz: Floats) -> Floats:
        """The inverse of `cumhaz`."""

    @abstractmethod
    def mean_survival(self, z: Floats, scale: Floats) -> Floats:
        """The mean of the survival curve, from time 0 to the time of `z`."""

    def likeliest_start(self, width: Floats) -> Floats:
        """Where the likeliest interval of z of this width starts."""
        return -width / 2


class Weibull(Distribution):
    title, family = "Weibull", EXTREME_VALUE

    def cumhaz(self, z: Floats) -> Floats:
        return exponential(z)

    def z_at(self, cumhaz: Floats) -> Floats:
        return np.log(cumhaz)

    def mean_survival(self, z: Floats, scale: Floats) -> Floats:
        return hyp1f1(scale, 1 + scale, -np.exp(z))

    def likeliest_start(self, width: Floats) -> Floats:
        return np.log(width) - _log_expm1(width)


class Exponential(Weibull):
    title, has_scale = "Exponential", False


class LogNormal(Distribution):
    title, family = "Log-normal", NORMAL

    def cumhaz(self, z: Floats) -> Floats:
        return -log_ndtr(-z)

    def z_at(self, cumhaz: Floats) -> Floats:
        return -ndtri_exp(-cumhaz)

    def mean_survival(self, z: Floats, scale: Floats) -> Floats:
        return ndtr(-z) + np.exp(scale * (scale / 2 - z) + log_ndtr(z - scale))


class LogLogistic(Distribution):
    title, family = "Log-logistic", LOGISTIC

    def cumhaz(self, z: Floats) -> Floats:
        return np.logaddexp(0, z)

    def z_at(self, cumhaz: Floats) -> Floats:
        return _log_expm1(cumhaz)

    def mean_survival(self, z: Floats, scale: Floats) -> Floats:
        return hyp2f1(1, scale, 1 + scale, -np.exp(z))


DISTRIBUTIONS: dict[str, Distribution] = {
    "weibull": Weibull(),
    "lognormal": LogNormal(),
    "loglogistic": LogLogistic(),
    "exponential": Exponential(),
}


def _log_expm1(x: Floats) -> Floats:
    return x + np.log(-np.expm1(-x))


@compiled
def point_terms(
    family: int, exact: bool, z: Floats, value: Floats, first: Floats, second: Floats
) -> None:
    """The log density if `exact`, else the log survival; its derivative; and minus the second."""
    event = 1.0 if exact else 0.0
    if family == EXTREME_VALUE:
        for i in range(len(z)):
            cumhaz = exp(z[i])
            value[i], first[i], second[i] = event * z[i] - cumhaz, event - cumhaz, cumhaz
    elif family == LOGISTIC:
        for i in range(len(z)):
            odds = exp(-abs(z[i]))  # of the rarer side
            likelier = 1 / (1 + odds)
            value[i] = event * z[i] - (1 + event) * (max(z[i], 0.0) + log(1 + odds))
            first[i] = event - (1 + event) * (likelier if z[i] > 0 else odds * likelier)
            second[i] = (1 + event) * odds * likelier**2
    elif exact:
        for i in range(len(z)):
            value[i], first[i], second[i] = -(z[i] ** 2) / 2 - _LOG_ROOT_TWO_PI, -z[i], 1.0
    else:
        for i in range(len(z)):
            value[i] = math.erfc(z[i] * _ROOT_HALF) / 2
        for i in range(len(z)):
            hazard = exp(-(z[i] ** 2) / 2 - _LOG_ROOT_TWO_PI) / value[i]
            value[i], first[i], second[i] = log(value[i]), -hazard, hazard * (hazard - z[i])
        for i in range(len(z)):
            if z[i] > _FAR_TAIL:
                excess = _normal_hazard_less_z(z[i])
                value[i] = _log_survival(family, z[i])
                first[i], second[i] = -(z[i] + excess), (z[i] + excess) * excess


@compiled
def interval_terms(family: int, low: float, high: float) -> tuple[float, ...]:
    """log P(low < z <= high), where `low` may be -inf; and its derivatives.

    They are by m and e, at 0, of the interval moved to (1 + e) z + m: by m, by e, and then minus
    the second derivatives by m twice, by both, and by e twice.
    """
    if high < 0:
        larger, smaller = _log_cdf(family, high), _log_cdf(family, low)
    else:
        larger, smaller = _log_survival(family, low), _log_survival(family, high)
    value = larger + math.log(-math.expm1(smaller - larger))
    m = e = mm = me = ee = 0.0
    for sign, z in ((-1.0, low), (1.0, high)):
        density, derivative = _log_density(family, z)
        if density - value > -700:
            first = sign * math.exp(density - value)
            second = first * derivative
            m, e = m + first, e + first * z
            mm, me, ee = mm + second, me + second * z, ee + second * z * z
    return value, m, e, m * m - mm, m * e - me, e * e - ee


@compiled
def _log_density(family: int, z: float) -> tuple[float, float]:
    """With its derivative."""
    if family == EXTREME_VALUE:
        return z - math.exp(z), -math.expm1(z)
    if family == LOGISTIC:
        return 2 * _log_survival(family, abs(z)) + abs(z), -math.tanh(z / 2)
    return -z * z / 2 - _LOG_ROOT_TWO_PI, -z


@compiled
def _log_survival(family: int, z: float) -> float:
    if family == EXTREME_VALUE:
        return -math.exp(z)
    if family == LOGISTIC:
        return -max(z, 0.0) - math.log1p(math.exp(-abs(z)))
    if z > _FAR_TAIL:
        return -z * z / 2 - _LOG_ROOT_TWO_PI - math.log(z + _normal_hazard_less_z(z))
    return math.log(math.erfc(z * _ROOT_HALF) / 2)


@compiled
def _log_cdf(family: int, z: float) -> float:
    if family != EXTREME_VALUE:
        return _log_survival(family, -z)
    return z - math.exp(z) / 2 if z < -_FAR_TAIL else math.log(-math.expm1(-math.exp(z)))


@compiled
def _normal_hazard_less_z(z: float) -> float:
    """Laplace's continued fraction, for the far tail."""
    rest = 0.0
    for depth in range(8, 0, -1):
        rest = depth / (z + rest)
    return rest
