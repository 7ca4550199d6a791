"""The kernel elastic net's K: parts of it from the columns' correlations, or the user's own."""

from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from arcsurv.arrays import Floats, Indices, Ints, Reals, dense
from arcsurv.compiled.jit import compiled
from arcsurv.compiled.simd import exp
from arcsurv.exceptions import ArcsurvError
from arcsurv.linalg.chunks import IN_MEMORY, chunks
from arcsurv.linalg.design import DesignMatrix
from arcsurv.linalg.sparse import entries

_STEEP = 0.25  # K's slope by the correlation, beyond which single precision's rounding would tell
_NOTHING = 60  # exp(-60) counts as zero, and its products are not yet slow subnormal numbers
_SPARSE = 0.2  # columns that are less full than this are multiplied entry by entry
_FARTHEST_MEAN = 100  # in standard deviations; entries are not centred, which loses digits


class Correlated:
    """``exp(-(1 - correlation) / sigma^2)``, with its `diagonal` set apart.

    With `float32` it is in single precision, which moves a gradient by less than 1e-7, until two
    columns prove too close for that. `between` and `largest` only screen, and stay in single.
    """

    def __init__(self, X: DesignMatrix, weights: Floats, sigma: float, float32: bool) -> None:
        self._X, self._shares, self._sigma = X, weights / weights.sum(), float(sigma)
        self._screens_in_float32 = self._float32 = float32 and X.prefers_float32
        self.diagonal = np.ones(X.shape[1])
        self._working: tuple[Ints, DesignMatrix] = np.empty(0, np.int64), X

    def rows(self, rows: Ints, columns: Ints | None = None) -> Reals:
        """K between some columns and some others, by default all."""
        if rows is columns:
            self._working = rows, self._X.take(rows)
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
        own = self._take(rows)
        others = self._X if columns is None else own if rows is columns else self._take(columns)
        few_entries = own.size < _SPARSE * len(self._shares) * len(rows)
        if few_entries and (abs(own.mean) <= _FARTHEST_MEAN * own.scale).all():
            block = self._from_entries(own, others, float32)
        else:
            parts = [
                self._from_product(own.take(np.arange(len(rows))[some]), others, float32)
                for some in chunks(len(rows), len(self._shares), IN_MEMORY)
            ]
            block = parts[0] if len(parts) == 1 else np.vstack(parts)
        if columns is None:
            block[np.arange(len(rows)), rows] = -np.inf
        else:
            block[np.intersect1d(rows, columns, True, return_indices=True)[1:]] = -np.inf
        return block

    def _take(self, columns: Ints) -> DesignMatrix:
        """Some columns; from the latest working set, which is nearer at hand, if it has them."""
        held, matrix = self._working
        place = np.full(len(self.diagonal), -1)
        place[held] = np.arange(len(held))
        return matrix.take(place[columns]) if place[columns].min() >= 0 else self._X.take(columns)

    def _from_product(self, own: DesignMatrix, others: DesignMatrix, float32: bool) -> Reals:
        part = dense(own.to_memory()) - own.mean
        part -= self._shares @ part  # centring twice leaves no trace of a large mean
        part *= self._shares[:, None]
        part /= own.scale
        return others.transposed_times(part.T, float32)

    def _from_entries(self, own: DesignMatrix, others: DesignMatrix, float32: bool) -> Reals:
        by_row = self._by_row if others is self._X else sparse.csr_array(others.to_memory())
        block = np.empty((own.shape[1], others.shape[1]), np.float32 if float32 else float)
        moments = self._shares, own.mean, own.scale, others.mean
        _sparse_covariances(*entries(own.to_memory()), *entries(by_row), *moments, block)
        return block

    @cached_property
    def _by_row(self) -> sparse.csr_array:
        return sparse.csr_array(self._X.to_memory())


@compiled
def _sparse_covariances(
    column_starts: Indices,
    rows: Indices,
    values: Floats,
    row_starts: Indices,
    others: Indices,
    other_values: Floats,
    shares: Floats,
    mean: Floats,
    scale: Floats,
    other_mean: Floats,
    block: Reals,
) -> None:
    """Sum over the entries that share a row. SciPy's product, being sparse, is far slower."""
    sums = np.empty(len(other_mean))
    for j in range(len(block)):
        for k in range(len(sums)):
            sums[k] = -mean[j] * other_mean[k]
        for at in range(column_starts[j], column_starts[j + 1]):
            i = rows[at]
            value = values[at] * shares[i]
            for other in range(row_starts[i], row_starts[i + np.uint32(1)]):
                sums[others[other]] += value * other_values[other]
        for k in range(len(sums)):
            block[j, k] = sums[k] / scale[j]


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
