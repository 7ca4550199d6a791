"""Simulated cohorts, and their Dask copies."""

import dask.array as da
import numpy as np
import pandas as pd

from arcsurv import RegCoxModel, Surv


def simulate(n, p, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + rng.normal(size=(n, 1)) / 2 + rng.normal(size=p)
    risk = np.exp((X[:, :3] - X[:, :3].mean(axis=0)) @ [0.8, -0.6, 0.4])
    time = np.ceil(100 * rng.exponential(size=n) / risk)
    return Surv(time, rng.random(n) < 0.7), X


def both(y, X, chunks, **options):
    """The model on Dask, and the same in memory."""
    return RegCoxModel(y, da.from_array(X, chunks), **options), RegCoxModel(y, X, **options)


def table(n=400, seed=1):
    """Sorted by age and by site, so that no partition has the whole table's knots or levels."""
    rng = np.random.default_rng(seed)
    y, X = simulate(n, 4, seed)
    data = pd.DataFrame(X, columns=["a", "b", "c", "d"])
    data = data.assign(time=y.stop, status=y.event + 1, age=np.sort(rng.uniform(30, 90, n)))
    data["site"] = np.repeat(["west", "north", "south", "east"], n // 4)
    data["sex"] = rng.choice(["f", "m"], n)
    data["stage"], data["w"] = rng.integers(1, 4, n), rng.uniform(0.5, 2, n)
    data["family"] = rng.integers(0, n // 5, n)
    for name in ["a", "age", "sex", "time"]:
        data.loc[rng.choice(n, 9), name] = None
    return data.set_axis(pd.RangeIndex(1000, 1000 + n))


def assert_same_fit(remote, local, atol=1e-6):
    """The coefficients are compared as the solver judges them, on standardised columns."""
    sd = local.model.covariates.scale * local.model.covariates.unit
    pd.testing.assert_series_equal(remote.params * sd, local.params * sd, rtol=0, atol=atol)
    pd.testing.assert_series_equal(remote.predict(), local.predict(), rtol=0, atol=30 * atol)
    np.testing.assert_allclose([remote.lam, remote.aic], [local.lam, local.aic], rtol=1e-6)
    assert remote.converged and remote.facts == local.facts
