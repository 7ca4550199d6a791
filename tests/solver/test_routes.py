"""Each of the solver's mechanisms is used where it is meant to be, so none goes untested."""

import numpy as np
import pytest
from scipy import sparse

from arcsurv import ElasticNet, KernelElasticNet
from arcsurv.linalg.in_memory import InMemoryMatrix
from arcsurv.penalties.coupling import BoundedCoupling, StoredCoupling
from arcsurv.risk.cox import CoxLoss
from arcsurv.risk.pools import Pools
from arcsurv.solver import descent, path, solver, steps, tuning
from arcsurv.solver.reference import Reference
from arcsurv.solver.steps import tableau
from tests.cox import oracle
from tests.solver.test_optimality import assert_optimal


@pytest.fixture
def watch(monkeypatch):
    """Records the arguments and the answer of each call of a function."""

    def watch(owner, name):
        calls, function = [], getattr(owner, name)

        def recording(*arguments, **options):
            calls.append((arguments, answer := function(*arguments, **options)))
            return answer

        monkeypatch.setattr(owner, name, recording)
        return calls

    return watch


@pytest.fixture
def models(watch):
    """The quadratic model of each step."""
    calls = watch(descent._Batch, "step")
    return lambda: [arguments[1] for arguments, _ in calls]


def kinds(models):
    return {type(model) for model in models()}


def rare_codes(n, p, seed=0):
    data, rng = oracle.simulate(n, 4, seed, tied=True), np.random.default_rng(seed)
    data.X = 1.0 * (rng.random((n, p)) < 2 / np.arange(3, p + 3))
    data.X = data.X[:, data.X.any(axis=0)]
    return data


@pytest.mark.parametrize(
    ("shape", "options", "kind"),
    [
        ((200, 30), {"penalty": "lasso"}, steps.StoredHessian),
        ((400, 260), {"penalty": "ridge"}, steps.ConjugateGradients),
        ((60, 6), {"penalty": "oscar"}, steps.ADMM),
        ((60, 4), {"curvature": "global"}, steps.GlobalBound),
    ],
)
def test_the_step_that_suits_a_dense_problem(models, shape, options, kind):
    oracle.model(oracle.simulate(*shape)).fit_path(n_lams=5, lam_min_ratio=0.1, **options)
    assert kinds(models) == {kind}


def test_sparse_sweeps_renew_their_diagonals_on_rare_codes(models, monkeypatch):
    monkeypatch.setattr(tuning, "DENSE_COPY", 0)
    data = rare_codes(400, 300)
    fitted = oracle.model(data, sparse.csc_array(data.X)).fit_path(n_lams=30, lam_min_ratio=0.01)
    assert {0, 1} <= {model.generation for model in models() if type(model) is steps.SparseSweeps}
    assert_optimal(data, ElasticNet(), fitted, every=10)


def test_collinear_sparse_columns_go_on_to_products_and_then_to_the_hessian(models, monkeypatch):
    monkeypatch.setattr(tuning, "DENSE_COPY", 0)
    data = oracle.simulate(300, 30, rho=0.999)
    data.X = data.X.cumsum(axis=1) * (np.arange(300) % 2)[:, None]
    fitted = oracle.model(data, sparse.csc_array(data.X)).fit_path("lasso", lams=[1e-3, 1e-5])
    assert kinds(models) == {steps.SparseSweeps, steps.ConjugateGradients, steps.StoredHessian}
    assert_optimal(data, ElasticNet(1), fitted)


def test_a_small_sparse_working_set_is_made_dense(models):
    data = rare_codes(200, 30)
    oracle.model(data, sparse.csc_array(data.X)).fit_path(n_lams=5, lam_min_ratio=0.1)
    assert kinds(models) == {steps.StoredHessian}


def test_a_tiny_problem_takes_finite_differences_and_interpolates_its_first_steps(watch):
    hessians = watch(InMemoryMatrix, "hessian")
    interpolations = watch(descent._Batch, "step_by_interpolation")
    oracle.model(oracle.simulate(100, 5)).fit_path()
    assert interpolations
    assert not hessians


def test_a_wide_problem_is_screened_and_its_hessian_is_extended(watch):
    blocks, extensions = watch(path.Path, "_solve"), watch(tableau.Tableau, "extend")
    eliminations, pools = watch(tableau, "pivot"), watch(Pools, "mean_roots")
    oracle.model(oracle.simulate(200, 2000)).fit_path(lam_min_ratio=0.05)
    assert max(len(block.columns) for (_, block, _), _ in blocks) < 1000
    assert len({len(block.lams) for (_, block, _), _ in blocks}) > 2
    assert extensions
    assert pools
    assert {table.dtype for (table, *_), _ in eliminations if len(table) > 80} == {np.dtype("f4")}


def test_a_tall_design_is_read_in_single_precision_from_a_shared_reference(watch):
    references, blocks = watch(Reference, "at"), watch(path.Path, "_solve")
    products = watch(InMemoryMatrix, "transposed_times")
    oracle.model(oracle.simulate(5000, 50)).fit_path()
    assert 0 < len(references) < len(blocks)
    assert all(answer.dtype == np.float32 for _, answer in products if len(answer) > 2)


def test_a_distant_lambda_is_approached_in_stages_only_if_columns_are_many(watch):
    stages = watch(path.Path, "_stages_to")
    oracle.model(oracle.simulate(200, 5)).fit(lam=1e-3)
    assert not any(len(lams) for _, lams in stages)
    oracle.model(oracle.simulate(40, 200)).fit(lam=0.05)
    assert any(len(lams) for _, lams in stages)


def test_wide_ridge_is_solved_on_principal_components(watch):
    answers = watch(solver, "solve_wide_ridge")
    for penalty in "ridge", "enet":
        oracle.model(oracle.simulate(40, 200)).fit_path(penalty, n_lams=30, lam_min_ratio=0.1)
    assert [answer is not None for _, answer in answers] == [True, False]


@pytest.mark.parametrize(("p", "kind"), [(50, StoredCoupling), (1500, BoundedCoupling)])
def test_the_kernel_is_stored_only_where_it_is_small(watch, p, kind):
    squares = watch(kind, "_square")
    oracle.model(oracle.simulate(40, p)).fit("ken", lam=0.3)
    assert squares


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_equal_columns_are_merged_whatever_their_sign_and_scale(watch, l1_ratio, standardize):
    data, merges = oracle.simulate(80, 4, weighted=True), watch(solver, "merge_duplicates")
    data.X = np.hstack([data.X, 3 - data.X[:, :2], 5 * data.X[:, :1], data.X])
    penalty = ElasticNet(l1_ratio, [1] * 10 + [2])
    fitted = oracle.model(data).fit_path(penalty, n_lams=25, standardize=standardize)
    assert merges[0][1] is not None
    assert_optimal(data, penalty, fitted, every=4, standardize=standardize)


@pytest.mark.parametrize("penalty", ["enet", "ken", "group", "oscar"])
def test_a_fit_after_cross_validation_starts_from_the_path_and_ends_as_a_cold_one(watch, penalty):
    model, starts = oracle.model(oracle.simulate(100, 8)), watch(path.Path, "start_from")
    res = model.fit(penalty, cv=3)
    assert len(starts) == 1
    np.testing.assert_allclose(res.params, model.fit(penalty, res.lam).params, atol=1e-6)


@pytest.mark.parametrize("penalty", ["enet", "ken"])
def test_cross_validation_stops_after_the_best_lambda_of_the_whole_grid(penalty):
    model = oracle.model(oracle.simulate(250, 500, 1, rho=0.1))
    stopped, top = model.fit(penalty, cv=4), model.fit_path(penalty, n_lams=1).lams[0]
    whole = model.fit(penalty, cv=4, lams=top * np.geomspace(1, 0.01, 100))
    count = len(stopped.cv.table)
    assert count < 70
    assert stopped.lam == pytest.approx(whole.lam)
    np.testing.assert_allclose(stopped.cv.table, whole.cv.table[:count], atol=1e-4)


@pytest.mark.parametrize("options", [{"lam": 0.02}, {"penalty": "group", "lam": 0.05}])
def test_a_resample_starts_from_the_full_fit_and_ends_as_a_cold_one(watch, options):
    model = oracle.model(oracle.simulate(300, 8, tied=True))
    resample = model.frame.take(np.random.default_rng(0).integers(300, size=300))
    res, starts = model.fit(**options), watch(path.Path, "start_from")
    cold, warm = type(model).from_frame(resample).fit(**options), res.refit(resample)
    assert len(starts) == 1
    np.testing.assert_allclose(warm.params, cold.params, atol=1e-6)


@pytest.mark.parametrize("coupling", ["kernel", "laplacian"])
def test_equal_columns_under_a_kernel_are_merged_only_where_their_sum_alone_counts(watch, coupling):
    data, merges = oracle.simulate(80, 4), watch(solver, "merge_duplicates")
    data.X = np.hstack([data.X, -data.X[:, :2], 2 * data.X + 1])
    penalty = KernelElasticNet(coupling=coupling)
    assert_optimal(data, penalty, oracle.model(data).fit_path(penalty, n_lams=25), every=4)
    assert (merges[0][1] is None) == (coupling == "laplacian")


def test_a_cold_fit_on_correlated_columns_eliminates_those_that_become_active(watch):
    data, eliminations = oracle.simulate(400, 60, rho=0.6), watch(tableau.Tableau, "eliminate")
    fitted = oracle.model(data).fit_path("lasso", lams=[1e-3])
    assert any(columns.sum() > 30 for (_, columns), _ in eliminations)
    assert_optimal(data, ElasticNet(1), fitted)


def test_rare_columns_take_fewer_steps_with_their_own_curvatures(models, monkeypatch):
    data = rare_codes(400, 300)
    oracle.model(data).fit_path(lam_min_ratio=0.1)
    stretched = len(models())
    monkeypatch.setattr(CoxLoss, "curvature_growth", 0)
    oracle.model(data).fit_path(lam_min_ratio=0.1)
    assert stretched < 0.8 * (len(models()) - stretched)
