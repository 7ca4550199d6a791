"""The coverage of the 95% intervals of absolute risk and of standardised differences.

python -m benchmarks.incidence [--studies 1000] [--rows 400] [--n-jobs 2]
"""

import argparse
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.special import roots_hermitenorm

from arcsurv import AalenJohansen, CauseSpecificModel, FineGrayModel
from arcsurv.parallel import run_jobs

TIMES = np.array([0.25, 0.5, 1.0])
SUBJECTS = pd.DataFrame({"x": [-1.0, 0, 1], "arm": [1, 0, 1]})
OUTCOME = "Surv(time, cause, censored=0)"


def rates(x, arm):
    return np.array([0.6 * np.exp(0.6 * x - 0.5 * arm), 0.5 * np.exp(0.3 * arm - 0.3 * x)])


def true_risk(x, arm, fine_gray):
    """Cause 1's, a row a subject: under Fine and Gray's own design, or constant hazards."""
    x, arm = np.asarray(x)[:, None], np.broadcast_to(arm, len(x))[:, None]
    if fine_gray:
        return 1 - (1 + 0.5 * np.expm1(-TIMES)) ** np.exp(0.6 * x - 0.5 * arm)
    own, other = rates(x, arm)
    return -np.expm1(-(own + other) * TIMES) * own / (own + other)


@cache
def marginal_risk(arm, fine_gray):
    x, weights = roots_hermitenorm(40)
    return weights @ true_risk(x, arm, fine_gray) / weights.sum()


def simulate(seed, n, design, fine_gray):
    """About a quarter are censored. Members of a family share their arm and much of their luck."""
    rng = np.random.default_rng(seed)
    family = np.arange(n) // (4 if design == "clusters and weights" else 1)
    x, arm = rng.normal(size=n), rng.integers(2, size=n)[family]
    luck = np.where(rng.random(n) < 0.6, rng.random((2, n))[:, family], rng.random((2, n)))
    if fine_gray:
        level = 1 - (1 - luck[0]) ** np.exp(0.5 * arm - 0.6 * x)
        times = [-np.log(np.maximum(1 - 2 * level, 1e-300)), -np.log(luck[1])]
        cause, time = 2 - (level < 0.5), np.where(level < 0.5, *times)
    else:
        times = -np.log(luck) / rates(x, arm)
        cause, time = 1 + times.argmin(axis=0), times.min(axis=0)
    end = rng.exponential(2.5, n)
    data = pd.DataFrame({"time": np.minimum(time, end), "cause": cause * (time <= end)})
    data = data.assign(x=x, arm=arm, family=family, weight=rng.uniform(0.5, 3, n))
    data["entry"] = rng.exponential(0.3, n) * (rng.random(n) < 0.5) * (design == "delayed entry")
    return data[data["entry"] < data["time"]]


def covered(name, design, n, seed):
    """Whether each interval of a risk holds the truth, and each of a difference between arms."""
    fine_gray = name == "Fine-Gray"
    data, truth = (
        simulate(seed, n, design, fine_gray),
        [marginal_risk(a, fine_gray) for a in (0, 1)],
    )
    left = OUTCOME.replace("time", "entry, time") if design == "delayed entry" else OUTCOME
    more, options = "", {}
    if design == "clusters and weights":
        more, options = " + cluster(family)", {"weights": "weight"}
    if name == "Aalen-Johansen":
        res = AalenJohansen.from_formula(f"{left} ~ arm{more}", data, **options).fit()
        curves, risks, difference = res.incidence_curves(cause=1), truth, res.difference(TIMES, 1)
    else:
        model = partial(FineGrayModel.from_formula, cause=1)
        model = model if fine_gray else CauseSpecificModel.from_formula
        res = model(f"{left} ~ x + arm{more}", data, **options).fit()
        curves = res.incidence_curves(SUBJECTS, cause=1)
        risks = true_risk(SUBJECTS["x"], SUBJECTS["arm"], fine_gray)
        difference = res.marginal_curves("arm", cause=1).difference(TIMES)
    lower, upper = np.array(curves.conf_int(TIMES))
    effect = truth[1] - truth[0]
    in_difference = (difference["lower"] <= effect) & (effect <= difference["upper"])
    return ((lower <= risks) & (risks <= upper)).ravel(), in_difference.to_numpy()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000, help="data sets for each row")
    parser.add_argument("--rows", type=int, default=400)
    parser.add_argument("--n-jobs", type=int, default=1)
    args, rows = parser.parse_args(), {}
    for name in "Aalen-Johansen", "cause-specific", "Fine-Gray":
        for design in "independent", "clusters and weights", "delayed entry":
            if (name, design) == ("Fine-Gray", "delayed entry"):
                continue
            job = partial(covered, name, design, args.rows)
            hits = run_jobs(job, range(args.studies), n_jobs=args.n_jobs, progress=None)
            risk, difference = (np.mean(each, axis=0) for each in zip(*hits))
            rows[name, design] = [
                risk.mean(),
                risk.min(),
                risk.max(),
                difference.min(),
                difference.max(),
            ]
    columns = ["risk", "lowest", "highest", "difference, lowest", "highest"]
    print("Coverage over subjects and times, in simulated studies (target 0.92 to 0.98)")
    print(pd.DataFrame(rows, columns).T.round(3).to_string())


if __name__ == "__main__":
    main()
