"""Keeping columns at sizes where implicit centring and single precision lose few digits."""

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints, Matrix, dense
from arcsurv.linalg.moments import moments
from arcsurv.linalg.transpose import centred

_FARTHEST_MEAN = 1e4  # in standard deviations; implicit centring loses that many digits
_FARTHEST_FLOAT32_MEAN = 3  # and the same in single precision, which has none to spare
_WIDEST_SCALE = 1e9  # squares and their sums stay well inside single precision


def is_ordinary(mean: Floats, sd: Floats) -> Bools:
    """Which columns can be used as they are."""
    return (abs(mean) <= _FARTHEST_MEAN * sd) & (sd > 1 / _WIDEST_SCALE) & (sd <= _WIDEST_SCALE)


def is_nearly_centred(mean: Floats, sd: Floats) -> Bools:
    """Which columns need no centring in single precision."""
    return abs(mean) <= _FARTHEST_FLOAT32_MEAN * sd


def rescaled(X: Matrix, weights: Floats) -> tuple[Matrix, Floats, Floats, Floats]:
    """`X`, its means and standard deviations, and the unit by which each column was divided.

    If a float64 column is not ordinary, this is a copy with that column shifted and rescaled.
    """
    with np.errstate(all="ignore"):
        mean, sd = moments(X, weights)
        odd, unit = np.flatnonzero(~is_ordinary(mean, sd)), np.ones(len(mean))
    if not len(odd) or X.dtype != float:
        return X, mean, sd, unit
    low, high = (dense(end(axis=0)).ravel() for end in (X[:, odd].min, X[:, odd].max))
    shift, unit, varies = shifts_and_units(odd, low, high, len(mean))
    if varies.any():
        if isinstance(X, np.ndarray):
            X = X - shift
            X /= unit
        else:  # a column that holds a zero has no shift
            X, counts = X.copy(), np.diff(X.indptr)
            X.data = (X.data - shift.repeat(counts)) / unit.repeat(counts)
        mean, sd = moments(X, weights)
    sd[odd[~varies]] = 0
    return X, mean, sd, unit


def shifts_and_units(
    odd: Ints, low: Floats, high: Floats, width: int
) -> tuple[Floats, Floats, Bools]:
    """What makes the `odd` columns ordinary, from their ranges; and which of those vary at all."""
    varies = high - low > 4 * np.spacing(np.maximum(abs(low), abs(high)))
    shift, unit = np.zeros(width), np.ones(width)
    shift[odd] = np.clip(0, low, high)
    unit[odd[varies]] = np.exp2(np.floor(np.log2((high - low)[varies])))
    return shift, unit, varies


def float32_copy(X: Matrix, mean: Floats, scale: Floats) -> Matrix:
    """The centred columns in single precision, each in one piece so that it is quickly taken.

    A sparse column is centred only if it is full. If another needs it, `X` stays as it is.
    """
    if isinstance(X, np.ndarray):
        return centred(X, mean, np.float32, "F")
    full = np.diff(X.indptr) == X.shape[0]
    if not is_nearly_centred(mean, scale)[~full].all():
        return X
    values = X.data.astype(np.float32)
    for j in np.flatnonzero(full):
        column = slice(X.indptr[j], X.indptr[j + 1])
        values[column] = X.data[column] - mean[j]
    return type(X)((values, X.indices, X.indptr), X.shape)
