import numpy as np
import pytest
from scipy import sparse

from arcsurv.linalg import standardised
from arcsurv.linalg.standardised import Standardised


@pytest.mark.parametrize("storage", [np.ascontiguousarray, np.asfortranarray, sparse.csc_array])
@pytest.mark.parametrize("rows", [None, np.arange(1, 50, 2)], ids=["all rows", "some rows"])
def test_every_operation_agrees_with_the_dense_matrix(storage, rows, monkeypatch):
    monkeypatch.setattr(standardised, "CHUNK_CELLS", 40)
    rng = np.random.default_rng(0)
    X = rng.standard_normal((50, 5)) * (rng.random((50, 5)) < 0.4)
    X[:, 1] += 1e6
    X[:, 3] = 0.1
    kept = X if rows is None else X[rows]
    expected = (kept - kept.mean(axis=0)) / np.where([1, 1, 1, 0, 1], kept.std(axis=0), np.inf)
    whole, some = Standardised(storage(X), rows), np.array([7, 2, 11])
    for Z, dense in (whole, expected), (whole.subset(np.array([1, 4])), expected[:, [1, 4]]):
        B, weights = rng.standard_normal((dense.shape[1], 2)), rng.random(3)
        pairs = [
            (np.vstack([values for _, values in Z.chunks()]), dense),
            (Z.times(B[:, 0]), dense @ B[:, 0]),
            (Z.times(B, some), dense[some] @ B),
            (Z.column_sums(weights, some), weights @ dense[some]),
            (Z.squared_norms, (dense**2).sum(axis=1)),
            (Z.covariance, np.cov(dense.T, ddof=0)),
        ]
        for found, wanted in pairs:
            np.testing.assert_allclose(found, wanted, atol=1e-7)
