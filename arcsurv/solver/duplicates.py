"""Columns that are equal once standardised, such as rare codes that only one patient has.

Coordinate descent moves weight between them very slowly. Under an elastic net they share it evenly,
so m of them act as one column with an m-th of the ridge (Zou and Hastie, 2005, JRSS B 67, lemma 2).
"""

import numpy as np
from scipy import sparse

from arcsurv.arrays import Floats
from arcsurv.solver.problem import Problem
from arcsurv.solver.weighted_l1 import WeightedL1

_EQUAL = 1e-11  # a relative difference that is only rounding


def merge_duplicates(
    problem: Problem[WeightedL1], gradient: Floats
) -> tuple[WeightedL1, sparse.csc_array] | None:
    """A penalty that frees one column of each kind, and the map back to all; or None.

    Equal columns have equal entries in the loss's `gradient`, which rules most designs out cheaply.
    """
    covariates, penalty, weights = problem.covariates, problem.penalty, problem.loss.weights
    columns = np.flatnonzero(~covariates.constant & (penalty.entry > 0))
    scale = covariates.scale[columns]
    sizes = np.sort(abs(gradient[columns]) / scale)
    if penalty.coupling is not None or not (sizes[1:] - sizes[:-1] <= _EQUAL * sizes[1:]).any():
        return None
    # Two random projections, and the penalty's weights, tell the columns apart.
    probes = np.random.default_rng(0).normal(size=(2, len(weights)))
    probes = weights * (probes - (probes @ weights)[:, None] / problem.total_weight)
    projections = covariates.transposed_times(probes)[:, columns] / scale
    signs = np.where(projections[0] < 0, -1, 1)
    keys = np.array(
        [*projections * signs, penalty.l1[columns] / scale, penalty.ridge[columns] / scale**2]
    )
    order = keys[0].argsort()
    differs = (abs(np.diff(keys[:, order])) > _EQUAL * abs(keys[:, order[1:]])).any(axis=0)
    starts = np.flatnonzero(np.append(True, differs))
    if len(starts) == len(columns):
        return None
    counts = np.diff(starts, append=len(columns))
    first, count = np.empty((2, len(columns)), np.int64)
    first[order], count[order] = (
        np.minimum.reduceat(order, starts).repeat(counts),
        counts.repeat(counts),
    )

    # Without a ridge any split is optimal, and the first column takes all.
    is_first = first == np.arange(len(columns))
    shares = np.where(penalty.ridge[columns] > 0, 1 / count, is_first)
    source, factor = np.arange(len(gradient)), np.ones(len(gradient))
    source[columns], factor[columns] = (
        columns[first],
        shares * signs * (signs * scale)[first] / scale,
    )
    merged = penalty.fixing_at_zero(columns[~is_first])
    merged.ridge = penalty.ridge.copy()
    merged.ridge[columns] /= count
    return merged, sparse.csc_array((factor, (np.arange(len(source)), source)), (len(source),) * 2)
