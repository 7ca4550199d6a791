import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from arcsurv import KaplanMeier, PLANNModel, Surv, metrics
from arcsurv.datasets import load_gbsg, load_lung, load_pbc, make_interactions, make_weibull
from arcsurv.exceptions import ArcsurvError, ConvergenceWarning
from arcsurv.neural import bfgs
from arcsurv.neural.curvature import complexity, hessian_and_scores
from arcsurv.neural.training import Recipe

ALL = "Surv(time, status) ~ ."
LUNG = "Surv(time, status) ~ age + sex"
QUICK = {"hidden": 2, "decay": 0.3, "starts": 1, "tol": 1e-13}


def fit(formula, data, options=QUICK, **settings):
    return PLANNModel.from_formula(formula, data, **settings).fit(**options)


def distance_to_kaplan_meier(res, data, times):
    outcome = res.design.formula.partition("~")[0]
    expected = KaplanMeier.from_formula(outcome + "~ 1", data).fit().curves.at(times)
    return np.abs(res.survival_curves().at(times).mean() - expected.iloc[0]).max(skipna=False)


def test_the_default_finds_an_interaction():
    train, test = make_interactions(2, 700, seed=0), make_interactions(2, 3000, seed=1)
    truth = test.b1 + 0.5 * test.z1 - 0.75 * test.b1 * test.z1
    best = metrics.concordance(Surv(test.time, test.status), truth).estimate
    assert fit(ALL, train, {}).evaluate(test)["concordance"] > best - 0.01


def test_hazards_may_cross():
    rng = np.random.default_rng(0)
    shape = rng.choice([0.6, 2.0], 3000)
    data = pd.DataFrame({"time": rng.weibull(shape), "status": 1, "shape": shape})
    new, times = pd.DataFrame({"shape": [0.6, 2.0]}), np.array([0.2, 0.6, 1.5])
    curves = fit(ALL, data, {"hidden": 3, "starts": 1}).survival_curves(new)
    assert_allclose(curves.at(times), np.exp(-(times ** new.to_numpy())), atol=0.04)


@pytest.mark.parametrize("load", [load_gbsg, load_pbc, make_interactions])
def test_the_mean_curve_is_kaplan_meiers(load):
    data = load().dropna()
    deciles = data.time[data.status == 1].quantile(np.arange(1, 10) / 10)
    assert distance_to_kaplan_meier(fit(ALL, data, {}), data, deciles) < 0.01


def test_so_it_is_where_kaplan_meier_takes_steps_of_over_a_hundredth():
    data = load_pbc().dropna().sample(150, random_state=0)
    times = data.time[data.status == 1].quantile(np.arange(1, 20) / 20)
    assert distance_to_kaplan_meier(fit(ALL, data), data, times) < 0.001


def test_censoring_that_misleads_kaplan_meier_does_not_mislead_the_network():
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=8000)
    time, end = rng.exponential(np.where(x, 0.5, 3)), rng.exponential(np.where(x, 0.5, 10))
    data = pd.DataFrame({"time": np.minimum(time, end), "status": time < end, "x": x})
    res, times = fit(ALL, data), np.array([0.3, 0.6, 1, 2, 4])
    expected = np.exp(-np.outer([1 / 3, 2], times))
    assert_allclose(res.survival_curves({"x": [0, 1]}).at(times), expected, atol=0.03)
    assert distance_to_kaplan_meier(res, data, times) > 0.05


def test_the_tail_of_uncensored_data_falls_gradually():
    data = make_interactions(1, 1000, censoring=0)
    assert distance_to_kaplan_meier(fit(ALL, data), data, data.time.nlargest(50)) < 0.015


def test_heavy_ties_and_events_at_time_zero():
    rng = np.random.default_rng(0)
    x = rng.normal(size=600)
    time = np.minimum(rng.exponential(2 * np.exp(x)).round(), 5) * (rng.random(600) > 0.2)
    data = pd.DataFrame({"time": time, "status": rng.random(600) < 0.9, "x": x})
    res = fit(ALL, data)
    assert res.edges.tolist() == [0, 0, 1, 2, 3, 4, 5]
    assert distance_to_kaplan_meier(res, data, range(6)) < 0.01
    assert res.hazard().shape == (600, 5) and res.concordance > 0.6


def test_without_covariates_it_is_the_life_table():
    data = pd.DataFrame({"time": [1, 1, 2, 2, 3] * 20, "status": [1, 0, 0, 1, 0] * 20})
    curves = fit("Surv(time, status) ~ 1", data).survival_curves(data.head(1))
    # Hazards 1 / 5 and 1 / 3, constant within an interval; none after the last event.
    expected = [0.8**0.5, 0.8, 0.8 * (2 / 3) ** 0.5, 8 / 15, 8 / 15, np.nan]
    assert_allclose(curves.at([0.5, 1, 1.5, 2, 3, 4]).iloc[0], expected, atol=1e-3)


@pytest.mark.parametrize("time", [[0, 0, 0], [2, 2, 2], [1, 2, 3]])
@pytest.mark.parametrize("status", [[1, 1, 1], [1, 0, 0]])
def test_three_rows(time, status):
    res = PLANNModel(Surv(time, status), [[0.0], [1], [2]]).fit()
    survival = res.survival_curves().at(time[-1]).to_numpy().mean()
    assert survival == pytest.approx(max(3 - sum(status), 0.5) / 3, abs=0.01)


def test_predict_is_minus_the_restricted_mean():
    lung = load_lung()
    res = fit(LUNG, lung)
    assert_allclose(res.predict(), -res.survival_curves().rmst(lung.time.max()))


def test_equal_rows_get_equal_scores():
    data = load_gbsg()
    assert fit("Surv(time, status) ~ meno + hormon", data).predict().nunique() == 4


def test_whole_number_weights_are_repeated_rows():
    lung = load_lung()
    counts = np.arange(len(lung)) % 3 + 1
    weighted, repeated = (
        fit(LUNG, lung, weights=counts),
        fit(LUNG, lung.loc[lung.index.repeat(counts)]),
    )
    assert_allclose(weighted.predict(lung), repeated.predict(lung), rtol=1e-4)
    pd.testing.assert_frame_equal(weighted.selection, repeated.selection, rtol=1e-4)


def test_the_unit_of_sampling_weights_does_not_matter():
    lung = load_lung()
    weights = np.random.default_rng(0).uniform(0.5, 2, len(lung))
    small, large = (fit(LUNG, lung, weights=weights * unit) for unit in (1e-3, 1e3))
    assert_allclose(small.predict(), large.predict(), rtol=1e-4)


@pytest.mark.parametrize("window", [0.05, 10])
def test_delayed_entry_recovers_the_true_curve(window):
    rng = np.random.default_rng(0)
    n = round(2500 / min(window, 1))
    x, start = rng.integers(2, size=n), rng.uniform(-0.5, 2, n).clip(0)
    time = rng.exponential(1 / (1 + x))
    stop = np.minimum(time, start + window)
    data = pd.DataFrame({"start": start, "stop": stop, "status": time == stop, "x": x})
    res = fit("Surv(start, stop, status) ~ x", data[time > start], {"decay": 0.1, "starts": 1})
    curves, times = res.survival_curves({"x": [0, 1]}), np.array([0.3, 0.7, 1.5])
    assert_allclose(curves.at(times), np.exp(-np.outer([1, 2], times)), atol=0.04)


def test_splitting_follow_up_hardly_changes_the_fit():
    data = make_interactions(2, 700)[["time", "status", "b1"]].assign(start=0.0)
    pieces = pd.concat(
        data.assign(
            start=data.time * k / 8, time=data.time * (k + 1) / 8, status=data.status * (k == 7)
        )
        for k in range(8)
    )
    whole, split = (fit("Surv(start, time, status) ~ b1", rows) for rows in (data, pieces))
    new, times = {"b1": [0, 1]}, whole.edges
    assert_allclose(
        split.survival_curves(new).at(times), whole.survival_curves(new).at(times), atol=0.005
    )


def test_no_hazard_before_the_first_entry():
    lung = load_lung().assign(exit=lambda d: d.age + d.time / 365.25)
    curves = fit("Surv(age, exit, status) ~ sex", lung).survival_curves().at([lung.age.min(), 70])
    assert (curves.iloc[:, 0] == 1).all() and (curves.iloc[:, 1] < 0.5).all()


def test_a_stratum_is_an_input_with_its_own_follow_up():
    lung = load_lung()
    res = fit("Surv(time, status) ~ age + strata(sex)", lung)
    assert_allclose(res.predict(), fit(LUNG, lung).predict())
    ended = res.survival_curves().at(1000).iloc[:, 0].isna()
    assert_array_equal(ended, lung.groupby("sex").time.transform("max") < 1000)


def test_changing_the_array_after_the_fit_changes_nothing():
    lung = load_lung()
    y, X = Surv(lung.time, lung.status), np.array(lung[["age", "sex"]], float)
    new, expected = X.copy(), PLANNModel(y, X).fit(**QUICK).predict()
    res = PLANNModel(y, X).fit(**QUICK)
    X *= 2
    assert_array_equal(res.predict(new), expected)


def test_sparse_input_is_the_dense_fit():
    lung = load_lung()
    y, X = Surv(lung.time, lung.status), lung[["age", "sex"]].to_numpy(float)
    fits = [PLANNModel(y, matrix).fit(**QUICK) for matrix in (X, sparse.csr_array(X))]
    assert_allclose(fits[0].predict(X), fits[1].predict(sparse.csr_array(X)))


@pytest.mark.parametrize("subjects", [114, 6])
def test_criteria_are_their_formulas(subjects):
    lung = load_lung().assign(family=np.arange(228) % subjects)
    trainer = PLANNModel.from_formula(LUNG + " + cluster(family)", lung).trainer()
    trained = trainer.train(Recipe(hidden=2, decay=0.3, bias_decay=0.001, tol=1e-10, seed=0))
    decays = np.array([0.3] * 10 + [0.001])
    hessian, in_factors = hessian_and_scores(trained.network, trainer.likelihood)
    scores = in_factors[:]
    A, families = hessian + np.diag(2 * decays), scores.reshape(-1, subjects, 11).sum(axis=0)
    loss = trainer.likelihood.evaluate(trained.network.theta, 0 * decays)[0]
    E = loss + decays @ trained.network.theta**2
    assert trainer.criteria(trained) == pytest.approx(
        {
            "loglik": -loss,
            "bic": 2 * loss + 11 * np.log(subjects),
            "nic": 2 * loss + 2 * np.trace(np.linalg.inv(A) @ families.T @ families),
            "evidence": -E - np.log(np.linalg.det(A)) / 2 + np.log(2 * decays).sum() / 2,
        }
    )


@pytest.mark.parametrize("flat", [-0.5, -1e-4, 1e-4])
def test_a_flat_direction_does_not_wreck_nic(flat):
    # A = diag(4, flat) and B = diag(4, 1 / 4); the flat direction gets the decay's curvature, 1.
    log_det, effective = complexity(np.diag([3, flat - 1]), np.diag([2, 0.5]), np.full(2, 0.5))
    assert (log_det, effective) == pytest.approx((np.log(4 * abs(flat)), 1.25))


@pytest.mark.parametrize("criterion", ["bic", "nic", "mse"])
def test_the_papers_recipe_rejects_too_small_a_network(criterion):
    options = {"hidden": [1, 3, 5], "decay": 0.012, "criterion": criterion, "starts": 1}
    res = fit(ALL, make_interactions(3, 1500), options)
    table = res.selection.set_index("hidden")
    assert table["weights"].tolist() == [7, 19, 31]
    assert table.index[table["chosen"]].tolist() == [res.hidden] == [table[criterion].idxmin()]
    assert res.hidden > 1 and res.nobs == 1500
    assert criterion != "mse" or table["accuracy"].between(0.6, 0.8).all()


def test_held_out_mse_sees_overfitting():
    lung = load_lung().dropna()
    options = {"hidden": [1, 12], "decay": 0.012, "criterion": "mse", "starts": 1, "tol": 1e-5}
    table = fit(ALL, lung, options).selection
    assert table["loglik"].is_monotonic_increasing and table["mse"].is_monotonic_increasing


def test_the_decay_is_chosen_by_evidence_under_any_criterion():
    res = fit(LUNG, load_lung(), {"hidden": [2, 3], "criterion": "nic", "starts": 1})
    own = res.selection.query("hidden == @res.hidden").set_index("decay")
    assert own.index.tolist() == [0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2]
    assert res.decay == own["evidence"].idxmax()


def test_many_columns_get_a_larger_decay():
    data = make_weibull(2400, 100, 0.25, 0.5, seed=0)
    train, test = data[:400], data[400:]
    chosen, capped = (
        fit(ALL, train, {"hidden": 4, "decay": d, "starts": 1}) for d in ("evidence", 3.2)
    )
    assert chosen.decay > 3.2
    assert chosen.evaluate(test)["brier"] < capped.evaluate(test)["brier"]


def test_the_seed_alone_decides(capsys):
    model = PLANNModel.from_formula(LUNG, load_lung())
    first = model.fit(3, [0.02, 0.05], seed=1).predict()
    assert_array_equal(first, model.fit(3, [0.02, 0.05], seed=1, n_jobs=2, progress=True).predict())
    assert "starts" in capsys.readouterr().err
    assert not first.equals(model.fit(3, [0.02, 0.05], seed=2).predict())


def test_stopping_short_warns_and_stays_in_the_summary(monkeypatch):
    monkeypatch.setattr(bfgs, "MAX_STEPS", 2)
    with pytest.warns(ConvergenceWarning, match="before it converged"):
        res = fit(LUNG, load_lung())
    assert not res.converged and "before it converged" in str(res.summary())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hidden": 0}, "hidden"),
        ({"hidden": []}, "hidden is empty"),
        ({"hidden": [2, 2.5]}, "hidden"),
        ({"hidden": 10**6}, "limit is 10,000"),
        ({"decay": "nic"}, "evidence"),
        ({"decay": -1}, "decay"),
        ({"decay": np.nan}, "decay"),
        ({"bias_decay": 0}, "bias_decay"),
        ({"starts": 0}, "starts"),
        ({"criterion": "aic"}, "criterion"),
        ({"seed": -1}, "seed"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ArcsurvError, match=message):
        fit(LUNG, load_lung(), options)


@pytest.mark.parametrize("settings", [{"intervals": 0}, {"intervals": 10**6}, {"ties": "efron"}])
def test_bad_settings(settings):
    with pytest.raises(ArcsurvError, match=next(iter(settings))):
        PLANNModel.from_formula(LUNG, load_lung(), **settings)


def test_an_offset_is_refused():
    with pytest.raises(ArcsurvError, match="offset"):
        PLANNModel.from_formula(LUNG + " + offset(age / 100)", load_lung())
