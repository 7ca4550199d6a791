"""The kernel elastic net's matrix, of which only the active columns are ever computed."""

from typing import Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats, Ints
from arcsurv.checks import check_size
from arcsurv.cox.covariates import Covariates
from arcsurv.exceptions import ArcsurvError
from arcsurv.jit import kernel
from arcsurv.simd import exp

_ROWS_AT_ONCE = 64


class Coupling:
    """``size * K * size``, or the same of K's Laplacian, K being scaled by the factors' roots."""

    __array_ufunc__ = None  # so that `betas @ coupling` comes to __rmatmul__

    def __init__(
        self,
        covariates: Covariates,
        row_weights: Floats,
        sigma: float,
        given: Floats | None,
        laplacian: bool,
        factor: Floats,
        size: Floats,
    ) -> None:
        self._covariates, self._shares = covariates, row_weights / row_weights.sum()
        self._sigma, self._given, self._laplacian, self._size = sigma, given, laplacian, size
        self._root = np.sqrt(factor) * ~covariates.constant
        self._degree = np.full(len(size), np.nan)  # K 1, where it is known
        self._known = np.zeros(len(size), bool)
        self._stored: list[tuple[Ints, Floats]] = []

    def block(self, columns: Ints) -> Floats:
        """The matrix on some columns."""
        check_size("The kernel", len(columns), len(columns), "Raise l1_ratio or lambda.")
        block = self._kernel(columns, columns)
        if self._laplacian:
            self._store(columns)
            block = np.diag(self._degree[columns]) - block
        return self._size[columns, None] * block * self._size[columns]

    def __rmatmul__(self, betas: Floats) -> Floats:
        scaled = betas * self._size
        self._store(scaled.any(axis=0).nonzero()[0])
        product = np.zeros(betas.shape)
        for columns, rows in self._stored:
            if scaled[:, columns].any():
                product += scaled[:, columns] @ rows
        if self._laplacian:
            product = scaled * np.nan_to_num(self._degree) - product
        return product * self._size

    def _store(self, columns: Ints) -> None:
        new = columns[~self._known[columns]]
        self._known[new] = True
        check_size("The kernel", self._known.sum(), len(self._size), "Raise l1_ratio or lambda.")
        for begin in range(0, len(new), _ROWS_AT_ONCE):
            some = new[begin : begin + _ROWS_AT_ONCE]
            rows = self._kernel(some, slice(None))
            self._degree[some] = rows.sum(axis=1)
            self._stored.append((some, rows))

    def _kernel(self, rows: Ints, columns: Any) -> Floats:
        if self._given is not None:
            return self._root[rows, None] * self._given[rows][:, columns] * self._root[columns]
        X, mean, scale = self._covariates.X, self._covariates.mean, self._covariates.scale
        right = X if isinstance(columns, slice) else X[:, columns]
        block = np.empty((len(rows), right.shape[1]))
        step = max(2**21 // X.shape[0], 1)
        for begin in range(0, len(rows), step):
            some = rows[begin : begin + step]
            left = X[:, some] if isinstance(X, np.ndarray) else X[:, some].toarray()
            left = (left - mean[some]) / scale[some] * self._shares[:, None]
            block[begin : begin + step] = left.T @ right
            block[begin : begin + step] -= np.outer(left.sum(axis=0), mean[columns])
        _radial(block, 1 / scale[columns], self._sigma**-2, self._root[rows], self._root[columns])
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


@kernel
def _radial(block: Floats, inverse_sd: Floats, rate: float, left: Floats, right: Floats) -> None:
    for i in range(len(block)):
        row = block[i]
        for j in range(len(row)):
            row[j] = left[i] * right[j] * exp((row[j] * inverse_sd[j] - 1) * rate)
