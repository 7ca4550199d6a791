"""Simulations of the coverage of debiased() and of validate() on pure noise.

python benchmarks/inference.py [--studies 200] [--n-jobs 2]
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd

from arcsurv import RegCoxModel, Surv
from arcsurv.parallel import run_jobs

EFFECTS = [0.8, -0.6, 0.5, -0.4, 0.3]


def simulate(seed, n, beta, rho, censoring):
    """Normal columns with correlation rho^|i - j|, and exponential event and censoring times."""
    rng, lags = np.random.default_rng(seed), np.arange(len(beta))
    X = rng.multivariate_normal(0 * lags, rho ** abs(lags - lags[:, None]), n, method="cholesky")
    event = rng.exponential(np.exp(-X @ beta))
    censor = rng.exponential(size=n)
    censor *= np.quantile(event / censor, 1 - censoring)
    return RegCoxModel(Surv(np.minimum(event, censor), event <= censor), X)


def covered(penalty, rho, censoring, seed):
    beta = np.zeros(30)
    beta[::6] = EFFECTS
    limits = simulate(seed, 500, beta, rho, censoring).fit(penalty).debiased().conf_int()
    return ((limits[0] <= beta) & (beta <= limits[1])).to_numpy()


def validated(options, reps, seed):
    fit = simulate(seed, 150, np.zeros(20), 0, 0.3).fit(**options)
    return fit.validate(reps, seed=seed).loc["concordance"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200, help="data sets for each figure")
    parser.add_argument("--reps", type=int, default=5, help="resamples in each validate()")
    parser.add_argument("--n-jobs", type=int, default=1)
    args = parser.parse_args()
    run = partial(run_jobs, n_jobs=args.n_jobs, progress=None)

    rows = {}
    for setting in [("enet", 0, 0.3), ("lasso", 0.5, 0.3), ("ridge", 0.5, 0.3), ("enet", 0.5, 0.8)]:
        hits = np.array(run(partial(covered, *setting), range(args.studies)))
        effects = hits[:, ::6].mean(axis=0)
        rows[setting] = {"all": hits.mean(), "non-zero": effects.mean(), "worst": effects.min()}
    table = pd.DataFrame(rows).T.rename_axis(["penalty", "rho", "censored"])
    print("Coverage of 95% intervals of debiased(), 500 rows x 30 columns (target 0.92 to 0.98)")
    print(table.round(3), end="\n\n", flush=True)

    rows = {}
    for name, options in {
        "default": {},
        "lasso": {"penalty": "lasso"},
        "lam=0": {"lam": 0},
    }.items():
        scores = pd.DataFrame(run(partial(validated, options, args.reps), range(args.studies)))
        rows[name] = {**scores.mean(), "se": scores["corrected"].sem()}
    print("Mean C from validate() on noise, 150 rows x 20 columns (target 0.47 to 0.53)")
    print(pd.DataFrame(rows).T.round(3))


if __name__ == "__main__":
    main()
