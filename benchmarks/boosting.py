"""BoostCI beside mboost, CoxBoost beside the unpenalised fit, and how the comparators' times grow.

Run `python benchmarks/boosting.py [--splits N] [SECTION ...]`. The section `mboost` needs Rscript
with mboost, and takes about half a minute a split.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from arcsurv import BoostCIModel, CoxBoostModel, RegCoxModel, Surv, SurvivalForestModel, datasets
from arcsurv.metrics import concordance

FORMULA = "Surv(time, status) ~ ."
STEPS, NU = 500, 1  # as far as 5,000 steps at mboost's default of 0.1


def fit_and_time(model, data, **options):
    begun = time.process_time()
    fit = model.from_formula(FORMULA, data).fit(**options)
    return fit, time.process_time() - begun


def one_split(data, seed):
    test = data.sample(frac=0.3, random_state=seed)
    train = data.drop(test.index)
    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/train.csv", f"{folder}/test.csv"]
        for part, path in zip((train, test), paths):
            part.to_csv(path, index=False)
        command = ["Rscript", Path(__file__).with_suffix(".R"), *paths, str(STEPS), str(NU)]
        seconds, *risk = map(float, subprocess.check_output(command).split())
    same, our_seconds = fit_and_time(BoostCIModel, train, steps=STEPS, learning_rate=NU)
    default, _ = fit_and_time(BoostCIModel, train)
    risks = {"mboost": risk, "same settings": same.predict(test), "default": default.predict(test)}
    y = Surv(test["time"], test["status"])
    scores = {name: concordance(y, values).estimate for name, values in risks.items()}
    return scores | {"times as fast": seconds / our_seconds}


def mboost(splits):
    """Mean held-out C."""
    cohorts = {
        "gbsg": datasets.load_gbsg(),
        "pbc": datasets.load_pbc().dropna(),
        "veteran": datasets.load_veteran(),
    }
    fit_and_time(BoostCIModel, cohorts["veteran"])  # compiles
    means = {
        name: pd.DataFrame([one_split(data, seed) for seed in range(splits)]).mean()
        for name, data in cohorts.items()
    }
    return pd.DataFrame(means).T.round(4)


def limit(_):
    """CoxBoost's largest distance from the unpenalised coefficients on gbsg, in standard errors."""
    gbsg = datasets.load_gbsg()
    cox, _ = fit_and_time(RegCoxModel, gbsg, lam=0)
    fits = {
        n: fit_and_time(CoxBoostModel, gbsg, steps=n, learning_rate=0.1)[0]
        for n in (10, 100, 1000, 10_000)
    }
    return pd.Series({n: np.max(abs(f.params - cox.params) / cox.bse) for n, f in fits.items()})


def growth(_):
    """CPU seconds on 20 columns, by rows."""
    jobs = {
        "CoxBoost, 100 steps": (CoxBoostModel, {"steps": 100}),
        "BoostCI": (BoostCIModel, {}),
        "forest, 5 trees": (SurvivalForestModel, {"trees": 5}),
    }
    seconds = {}
    for n in 100, 1000, 10_000, 100_000:
        data = datasets.make_weibull(n, 20)
        seconds[n] = {name: fit_and_time(m, data, **given)[1] for name, (m, given) in jobs.items()}
    return pd.DataFrame(seconds).drop(columns=100).round(3)  # the smallest only warms up


def main():
    sections = {section.__name__: section for section in (mboost, limit, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=list(sections))
    parser.add_argument("--splits", type=int, default=5)
    given = parser.parse_args()
    for name in given.sections:
        print(sections[name].__doc__, sections[name](given.splits).to_string(), "", sep="\n")


if __name__ == "__main__":
    main()
