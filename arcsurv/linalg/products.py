"""Products of a matrix, dense or sparse, with many vectors at once, one a row."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from arcsurv.arrays import Floats, Ints, Matrix, Reals
from arcsurv.linalg.chunks import IN_CACHE, chunks, tiles
from arcsurv.linalg.sparse import sparse_product
from arcsurv.linalg.thin import is_thin, product

_LONGEST_FLOAT32_SUM = 2**13  # terms; longer sums are split, and their parts added in double


def times(X: Matrix, betas: Reals, precision: type | None = None) -> Reals:
    """``betas @ X.T``, in the precision of `X`, or in another, a tile of `X` at a time."""
    if precision is not None and X.dtype != precision and isinstance(X, np.ndarray):
        products = np.zeros((len(betas), len(X)))
        for rows, columns, tile in _converted(X, precision):
            products[:, rows] += times(tile, betas[:, columns])
        return products
    if isinstance(X, np.ndarray):
        return product(betas, X.T)
    return sparse_product(betas, X, transposed=True)


def transposed_times(X: Matrix, vectors: Reals, precision: type | None = None) -> Reals:
    """``vectors @ X``, in a precision as in `times`."""
    if precision is not None and X.dtype != precision and isinstance(X, np.ndarray):
        products = np.zeros((len(vectors), X.shape[1]))
        for rows, columns, tile in _converted(X, precision):
            products[:, columns] += transposed_times(tile, vectors[:, rows])
        return products
    if not isinstance(X, np.ndarray):
        return sparse_product(vectors, X, transposed=False)
    if X.itemsize == 8:
        return product(vectors, X)
    if len(vectors) == 1:  # BLAS sums one vector's product straight through, with more rounding
        return transposed_times(X, vectors.repeat(2, axis=0))[:1]
    vectors = vectors.astype(X.dtype, copy=False)
    if len(X) <= _LONGEST_FLOAT32_SUM or (X.flags.f_contiguous and is_thin(vectors, X)):
        return product(vectors, X)
    parts = [vectors[:, rows] @ X[rows] for rows in chunks(len(X), 1, _LONGEST_FLOAT32_SUM)]
    return np.sum(parts, axis=0, dtype=float).astype(X.dtype)


def _converted(X: Reals, precision: type) -> Iterator[tuple[slice, slice, Reals]]:
    """Each tile in turn, in one buffer: new memory is slow to come by on Dask's workers."""
    buffer: Reals = np.empty(min(IN_CACHE, X.size), precision)
    for rows, columns in tiles(X.shape):
        stored = X[rows, columns]
        tile = buffer[: stored.size].reshape(stored.shape, order="F" if np.isfortran(X) else "C")
        np.copyto(tile, stored, casting="unsafe")
        yield rows, columns, tile


def column_sums(X: Matrix, weights: Floats) -> Floats:
    """``weights @ X``. NumPy would first copy all of an int8 or float32 matrix to float64."""
    return weights @ X if X.dtype == float else transposed_times(X, weights[None], float)[0]


def columns_of(X: Matrix, columns: Ints) -> Matrix:
    """A copy of some columns, laid out as `X` is."""
    by_row = isinstance(X, np.ndarray) and X.flags.c_contiguous
    return X.take(columns, axis=1) if by_row else X[:, columns]


def cluster_sums(cluster: Ints, weights: Floats | None = None) -> sparse.csr_array:
    """The matrix that gives each cluster's weighted sum over its rows."""
    rows = np.arange(len(cluster))
    entries = np.ones(len(rows)) if weights is None else weights
    return sparse.csr_array((entries, (cluster, rows)), (cluster.max(initial=-1) + 1, len(rows)))
