"""Design matrices against R's (matrices.R), and the coding that new data keeps."""

import json
from pathlib import Path

import numpy as np
import patsy
import pytest

from arcsurv.exceptions import ArcsurvError
from arcsurv.formula import Design, frame_from_formula
from tests.formula import frame_of
from tests.reference import table

CASES = json.loads((Path(__file__).parent / "matrices.json").read_text())
LUNG = table("lung")
LUNG["arm"] = np.array(list("abc"))[np.arange(1, len(LUNG) + 1) % 3]
LUNG["loss"] = LUNG.wt_loss.clip(lower=0)
NEW = LUNG.iloc[[1, 3, 5, 6]].assign(age=[20, 39, 61.5, 95])


@pytest.mark.parametrize("engine", ["formulaic", "patsy"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["side"])
def test_columns_equal_rs_at_the_fit_and_on_new_rows(case, engine):
    frame = frame_from_formula(f"Surv(time, status) ~ {case['side']}", LUNG, engine=engine)
    assert (
        frame.X.shape == (case["n"], len(case["columns"])) == (len(frame), len(frame.design.names))
    )
    np.testing.assert_allclose(frame.X[:6], case["fit"], rtol=1e-10, atol=1e-12)
    loaded = Design.from_dict(json.loads(json.dumps(frame.design.to_dict(), allow_nan=False)))
    np.testing.assert_allclose(loaded.encode(NEW).X, case["new"], rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("side", [case["side"] for case in CASES[::3]])
def test_a_row_is_coded_alone_as_among_others_and_a_blank_row_is_left_out(side):
    design = frame_of(side, LUNG).design
    np.testing.assert_allclose(design.encode(NEW.iloc[2]).X, design.encode(NEW).X[[2]], atol=1e-14)
    assert design.encode(dict.fromkeys(NEW)).X.shape == (0, len(design.names))
    assert design.encode(NEW.iloc[:0]).X.shape == (0, len(design.names))


@pytest.mark.parametrize(
    "side",
    [
        "arm * C(sex) + age:arm",
        "C(sex) + arm:C(sex)",
        "C(arm, Treatment(reference='b')) + np.log(age)",
        "C(arm, levels=['c', 'a', 'b']) + center(age) + standardize(age)",
        "Q('age') + I(age ** 2) + I((age - 60) / 10)",
    ],
)
def test_names_and_columns_are_those_of_statsmodels(side):
    expected = patsy.dmatrix(side, LUNG, return_type="dataframe").drop(columns="Intercept")
    frame = frame_of(side, LUNG)
    assert sorted(frame.design.names) == sorted(expected.columns)
    np.testing.assert_allclose(frame.X, expected[frame.design.names])


def test_cr_is_patsys_without_the_constant():
    expected = patsy.dmatrix("0 + cr(age, df=4)", LUNG)
    frame = frame_of("cr(age, df=4)", LUNG)
    np.testing.assert_allclose(frame.X, expected[:, 1:], atol=1e-12)
    new = patsy.build_design_matrices([expected.design_info], NEW)[0]
    np.testing.assert_allclose(frame.design.encode(NEW).X, new[:, 1:], atol=1e-12)


@pytest.mark.parametrize(
    "side",
    [
        "0 + arm",
        "arm - 1",
        "cr(age, df=4)",
        "bs(age, df=5, intercept=TRUE)",
        "ns(age, 3, intercept=T)",
    ],
)
def test_no_term_spans_the_constant(side):
    X = frame_of(side, LUNG).X
    assert np.linalg.matrix_rank(np.column_stack([X, np.ones(len(X))])) == X.shape[1] + 1


def test_summaries_of_a_column_are_those_of_the_fit():
    side = "I((age - mean(age)) / sd(age)) + I(age > median(age)) + I(age / np.max(age))"
    X = frame_of(side, LUNG).design.encode({"age": [70.0]}).X
    expected = [(70 - LUNG.age.mean()) / LUNG.age.std(), 1, 70 / 82]
    np.testing.assert_allclose(X, [expected])


def test_cut_at_quantiles_keeps_its_breaks():
    side = "cut(age, quantile(age, c(0, 0.5, 1)), include.lowest=TRUE)"
    design = frame_of(side, LUNG).design
    assert design.names[0].endswith("[T.(63,82]]")
    assert design.encode({"age": [39, 63, 64]}).X.ravel().tolist() == [0, 0, 1]
    with pytest.raises(ArcsurvError, match="undefined in row 1"):
        design.encode({"age": [50, 90]})


@pytest.mark.parametrize("side", ["poly(age, 3)", "ns(age, 3)", "bs(age, df=4)", "scale(age)"])
def test_bases_do_not_depend_on_the_columns_origin_or_unit(side):
    moved = LUNG.assign(age=1e30 * (LUNG.age + 1e6))
    np.testing.assert_allclose(frame_of(side, moved).X, frame_of(side, LUNG).X, atol=1e-8)


@pytest.mark.parametrize("dtype", [bool, "boolean", object])
def test_a_boolean_without_its_margin_has_a_column_for_each_value(dtype):
    data = LUNG.assign(male=(LUNG.sex == 1).astype(dtype))
    frame = frame_of("male / age", data)
    assert frame.design.names == ["male", "male[False]:age", "male[True]:age"]
    new = frame.design.encode({"male": [0, 1], "age": [50, 60]})
    assert new.X.tolist() == [[0, 50, 0], [1, 0, 60]]
    with pytest.raises(ArcsurvError, match="knows only False, True"):
        frame.design.encode({"male": 2, "age": 50})


def test_cutting_at_the_default_quantiles_makes_quarters():
    data = LUNG[:8].assign(x=range(8))
    frame = frame_of("cut(x, quantile(x), include.lowest = TRUE)", data)
    assert frame.X.sum(axis=0).tolist() == [2, 2, 2]


@pytest.mark.parametrize("breaks", ["seq(0, 100, by = -1)", "seq(0, 1e9)", "seq(0, 9, 1e-9)"])
def test_a_sequence_that_never_arrives_is_refused(breaks):
    with pytest.raises(ArcsurvError, match="must step to its end"):
        frame_of(f"cut(age, {breaks})", LUNG)
