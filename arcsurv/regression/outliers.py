"""Keeping one held-out outlier from deciding a cross-validation.

A row far outside the training rows gets an extrapolated prediction, whose deviance can outweigh
that of all other rows together. Its linear predictor is held within the training rows' range.
"""

from functools import partial

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.linalg.design import FoldMatrix
from arcsurv.solver.loss import Loss
from arcsurv.solver.penalty import Penalty

_MARGIN = 2  # standard deviations; at 1, ordinary lab values would be scored unlike glmnet's


def outlying(X: FoldMatrix, rows: Ints, training: Floats) -> Bools:
    """Which entries of some rising `rows` are far outside the training range.

    `training` has a weight for each row of `X`, which is 0 if the row is held out.
    """
    margin, (low, high) = _MARGIN * X.deviations(training), X.extremes(training)
    return X.outside(rows, low - margin, high + margin)


def mixed_columns(penalty: Penalty, width: int) -> Bools:
    """The columns that a penalty sees only in combination, as the group lasso does a spline's."""
    entries = np.empty(0, np.int64) if penalty.basis is None else penalty.basis.indices
    return np.bincount(entries, minlength=width) > 1


def within_training(
    etas: Floats, rows: Ints, held_out: Bools, event: Bools, copies: Ints | None = None
) -> Floats:
    """These rows' linear predictors, with those beyond the training rows' brought among them.

    They go to the 1st or 99th percentile, since the most extreme training row may be wild too.
    """
    fitted, own = etas.compress(~held_out, axis=-1), etas[..., rows]
    fitted = fitted if copies is None else fitted.repeat(copies[~held_out], axis=-1)
    fitted.sort()
    tail = fitted.shape[-1] // 100
    ranks = [0, tail, -1 - tail, -1]
    least, low, high, most = np.split(fitted[..., ranks], 4, axis=-1)
    # However low its risk, a row without an event adds nothing to the deviance.
    return np.where(own > most, high, np.where((own < least) & event[rows], low, own))


def restrained_deviance(
    X: FoldMatrix,
    loss: Loss,
    training: Loss,
    offset: Floats,
    betas: Floats,
    logliks: Floats,
    mixed: Bools,
    copies: Ints | None = None,
) -> Floats:
    """The held-out deviance of each row of `betas`, whose training `logliks` are known.

    A predictor is clipped where its row is outlying in a column that counts. A `mixed` column
    counts as outlying in every row, since its own range depends on the basis.
    """
    parts = X.map_times(partial(_deviance_and_suspects, loss, training, offset), betas, logliks)
    deviance, rows = map(np.concatenate, zip(*parts))
    if len(rows := np.unique(rows)):
        wild = abs(betas) @ (outlying(X, rows, training.weights) | mixed).T > 0
        if (again := wild.any(axis=1)).any():
            score = partial(_clipped_deviance, loss, training, offset, rows, copies)
            deviance[again] = np.hstack(
                X.map_times(score, betas[again], logliks[again], wild[again])
            )
    return deviance


def _deviance_and_suspects(
    loss: Loss, training: Loss, offset: Floats, etas: Floats, logliks: Floats
) -> tuple[Floats, Ints]:
    """The deviance, and the held-out rows that `within_training` would move."""
    held_out, suspects = training.weights == 0, np.zeros(len(offset), bool)
    for eta in etas:
        if held_out[eta.argmin()] or held_out[eta.argmax()]:
            fitted = eta[~held_out]
            suspects |= (eta > fitted.max()) | ((eta < fitted.min()) & loss.event)
    etas += offset
    return loss.held_out_deviance(training, etas, logliks), np.flatnonzero(suspects)


def _clipped_deviance(
    loss: Loss,
    training: Loss,
    offset: Floats,
    rows: Ints,
    copies: Ints | None,
    etas: Floats,
    logliks: Floats,
    wild: Bools,
) -> Floats:
    clipped = within_training(etas, rows, training.weights == 0, loss.event, copies)
    etas[:, rows] = np.where(wild, clipped, etas[:, rows])
    etas += offset
    return loss.held_out_deviance(training, etas, logliks)
