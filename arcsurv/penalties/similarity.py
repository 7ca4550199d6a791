"""The kernel elastic net's K: parts of it from the columns' correlations, or the user's own."""

from typing import Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats, Ints, Matrix, dense
from arcsurv.compiled.jit import compiled
from arcsurv.compiled.simd import exp
from arcsurv.exceptions import ArcsurvError
from arcsurv.linalg.in_memory import InMemoryMatrix, columns_of
from arcsurv.linalg.products import transposed_times

_STEEP = 0.25  # K's slope by the correlation, beyond which single precision's rounding would tell
_ROWS_AT_ONCE = 256
_NOTHING = 60  # exp(-60) counts as zero, and its products are not yet slow subnormal numbers


class Correlated:
    """``exp(-(1 - correlation) / sigma^2)``, with its diagonal, `own`, set apart.

    With `rough` it is in single precision, which moves a gradient by less than 1e-7, until two
    columns prove too close for that. `between` and `largest`, which only screen, stay rough.
    """

    def __init__(
        self, covariates: InMemoryMatrix, weights: Floats, sigma: float, rough: bool
    ) -> None:
        self._rough = self._X = covariates.single if rough else covariates.X
        self._exact, self._shares = covariates.X, weights / weights.sum()
        self._inverse_scale, self._sigma = 1 / covariates.scale, float(sigma)
        self.own = np.ones(len(covariates.scale))

    def rows(self, rows: Ints) -> Any:
        """K between some columns and all."""
        block = self._part(columns_of(self._X, rows), rows, self._X, np.arange(len(self.own)))
        return self.rows(rows) if self._turns_exact(block) else block

    def square(self, columns: Ints) -> Any:
        """K among some columns."""
        X, block = columns_of(self._X, columns), np.empty((len(columns),) * 2, self._X.dtype)
        for begin in range(0, len(columns), _ROWS_AT_ONCE):
            some, rest = slice(begin, begin + _ROWS_AT_ONCE), slice(begin, None)
            part = self._part(X[:, some], columns[some], X[:, rest], columns[rest])
            if self._turns_exact(part):
                return self.square(columns)
            block[rest, some], block[some, rest] = part.T, part
        return block

    def between(self, rows: Ints, columns: Ints) -> Any:
        """K between some columns and some others."""
        X = self._rough
        return self._part(columns_of(X, rows), rows, columns_of(X, columns), columns)

    def largest(self, rows: Ints) -> Any:
        """Each column's largest K with any of `rows`."""
        X, columns = self._rough, np.arange(len(self.own))
        closest = self._covariances(columns_of(X, rows), rows, X, columns).max(0, keepdims=True)
        _similarities(closest, self._inverse_scale, self._sigma)
        return closest[0]

    def _turns_exact(self, block: Any) -> bool:
        if turns := block.dtype != float and block.max() > _STEEP * self._sigma**2:
            self._X = self._exact
        return turns

    def _part(self, left: Matrix, rows: Ints, right: Matrix, columns: Ints) -> Any:
        block = self._covariances(left, rows, right, columns)
        _similarities(block, self._inverse_scale[columns], self._sigma)
        return block

    def _covariances(self, left: Matrix, rows: Ints, right: Matrix, columns: Ints) -> Any:
        """Of `left`, standardised, with `right`, their numbers being given; -inf with itself."""
        shares, parts = self._shares.astype(left.dtype), []
        step = max(2**21 // len(shares), 1)
        for some in (slice(begin, begin + step) for begin in range(0, len(rows), step)):
            part = dense(left[:, some])
            part = part - shares @ part
            part -= shares @ part  # centring twice leaves no trace of a large mean
            part *= shares[:, None]
            part *= self._inverse_scale[rows[some]].astype(part.dtype)
            parts.append(transposed_times(right, part.T))
        block = parts[0] if len(parts) == 1 else np.vstack(parts)
        block[np.intersect1d(rows, columns, assume_unique=True, return_indices=True)[1:]] = -np.inf
        return block


@compiled
def _similarities(covariances: Any, inverse_scale: Floats, sigma: float) -> None:
    for i in range(len(covariances)):
        row = covariances[i]
        for j in range(len(row)):
            row[j] = exp(max((row[j] * inverse_scale[j] - 1) / sigma**2, -_NOTHING))


class Given:
    """A user's K, with its diagonal, `own`, set apart."""

    def __init__(self, matrix: Floats) -> None:
        self._matrix, self.own = matrix, matrix.diagonal()

    def rows(self, rows: Ints) -> Floats:
        """Some rows."""
        block = self._matrix[rows]
        block[np.arange(len(rows)), rows] = 0
        return block


def check_kernel(given: Any, coupling: str) -> Any:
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
