"""Changing a matrix between C and Fortran order, at which NumPy is slow."""

from typing import Literal

import numpy as np

from arcsurv.arrays import Floats, Reals, read_only
from arcsurv.compiled.jit import compiled
from arcsurv.compiled.lanes import RUN_BYTES, transpose_square

_WORTH_COMPILED = 20_000  # numbers


def centred(
    X: Reals, centre: Reals | float, precision: type, order: Literal["C", "F"] = "C"
) -> Reals:
    """``X - centre``, as a new array of some precision and order."""
    copy: Reals = np.empty(X.shape, precision, order)
    if X.size < _WORTH_COMPILED or (X.strides[0] < X.strides[1]) == (order == "F"):
        return np.subtract(X, centre, out=copy, casting="same_kind")
    by_row, by_column = np.zeros(len(X)), np.zeros(X.shape[1]) + centre
    if order == "F":
        _subtract(read_only(X), by_row, by_column, copy.T)
    elif X.dtype == precision and X.strides[0] == X.itemsize and not by_column.any():
        transpose(read_only(X.T), copy)
    else:
        _subtract(read_only(X.T), by_column, by_row, copy)
    return copy


@compiled
def transpose(source: Reals, into: Reals) -> None:
    """``into[j, i] = source[i, j]``, for each row of both. The source's last row fills the rest.

    The two have one precision, and the entries of a row are neighbours.
    """
    lanes = RUN_BYTES // source.itemsize
    height, width = into.shape[1] // lanes * lanes, source.shape[1] // lanes * lanes
    for i in range(0, height, lanes):
        for j in range(0, width, lanes):
            transpose_square(source, i, j, into)
    for j in range(min(source.shape[1], len(into))):
        for i in range(height if j < width else 0, into.shape[1]):
            into[j, i] = source[min(i, len(source) - 1), j]


@compiled
def _subtract(X: Reals, by_row: Floats, by_column: Floats, into: Reals) -> None:
    """``into.T[:] = X - by_row[:, None] - by_column``, a line of the cache at a time."""
    whole = len(X) // 16 * 16
    for first in range(0, whole, 16):
        for j in range(len(into)):
            for at in range(16):
                i = np.uint64(first + at)
                into[j, i] = X[i, j] - (by_row[i] + by_column[j])
    for row in range(whole, len(X)):
        for j in range(len(into)):
            into[j, row] = X[row, j] - (by_row[row] + by_column[j])
