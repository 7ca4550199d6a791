"""Large designs are read in single precision, which must not show in the answers."""

import numpy as np
import pytest
from scipy import sparse

from arcsurv import ElasticNet, RegCoxModel, Surv
from arcsurv.exceptions import ArcsurvError
from arcsurv.linalg.products import transposed_times
from tests.cox import oracle

FORMS = [np.ascontiguousarray, np.asfortranarray, sparse.csc_array]


def breslow_gradient(X, time, event, beta):
    risk, by_eta = np.exp(X @ beta), -1.0 * event
    for moment in np.unique(time[event]):
        at_risk = risk * (time >= moment)
        by_eta += event[time == moment].sum() * at_risk / at_risk.sum()
    return by_eta @ X / len(X)


@pytest.mark.parametrize("form", FORMS)
def test_indicators_with_tied_times_whose_sums_repeat_a_few_terms(form):
    rng, n = np.random.default_rng(0), 100_000
    X = 1.0 * (rng.random((n, 12)) < np.linspace(0.1, 0.85, 12))
    time = np.ceil(4 * rng.exponential(size=n) / np.exp(X[:, :4] @ [1, -0.8, 0.5, 0.5])).clip(0, 6)
    order = np.lexsort((X[:, 0], time))
    X, time, event = X[order], time[order], time[order] < 6
    path = RegCoxModel(Surv(time, event), form(X), ties="breslow").fit_path("lasso", n_lams=50)
    for lam, beta, kkt in list(zip(path.lams, path.params.to_numpy(), path.kkt))[1::4]:
        gradient = breslow_gradient(X, time, event, beta) / X.std(axis=0)
        worst = np.where(beta == 0, abs(gradient) - lam, abs(gradient + lam * np.sign(beta))).max()
        assert worst <= 1e-6
        assert kkt == pytest.approx(worst, abs=5e-8)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("lanes", [1, 3])
def test_a_long_sum_of_equal_terms(form, lanes):
    X = form(np.full((400_000, 2), 0.7, np.float32))
    np.testing.assert_allclose(transposed_times(X, np.full((lanes, 400_000), 0.3)), 84_000, 1e-5)


def test_an_empty_sum():
    assert transposed_times(np.ones((0, 3), np.float32), np.ones((1, 0))).tolist() == [[0, 0, 0]]


def folds_apart(data, penalty, fold, lams):
    """The cross-validated deviance but for its constant, from a model of each fold's own."""
    losses = np.zeros(len(lams))
    for k in range(fold.max() + 1):
        kept = oracle.rows(data, fold != k)
        for at, beta in enumerate(oracle.model(kept).fit_path(penalty, lams=lams).params.values):
            whole, part = (oracle.likelihood(d, d.X @ beta)[0] for d in (data, kept))
            losses[at] += 2 * (part - whole) / data.weights.sum()
    return losses


def assert_scored_as_apart(data, X, penalty, lams):
    fold = np.arange(len(data.stop)) % 3
    ours = oracle.model(data, X).fit(penalty, cv=fold, lams=lams).cv.table["mean"]
    theirs = folds_apart(data, penalty, fold, lams)
    np.testing.assert_allclose(np.diff(ours), np.diff(theirs), atol=1e-6)


def test_a_fold_that_leaves_out_a_wild_value():
    data = oracle.simulate(2100, 100, tied=True)
    data.X[0, 0], data.event[0] = -999_999_999, False
    assert_scored_as_apart(data, data.X, "enet", np.geomspace(0.1, 0.03, 21))


def test_a_sparse_column_whose_only_zero_is_held_out():
    data = oracle.simulate(90, 8, 1, tied=True, weighted=True)
    data.X[:, 4:] = 0.37 * np.arange(4, 8) * (1 - np.eye(90, 4))
    assert_scored_as_apart(data, sparse.csc_array(data.X), "ridge", [1, 0.1, 0.01])


@pytest.mark.parametrize("scale", [1e-11, 1e11])
def test_weights_of_any_scale_within_the_limit(scale):
    data = oracle.simulate(1100, 200, weighted=True)
    expected = oracle.model(data).fit(lam=0.02).params
    data.weights *= scale
    np.testing.assert_allclose(oracle.model(data).fit(lam=0.02).params, expected, atol=1e-6)
    data.weights *= scale
    with pytest.raises(ArcsurvError, match=r"largest of the weights.*Divide them by their mean"):
        oracle.model(data).fit(lam=0.02)


def test_few_rows_and_hundreds_of_equal_columns():
    data = oracle.simulate(100, 2500, 2428, rho=0.99, late=True)
    data.X = 1.0 * (np.quantile(data.X, 0.97, axis=0) <= data.X)
    path = oracle.model(data).fit_path(standardize=False, n_lams=50, lam_min_ratio=0.1)
    worst = oracle.violations(data, ElasticNet(), path.lams, path.params, standardize=False)
    assert worst.max() <= 1e-6
    np.testing.assert_allclose(path.kkt, worst, atol=2e-7)
