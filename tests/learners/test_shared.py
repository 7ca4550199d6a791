import numpy as np
import pytest
from scipy import sparse

from arcsurv import BoostCIModel, CoxBoostModel, Surv, SurvivalForestModel
from arcsurv.datasets import load_heart, load_veteran
from arcsurv.exceptions import ArcsurvError

VETERAN = load_veteran()
Y = Surv(VETERAN["time"].to_numpy(), VETERAN["status"].to_numpy())
X = VETERAN[["karno", "prior", "age"]].to_numpy(float)
BOOSTERS = [CoxBoostModel, BoostCIModel]
MODELS = [*BOOSTERS, SurvivalForestModel]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("change", [lambda x: x + 1e12, lambda x: x * 2.0**600, sparse.csr_array])
def test_shifting_scaling_or_sparsity_changes_no_curve(model, change):
    curves = [model(Y, x).fit(20).survival_curves().at([30, 200]) for x in (X, change(X))]
    np.testing.assert_allclose(*curves, atol=1e-5)


@pytest.mark.parametrize("model", BOOSTERS)
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_a_constant_column_gets_exactly_zero(model, form):
    fit = model(Y, form(np.column_stack([np.full(len(X), 0.1), X]))).fit(50)
    assert fit.params.iloc[0] == 0 and fit.params.iloc[1] < 0


@pytest.mark.parametrize("model", BOOSTERS)
def test_summaries_list_the_chosen_columns(model):
    text = str(model.from_formula("Surv(time, status) ~ karno + trt", VETERAN).fit(1).summary())
    assert "\nkarno " in text and "\ntrt " not in text and "1 of 2 columns" in text


@pytest.mark.parametrize("model", [BoostCIModel, SurvivalForestModel])
def test_what_cannot_be_respected_is_refused(model):
    with pytest.raises(ArcsurvError, match="delayed entry"):
        model.from_formula("Surv(start, stop, status) ~ age", load_heart())
    with pytest.raises(ArcsurvError, match="offset"):
        model.from_formula("Surv(time, status) ~ age + offset(trt)", VETERAN)


@pytest.mark.parametrize("model", MODELS)
def test_a_formula_without_covariates_is_refused(model):
    with pytest.raises(ArcsurvError, match="KaplanMeier"):
        model.from_formula("Surv(time, status) ~ 1", VETERAN)


def test_a_forest_asked_to_try_more_columns_than_there_are_tries_all():
    asked, every = (SurvivalForestModel(Y, X).fit(3, max_features=m).predict() for m in (9, 3))
    assert asked.equals(every)
