"""Tests of hypotheses, against statsmodels' own Cox model and against their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chi2
from statsmodels.base.model import LikelihoodModelResults
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.iolib.summary2 import summary_col

from arcsurv.exceptions import ArcsurvError, ArcsurvWarning
from tests.cox.fits import fit
from tests.reference import table

VETERAN = table("veteran")
FORMULA = "Surv(time, status) ~ celltype + karno * trt"


@pytest.fixture(scope="module")
def ours():
    return fit(FORMULA, VETERAN)


@pytest.fixture(scope="module")
def theirs(ours):
    model = PHReg(VETERAN["time"], ours.model.frame.X, VETERAN["status"], ties="efron")
    model.data.xnames = list(ours.params.index)
    found = model.fit()
    results = LikelihoodModelResults(model, found.params, found.cov_params())
    results.df_resid = len(VETERAN) - 6
    return results


HYPOTHESES = [
    "karno = 0",
    "celltype[T.large] = celltype[T.squamous], karno + 2 * karno:trt = -0.03",
    np.eye(6)[:3],
    (np.eye(6)[3:], [0, 1, 0]),
]


@pytest.mark.parametrize("hypothesis", HYPOTHESES)
@pytest.mark.parametrize("use_f", [False, True])
def test_wald_test(ours, theirs, hypothesis, use_f):
    one, other = (res.wald_test(hypothesis, use_f=use_f, scalar=True) for res in (ours, theirs))
    assert type(one) is type(other)
    for name in ("statistic", "pvalue", "df_denom"):
        assert_allclose(getattr(one, name), getattr(other, name), rtol=1e-6)


@pytest.mark.parametrize("hypothesis", HYPOTHESES)
def test_contrasts(ours, theirs, hypothesis):
    one, other = (res.t_test(hypothesis).summary_frame() for res in (ours, theirs))
    assert_allclose(one, other, rtol=1e-6)


def test_wald_test_terms(ours, theirs):
    found = ours.wald_test_terms(combine_terms=["trt"], extra_constraints=[("own", "karno = 0")])
    columns = {"celltype": [0, 1, 2], "karno": [3], "trt": [4], "karno:trt": [5]}
    expected = [*columns.items(), ("trt", [4, 5]), ("own", [3])]
    assert list(found.table.index) == [name for name, _ in expected]
    assert list(found.table) == ["statistic", "pvalue", "df_constraint"]
    for row, (_, own) in zip(found.table.to_numpy(), expected):
        test = theirs.wald_test(np.eye(6)[own], scalar=True)
        assert_allclose(row, [test.statistic, test.pvalue, len(own)], rtol=1e-6)
    assert list(ours.wald_test_terms(skip_single=True).table.index) == ["celltype"]


def test_tidy(ours, theirs):
    tidy = ours.tidy(alpha=0.1)
    assert_allclose(tidy[["coef_lower", "coef_upper"]], theirs.conf_int(0.1), rtol=1e-6)
    assert_allclose(tidy["hazard_ratio_upper"], np.exp(theirs.conf_int(0.1)[:, 1]), rtol=1e-6)
    assert_allclose(tidy["pvalue"], theirs.pvalues, rtol=1e-6)


@pytest.mark.parametrize("hypothesis", ["weight = 0", "karno *", np.eye(2), None, [[np.nan] * 6]])
def test_an_unreadable_hypothesis_is_refused(ours, hypothesis):
    with pytest.raises(ArcsurvError, match="hypothesis"):
        ours.wald_test(hypothesis)


def test_aliased_columns_are_not_tested():
    res = fit("Surv(time, status) ~ x1 + x1_copy + x2", table("tied"))
    assert res.wald_test_terms().table["df_constraint"].tolist() == [1, 0, 1]
    assert_allclose(res.wald_test("x2 = 0").pvalue, res.pvalues["x2"])
    with pytest.raises(ArcsurvError, match="aliased x1_copy"):
        res.wald_test("x1_copy = 0")


def test_nested_models(ours):
    smaller = fit("Surv(time, status) ~ karno", VETERAN)
    statistic = ours.tests.loc["lr", "statistic"] - smaller.tests.loc["lr", "statistic"]
    assert_allclose(ours.compare_lr_test(smaller), [statistic, chi2.sf(statistic, 5), 5])
    null = fit("Surv(time, status) ~ 1", VETERAN)
    assert_allclose(ours.compare_lr_test(null)[0], ours.tests.loc["lr", "statistic"])
    with pytest.raises(ArcsurvError, match="not nested"):
        smaller.compare_lr_test(ours)
    clustered = fit(FORMULA + " + cluster(age)", VETERAN)
    with pytest.warns(ArcsurvWarning, match="independent"):
        clustered.compare_lr_test(smaller)


@pytest.mark.parametrize(
    ("formula", "rows", "ties"),
    [("karno", 100, "efron"), ("karno + strata(trt)", 137, "efron"), ("karno", 137, "breslow")],
)
def test_likelihoods_of_different_data_are_not_compared(ours, formula, rows, ties):
    with pytest.raises(ArcsurvError, match="cannot be compared"):
        ours.compare_lr_test(fit(f"Surv(time, status) ~ {formula}", VETERAN[:rows], ties=ties))


def test_models_side_by_side(ours):
    debiased = fit("Surv(time, status) ~ karno + age", VETERAN, lam=0.05).debiased()
    shown = summary_col([ours, debiased], stars=True, model_names=["a", "b"]).tables[0]
    assert shown.loc["karno", "b"] == f"{debiased.params['karno']:.4f}***"
    assert shown.loc["age", "a"] == ""
    assert shown.loc["Events"].tolist() == ["128", "128"]
