"""The data sets that are timed. All but the cohorts are simulated."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from arcsurv import RegCoxModel, Surv, datasets

FORMULA = "Surv(time, status) ~ ."


@dataclass(frozen=True, eq=False)
class Problem:
    """A data set, and the settings that every package is given."""

    X: np.ndarray
    time: np.ndarray
    status: np.ndarray
    start: np.ndarray | None = None
    strata: np.ndarray | None = None
    weights: np.ndarray | None = None
    ties: str = "breslow"
    l1_ratio: float = 1.0
    lam_min_ratio: float = 1e-3

    def __str__(self):
        return "{:,} x {:,}".format(*self.X.shape)

    @property
    def y(self):
        return Surv(*(x for x in (self.start, self.time, self.status) if x is not None))

    @cached_property
    def table(self):
        columns = pd.DataFrame(self.X).add_prefix("x")
        return columns.join(pd.DataFrame({"time": self.time, "status": 1 * self.status}))

    @cached_property
    def moments(self):
        """The columns' weighted means and standard deviations (1 for a constant one)."""
        shares = self.row_weights / self.row_weights.sum()
        mean = shares @ self.X
        variances = shares @ (self.X * self.X) - mean**2
        return mean, np.sqrt(np.where(variances > 1e-13 * mean**2, variances, 1))

    @property
    def row_weights(self):
        return np.ones(len(self.time)) if self.weights is None else self.weights

    def model(self, interface="arrays"):
        if interface == "formula":
            return RegCoxModel.from_formula(FORMULA, self.table, ties=self.ties)
        return RegCoxModel(self.y, self.X, strata=self.strata, weights=self.weights, ties=self.ties)


def equicorrelated(rng, n, p, rho=0.3):
    return np.sqrt(1 - rho) * rng.standard_normal((n, p)) + rho**0.5 * rng.standard_normal((n, 1))


def blocks(rng, n, p, rho=0.8, size=10):
    return np.hstack([equicorrelated(rng, n, size, rho) for _ in range(p // size)])


def autoregressive(rng, n, p, rho=0.9):
    X = rng.standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
    return X


def binary(rng, n, p, rarest=0.1):
    """Correlated indicators, whose prevalence runs from a half down to `rarest`."""
    ranks = equicorrelated(rng, n, p).argsort(axis=0).argsort(axis=0)
    return 1.0 * (ranks < n * np.geomspace(0.5, rarest, p))


def scattered(rng, n, p, density=0.005):
    rows, columns = rng.integers([[n], [p]], size=(2, int(n * p * density)))
    return sparse.csc_array((rng.standard_normal(len(rows)), (rows, columns)), shape=(n, p))


def codes(rng, n, p, each=25):
    """Indicators such as diagnoses: few are common, and those of one chapter come together."""
    rows, chapter = np.arange(n).repeat(each), rng.integers(20, size=n).repeat(each)
    chapter = np.where(rng.random(len(rows)) < 0.5, chapter, rng.integers(20, size=len(rows)))
    columns = 20 * ((p / 20 + 1) ** rng.random(len(rows)) - 1).astype(int) + chapter
    return sparse.csc_array((np.ones(len(rows)), (rows, columns)), shape=(n, p)).sign()


def simulate(n, p, columns=equicorrelated, times=None, fade=10, **structure):
    """Weibull outcomes from effects that alternate and fade, on `times` distinct times."""
    rng, j = np.random.default_rng(0), np.arange(1, p + 1)
    X = columns(rng, n, p, **structure)
    eta = X @ ((-1.0) ** j * np.exp(-j / fade))
    event = (rng.exponential(size=n) / np.exp((eta - eta.mean()) / eta.std())) ** (1 / 1.5)
    time = np.minimum(event, rng.exponential(1.8, size=n))
    status = time == event
    if times:
        time = np.ceil(np.minimum(time / np.quantile(time, 0.98), 1) * times)
    else:  # whole numbers, so that no package merges close times
        time = 1.0 + time.argsort().argsort()
    return Problem(X, time, status, lam_min_ratio=1e-3 if n > p else 5e-2)


def cohort(name):
    """The complete rows of a real cohort, with factors as indicators."""
    load = getattr(datasets, f"load_{name}", None)
    table = load() if load else pd.read_csv(Path(__file__).parent / "data" / f"{name}.csv")
    table = table.rename(columns={"stop": "time"}).dropna().query("time > 0")
    table = pd.get_dummies(table, drop_first=True).astype(float)
    start = table.pop("start").to_numpy() if "start" in table else None
    time, status = table.pop("time").to_numpy(), table.pop("status").to_numpy(bool)
    return Problem(np.ascontiguousarray(table), time, status, start, ties="efron")


def with_weights(problem):
    weights = np.random.default_rng(1).uniform(0.5, 2, len(problem.time))
    return replace(problem, weights=weights)


def with_strata(problem, count=5):
    return replace(problem, strata=np.arange(len(problem.time)) % count)


def with_late_entry(problem):
    """Half of the rows enter at some time in the first half of their follow-up."""
    share = np.random.default_rng(1).uniform(-0.5, 0.5, len(problem.time)).clip(0)
    return replace(problem, start=np.floor(share * problem.time))


def with_efron(problem):
    return replace(problem, ties="efron")


def sparse_design(lam_min_ratio=0.05):
    problem = simulate(50_000, 20_000, scattered, times=3650, fade=50)
    return replace(problem, lam_min_ratio=lam_min_ratio)


def sparse_codes():
    return replace(simulate(30_000, 5000, codes, times=365, fade=100), lam_min_ratio=0.05)


SHAPES = {
    "small": lambda: simulate(300, 20),
    "ehr": lambda: simulate(5675, 98, times=30),
    "tall": lambda: simulate(100_000, 100, times=3650),
    "wide": lambda: simulate(300, 20_000),
    "square": lambda: simulate(2000, 2000, rho=0.5),
}
