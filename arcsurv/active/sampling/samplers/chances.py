"""Drawing a batch so that each row's chance of a label comes near a target."""

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints


def chances(target: Floats, probability: Floats, available: Bools, n: int) -> Floats:
    """q = clip((c s - P) / (1 - P), 0, 1), with c such that q sums to `n` over the available."""
    from scipy.optimize import brentq

    if n >= np.count_nonzero(available):
        return np.ones(len(target))
    P = np.minimum(probability, 0.999)  # a deferred row can be available with P = 1
    slope, intercept = target / (1 - P), P / (1 - P)
    a, b = slope[available], intercept[available]
    c = brentq(lambda c: np.clip(c * a - b, 0, 1).sum() - n, 0, 2 / target.min(), xtol=1e-15)
    return np.clip(c * slope - intercept, 0, 1)


def systematic(q: Floats, n: int, rng: np.random.Generator) -> Ints:
    """`n` places, evenly spread, each taken with its chance in `q`, which sums to `n`."""
    ends = np.cumsum(q)
    return np.searchsorted(ends, (rng.random() + np.arange(n)) * (ends[-1] / n))


def draw(q: Floats, available: Bools, n: int, rng: np.random.Generator, *keys: np.ndarray) -> Ints:
    """`n` available rows with the chances `q`, spread evenly along the sort `keys`, if any."""
    pool = rng.permutation(np.flatnonzero(available & (q > 0)))
    if keys:
        pool = pool[np.lexsort([key[pool] for key in reversed(keys)])]
    return pool[systematic(q[pool], n, rng)]
