"""The design as the solver reads it: standardised implicitly, so neither copied nor made dense."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints, Matrix, dense
from arcsurv.cox.products import entries
from arcsurv.jit import kernel
from arcsurv.lanes import LANES

_FARTHEST_MEAN = 1e4  # in standard deviations; implicit centring loses that many digits
_WIDEST_SCALE = 1e9  # squares and their sums stay well inside single precision
_ROUNDING = 1e-15
_WORTH_SINGLE_PRECISION = 200_000
_SMALL_ENOUGH_FOR_DENSE = 2**20


@dataclass(frozen=True)
class Covariates:
    """Columns with their weighted means and standard deviations (1 for a constant column).

    A coefficient of `X` is `unit` times the coefficient of the user's own column.
    """

    X: Matrix
    mean: Floats
    scale: Floats
    constant: Bools
    unit: Floats
    lanes: int  # how many linear predictors take little memory beside the whole design
    _single: list[Matrix] = field(default_factory=list)  # made once, for the folds too

    @classmethod
    def of(cls, X: Matrix, weights: Floats) -> "Covariates":
        """Measure `X`. Only columns of extreme size or offset force a rescaled copy."""
        with np.errstate(all="ignore"):
            mean, sd = moments(X, weights)
            ordinary = (abs(mean) <= _FARTHEST_MEAN * sd) & (sd > 1 / _WIDEST_SCALE)
        odd = np.flatnonzero(~ordinary | (sd > _WIDEST_SCALE))
        unit = np.ones(len(mean))
        if len(odd):
            low, high = (_flat(extreme(axis=0)) for extreme in (X[:, odd].min, X[:, odd].max))
            varies = high - low > _ROUNDING * np.maximum(abs(low), abs(high))
            if varies.any():
                shift = np.zeros(len(mean))
                shift[odd] = np.clip(0, low, high)
                unit[odd[varies]] = np.exp2(np.floor(np.log2((high - low)[varies])))
                X = _rescaled(X, shift, unit)
                mean, sd = moments(X, weights)
            sd[odd[~varies]] = 0
        lanes = max(X.size // 6, 2**17) // X.shape[0]
        lanes = lanes // LANES * LANES or (4 if isinstance(X, np.ndarray) else LANES)
        return cls(X, mean, np.where(sd > 0, sd, 1), sd == 0, unit, lanes)

    def reweighted(self, weights: Floats) -> "Covariates":
        """The same columns, measured under other weights, such as a fold's."""
        mean, sd = moments(self.X, weights)
        constant = self.constant | (sd <= _ROUNDING * abs(mean))
        return replace(self, mean=mean, scale=np.where(constant, 1, sd), constant=constant)

    def take(self, columns: Ints) -> "Covariates":
        """A compact copy of some columns."""
        X = self.X
        if isinstance(X, np.ndarray):
            part = X.take(columns, axis=1) if X.flags.c_contiguous else X[:, columns]
        else:
            part = X[:, columns].toarray() if self.is_better_dense(len(columns)) else X[:, columns]
        mean, scale, unit = self.mean[columns], self.scale[columns], self.unit[columns]
        return Covariates(part, mean, scale, self.constant[columns], unit, self.lanes)

    def is_better_dense(self, n_columns: int) -> bool:
        """Whether so many sparse columns are few enough to work on in a dense copy."""
        small = self.X.shape[0] * n_columns <= _SMALL_ENOUGH_FOR_DENSE
        return small and not isinstance(self.X, np.ndarray)

    @property
    def is_dense(self) -> bool:
        """Whether the columns are an array."""
        return isinstance(self.X, np.ndarray)

    @property
    def is_large(self) -> bool:
        """Whether a copy in single precision is worth making."""
        return self.X.size > _WORTH_SINGLE_PRECISION

    def single(self) -> Matrix:
        """The centred columns in single precision, which are read twice as fast."""
        if not self._single and not isinstance(self.X, np.ndarray):
            X = self.X
            self._single.append(type(X)((X.data.astype(np.float32), X.indices, X.indptr), X.shape))
        if not self._single:
            copy = np.empty_like(self.X, np.float32, subok=False)
            self._single.append(np.subtract(self.X, self.mean, out=copy, casting="same_kind"))
        return self._single[0]


def _flat(extremes: Any) -> Floats:
    return np.ravel(dense(extremes))


def _rescaled(X: Matrix, shift: Floats, unit: Floats) -> Matrix:
    if isinstance(X, np.ndarray):
        X = X - shift
        X /= unit
        return X
    X, counts = X.copy(), np.diff(X.indptr)  # a column that holds a zero has no shift
    X.data = (X.data - shift.repeat(counts)) / unit.repeat(counts)
    return X


def moments(X: Matrix, weights: Floats) -> tuple[Floats, Floats]:
    """Means and standard deviations in one pass, measured from a row so that nothing cancels."""
    shares, row = weights / weights.sum(), weights.argmax()
    sums = np.zeros((2, X.shape[1]))
    if isinstance(X, np.ndarray):
        origin = np.array(X[row], float)
        table = np.asarray(X.T if X.flags.f_contiguous else X).view()
        table.flags.writeable = False  # one compiled form serves writable and read-only arrays
        (_sum_by_column if X.flags.f_contiguous else _sum_by_row)(table, origin, shares, sums)
    else:
        origin, full = np.zeros(X.shape[1]), np.flatnonzero(np.diff(X.indptr) == X.shape[0])
        origin[full] = _flat(X[:, full][[row]])
        _sum_by_entry(*entries(X), origin, shares, sums)
    return origin + sums[0], np.sqrt(np.maximum(sums[1] - sums[0] ** 2, 0))


@kernel
def _sum_by_row(rows: Floats, origin: Floats, shares: Floats, sums: Floats) -> None:
    first, second = sums[0], sums[1]
    for i in range(len(rows)):
        row, share = rows[i], shares[i]
        for j in range(len(row)):
            deviation = row[j] - origin[j]
            first[j] += share * deviation
            second[j] += share * deviation * deviation


@kernel
def _sum_by_column(columns: Floats, origin: Floats, shares: Floats, sums: Floats) -> None:
    for j in range(len(columns)):
        column, first, second = columns[j], 0.0, 0.0
        for i in range(len(column)):
            deviation = column[i] - origin[j]
            first += shares[i] * deviation
            second += shares[i] * deviation * deviation
        sums[0, j], sums[1, j] = first, second


@kernel
def _sum_by_entry(
    starts: Any, rows: Any, values: Any, origin: Floats, shares: Floats, sums: Floats
) -> None:
    for j in range(len(origin)):
        first, second = 0.0, 0.0
        for at in range(starts[j], starts[j + 1]):
            deviation = values[at] - origin[j]
            first += shares[rows[at]] * deviation
            second += shares[rows[at]] * deviation * deviation
        sums[0, j], sums[1, j] = first, second
