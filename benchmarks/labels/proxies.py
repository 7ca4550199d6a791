"""Two proxies against the better one alone, and a classifier's score."""

from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from arcsurv import RegCoxModel
from benchmarks.labels.cohorts import FORMULA, LARGE, RIDGE, cohort, savings, study, with_proxy

AUC = 0.95
PARTS = ("time", "event")
CASES = [
    "good",
    "good + independent",
    "good + poor",
    "good + shuffled",
    "good + copy",
    "score",
    "good + score",
]


@cache
def ideal(name):
    fit = RegCoxModel.from_formula(FORMULA, cohort(name)).fit(**RIDGE)
    return fit, np.cov(fit.model.frame.X.T)


def with_proxies(data, rng):
    """The cohort with every simulated proxy, and how `proxy=` names each."""
    kinds = {"good": "good", "independent": "good", "poor": "poor", "shuffled": "shuffled"}
    coded = {name: with_proxy(data, kind, rng) for name, kind in kinds.items()}
    # A second source with the first one's errors, and a few of its own.
    lost = rng.random(len(data)) < 0.1
    coded["copy"] = coded["good"].assign(coded_event=coded["good"]["coded_event"] * ~lost)
    columns = {f"{name}_{part}": coded[name][f"coded_{part}"] for name in coded for part in PARTS}
    separation = np.sqrt(2) * ndtri(AUC)
    score = expit(separation * data["status"] + rng.standard_normal(len(data)) - 2)
    names = {name: f"Surv({name}_time, {name}_event)" for name in coded}
    return data.assign(**columns, score=score), names | {"score": "score"}


def one_repeat(name, seed):
    whole, covariance = ideal(name)
    formula = f"Surv(time, status) ~ {' + '.join(whole.design.columns)}"
    data, names = with_proxies(cohort(name), np.random.default_rng(seed))
    options = {case: {"proxy": [names[one] for one in case.split(" + ")]} for case in CASES}
    rows = []
    for case, chosen in ({"random": {"sampler": "random"}} | options).items():
        fit = study(formula, data, name, seed, **chosen).results
        error = (fit.beta - whole.beta) @ covariance @ (fit.beta - whole.beta)
        sizes = {"n_labelled": fit.nobs, "n_rows": whole.nobs}
        rows.append({"sampler": case, "repeat": seed, "error": error, "risk_ratio": 1, **sizes})
    return rows


def proxies(run):
    """Targets: two within 10% of the better alone, and better if independent; score 2 if large."""
    tables = {}
    for name in ["gbsg", *LARGE]:
        rows = [row for repeat in run(partial(one_repeat, name)) for row in repeat]
        table = savings(rows).drop(index="random", columns="risk_ratio")
        tables[name] = table.assign(over_good=table["labels_saved"] / table.iloc[0, 0])
    return pd.concat(tables)


SECTIONS = [proxies]
