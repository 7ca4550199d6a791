"""Products of a matrix with many vectors at once, one a row.

Dense ones are BLAS's. SciPy's sparse ones do not use vector instructions, so these take eight
vectors at a time, at about the cost of one.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from arcsurv.arrays import Floats, Indices, Ints, Matrix, Reals
from arcsurv.compiled.jit import compiled
from arcsurv.compiled.lanes import LANES, add_scaled, load, store
from arcsurv.linalg.chunks import chunks, tiles

_LONGEST_FLOAT32_SUM = 2**13  # terms; longer sums are split, and their parts added in double


def times(X: Matrix, betas: Reals, precision: type | None = None) -> Reals:
    """``betas @ X.T``, in the precision of `X`, or in another, a tile of `X` at a time."""
    if precision is not None and X.dtype != precision and isinstance(X, np.ndarray):
        products = np.zeros((len(betas), len(X)))
        for rows, columns in tiles(X.shape):
            products[:, rows] += times(X[rows, columns].astype(precision), betas[:, columns])
        return products
    if isinstance(X, np.ndarray):
        return betas.astype(X.dtype, copy=False) @ X.T
    return _by_eights(_scatter, X, betas, np.empty((X.shape[0], LANES), X.dtype))


def transposed_times(X: Matrix, vectors: Reals, precision: type | None = None) -> Reals:
    """``vectors @ X``, in a precision as in `times`."""
    if precision is not None and X.dtype != precision and isinstance(X, np.ndarray):
        products = np.zeros((len(vectors), X.shape[1]))
        for rows, columns in tiles(X.shape):
            tile: Reals = X[rows, columns].astype(precision)
            products[:, columns] += transposed_times(tile, vectors[:, rows])
        return products
    if not isinstance(X, np.ndarray):
        return _by_eights(_gather, X, vectors, np.empty((X.shape[1], LANES)))
    if X.itemsize == 8:
        return vectors @ X
    if len(vectors) == 1:  # BLAS sums one vector's product straight through, with more rounding
        return transposed_times(X, vectors.repeat(2, axis=0))[:1]
    vectors = vectors.astype(X.dtype, copy=False)
    if len(X) <= _LONGEST_FLOAT32_SUM:
        return vectors @ X
    parts = [vectors[:, rows] @ X[rows] for rows in chunks(len(X), 1, _LONGEST_FLOAT32_SUM)]
    return np.sum(parts, axis=0, dtype=float).astype(X.dtype)


def column_sums(X: Matrix, weights: Floats) -> Floats:
    """``weights @ X``. NumPy would first copy all of an int8 or float32 matrix to float64."""
    return weights @ X if X.dtype == float else transposed_times(X, weights[None], float)[0]


def columns_of(X: Matrix, columns: Ints) -> Matrix:
    """A copy of some columns, laid out as `X` is."""
    by_row = isinstance(X, np.ndarray) and X.flags.c_contiguous
    return X.take(columns, axis=1) if by_row else X[:, columns]


def entries(X: Matrix) -> tuple[Indices, Indices, Reals]:
    """Where each sparse column starts, and its entries' rows and values, for compiled loops."""
    starts, rows = (index.view(f"u{index.itemsize}") for index in (X.indptr, X.indices))
    return starts, rows, X.data


def _by_eights(product: Callable[..., None], X: Matrix, vectors: Reals, sums: Reals) -> Reals:
    answer = np.empty((len(vectors), len(sums)), X.dtype)
    given, stored = np.zeros((vectors.shape[1], LANES), X.dtype), entries(X)
    for some in chunks(len(vectors), 1, LANES):
        transpose(vectors[some], given)
        sums[:] = 0
        product(*stored, given, sums)
        _transpose_back(sums, answer[some])
    return answer


def transpose(vectors: Reals, table: Reals) -> None:
    """Put up to eight `vectors` in the first columns of `table`, three times as fast as NumPy."""
    _transpose(np.ascontiguousarray(vectors), table)


@compiled
def _transpose(vectors: Reals, table: Reals) -> None:
    last = len(vectors) - 1
    for i in range(len(table)):
        for lane in range(LANES):
            table[i, lane] = vectors[min(lane, last), i]


@compiled
def _transpose_back(table: Reals, vectors: Reals) -> None:
    for first in range(0, len(table), 256):  # a piece of the table stays in the cache
        for lane in range(len(vectors)):
            vector, piece = vectors[lane, first:], table[first : first + 256]
            for i in range(len(piece)):
                vector[i] = piece[i, lane]


@compiled
def _gather(starts: Indices, rows: Indices, values: Reals, given: Reals, sums: Reals) -> None:
    for j in range(len(sums)):
        total = load(sums, j)
        for at in range(starts[j], starts[j + 1]):
            total = add_scaled(total, values[at], load(given, rows[at]))
        store(sums, j, total)


@compiled
def _scatter(starts: Indices, rows: Indices, values: Reals, given: Reals, sums: Reals) -> None:
    for j in range(len(given)):
        nonzero, lanes = False, load(given, j)
        for lane in range(LANES):
            nonzero |= given[j, lane] != 0
        if nonzero:
            for at in range(starts[j], starts[j + 1]):
                store(sums, rows[at], add_scaled(load(sums, rows[at]), values[at], lanes))


def cluster_sums(cluster: Ints, weights: Floats | None = None) -> sparse.csr_array:
    """The matrix that gives each cluster's weighted sum over its rows."""
    rows = np.arange(len(cluster))
    entries = np.ones(len(rows)) if weights is None else weights
    return sparse.csr_array((entries, (cluster, rows)), (cluster.max(initial=-1) + 1, len(rows)))
