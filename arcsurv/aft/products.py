"""The products of a design from which an information matrix is made."""

import numpy as np

from arcsurv.arrays import Floats, Matrix, Reals, dense
from arcsurv.compiled.jit import compiled
from arcsurv.linalg.chunks import IN_CACHE, chunks
from arcsurv.linalg.products import transposed_times
from arcsurv.linalg.square import matmul


def centred_products(
    X: Matrix, centre: Reals, weights: Floats, vectors: Floats, float32: bool = False
) -> tuple[Floats, Floats]:
    """Z' diag(weights) Z and ``vectors @ Z``, for Z = X - centre and weights of either sign."""
    precision = np.float32 if float32 and X.dtype == np.float32 and not centre.any() else float
    products = transposed_times(X, vectors, precision) - np.outer(vectors.sum(axis=1), centre)
    if not isinstance(X, np.ndarray):
        sums = np.outer(weights @ X - weights.sum() * centre / 2, centre)
        return dense(X.T @ (X * weights[:, None])) - sums - sums.T, products
    p, roots, centre = X.shape[1], np.sqrt(abs(weights)), centre.astype(float)
    gram = np.zeros((p, p))
    for rows in chunks(len(X), p, IN_CACHE // 2, least=min(2 * p, 2000)):
        part = np.empty((p, rows.stop - rows.start), "f4" if float32 else "f8")
        _centre_and_weigh(X.T, centre, roots, rows.start, part)
        gram += matmul(part, part.T)
        if weights[rows].min() < 0:
            negative = part[:, weights[rows] < 0]
            gram -= 2 * matmul(negative, negative.T)
    return gram, products


@compiled
def _centre_and_weigh(
    columns: Reals, centre: Floats, roots: Floats, first: int, part: Reals
) -> None:
    """Fill `part` from row `first` on. NumPy would pass over it twice."""
    rows = slice(first, first + part.shape[1])
    for j in range(len(part)):
        column, own, factors = columns[j, rows], part[j], roots[rows]
        for i in range(len(own)):
            own[i] = (column[i] - centre[j]) * factors[i]
