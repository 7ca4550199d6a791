"""The design matrix of an array, a memory map or a sparse matrix."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from arcsurv.arrays import Bools, Floats, Ints, Matrix, Reals, dense
from arcsurv.compiled.lanes import LANES
from arcsurv.linalg.chunks import IN_CACHE, chunks
from arcsurv.linalg.design import Answer, Curvature
from arcsurv.linalg.extremes import extremes
from arcsurv.linalg.moments import moments, squared_row_norms, three_moments
from arcsurv.linalg.products import columns_of, times, transposed_times
from arcsurv.linalg.scaling import float32_copy, is_nearly_centred, is_ordinary, rescaled
from arcsurv.linalg.transpose import centred

_WORTH_FLOAT32 = 20_000  # numbers; with fewer, Python takes longer than the products
FEW_COLUMNS = 1 / 8  # a copy of a larger share reads every line of memory anyway
_ALL = slice(None)


@dataclass(eq=False)
class InMemoryMatrix:
    """A `DesignMatrix` that is standardised implicitly, so neither copied whole nor made dense.

    Z stands for the standardised matrix, in which a constant column is all zeros. A source of
    integers or of float32 is converted a tile at a time.
    """

    source: Matrix
    mean: Floats
    scale: Floats
    constant: Bools
    unit: Floats
    _rows: Ints | None = None  # those of the source, if not all
    _columns: Ints | None = None
    _shared: tuple["InMemoryMatrix", Ints | None] | None = None  # whose float32 copy holds these

    remote = None

    @classmethod
    def of(cls, X: Matrix, weights: Floats) -> "InMemoryMatrix":
        """Measure `X`. Only float64 columns of extreme size or offset force a rescaled copy."""
        X, mean, sd, unit = rescaled(X, weights)
        return cls(X, mean, np.where(sd > 0, sd, 1), sd == 0, unit)

    @classmethod
    def of_rows(cls, X: Matrix, rows: Ints | None = None) -> "InMemoryMatrix":
        """Some rows of `X` with equal weights, to be read by rows. They are never rescaled."""
        counts = np.ones(X.shape[0]) if rows is None else np.bincount(rows, minlength=X.shape[0])
        mean, sd = moments(X, counts.astype(float))
        return cls(X, mean, np.where(sd > 0, sd, 1), sd == 0, np.ones(len(sd)), rows)

    def reweighted(self, weights: Floats) -> "InMemoryMatrix":
        """The same columns, measured under other weights, such as a fold's."""
        mean, sd = moments(self.X, weights)
        constant = self.constant | (sd <= 4 * np.spacing(abs(mean)))
        scale = np.where(constant, 1, sd)
        # Once a wild value is left out, a column may lie far from the centre of the shared copy.
        near = is_nearly_centred(mean - self.mean, scale)[~constant].all()
        shared = (self, None) if near else None
        return replace(self, mean=mean, scale=scale, constant=constant, _shared=shared)

    def take(self, columns: Ints) -> "InMemoryMatrix":
        """Some of the columns. They are copied when first read, in the precision asked for."""
        if len(columns) == len(self.mean) and (columns == np.arange(len(columns))).all():
            return self
        copied = "X" in vars(self)  # then the columns are nearer at hand than in the source
        return InMemoryMatrix(
            self.X if copied else self.source,
            self.mean[columns],
            self.scale[columns],
            self.constant[columns],
            self.unit[columns],
            None if copied else self._rows,
            columns if copied or self._columns is None else self._columns[columns],
            (self, columns),
        )

    def densified(self) -> "InMemoryMatrix":
        """The same matrix, with its zeros written out."""
        if not self.is_sparse:
            return self
        return InMemoryMatrix(dense(self.X), self.mean, self.scale, self.constant, self.unit)

    @cached_property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return self.source.shape[0] if self._rows is None else len(self._rows), len(self.mean)

    @cached_property
    def size(self) -> int:
        """How many numbers are stored."""
        if self.is_sparse:
            return int(np.diff(self.source.indptr)[self._selected].sum())
        return self.shape[0] * self.shape[1]

    @property
    def is_sparse(self) -> bool:
        """Whether the zeros are left out."""
        return not isinstance(self.source, np.ndarray)

    @cached_property
    def X(self) -> Matrix:
        """These rows and columns of the source. If they are few, they become float64."""
        X = self.source if self._columns is None else columns_of(self.source, self._columns)
        X = X if self._rows is None else X[self._rows]
        few = X.size <= max(IN_CACHE, FEW_COLUMNS**2 * self.source.size)
        return X.astype(float, copy=False) if few else X

    def to_memory(self) -> Matrix:
        """The matrix in double precision."""
        return self.X.astype(float, copy=False)

    @cached_property
    def prefers_float32(self) -> bool:
        """Whether the matrix is large, and its columns can be read in single precision."""
        if self.size <= _WORTH_FLOAT32:
            return False
        if self._is_narrow:  # it is read as it is
            usable = is_ordinary(self.mean, self.scale) & is_nearly_centred(self.mean, self.scale)
            return bool(usable.all())
        return self.float32.dtype != float

    @cached_property
    def float32(self) -> Matrix:
        """A centred copy in single precision, which is read twice as fast; or a narrower source."""
        if self._shared is not None and self.source.dtype == float:
            whole, columns = self._shared
            return whole.float32 if columns is None else columns_of(whole.float32, columns)
        return self.X if self._is_narrow else float32_copy(self.X, self.mean, self.scale)

    def times(self, betas: Floats, float32: bool = False) -> Reals:
        """``betas @ X.T``."""
        return times(self.float32 if float32 else self.X, betas, self._precision(float32))

    def transposed_times(self, vectors: Reals, float32: bool = False) -> Reals:
        """``vectors @ X``."""
        return transposed_times(
            self.float32 if float32 else self.X, vectors, self._precision(float32)
        )

    def variances(self, weights: Floats) -> Floats:
        """The columns' variances under other weights."""
        return moments(self.float32, weights)[1] ** 2

    def three_moments(self, weights: Floats, vector: Floats) -> Floats:
        """As the function of that name, to a few digits. The means are those of `float32`."""
        if self.is_sparse or (self.prefers_float32 and not self._is_narrow):
            return three_moments(self.float32, weights, vector)
        sums = np.empty((4, self.shape[1]))
        for some in chunks(self.shape[1], self.shape[0], least=16):
            copy = centred(self.X[:, some], self.mean[some], np.float32, "F")
            sums[:, some] = three_moments(copy, weights, vector)
        return sums

    def gram(self, weights: Floats) -> Floats:
        """``(X - mean).T @ diag(weights) @ (X - mean)``, for weights of at least 0."""
        if self.is_sparse and is_nearly_centred(self.mean, self.scale).all():
            shifts = np.outer(weights @ self.X - weights.sum() * self.mean / 2, self.mean)
            return dense(self.X.T @ (self.X * weights[:, None])) - shifts - shifts.T
        gram = np.zeros((self.shape[1], self.shape[1]))
        for rows in chunks(*self.shape, least=self.shape[1]):
            part = (dense(self.raw(rows)) - self.mean) * np.sqrt(weights[rows, None])
            gram += part.T @ part
        return gram

    def hessian(
        self, curvature: Curvature, columns: Ints | None = None, float32: bool = False
    ) -> Floats:
        """``X.T @ curvature @ X`` on some rising `columns`, by default all."""
        centre: Reals = self.mean
        if from_copy := float32 and self.prefers_float32 and not self._is_narrow:
            centre = np.zeros(len(centre), np.float32)
        X = self.float32 if from_copy else self.X
        if columns is not None and len(columns) < len(centre):
            leading = len(columns) and columns[-1] < len(columns)  # these need no copy
            X, centre = X[:, : len(columns)] if leading else columns_of(X, columns), centre[columns]
        return curvature.information(X, centre=centre, float32=float32)

    def map_times(
        self, function: Callable[..., Answer], betas: Floats, *beside: Reals
    ) -> list[Answer]:
        """`function` of as many predictors at a time as take little memory beside the design."""
        at_once = max(self.source.size // 6, IN_CACHE) // self.shape[0] // LANES * LANES
        return [
            function(self.times(betas[some]), *(values[some] for values in beside))
            for some in chunks(len(betas), 1, at_once, least=LANES if self.is_sparse else 4)
        ]

    def rows_times(self, rows: Ints, betas: Floats) -> Floats:
        """``betas @ X[rows].T``. A sparse product sums each row in one order, so ties stay."""
        parts = chunks(len(rows), self.size // self.shape[0])
        return np.vstack([sparse.csr_array(self.X[rows[some]]) @ betas.T for some in parts]).T

    def deviations(self, weights: Floats) -> Floats:
        """The columns' standard deviations under other weights."""
        return moments(self.X, weights)[1]

    def extremes(self, weights: Floats) -> tuple[Floats, Floats]:
        """Each column's least and greatest value among the rows of positive weight."""
        return extremes(self.X, weights)

    def outside(self, rows: Ints, low: Floats, high: Floats) -> Bools:
        """Whether each entry of some `rows` is beyond its column's bounds."""
        values = dense(self.X[rows]) if self.is_sparse else self.X[rows]
        return (values < low) | (values > high)

    def raw(self, rows: Ints | slice = _ALL) -> Matrix:
        """Some rows of X. Nothing else of a memory map is read."""
        if self.is_sparse:
            return self._by_row[rows]
        rows = rows if self._rows is None else self._rows[rows]
        if self._columns is None or isinstance(rows, slice):
            return self.source[rows, self._selected]
        return self.source[np.ix_(rows, self._columns)]

    def standardised(self, rows: Ints | slice = _ALL) -> Floats:
        """Some rows of Z."""
        Z = np.subtract(dense(self.raw(rows)), self.mean, order="C")
        Z *= self.inverse_scale
        return np.asarray(Z)

    def column(self, j: int) -> Floats:
        """A column of Z."""
        return (dense(self.X[:, j : j + 1])[:, 0] - self.mean[j]) * self.inverse_scale[j]

    def chunks(self) -> Iterator[tuple[slice, Floats]]:
        """All of Z, a megabyte of rows at a time."""
        return ((rows, self.standardised(rows)) for rows in chunks(*self.shape))

    def combine(self, B: Floats, rows: Ints | None = None) -> Floats:
        """``Z[rows] @ B``, without forming Z."""
        scaled = (B.T * self.inverse_scale).T
        if rows is not None:
            return self.raw(rows) @ scaled - self.mean @ scaled
        if self._is_view:
            return (
                np.concatenate([self.raw(some) @ scaled for some in chunks(*self.shape)])
                - self.mean @ scaled
            )
        return self.times(np.atleast_2d(scaled.T)).T.reshape(-1, *B.shape[1:]) - self.mean @ scaled

    def correlate(self, weights: Floats, rows: Ints | None = None) -> Floats:
        """``weights @ Z[rows]``, without forming Z."""
        if rows is not None:
            sums = weights @ self.raw(rows)
        elif self._is_view:
            sums = sum(weights[some] @ self.raw(some) for some in chunks(*self.shape))
        else:
            sums = self.transposed_times(weights[None])[0]
        return (sums - weights.sum() * self.mean) * self.inverse_scale

    def on_data_scale(self, b: Floats) -> Floats:
        """From coefficients of Z to those of the user's own columns."""
        return b * self.inverse_scale / self.unit

    @cached_property
    def inverse_scale(self) -> Floats:
        """What standardises each centred column."""
        return ~self.constant / self.scale

    @cached_property
    def correlations(self) -> Floats:
        """``Z.T @ Z / N``, for a matrix of moderate width."""
        covariances = self.gram(np.full(self.shape[0], 1 / self.shape[0]))
        return self.inverse_scale[:, None] * covariances * self.inverse_scale

    @cached_property
    def squared_norms(self) -> Floats:
        """The squared length of each row of Z."""
        if self.is_sparse:
            return squared_row_norms(self._by_row, self.mean, self.inverse_scale)
        return np.concatenate([np.einsum("ij,ij->i", Z, Z) for _, Z in self.chunks()])

    @property
    def _selected(self) -> Ints | slice:
        return _ALL if self._columns is None else self._columns

    @property
    def _is_view(self) -> bool:
        """Whether `X` would be a copy of part of an array, which may be on disk."""
        return not self.is_sparse and (self._rows is not None or self._columns is not None)

    @cached_property
    def _by_row(self) -> sparse.csr_array:
        return sparse.csr_array(self.X)

    @cached_property
    def _is_narrow(self) -> bool:
        return self.source.dtype != float and self.X.dtype != float

    def _precision(self, float32: bool) -> type | None:
        if not self._is_narrow:
            return None
        return np.float32 if float32 and self.prefers_float32 else float
