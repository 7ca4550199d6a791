"""Keeping one held-out outlier from deciding a cross-validation.

A row far outside the training rows gets an extrapolated prediction, whose deviance can outweigh
that of all other rows together. Its linear predictor is held within the training rows' range.
"""

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints, Matrix, dense
from arcsurv.linalg.chunks import IN_MEMORY, chunks
from arcsurv.linalg.moments import moments
from arcsurv.linalg.products import columns_of
from arcsurv.linalg.remote import RemoteArray
from arcsurv.solver.penalty import Penalty

_MARGIN = 2  # standard deviations; at 1, ordinary lab values would be scored unlike glmnet's


def outlying(X: Matrix, rows: Ints, training: Floats) -> Bools:
    """Which entries of these rows are far outside the training range.

    `training` has a weight for each row of `X`, which is 0 if the row is held out.
    """
    if isinstance(X, RemoteArray):
        margin, (low, high) = _MARGIN * X.moments(training)[1], X.extremes(training)
        return X.outside(rows, low - margin, high + margin)
    (mean, sd), values = moments(X, training), dense(X[rows])
    far = abs(values - mean) > _MARGIN * sd  # no other entry can be, as the range holds the mean
    suspects = np.flatnonzero(far.any(axis=0))
    for some in chunks(len(suspects), X.shape[0], IN_MEMORY):
        columns = suspects[some]
        fitted, margin = columns_of(X, columns)[training > 0], _MARGIN * sd[columns]
        low, high = dense(fitted.min(axis=0)).ravel(), dense(fitted.max(axis=0)).ravel()
        far[:, columns] = (values[:, columns] < low - margin) | (values[:, columns] > high + margin)
    return far


def mixed_columns(penalty: Penalty, width: int) -> Bools:
    """The columns that a penalty sees only in combination, as the group lasso does a spline's."""
    entries = np.empty(0, np.int64) if penalty.basis is None else penalty.basis.indices
    return np.bincount(entries, minlength=width) > 1


def within_training(etas: Floats, rows: Ints, held_out: Bools, event: Bools) -> Floats:
    """These rows' linear predictors, with those beyond the training rows' brought among them.

    They go to the 1st or 99th percentile, since the most extreme training row may be wild too.
    """
    fitted, own = etas.compress(~held_out, axis=-1), etas[..., rows]
    fitted.sort()
    tail = fitted.shape[-1] // 100
    ranks = [0, tail, -1 - tail, -1]
    least, low, high, most = np.split(fitted[..., ranks], 4, axis=-1)
    # However low its risk, a row without an event adds nothing to the deviance.
    return np.where(own > most, high, np.where((own < least) & event[rows], low, own))


def restrain(
    etas: Floats, X: Matrix, betas: Floats, training: Floats, event: Bools, mixed: Bools
) -> None:
    """Clip ``etas = betas @ X.T`` where a held-out row is outlying in a column that counts.

    A `mixed` column counts as outlying in every row, since its own range depends on the basis.
    """
    if not betas.any():
        return
    held_out = training == 0
    if not (held_out[etas.argmin(axis=1)] | held_out[etas.argmax(axis=1)]).any():
        return
    rows = np.flatnonzero(held_out)
    own, clipped = etas[:, rows], within_training(etas, rows, held_out, event)
    beyond = (clipped != own).any(axis=0)
    wild = abs(betas) @ (outlying(X, rows[beyond], training) | mixed).T > 0
    etas[:, rows[beyond]] = np.where(wild, clipped[:, beyond], own[:, beyond])
