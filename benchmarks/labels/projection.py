"""Projected standard errors against those that the same study later reaches."""

from functools import partial

import numpy as np
import pandas as pd

from arcsurv import ActiveSession
from benchmarks.labels.cohorts import FORMULA, LARGE, PROXY, RIDGE, cohort, with_proxy

CASES = {
    "gbsg": ("gbsg", {}),
    "colon": ("colon", {}),
    "flchain": ("flchain", {}),
    "nafld1": ("nafld1", {}),
    "flchain, random": ("flchain", {"sampler": "random"}),
    "flchain, proxy": ("flchain", {"proxy": PROXY}),
    "gbsg, weibull": ("gbsg", {"model": "weibull"}),
}


def one_study(name, options, seed):
    data, (now, later) = cohort(name), (300, 1000) if name in LARGE else (150, 400)
    if "proxy" in options:
        data = with_proxy(data, "good", np.random.default_rng(seed))
    settings = {"initial": now - now // 2, "batch_size": 25 * (1 + (name in LARGE)), "seed": seed}
    session = ActiveSession.from_formula(FORMULA, data, **settings, **RIDGE, **options).run(3)
    projected = session.project(labels=[later]).iloc[0]
    session.run((later - now) // settings["batch_size"])
    return projected / session.fit(lam=0).bse


def projection(run):
    """Projected over reached standard errors, at about thrice the labels. Target: 0.8 to 1.2."""
    rows = {}
    for case, (name, options) in CASES.items():
        ratios = pd.DataFrame(run(partial(one_study, name, options)))
        medians = ratios.median()
        rows[case] = {
            "median": ratios.stack().median(),
            "lowest term": medians.min(),
            "highest term": medians.max(),
            "share within 20%": ((ratios - 1).abs() <= 0.2).to_numpy().mean(),
        }
    return pd.DataFrame(rows).T


SECTIONS = [projection]
