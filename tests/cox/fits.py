"""Fits that the tests of results share."""

from functools import cache

import numpy as np
import pandas as pd

from arcsurv import RegCoxModel
from tests.reference import table

LUNG = "Surv(time, status) ~ age + sex + factor(ph_ecog > 0) + wt_loss"


def fit(formula, data, penalty="enet", lam=0, **settings):
    return RegCoxModel.from_formula(formula, data, **settings).fit(penalty, lam)


@cache
def lung_fit(lam=0):
    return fit(LUNG, table("lung"), lam=lam)


def simulated(seed, n=60, beta=(0.8, -0.5, 0), tied=False):
    """Exponential times with about 30% censored, on normal columns x0, x1, ..."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, len(beta)))
    event, censor = rng.exponential(np.exp(-X @ beta)), rng.exponential(2.5, n)
    time = np.minimum(event, censor)
    data = pd.DataFrame(X).add_prefix("x")
    return data.assign(time=np.ceil(time * 5) if tied else time, status=1 * (event <= censor))
