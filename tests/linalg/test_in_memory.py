"""Every operation of the design matrix agrees with plain NumPy on a dense copy."""

import numpy as np
import pytest
from scipy import sparse

from arcsurv.arrays import dense
from arcsurv.linalg.chunks import chunks, tiles
from arcsurv.linalg.in_memory import InMemoryMatrix
from arcsurv.solver.loss import Derivatives

STORAGES = [np.ascontiguousarray, np.asfortranarray, sparse.csc_array]


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("rows", [None, np.arange(1, 60_000, 2)], ids=["all rows", "some rows"])
def test_the_standardised_rows(storage, rows):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60_000, 5)) * (rng.random((60_000, 5)) < 0.4)
    X[:, 1] += 1e6
    X[:, 3] = 0.1
    kept = X if rows is None else X[rows]
    expected = (kept - kept.mean(axis=0)) / np.where([1, 1, 1, 0, 1], kept.std(axis=0), np.inf)
    whole, some = InMemoryMatrix.of_rows(storage(X), rows), np.array([7, 2, 11])
    for Z, plain in (whole, expected), (whole.take(np.array([1, 4])), expected[:, [1, 4]]):
        B, weights = rng.standard_normal((plain.shape[1], 2)), rng.random(len(plain)) / len(plain)
        pairs = [
            (np.vstack([values for _, values in Z.chunks()]), plain),
            (Z.column(1), plain[:, 1]),
            (Z.combine(B[:, 0]), plain @ B[:, 0]),
            (Z.combine(B, some), plain[some] @ B),
            (Z.correlate(weights), weights @ plain),
            (Z.correlate(weights[:3], some), weights[:3] @ plain[some]),
            (Z.squared_norms, (plain**2).sum(axis=1)),
            (Z.correlations, np.cov(plain.T, ddof=0)),
        ]
        for found, wanted in pairs:
            np.testing.assert_allclose(found, wanted, atol=1e-6)


@pytest.mark.parametrize(
    ("storage", "dtype"),
    [*((storage, float) for storage in STORAGES), (STORAGES[0], "i1"), (STORAGES[1], "f4")],
)
def test_the_products_that_the_solver_needs(storage, dtype):
    rng, columns = np.random.default_rng(1), np.arange(3, 500, 2)
    X, weights = rng.integers(0, 3, (900, 500)).astype(float), rng.random(900)
    X[:, 3] += 100
    whole = InMemoryMatrix.of(storage(X.astype(dtype)), weights)
    for matrix, plain in (whole, X), (whole.take(columns), X[:, columns]):
        betas, vectors = rng.normal(size=(9, plain.shape[1])), rng.normal(size=(9, 900))
        vectors -= vectors.mean(axis=1, keepdims=True)
        gram = np.cov(plain.T, aweights=weights, ddof=0) * weights.sum()
        pairs = [
            (matrix.times(betas), betas @ plain.T),
            (matrix.transposed_times(vectors), vectors @ plain),
            (matrix.gram(weights), gram),
            (matrix.hessian(Derivatives(0, weights, weights), columns[:9]), gram[3:21:2, 3:21:2]),
            (dense(matrix.to_memory()), plain),
        ]
        for found, wanted in pairs:
            np.testing.assert_allclose(found, wanted, atol=1e-8)
        np.testing.assert_allclose(matrix.variances(weights), gram.diagonal() / weights.sum(), 1e-5)
        np.testing.assert_allclose(
            matrix.transposed_times(vectors, True), vectors @ plain, atol=2e-4
        )


@pytest.mark.parametrize("shape", [(0, 3), (5, 7), (100_000, 3), (3, 100_000), (700, 900)])
def test_chunks_and_tiles_cover_each_entry_once(shape):
    visits = np.zeros(shape)
    for rows in chunks(*shape):
        visits[rows] += 1
    for tile in tiles(shape):
        visits[tile] += 1
        assert visits[tile].size <= 2**17
    assert (visits == 2).all()
