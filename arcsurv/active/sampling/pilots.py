"""The small pilot fits that guide the sampling."""

import numpy as np
from scipy.special import expit

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.cox import RegCoxModel
from arcsurv.surv import Surv

_LOGISTIC_RIDGE = 0.1  # keeps the coefficients finite where a score separates the labels
_NEWTON_STEPS = 25


def light_ridge(
    y: Surv,
    Z: Floats,
    strata: Ints,
    offset: Floats,
    weights: Floats | None,
    ties: str,
    ridge: float = 1,
) -> Floats:
    """Cox coefficients on standardised columns, with `ridge` added to the information."""
    model = RegCoxModel(y, Z, strata=strata, offset=offset, weights=weights, ties=ties)
    return model.fit("ridge", lam=ridge / len(Z), standardize=False).beta


def light_logistic(
    y: Floats | Bools, A: Floats, weights: Floats, offset: Floats | float = 0.0
) -> Floats:
    """Logistic coefficients for the standardised columns `A`. `y` may hold probabilities."""
    beta, ridge = np.zeros(A.shape[1]), _LOGISTIC_RIDGE * np.eye(A.shape[1])
    for _ in range(_NEWTON_STEPS):
        p = expit(A @ beta + offset)
        information = (A.T * (weights * p * (1 - p))) @ A + ridge
        step = np.linalg.solve(information, (weights * (y - p)) @ A - ridge @ beta)
        largest = np.abs(step).max()
        beta += step / max(1.0, largest)
        if largest < 0.03:  # the step just taken leaves an error near the square of this
            break
    return beta
