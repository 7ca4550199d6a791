"""Rubin's rules against R's mice (reference/pooling.R), and what pooled results can do."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import arcsurv
from arcsurv import AFTModel, CauseSpecificModel, RegCoxModel, pool
from arcsurv.exceptions import ArcsurvError
from tests.reference import table

R = json.loads((Path(__file__).parents[1] / "reference/pooling.json").read_text())
RIGHT = {
    "cox": "age + sex + meal_cal + wt_loss",
    "cluster": "age + ph_ecog + log(meal_cal) + strata(sex) + cluster(ward)",
    "complete": "age + sex",
    "weibull": "sex + meal_cal + wt_loss",
}


def imputed_tables():
    for k in range(6):
        lung = table("lung").assign(ward=np.arange(1, 229) % 57)
        for name, values in R["values"].items():
            lung.loc[lung[name].isna(), name] = values[k]
        yield lung


TABLES = list(imputed_tables())


def fits_of(right, model=RegCoxModel, **options):
    formula = f"Surv(time, status) ~ {right}"
    return [model.from_formula(formula, lung).fit(**{"lam": 0} | options) for lung in TABLES]


@pytest.mark.parametrize("name", RIGHT)
def test_pooling_agrees_with_mice(name):
    res = pool(fits_of(RIGHT[name], AFTModel if name == "weibull" else RegCoxModel))
    ours = [res.params, res.bse, res.df, res.fmi, res.pvalues, res.conf_int()[0]]
    for values, theirs in zip(ours, R["cases"][name].values()):
        assert_allclose(values, theirs[: len(values)], rtol=1e-6, atol=1e-12)


def test_a_joint_test_agrees_with_mice():
    test = pool(fits_of(RIGHT["cox"])).wald_test("meal_cal = 0, wt_loss = 0")
    ours = [test.statistic, test.df_num, test.df_denom, test.pvalue]
    assert_allclose(ours, R["cases"]["cox"]["joint"], rtol=1e-6)


def test_tests_of_proportional_hazards_are_combined_as_mitml_does():
    test = pool(fits_of("age + meal_cal")).test_ph()
    assert_allclose(test.table["pvalue"], R["zph"], rtol=1e-4)


def test_a_term_of_one_column_is_tested_as_its_coefficient_is():
    res = pool(fits_of(RIGHT["cox"]))
    assert_allclose(res.wald_test_terms().table["pvalue"], res.pvalues)
    assert_allclose(res.anova()["pvalue"][:4], res.pvalues)
    assert_allclose(res.contrast({"wt_loss": 1}, {"wt_loss": 0})["pvalue"], res.pvalues["wt_loss"])


@pytest.mark.parametrize("model", [RegCoxModel, AFTModel])
def test_curves_are_the_mean_and_their_limits_add_the_spread(model):
    fits, new, times = fits_of("meal_cal", model), {"meal_cal": [200, 2500]}, [0, 100, 400]
    each = [fit.survival_curves(new) for fit in fits]
    curves, values = pool(fits).survival_curves(new), np.array([c.at(times) for c in each])
    assert_allclose(curves.at(times), values.mean(axis=0))
    assert_allclose(curves.rmst(400), np.mean([c.rmst(400) for c in each], axis=0))
    within = np.mean([(c.conf_int(times)[0] - c.at(times)) ** 2 for c in each], axis=0)
    margin = np.sqrt(within + 1.959964**2 * 7 / 6 * values.var(axis=0, ddof=1))
    assert_allclose(curves.conf_int(times)[0], values.mean(axis=0) - margin, rtol=1e-6)
    assert (curves.at(curves.median().to_numpy()).to_numpy().diagonal() <= 0.5 + 1e-9).all()


def test_pooling_copies_of_one_fit_changes_no_estimate():
    fit = fits_of("sex + wt_loss")[0]
    res, new = pool([fit] * 3), {"sex": 1, "wt_loss": 5}
    assert_allclose([res.params, res.bse], [fit.params, fit.bse])
    for read in (
        lambda r: r.survival_curves(new, given=100).conf_int([300])[0],
        lambda r: r.marginal_curves("sex").difference([100, 300]),
        lambda r: r.marginal_curves("sex").rmst_difference(300),
        lambda r: r.predict(new, "risk"),
    ):
        assert_allclose(read(res), read(fit))


def test_cause_specific_fits_are_pooled_by_cause(tmp_path):
    formula = "Surv(time, (status == 2) * (1 + ward %% 2), censored=0) ~ sex + meal_cal"
    fits = [CauseSpecificModel.from_formula(formula, lung).fit() for lung in TABLES[:3]]
    res, new = pool(fits), {"sex": 1, "meal_cal": 900}
    assert_allclose(res.fmi[2], pool([fit[2] for fit in fits]).fmi)
    res.save(tmp_path / "causes.json")
    for each in (res, arcsurv.load(tmp_path / "causes.json")):
        risks = sum(each.incidence_curves(new, cause).at([100, 500]).to_numpy() for cause in (1, 2))
        assert_allclose(risks + each.survival_curves(new).at([100, 500]), 1)


@pytest.mark.parametrize(
    ("fits", "message"),
    [
        (lambda: fits_of("age")[:1], "at least 2 fits"),
        (lambda: fits_of("age")[0], "at least 2 fits"),
        (lambda: [*fits_of("age")[:1], *fits_of("age", AFTModel)], "not CoxResults, AFTResults"),
        (lambda: [*fits_of("age")[:1], *fits_of("sex")], "Fits 0 and 1 differ in their terms"),
        (lambda: fits_of("age", lam=0.1), "penalised"),
        (lambda: fits_of("scale(meal_cal)"), r"scale\(meal_cal\) has other knots"),
    ],
)
def test_fits_that_cannot_be_pooled_are_refused(fits, message):
    with pytest.raises(ArcsurvError, match=message):
        pool(fits())


def test_tables_that_were_imputed_elsewhere_cannot_be_resampled():
    with pytest.raises(ArcsurvError, match="imputed elsewhere"):
        pool(fits_of("meal_cal")).validate(reps=2)
