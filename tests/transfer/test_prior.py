"""Borrowing from an earlier model."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import softmax

import arcsurv
from arcsurv import ElasticNet, RegCoxModel, Surv
from arcsurv.datasets import load_gbsg, load_veteran
from arcsurv.exceptions import ArcsurvError
from arcsurv.transfer import Prior
from tests.regression.least_squares import SquaresModel

FORMULA = "Surv(time, status) ~ age + log(nodes) + log1p(pgr) + hormon"


def cohort(n, beta, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, len(beta)))
    event, end = rng.exponential(size=n) / np.exp(X @ beta), rng.exponential(2, n)
    return Surv(np.minimum(event, end), event < end), X


def named(beta):
    return pd.Series(beta, RegCoxModel(*cohort(20, 0 * np.asarray(beta))).exog_names)


def text(fit):
    return " ".join(str(fit.summary()).split())


@pytest.fixture(scope="module")
def earlier():
    return RegCoxModel.from_formula(FORMULA, load_gbsg()[150:]).fit(lam=0)


@pytest.fixture(scope="module")
def ours():
    return RegCoxModel.from_formula(FORMULA, load_gbsg()[:150])


def documented_priors(m):
    identity = np.eye(len(m))
    priors = [(0 * m, sd**2 * identity, 1) for sd in (0.03, 0.07, 0.15, 0.3, 0.6)]
    for sd, k in (0.02, 1), (0.07, 0.8), (0.07, 0.65), (0.07, 0.5), (0.12, 0.6):
        spread = sd**2 * identity + k * (1 - k) / 2 * np.diag(m**2) + 0.01 * np.outer(m, m)
        priors.append((k * m, spread, 2))
    return priors


def test_least_squares_gives_the_exact_bayesian_average():
    from scipy.stats import multivariate_normal

    y, X = cohort(40, [0.5, -0.3, 0])
    X = X * [1, 10, 0.1] + 3
    given = np.array([-0.3, 0.01, 1])
    fit = SquaresModel(y, X).fit(prior=named(given))
    sd, t = X.std(axis=0), np.log(y.stop) - np.log(y.stop).mean()
    Z, means, evidences = (X - X.mean(axis=0)) / sd, [], []
    for mean, spread, odds in documented_priors(given * sd):
        marginal = Z @ spread @ Z.T + np.eye(40)
        means.append(mean + spread @ Z.T @ np.linalg.solve(marginal, t - Z @ mean))
        evidences.append(multivariate_normal(Z @ mean, marginal).logpdf(t) + np.log(odds))
    shares = softmax(evidences)
    ordinary = shares[:5].sum() * SquaresModel(y, X).fit("enet").params
    np.testing.assert_allclose(fit.params, shares[5:] @ means[5:] / sd + ordinary, rtol=1e-6)
    assert fit.prior_weight == pytest.approx(shares[5:].sum())


def test_cox_modes_and_evidence_agree_with_a_general_optimiser(ours, earlier):
    sd, modes, evidences = ours.frame.X.std(axis=0), [], []
    for mean, spread, odds in documented_priors(earlier.beta * sd):
        root = np.linalg.cholesky(spread)
        best = minimize(
            lambda u, mean, root: u @ u / 2 - ours.loglike((mean + root @ u) / sd),
            np.zeros(4),
            (mean, root),
        )
        modes.append((mean + root @ best.x) / sd)
        curvature = np.eye(4) - spread @ (ours.hessian(modes[-1]) / np.outer(sd, sd))
        evidences.append(np.log(odds) - best.fun - np.log(np.linalg.det(curvature)) / 2)
    fit, shares = ours.fit(prior=earlier), softmax(evidences)
    ordinary = shares[:5].sum() * ours.fit().params
    np.testing.assert_allclose(fit.params, shares[5:] @ modes[5:] + ordinary, rtol=1e-2)
    assert fit.prior_weight == pytest.approx(shares[5:].sum(), abs=1e-3)


@pytest.mark.parametrize("columns", [6, 300])
def test_a_true_prior_helps_and_a_reversed_one_is_rejected(columns):
    beta = np.zeros(columns)
    beta[:20] = np.resize([0.4, -0.4], columns)[:20]
    model = RegCoxModel(*cohort(200, beta))
    plain, helped, misled = (model.fit(cv=4, prior=p) for p in (None, named(beta), named(-beta)))
    errors = [np.sum((fit.beta - beta) ** 2) for fit in (plain, helped, misled)]
    assert plain.prior_weight is None
    assert helped.prior_weight > 0.95 > 0.05 > misled.prior_weight
    assert errors[1] < 0.6 * errors[0]
    np.testing.assert_array_equal(misled.beta, plain.beta)


def test_many_rows_outvote_the_prior_and_the_summary_names_the_term_that_moved():
    model = RegCoxModel(*cohort(5000, [0.5, -0.5, 0.3, 0]))
    fit = model.fit(prior=(given := named([0.5, -0.5, 0.3, 0.4])))
    np.testing.assert_allclose(fit.params, model.fit(lam=0).params, atol=0.02)
    assert f"a standard deviation: {given.index[3]}." in text(fit)
    assert f"Prior weight= {fit.prior_weight:.2f}" in text(fit)


@pytest.mark.parametrize("penalty", ["lasso", "ken", ElasticNet(0.3, {"age": 1.0})])
def test_a_penalty_that_is_asked_for_shrinks_towards_the_prior(ours, earlier, penalty):
    fit = ours.fit(penalty, 10, prior=earlier)
    np.testing.assert_allclose(fit.params, earlier.params)
    assert (fit.prior_weight, fit.lam, fit.cv) == (1, 10, None)
    assert fit.df_model == pytest.approx(0, abs=1e-3)


def test_a_centred_penalty_is_the_plain_one_beside_an_offset(ours, earlier):
    frame = ours.frame
    shifted = RegCoxModel(frame.y, frame.X, offset=frame.X @ earlier.beta).fit("ridge", 0.3)
    fit = ours.fit(ElasticNet(0, factor=np.ones(4)), 0.3, prior=earlier)
    np.testing.assert_allclose(fit.beta, earlier.beta + shifted.beta, atol=1e-6)


def test_results_loaded_results_and_a_series_are_the_same_prior(ours, earlier, tmp_path):
    earlier.save(tmp_path / "earlier.json")
    expected = ours.fit(prior=earlier).params
    for given in arcsurv.load(tmp_path / "earlier.json"), earlier.params[::-1]:
        np.testing.assert_allclose(ours.fit(prior=given).params, expected)


def test_the_fit_is_saved_validated_and_resampled_with_its_prior(ours, earlier, tmp_path):
    given = earlier.params.copy()
    fit = ours.fit(prior=given)
    given *= -1
    fit.save(tmp_path / "fit.json")
    loaded = arcsurv.load(tmp_path / "fit.json")
    assert (text(loaded), loaded.prior_weight) == (text(fit), fit.prior_weight)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(fit)).refit(ours.frame).params, fit.params)
    assert fit.validate(reps=3).notna().all().all()
    spread = fit.bootstrap(20).draws.std() / ours.fit(lam=0).bse
    assert spread.median() < 0.7
    np.testing.assert_allclose(fit.debiased().params, ours.fit(lam=0).params, atol=0.05)


@pytest.mark.parametrize("penalty", ["enet", "ridge"])
def test_a_small_fixed_lambda_does_not_waste_the_prior(ours, earlier, penalty):
    fit, default = ours.fit(penalty, 0.001, prior=earlier), ours.fit(prior=earlier)
    assert fit.prior_weight == default.prior_weight > 0.9
    np.testing.assert_allclose(fit.params, default.params, atol=0.01)


def test_imputed_rows_borrow_too(earlier):
    data = load_gbsg()[:150]
    data = data.assign(pgr=data["pgr"].mask(data["age"] % 7 == 0))
    model = RegCoxModel.from_formula(FORMULA, data, missing="impute", imputations=2)
    fit = model.fit("lasso", 10, prior=earlier, cv=2)
    np.testing.assert_allclose(fit.params, earlier.params)
    assert (fit.nobs, fit.prior_weight) == (150, 1)
    assert "Prior weight= 1.00" in text(fit)


def test_the_baseline_is_our_own(ours, earlier):
    fit, frame = ours.fit(prior=earlier), ours.frame
    assert fit.predict(which="expected").sum() == pytest.approx(frame.y.event.sum())
    assert set(fit.baseline_hazard()["time"]) == set(frame.y.stop[frame.y.event])


def test_terms_that_one_side_lacks_are_reported(ours):
    given = pd.Series({"log( nodes )": 0.5, "grade": 0.3})
    fit = ours.fit(prior=given)
    np.testing.assert_array_equal(fit.prior_beta, [0, 0.5, 0, 0])
    assert "started at 0: age, log1p(pgr), hormon." in text(fit)
    assert "not used: grade." in text(fit)


def test_a_new_term_is_shrunk_less_than_one_that_the_prior_puts_at_zero():
    model, given = RegCoxModel(*cohort(200, [0.6, -0.6, 0.25])), named([0.6, -0.6, 0])
    new, zero, own = (
        model.fit(**options).beta[2]
        for options in ({"prior": given[:2]}, {"prior": given}, {"lam": 0})
    )
    assert zero < new == pytest.approx(own, rel=0.15)


def test_whole_weights_count_as_rows_and_sampling_weights_by_their_precision():
    (y, X), given = cohort(60, [0.8, 0]), named([0.2, 0.2])

    def fit(rows=slice(None), **extras):
        return RegCoxModel(y[rows], X[rows], ties="breslow", **extras).fit(prior=given).prior_weight

    twice = np.tile(np.arange(60), 2)
    assert abs(fit(twice) - fit()) > 0.05
    np.testing.assert_allclose(fit(weights=np.full(60, 2)), fit(twice), atol=1e-5)
    np.testing.assert_allclose(fit(weights=np.full(60, 12.5)), fit(), atol=1e-5)
    np.testing.assert_allclose(fit(twice, cluster=twice), fit(), atol=1e-5)
    half = np.arange(60) < 30
    np.testing.assert_allclose(fit(weights=half + 1e-9), fit(half), atol=1e-4)


def test_units_sparseness_and_a_constant_column_change_nothing():
    y, X = cohort(80, [0.5, -0.5, 0])
    X[:, 2], given, unit = 0, named([0.4, -0.4, 0.7]), np.array([1e12, 1e-12, 1])
    fit = RegCoxModel(y, X).fit(prior=given)
    assert fit.beta[2] == pytest.approx(0.7 * fit.prior_weight, rel=0.005)
    np.testing.assert_allclose(
        RegCoxModel(y, X * unit).fit(prior=given / unit).beta * unit, fit.beta
    )
    np.testing.assert_allclose(RegCoxModel(y, sparse.csc_array(X)).fit(prior=given).beta, fit.beta)


@pytest.mark.parametrize("size", [0, 5, 1000])
def test_separation_and_an_absurd_prior_give_a_finite_fit(size):
    y, X = cohort(25, [0, 0])
    X[:, 0] = -y.stop
    fit = RegCoxModel(y, X).fit(prior=named([size, -size]))
    assert fit.converged
    assert np.isfinite(fit.beta).all()


@pytest.mark.parametrize(
    ("terms", "closeness"),
    [("celltype * karno", 1e-9), ("scale(karno) + poly(age, 2)", 1e-9), ("ns(karno, df=3)", 0.1)],
)
def test_other_knots_and_reference_levels_keep_their_meaning(terms, closeness):
    veteran, formula = load_veteran(), f"Surv(time, status) ~ trt + {terms}"
    earlier = RegCoxModel.from_formula(formula, veteran).fit(lam=0)
    here = veteran[veteran["karno"] >= 50]
    here = here[here["celltype"] != earlier.design.covariates.levels.get("celltype", [""])[0]]
    frame = RegCoxModel.from_formula(formula, here).frame
    prior, expected = Prior.of(earlier, frame), earlier.predict(here)
    assert (
        np.std(frame.X @ prior.values(frame.design.names) - expected) < closeness * expected.std()
    )
    assert prior.unused == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": pd.Series({"weight": 0.1})}, r"None of the prior's terms \(weight\)"),
        ({"prior": pd.Series({"age": np.nan, "hormon": "high"})}, "age, hormon are not finite"),
        ({"prior": pd.Series([0.1, 0.2], ["age", "age"])}, "age more than once"),
        ({"prior": "model.json"}, "arcsurv.load"),
        ({"prior": np.zeros(4)}, "Series of coefficients"),
        ({"prior": {"age": 0.1}, "lam": 0}, "would ignore prior="),
    ],
)
def test_what_is_no_prior_is_refused(ours, options, message):
    with pytest.raises(ArcsurvError, match=message):
        ours.fit(**options)


def decades(years):
    return years / 10


def test_a_formula_with_the_users_own_function_borrows_under_another_reference_level():
    formula, data = "Surv(time, status) ~ decades(age) + celltype", load_veteran()
    earlier = RegCoxModel.from_formula(formula, data).fit(lam=0)
    levels = sorted(set(data["celltype"]))[::-1]
    ours = data.assign(celltype=pd.Categorical(data["celltype"], [*levels[1:], levels[0]]))
    model = RegCoxModel.from_formula(formula, ours)
    assert model.exog_names != list(earlier.params.index)
    matched = Prior.of(earlier, model.frame).values(model.exog_names)
    np.testing.assert_allclose(matched, model.fit(lam=0).params, atol=1e-7)
    assert 0 < model.fit(prior={"decades(age)": 0.1}).prior_weight < 1


def model_with_factors(terms):
    rng = np.random.default_rng(0)
    levels = {"sex": ["f", "m"], "size": ["20-50", "<=20", ">50"], "grade": [1.0, 2.0, 3.0]}
    levels |= {"smoker": [False, True], "a": ["a", "b1"], "ab": ["0", "1"]}
    data = pd.DataFrame({name: rng.choice(own, 90) for name, own in levels.items()})
    data = data.assign(age=rng.normal(size=90), time=rng.exponential(size=90), status=1)
    return RegCoxModel.from_formula(f"Surv(time, status) ~ {terms}", data)


def test_rs_names_are_matched():
    model = model_with_factors("age * sex + size + C(grade) + I(age^2) + smoker")
    names = {
        "sexm": "sex[T.m]",
        "size>50": "size[T.>50]",
        "factor(grade)3": "C(grade)[T.3.0]",
        "I(age^2)": "I(age ** 2)",
        "sexm:age": "age:sex[T.m]",
        "smokerTRUE": "smoker",
    }
    prior = Prior.of(pd.Series(range(7), [*names, "stageII"]), model.frame)
    assert prior.coefficients == dict(zip(names.values(), range(6)))
    assert prior.unused == ["stageII"]


def test_rs_names_under_another_reference_level_are_recoded():
    model = model_with_factors("age * sex + size")
    given = {"age": 1, "sexf": 2, "age:sexf": 4, "size20-50": 0.5, "size>50": 0.75}
    ours = {"age": 5, "sex[T.m]": -2, "age:sex[T.m]": -4, "size[T.<=20]": -0.5, "size[T.>50]": 0.25}
    assert Prior.of(given, model.frame).coefficients == pytest.approx(ours)


@pytest.mark.parametrize("names", [["ab1"], ["size20-50"], ["sexm", "factor(sex)m"]])
def test_rs_names_that_are_ambiguous_are_not_used(names):
    model = model_with_factors("age + sex + size + a + ab")
    assert Prior.of(dict.fromkeys(["age", *names], 1), model.frame).unused == names
