"""The pool's design with standardised columns, never held whole: it may be sparse or on disk."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import sparse

from arcsurv.arrays import Floats, Ints, Matrix, dense

CHUNK_CELLS = 2**17  # a megabyte, which stays in the processor's cache
WIDEST = 200  # the most columns on which a covariance or an information matrix is formed


def spans(total: int, step: int) -> Iterator[slice]:
    """Consecutive slices of at most `step` (and at least 1) that cover `total`."""
    step = max(step, 1)
    return (slice(first, first + step) for first in range(0, total, step))


def add_by_stratum(sums: Floats, values: Floats, weights: Floats, strata: Ints) -> None:
    """Add each row of `values`, times its weight, to its stratum's row of `sums`."""
    present, codes = np.unique(strata, return_inverse=True)
    sums[present] += sparse.csc_array((weights, codes, np.arange(len(codes) + 1))) @ values


class Standardised:
    """Z = (X - centre) / sd, on some `rows` and `columns` of X. A constant column is all zeros."""

    def __init__(self, X: Matrix, rows: Ints | None = None, columns: Ints | None = None) -> None:
        self.is_sparse = sparse.issparse(X)
        if self.is_sparse:
            X = sparse.csr_array(X)
            X = X if rows is None else X[rows]
            X, rows, columns = X if columns is None else X[:, columns], None, None
        self._X, self._rows, self._columns = X, rows, columns
        self.n_rows = X.shape[0] if rows is None else len(rows)
        self.n_columns = X.shape[1] if columns is None else len(columns)

    def raw(self, rows: Ints | slice = slice(None)) -> Matrix:
        """Some rows of X itself."""
        rows = rows if self._rows is None else self._rows[rows]
        if self._columns is None:
            return self._X[rows]
        if isinstance(rows, slice):
            return self._X[rows, self._columns]
        return self._X[np.ix_(rows, self._columns)]

    def subset(self, columns: Ints) -> "Standardised":
        """The same rows, on some of the columns (in increasing order)."""
        if len(columns) == self.n_columns:
            return self
        kept = columns if self._columns is None else self._columns[columns]
        part = Standardised(self._X, self._rows, kept)
        part._moments = self.centre[columns], self.sd[columns]
        return part

    def largest(self, size: Floats, count: int = WIDEST) -> "Standardised":
        """The `count` columns, `WIDEST` at most, whose `size` is largest in magnitude."""
        return self.subset(np.sort(np.argsort(-np.abs(size), kind="stable")[: min(count, WIDEST)]))

    @property
    def centre(self) -> Floats:
        """The mean of each column of X."""
        return self._moments[0]

    @property
    def sd(self) -> Floats:
        """The standard deviation of each column of X."""
        return self._moments[1]

    def dense(self, rows: Ints | slice = slice(None)) -> Floats:
        """Some rows of Z."""
        raw = self.raw(rows)
        Z = np.subtract(dense(raw), self.centre, order="C")
        Z *= self._inverse_sd
        return np.asarray(Z)

    def chunks(self) -> Iterator[tuple[slice, Floats]]:
        """All of Z, a few rows at a time."""
        return ((rows, self.dense(rows)) for rows in self._row_spans())

    def times(self, B: Floats, rows: Ints | None = None) -> Floats:
        """Z[rows] @ B, without forming Z."""
        scaled = (B.T * self._inverse_sd).T
        if rows is not None:
            return self.raw(rows) @ scaled - self.centre @ scaled
        parts = [self.raw(span) @ scaled for span in self._row_spans()]
        return np.concatenate(parts) - self.centre @ scaled

    def column_sums(self, weights: Floats, rows: Ints | slice) -> Floats:
        """weights @ Z[rows], without forming Z."""
        return (self.raw(rows).T @ weights - weights.sum() * self.centre) * self._inverse_sd

    @cached_property
    def squared_norms(self) -> Floats:
        """|z|^2 for each row."""
        if not self.is_sparse:
            return np.concatenate([np.einsum("ij,ij->i", Z, Z) for _, Z in self.chunks()])
        # A row of zeros lies at -centre / sd; each stored entry replaces one of those terms.
        X, zero = self._X, self.centre * self._inverse_sd
        stored = (X.data * self._inverse_sd[X.indices] - zero[X.indices]) ** 2
        zero[np.bincount(X.indices, minlength=len(zero)) == self.n_rows] = 0  # never occurs
        change = sparse.csr_array((stored - zero[X.indices] ** 2, X.indices, X.indptr), X.shape)
        return np.maximum(zero @ zero + change.sum(axis=1), 0)

    @cached_property
    def covariance(self) -> Floats:
        """Z'Z / N, for a design of moderate width."""
        return np.asarray(sum(Z.T @ Z for _, Z in self.chunks())) / self.n_rows

    def _row_spans(self) -> Iterator[slice]:
        # Only narrow parts of a sparse design are ever made dense.
        width = min(self.n_columns, WIDEST) if self.is_sparse else self.n_columns
        return spans(self.n_rows, CHUNK_CELLS // max(width, 1))

    @cached_property
    def _inverse_sd(self) -> Floats:
        return np.divide(1, self.sd, out=np.zeros(self.n_columns), where=self.sd > 0)

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        # Sums are taken about the first row: exact for a constant, and safe under any shift.
        n, p = self.n_rows, self.n_columns
        if self.is_sparse:
            origin, column = self._X[:1].toarray()[0], self._X.indices
            stored, zeros = self._X.data - origin[column], n - np.bincount(column, minlength=p)
            total = np.bincount(column, stored, p) - zeros * origin
            squares = np.bincount(column, stored**2, p) + zeros * origin**2
        else:
            origin, total, squares = self.raw(slice(1))[0], np.zeros(p), np.zeros(p)
            for rows in self._row_spans():
                shifted = self.raw(rows) - origin
                total += np.ones(len(shifted)) @ shifted
                squares += np.einsum("ij,ij->j", shifted, shifted)
        return np.asarray(origin + total / n), np.sqrt(
            np.maximum(squares / n - (total / n) ** 2, 0)
        )
