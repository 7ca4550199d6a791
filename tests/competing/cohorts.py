"""The tables of tests/reference/competing.R, R's answers on them, and a simulated study."""

import json
from functools import cache

import numpy as np
import pandas as pd

from arcsurv import datasets
from tests.reference import HERE

R = json.loads((HERE / "competing.json").read_text())


@cache
def cohort(name):
    raw = getattr(datasets, f"load_{name}")(raw=True)
    if name == "mgus2":
        data = raw.assign(time=raw.ptime, cause=raw.pstat.where(raw.pstat == 1, 2 * raw.death))
    elif name == "pbc":
        data = raw.assign(cause=raw.status, sex=pd.Categorical(raw.sex, ["m", "f"]))
    elif name == "rotterdam":
        years = np.ceil(raw.rtime.where(raw.recur == 1, raw.dtime) / 365)
        data = raw.assign(time=years, cause=raw.recur.where(raw.recur == 1, 2 * raw.death))
        data["size"] = pd.Categorical(data["size"], ["<=20", "20-50", ">50"])
    else:
        data, death = (raw[raw.etype == kind].reset_index(drop=True) for kind in (1, 2))
        data = data.assign(
            cause=np.where(data.status == 1, 1 + 2 * data.node4, 2 * death.status),
            rx=pd.Categorical(data.rx, ["Obs", "Lev", "Lev+5FU"]),
        )
    i = np.arange(len(data))
    entry = np.floor(data.time * (i % 4) / 5)
    return data.assign(whole=1 + i % 3, fraction=0.3 + (i % 7) / 4, family=i // 3, entry=entry)


def formula(right, late=False):
    return f"Surv({'entry, ' * late}time, cause, censored=0) ~ {right}"


def simulated(seed, n=60, causes=2, grid=None):
    """Constant cause-specific hazards, with times rounded up to a `grid` if ties are wanted."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=n), rng.integers(0, 2, n)
    rates = np.exp([0 * x - 0.5, 0.7 * x - 0.5 * z, 0.4 * z - 0.5 * x, 0 * x - 1][: causes + 1])
    times = rng.exponential(1 / rates)
    time = times.min(axis=0) if grid is None else grid * np.ceil(times.min(axis=0) / grid)
    columns = {"time": time, "cause": times.argmin(axis=0), "x": x, "z": z}
    extra = {
        "w": rng.uniform(0.5, 2, n),
        "site": rng.integers(0, 2, n),
        "family": np.arange(n) // 3,
    }
    return pd.DataFrame(columns | extra)


def jackknife(estimate, data, units=None):
    """The standard error of `estimate(data)`, by nudging the weights `w` of one unit at a time."""
    units = np.arange(len(data)) if units is None else np.asarray(units)
    at = np.asarray(estimate(data))
    nudged = (data.assign(w=data.w * (1 + 1e-6 * (units == unit))) for unit in np.unique(units))
    return np.linalg.norm([(np.asarray(estimate(rows)) - at) / 1e-6 for rows in nudged], axis=0)
