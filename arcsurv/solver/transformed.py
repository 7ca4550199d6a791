"""A design matrix in the coordinates that a penalty chooses."""

import numpy as np
from scipy import sparse

from arcsurv.arrays import Floats, Ints, Matrix, Reals
from arcsurv.linalg.design import Curvature, DesignMatrix
from arcsurv.linalg.remote import RemoteMatrix
from arcsurv.linalg.sparse import sparse_product
from arcsurv.solver.loss import Loss
from arcsurv.solver.penalty import Penalty, Target


class Transformed:
    """``X @ basis``, which is never formed."""

    prefers_float32 = False

    def __init__(self, X: DesignMatrix, basis: sparse.csc_array, scale: Floats) -> None:
        self._X, self.basis, self.scale = X, basis, scale
        self.shape, self.size = (X.shape[0], basis.shape[1]), X.size
        self.remote = None if X.remote is None else _RemoteTransformed(X.remote, basis)
        self.mean = sparse_product(X.mean[None], basis, transposed=False)[0]
        self.unit, varying = np.ones(len(scale)), abs(basis.data) * ~X.constant[basis.indices]
        self.constant = np.diff(np.append(0, varying > 0).cumsum()[basis.indptr]) == 0

    @classmethod
    def for_penalty(cls, target: Target, penalty: Penalty) -> "Transformed":
        """The target's columns in the penalty's own basis, or else standardised."""
        X, basis, scale = target.covariates, penalty.basis, penalty.scale
        if basis is None:
            basis = sparse.csc_array(sparse.diags(~X.constant / target.size))
            scale = np.where(X.constant, 1, X.scale / target.size)
        return cls(X, basis, np.ones(basis.shape[1]) if scale is None else scale)

    def times(self, betas: Floats, float32: bool = False) -> Reals:
        """A linear predictor for each row of `betas`."""
        return self._X.times(sparse_product(betas, self.basis, transposed=True), float32)

    def transposed_times(self, vectors: Reals, float32: bool = False) -> Reals:
        """``vectors @ X @ basis``."""
        products = self._X.transposed_times(vectors, float32)
        return sparse_product(products, self.basis, transposed=False)

    def hessian(
        self, curvature: Curvature, columns: Ints | None = None, float32: bool = False
    ) -> Floats:
        """The Hessian by some coefficients."""
        basis = self.basis if columns is None else self.basis[:, columns]
        hessian = self._X.hessian(curvature, None, float32)
        return basis.T @ sparse_product(hessian, basis, transposed=False)

    def take(self, columns: Ints) -> "Transformed":
        """Some of the columns."""
        basis = self.basis[:, columns]
        used = np.unique(basis.indices).astype(np.int64)
        return Transformed(self._X.take(used), basis[used], self.scale[columns])

    def variances(self, weights: Floats) -> Floats:
        """The columns' variances under other weights."""
        return self.gram(weights / weights.sum()).diagonal()

    def gram(self, weights: Floats) -> Floats:
        """The weighted cross-products of the centred columns."""
        return self.basis.T @ self._X.gram(weights) @ self.basis

    def to_memory(self) -> Matrix:
        """The whole product."""
        X = self._X.to_memory()
        return X @ self.basis if sparse.issparse(X) else sparse_product(X, self.basis, False)

    def reweighted(self, weights: Floats) -> "Transformed":
        """The same coordinates, centred under other weights."""
        return Transformed(self._X.reweighted(weights), self.basis, self.scale)


class _RemoteTransformed(RemoteMatrix):
    """The workers of X, asked in the coordinates of a basis."""

    def __init__(self, X: RemoteMatrix, basis: sparse.csc_array) -> None:
        self._X, self._basis, self.vectors_at_once = X, basis, X.vectors_at_once

    def gradients(self, loss: Loss, offset: Floats, betas: Floats) -> tuple[Floats, Floats]:
        logliks, gradients = self._X.gradients(loss, offset, betas @ self._basis.T)
        return logliks, np.ascontiguousarray(gradients @ self._basis)
