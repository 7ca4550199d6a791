"""Simulated data of many shapes, drawn from a seed, so that no case can be tuned for."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from benchmarks.problems import Problem, autoregressive, binary, blocks, equicorrelated


def diagnosis_codes(rng, n, p):
    """Each row draws Poisson(15 x Gamma(2, 0.5)) codes, with chances falling as rank^-1.05."""
    rows = np.arange(n).repeat(rng.poisson(15 * rng.gamma(2, 0.5, n)))
    chances = np.arange(1, p + 1) ** -1.05
    columns = rng.choice(p, len(rows), p=chances / chances.sum())
    return sparse.csc_array((np.ones(len(rows)), (rows, columns)), shape=(n, p)).sign()


def genotypes(rng, n, p, linkage=0.8, size=20):
    """Counts of a minor allele, 0 to 2, in linked blocks."""
    cut = ndtri(rng.uniform(0.05, 0.5, p))
    haplotypes = (blocks(rng, n, p + size, linkage, size)[:, :p] < cut for _ in range(2))
    return sum(haplotype.astype(float) for haplotype in haplotypes)


def counts(rng, n, p):
    """Overdispersed counts, as of transcripts, with a shared depth."""
    rates = np.exp(rng.normal(0, 1.2, p) + 0.7 * equicorrelated(rng, n, p, 0.2))
    return rng.poisson(rates).astype(float)


def heavy_tails(rng, n, p):
    """Student's t on three degrees of freedom."""
    return equicorrelated(rng, n, p, 0.2) / np.sqrt(rng.chisquare(3, (n, p)) / 3)


def duplicates(rng, n, p):
    """Each column is a copy of one of a tenth as many."""
    distinct = equicorrelated(rng, n, max(p // 10, 2))
    return distinct.take(rng.integers(distinct.shape[1], size=p), axis=1)


def mixed(rng, n, p):
    """AR(1) with a correlation of 0.6, and every fifth column binary."""
    X = autoregressive(rng, n, p, 0.6)
    X[:, ::5] = X[:, ::5] > 0.5
    return X


def rare(rng, n, p):
    """Correlated indicators, down to a prevalence of 1%."""
    return binary(rng, n, p, 0.01)


def with_outcome(rng, X, eta, events=0.5, times=None):
    """Weibull times under exponential censoring that leaves a share of `events`."""
    n, p = X.shape
    event = (rng.exponential(size=n) / np.exp(eta - eta.mean())) ** (1 / 1.5)
    censoring = rng.exponential(size=n)
    censoring *= np.quantile(event / censoring, events)
    time, status = np.minimum(event, censoring), event <= censoring
    if times:
        time = np.ceil(np.minimum(time / np.quantile(time, 0.98), 1) * times)
    else:  # whole numbers, so that no package merges close times
        time = 1.0 + time.argsort().argsort()
    return Problem(X, time, status, lam_min_ratio=1e-3 if n > p else 5e-2)


def codes(seed, n, p=5000):
    """Sparse codes, a tenth with effects of N(0, 0.5^2); a quarter of the rows have an event."""
    rng = np.random.default_rng([seed, n, p])
    X = diagnosis_codes(rng, n, p)
    eta = X @ (rng.normal(0, 0.5, p) * (rng.random(p) < 0.1))
    return replace(with_outcome(rng, X, eta, 0.25, 365), lam_min_ratio=5e-2)


def simulated(seed, columns, n, p, events=0.5, times=None, effects=20):
    """Some columns have effects, which together have a standard deviation of 1."""
    rng = np.random.default_rng([seed, n, p])
    X = columns(rng, n, p)
    chosen = rng.choice(p, min(effects, p), replace=False)
    part = X[:, chosen]
    eta = (part / part.std(axis=0).clip(1e-9)) @ rng.normal(size=len(chosen))
    return with_outcome(rng, X, eta / eta.std(), events, times)


FAMILIES = [equicorrelated, autoregressive, mixed, rare, genotypes, counts, heavy_tails, duplicates]


def family(number):
    return FAMILIES[number % len(FAMILIES)]


def drawn(seed, number):
    """The seed's shape of this `number`. The families take turns; all else is random."""
    rng, columns = np.random.default_rng([seed, number]), family(number)
    cells, aspect = 10 ** rng.uniform(4.5, 6.3), 10 ** rng.uniform(-1.3, 2.5)
    n = max(int((cells * aspect) ** 0.5), 150)
    events, times = rng.choice([0.08, 0.25, 0.5, 0.8]), rng.choice([0, 30, 365])
    problem = simulated(
        seed, columns, n, max(int(cells / n), 5), events, times, rng.choice([5, 20, 100])
    )
    ratio = 1e-3 if problem.status.sum() > 3 * problem.X.shape[1] else 5e-2
    return replace(problem, l1_ratio=rng.choice([1, 0.5]), lam_min_ratio=ratio)
