"""The design as the solver reads it: standardised implicitly, so neither copied nor made dense."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints, Matrix, dense
from arcsurv.linalg.chunks import IN_MEMORY, chunks
from arcsurv.linalg.design import Curvature
from arcsurv.linalg.moments import moments
from arcsurv.linalg.products import times, transposed_times

_FARTHEST_MEAN = 1e4  # in standard deviations; implicit centring loses that many digits
_FARTHEST_UNCENTRED = 3  # and the same in single precision, which has none to spare
_WIDEST_SCALE = 1e9  # squares and their sums stay well inside single precision
_ROUNDING = 1e-15
_WORTH_SINGLE_PRECISION = 200_000
_SMALL_ENOUGH_FOR_DENSE = 2**20
_WORTH_A_COPY = 1 / 8  # of the columns; to copy more, every line of memory is read anyway


@dataclass(eq=False)
class InMemoryMatrix:
    """Columns with their weighted means and standard deviations (1 for a constant column).

    A coefficient of `X` is `unit` times the coefficient of the user's own column.
    """

    _source: Matrix
    mean: Floats
    scale: Floats
    constant: Bools
    unit: Floats
    _origin: "InMemoryMatrix | None" = None  # whose copy in single precision these share
    _columns: Ints | None = None  # those of the source, if not all

    @classmethod
    def of(cls, X: Matrix, weights: Floats) -> "InMemoryMatrix":
        """Measure `X`. Only columns of extreme size or offset force a rescaled copy."""
        with np.errstate(all="ignore"):
            mean, sd = moments(X, weights)
            ordinary = (abs(mean) <= _FARTHEST_MEAN * sd) & (sd > 1 / _WIDEST_SCALE)
        odd = np.flatnonzero(~ordinary | (sd > _WIDEST_SCALE))
        unit = np.ones(len(mean))
        if len(odd):
            low, high = (dense(end(axis=0)).ravel() for end in (X[:, odd].min, X[:, odd].max))
            varies = high - low > _ROUNDING * np.maximum(abs(low), abs(high))
            if varies.any():
                shift = np.zeros(len(mean))
                shift[odd] = np.clip(0, low, high)
                unit[odd[varies]] = np.exp2(np.floor(np.log2((high - low)[varies])))
                X = _rescaled(X, shift, unit)
                mean, sd = moments(X, weights)
            sd[odd[~varies]] = 0
        return cls(X, mean, np.where(sd > 0, sd, 1), sd == 0, unit)

    def reweighted(self, weights: Floats) -> "InMemoryMatrix":
        """The same columns, measured under other weights, such as a fold's."""
        mean, sd = moments(self.X, weights)
        constant = self.constant | (sd <= _ROUNDING * abs(mean))
        scale = np.where(constant, 1, sd)
        # Without a wild value, a column may lie too far from the centre of the shared copy.
        near = (abs(mean - self.mean) <= _FARTHEST_UNCENTRED * scale)[~constant].all()
        origin = self if near else None
        return replace(self, mean=mean, scale=scale, constant=constant, _origin=origin)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return self._source.shape[0], len(self.mean)

    @property
    def size(self) -> int:
        """How many numbers are stored."""
        return self._source.size

    def to_memory(self) -> Matrix:
        """The matrix itself."""
        return self.X

    def hessian(self, curvature: Curvature) -> Floats:
        """The Hessian by the coefficients."""
        return curvature.information(self.X, centre=self.mean)

    def gram(self, weights: Floats) -> Floats:
        """``(X - mean).T @ diag(weights) @ (X - mean)``, for weights of at least 0."""
        X, gram = self.X, np.zeros((len(self.mean),) * 2)
        if not self.is_dense:
            sums = weights @ X - weights.sum() * self.mean / 2
            gram = dense(X.T @ (X * weights[:, None]))
            return gram - np.outer(sums, self.mean) - np.outer(self.mean, sums)
        for rows in chunks(len(X), len(self.mean), IN_MEMORY):
            part = (X[rows] - self.mean) * np.sqrt(weights[rows, None])
            gram += part.T @ part
        return gram

    @cached_property
    def X(self) -> Matrix:
        """The columns in double precision."""
        return self._source if self._columns is None else columns_of(self._source, self._columns)

    def take(self, columns: Ints) -> "InMemoryMatrix":
        """A compact copy of some columns."""
        part = columns_of(self.X, columns)
        return self._on(columns, dense(part) if self.is_better_dense(len(columns)) else part)

    def select(self, columns: Ints) -> "InMemoryMatrix":
        """As `take`, but many columns are copied in single precision only, until `X` is read."""
        few = len(columns) <= _WORTH_A_COPY * len(self.mean) or self.is_better_dense(len(columns))
        if few or not self.is_large:
            return self.take(columns)
        return replace(self._on(columns, self.X), _origin=self, _columns=columns)

    def _on(self, columns: Ints, source: Matrix) -> "InMemoryMatrix":
        mean, scale, unit = self.mean[columns], self.scale[columns], self.unit[columns]
        return InMemoryMatrix(source, mean, scale, self.constant[columns], unit)

    def times(self, betas: Floats) -> Floats:
        """``betas @ X.T``, without making `X`."""
        if self._columns is None:
            return times(self._source, betas)
        spread = np.zeros((len(betas), self._source.shape[1]))
        spread[:, self._columns] = betas
        return times(self._source, spread)

    def transposed_times(self, slopes: Floats) -> Floats:
        """``slopes @ X``, without making `X`."""
        products = transposed_times(self._source, slopes)
        return products if self._columns is None else products.take(self._columns, axis=1)

    def is_better_dense(self, n_columns: int) -> bool:
        """Whether so many sparse columns are few enough to work on in a dense copy."""
        X = self._source
        return not self.is_dense and X.shape[0] * n_columns <= max(_SMALL_ENOUGH_FOR_DENSE, X.nnz)

    @property
    def is_dense(self) -> bool:
        """Whether the columns are an array."""
        return isinstance(self._source, np.ndarray)

    @property
    def is_selection(self) -> bool:
        """Whether a product in double precision reads other columns besides these."""
        return self._columns is not None

    @property
    def is_large(self) -> bool:
        """Whether a copy in single precision is worth making."""
        return self._source.size > _WORTH_SINGLE_PRECISION and self.single.dtype != float

    @property
    def rough(self) -> Matrix:
        """The copy that is quickest to read, for a product that need not be exact or centred."""
        return self.single if self.is_large else self.X

    @cached_property
    def single(self) -> Matrix:
        """The centred columns in single precision, which are read twice as fast.

        A sparse column is centred only if it is full. If others need it, precision stays double.
        """
        if self._origin is not None:
            whole = self._origin.single
            return whole if self._columns is None else columns_of(whole, self._columns)
        if not self.is_dense:
            return _sparse_single(self.X, self.mean, self.scale)
        copy = np.empty_like(self.X, np.float32, subok=False)
        return np.subtract(self.X, self.mean, out=copy, casting="same_kind")


def _sparse_single(X: Matrix, mean: Floats, scale: Floats) -> Matrix:
    full = np.diff(X.indptr) == X.shape[0]
    if (abs(mean) > _FARTHEST_UNCENTRED * scale)[~full].any():
        return X
    values = X.data.astype(np.float32)
    for j in np.flatnonzero(full):
        column = slice(X.indptr[j], X.indptr[j + 1])
        values[column] = X.data[column] - mean[j]
    return type(X)((values, X.indices, X.indptr), X.shape)


def columns_of(X: Matrix, columns: Ints) -> Matrix:
    """A copy of some columns, laid out as `X` is."""
    by_row = isinstance(X, np.ndarray) and X.flags.c_contiguous
    return X.take(columns, axis=1) if by_row else X[:, columns]


def _rescaled(X: Matrix, shift: Floats, unit: Floats) -> Matrix:
    if isinstance(X, np.ndarray):
        X = X - shift
        X /= unit
        return X
    X, counts = X.copy(), np.diff(X.indptr)  # a column that holds a zero has no shift
    X.data = (X.data - shift.repeat(counts)) / unit.repeat(counts)
    return X
