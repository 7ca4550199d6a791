"""Noticing that the user has edited a matrix which was too large to copy."""

import numpy as np

from arcsurv.arrays import Floats, Matrix
from arcsurv.exceptions import ArcsurvError
from arcsurv.linalg.products import column_sums

MOST_COPIED = 500_000  # numbers; beyond, a copy would be most of a fit's memory


class Fingerprint:
    """The product of a fixed random vector with `X`, which almost any edit of `X` changes."""

    def __init__(self, X: Matrix) -> None:
        self.X, self._probe = X, np.random.default_rng(0).random(X.shape[0]) - 0.5
        self._product = self._measure()

    def verify(self) -> None:
        """Refuse to go on if `X` is not as it was."""
        if not np.allclose(self._measure(), self._product, rtol=1e-7, atol=0):
            raise ArcsurvError(
                "The matrix X has been changed since it was given to this model, which shares a "
                "large X to save memory. Make the model again, or give it X.copy()."
            )

    def _measure(self) -> Floats:
        with np.errstate(all="ignore"):
            return column_sums(self.X, self._probe)
