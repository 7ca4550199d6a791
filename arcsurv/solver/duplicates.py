"""Columns that are equal once standardised, such as rare codes that only one patient has.

Coordinate descent moves weight between them very slowly. Under an elastic net they share it evenly,
so m of them act as one column with an m-th of the ridge (Zou and Hastie, 2005, JRSS B 67, lemma 2).
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from arcsurv.arrays import Floats, Ints
from arcsurv.solver.problem import Problem
from arcsurv.solver.weighted_l1 import WeightedL1

_EQUAL = 1e-11  # a relative difference that is only rounding


def merge_duplicates(
    problem: Problem[WeightedL1], gradient: Floats
) -> tuple[WeightedL1, sparse.csc_array] | None:
    """A penalty that frees one column of each kind, and the map back to all; or None."""
    covariates, penalty, p = problem.covariates, problem.penalty, len(gradient)
    columns = np.flatnonzero(~covariates.constant & (penalty.entry > 0))
    # Equal columns have equal gradients, which rules most designs out cheaply.
    sizes = np.sort(abs(gradient[columns]) / covariates.scale[columns])
    if not (sizes[1:] - sizes[:-1] <= _EQUAL * sizes[1:]).any():
        return None
    if (described := _describe(problem)) is None:
        return None
    keys, signs = described
    first = np.arange(p)
    first[columns] = columns[_first_equal(keys[:, columns])]
    if (is_first := first == np.arange(p)).all():
        return None
    count = np.bincount(first)[first]
    # Without a ridge any split is optimal, and the first column takes all.
    shares, scale = np.where(penalty.ridge > 0, 1 / count, is_first), signs * covariates.scale
    merged = replace(penalty.fixing_at_zero(~is_first), ridge=penalty.ridge / count)
    return merged, sparse.csc_array((shares * scale[first] / scale, (np.arange(p), first)), (p, p))


def _describe(problem: Problem[WeightedL1]) -> tuple[Floats, Floats] | None:
    """Numbers that tell the columns apart: two random projections, and the penalty's weights.

    Also the signs that make opposite columns equal. None means that none may be merged.
    """
    penalty, weights, scale = problem.penalty, problem.loss.weights, problem.covariates.scale
    by_kernel = 0 * scale if penalty.coupling is None else penalty.coupling.merging_weights
    if by_kernel is None:
        return None
    probes = np.random.default_rng(0).normal(size=(2, len(weights)))
    probes = weights * (probes - (probes @ weights)[:, None] / problem.total_weight)
    projections = problem.covariates.transposed_times(probes)
    signs = np.where((projections[0] < 0) & (penalty.coupling is None), -1.0, 1.0)
    keys = [*projections * signs, penalty.entry, penalty.l1, penalty.ridge / scale, by_kernel]
    return np.array(keys) / scale, signs


def _first_equal(keys: Floats) -> Ints:
    """For each column of `keys`, the first that equals it."""
    order, first = keys[0].argsort(), np.empty(keys.shape[1], np.int64)
    differs = (abs(np.diff(keys[:, order])) > _EQUAL * abs(keys[:, order[1:]])).any(axis=0)
    starts = np.flatnonzero(np.append(True, differs))
    first[order] = np.minimum.reduceat(order, starts).repeat(np.diff(starts, append=len(order)))
    return first
