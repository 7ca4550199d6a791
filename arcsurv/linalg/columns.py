"""A design's standardised columns, as componentwise boosting reads them."""

import numpy as np

from arcsurv.arrays import Floats, dense
from arcsurv.frame import Frame
from arcsurv.linalg.in_memory import InMemoryMatrix


class Columns:
    """Columns of weighted mean 0 and variance 1; a constant one is all zeros.

    Only what is read is standardised, so the design is neither copied nor made dense.
    """

    def __init__(self, frame: Frame) -> None:
        measured = InMemoryMatrix.of(frame.X, frame.weights)
        self._X, self._mean, self._unit = measured.X, measured.mean, measured.unit
        self._scale = np.where(measured.constant, np.inf, measured.scale)

    def __len__(self) -> int:
        return len(self._scale)

    def __getitem__(self, j: int) -> Floats:
        return (dense(self._X[:, j : j + 1])[:, 0] - self._mean[j]) / self._scale[j]

    def correlate(self, residuals: Floats) -> Floats:
        """Each column's product with `residuals`, which sum to zero."""
        return residuals @ self._X / self._scale

    def combine(self, beta: Floats) -> Floats:
        """The columns' sum, weighted by `beta`."""
        return self._X @ (beta / self._scale) - self._mean @ (beta / self._scale)

    def on_data_scale(self, beta: Floats) -> Floats:
        """The coefficients of the user's own columns."""
        return beta / self._scale / self._unit
