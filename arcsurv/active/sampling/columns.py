"""Keeping the samplers' matrices small, however wide the design is."""

import numpy as np
from scipy import sparse

from arcsurv.arrays import Floats, Ints
from arcsurv.linalg.in_memory import InMemoryMatrix

WIDEST = 200  # the most columns on which a covariance or an information matrix is formed


def largest(Z: InMemoryMatrix, size: Floats, count: int = WIDEST) -> InMemoryMatrix:
    """The `count` columns, `WIDEST` at most, whose `size` is largest in magnitude."""
    return Z.take(np.sort(np.argsort(-np.abs(size), kind="stable")[: min(count, WIDEST)]))


def add_by_stratum(sums: Floats, values: Floats, weights: Floats, strata: Ints) -> None:
    """Add each row of `values`, times its weight, to its stratum's row of `sums`."""
    present, codes = np.unique(strata, return_inverse=True)
    sums[present] += sparse.csc_array((weights, codes, np.arange(len(codes) + 1))) @ values
