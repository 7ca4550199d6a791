"""Effects by variable, checked against predictions and coefficients."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import arcsurv
from arcsurv import RegCoxModel, Surv, datasets
from arcsurv.exceptions import ArcsurvError, ConvergenceWarning

PBC = datasets.load_pbc()
SPLINE = "ns(age, df = 3) * sex + log(bili) + factor(stage)"


@cache
def fit(right, *options):
    return RegCoxModel.from_formula(f"Surv(time, status) ~ {right}", PBC).fit(
        *options or ("enet", 0)
    )


def predicted_ratio(res, one, other, data=PBC):
    row = data.dropna().head(1)
    return np.exp(res.predict(row.assign(**one)).item() - res.predict(row.assign(**other)).item())


@pytest.mark.parametrize(
    "right",
    [
        SPLINE,
        "age:sex + strata(sex)",
        "age + ns(age, df = 3) + sex",
        "cut(age, c(0, 45, 60, 100)) * sex",
        "I(age / albumin) + C(sex, Sum) * poly(age, 2)",
    ],
)
def test_a_contrast_is_the_ratio_of_two_predictions(right):
    res = fit(right)
    at = {"sex": "m"} | ({"albumin": 3} if "albumin" in right else {})
    expected = predicted_ratio(res, at | {"age": 70}, at | {"age": 50})
    assert res.contrast({"age": 70}, {"age": 50}, at=at)["ratio"] == pytest.approx(expected)
    assert res.effects()["ratio"].notna().all()


def test_levels_and_bands_are_compared_with_the_models_reference():
    res = fit("C(stage, Treatment(3)) + cut(age, c(0, 45, 60, 100)) + I(bili > 2) + ascites")
    effects = res.effects()
    assert_allclose(effects[["ratio", "pvalue"]], res.tidy()[["hazard_ratio", "pvalue"]])
    assert list(effects.index[[0, -2, -1]]) == ["stage[T.1]", "bili[T.bili > 2]", "ascites"]
    assert fit("age").effects(per={"age": 10})["ratio"].item() == pytest.approx(
        fit("age").hazard_ratios.item() ** 10
    )


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_a_bare_matrix_has_effects_too(form):
    X = PBC[["age", "bili"]].to_numpy()
    res = RegCoxModel(Surv(PBC["time"], PBC["status"]), form(X)).fit(lam=0)
    spread = np.diff(np.quantile(X, [0.25, 0.75], axis=0), axis=0)[0]
    assert_allclose(res.effects()["ratio"], res.hazard_ratios**spread)
    assert_allclose(res.anova()["pvalue"][:2], res.pvalues)


def test_dates_and_durations():
    born = pd.Timestamp("2000-01-01") - pd.to_timedelta((PBC["age"] * 365).round(), "D")
    data = PBC.assign(born=born, seen=pd.Timestamp("2000-01-01"), lived=born.max() - born)
    for right, name in [("I(seen - born)", "born"), ("lived", "lived")]:
        res = RegCoxModel.from_formula(f"Surv(time, status) ~ {right}", data).fit(lam=0)
        size = abs(np.log(res.effects().loc[name, "ratio"]))
        assert size == pytest.approx(np.log(fit("age").effects()["ratio"].item()), rel=1e-3)
        assert name in str(res.table()) and res.plot_effect(name)


def test_nonlinearity_is_tested_whatever_the_basis():
    one, other = fit("poly(age, 3) + sex").anova(), fit("bs(age, df = 3) + sex").anova()
    assert_allclose(one, other, rtol=1e-6)
    expected = fit("poly(age, 3) + sex").wald_test(np.eye(4)[1:3]).statistic
    assert one.loc["age (nonlinear)", "statistic"] == pytest.approx(expected)
    assert "age (nonlinear)" not in fit("log(age) * sex + cut(bili, 3)").anova().index


def test_the_curve_and_its_band_are_contrasts():
    res = fit(SPLINE)
    ax = res.plot_effect("age", by="sex", reference=50, labels={"age": "Age", "sex=m": "Men"})
    age, ratio = ax.lines[1].get_xydata()[90]
    expected = res.contrast({"age": age}, {"age": 50}, at={"sex": "m"})
    assert ratio == pytest.approx(expected["ratio"])
    assert_allclose(res.effect_curve("age", "sex", reference=50).loc["m", age], expected[:3])
    assert (ax.lines[1].get_label(), ax.get_xlabel(), len(ax.collections)) == ("Men", "Age", 2)


def test_forest_plots_show_no_basis_column():
    res, penalised = fit(SPLINE), fit(SPLINE, "ridge", 0.1)
    assert_allclose(res.plot().lines[1].get_xdata(), res.effects()["ratio"])
    for each in (res, penalised, penalised.debiased(), penalised.bootstrap(5)):
        names = [label.get_text() for label in each.plot().get_yticklabels()]
        assert len(names) == 6 and names[0].startswith("age, ")


def test_after_a_penalty_intervals_come_from_debiased():
    res = fit(SPLINE + " + trt", "lasso", 0.05)
    contrast = res.contrast({"bili": 4, "trt": 2}, {"bili": 1, "trt": 1})
    assert contrast["ratio"] == pytest.approx(4 ** res.params["log(bili)"])
    assert contrast[1:].isna().all() and "trt" not in res.effects().index
    assert "Shrunken" in str(res.effects()) and "CI" not in str(res.table())
    assert res.debiased().effects()["lower"].notna().all() and len(res.debiased().anova())
    for refused in (res.anova, lambda: res.subgroups("trt", "sex")):
        with pytest.raises(ArcsurvError, match="debiased"):
            refused()


def test_a_saved_model_keeps_its_effects(tmp_path):
    res = fit(SPLINE)
    res.save(tmp_path / "model.json")
    loaded = arcsurv.load(tmp_path / "model.json")
    assert loaded.effects().equals(res.effects()) and loaded.anova().equals(res.anova())
    assert str(loaded.table()) == str(res.table())


def test_what_an_aliased_column_hides_is_not_estimated():
    data = PBC.assign(copy=PBC["age"], arm=np.where(PBC["sex"] == "f", 1, PBC["trt"]))
    res = RegCoxModel.from_formula("Surv(time, status) ~ age + copy + arm", data).fit(lam=0)
    assert res.effects()["ratio"].isna().tolist() == [False, True, False]
    assert res.subgroups("arm", "sex").table["ratio"].isna().tolist() == [True, False, False]


@pytest.mark.parametrize("right", ["trt * sex", "trt + strata(sex)", "trt"])
def test_subgroups_whatever_the_model_has_of_the_grouping(right):
    ours, main = fit(right).subgroups("trt", "sex").table, "strata(sex)" if "(" in right else "sex"
    assert_allclose(ours.loc["sex", "ratio"], fit(f"{main} + trt:sex").hazard_ratios[-2:])
    assert ours["n"].tolist() == [*PBC["sex"].value_counts().sort_index(), len(PBC)]


def test_subgroups_of_several_arms_leave_out_rows_without_a_subgroup():
    colon = datasets.load_colon()
    colon.loc[colon.index[:50], "sex"] = np.nan
    res = RegCoxModel.from_formula("Surv(time, status) ~ rx", colon).fit(lam=0)
    whole = RegCoxModel.from_formula("Surv(time, status) ~ rx * sex", colon).fit(lam=0)
    subgroups = res.subgroups("rx", ["sex"])
    assert_allclose(subgroups.table["ratio"].iloc[[0, 2]], whole.hazard_ratios[:2])
    assert subgroups.table.iloc[0]["interaction_pvalue"] == pytest.approx(
        whole.anova().loc["rx:sex", "pvalue"]
    )
    assert len(subgroups.plot().get_yticklabels()) == 6


def test_a_subgroup_without_events_is_named():
    data = PBC.assign(lucky=(PBC["status"] == 0) & (PBC["age"] < 40))
    res = RegCoxModel.from_formula("Surv(time, status) ~ trt", data).fit(lam=0)
    with pytest.warns(ConvergenceWarning, match=r"lucky\[T.True\]"):
        res.subgroups("trt", "lucky")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda res: res.contrast({"agee": 1}, {"age": 2}), "'agee' is no variable.*age, bili"),
        (lambda res: res.contrast({"sex": "m"}, {"sex": "f"}), "makes strata"),
        (lambda res: res.contrast({"age": np.nan}, {"age": 2}), "age"),
        (lambda res: res.contrast({"bili": "high"}, {"bili": 2}), "bili must be a finite number"),
        (lambda res: res.contrast({"age": [1, 2]}, {"age": 2}), "one value of age"),
        (lambda res: res.contrast(70, 50), "must be a dict"),
        (lambda res: res.effects(at={"sex": "x"}), "sex has no level 'x'"),
        (lambda res: res.effects(per=0), "per, for age"),
        (lambda res: res.subgroups("bili", "status"), "part of the outcome"),
        (lambda res: res.subgroups("bili", "nothing"), "by must name columns"),
        (lambda res: res.table(labels=["Age"]), "labels must be a dict"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ArcsurvError, match=message):
        call(fit("age + bili + age:sex + strata(sex)"))


def test_effects_that_change_are_taken_at_the_median_event_time():
    res = fit("bili + sex + tt(bili, log(t)) + tt(sex, log(t))")
    then = res.time_effects([res.design.reference_time])["hazard_ratio"].to_numpy()
    assert res.contrast({"bili": 2}, {"bili": 1})["ratio"] == pytest.approx(then[0])
    assert res.effects()["ratio"].iloc[1] == pytest.approx(then[1])
    assert res.anova()["df"].to_dict() == {"bili": 2, "sex": 2, "GLOBAL": 4}


def test_a_term_for_missing_values_has_a_row_and_a_constant_has_no_ratio():
    data = PBC.assign(lab=PBC["albumin"].mask(PBC["trt"] == 1), one=1)
    formula = "Surv(time, status) ~ ifelse(is.na(lab), 0, lab) + is.na(lab) + one"
    res = RegCoxModel.from_formula(formula, data).fit(lam=0)
    slope, missing, _ = res.params
    ratios = res.effects()["ratio"]
    assert ratios["lab[missing]"] == pytest.approx(np.exp(missing - slope * data["lab"].median()))
    assert np.isnan(ratios["one"]) and len(res.table().table) == 3


def test_each_imputation_has_its_own_subgroups():
    formula = "Surv(time, status) ~ trt {} older"
    older = [(PBC["age"] > cut).where(PBC.index % 3 == 0, PBC["age"] > 50) for cut in (40, 50, 60)]
    additive, crossed = (
        arcsurv.pool(
            [
                RegCoxModel.from_formula(formula.format(sign), PBC.assign(older=own * 1)).fit(lam=0)
                for own in older
            ]
        )
        for sign in "+*"
    )
    ours = additive.subgroups("trt", "older").table.iloc[1]
    expected = crossed.contrast({"trt": 2}, {"trt": 1}, at={"older": 1})
    assert_allclose(ours[expected.index], expected)


@pytest.mark.parametrize("right", ["karno:factor(period)", "karno * factor(period)"])
def test_a_period_of_follow_up_has_no_effect_of_its_own(right, tmp_path):
    rows = arcsurv.split_follow_up(datasets.load_veteran(), [90, 180])
    formula = "Surv(start, time, status) ~ {} + age:factor(trt)".format
    res = RegCoxModel.from_formula(formula(right), rows).fit(lam=0)
    by_strata = RegCoxModel.from_formula(formula("karno:strata(period)"), rows).fit(lam=0)
    res.save(tmp_path / "fit.json")
    for own in (res, arcsurv.load(tmp_path / "fit.json")):
        table = own.effects(at={"period": 2}).sort_index()
        assert list(table.index) == ["age", "karno", "trt[T.2]"]
        assert_allclose(table["ratio"], by_strata.effects(at={"period": 2})["ratio"].sort_index())
