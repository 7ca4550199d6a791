"""One held-out outlier does not decide a cross-validation."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from arcsurv import AFTModel, CoxBoostModel, RegCoxModel, Surv
from arcsurv.linalg.in_memory import InMemoryMatrix
from arcsurv.metrics import concordance
from arcsurv.regression.outliers import restrained_deviance


def raw_labs(seed, n=1000):
    """Log-normal columns, as lab values and costs are."""
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(n, 10))
    t, c = rng.exponential(size=n) * np.exp(-0.6 * Z[:, :3].sum(1)), rng.exponential(size=n)
    return Surv(np.minimum(t, c), t < c), np.exp(2 * Z + 3)


def test_heavy_tails_do_not_empty_the_model():
    y, X = raw_labs(100, 3000)
    scores = [concordance(y, RegCoxModel(*raw_labs(s)).fit().predict(X)).estimate for s in range(6)]
    assert min(scores) > 0.63 and np.mean(scores) > 0.675
    for seed in (92, 126, 152):  # here the training rows have a wild value too
        assert RegCoxModel(*raw_labs(seed)).fit().params.any()


@pytest.mark.parametrize(
    ("model", "options"), [(RegCoxModel, {}), (AFTModel, {"penalty": "lasso"}), (CoxBoostModel, {})]
)
def test_a_mistyped_value_leaves_the_other_columns_in_the_model(model, options):
    y, X = raw_labs(0, 300)
    X = np.log(X)
    X[np.argsort(y.stop)[150], 0] = 9999
    params = model(y, X).fit(cv=5, **options).params
    assert (abs(params[["x2", "x3"]]) > 0.12).all()


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_only_a_far_value_in_a_column_that_counts_is_clipped(form):
    # The training rows span 0 to 2 in both columns, with a standard deviation of 0.82.
    X = np.array([[0, 0], [1, 1], [2, 2], [3, 0], [9, 0], [3, 9], [-9, 0], [-9, 0]], float)
    training, betas = np.arange(8) < 3, np.array([[1.0, 0], [1, 1]])
    # This loss's deviance reads the held-out rows' predictors as the digits of a number.
    digits = np.append([0, 0, 0], 100.0 ** np.arange(5))
    loss = SimpleNamespace(
        event=np.arange(8) != 7, held_out_deviance=lambda _, etas, logliks: etas @ digits
    )
    fold, matrix = SimpleNamespace(weights=training * 1.0), InMemoryMatrix.of(form(X), np.ones(8))
    deviance = restrained_deviance(
        matrix, loss, fold, np.zeros(8), betas, np.zeros(2), np.zeros(2, bool)
    )
    assert_array_equal(deviance, [[3, 2, 3, 0, -9], [3, 4, 4, 0, -9]] @ digits[3:])
