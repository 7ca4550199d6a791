"""The compiled products, at every size around the ends of their runs and pieces."""

import numpy as np
import pytest
from scipy import sparse

from arcsurv.linalg.moments import three_moments
from arcsurv.linalg.products import times, transposed_times
from arcsurv.linalg.transpose import centred
from arcsurv.solver.steps.pivots import pivot

SIZES = [1, 2, 3, 7, 15, 16, 17, 23, 24, 25, 47, 48, 49, 50, 97, 511, 513, 1030]


def whole_numbers(rng, *shape):
    """Their sums are exact in any order and precision."""
    return rng.integers(-3, 4, shape)


@pytest.mark.parametrize("precision", [np.float32, np.float64])
@pytest.mark.parametrize("form", [np.ascontiguousarray, np.asfortranarray, sparse.csc_array])
def test_products_are_exact_on_whole_numbers(form, precision):
    rng = np.random.default_rng(0)
    for _ in range(80):
        (n, p), count = rng.choice(SIZES, 2), rng.choice([1, 2, 3, 4, 5, 9, 16, 17, 33])
        X, betas, vectors = (whole_numbers(rng, *s) for s in [(n, p), (count, p), (count, n)])
        given = form(X.astype(precision))
        np.testing.assert_array_equal(times(given, 1.0 * betas), 1.0 * betas @ X.T)
        np.testing.assert_array_equal(transposed_times(given, 1.0 * vectors), 1.0 * vectors @ X)


@pytest.mark.parametrize("given", ["C", "F"])
@pytest.mark.parametrize("wanted", ["C", "F"])
@pytest.mark.parametrize("shape", [(3, 4), (160, 160), (171, 133), (5, 5000), (5000, 5)])
def test_a_centred_copy_in_either_order(shape, given, wanted):
    rng = np.random.default_rng(0)
    X, centre = np.asarray(rng.normal(1e6, size=shape), order=given), rng.normal(1e6, 1, shape[1])
    copy = centred(X, centre, np.float32, wanted)
    np.testing.assert_array_equal(copy, (X - centre).astype(np.float32))
    assert copy.flags[wanted]


@pytest.mark.parametrize("form", [np.ascontiguousarray, np.asfortranarray, sparse.csc_array])
def test_weighted_central_moments(form):
    rng = np.random.default_rng(0)
    X, weights, vector = 1.0 * rng.poisson(0.4, (70, 5)), rng.random(70), rng.normal(size=70)
    mean = np.average(X, 0, weights)
    central = [np.average((X - mean) ** power, 0, weights) for power in (2, 3)]
    np.testing.assert_allclose(
        three_moments(form(X), weights, vector), [mean, *central, vector @ X]
    )


@pytest.mark.parametrize(("size", "count"), [(5, 0), (5, 5), (40, 13), (70, 1), (130, 97)])
def test_pivots_invert_a_block_and_can_be_undone(size, count):
    X = np.random.default_rng(size).normal(size=(3 * size, size))
    table = (original := X.T @ X).copy()
    inverse, B = np.linalg.inv(original[:count, :count]), original[:count, count:]
    rest = original[count:, count:] - B.T @ inverse @ B
    assert pivot(table, 0, count, 1)
    expected = np.block([[-inverse, inverse @ B], [B.T @ inverse, rest]])
    np.testing.assert_allclose(table, expected, atol=1e-9)
    assert pivot(table, 0, count, -1)
    np.testing.assert_allclose(table, original, atol=1e-9)
    assert not pivot(-table, 0, size, 1)
