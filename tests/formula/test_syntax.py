"""What a formula means: spellings, the algebra of terms, names and limits."""

import subprocess
import sys
from functools import reduce

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcsurv.exceptions import ArcsurvError, ArcsurvWarning
from arcsurv.formula import frame_from_formula, frame_of_groups
from arcsurv.formula.syntax import label, parse_expression
from tests.formula import frame_of


@pytest.mark.parametrize(
    ("right", "names"),
    [
        ("x:z + g + x", ["g[T.b]", "g[T.c]", "x", "x:z"]),
        ("x * z + z:x + x", ["x", "z", "x:z"]),
        ("z + x:z", ["z", "x:z"]),
        ("(x + z + log(x))^2", ["x", "z", "log(x)", "x:z", "x:log(x)", "z:log(x)"]),
        ("(x + z)**9 - z", ["x", "x:z"]),
        (".", ["x", "z", "g[T.b]", "g[T.c]"]),
        (". - g - z + z", ["x", "z"]),
        (". + strata(g) + offset(log(z))", ["x"]),
        (".^2 + cluster(g)", ["x", "z", "x:z"]),
        ("-1 + g", ["g[T.b]", "g[T.c]"]),
        ("x - z + 0", ["x"]),
        ("1", []),
        ("I(x^2) + I(x**2)", ["I(x ** 2)"]),
        ("factor(g) + as.factor(g) + C(g)", ["C(g)[T.b]", "C(g)[T.c]"]),
        ("I(x>50&z<2) + (x > 25)", ["I((x > 50) & (z < 2))", "x > 25"]),
        ("splines::ns(x,df=2)", ["ns(x, df=2)[1]", "ns(x, df=2)[2]"]),
        ("x:strata(g) + x", ["x", "x:strata(g)[T.g=b]", "x:strata(g)[T.g=c]"]),
        (
            "Q('g') + x:g",
            ["Q('g')[T.b]", "Q('g')[T.c]", *(f"x:Q('g')[{level}]" for level in "abc")],
        ),
        ("x +\n z", ["x", "z"]),
    ],
)
def test_terms_are_named_and_ordered(right, names, data):
    assert frame_of(right, data).design.names == names


@pytest.mark.parametrize("engine", ["formulaic", "patsy"])
@pytest.mark.parametrize(
    "name", ["C", "I", "Q", "T", "np", "log", "class", "lambda", "in", "ph.ecog", "größe", "v1"]
)
def test_a_column_may_have_an_awkward_name(name, engine, data):
    frame = frame_of(
        f"{name} * C(g) + I({name}^2)", data.rename(columns={"x": name}), engine=engine
    )
    np.testing.assert_array_equal(frame.X, frame_of("x * C(g) + I(x^2)", data).X)
    assert frame.design.names[0] == name


@pytest.mark.parametrize("name", ["a b", "1st", "a+b", "x~y", "log(z)", "it's", "TRUE"])
def test_any_name_can_be_quoted_or_reached_by_the_dot(name, data):
    renamed = data[["time", "status", "x"]].rename(columns={"x": name})
    for right in (f"`{name}`", f'Q("{name}")', ".", f"I(`{name}` + 0)"):
        assert frame_of(right, renamed).X.ravel().tolist() == data.x.tolist()
    assert frame_of(f"`{name}`", renamed).design.names == [name]


def test_the_dot_leaves_out_the_outcome_weights_and_excluded_columns(data):
    formula = "Surv(time / 2, event = status == 1) ~ ."
    assert frame_from_formula(formula, data, weights="z", exclude=["g"]).design.names == ["x"]
    assert frame_from_formula(formula, data, weights=data.z, exclude=["g"]).design.names == ["x"]
    numbered = data.rename(columns={"x": 0, "z": 1})
    assert frame_of(". - g", numbered).design.names == ["0", "1"]


def test_a_bare_power_warns_and_is_the_column(data):
    with pytest.warns(ArcsurvWarning, match=r"Write I\(x\^2\)") as caught:
        assert frame_of("x^2", data).design.names == ["x"]
    assert "arcsurv/formula" not in caught[0].filename


def test_the_outcome_among_the_covariates_warns(data):
    with pytest.warns(ArcsurvWarning, match="time is on both sides"):
        frame_of("x + log(time)", data)
    assert frame_from_formula("Surv(x, x + time, status) ~ x", data).design.names == ["x"]


def test_offsets_add_and_strata_cross(data):
    frame = frame_of("offset(x) + offset(-z) + strata(g) + strata(x > 55)", data)
    np.testing.assert_array_equal(frame.offset, data.x - data.z)
    labels = np.array(frame.design.strata_labels)[frame.strata]
    assert labels.tolist() == [f"g={g}, x > 55={x > 55}" for g, x in zip(data.g, data.x)]


def test_groups_with_strata_say_what_is_compared_within_what(data):
    design = frame_of_groups("Surv(time, status) ~ strata(x > 55) + g", data).design
    assert design.strata_labels[:4] == [
        f"x > 55={a}, g={b}" for a, b in [(False, "a"), (False, "b"), (False, "c"), (True, "a")]
    ]
    assert [codes.tolist() for codes in design.comparison] == [[0, 1, 2] * 2, [0, 0, 0, 1, 1, 1]]
    assert frame_of_groups("Surv(time, status) ~ g", data).design.comparison is None


def test_a_term_is_found_by_either_spelling(data):
    design = frame_of("factor(g) * x + I(z^2)", data).design
    found = map(design.columns_of, ["factor(g)", "x:C(g)", "I(z^2)", "C(g)[T.c]"])
    assert list(found) == [[0, 1], [4, 5], [3], [1]]
    with pytest.raises(ArcsurvError, match=r"no term 'w'. Its terms are C\(g\), x"):
        design.columns_of("w")


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("", "expected a column.*the end"),
        ("x +", "expected a column"),
        ("x z", "expected an operator"),
        ("log(x", "a comma or"),
        ("x ~ z", "expected an operator"),
        ("I(1 < x < 3)", "& between two comparisons"),
        ("2 * x", r"inside I\(\)"),
        ("x / 10", r"inside I\(\)"),
        ("x^0.5", r"inside I\(\)"),
        ("x + (1 | g)", r"cluster\(id\)"),
        ("xx", r"no column 'xx' \(did you mean 'x'\?\)"),
        (". - gg", "no column 'gg'"),
        ("pspline(x)", r"calls pspline\(\)"),
        ("I(x - x.mean())", r"calls x.mean\(\)"),
        ("log(offset(x))", r"calls offset\(\)"),
        ("x:cluster(g)", "only strata"),
        ("cluster(g) + cluster(x)", "one cluster"),
        ("offset(ns(x, 2))", "several columns"),
        ("log(ns(x, 2))", "several columns"),
        ("log(g)", "g must be numbers"),
        ("sqrt(x, z)", "one argument"),
        ("ns(x, dof=3)", "unexpected keyword argument 'dof'"),
        ("poly(x, 6)", "distinct values"),
        ("I(2)", "a value for each row"),
        ("I(x == c(20, 30))", "%in%"),
        ("relevel(g, 'd')", "'d' is not among the levels 'a', 'b', 'c'"),
        ("factor(g, levels=c('a', 'b'))", "has 'c'"),
        ("I(" * 200 + "x" + ")" * 200, "nested more than 100"),
        ("(" * 100_000 + "x", "nested more than 100"),
        ("I(" + "-" * 5000 + "x)", "nested more than 100"),
        ("I(x" + " + x - z" * 5000 + ")", "nested more than 100"),
        ("ns(x, df=1e9)", "the limit is 1,000"),
        ("I(x %in% 1:1e12)", "100,000 steps at most"),
    ],
    ids=lambda text: text[:24],
)
def test_a_bad_right_side_is_refused(right, message, data):
    with pytest.raises(ArcsurvError, match=message):
        frame_of(right, data)


@pytest.mark.parametrize(
    "formula",
    ["time ~ x", "~ x", "x", None, "Surv(time) ~ x", "Surv(time, status, 1, type='left') ~ x"],
)
def test_a_bad_left_side_is_refused(formula, data):
    with pytest.raises(ArcsurvError, match=r"Surv\(time, status\)"):
        frame_from_formula(formula, data)


def test_thousands_of_terms_are_read_and_an_explosion_of_them_is_refused(data):
    values = np.random.default_rng(0).normal(size=(6, 3000))
    wide = pd.DataFrame(values, data.index).add_prefix("v").join(data[["time", "status"]])
    listed = " + ".join(wide.columns[2999::-1])
    np.testing.assert_array_equal(frame_of(listed, wide, engine="patsy").X, values[:, ::-1])
    np.testing.assert_allclose(frame_of(f"I({listed})", wide).X[:, 0], values.sum(axis=1))
    with pytest.raises(ArcsurvError, match="limit is 250,000 products"):
        frame_of(".^2", wide)


STEPS = [
    *(f"{{}} {sign} b.c" for sign in [*"+-*/^&|", "%%", "%/%"]),
    *(f"`d e` {sign} {{}}" for sign in [*"+-*/^&|", "%%"]),
    *["({})", "-{}", "(!{})", "log({})", "(({}) > 0.5)"],
]


@given(st.lists(st.sampled_from(STEPS), min_size=3, max_size=8))
def test_a_terms_name_reads_back_to_the_same_name(steps):
    text = reduce(lambda inner, step: step.format(inner), steps, "a")
    name = label(parse_expression(f"I({text})"))
    assert label(parse_expression(name)) == name


@given(
    st.lists(
        st.sampled_from([*"xzg.+-*:^(),=12~`'", "log(", "I(", "C(", "ns(", "strata(", "=="]),
        max_size=8,
    )
)
@pytest.mark.filterwarnings("ignore::arcsurv.exceptions.ArcsurvWarning")
def test_any_text_gives_a_finite_frame_or_our_own_error(tokens):
    data = {
        "time": [1, 2, 3],
        "status": [1, 0, 1],
        "x": [1, 2, 4],
        "z": [0.0, 1, 2],
        "g": list("aba"),
    }
    try:
        frame = frame_of(" ".join(tokens), data)
    except ArcsurvError:
        return
    assert np.isfinite(frame.X).all()


def test_a_light_formula_imports_no_engine():
    script = (
        "import sys; from arcsurv.formula import frame_from_formula as read;"
        "read('Surv(t, s) ~ log(t2) + g', dict(t=[1, 2], t2=[3, 4], s=[1, 1], g=['a', 'b']));"
        "assert not {'formulaic', 'patsy', 'scipy.stats'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
