"""The products of a design from which an information matrix is made, in one pass."""

import numpy as np

from arcsurv.arrays import Floats, Matrix, Reals, dense
from arcsurv.linalg.chunks import IN_CACHE, chunks


def centred_products(
    X: Matrix, centre: Reals, weights: Floats, vectors: Floats, float32: bool = False
) -> tuple[Floats, Floats]:
    """Z' diag(weights) Z and ``vectors @ Z``, for Z = X - centre and weights of either sign."""
    if not isinstance(X, np.ndarray):
        sums = np.outer(weights @ X - weights.sum() * centre / 2, centre)
        gram = dense(X.T @ (X * weights[:, None])) - sums - sums.T
        return gram, vectors @ X - np.outer(vectors.sum(axis=1), centre)
    p, dtype = X.shape[1], np.dtype("f4" if float32 else "f8")
    gram, products = np.zeros((p, p)), np.zeros((len(vectors), p))
    roots, vectors = np.sqrt(abs(weights)).astype(dtype), vectors.astype(dtype, copy=False)
    for rows in chunks(len(X), p, IN_CACHE // 4, least=2 * p):
        part = (X[rows] - centre).astype(dtype, copy=False)
        products += vectors[:, rows] @ part
        part *= roots[rows, None]
        gram += part.T @ part
        if len(negative := part[weights[rows] < 0]):
            gram -= 2 * (negative.T @ negative)
    return gram, products
