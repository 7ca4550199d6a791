"""The kernel elastic net's matrix, of which only the active columns are ever computed."""

from typing import Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats, Ints, dense
from arcsurv.checks import check_size
from arcsurv.cox.covariates import Covariates
from arcsurv.cox.products import transposed_times
from arcsurv.exceptions import ArcsurvError

_ROWS_AT_ONCE = 256


class Coupling:
    """``size * K * size``, or the same of K's Laplacian, K being scaled by the factors' roots.

    With `rough`, correlations are in single precision, which moves a gradient by about 1e-8.
    """

    __array_ufunc__ = None  # so that `betas @ coupling` comes to __rmatmul__

    def __init__(
        self,
        covariates: Covariates,
        row_weights: Floats,
        kernel: float | Floats,
        laplacian: bool,
        factor: Floats,
        size: Floats,
        rough: bool,
    ) -> None:
        self._covariates, self._shares = covariates, row_weights / row_weights.sum()
        self._kernel, self._laplacian, self._size = kernel, laplacian, size  # sigma, or K itself
        self._X = covariates.single() if rough else covariates.X
        self._root = np.sqrt(factor) * ~covariates.constant
        self._degree = np.zeros(len(size))  # K 1, where it is known
        self._known = np.zeros(len(size), bool)
        self._stored: list[tuple[Ints, Any]] = []

    def block(self, columns: Ints) -> Floats:
        """The matrix on some columns."""
        check_size("The kernel", len(columns), len(columns), "Raise l1_ratio or lambda.")
        n, p = self._X.shape
        if self._laplacian or p < 8 * n:
            self._store(columns)
            block, place = np.empty((len(columns), len(columns))), np.full(p, -1)
            place[columns] = np.arange(len(columns))
            for stored, rows in self._stored:
                wanted = place[stored] >= 0
                block[place[stored[wanted]]] = rows.take(columns, axis=1)[wanted]
        else:  # whole rows are long, and many of these columns will never be active
            block = self._rows(columns, columns).astype(float)
        if self._laplacian:
            block *= -1
            block.flat[:: len(block) + 1] += self._degree[columns]
        block *= self._size[columns]
        block *= self._size[columns, None]
        return block

    def __rmatmul__(self, betas: Floats) -> Floats:
        scaled = betas * self._size
        self._store(np.flatnonzero(scaled.any(axis=0)))
        product = np.zeros(betas.shape, self._X.dtype)
        for columns, rows in self._stored:
            product += scaled[:, columns].astype(rows.dtype) @ rows
        return (scaled * self._degree - product if self._laplacian else product) * self._size

    def _store(self, columns: Ints) -> None:
        new = columns[~self._known[columns]]
        self._known[new] = True
        check_size("The kernel", self._known.sum(), len(self._size), "Raise l1_ratio or lambda.")
        for begin in range(0, len(new), _ROWS_AT_ONCE):
            some = new[begin : begin + _ROWS_AT_ONCE]
            rows = self._rows(some, slice(None))
            if self._laplacian:
                self._degree[some] = rows.sum(axis=1, dtype=float)
            self._stored.append((some, rows))

    def _rows(self, rows: Ints, columns: Any) -> Any:
        """Part of K: ``exp(-(1 - correlation) / sigma^2)``, or the user's own."""
        if isinstance(self._kernel, np.ndarray):
            block = self._kernel[rows][:, columns]
        else:
            block = self._correlations(rows, columns)
            block -= 1
            block *= self._kernel**-2
            np.exp(block, out=block)
        if (self._root != 1).any():
            block *= np.outer(self._root[rows], self._root[columns])
        return block

    def _correlations(self, rows: Ints, columns: Any) -> Any:
        X, scale = self._X, self._covariates.scale
        right = X if isinstance(columns, slice) else X[:, columns]
        parts, step = [], max(2**21 // X.shape[0], 1)
        for begin in range(0, len(rows), step):
            some = rows[begin : begin + step]
            left = dense(X[:, some])
            for _ in range(2):  # centring twice leaves no trace of a large mean
                left = left - (self._shares @ left).astype(X.dtype)
            left *= np.outer(self._shares, 1 / scale[some])
            parts.append(transposed_times(right, left.T))
        block = parts[0] if len(parts) == 1 else np.vstack([np.empty((0, right.shape[1])), *parts])
        block *= (1 / scale[columns]).astype(block.dtype)
        own = rows if isinstance(columns, slice) else np.arange(len(rows))
        block[np.arange(len(rows)), own] = 1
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
