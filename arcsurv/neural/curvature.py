"""A network's Hessian and its rows' scores, which the selection criteria need."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import lu_factor, lu_solve
from scipy.special import expit

from arcsurv.arrays import Floats, Ints
from arcsurv.linalg.chunks import IN_MEMORY, chunks
from arcsurv.linalg.square import cholesky, matmul
from arcsurv.neural.loss import Likelihood
from arcsurv.neural.network import ROWS_AT_ONCE, Network, count_weights
from arcsurv.parallel import interruptibly

_JITTER = 1e-14  # of the trace, which outweighs rounding in a singular sum of products


@dataclass(frozen=True, eq=False)
class Scores:
    """Each row's share of the gradient, in factors. Written out, it is many times the design."""

    by_unit: Floats  # by (w'x, u, v, c)
    inputs: Floats
    hidden: int

    def __getitem__(self, rows: Ints | slice) -> Floats:
        return _by_weights(self.by_unit[rows], self.inputs[rows], self.hidden)

    def root(self, to_subjects: sparse.csr_array) -> Floats:
        """An R of no more rows than columns, where R'R sums the subjects' outer products."""
        subjects, size = to_subjects.shape[0], count_weights(self.inputs.shape[1], self.hidden)
        if subjects <= size:
            return self._summed(to_subjects, size)
        products = np.zeros((size, size))
        for some in chunks(subjects, size, IN_MEMORY, least=size // 4):
            part = self._summed(to_subjects[some], size)
            products += matmul(part.T, part)
        products[np.diag_indices(size)] += _JITTER * products.trace()
        root = cholesky(products)
        return np.zeros((0, size)) if root is None else root  # None if every score is zero

    def _summed(self, to_subjects: sparse.csr_array, size: int) -> Floats:
        sums, rows = np.zeros((to_subjects.shape[0], size)), np.unique(to_subjects.indices)
        for some in chunks(len(rows), size, IN_MEMORY, least=len(sums)):
            sums += to_subjects[:, rows[some]] @ self[rows[some]]
        return sums


def hessian_and_scores(
    network: Network, likelihood: Likelihood, basis: Floats | None = None
) -> tuple[Floats, Scores]:
    """The exact Hessian of minus the log-likelihood, and each row's share of its gradient.

    Derivatives are first taken by (w'x, u, v, c) and summed over the intervals, so that the
    covariates enter once a row, not once a row and interval. With a `basis` of the inputs, each
    unit's w is taken in its coordinates.
    """
    H, z, inputs = (
        network.hidden,
        likelihood.z,
        likelihood.X if basis is None else likelihood.X @ basis,
    )
    columns = inputs.shape[1]
    size = count_weights(columns, H)
    upper, scores = np.zeros((size, size)), np.empty((len(inputs), 3 * H + 1))
    a, u, v = np.arange(3 * H).reshape(3, H)
    k, powers = np.arange(len(z))[:, None], z[:, None] ** [0, 1, 2]
    for rows in chunks(len(scores), 1, ROWS_AT_ONCE):
        X, units = inputs[rows], network.units(likelihood.X[rows], z)
        cells, hazard = likelihood.follow_up.take(rows).cells(k), expit(network.output(units)).T
        gradient, curvature = cells.gradient(hazard).T, cells.curvature(hazard).T
        rise = units * (1 - units)
        inner = network.v[:, None] * rise
        jacobian = np.concatenate([inner, inner * z, units, np.ones_like(units[:, :1])], axis=1)
        scores[rows] = np.einsum("ifk,ik->if", jacobian, gradient)

        M = (jacobian * curvature[:, None]) @ jacobian.swapaxes(1, 2)
        moments = gradient[:, :, None] * powers
        first, second = rise @ moments, (inner * (1 - 2 * units)) @ moments
        M[:, a, a] += second[..., 0]
        M[:, a, u] += second[..., 1]
        M[:, u, u] += second[..., 2]
        M[:, a, v] += first[..., 0]
        M[:, u, v] += first[..., 1]
        for h in range(H):
            own = slice(h * columns, (h + 1) * columns)
            upper[own, own.start :] += X.T @ _by_weights(M[:, h, h:], X, H - h)
        upper[H * columns :, H * columns :] += M[:, H:, H:].sum(axis=0)
    for row in range(size):
        upper[row + 1 :, row] = upper[row, row + 1 :]
    return upper, Scores(scores, inputs, H)


def complexity(hessian: Floats, scores: Floats, decays: Floats) -> tuple[float, float]:
    """log |det A|, and tr(inverse(A) B), the effective number of weights.

    A is the penalised loss's Hessian, in units that make the decay's share the identity, and B is
    the sum of the outer products of the rows of `scores`.
    """
    return interruptibly(_complexity, hessian, scores, decays)


def _complexity(A: Floats, scores: Floats, decays: Floats) -> tuple[float, float]:
    size, unit = len(decays), np.sqrt(2 * decays)
    scores = scores / unit
    A = A / unit
    A /= unit[:, None]
    A[np.diag_indices(size)] += 1
    lu, pivots = factors = lu_factor(A)
    effective = np.vdot(scores.T, lu_solve(factors, scores.T))
    det_is_negative = (np.sum(lu.diagonal() < 0) + np.sum(pivots != np.arange(size))) % 2
    if det_is_negative or not 0 <= effective <= size:
        # Training can stop on a ridge, where A is all but singular and the trace means nothing.
        curvatures, directions = np.linalg.eigh(A)
        effective = np.sum((scores @ directions) ** 2 / np.maximum(curvatures, 1))
    return np.log(np.abs(lu.diagonal())).sum(), effective


def _by_weights(derivatives: Floats, X: Floats, units: int) -> Floats:
    """The chain rule from the w'x of the first `units` columns to their w."""
    products = derivatives[:, :units, None] * X[:, None, :]
    return np.hstack([products.reshape(len(X), -1), derivatives[:, units:]])
