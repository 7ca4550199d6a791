"""Small pieces of arithmetic that several layers share."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from arcsurv.checks import check_number

ROUNDING = float(np.sqrt(np.finfo(np.float64).eps))  # R's tolerance for numbers that are equal


def critical_value(alpha: float) -> float:
    """How many standard errors a two-sided normal interval at the user's `alpha` reaches."""
    return float(-ndtri(check_number("alpha", alpha, 0, 1, strict=True) / 2))


def exponential(values: Any, out: Any = None) -> Any:
    """exp, without a warning: a hazard ratio in tiny units may well be infinite."""
    with np.errstate(over="ignore"):
        return np.exp(values, out=out)
