"""A Dask array gives the answers of the same array in memory, which other tests check against R."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import arcsurv
from arcsurv import ElasticNet, GroupLasso, NewData, RegCoxModel, Surv
from arcsurv.distributed import matrix
from arcsurv.exceptions import ArcsurvError, ConvergenceWarning
from tests.distributed.cases import assert_same_fit, both, simulate

Y, X = simulate(300, 8)
RNG = np.random.default_rng(1)
OPTIONS = {
    "plain": {},
    "strata": {"strata": RNG.integers(0, 3, 300), "offset": RNG.normal(size=300) / 4},
    "weights": {"weights": RNG.uniform(0, 2, 300) * (np.arange(300) > 110), "ties": "breslow"},
    "clusters": {"cluster": RNG.integers(0, 60, 300)},
}


@pytest.mark.parametrize("options", OPTIONS)
def test_an_unpenalised_fit_has_the_same_summary(options):
    remote, local = (m.fit(lam=0) for m in both(Y, X, (110, 5), **OPTIONS[options]))
    assert_same_fit(remote, local, 1e-9)  # where Newton stops
    sizes = np.outer(local.bse, local.bse)  # a covariance near zero has no digits of its own
    assert_allclose(remote.cov_params() / sizes, local.cov_params() / sizes, rtol=0, atol=1e-9)
    assert str(remote.summary()) == str(local.summary())


def test_the_score_test_takes_the_information_with_which_the_fit_began(monkeypatch):
    remote, local = (m.fit(lam=0) for m in both(Y, X[:, [0, 1, 1, 2]], 150, **OPTIONS["strata"]))
    remote.bse  # noqa: B018
    monkeypatch.delattr(matrix.DaskMatrix, "_exact")
    pd.testing.assert_frame_equal(remote.tests, local.tests)


def test_columns_that_the_client_cannot_hold_at_once_are_taken_in_rounds(monkeypatch):
    monkeypatch.setattr(matrix, "_SMALL", 0)
    monkeypatch.setattr(matrix, "IN_MEMORY", 600)
    models = both(Y, X, (150, 8), **OPTIONS["clusters"])
    remote, local = (model.fit(lam=0) for model in models)
    assert str(remote.summary()) == str(local.summary())
    assert_allclose(*(model.fit_path(n_lams=6).params for model in models), atol=1e-6)


@pytest.mark.parametrize(
    "penalty",
    ["ridge", "adaptive", "oscar", ElasticNet(1, factor={"x8": 0}), GroupLasso(list("aaabbccd"))],
    ids=str,
)
def test_a_penalised_fit_is_the_same(penalty):
    entry = Surv(Y.stop * RNG.uniform(0, 0.5, 300), Y.stop, Y.event)
    models = both(entry, X, (160, 8), **OPTIONS["strata" if penalty == "ridge" else "weights"])
    assert_same_fit(*(model.fit(penalty, lam=0.02) for model in models))


def test_a_prior_is_borrowed_from_alike():
    options = {"prior": pd.Series({"x1": 0.8, "x2": -0.5}), "cv": 2, "lams": [0.1, 0.02]}
    remote, local = (model.fit(**options) for model in both(Y, X, 150))
    assert_same_fit(remote, local)
    assert 0 < remote.prior_weight == pytest.approx(local.prior_weight)


@pytest.mark.parametrize("scoring", ["deviance", "concordance"])
def test_cross_validation_scores_alike_even_with_an_outlier(scoring):
    wild = X.copy()
    wild[7, 0] = 60
    options = {"cv": 3, "scoring": scoring, "lams": np.geomspace(0.2, 0.005, 6)}
    remote, local = (model.fit(**options) for model in both(Y, wild, (150, 8)))
    assert_same_fit(remote, local)
    pd.testing.assert_frame_equal(remote.cv.table, local.cv.table, rtol=1e-5)


def test_wide_genotypes_are_screened_on_the_workers():
    y, liability = simulate(60, 3000)
    genotypes = np.digitize(liability, [0, 1]).astype(np.int8)
    models = both(y, genotypes, (30, 1000))
    assert_allclose(*(m.fit_path("enet", n_lams=20, tol=1e-9).params for m in models), atol=1e-5)
    assert_same_fit(*(model.fit("enet", cv=3, lams=[0.6, 0.4, 0.3]) for model in models))


def test_the_approximate_hessian_of_strata_is_a_close_upper_bound():
    y, tall = simulate(2000, 6)
    remote, local = both(y, tall, (1000, 4), strata=np.arange(2000) % 4)
    beta = local.fit(lam=0).params.to_numpy()
    bound = remote.covariates.hessian(local.loss.at(tall @ beta), float32=True)
    ratios = np.linalg.eigvals(np.linalg.solve(-local.hessian(beta), bound)).real
    assert ratios.min() > 1 - 1e-5 and 1 + 1e-4 < ratios.max() < 1.1


def test_wide_ridge_has_the_same_degrees_of_freedom():
    assert_same_fit(*(m.fit("ridge", lam=5) for m in both(*simulate(30, 100), (30, 50))))


def test_missing_constant_aliased_and_extreme_columns_are_treated_alike():
    odd = np.column_stack([X[:, :3], np.full(300, 0.1), X[:, 0] - X[:, 1], 1e9 + X[:, 4]])
    odd[:, 2] *= 1e-30
    odd[100:200, 1] = odd[5, 0] = np.nan
    models = both(Y, odd, (100, 4))
    remote, local = (model.fit(lam=0) for model in models)
    assert str(remote.summary()) == str(local.summary())
    assert_allclose(*(model.hessian(local.params) for model in models), rtol=1e-8, atol=1e-9)
    assert remote.predict(da.from_array(odd, 70)).isna().sum() == 101


def test_separation_is_found():
    separating = np.column_stack([X[:, :2], ~Y.event])
    with pytest.warns(ConvergenceWarning, match="no finite maximum in x3"):
        remote, local = (model.fit(lam=0) for model in both(Y, separating, 300))
    assert_allclose(remote.params[:2], local.params[:2], atol=1e-7)


def test_bad_values_are_named():
    bad = X.copy()
    bad[250, 6] = np.inf
    with pytest.raises(ArcsurvError, match="x7 is infinite or undefined in row 250"):
        RegCoxModel(Y, da.from_array(bad, (100, 4)))
    with pytest.raises(ArcsurvError, match="y has 300 values, but the data has 200"):
        RegCoxModel(Y, da.from_array(X[:200]))
    with pytest.raises(ArcsurvError, match="real numbers"):
        RegCoxModel(Y, da.from_array(X.astype(complex)))


def test_unknown_chunks_masks_and_dask_vectors_are_read():
    kept, masked = X[:, 7] > X[:, 7].min(), np.ma.masked_greater(X[:, :3], 4)
    rows = da.from_array(kept, 100)
    y = Surv(da.from_array(Y.stop[kept]), da.from_array(Y.event[kept]))
    remote = RegCoxModel(y, da.from_array(masked, 100)[rows], weights=da.ones(299))
    assert_same_fit(remote.fit(lam=0), RegCoxModel(Y[kept], masked[kept]).fit(lam=0))


def test_results_predict_either_kind_of_rows_and_are_saved(tmp_path):
    remote, local = (model.fit(lam=0) for model in both(Y, X, 150))
    remote.save(tmp_path / "model.json")
    new = da.from_array(X[:50], (20, 3))
    for fit in (remote, arcsurv.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(remote))):
        assert_allclose(fit.predict(new, "risk"), local.predict(X[:50], "risk"))
        assert_allclose(fit.predict(X[:50]), local.predict(new))
        assert_allclose(fit.survival_curves(new).at([50]), local.survival_curves(X[:50]).at([50]))
    assert_allclose(remote.evaluate(NewData(new, Y[:50])), local.evaluate(NewData(X[:50], Y[:50])))
    assert_allclose(remote.residuals("deviance"), local.residuals("deviance"))


def test_columns_keep_their_order_in_a_copy_on_the_workers_and_when_fetched(monkeypatch):
    monkeypatch.setattr(matrix, "on_cluster", lambda: True)
    y, wide = simulate(40, 90)
    columns, some = np.random.default_rng(2).permutation(90)[:30], np.array([17, 2, 25])
    part = RegCoxModel(y, da.from_array(wide, (20, 40))).covariates.take(columns)
    centred = wide[:, columns] - wide[:, columns].mean(axis=0)
    assert part.X.reading == "read_working_set"
    assert_allclose(part.gram(np.ones(40)), centred.T @ centred)
    assert_allclose(part.times(np.eye(30)), wide[:, columns].T)
    assert_allclose(part.take(some).to_memory(), wide[:, columns[some]])
