"""The kernel elastic net's K: parts of it from the columns' correlations, or the user's own."""

import copy
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats, Ints, dense
from arcsurv.cox.covariates import Covariates, columns_of
from arcsurv.cox.products import transposed_times
from arcsurv.exceptions import ArcsurvError


class Correlated:
    """``exp(-(1 - correlation) / sigma^2)``.

    With `rough` it is in single precision, which moves a gradient by about 1e-8.
    """

    def __init__(self, covariates: Covariates, weights: Floats, sigma: float, rough: bool) -> None:
        self._X, self._sigma = covariates.single() if rough else covariates.X, sigma
        self._shares = (weights / weights.sum()).astype(self._X.dtype)
        self._inverse_scale = (1 / covariates.scale).astype(self._X.dtype)
        self.dtype, self.own = self._X.dtype, np.ones(len(covariates.scale))

    def part(self, rows: Ints, columns: Ints | None = None) -> Any:
        """K between some columns and some others, or all. Its diagonal is `own` but for rounding."""
        return self._from_correlations(self._correlations(rows, columns))

    def among(self, columns: Ints) -> "Correlated":
        """K of a compact copy of some columns, from which further ones are taken faster."""
        some = copy.copy(self)
        some._X, some._inverse_scale = columns_of(self._X, columns), self._inverse_scale[columns]
        return some

    def largest(self, rows: Ints) -> Any:
        """Each column's largest K with any of `rows` but itself."""
        correlations = self._correlations(rows, None)
        correlations[np.arange(len(rows)), rows] = -1
        return self._from_correlations(correlations.max(axis=0))

    def _from_correlations(self, correlations: Any) -> Any:
        np.minimum(correlations, 1, out=correlations)  # or duplicates would make K indefinite
        correlations -= 1
        correlations *= self._sigma**-2
        return np.exp(correlations, out=correlations)

    def _correlations(self, rows: Ints, columns: Ints | None) -> Any:
        right = self._X if columns is None else columns_of(self._X, columns)
        parts, step = [], max(2**21 // self._X.shape[0], 1)
        for begin in range(0, len(rows), step):
            left = dense(columns_of(self._X, some := rows[begin : begin + step]))
            for _ in range(2):  # centring twice leaves no trace of a large mean
                left -= self._shares @ left
            left *= self._shares[:, None]
            left *= self._inverse_scale[some]
            parts.append(transposed_times(right, left.T))
        block = parts[0] if len(parts) == 1 else np.vstack(parts)
        block *= self._inverse_scale[slice(None) if columns is None else columns]
        return block


class Given:
    """A user's K, with the interface of `Correlated`."""

    def __init__(self, kernel: Floats) -> None:
        self._kernel, self.dtype, self.own = kernel, kernel.dtype, kernel.diagonal()

    def part(self, rows: Ints) -> Floats:
        """Some rows."""
        return self._kernel[rows]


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
