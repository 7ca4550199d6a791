"""The kernel elastic net's K: parts of it from the columns' correlations, or the user's own."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from arcsurv.arrays import Floats, Ints, Reals, dense
from arcsurv.compiled.jit import compiled
from arcsurv.compiled.simd import exp
from arcsurv.exceptions import ArcsurvError
from arcsurv.linalg.chunks import IN_MEMORY, chunks
from arcsurv.linalg.design import DesignMatrix

_STEEP = 0.25  # K's slope by the correlation, beyond which single precision's rounding would tell
_NOTHING = 60  # exp(-60) counts as zero, and its products are not yet slow subnormal numbers


class Correlated:
    """``exp(-(1 - correlation) / sigma^2)``, with its `diagonal` set apart.

    With `float32` it is in single precision, which moves a gradient by less than 1e-7, until two
    columns prove too close for that. `between` and `largest` only screen, and stay in single.
    """

    def __init__(self, X: DesignMatrix, weights: Floats, sigma: float, float32: bool) -> None:
        self._X, self._shares, self._sigma = X, weights / weights.sum(), float(sigma)
        self._screens_in_float32 = self._float32 = float32 and X.prefers_float32
        self.diagonal, self._all = np.ones(X.shape[1]), np.arange(X.shape[1])

    def rows(self, rows: Ints, columns: Ints | None = None) -> Reals:
        """K between some columns and some others, by default all."""
        block = self._kernel(self._covariances(rows, columns, self._float32), columns)
        if self._float32 and block.max() > _STEEP * self._sigma**2:
            self._float32 = False
            return self.rows(rows, columns)
        return block

    def between(self, rows: Ints, columns: Ints) -> Reals:
        """As `rows`, for screening."""
        return self._kernel(self._covariances(rows, columns, self._screens_in_float32), columns)

    def largest(self, rows: Ints) -> Reals:
        """Each column's largest K with any of `rows`."""
        covariances = self._covariances(rows, None, self._screens_in_float32)
        return self._kernel(covariances.max(axis=0, keepdims=True), None)[0]

    def _kernel(self, covariances: Reals, columns: Ints | None) -> Reals:
        scale = self._X.scale if columns is None else self._X.scale[columns]
        _similarities(covariances, 1 / scale, self._sigma)
        return covariances

    def _covariances(self, rows: Ints, columns: Ints | None, float32: bool) -> Reals:
        """Of the standardised `rows` with the `columns`; -inf for a column with itself."""
        others, parts = self._X if columns is None else self._X.take(columns), []
        for some in chunks(len(rows), len(self._shares), IN_MEMORY):
            same = rows is columns and len(rows[some]) == len(rows)
            X = others if same else self._X.take(rows[some])
            part = dense(X.to_memory()) - X.mean
            part -= self._shares @ part  # centring twice leaves no trace of a large mean
            part *= self._shares[:, None]
            part /= X.scale
            parts.append(others.transposed_times(part.T, float32))
        block = parts[0] if len(parts) == 1 else np.vstack(parts)
        columns = self._all if columns is None else columns
        block[np.intersect1d(rows, columns, assume_unique=True, return_indices=True)[1:]] = -np.inf
        return block


@compiled
def _similarities(covariances: Reals, inverse_scale: Floats, sigma: float) -> None:
    for i in range(len(covariances)):
        row = covariances[i]
        for j in range(len(row)):
            row[j] = exp(max((row[j] * inverse_scale[j] - 1) / sigma**2, -_NOTHING))


class Given:
    """A user's K, with its `diagonal` set apart."""

    def __init__(self, matrix: Floats) -> None:
        self._matrix, self.diagonal = matrix, matrix.diagonal()

    def rows(self, rows: Ints) -> Floats:
        """Some rows."""
        block = self._matrix[rows]
        block[np.arange(len(rows)), rows] = 0
        return block


def check_kernel(given: ArrayLike | pd.DataFrame, coupling: str) -> Floats | pd.DataFrame:
    """Return a user's kernel, if it makes the penalty convex."""
    if isinstance(given, pd.DataFrame) and set(given.index) == set(given.columns):
        given = given[given.index]
    try:
        matrix = np.array(given, float)
    except (TypeError, ValueError):
        raise ArcsurvError("kernel must be a dense square matrix of numbers.") from None
    if matrix.ndim != 2 or len(matrix) != len(matrix.T) or not np.isfinite(matrix).all():
        raise ArcsurvError(f"kernel must be square and finite; its shape is {matrix.shape}.")
    size = abs(matrix).max(initial=0)
    if abs(matrix - matrix.T).max(initial=0) > 1e-8 * size:
        raise ArcsurvError("kernel must be symmetric. Pass (K + K.T) / 2.")
    laplacian = np.diag(matrix.sum(axis=1) + 0.5) - matrix
    lowest = np.linalg.eigvalsh(laplacian if coupling == "laplacian" else matrix).min(initial=0)
    if lowest < -1e-8 * size * len(matrix):
        remedy = "Use entries of 0 or more" if coupling == "laplacian" else "Add to its diagonal"
        raise ArcsurvError(
            f"kernel must make the penalty positive semi-definite, but an eigenvalue is "
            f"{lowest:.3g}. {remedy}."
        )
    return given if isinstance(given, pd.DataFrame) else matrix
