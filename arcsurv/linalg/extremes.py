"""The range of each column of a design, dense or sparse."""

import numpy as np

from arcsurv.arrays import Floats, Matrix, dense
from arcsurv.linalg.chunks import tiles


def extremes(X: Matrix, weights: Floats) -> tuple[Floats, Floats]:
    """Each column's least and greatest value among the rows of positive weight."""
    kept = weights > 0
    if not isinstance(X, np.ndarray):
        X = X[kept]
        return dense(X.min(axis=0)).ravel(), dense(X.max(axis=0)).ravel()
    low, high = np.full(X.shape[1], np.inf), np.full(X.shape[1], -np.inf)
    for rows, columns in tiles(X.shape):
        if len(tile := X[rows, columns][kept[rows]]):
            low[columns] = np.minimum(low[columns], tile.min(axis=0))
            high[columns] = np.maximum(high[columns], tile.max(axis=0))
    return low, high
