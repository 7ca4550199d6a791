"""Pointwise confidence limits of a probability, on the scales of R's `conf.type`."""

import numpy as np

from arcsurv.arrays import Floats
from arcsurv.curves.base import log_interval
from arcsurv.numerics import critical_value, exponential

CONF_TYPES = ("log", "log-log", "plain")
_LARGEST_LOG = 300


def survival_limits(
    cumhaz: Floats, se: Floats, alpha: float, conf_type: str
) -> tuple[Floats, Floats]:
    """Limits of S = exp(-cumhaz), from the standard error of log S. They are NaN where S is 0."""
    if conf_type == "log":
        return log_interval(cumhaz, se, alpha)
    if conf_type == "log-log":
        lower, upper = positive_limits(np.where(np.isinf(cumhaz), np.nan, cumhaz), se, alpha)
        return np.exp(-upper), np.exp(-lower)
    survival = np.exp(-cumhaz)
    margin = np.where(survival > 0, critical_value(alpha) * se * survival, np.nan)
    return np.maximum(survival - margin, 0), np.minimum(survival + margin, 1)


def risk_limits(risk: Floats, se: Floats, alpha: float, conf_type: str) -> tuple[Floats, Floats]:
    """Limits of a probability, from its own standard error. They are 0 where it is 0."""
    safe = np.where(risk > 0, risk, 1)
    lower, upper = survival_limits(-np.log(safe), se / safe, alpha, conf_type)
    return lower * (risk > 0), upper * (risk > 0)


def positive_limits(value: Floats, se: Floats, alpha: float) -> tuple[Floats, Floats]:
    """Limits that are symmetric in the log of `value`. They are 0 where it is 0."""
    ratio = exponential(critical_value(alpha) * se / np.where(value > 0, value, np.inf))
    return value / ratio, value * ratio


def incidence_limits(cumhaz: Floats, se: Floats, alpha: float) -> tuple[Floats, Floats]:
    """Limits of 1 - exp(-cumhaz), from the standard error of log(cumhaz)."""
    margin = np.minimum(critical_value(alpha) * np.where(cumhaz > 0, se, 0), _LARGEST_LOG)
    return -np.expm1(-cumhaz * np.exp(-margin)), -np.expm1(-cumhaz * np.exp(margin))
