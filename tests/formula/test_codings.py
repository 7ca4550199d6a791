"""Contrasts and smooths against R's (codings.R) and patsy's own, under both engines."""

import json
from pathlib import Path

import numpy as np
import patsy
import pytest
from numpy.testing import assert_allclose

from arcsurv.exceptions import ArcsurvError
from arcsurv.formula import Design, frame_from_formula
from arcsurv.formula.functions.smooths import learn_rcs
from tests.formula import frame_of
from tests.reference import table

R = json.loads((Path(__file__).parent / "codings.json").read_text())
LUNG = table("lung")
LUNG["arm"] = np.array(list("abcd"))[np.arange(1, len(LUNG) + 1) % 4]
LUNG["dose"] = 4 - np.arange(1, len(LUNG) + 1) % 4
NEW = LUNG.iloc[[1, 3, 6]].assign(age=[20, 61.5, 95])
MINE = np.array([[1, 0], [0, 2], [-1, -1], [3, 0]])
both_engines = pytest.mark.parametrize("engine", ["formulaic", "patsy"])


def reloaded(frame):
    return Design.from_dict(json.loads(json.dumps(frame.design.to_dict(), allow_nan=False)))


@both_engines
@pytest.mark.parametrize("case", R["matrices"], ids=lambda case: case["side"])
def test_columns_are_rs(case, engine):
    frame = frame_of(case["side"], LUNG, engine=engine)
    assert_allclose(frame.X[:5], case["fit"], atol=1e-9)
    assert_allclose(reloaded(frame).encode(LUNG.iloc[frame.positions[2]]).X, frame.X[[2]])


@pytest.mark.parametrize("name", R["knots"])
def test_knots_are_those_of_rms(name):
    x = {
        "age": LUNG.age,
        "first_50": LUNG.age[:50],
        "karno": LUNG.ph_karno,
        "meal": LUNG.meal_cal,
        "floored": LUNG.time.clip(100),
        "capped": LUNG.time.clip(0, 600),
        "both": LUNG.time.clip(100, 600),
        "short": LUNG.time.clip(150)[:80],
        "loss": LUNG.wt_loss.clip(0),
    }[name].to_numpy(float)
    for count, knots in enumerate(R["knots"][name], 3):
        assert_allclose(learn_rcs(x, count)["knots"], knots)


@both_engines
@pytest.mark.parametrize(
    "side",
    [
        "C(arm, Sum)",
        "C(arm, Sum('b')) * age",
        "C(arm, Helmert)",
        "C(arm, Diff())",
        "C(arm, Poly)",
        "C(dose, Poly([1, 2, 5, 9]))",
        "C(arm, Sum, levels=['c', 'a', 'd', 'b'])",
        "C(arm, [[1, 0], [0, 2], [-1, -1], [3, 0]])",
        "C(arm, MINE)",
    ],
)
def test_contrasts_have_the_columns_and_names_of_statsmodels(side, engine):
    expected = patsy.dmatrix(side, LUNG, return_type="dataframe").drop(columns="Intercept")
    frame = frame_from_formula(f"Surv(time, status) ~ {side}", LUNG, engine=engine)
    assert frame.design.names == list(expected.columns)
    assert_allclose(frame.X, expected, atol=1e-12)
    assert_allclose(reloaded(frame).encode(LUNG[:2]).X, frame.X[:2])


@both_engines
@pytest.mark.parametrize(
    ("side", "lost"),
    [
        ("cc(age, df=4)", 1),
        ("cc(age, df=3, lower_bound=0, upper_bound=100, constraints='center')", 0),
        ("cr(age, df=3, constraints='center')", 0),
        ("te(cr(age, df=3), cc(dose, df=3))", 1),
        ("te(cr(age, df=3), cr(dose, df=3), constraints='center')", 0),
    ],
)
def test_smooths_are_patsys_without_the_constant(side, lost, engine):
    expected = patsy.dmatrix(f"0 + {side}", LUNG)
    frame = frame_of(side, LUNG, engine=engine)
    assert_allclose(frame.X, expected[:, lost:], atol=1e-10)
    new, design = patsy.build_design_matrices([expected.design_info], NEW)[0], reloaded(frame)
    assert_allclose(design.encode(NEW).X, new[:, lost:], atol=1e-10)
    assert design.encode(NEW.assign(age=[None, 50, None])).positions.tolist() == [1]
    assert len(design.encode(NEW[:0])) == 0


@pytest.mark.parametrize(
    ("side", "message"),
    [
        ("C(arm, Summ)", "Summ is neither a contrast"),
        ("C(arm, contr.sum(3))", "for 3 levels, but there are 4"),
        ("C(arm, [[1], [2]])", "codes 2 levels"),
        ("C(arm, base=5)", "position among the 4 levels"),
        ("te(age, dose)", "give it bases"),
        ("rcs(sex, 4)", "3 different knots"),
    ],
)
def test_a_coding_that_does_not_fit_is_refused(side, message):
    with pytest.raises(ArcsurvError, match=message):
        frame_of(side, LUNG)


def test_a_spline_with_no_inner_knot_is_a_line():
    assert_allclose(frame_of("cr(age, df=2)", LUNG).X[:, 0], (LUNG.age - 39) / (82 - 39))


def test_a_variables_name_means_every_term_made_from_it_alone():
    design = frame_of("rcs(age, 3) + sex + log(age) + sex:age", LUNG).design
    assert (design.columns_of("age"), design.columns_of("log(age)")) == ([0, 1, 3], [3])
    assert design.variables["sex:age"] == ["sex", "age"]
