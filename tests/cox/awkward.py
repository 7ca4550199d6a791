"""Small tables on which the partial likelihood often has no finite maximum.

``python -m tests.cox.awkward 20000`` checks that many, and prints the count of each outcome.
"""

import sys
import warnings
from collections import Counter

import numpy as np

from arcsurv import RegCoxModel, Surv
from arcsurv.exceptions import ConvergenceWarning


def flags(seed, n=100):
    """Age and four flags, of which a rare one often separates."""
    rng = np.random.default_rng(seed)
    X = np.c_[rng.normal(60, 10, n), rng.random((n, 4)) < [0.3, 0.01, 0.01, 0.005]]
    t = rng.exponential(size=n) * np.exp(-X @ [0.04, 0.5, 3, 0, 4] + 2.4)
    c = rng.exponential(0.3, n)
    return RegCoxModel(Surv(np.minimum(t, c), t < c), X)


def awkward(seed):
    """Few rows, with rare flags, heavy tails, a leaked time, ties, weights, strata or entry."""
    rng = np.random.default_rng(seed)
    n, p = rng.integers(6, 60), rng.integers(1, 12)
    kinds = [
        lambda: rng.normal(60, 10, n),
        lambda: rng.random(n) < rng.choice([0.03, 0.1, 0.5]),
        lambda: np.exp(rng.choice([1, 2, 4]) * rng.normal(size=n)),
        lambda: rng.standard_cauchy(n),
    ]
    X = np.column_stack([kinds[kind]() for kind in rng.integers(4, size=p)]).astype(float)
    ranks = X.argsort(axis=0).argsort(axis=0) / n
    time = rng.exponential(size=n) * np.exp(ranks @ rng.normal(size=p) * rng.choice([0, 1, 5]))
    if rng.random() < 0.3:
        time = np.ceil(time.argsort().argsort() / 3) + 1
    if rng.random() < 0.1:
        X[:, 0] = time
    event = rng.random(n) < rng.choice([0.2, 0.6, 1])
    event[rng.integers(n)] = True
    y = Surv(time, event)
    if rng.random() < 0.15:
        stop = 1 + np.unique(time, return_inverse=True)[1]
        y = Surv(stop * rng.uniform(0, 0.9, n), stop, event)
    return RegCoxModel(
        y,
        X,
        strata=rng.integers(2, size=n) if rng.random() < 0.15 else None,
        weights=rng.uniform(0.2, 5, n) if rng.random() < 0.15 else None,
        ties=rng.choice(["efron", "breslow"]),
    )


def outcome_of(model):
    """Check that the fit returns, prints, and is no worse than a light ridge fit."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", ConvergenceWarning)
        res, ridge = model.fit(lam=0), model.fit("ridge", lam=1e-4)
        assert res.llf >= max(ridge.llf, res.llnull) - 1e-6
        assert not res.converged or res.kkt < 1e-6
        assert res.summary().as_text()
    return ("unbounded" if len(res.unbounded) else "finite") + ", unconverged" * (not res.converged)


if __name__ == "__main__":
    counts: Counter[str] = Counter()
    for seed in range(int(sys.argv[1])):
        try:
            counts[outcome_of(flags(seed) if seed % 5 == 0 else awkward(seed))] += 1
        except (AssertionError, ArithmeticError, ValueError, Warning) as error:
            counts["failed"] += 1
            print(seed, repr(error))
    print(dict(counts))
