"""The group lasso, OSCAR, the adaptive lasso and a tuned l1_ratio, on the Cox model."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse

import arcsurv
from arcsurv import OSCAR, AdaptiveLasso, ElasticNet, GroupLasso, RegCoxModel, datasets
from arcsurv.exceptions import ArcsurvError
from arcsurv.penalties.oscar import SortedL1
from tests.cox import oracle
from tests.penalties import conditions

FORMS = pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
SHAPES = pytest.mark.parametrize(
    ("n", "p", "rho"), [(120, 12, 0.3), (200, 40, 0.9), (60, 300, 0.5)]
)


def standardised_fit(data, beta):
    """The standardised columns, the score there, and the standardised coefficients."""
    Z, sd = oracle.standardised(data)
    gradient = oracle.likelihood(data, Z @ (beta * sd) + data.offset)[1]
    return Z, gradient @ Z / data.weights.sum(), beta * sd


def some_of(path):
    assert path.converged.all()
    return zip(path.lams[::4], path.params.to_numpy()[::4])


def veteran(right):
    return RegCoxModel.from_formula(f"Surv(time, status) ~ {right}", datasets.load_veteran())


@FORMS
@SHAPES
def test_a_group_path_is_optimal(form, n, p, rho):
    data = oracle.simulate(n, p, rho=rho, tied=True, weighted=True, offset=True, strata=2)
    groups = np.random.default_rng(0).integers(p // 3, size=p)
    groups[5], data.X[:, 5] = groups[4], 2 * data.X[:, 4]  # a group of less than full rank
    factor = np.array([0, 2, *[1] * p])[groups]
    path = oracle.model(data, form(data.X)).fit_path(GroupLasso(groups, factor), n_lams=25)
    first, second = path.params.to_numpy()[:2, factor > 0]
    assert second.any()
    assert abs(first).max() < 1e-9
    for lam, beta in some_of(path):
        Z, score, b = standardised_fit(data, beta)
        assert conditions.group_violation(Z, data.weights, score, b, lam, groups, factor) <= 1e-6


@FORMS
@SHAPES
def test_an_oscar_path_is_optimal(form, n, p, rho):
    data = oracle.simulate(n, p, rho=rho, tied=True, weighted=True, late=True)
    factor = np.r_[0, 2, np.ones(p - 2)]
    path = oracle.model(data, form(data.X)).fit_path(OSCAR(1.5, factor), n_lams=25)
    first, second = path.params.to_numpy()[:2, 1:]
    assert second.any()
    assert abs(first).max() < 1e-9
    for lam, beta in some_of(path):
        _, score, b = standardised_fit(data, beta)
        assert conditions.oscar_violation(score, b, lam, 1.5, factor) <= 1e-6


@given(st.lists(st.integers(-9, 9), min_size=2, max_size=6), st.floats(0, 3), st.floats(0.1, 3))
def test_no_point_is_better_than_oscars_proximal_step(point, c, step):
    point, p = np.array(point, float), len(point)
    penalty = SortedL1(1 + c * np.arange(p)[::-1] / (p - 1), np.ones(p, bool))
    assert penalty.value(point[None])[0] == pytest.approx(conditions.oscar_value(point, c))

    def objective(x):
        return step * conditions.oscar_value(x, c) + ((x - point) ** 2).sum() / 2

    (best,) = penalty.prox(point[None], np.array([[step]]))
    others = best + np.random.default_rng(0).integers(-1, 2, (100, p)) * 1e-3
    assert objective(best) <= min(map(objective, others)) + 1e-12


@FORMS
def test_the_adaptive_lasso_is_weighted_by_a_ridge_fit(form):
    data = oracle.simulate(90, 8, tied=True, weighted=True)
    sd = oracle.standardised(data)[1]
    ridge = optimize.root(lambda b: standardised_fit(data, b / sd)[1] - 8 / 90 * b, np.zeros(8)).x
    for lam, beta in some_of(oracle.model(data, form(data.X)).fit_path("adaptive", n_lams=25)):
        _, score, b = standardised_fit(data, beta)
        assert conditions.lasso_violation(score, b, lam / abs(ridge)) <= 1e-6


def test_each_fold_makes_its_own_adaptive_weights():
    """On noise, weights from all rows would give the folds a concordance near 1."""
    data = oracle.simulate(100, 400, rho=0)
    data.X = np.random.default_rng(1).normal(size=data.X.shape)
    res = oracle.model(data).fit("adaptive", cv=5, scoring="concordance")
    assert res.cv.table["mean"].max() < 0.62


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("penalty", ["group", OSCAR(0)])
def test_the_lasso_is_a_special_case(penalty, standardize):
    model = veteran("age + karno + prior + diagtime")
    ours, lasso = (model.fit(p, 0.03, standardize=standardize) for p in (penalty, "lasso"))
    np.testing.assert_allclose(ours.params, lasso.params, atol=1e-7)
    assert ours.df_model == pytest.approx(lasso.df_model)


def test_a_group_fit_ignores_the_reference_level_and_the_basis():
    one = veteran("celltype + poly(karno, 3) + trt").fit("group")
    other = veteran("relevel(celltype, 'large') + bs(karno, df = 3) + trt").fit("group")
    assert one.lam == pytest.approx(other.lam)
    np.testing.assert_allclose(np.ptp(one.predict() - other.predict()), 0, atol=1e-6)


@pytest.mark.parametrize("kind", [ElasticNet, GroupLasso, AdaptiveLasso, OSCAR])
def test_a_variables_name_means_its_spline(kind):
    params = veteran("ns(age, df = 2) + karno + age:karno").fit(kind(factor={"age": 0}), 9).params
    assert (params != 0).tolist() == [True, True, False, False]


@pytest.mark.parametrize("penalty", ["group", "oscar", "adaptive"])
def test_a_constant_column_gets_zero_and_a_fit_is_saved(penalty, tmp_path):
    data = datasets.load_veteran().assign(one=1.0)
    res = RegCoxModel.from_formula("Surv(time, status) ~ .", data).fit(penalty, cv=3)
    assert res.params["one"] == 0
    assert res.params["karno"] < 0
    res.save(tmp_path / "model.json")
    loaded = arcsurv.load(tmp_path / "model.json")
    assert str(loaded.summary()) == str(res.summary())
    assert penalty in loaded.penalty.lower()


@pytest.mark.parametrize("penalty", [GroupLasso([0, 0, 0, 1, 1, 2]), OSCAR(3)])
def test_effective_degrees_of_freedom_follow_the_fits_response_to_a_tilt(penalty):
    """An offset of X d moves the coefficients by -inverse(H + penalty's Hessian) H d."""
    data = oracle.simulate(100, 6, rho=0.8)
    res, trace = oracle.model(data).fit(penalty, 0.03, tol=1e-10), 0
    for j in range(6):
        data.offset = 1e-5 * data.X[:, j]
        trace += (res.params - oracle.model(data).fit(penalty, 0.03, tol=1e-10).params).iloc[j]
    assert res.df_model < len(res.active) - 0.1
    assert res.df_model == pytest.approx(trace / 1e-5, abs=1e-2)


def test_a_factor_may_name_a_group():
    data = oracle.simulate(60, 4)
    res = oracle.model(data).fit(GroupLasso(list("abab"), {"b": 0}), lam=9)
    assert (res.params != 0).tolist() == [False, True, False, True]


@pytest.mark.parametrize("scoring", ["deviance", "concordance"])
def test_l1_ratio_is_tuned_on_the_same_folds(scoring):
    model, ratios = veteran("."), [0.1, 0.5, 1]
    fits = [model.fit(ElasticNet(ratio), scoring=scoring, seed=4) for ratio in ratios]
    scores = [fit.cv.table.set_index("lam")["mean"][fit.lam] for fit in fits]
    best = fits[np.argmin(scores) if scoring == "deviance" else np.argmax(scores)]
    tuned = model.fit(ElasticNet(ratios), scoring=scoring, seed=4)
    pd.testing.assert_series_equal(tuned.params, best.params)
    assert tuned.penalty == best.penalty
    assert tuned.options["penalty"].l1_ratio == (0.1, 0.5, 1)


def test_a_summary_says_when_part_of_a_term_was_kept():
    model = veteran("celltype + karno")
    text = " ".join(str(model.fit("lasso", 0.1).summary()).split())
    assert "only part of celltype" in text
    assert '"group"' in text
    assert "only part" not in str(model.fit("lasso", 0.001).summary())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: GroupLasso([1, 2]), "4 columns"),
        (lambda: GroupLasso([[0, 1, 2], [3]]), "label for each column"),
        (lambda: GroupLasso([[0, 1], [2], [3], [4]]), "holds lists"),
        (lambda: GroupLasso([1, None, 2, 2]), "no label for celltype"),
        (lambda: GroupLasso(factor=[1, 2, 1, 1]), "celltype have different"),
        (lambda: OSCAR(-1), "c must"),
        (lambda: ElasticNet([]), "l1_ratio"),
        (lambda: ElasticNet([0.5, 2]), "l1_ratio"),
        (lambda: ElasticNet([0.1, 0.5]), "Only cross-validation"),
        (lambda: OSCAR, "penalty"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises(ArcsurvError, match=message):
        veteran("celltype + karno").fit(make(), lam=0.1)
