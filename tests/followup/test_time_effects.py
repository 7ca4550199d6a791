"""tt() terms, against R's coxph (reference/time.R) and against follow-up split at every event."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import arcsurv
from arcsurv import KaplanMeier, PLANNModel, RegCoxModel, split_follow_up
from arcsurv.cox.time_varying import likelihood, risks
from arcsurv.exceptions import ArcsurvError
from tests.followup import R
from tests.reference import table

VETERAN = table("veteran").assign(id=range(137), w=1 + np.arange(1, 138) % 3)
FORMULA = "Surv(time, status) ~ trt + karno + tt(karno, log(t + 20))"


@pytest.fixture(scope="module")
def fit():
    return RegCoxModel.from_formula(FORMULA, VETERAN).fit(lam=0)


@pytest.fixture(autouse=True)
def several_blocks(monkeypatch):
    monkeypatch.setattr(likelihood, "_BLOCK_CELLS", 4000)


@pytest.mark.parametrize("case", R["tt"], ids=lambda case: case["formula"])
def test_fits_agree_with_r(case):
    model = RegCoxModel.from_formula(case["formula"], table(case["data"]), ties=case["ties"])
    res = model.fit(lam=0)
    assert_allclose([res.params, res.bse], [case["coef"], case["se"]], rtol=1e-6)
    assert_allclose([res.llnull, res.llf], case["loglik"], rtol=1e-9)
    assert_allclose(res.tests.statistic["score"], case["score"], rtol=1e-7)
    assert_allclose(res.concordance, case["concordance"], rtol=1e-9)


@pytest.mark.parametrize(("g", "case"), list(zip(["log(t + 20)", "t > 100"], R["expanded"])))
def test_weights_clusters_and_curves_agree_with_r_on_split_rows(g, case, tmp_path):
    formula = f"Surv(time, status) ~ trt + karno + tt(karno, {g}) + cluster(id)"
    res = RegCoxModel.from_formula(formula, VETERAN, weights="w").fit(lam=0)
    assert_allclose([res.params, res.bse], [case["coef"], case["se"]], rtol=1e-6)
    assert_allclose([res.concordance, res.concordance_se], case["concordance"], rtol=1e-6)
    assert_allclose(res.residuals()[:6], case["martingale"], rtol=1e-6)
    res.save(tmp_path / "tt.json")
    for each in (res, arcsurv.load(tmp_path / "tt.json")):
        curves = each.survival_curves({"trt": 2, "karno": 40})
        assert_allclose(curves.at([10, 100, 300]).iloc[0], case["survival"], rtol=1e-6)


def test_medians_and_restricted_means_follow_the_curves(fit):
    curves, days = fit.survival_curves(VETERAN[:3]), np.arange(400)
    survival = curves.at(days).to_numpy()
    assert_allclose(curves.rmst(400), survival.sum(axis=1))
    assert_allclose(curves.median(), (survival > 0.5).sum(axis=1))


def test_the_effect_over_time_joins_a_variables_terms(fit):
    r = np.array([0, 1, np.log(120)])
    coef, se = r @ fit.params, np.sqrt(r @ fit.cov_params() @ r)
    shown = fit.time_effects([100]).loc[("karno", 100), ["hazard_ratio", "upper"]]
    assert_allclose(shown, np.exp([coef, coef + 1.959964 * se]))
    line = fit.plot_time_effects("karno").lines[0]
    assert_allclose(np.interp(100, *line.get_data()), np.exp(coef), rtol=1e-4)
    at_median = [0, 1, np.log(np.quantile(VETERAN.time[VETERAN.status == 1], 0.5) + 20)]
    assert_allclose(fit.predict({"trt": 0, "karno": 1}), fit.params @ at_median)


def test_a_factor_has_a_panel_for_each_level():
    formula = "Surv(time, status) ~ celltype + tt(celltype, cut(t, c(0, 50, Inf)))"
    res = RegCoxModel.from_formula(formula, VETERAN).fit(lam=0)
    assert res.params.index[3] == "tt(celltype, cut(t, [0, 50, np.inf]))[T.large][T.(50,inf]]"
    late = res.time_effects([60]).coef.droplevel("time")
    assert_allclose(late, res.params[:3] + res.params[3:].to_numpy())
    assert [ax.get_title("left") for ax in res.plot_time_effects().axes] == list(
        res.params.index[:3]
    )


def test_the_fit_can_be_compared_with_that_of_constant_effects(fit):
    plain = RegCoxModel.from_formula("Surv(time, status) ~ trt + karno", VETERAN).fit(lam=0)
    assert_allclose(fit.compare_lr_test(plain).statistic, 2 * (fit.llf - plain.llf))


def test_a_penalised_fit_is_optimal_for_the_expanded_table():
    res = RegCoxModel.from_formula(FORMULA, VETERAN).fit("lasso", lam=0.02)
    events = VETERAN.time[VETERAN.status == 1]
    rows = split_follow_up(VETERAN, events).assign(g=lambda d: d.karno * np.log(d.time + 20))
    expanded = RegCoxModel.from_formula("Surv(start, time, status) ~ trt + karno + g", rows)
    scale = VETERAN[["trt", "karno", "karno"]].std(ddof=0).to_numpy()
    scale = scale * [1, 1, np.sqrt(np.mean(np.log(events + 20) ** 2))]
    score, beta = expanded.score(res.params.to_numpy()) / scale / 137, res.params.to_numpy()
    assert_allclose(score[beta != 0], 0.02 * np.sign(beta[beta != 0]), atol=1e-6)
    assert (abs(score) <= 0.02 + 1e-6).all()


def test_cross_validation_with_a_constant_function_is_that_of_the_plain_model():
    options = {"lams": [0.3, 0.1, 0.01], "cv": 3}
    timed, plain = (
        RegCoxModel.from_formula(f"Surv(time, status) ~ age + {term}", VETERAN).fit(
            standardize=False, **options
        )
        for term in ("tt(karno, t^0)", "karno")
    )
    assert_allclose(timed.cv.table["mean"], plain.cv.table["mean"], rtol=1e-5)


def simulated(n, p, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x")
    time = np.ceil(300 * rng.exponential(np.exp(-data["x0"] / 2 - data["x1"] / 2)))
    return data.assign(time=time, status=1 * (rng.random(n) < 0.8))


def test_a_penalised_fit_is_optimal_where_the_design_is_read_in_single_precision():
    model = RegCoxModel.from_formula("Surv(time, status) ~ . + tt(x0, log(t))", simulated(600, 40))
    assert model.covariates.prefers_float32
    res = model.fit("lasso", lam=0.02)
    beta = res.params.to_numpy()
    score = model.loss.likelihood.derivatives(beta, False)[1] / model.covariates.scale / 600
    assert res.converged and beta.any()
    assert_allclose(score[beta != 0], 0.02 * np.sign(beta[beta != 0]), atol=1e-6)
    assert (abs(score) <= 0.02 + 1e-6).all()


@pytest.mark.parametrize("slope", [0, 0.1, -0.6, 40])
@pytest.mark.parametrize("outcome", ["time, status", "start, time, status"])
def test_interpolated_risks_give_the_sums_of_tabulated_ones(outcome, slope, monkeypatch):
    data = simulated(400, 4).assign(start=lambda d: d.time // 2 * (d.x2 > 0), w=lambda d: 5 + d.x2)
    terms = "x0 + tt(x0, log(t)) + tt(x1, log(t)) + strata(x2 > 1) + offset(x3)"
    model = RegCoxModel.from_formula(f"Surv({outcome}) ~ {terms}", data, weights="w")
    own, beta, found = model.loss.likelihood, np.array([0.3, slope, 0.02]), []
    for sets_a_node in 0.01, np.inf:
        monkeypatch.setattr(risks, "_SETS_A_NODE", sets_a_node)
        found.append([*own.derivatives(beta, True), own.log_hazard(beta), *own.residuals(beta)])
        in_one_block = isinstance(own._blocks(beta), list)
        assert in_one_block == (sets_a_node < 1 and slope < 40)  # extreme risks would lose digits
    for interpolated, tabulated in zip(*found):
        assert_allclose(interpolated, tabulated, rtol=1e-8, atol=1e-8)


def test_memory_is_linear_in_the_rows():
    rng, n = np.random.default_rng(0), 2000
    data = pd.DataFrame({"time": rng.exponential(size=n), "status": 1, "x": rng.normal(size=n)})
    model = RegCoxModel.from_formula("Surv(time, status) ~ x + tt(x, log(t))", data)
    tracemalloc.start()
    model.fit(lam=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * n * n / 2 / 5  # a fifth of one column of the expanded table


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("tt(karno)", r"Say how the effect of karno changes.*tt\(karno, log\(t \+ 20\)\)"),
        ("tt(karno, log(time))", "a function of t alone"),
        ("tt(karno, t):trt", "a term by itself"),
        ("log(tt(karno, t))", "a term by itself"),
        ("tt(karno, log(t - 1))", "infinite or undefined at the time 1"),
        ("tt(karno, cut(t, c(0, 90, 500)))", "infinite or undefined at the time 553, 587"),
    ],
)
def test_bad_terms_are_refused(right, message):
    with pytest.raises(ArcsurvError, match=message):
        RegCoxModel.from_formula(f"Surv(time, status) ~ {right}", VETERAN)


@pytest.mark.parametrize("model", [PLANNModel, KaplanMeier, arcsurv.ActiveSession])
def test_other_models_refuse_it(model):
    with pytest.raises(ArcsurvError, match=r"cannot take tt\(\)"):
        model.from_formula(FORMULA, VETERAN)
