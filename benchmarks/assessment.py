"""External validation: its speed beside riskRegression's Score, and two simulations.

python -m benchmarks assess                                  # the speed
python -m benchmarks.assessment [--studies 1000] [STUDY ...] # coverage, wide
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd

import arcsurv
from arcsurv import NewData, RegCoxModel, Surv
from arcsurv.competing import CauseSpecificModel
from arcsurv.parallel import run_jobs
from benchmarks import peers
from benchmarks.problems import simulate
from benchmarks.rows import Row, section
from benchmarks.timing import warm

HORIZON, MANY = 1.0, 400_000


@section({f"{n:,} rows": (n,) for n in (10_000, 100_000)})
def assess(n):
    """Eight scores with intervals at three horizons, beside Score's AUC and Brier score alone."""
    problem = simulate(n, 10, times=3650)
    res, times = problem.model("formula").fit(lam=0), np.quantile(problem.time, [0.25, 0.5, 0.75])
    ours, _ = warm(lambda: res.assess(problem.table, times))
    seconds, notes = peers.contest({"Score": partial(peers.in_r, "Score")}, problem)
    return Row.beside_fastest(ours, seconds, 5, notes)


def cohort(rng, n, slope=0.8, level=-0.7, late=0.0, competing=0.0):
    """Exponential times and uniform censoring, with each row's true risk by the horizon."""
    x, z = rng.normal(size=(2, n))
    hazard = np.exp(level + slope * x + 0.3 * slope * z)
    total = hazard + competing * np.exp(0.5 * z)
    time, entry = rng.exponential(1 / total), late * rng.uniform(-1, 1, n).clip(0)
    cause, end = 1 + (rng.random(n) > hazard / total), entry + rng.uniform(0, 3, n)
    table = {"x": x, "z": z, "entry": entry, "time": np.minimum(time, end)}
    table |= {"status": cause * (time < end), "risk": -hazard / total * np.expm1(-total * HORIZON)}
    return pd.DataFrame(table)[time > entry]


SETTINGS = {
    "as developed": {},
    "miscalibrated": {"slope": 0.5, "level": -0.3},
    "delayed entry": {"slope": 0.5, "level": -0.3, "late": 0.8},
    "competing risks": {"slope": 0.5, "level": -0.3, "competing": 0.5},
}


def intervals(fits, cause, data):
    """Each score's estimate and limits, then those of two paired differences."""
    table = fits["both"].assess(data, HORIZON, cause=cause).table.set_index("score")
    table = table.drop(columns="time")
    options = {"refit": False, "times": HORIZON, "cause": cause, "scores": ["auc", "brier"]}
    paired = arcsurv.compare_models(fits, data, **options).table.iloc[1]
    for score in options["scores"]:
        table.loc[f"{score}, paired"] = paired.filter(like=f"{score}_").to_numpy()
    return table


def coverage(studies):
    """The share of 95% intervals that hold the truth, in 500 patients (target 0.92 to 0.98)."""
    shares = {}
    for name, setting in SETTINGS.items():
        rng, competing = np.random.default_rng(0), setting.get("competing", 0)
        model, cause = (CauseSpecificModel, 1) if competing else (RegCoxModel, None)
        outcome = "entry, " * ("late" in setting) + "time, status" + ", censored=0" * bool(cause)
        own = cohort(rng, 5000, competing=competing)
        fits = {
            key: model.from_formula(f"Surv({outcome}) ~ {right}", own).fit(lam=0)
            for key, right in {"x": "x", "both": "x + z"}.items()
        }
        truth = intervals(fits, cause, cohort(rng, MANY, **setting))["estimate"]
        if not competing:  # the true risk is then a function of the linear predictor, nearly
            all_ = cohort(rng, MANY, **setting | {"late": 0})
            predicted = 1 - fits["both"].survival_curves(all_).at(HORIZON)[HORIZON]
            by_prediction = all_["risk"].groupby(pd.qcut(predicted, 200), observed=True)
            mean = predicted.groupby(pd.qcut(predicted, 200), observed=True).mean()
            truth["ici"] = (by_prediction.mean() - mean).abs().mean()
        samples = [cohort(rng, 500, **setting) for _ in range(studies)]
        tables = run_jobs(partial(intervals, fits, cause), samples, progress=None, label=name)
        shares[name] = pd.DataFrame(truth.between(t["lower"], t["upper"]) for t in tables).mean()
    return pd.DataFrame(shares).round(3)


def one_wide_study(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1300, 20_000))
    time, end = rng.exponential(np.exp(-0.5 * X[:, :8].sum(axis=1))), rng.exponential(2, len(X))
    y = Surv(np.minimum(time, end), time < end)
    res = RegCoxModel(y[:300], X[:300]).fit(cv=5)
    scores = res.validate(10, seed).loc["concordance", ["apparent", "corrected"]]
    return {**scores, "new patients": res.evaluate(NewData(X[300:], y[300:]))["concordance"]}


def wide(studies):
    """C from validate() on 300 rows x 20,000 columns, and in 1,000 new patients."""
    table = pd.DataFrame(run_jobs(one_wide_study, range(1 + studies // 100), progress=None))
    return table.agg(["mean", "sem", "count"]).round(3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chosen", nargs="*", default=["coverage", "wide"], metavar="STUDY")
    parser.add_argument("--studies", type=int, default=1000, help="wide takes a hundredth")
    args = parser.parse_args()
    for study in map({"coverage": coverage, "wide": wide}.__getitem__, args.chosen):
        print(study.__doc__, study(args.studies).to_string(), sep="\n", end="\n\n", flush=True)


if __name__ == "__main__":
    main()
