"""Weighted means and standard deviations of a design's columns, dense or sparse."""

import numpy as np
from scipy import sparse

from arcsurv.arrays import Floats, Indices, Matrix, Reals, read_only
from arcsurv.compiled.jit import compiled, inlined
from arcsurv.linalg.sparse import entries


def moments(X: Matrix, weights: Floats) -> tuple[Floats, Floats]:
    """Means and standard deviations in one pass, measured from a row so that nothing cancels."""
    shares, row = weights / weights.sum(), weights.argmax()
    sums = np.zeros((2, X.shape[1]))
    if isinstance(X, np.ndarray):
        origin = np.array(X[row], float)
        table = read_only(X.T if X.flags.f_contiguous else X)
        (_sum_by_column if X.flags.f_contiguous else _sum_by_row)(table, origin, shares, sums)
    else:
        origin = np.zeros(X.shape[1])
        _sum_by_entry(*entries(X), origin, shares, sums)
    return origin + sums[0], np.sqrt(np.maximum(sums[1] - sums[0] ** 2, 0))


def three_moments(X: Matrix, weights: Floats, vector: Floats) -> Floats:
    """Means, second and third central moments, and ``vector @ X``, of nearly centred columns."""
    sums, shares = np.empty((4, X.shape[1])), weights / (weights.sum() + 1e-300)
    if isinstance(X, np.ndarray):
        by_row = np.array([shares, vector], X.dtype)
        _powers_by_column(read_only(np.asfortranarray(X).T), by_row, sums)
    else:
        _powers_by_entry(*entries(X), shares, vector, sums)
    return sums


def squared_row_norms(X: sparse.csr_array, mean: Floats, inverse_scale: Floats) -> Floats:
    """The squared length of each row of the standardised matrix, without making it dense."""
    # A row of zeros lies at -mean / sd; each stored entry replaces one of those terms.
    zero = mean * inverse_scale
    stored = (X.data * inverse_scale[X.indices] - zero[X.indices]) ** 2
    zero[np.bincount(X.indices, minlength=len(zero)) == X.shape[0]] = 0  # a full column has none
    change = sparse.csr_array((stored - zero[X.indices] ** 2, X.indices, X.indptr), X.shape)
    return np.maximum(zero @ zero + change.sum(axis=1), 0)


@compiled
def _sum_by_row(rows: Reals, origin: Floats, shares: Floats, sums: Floats) -> None:
    last = len(rows) - 1
    for top in range(0, len(rows), 4):  # four rows share one update of the sums
        for j in range(len(origin)):
            first = second = 0.0
            for down in range(4):
                i = np.uint64(min(top + down, last))
                deviation = rows[i, j] - origin[j]
                term = (shares[i] if top + down <= last else 0.0) * deviation
                first, second = first + term, second + term * deviation
            sums[0, j] += first
            sums[1, j] += second


@compiled
def _sum_by_column(columns: Reals, origin: Floats, shares: Floats, sums: Floats) -> None:
    for j in range(len(columns)):
        column, first, second = columns[j], 0.0, 0.0
        for i in range(len(column)):
            deviation = column[i] - origin[j]
            first += shares[i] * deviation
            second += shares[i] * deviation * deviation
        sums[0, j], sums[1, j] = first, second


@compiled
def _sum_by_entry(
    starts: Indices, rows: Indices, values: Reals, origin: Floats, shares: Floats, sums: Floats
) -> None:
    """A column with an entry in every row that has a share gets one of those as its `origin`."""
    counted = np.count_nonzero(shares)
    for j in range(len(origin)):
        first, second, met, value = 0.0, 0.0, 0, 0.0
        if starts[j + 1] - starts[j] >= counted:
            for at in range(starts[j], starts[j + 1]):
                if shares[rows[at]]:
                    met, value = met + 1, values[at]
        origin[j] = value if met == counted else 0.0
        for at in range(starts[j], starts[j + 1]):
            deviation = values[at] - origin[j]
            first += shares[rows[at]] * deviation
            second += shares[rows[at]] * deviation * deviation
        sums[0, j], sums[1, j] = first, second


@compiled
def _powers_by_column(columns: Reals, by_row: Reals, sums: Floats) -> None:
    for j in range(len(columns)):
        first = second = third = product = columns.dtype.type(0)
        for i in range(columns.shape[1]):
            x, term = columns[j, i], by_row[0, i] * columns[j, i]
            first, second, third = first + term, second + term * x, third + term * x * x
            product += by_row[1, i] * x
        _set_central(sums, j, first, second, third, product)


@compiled
def _powers_by_entry(
    starts: Indices, rows: Indices, values: Reals, shares: Floats, vector: Floats, sums: Floats
) -> None:
    for j in range(sums.shape[1]):
        first = second = third = product = 0.0
        for at in range(starts[j], starts[j + 1]):
            x, term = values[at], shares[rows[at]] * values[at]
            first, second, third = first + term, second + term * x, third + term * x * x
            product += vector[rows[at]] * x
        _set_central(sums, j, first, second, third, product)


@inlined
def _set_central(
    sums: Floats, j: int, mean: float, second: float, third: float, product: float
) -> None:
    sums[0, j], sums[1, j] = mean, max(second - mean * mean, 0)
    sums[2, j], sums[3, j] = third - mean * (3 * second - 2 * mean * mean), product
