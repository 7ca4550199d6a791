"""The cohorts, their simulated proxies, and studies that are set against all their labels."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from arcsurv import ActiveSession, datasets
from arcsurv.active.savings import SamplerComparison

FORMULA = "Surv(time, status) ~ ."
PROXY = "Surv(coded_time, coded_event)"
RIDGE = {"penalty": "ridge", "lam": 0.001}
SMALL, LARGE = ["gbsg", "colon"], ["flchain", "nafld1"]


@cache
def cohort(name):
    if name in [*LARGE, "nwtco"]:
        return pd.read_csv(Path(__file__).parents[1] / "data" / f"{name}.csv")
    return getattr(datasets, f"load_{name}")()


def design(name):
    initial, batch_size = (200, 80) if name in LARGE else (100, 20)
    return {"initial": initial, "batch_size": batch_size, "test_size": 0.25}


def with_proxy(data, kind, rng):
    """Add an outcome such as billing codes might give."""
    z = np.clip((data["age"] - data["age"].mean()) / data["age"].std(), -2, 2).to_numpy()
    sensitivity, specificity = 0.9, 0.97
    if kind == "differential":
        sensitivity, specificity = expit(1.9 + 1.2 * z), 1 - expit(z - 3.3)
    if kind == "poor":
        sensitivity, specificity = 0.7, 0.93
    time, event, n = data["time"].to_numpy(float), data["status"].to_numpy(bool), len(data)
    coded = rng.random(n) < np.where(event, sensitivity, 1 - specificity)
    censorings = np.append(np.sort(time[~event]), time.max())
    first = np.searchsorted(censorings, time)
    later = censorings[rng.integers(first, len(censorings))]
    coded_time = np.select(
        [coded & event, coded, event],
        [time * rng.lognormal(0, 0.05, n), time * rng.random(n), later],
        time,
    )
    order = rng.permutation(n) if kind == "shuffled" else np.arange(n)
    return data.assign(coded_time=coded_time[order], coded_event=coded[order].astype(int))


def study(formula, data, name, seed, **options):
    """A finished study of a whole cohort, with no test rows."""
    settings = design(name) | RIDGE | {"test_size": 0, "seed": seed} | options
    return ActiveSession.from_formula(formula, data, **settings).run(5)


def savings(rows):
    """Labels saved against "random", from each repeat's `error` and `risk_ratio` by sampler."""
    table = pd.DataFrame(rows).assign(concordance=0.0)
    return SamplerComparison(table).final.filter(regex="labels_saved|risk_ratio$")
