"""Every path meets the optimality conditions, by the oracle's own arithmetic."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from arcsurv import ElasticNet, KernelElasticNet, RegCoxModel, Surv
from arcsurv.exceptions import ArcsurvError, ConvergenceWarning
from arcsurv.solver.steps import GlobalBound, StoredHessian
from tests.cox import oracle

FACTOR = [0, 2, 1, 0.5, 1, 3]
PENALTIES = [
    ElasticNet(1),
    ElasticNet(0),
    ElasticNet(0.3, FACTOR),
    KernelElasticNet(),
    KernelElasticNet(0.6, sigma=1, factor=FACTOR),
    KernelElasticNet(0.4, sigma=0.8, coupling="laplacian", factor=FACTOR),
    KernelElasticNet(0, kernel=0.7 ** abs(np.subtract.outer(range(6), range(6)))),
    KernelElasticNet(kernel=np.ones((6, 6)), coupling="laplacian"),
]
shapes = st.fixed_dictionaries(
    {
        "seed": st.integers(0, 999),
        "strata": st.sampled_from([1, 4]),
        **dict.fromkeys(["tied", "late", "weighted", "offset"], st.booleans()),
    }
)


def assert_optimal(data, penalty, path, every=1, tol=1e-6, **options):
    lams, betas = path.lams[::-every], path.params.to_numpy()[::-every]
    violations = oracle.violations(data, penalty, lams, betas, **options)
    assert path.converged.all()
    assert violations.max() <= tol
    np.testing.assert_allclose(path.kkt[::-every], violations, atol=tol / 20 + 1e-13)


@pytest.mark.parametrize("penalty", PENALTIES, ids=str)
@settings(max_examples=6)
@given(shape=shapes, ties=st.sampled_from(["efron", "breslow"]), standardize=st.booleans())
def test_any_penalty_with_any_options(penalty, shape, ties, standardize):
    data = oracle.simulate(70, 6, **shape)
    path = oracle.model(data, ties=ties).fit_path(penalty, standardize=standardize)
    assert path.params.shape == (100, 6)
    assert_optimal(data, penalty, path, every=11, ties=ties, standardize=standardize)


@pytest.mark.parametrize(
    ("n", "p", "rho", "penalty"),
    [
        (60, 1500, 0.3, ElasticNet(1)),
        (60, 1500, 0.95, ElasticNet(0.5)),
        (80, 3000, 0.4, ElasticNet(0.01)),
        (80, 3000, 0.4, ElasticNet(0)),
        (120, 1800, 0.7, KernelElasticNet()),
        (120, 1800, 0.7, KernelElasticNet(coupling="laplacian")),
        (3000, 80, 0.5, ElasticNet(1)),
        (3000, 80, 0.9, KernelElasticNet(coupling="laplacian")),
    ],
    ids=str,
)
def test_designs_large_enough_for_screening_and_single_precision(n, p, rho, penalty):
    data = oracle.simulate(n, p, rho=rho, tied=True, weighted=True)
    path = oracle.model(data).fit_path(penalty, n_lams=40, lam_min_ratio=0.03)
    assert_optimal(data, penalty, path, every=3 if n < p else 13)


@pytest.mark.parametrize(
    "penalty", [ElasticNet(1), KernelElasticNet(coupling="laplacian")], ids=str
)
def test_a_tight_tolerance_is_met_on_a_large_design(penalty):
    data = oracle.simulate(150, 1500, rho=0.8, tied=True)
    path = oracle.model(data).fit_path(penalty, n_lams=25, lam_min_ratio=0.1, tol=1e-11)
    assert_optimal(data, penalty, path, every=6, tol=1e-11)


@pytest.mark.parametrize("penalty", [ElasticNet(1), ElasticNet(0), KernelElasticNet()], ids=str)
def test_a_sparse_design(penalty):
    data = oracle.simulate(1500, 900, tied=True, late=True, strata=2, weighted=True)
    data.X *= np.random.default_rng(1).random(data.X.shape) < 0.02
    model = oracle.model(data, sparse.csr_matrix(data.X))
    assert_optimal(data, penalty, model.fit_path(penalty, n_lams=25, lam_min_ratio=0.03), every=12)


@pytest.mark.parametrize("zeros", [0, 3])
@pytest.mark.parametrize("strata", [1, 1500])
def test_sweeps_over_sparse_columns_beside_a_calendar_year(zeros, strata):
    data, rng = oracle.simulate(6000, 500, tied=True, strata=strata), np.random.default_rng(1)
    year = np.round(2000 + 3 * data.X[:, 0]) * (np.arange(6000) >= zeros)
    data.X *= rng.random(data.X.shape) < 0.08
    data.X[:, 0], data.X[:, 5] = year, data.X[:, 1]
    path = oracle.model(data, sparse.csc_array(data.X)).fit_path(n_lams=30, lam_min_ratio=0.005)
    assert np.count_nonzero(path.params.iloc[-1]) > 300
    assert_optimal(data, ElasticNet(), path, every=14)


def test_a_sparse_design_is_never_made_dense():
    data = oracle.simulate(8000, 1, tied=True)
    X = sparse.random(8000, 5000, 0.001, "csc", random_state=np.random.default_rng(0))
    model = oracle.model(data, X)
    options = {"lams": [0.02, 0.012], "cv": 2}
    model.fit(**options)  # compiles
    tracemalloc.start()
    res = model.fit(**options)
    res.predict()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert res.cv.table["nonzero"].iloc[-1] > 200
    assert peak < 8 * 8000 * 5000 / 10


@pytest.mark.parametrize("coupling", ["kernel", "laplacian"])
def test_wide_data_on_which_the_kernel_pulls_near_copies_in(coupling):
    data, rng = oracle.simulate(100, 2400, rho=0.1), np.random.default_rng(1)
    data.X[:, 1200:] = data.X[:, :1200] + 0.1 * rng.normal(size=(100, 1200))
    data.X[:, -300:] = data.X[:, :300]
    penalty = KernelElasticNet(0.3, coupling=coupling, factor=rng.uniform(0.2, 5, 2400))
    path = oracle.model(data).fit_path(penalty, n_lams=30, lam_min_ratio=0.05)
    assert_optimal(data, penalty, path)


def test_a_kernel_made_singular_by_rare_columns_that_coincide():
    data = oracle.simulate(400, 700, 435, rho=0.99)
    data.X = 1.0 * (np.quantile(data.X, 0.97, axis=0) <= data.X)
    penalty = KernelElasticNet()
    assert_optimal(data, penalty, oracle.model(data).fit_path(penalty), every=20)


@settings(max_examples=10)
@given(shape=shapes, standardize=st.booleans(), free=st.integers(0, 2))
def test_ridge_on_principal_components(shape, standardize, free):
    data = oracle.simulate(60, 300, **shape)
    data.X[1] = data.X[0]
    penalty = ElasticNet(0, np.where(np.arange(300) < free, 0, np.linspace(0.5, 2, 300)))
    path = oracle.model(data).fit_path(penalty, standardize=standardize)
    assert_optimal(data, penalty, path, every=33, standardize=standardize)


def test_ridge_goes_back_to_the_columns_when_one_swamps_the_components():
    data = oracle.simulate(30, 150)
    data.X[:, 0] *= 1e7
    path = oracle.model(data).fit_path("ridge", lams=[10, 1], standardize=False)
    assert_optimal(data, ElasticNet(0), path, standardize=False)


@pytest.mark.parametrize("penalty", ["lasso", "ridge", "ken"])
def test_wide_data_takes_little_memory_beside_the_design(penalty):
    data = oracle.simulate(300, 8000)
    model, lams = oracle.model(data), np.geomspace(0.4, 0.07, 30)
    oracle.model(data).fit_path(penalty, lams=lams)  # compiles
    tracemalloc.start()
    path = model.fit_path(penalty, lams=lams)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.count_nonzero(path.params.iloc[-1]) > 50
    assert peak < 1.5 * data.X.nbytes


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_columns_too_collinear_for_single_precision_in_many_small_strata(form):
    data = oracle.simulate(1500, 120, 7, rho=0.99, tied=True, late=True, strata=375)
    data.X = data.X.cumsum(axis=1)
    penalty = ElasticNet(1, [0] + [1] * 119)
    path = oracle.model(data, form(data.X)).fit_path(penalty)
    assert_optimal(data, penalty, path, every=50)


@pytest.mark.parametrize("penalty", PENALTIES[::2], ids=str)
def test_both_curvatures_reach_the_same_optimum(penalty):
    data = oracle.simulate(90, 6, tied=True, late=True, strata=2, weighted=True, offset=True)
    local, paper = (
        oracle.model(data).fit_path(penalty, n_lams=6, curvature=curvature)
        for curvature in ("local", "global")
    )
    assert_optimal(data, penalty, paper)
    np.testing.assert_allclose(paper.params, local.params, atol=1e-6)


def test_the_global_bound_is_equation_6_and_its_sweep_is_algorithm_1():
    data = oracle.simulate(40, 3, tied=True, late=True, strata=2, weighted=True)
    problem = oracle.model(data)._job("enet", False, "global", 1e-6).solver().problem
    lam, total, beta = 0.05, data.weights.sum(), np.zeros(3)
    for j, x in enumerate(data.X.T):
        sets = oracle.risk_sets(data)
        bound = (
            sum(data.weights[r[dying]].sum() * np.ptp(x[r]) ** 2 for r, dying in sets) / 4 / total
        )
        assert problem.loss.curvature_bound(x) / total == pytest.approx(bound)
        z = bound * beta[j] + oracle.likelihood(data, data.X @ beta + data.offset)[1] @ x / total
        beta[j] = np.sign(z) * max(abs(z) - lam / 2, 0) / (bound + lam / 2)
    start, live = problem.points(np.array([lam]), np.zeros((1, 3))), np.array([0])
    assert beta.any()
    swept = GlobalBound(problem, start, live, start.betas).minimise(start, live)
    np.testing.assert_allclose(swept[0], beta)


@pytest.mark.parametrize("lam", [1e-3, 1e-5])
def test_more_columns_than_events_with_a_tiny_lambda(lam):
    data = oracle.simulate(30, 100)
    res = oracle.model(data).fit("lasso", lam)
    assert res.converged
    assert oracle.violations(data, ElasticNet(1), lam, res.params.to_numpy()) <= 1e-6


def test_a_fit_that_stops_short_says_so(monkeypatch):
    monkeypatch.setattr(StoredHessian, "most_steps", 1)
    with pytest.warns(ConvergenceWarning, match="did not converge at lambda"):
        path = oracle.model(oracle.simulate(50, 5)).fit_path(n_lams=7)
    assert len(path.lams) == 7
    assert np.array_equal(path.converged, path.kkt <= 1e-6)
    assert not path.converged.all()


@pytest.mark.parametrize("penalty", ["lasso", "ridge", "ken"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_constant_and_duplicated_columns(penalty, form):
    data = oracle.simulate(80, 3)
    X = np.column_stack([data.X, np.full(80, 0.1), data.X[:, 0], np.zeros(80)])
    path = oracle.model(data, form(X)).fit_path(penalty)
    assert path.converged.all()
    assert not path.params.iloc[:, [3, 5]].to_numpy().any()
    if penalty == "lasso":
        alone = oracle.model(data).fit_path(penalty).params.iloc[:, 0]
        np.testing.assert_allclose(path.params.iloc[:, [0, 4]].sum(axis=1), alone, atol=1e-5)


@pytest.mark.parametrize("lam", [0, 0.02])
@pytest.mark.parametrize(("shift", "scale"), [(1e9, 1), (0, 1e-130), (0, 1e130), (-3e20, 1e14)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_a_column_shifted_or_rescaled_by_any_amount(lam, shift, scale, form):
    data = oracle.simulate(80, 3)
    moved = data.X * [scale, 1, 1] + [shift, 0, 0]
    ours = oracle.model(data, form(moved)).fit(lam=lam).params * [scale, 1, 1]
    np.testing.assert_allclose(ours, oracle.model(data).fit(lam=lam).params, rtol=1e-5)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_a_scale_whose_square_is_no_number_is_refused(scale):
    data = oracle.simulate(20, 2)
    model = oracle.model(data, data.X * [1, scale])
    with pytest.raises(ArcsurvError, match=f"range of {model.exog_names[1]} is beyond"):
        model.fit(lam=0)


@pytest.mark.parametrize("outlier", [1e3, 1e6, 1e9])
@pytest.mark.parametrize("late", [False, True])
def test_a_wild_outlier_that_dies_first_changes_nothing(outlier, late):
    data = oracle.simulate(120, 3, late=late)
    rest = oracle.model(oracle.rows(data, slice(1, None))).fit(lam=0).params
    data.X[0, 0], data.stop[0] = outlier, data.stop.min() / 2
    if late:
        data.start[0] = 0
    model = oracle.model(data)
    np.testing.assert_allclose(model.fit(lam=0).params, rest, rtol=1e-6)
    assert_optimal(data, ElasticNet(), model.fit_path(), every=33)


def test_no_finite_maximum_is_named_with_or_without_a_penalty():
    X = np.column_stack([[1, 1, 1, 0, 0, 0], [1, 3, 2, 2, 1, 3]])
    model = RegCoxModel(Surv(np.arange(1, 7), np.ones(6)), X)
    first = model.exog_names[0]
    for options in ({"lam": 0}, {"penalty": ElasticNet(factor=[0, 1]), "lam": 0.1}):
        with pytest.warns(ConvergenceWarning, match=f"no finite maximum in {first}:"):
            assert np.isfinite(model.fit(**options).params).all()


@pytest.mark.parametrize("penalty", ["lasso", "ken", "group", "oscar"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_lambdas_so_large_that_no_column_is_worth_working_on(penalty, form):
    data = oracle.simulate(40, 1200)
    path = oracle.model(data, form(data.X)).fit_path(penalty, lams=[100, 50])
    assert path.converged.all()
    assert not path.params.to_numpy().any()
