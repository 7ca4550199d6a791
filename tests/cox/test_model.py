"""Paths, cross-validation and their options, as users meet them."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest

from arcsurv import ElasticNet, KernelElasticNet, RegCoxModel, Surv
from arcsurv.datasets import load_pbc, load_veteran
from arcsurv.exceptions import ArcsurvError
from tests.cox import oracle


@pytest.fixture(scope="module")
def model():
    return RegCoxModel.from_formula("Surv(time, status) ~ celltype + karno + age", load_veteran())


def test_the_default_grid(model):
    path = model.fit_path("lasso")
    np.testing.assert_allclose(path.lams, np.geomspace(path.lams[0], path.lams[0] / 1000, 100))
    assert not path.params.iloc[0].any()
    assert model.fit("lasso", path.lams[0] * 0.9999).params.any()
    crowded = oracle.model(oracle.simulate(20, 30)).fit_path(n_lams=3).lams
    assert crowded[-1] / crowded[0] == pytest.approx(1e-2)


def test_lambdas_come_back_as_they_were_asked_for(model):
    lams = [0.01, 50, 0, 0.2, 0.01]
    path = model.fit_path(lams=lams)
    assert list(path.lams) == list(path.params.index) == lams
    for lam, (_, row) in zip(lams, path.params.iterrows()):
        np.testing.assert_allclose(row, model.fit(lam=lam).params, atol=1e-6)


def test_a_point_between_lambdas_is_solved_and_paths_pickle():
    data, penalty = oracle.simulate(60, 4), KernelElasticNet(sigma=1)
    path = pickle.loads(pickle.dumps(oracle.model(data).fit_path(penalty, lams=[0.3, 0.001])))
    assert oracle.violations(data, penalty, 0.04, path.at(0.04).params.to_numpy()) < 1e-6


def test_factors_by_term(model):
    by_term = model.fit(ElasticNet(1, {"celltype": 0, "age": 2}), 0.1).params
    by_column = model.fit(ElasticNet(1, [0, 0, 0, 1, 2]), 0.1).params
    pd.testing.assert_series_equal(by_term, by_column)
    assert by_term.filter(like="celltype").all()


def test_a_named_kernel_is_matched_by_name(model):
    K = np.diag([1.0, 2, 3, 4, 5]) + 0.5
    named = pd.DataFrame(K, model.exog_names, model.exog_names).iloc[::-1, [2, 0, 1, 4, 3]]
    fits = [model.fit(KernelElasticNet(kernel=kernel), 0.05).params for kernel in (K, named)]
    pd.testing.assert_series_equal(*fits)


def test_the_laplacian_pulls_correlated_columns_together():
    data = oracle.simulate(200, 2, rho=0.95)
    distances = [
        np.ptp(oracle.model(data).fit(penalty, 0.1).params * data.X.std(axis=0))
        for penalty in (
            KernelElasticNet(0, coupling="laplacian"),
            ElasticNet(0),
            KernelElasticNet(0, 2),
        )
    ]
    assert distances == sorted(distances)


@pytest.mark.parametrize("scoring", ["deviance", "concordance"])
def test_scores_follow_the_models_ties_strata_and_offset(scoring):
    data = oracle.simulate(90, 4, tied=True, late=True, strata=2, weighted=True, offset=True)
    fold, lam, penalty = np.arange(90) % 3, 0.05, KernelElasticNet(sigma=1)

    def deviance(rows, beta):
        deaths = np.array([rows.weights[r[dying]].sum() for r, dying in oracle.risk_sets(rows)])
        return 2 * (
            -deaths @ np.log(deaths) - oracle.likelihood(rows, rows.X @ beta + rows.offset)[0]
        )

    def concordance(rows, beta):
        eta, pairs = rows.X @ beta + rows.offset, []
        for r, dying in oracle.risk_sets(rows):
            pairs += [(i, j) for i in r[dying] for j in r[~dying]]
        i, j = np.transpose(pairs)
        return np.average(eta[i] > eta[j], weights=rows.weights[i] * rows.weights[j])

    scores, sizes = [], np.bincount(fold, data.weights)
    for k in range(3):
        train = oracle.rows(data, fold != k)
        beta = oracle.model(train).fit(penalty, lam).params.to_numpy()
        held_out = (deviance(data, beta) - deviance(train, beta)) / sizes[k]
        scores.append(
            held_out if scoring == "deviance" else concordance(oracle.rows(data, fold == k), beta)
        )
    row = oracle.model(data).fit(penalty, cv=fold, lams=[lam], scoring=scoring).cv.table.iloc[0]
    mean = np.average(scores, weights=sizes)
    assert row["mean"] == pytest.approx(mean, abs=1e-6)
    spread = np.average((scores - mean) ** 2, weights=sizes)
    assert row["se"] == pytest.approx(np.sqrt(spread / 2), abs=1e-6)


def test_the_grid_goes_on_while_its_last_lambda_is_the_best():
    res = oracle.model(oracle.simulate(400, 4)).fit("ridge")
    lams = res.cv.table["lam"].to_numpy()
    assert len(lams) > 100
    assert lams[-1] < res.lam < lams[99]
    np.testing.assert_allclose(lams[1:] / lams[:-1], 1e-3 ** (1 / 99))


def test_the_seed_decides_and_the_workers_do_not(model):
    table = model.fit(repeats=2).cv.table
    pd.testing.assert_frame_equal(model.fit(repeats=2, n_jobs=2).cv.table, table, check_exact=True)
    assert not model.fit(repeats=2, seed=1).cv.table.equals(table)
    assert not model.fit().cv.table.equals(table)


def test_the_same_calls_run_on_a_dask_cluster(model):
    from distributed import Client, LocalCluster, get_task_stream

    def study(n_jobs):
        res = model.fit(cv=3, n_jobs=n_jobs)
        return (
            res.cv.table,
            res.validate(reps=4, n_jobs=n_jobs),
            res.bootstrap(reps=4, n_jobs=n_jobs).selection,
        )

    expected = study(1)
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with (
        LocalCluster(**options) as cluster,
        Client(cluster),
        get_task_stream() as tasks,
        joblib.parallel_config(backend="dask"),
    ):
        answers = study(2)
    assert len(tasks.data) >= 3
    assert all(ours.equals(theirs) for ours, theirs in zip(answers, expected))


def test_three_events_give_three_folds():
    X = np.random.default_rng(0).normal(size=(40, 3))
    res = RegCoxModel(Surv(np.arange(1, 41), np.isin(range(40), [3, 9, 20])), X).fit()
    assert res.cv.n_folds == 3
    assert np.isfinite(res.cv.table.to_numpy()).all()
    with pytest.raises(ArcsurvError, match=r"10 folds.*only 1"):
        RegCoxModel(Surv(np.arange(1, 41), np.arange(40) == 3), X).fit()


def test_progress_is_shown_only_on_request(model, capsys):
    model.fit(cv=2)
    assert "cross-validation" not in capsys.readouterr().err
    model.fit(cv=2, progress=True)
    assert "cross-validation" in capsys.readouterr().err


def test_plots():
    model = RegCoxModel.from_formula("Surv(time, status) ~ .", load_pbc())
    labels = [text.get_text() for text in model.fit_path().plot().get_legend().get_texts()]
    assert len(labels) == 10
    assert "bili" in labels
    cv = model.fit(cv=3).cv
    assert [line.get_xdata()[0] for line in cv.plot().lines[1:]] == [cv.lam_min, cv.lam_1se]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"penalty": "l1"}, "penalty must be one of"),
        ({"lam": -1}, "lam must be a number"),
        ({"lam": "auto"}, "lam, if it is not a number"),
        ({"lam": [0.1, 0.2]}, "lam must be a number"),
        ({"cv": 1}, "at least 2"),
        ({"cv": [1, 2]}, "137 rows"),
        ({"cv": np.zeros(137)}, "in 1 of its 1 folds"),
        ({"cv": np.arange(137) % 2, "repeats": 2}, "cannot be drawn again"),
        ({"lams": [0.1, np.nan]}, "finite numbers"),
        ({"rule": "best"}, "rule must be"),
        ({"scoring": "auc"}, "scoring must be"),
        ({"curvature": "exact"}, "curvature must be"),
        ({"tol": 0}, "tol must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"penalty": ElasticNet(factor=[1, 1])}, "5 columns"),
        ({"penalty": ElasticNet(factor={"age": -1})}, "factor of 'age'"),
        ({"penalty": ElasticNet(factor={"bili": 0})}, "bili"),
        ({"penalty": KernelElasticNet(kernel=np.eye(2))}, "5 columns"),
    ],
    ids=str,
)
def test_bad_options(model, options, message):
    with pytest.raises(ArcsurvError, match=message):
        model.fit(**options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"l1_ratio": 2}, "at most 1"),
        ({"sigma": 0}, "above 0"),
        ({"kernel": [[1, 2], [2, 1]]}, "eigenvalue is -1"),
        ({"kernel": [[1, 0], [1, 1]]}, "symmetric"),
        ({"kernel": [1, 2]}, "square"),
    ],
    ids=str,
)
def test_bad_penalties(options, message):
    with pytest.raises(ArcsurvError, match=message):
        KernelElasticNet(**options)
