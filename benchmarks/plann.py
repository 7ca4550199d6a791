"""PLANN's speed beside nnet's, and its accuracy beside Cox's and the forest's.

Run `python benchmarks/plann.py [--repeats N] [SECTION ...]`. The section `nnet` needs Rscript with
nnet, and `cohorts` needs scikit-survival. Times are CPU seconds on one thread.
"""

import argparse
import io
import subprocess
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from scipy import optimize
from threadpoolctl import threadpool_limits

from arcsurv import KaplanMeier, PLANNModel, RegCoxModel, SurvivalForestModel, datasets
from arcsurv.neural import training

FORMULA = "Surv(time, status) ~ ."
DECAY = 0.012


def timed_fits(data, hidden, repeats):
    """The seconds and the loss of one network a seed, from the formula on."""
    PLANNModel.from_formula(FORMULA, data.head(100)).fit(2, DECAY, starts=1)  # load the kernels
    rows = []
    for seed in range(repeats):
        begun = time.process_time()
        model = PLANNModel.from_formula(FORMULA, data)
        res = model.fit(hidden, DECAY, starts=1, seed=seed)
        rows.append({"seconds": time.process_time() - begun, "loss": res.losses[0]})
    return pd.DataFrame(rows)


def person_periods(data):
    """nnet's table, with the inputs that our network gets."""
    likelihood = PLANNModel.from_formula(FORMULA, data).trainer().likelihood
    rows = likelihood.follow_up
    row, k = np.nonzero(np.arange(len(likelihood.z)) < rows.exit[:, None])
    left = rows.exit[row] - k
    outcome = pd.DataFrame({"dead": 1 * (rows.event[row] & (left == 1)), "share": left.clip(max=1)})
    return outcome.join(pd.DataFrame(likelihood.X[row, 1:])).assign(z=likelihood.z[k])


def nnet_fits(data, hidden, repeats):
    with tempfile.TemporaryDirectory() as folder:
        person_periods(data).to_csv(path := Path(folder, "table.csv"), index=False)
        command = ["Rscript", Path(__file__).with_suffix(".R"), path, hidden, DECAY, repeats]
        return pd.read_csv(io.BytesIO(subprocess.check_output(list(map(str, command)))))


def nnet(repeats):
    """One network on scheme 4: means over random starts, nnet's table being built beforehand."""
    rows = {}
    for n, hidden, share in (700, 5, 5), (700, 20, 20), (7000, 5, 25), (7000, 20, 50):
        data, starts = datasets.make_interactions(4, n), max(1, repeats // share)
        theirs, ours = (
            nnet_fits(data, hidden, starts).mean(),
            timed_fits(data, hidden, starts).mean(),
        )
        rows[n, hidden] = {
            "starts": starts,
            **theirs.add_prefix("nnet "),
            **ours,
            "ratio": theirs["seconds"] / ours["seconds"],
        }
    return pd.DataFrame(rows).T.rename_axis(["subjects", "hidden"])


def optimisers(repeats):
    """Our BFGS beside scipy's optimisers, on the same loss and starts, at 700 subjects."""

    def scipys(**options):
        def minimise(objective, theta, *_):
            found = optimize.minimize(objective, theta, jac=True, **options)
            return found.x, found.fun, True

        return minimise

    methods = {
        "ours": training.minimise,
        "BFGS": scipys(method="BFGS", tol=1e-2),
        "L-BFGS-B": scipys(method="L-BFGS-B", options={"ftol": 1e-7}),
    }
    data, rows = datasets.make_interactions(4, 700), {}
    for hidden in 5, 20:
        for name, method in methods.items():
            with mock.patch.object(training, "minimise", method):
                rows[hidden, name] = timed_fits(data, hidden, max(1, repeats // 10)).mean()
    return pd.DataFrame(rows).T.rename_axis(["hidden", "optimiser"])


def growth(_):
    """The default fit (11 networks) and prediction on scheme 4, as the rows grow."""
    rows = {}
    for n in 1000, 1000, 10_000, 100_000:  # the first loads the kernels
        data, begun = datasets.make_interactions(4, n), time.process_time()
        res = PLANNModel.from_formula(FORMULA, data).fit()
        between = time.process_time()
        res.predict(data)
        rows[n] = {"fit": between - begun, "predict": time.process_time() - between}
    return pd.DataFrame(rows).T.rename_axis("rows")


def held_out(data, seed, forest=False):
    """Scores on a random 30% of the rows, of models fitted to the rest."""
    train = data.sample(frac=0.7, random_state=seed)
    net = PLANNModel.from_formula(FORMULA, train).fit(seed=seed)
    fits = {"plann": net, "cox": RegCoxModel.from_formula(FORMULA, train).fit(lam=0)}
    if forest:
        fits["forest"] = SurvivalForestModel.from_formula(FORMULA, train).fit(seed=seed)
    scores = {name: fit.evaluate(data.drop(train.index)) for name, fit in fits.items()}
    row = {f"C {name}": each["concordance"] for name, each in scores.items()}
    row |= {f"C - {name}": row["C plann"] - row[f"C {name}"] for name in list(fits)[1:]}
    row |= {f"Brier {name}": each["brier"] for name, each in scores.items()}
    events = train["time"][train["status"] == 1]
    kaplan_meier = KaplanMeier.from_formula("Surv(time, status) ~ 1", train).fit().curves

    def distances(times):
        return (net.survival_curves().at(times).mean() - kaplan_meier.at(times).iloc[0]).abs()

    throughout = distances(np.linspace(0, events.max(), 500))
    return row | {
        "KM distance, largest at the deciles": distances(
            events.quantile(np.arange(1, 10) / 10)
        ).max(),
        "KM distance, mean over time": throughout.mean(),
        "KM distance, largest": throughout.max(),
    }


def means(samples):
    """Each sample's means, with their standard errors."""
    tables = {name: pd.DataFrame(rows).agg(["mean", "sem"]).T for name, rows in samples.items()}
    return pd.concat(tables, axis=1)


def schemes(repeats):
    """The four simulated schemes at 20% censoring: 700 rows to fit, 300 to test."""
    return means(
        {
            scheme: [
                held_out(datasets.make_interactions(scheme, 1000, 0.2, seed), seed)
                for seed in range(repeats)
            ]
            for scheme in (1, 2, 3, 4)
        }
    )


def cohorts(repeats):
    """gbsg and PBC's complete rows, with every covariate: 70% to fit, 30% to test."""
    tables = {"gbsg": datasets.load_gbsg(), "pbc": datasets.load_pbc().dropna()}
    return means(
        {
            name: [held_out(data, seed, forest=True) for seed in range(repeats)]
            for name, data in tables.items()
        }
    )


def main():
    sections = {
        section.__name__: section for section in (nnet, optimisers, growth, schemes, cohorts)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}; all by default")
    parser.add_argument("--repeats", type=int, default=100, help="splits; timings take a share")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"no section {', '.join(unknown)}")
    with threadpool_limits(1):
        for name in arguments.sections or sections:
            table = sections[name](arguments.repeats)
            print(sections[name].__doc__, table.round(4).to_string(), "", sep="\n", flush=True)


if __name__ == "__main__":
    main()
