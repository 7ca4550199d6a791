"""A design matrix in the coordinates that a penalty chooses."""

import numpy as np
from scipy import sparse

from arcsurv.arrays import Floats, Ints, Matrix
from arcsurv.linalg.design import Curvature, DesignMatrix
from arcsurv.linalg.in_memory import InMemoryMatrix


class Transformed:
    """``X @ basis``, of which only the working set is ever formed."""

    def __init__(self, X: DesignMatrix, basis: sparse.csc_array, scale: Floats) -> None:
        self._X, self.basis, self.scale = X, basis, scale
        self.shape = (X.shape[0], basis.shape[1])
        self.size = X.size
        self.mean, self.unit = basis.T @ X.mean, np.ones(len(scale))
        self.constant = abs(basis).T @ ~X.constant == 0
        self._taken: InMemoryMatrix | None = None
        self._columns = np.empty(0, np.int64)

    def times(self, betas: Floats) -> Floats:
        """A linear predictor for each row of `betas`."""
        return self._X.times(np.ascontiguousarray((self.basis @ betas.T).T))

    def transposed_times(self, vectors: Floats) -> Floats:
        """``vectors @ X @ basis``."""
        return np.ascontiguousarray((self.basis.T @ self._X.transposed_times(vectors).T).T)

    def gram(self, weights: Floats) -> Floats:
        """The weighted cross-products of the centred columns."""
        return self.basis.T @ self._X.gram(weights) @ self.basis

    def hessian(self, curvature: Curvature) -> Floats:
        """The Hessian by the coefficients."""
        return self.basis.T @ self._X.hessian(curvature) @ self.basis

    def to_memory(self) -> Matrix:
        """The whole product."""
        return self.take(np.arange(self.shape[1])).X

    def take(self, columns: Ints) -> InMemoryMatrix:
        """Some of the columns."""
        if self._taken is None or not np.array_equal(columns, self._columns):
            basis = self.basis[:, columns]
            used = np.unique(basis.indices).astype(np.int64)
            X = (basis[used].T @ self._X.take(used).to_memory().T).T
            X = X if isinstance(X, np.ndarray) else X.tocsc()
            mean, scale, unit = self.mean[columns], self.scale[columns], self.unit[columns]
            self._taken = InMemoryMatrix(X, mean, scale, self.constant[columns], unit)
            self._columns = columns
        return self._taken

    def reweighted(self, weights: Floats) -> "Transformed":
        """The same coordinates, centred under other weights."""
        return Transformed(self._X.reweighted(weights), self.basis, self.scale)
