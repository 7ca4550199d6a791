"""Imputation beside R's mice: speed, bias and coverage; and validation on noise. Data are simulated
but for pbc.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from benchmarks.timing import pin_environment, warm

pin_environment()

import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402

from arcsurv import RegCoxModel, datasets  # noqa: E402

FORMULA = "Surv(time, status) ~ ."
TRUTH = pd.Series({"z": 0.3, "x": 0.6, "b": -0.5, "g[T.b]": 0.5, "g[T.c]": -0.4})


def cohort(n, rng, effect=1.0, extra=0):
    """x, b and g are each missing in 45% of the early deaths, and in 10% of the other rows."""
    z = rng.normal(size=n)
    x, b, g = (
        0.5 * z + rng.normal(size=n),
        1.0 * (rng.logistic(size=n) < z),
        rng.integers(3, size=n),
    )
    eta = np.column_stack([z, x, b, g == 1, g == 2]) @ TRUTH
    t, c = rng.exponential(size=n) * np.exp(-effect * eta), rng.exponential(2, n)
    data = pd.DataFrame({"time": np.minimum(t, c), "status": 1 * (t < c), "z": z, "x": x, "b": b})
    data["g"] = np.array(list("abc"))[g]
    early = (data["status"] == 1) & (data["time"] < data["time"].median())
    for name in ("x", "b", "g"):
        data[name] = data[name].mask(rng.random(n) < np.where(early, 0.45, 0.1))
    return data.assign(**{f"u{j}": rng.normal(size=n) for j in range(extra)})


def impute(data, count):
    return RegCoxModel.from_formula(FORMULA, data, missing="impute", imputations=count).fit(lam=0)


def mice(tables, count):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "tables.csv"
        pd.concat(dict(enumerate(tables)), names=["table"]).droplevel(1).to_csv(path)
        command = ["Rscript", Path(__file__).with_suffix(".R"), path, str(count)]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def speed(options):
    """CPU seconds to impute, fit and pool. The target is 5 times mice's speed."""
    rng = np.random.default_rng(0)
    pbc = datasets.load_pbc(raw=True).drop(columns="id")
    cases = {"pbc, 20 imputations": (pbc.assign(status=1 * (pbc["status"] == 2)), 20)}
    for n in (2_000, 20_000):
        cases[f"{n:,} x 14, 5 imputations"] = (cohort(n, rng, extra=10), 5)
    for name, (data, count) in cases.items():
        ours = warm(lambda data=data, count=count: impute(data, count).bse)[0]
        theirs = mice([data], count)[0]["seconds"]
        print(
            f"{name:<28} {ours:6.2f} s   mice {theirs:6.2f} s   {theirs / ours:5.1f}x", flush=True
        )
    data = cohort(200_000, rng, extra=10)
    print(f"{'200,000 x 14, 5 imputations':<28} {warm(lambda: impute(data, 5).bse)[0]:6.2f} s")


def coverage(options):
    """Bias, and coverage of 95% intervals: 500 rows, 10 imputations. The target is 90%."""
    rng = np.random.default_rng(1)
    tables = [cohort(500, rng) for _ in range(options.reps)]

    def limits(fit):
        return [fit.params, *fit.conf_int().to_numpy().T]

    methods = {
        "complete cases": [limits(RegCoxModel.from_formula(FORMULA, t).fit(lam=0)) for t in tables],
        "arcsurv": [limits(impute(table, 10)) for table in tables],
        "mice": [[each["coef"], each["lower"], each["upper"]] for each in mice(tables, 10)],
    }
    rows = {}
    for name, answers in methods.items():
        coef, lower, upper = np.moveaxis(np.array(answers) - TRUTH.to_numpy(), 1, 0)
        rows["bias", name] = coef.mean(axis=0)
        rows["coverage", name] = ((lower < 0) & (upper > 0)).mean(axis=0)
    print(pd.DataFrame(rows, TRUTH.index).T.sort_index().round(3))


def noise(options):
    """Concordance where no covariate matters. The target is a corrected mean within 0.03 of 0.5."""
    rng, scores = np.random.default_rng(2), []
    for _ in range(10):
        data = cohort(300, rng, effect=0, extra=6)
        scores.append(impute(data, 5).validate(reps=20).loc["concordance"])
    print(pd.DataFrame(scores).agg(["mean", "min", "max"]).round(3))


def main():
    parts = {part.__name__: part for part in (speed, coverage, noise)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"by default {', '.join(parts)}")
    parser.add_argument("--reps", type=int, default=200, help="simulated tables, for coverage")
    options = parser.parse_args()
    for name in options.parts or parts:
        print(f"\n{name}: {parts[name].__doc__}")
        parts[name](options)


if __name__ == "__main__":
    main()
