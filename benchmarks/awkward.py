"""Cross-validation on heavy tails, and the learners on their hardest shapes.

python benchmarks/awkward.py [--seeds N] [SECTION ...]
"""

import argparse
import time

import numpy as np
import pandas as pd

from arcsurv import CoxBoostModel, PLANNModel, RegCoxModel, Surv, datasets, ehr
from arcsurv.metrics import concordance


def simulate(seed, n, p):
    """An outcome that depends on the first three of p normal columns."""
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(n, p))
    t, c = rng.exponential(size=n) * np.exp(-0.6 * Z[:, :3].sum(1)), rng.exponential(size=n)
    return Surv(np.minimum(t, c), t < c), Z


def tails(seeds):
    """The default fit on 1,000 x 10 log-normal columns, scored on 5,000 new rows."""
    new_y, new_Z = simulate(99_999, 5000, 10)
    fits = [
        RegCoxModel(y, np.exp(2 * Z + 3)).fit()
        for y, Z in (simulate(seed, 1000, 10) for seed in range(seeds))
    ]
    scores = [concordance(new_y, fit.predict(np.exp(2 * new_Z + 3))).estimate for fit in fits]
    return {"empty models": sum(not fit.params.any() for fit in fits), "mean C": np.mean(scores)}


def seconds(model):
    """Of the default fit, once the loops are compiled."""
    type(model)(*simulate(0, 50, 3)).fit()
    begun = time.process_time()
    model.fit()
    return {"CPU seconds": time.process_time() - begun}


def plann(seeds):
    """PLANN on 300 x 1,000."""
    return seconds(PLANNModel(*simulate(0, 300, 1000)))


def coxboost(seeds):
    """CoxBoost on health records whose untaken tests are 0, which makes columns near copies."""
    admissions, labs = datasets.make_ehr()
    dates = {name: name for name in ["admitted", "discharged", "last_seen", "died"]}
    stays = ehr.readmissions(admissions, id="id", **dates).query("stay == 1")
    X = ehr.lab_features(labs, stays, id="id", taken="taken", test="test", value="value")
    return seconds(CoxBoostModel(Surv(stays["time"], stays["status"]), X))


def main():
    sections = {section.__name__: section for section in (tails, plann, coxboost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=list(sections))
    parser.add_argument("--seeds", type=int, default=400)
    given = parser.parse_args()
    for name in given.sections:
        figures = pd.Series(sections[name](given.seeds)).round(3)
        print(sections[name].__doc__, figures.to_string(), "", sep="\n")


if __name__ == "__main__":
    main()
