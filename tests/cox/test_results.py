import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from arcsurv import ElasticNet, RegCoxModel, Surv
from arcsurv.exceptions import ArcsurvError, ConvergenceWarning
from arcsurv.regression import fitted, likelihood_tests
from tests.cox.fits import LUNG, fit, lung_fit, simulated
from tests.reference import table


def test_nothing_is_computed_before_it_is_read():
    res = fit(LUNG, table("lung"))
    assert not {"eta", "likelihood", "baseline", "bread", "concordance"} & set(vars(res))


def test_predictions_follow_their_definitions():
    data = table("tied")
    res = fit("Surv(time, status) ~ x1 + arm + offset(off)", data, weights="w_int")
    X = np.column_stack([data["x1"], data["arm"] == "b", data["arm"] == "c"])
    lp, parts = (
        X @ res.params + data["off"],
        (X - np.average(X, 0, data["w_int"])) * res.params.values,
    )
    assert_allclose(res.predict(), lp)
    assert_allclose(res.predict(which="risk"), np.exp(lp - np.average(lp, weights=data["w_int"])))
    terms = res.predict(which="terms")
    assert list(terms) == ["x1", "arm"]
    assert_allclose(terms, np.column_stack([parts[:, 0], parts[:, 1:].sum(axis=1)]))
    cumhaz = res.survival_curves(data).cumhaz([3]).iloc[:, 0]
    for centered, risk in [(False, np.exp(lp)), (True, res.predict(which="risk"))]:
        assert_allclose(res.baseline_hazard([3], centered)["cumhaz"].item() * risk, cumhaz)


@pytest.mark.parametrize("which", ["lp", "risk", "expected", "terms"])
def test_new_rows_keep_their_order_and_missing_values(which):
    new = table("lung").iloc[[5, 0, 3, 3]].set_axis(["c", "missing", "a", "a"])
    predicted = pd.DataFrame(lung_fit().predict(new, which))
    assert predicted.index.equals(new.index)
    assert predicted.isna().all(axis=1).tolist() == [False, True, False, False]
    assert len(lung_fit().predict(new[:0], which)) == 0


def test_without_new_data_the_rows_are_the_fitted_ones():
    res, used = lung_fit(), table("lung").dropna(subset=["wt_loss", "ph_ecog"]).index
    for labelled in (res.predict(), res.residuals("score"), res.survival_curves().median()):
        assert labelled.index.equals(used)


def test_equal_rows_get_equal_predictions():
    data = simulated(0, 200, np.linspace(-0.3, 0.3, 11))
    assert fit("Surv(time, status) ~ .", data).predict(data.iloc[[7] * 37]).nunique() == 1


def test_a_wild_outlier_overflows_nothing():
    data = simulated(1)
    data.loc[data["time"].idxmin(), ["x0", "status"]] = 1e5, 1
    res = fit("Surv(time, status) ~ x0 + x1", data)
    lower, upper = res.survival_curves().conf_int([0, 0.5])
    tame = data["x0"] < 100
    assert res.survival_curves().at([0, 0.5])[~tame].to_numpy().tolist() == [[1, 0]]
    assert (lower[tame] <= upper[tame]).all(axis=None)
    assert np.isfinite(res.residuals("deviance")).all()


def test_a_penalised_fit_refuses_the_usual_inference():
    res = lung_fit(0.05)
    for ask in (
        *(lambda name=name: getattr(res, name) for name in ("bse", "pvalues", "tests")),
        *(res.cov_params, res.conf_int, res.wald_test_terms, lambda: res.wald_test("age = 0")),
        lambda: res.survival_curves().conf_int([100]),
        lambda: lung_fit().compare_lr_test(res),
    ):
        with pytest.raises(ArcsurvError, match=r"debiased\(\) or bootstrap\(\)"):
            ask()
    assert "se(coef)" not in res.summary().as_text()
    assert list(res.tidy()) == ["coef", "hazard_ratio"]


def breslow_information(X, time, event, eta):
    information = 0
    for moment in time[event]:
        at_risk = time >= moment
        information += np.cov(X[at_risk].T, aweights=np.exp(eta[at_risk]), bias=True)
    return information


@pytest.mark.parametrize("columns", [6, 45])
@pytest.mark.parametrize("l1_ratio", [0, 0.1])
def test_effective_degrees_of_freedom(columns, l1_ratio):
    data, factor = simulated(2, 30, np.linspace(-0.3, 0.3, columns)), np.arange(columns) % 50 / 9
    res = fit("Surv(time, status) ~ .", data, ElasticNet(l1_ratio, factor), 0.05, ties="breslow")
    kept = (res.params != 0).to_numpy()
    X, time, event = data.filter(like="x").to_numpy()[:, kept], data["time"], data["status"] == 1
    information = breslow_information(X, time, event, res.predict().to_numpy())
    ridge = np.diag(30 * 0.05 * (1 - l1_ratio) * factor[kept] * X.var(axis=0))
    df = np.trace(np.linalg.solve(information + ridge, information))
    assert_allclose([res.aic, res.bic], -2 * res.llf + df * np.array([2, np.log(event.sum())]))


def test_the_lasso_counts_its_terms():
    res = fit(LUNG, table("lung"), "lasso", 0.07)
    assert 0 < res.df_model == (res.params != 0).sum() < 4


def test_a_fit_past_the_limit_of_inversion_still_has_a_summary(monkeypatch):
    for module in (fitted, likelihood_tests):
        monkeypatch.setattr(module, "MOST_INVERTED", 2)
    res = fit(LUNG, table("lung"), "ridge", 0.1)
    assert np.isnan(res.aic)
    assert "AIC" not in res.summary().as_text()
    with pytest.raises(ArcsurvError, match="limit is 2"):
        res.residuals("dfbeta")


@pytest.mark.parametrize("lam", [0, 0.01])
def test_a_sparse_design_in_blocks_gives_the_dense_answers(lam, monkeypatch):
    data = simulated(3, 150, np.linspace(-1, 1, 7), tied=True)
    y, X = Surv(data["time"], data["status"]), data.filter(like="x").clip(0).to_numpy()

    def answers(X):
        res = RegCoxModel(y, X, cluster=np.arange(150) // 2).fit(lam=lam)
        kinds = ("score", "dfbeta", "scaled_schoenfeld")
        found = [res.aic, res.test_ph().table, res.debiased().bse, *map(res.residuals, kinds)]
        found.append(res.predict(X, "terms"))
        return found if lam else [*found, res.tests, res.survival_curves(X).conf_int([2])]

    dense = answers(X)
    monkeypatch.setattr(fitted, "_BLOCK", 300)
    for ours, theirs in zip(answers(sparse.csr_array(X)), dense):
        assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6)


def test_a_wide_sparse_design_is_never_dense():
    data, rng = simulated(4, 2000), np.random.default_rng(0)
    places = rng.integers(2000, size=40_000), rng.integers(20_000, size=40_000)
    noise = sparse.csc_array((np.ones(40_000), places), shape=(2000, 20_000))
    X = sparse.hstack([sparse.csc_array(data[["x0"]].to_numpy()), noise])
    res = RegCoxModel(Surv(data["time"], data["status"]), X).fit(lam=0.2)
    tracemalloc.start()
    res.summary(), res.predict(X), res.survival_curves(X).at([1]), res.test_ph()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 2000 * 20_000 / 10


def test_the_summary_says_what_was_done_to_the_data():
    text = fit("Surv(time, status) ~ age + I(2 * age) + wt_loss", table("lung")).summary().as_text()
    assert "(14 observations deleted due to missingness)" in text
    assert "coded 1/2" in text
    assert "earlier columns: I(2 * age)" in " ".join(text.split())
    assert "lower .9 " in lung_fit().summary(alpha=0.1).as_text()


def test_the_summary_keeps_the_warning_of_no_finite_maximum():
    data = pd.DataFrame({"time": range(1, 7), "status": 1, "dose": [1, 1, 1, 0, 0, 0]})
    with pytest.warns(ConvergenceWarning):
        res = fit("Surv(time, status) ~ dose", data)
    assert "coefficient of dose may be infinite" in " ".join(res.summary().as_text().split())
    assert res.bse["dose"] > 1000


def test_results_pickle_with_all_that_they_have_computed():
    res = fit(LUNG, table("lung"))
    text, curves = res.summary().as_text(), res.survival_curves()
    copy, copied_curves = pickle.loads(pickle.dumps((res, curves)))
    assert copy.summary().as_text() == text
    assert copy.residuals("dfbeta").equals(res.residuals("dfbeta"))
    assert copied_curves.conf_int([90])[0].equals(curves.conf_int([90])[0])


def test_a_sampling_design_supplies_its_own_variance():
    res = lung_fit()
    plain = res.bse, res.tests, res.summary().as_text()
    doubled = res.adjusted(lambda scores: 4 * scores.T @ scores, ["Sampled by design."])
    assert_allclose(doubled.cov_params(), 4 * res.cov_params(robust=True))
    assert_allclose(doubled.debiased().bse, doubled.bse)
    assert "robust_score" in doubled.tests.index
    assert "Sampled by design." in doubled.summary().as_text()
    assert res.bse.equals(plain[0]) and res.tests.equals(plain[1])
    assert res.summary().as_text() == plain[2]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda res: res.predict(which="hazard"), "which must be one of"),
        (lambda res: res.residuals("partial"), "kind must be one of"),
        (lambda res: res.conf_int(95), "alpha must be"),
        (lambda res: res.baseline_hazard([-1]), "not negative"),
        (lambda res: res.test_ph("sqrt"), "transform must be"),
        (lambda res: res.validate(reps=0), "reps must be"),
        (lambda res: res.bootstrap(seed=1.5), "seed must be"),
        (lambda res: res.save(None), "path must be"),
    ],
)
def test_bad_options_are_named(ask, message):
    with pytest.raises(ArcsurvError, match=message):
        ask(lung_fit())


def test_proportionality_is_rejected_for_the_effect_that_fades():
    res = fit("Surv(time, status) ~ karno + age", table("veteran"), lam=0.001)
    unpenalised = fit("Surv(time, status) ~ karno + age", table("veteran")).test_ph().table
    assert_allclose(res.test_ph().table["statistic"], unpenalised["statistic"], rtol=0.02)
    assert "effect of karno may change" in repr(res.test_ph())


def test_proportionality_needs_a_coefficient_and_two_event_times():
    with pytest.raises(ArcsurvError, match="no coefficient"):
        lung_fit(5).test_ph()
    with pytest.raises(ArcsurvError, match="one time"):
        fit("Surv(time, status) ~ x0", simulated(0).assign(time=1)).test_ph()
