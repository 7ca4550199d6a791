"""What summaries, tables and reports must tell their reader."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import arcsurv
from arcsurv import AFTModel, RegCoxModel, datasets
from arcsurv.exceptions import ArcsurvError
from tests.reference import table

LUNG = datasets.load_lung()


def words(summary):
    return " ".join(str(summary).split())


@pytest.mark.parametrize("model", [RegCoxModel, AFTModel])
@pytest.mark.parametrize("cluster", ["sex", "one"])
def test_robust_errors_need_more_clusters_than_coefficients(model, cluster, tmp_path):
    formula = f"Surv(time, status) ~ age + sex + cluster({cluster})"
    res = model.from_formula(formula, LUNG.assign(one=1)).fit(lam=0)
    res.save(tmp_path / "model.json")
    for fit in (res, arcsurv.load(tmp_path / "model.json")):
        for refused in (fit.conf_int, fit.tidy, fit.anova, fit.effects, lambda fit=fit: fit.tests):
            with pytest.raises(ArcsurvError, match="more clusters than coefficients"):
                refused()
        text = words(fit.summary())
        assert "more clusters than coefficients" in text and "Pr(" not in text
    for refused in (res.bootstrap, res.model.fit(lam=0.01).debiased().conf_int):
        with pytest.raises(ArcsurvError, match="more clusters than coefficients"):
            refused()


@pytest.mark.parametrize(("count", "doubtful"), [(8, True), (100, False)])
def test_a_summary_counts_the_clusters_and_says_when_they_are_few(count, doubtful):
    data = LUNG.assign(site=np.arange(len(LUNG)) % count)
    res = RegCoxModel.from_formula("Surv(time, status) ~ age + cluster(site)", data).fit(lam=0)
    text = words(res.summary())
    assert f"number of clusters= {count}" in text and ("too few to trust" in text) == doubtful


def test_subjects_with_several_events_have_robust_errors():
    formula, cgd = "Surv(tstart, tstop, status) ~ treat + age", table("cgd")
    by_id = RegCoxModel.from_formula(formula, cgd, id="id").fit(lam=0)
    clustered = RegCoxModel.from_formula(f"{formula} + cluster(id)", cgd).fit(lam=0)
    assert_allclose(by_id.bse, clustered.bse)
    assert by_id.n_clusters == 128 and by_id.bse.iloc[0] > 1.1 * by_id.standard_errors(False)[0]


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("RegCoxModel", {"lam": 0}),
        ("RegCoxModel", {"lam": 0.1}),
        ("AFTModel", {}),
        ("CoxBoostModel", {"steps": 2}),
        ("BoostCIModel", {"steps": 2}),
        ("PLANNModel", {"hidden": 1, "decay": 1, "starts": 1}),
        ("SurvivalForestModel", {"trees": 2}),
    ],
)
def test_a_summary_gives_the_events_left_out_and_the_columns_at_fault(model, options):
    data = LUNG.assign(weight=LUNG["age"].mask(np.arange(len(LUNG)) < 100))
    res = getattr(arcsurv, model).from_formula("Surv(time, status) ~ sex + weight", data)
    text, lost = words(res.fit(**options).summary()), (LUNG["status"][:100] == LUNG["status"].max())
    assert "100 observations" in text and f"{lost.sum()} events" in text and "weight (100)" in text


def test_shrunken_estimates_and_their_percentiles_say_what_they_are():
    res = RegCoxModel.from_formula("Surv(time, status) ~ age + sex", LUNG).fit(lam=0.05)
    boot = res.bootstrap(10)
    assert "shrunken" in str(res.tidy()) and "percentiles" in str(boot.conf_int())
    assert "not confidence intervals" in words(boot) and "lower .95" not in words(boot)
    assert not any("CI" in text.get_text() for text in boot.plot().texts)


def test_a_reports_horizon_is_round():
    years = LUNG.assign(time=LUNG["time"] / 365.25)
    res = RegCoxModel.from_formula("Surv(time, status) ~ sex", years).fit(lam=0)
    scores = next(part for part in res.report_sections() if part.heading == "Fit to these rows")
    assert re.fullmatch(r"by time 0\.\d", *scores.parts[1].columns)
