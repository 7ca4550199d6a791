import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from arcsurv import PLANNModel, Surv, load
from arcsurv.datasets import load_veteran
from arcsurv.exceptions import ArcsurvError

VETERAN = load_veteran()


@pytest.fixture(scope="module")
def res():
    formula = "Surv(time, status) ~ log(karno) + karno:age + celltype"
    return PLANNModel.from_formula(formula, VETERAN).fit(3, [0.4, 0.8], starts=2)


def test_the_hazard_integrates_to_the_curve(res):
    hazard = res.hazard(VETERAN.head(4))
    expected = res.survival_curves(VETERAN.head(4)).cumhaz(hazard.columns.right)
    assert_allclose((hazard * hazard.columns.length).cumsum(axis=1), expected)


@pytest.mark.parametrize("variable", ["karno", "age", "celltype"])
def test_an_effect_is_the_mean_risk_with_the_variable_set(res, variable):
    effect = res.effect(variable, VETERAN, times=[30, 90])
    assert set(effect.index) <= set(VETERAN[variable]) and len(effect) > 3
    for value, risks in effect.iloc[::3].iterrows():
        curves = res.survival_curves(VETERAN.assign(**{variable: value}))
        assert_allclose(risks, 1 - curves.at([30, 90]).mean())


def test_an_effect_from_arrays_is_the_tables():
    y, table = Surv(VETERAN.time, VETERAN.status), VETERAN[["age", "karno"]].astype(float)
    X = table.to_numpy()
    from_array = PLANNModel(y, X).fit(2, 0.4).effect("x2", X)
    assert_allclose(from_array, PLANNModel(y, table).fit(2, 0.4).effect("karno", table))
    assert_allclose(X, VETERAN[["age", "karno"]])


@pytest.mark.parametrize("variable", ["absent", "trt", "time"])
def test_only_the_models_variables_have_effects(res, variable):
    with pytest.raises(ArcsurvError, match=variable):
        res.effect(variable, VETERAN)


def test_the_hazard_plot(res):
    rows = VETERAN.head(2).set_axis(["$a$", "_b"])
    ax = res.plot_hazard(rows)
    assert_allclose([step.get_data().values for step in ax.patches], res.hazard(rows))
    assert [text.get_text()[-2:] for text in ax.get_legend().get_texts()] == [r"\$", "_b"]
    first_hazards = [step.get_data().values[0] for step in res.plot().patches]
    assert len(first_hazards) == 5 and np.all(np.diff(first_hazards) < 0)
    with pytest.raises(ArcsurvError, match="no row"):
        res.plot_hazard(rows.assign(age=np.nan))


def test_the_effect_plot(res):
    ax = res.plot_effect("celltype", VETERAN, times=[30, 90])
    expected = res.effect("celltype", VETERAN, times=[30, 90])
    assert_allclose([line.get_ydata() for line in ax.lines], expected.T)
    assert [label.get_text() for label in ax.get_xticklabels()] == list(expected.index)


def test_a_loaded_model_keeps_its_selection_and_effects(res, tmp_path):
    res.save(tmp_path / "net.json")
    loaded = load(tmp_path / "net.json")
    pd.testing.assert_frame_equal(loaded.selection, res.selection)
    pd.testing.assert_frame_equal(loaded.effect("age", VETERAN), res.effect("age", VETERAN))
