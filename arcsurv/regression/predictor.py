"""Results whose score is x'beta + offset."""

from functools import cached_property

import numpy as np
from scipy import sparse

from arcsurv.arrays import Floats, Ints, Matrix, Reals, read_only
from arcsurv.base import ModelT, Results
from arcsurv.compiled.jit import compiled
from arcsurv.frame import Frame
from arcsurv.linalg.chunks import IN_MEMORY, chunks
from arcsurv.linalg.products import column_sums
from arcsurv.linalg.remote import RemoteArray
from arcsurv.marginal.influence import MeanInfluence, ParameterInfluence


class LinearPredictor(Results[ModelT]):
    """The linear predictor of any rows.

    Attributes
    ----------
    beta : ndarray
        A coefficient for each column of the design, on the data's scale.
    """

    beta: Floats

    @cached_property
    def nobs(self) -> int:
        """The number of rows used."""
        return len(self.model.frame)

    @cached_property
    def n_events(self) -> int:
        """The number of events, unweighted."""
        return int(self.model.frame.y.event.sum())

    @cached_property
    def center(self) -> Floats:
        """The mean row."""
        frame = self.model.frame.verified()
        return column_sums(frame.X, frame.weights) / frame.weights.sum()

    @cached_property
    def mean_offset(self) -> float:
        """The offset of the mean row."""
        return float(np.average(self.model.frame.offset, weights=self.model.frame.weights))

    def eta_of(self, frame: Frame) -> Floats:
        """The linear predictor of any rows, less that of the mean row."""
        shift = frame.offset - self.mean_offset
        return product(frame.verified().X, self.beta, self.center) + shift

    def risk_of(self, frame: Frame) -> Floats:
        """x'beta + offset."""
        return product(frame.verified().X, self.beta, np.zeros(len(self.beta))) + frame.offset

    def mean_influence(self, frame: Frame, shares: Floats) -> MeanInfluence:
        """How the fit's errors move the mean of these rows' curves."""
        return ParameterInfluence(self.curves_of(frame), shares)


def product(X: Matrix, beta: Floats, origin: Floats, columns: Ints | None = None) -> Floats:
    """(X - origin) beta, on all columns or some. Unlike BLAS, it gives equal rows equal answers."""
    columns = np.flatnonzero(beta) if columns is None else columns[beta[columns] != 0]
    used = slice(None) if len(columns) == len(beta) else columns
    beta, origin = beta[used], origin[used]
    if isinstance(X, RemoteArray):
        return X[:, used].row_products(beta[None], origin)[0]
    if sparse.issparse(X):
        return (X if len(beta) == X.shape[1] else X[:, used]) @ beta - origin @ beta
    table, values = read_only(X), np.zeros(len(X))
    terms = np.array(columns, np.int64), np.array(origin, float), np.array(beta, float)
    for rows in chunks(len(X), len(beta), IN_MEMORY):
        _add_terms(table, rows.start, *terms, values[rows])
    return values


@compiled
def _add_terms(
    X: Reals, first: int, columns: Ints, origin: Floats, beta: Floats, values: Floats
) -> None:
    """Add to the `values` of the rows from `first` on, column by column in any layout."""
    height = 2048 if X.strides[0] < X.strides[1] else 32  # what stays in the cache
    for top in range(0, len(values), height):
        sums = values[top : top + height]
        for k in range(len(columns)):
            column, centre, factor = X[first + top :, columns[k]], origin[k], beta[k]
            for i in range(len(sums)):
                sums[i] += (column[i] - centre) * factor
