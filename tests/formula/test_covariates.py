"""Dtypes, missing values, factors and new data: each way to misread a table."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from arcsurv import checks
from arcsurv.exceptions import ArcsurvError
from arcsurv.formula import covariates, frame_from_formula, table
from tests.formula import frame_of

EVERYTHING = "x + I(x^2) + z * g + x:z + strata(x > 55)"


def assert_same(frame, expected):
    assert frame.design.names == expected.design.names
    assert frame.design.strata_labels == expected.design.strata_labels
    assert frame.X.dtype == np.float64
    for field in ("X", "strata", "positions"):
        np.testing.assert_array_equal(getattr(frame, field), getattr(expected, field))
    np.testing.assert_array_equal(frame.y.event, expected.y.event)


@pytest.mark.parametrize("engine", ["formulaic", "patsy"])
@pytest.mark.parametrize(
    "dtypes",
    [
        {"x": "int8", "z": "float32", "g": object, "status": bool},
        {"x": "uint8", "g": "category"},
        {"x": "Int8", "z": "Float32", "g": "string", "status": "boolean"},
        {"x": "int8[pyarrow]", "z": "double[pyarrow]", "g": "string[pyarrow]"},
        {"x": object, "z": object, "time": object, "status": object},
        {"x": "Sparse[int]", "z": "Sparse[float]"},
    ],
)
def test_every_dtype_gives_the_same_frame(dtypes, engine, data):
    frame = frame_of(EVERYTHING, data.astype(dtypes), engine=engine)
    assert_same(frame, frame_of(EVERYTHING, data))
    assert frame.X[:, 1].tolist() == [10000, 400, 900, 14400, 2500, 3600]


@pytest.mark.parametrize(
    "convert",
    [
        lambda data: data.convert_dtypes(),
        lambda data: data.convert_dtypes(dtype_backend="pyarrow"),
        lambda data: data.astype(object).where(data.notna(), None),
        lambda data: data.astype({"g": "category"}).set_axis([7] * 6),
        lambda data: data.to_dict("list"),
        pl.from_pandas,
        lambda data: pl.from_pandas(data).with_columns(pl.col("g").cast(pl.Categorical)),
    ],
)
def test_missing_values_of_every_dtype_drop_the_same_rows(convert, data):
    data = data.assign(x=data.x.mask(data.x == 20), g=data.g.mask(data.x == 50))
    frame = frame_of(EVERYTHING, convert(data))
    assert frame.positions.tolist() == [0, 2, 3, 5]
    assert_same(frame, frame_of(EVERYTHING, data))


@pytest.mark.parametrize("dtype", [object, "boolean", "bool[pyarrow]"])
def test_truth_values_are_one_column_with_or_without_missing_values(dtype, data):
    data["b"] = pd.Series([True, False, None, True, False, True], data.index, dtype)
    frame = frame_of("b", data)
    assert (frame.design.names, frame.X.ravel().tolist()) == (["b"], [1, 0, 1, 0, 1])
    design = frame_of("C(b) + strata(b)", data).design
    assert (design.names, design.strata_labels) == (["C(b)[T.True]"], ["b=False", "b=True"])
    assert design.encode({"b": [True, False]}).strata.tolist() == [1, 0]


def test_a_declared_order_sets_the_reference_and_unused_levels_go(data):
    order = ["c", "unused", "b", "a"]
    polars = pl.from_pandas(data).with_columns(pl.col("g").cast(pl.Enum(order)))
    for frame in (polars, data.assign(g=pd.Categorical(data.g, order, ordered=True))):
        assert frame_of("g", frame).design.names == ["g[T.b]", "g[T.a]"]
    banded = frame_of("band", data.assign(band=pd.cut(data.x, [0, 50, 200])))
    assert banded.design.names == ["band[T.(50, 200]]"]


def test_a_factor_with_one_level_is_a_constant_column(data):
    frame = frame_of("g", data.assign(g="a"))
    assert (frame.design.names, frame.X.ravel().tolist()) == (["g[a]"], [1] * 6)


@pytest.mark.parametrize(
    "right",
    [
        "z",
        "scale(z)",
        "center(z)",
        "poly(z, 2)",
        "I(z > 1)",
        "I(z == 1)",
        "I(z %in% 1:2)",
        "factor(z)",
        "strata(z)",
        "cluster(z)",
        "offset(z)",
        "ifelse(z > 1, 'a', 'b')",
    ],
)
def test_a_missing_value_drops_its_own_row_only_even_under_a_repeated_index(right, data):
    data.loc["v", "z"] = np.nan
    frame = frame_of(f"x + {right}", data.set_axis(list("aabbcc")))
    assert (frame.positions.tolist(), frame.n_dropped) == ([0, 2, 3, 4, 5], 1)
    with pytest.raises(ArcsurvError, match=r'missing values in row v, in z \(1\).*missing="drop"'):
        frame_of(f"x + {right}", data, missing="raise")


def test_missing_values_in_unused_columns_drop_nothing(data):
    assert len(frame_of(". - z", data.assign(z=np.nan))) == 6
    with pytest.raises(ArcsurvError, match=r"No rows are left.*z \(6\)"):
        frame_of(".", data.assign(z=np.nan))
    with pytest.raises(ArcsurvError, match="No rows are left"):
        frame_of(".", data.iloc[:0])


@pytest.mark.parametrize(
    ("right", "value", "name"),
    [
        ("x + z", np.inf, "z"),
        ("log(z)", 0, r"log\(z\)"),
        ("sqrt(z)", -1, r"sqrt\(z\)"),
        ("I(log(z) > 0)", -1, r"I\(log\(z\) > 0\)"),
        ("ns(log(z), 2)", 0, r"ns\(log\(z\), 2\)"),
        ("z:I(z + 1)", 1e200, r"z:I\(z \+ 1\)"),
        ("offset(log(z))", 0, "The offset"),
        ("strata(cut(z, c(0, 9)))", 10, r"strata\(.*\)"),
    ],
)
def test_a_value_that_is_not_finite_is_refused(right, value, name, data):
    data.loc["w", "z"] = value
    with pytest.raises(ArcsurvError, match=f"^{name} is infinite or undefined in row w"):
        frame_of(right, data)


def test_huge_finite_values_are_kept(data):
    assert frame_of("x + z", data.assign(x=1.7e308, z=1.7e308)).X.min() == 1.7e308


def with_text(values, n=60):
    return {
        "time": range(n),
        "status": [1] * n,
        "v": [values[row % len(values)] for row in range(n)],
    }


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([f"{k / 7:.2f}" for k in range(59)] + ["1,5"], "'1,5' in row 59"),
        ([0.5, 1.2, 3.4, "<0.1"], r"'<0.1' in 15 rows \(3, 7"),
        (["0", "1", "2"] * 19 + ["n/a"], "'n/a' in row 57"),
        ([str(k) for k in range(20)], "numbers stored as text"),
        ([f"P{k}" for k in range(58)], "58 different values in 60 rows"),
    ],
)
def test_text_that_is_no_factor_is_refused_unless_insisted_on(values, message):
    with pytest.raises(ArcsurvError, match=rf"^v .*{message}.*factor\(v\)"):
        frame_of("v", with_text(values))
    assert frame_of("factor(v)", with_text(values)).X.shape[1] == len(set(values)) - 1


@pytest.mark.parametrize("values", [["0-4", "5-9", ">9"], ["1", "2", "3", "4+"], ["1", "2", "3"]])
def test_bands_and_codes_are_a_factor(values):
    assert frame_of("v", with_text(values)).design.names == [f"v[T.{v}]" for v in values[1:]]


def test_durations_are_days_and_dates_are_refused(data):
    data["wait"] = pd.to_timedelta(data.x, unit="h")
    frame = frame_of("wait", data)
    np.testing.assert_allclose(frame.X[:, 0], data.x / 24)
    assert frame.design.notes == ["wait is taken in days."]
    with pytest.raises(ArcsurvError, match="day holds dates"):
        frame_of("day", data.assign(day=pd.Timestamp("2020-01-01") + data.wait))


def test_weights_are_checked_and_zero_weights_leave(data):
    frame = frame_of("x", data, weights=[1, 0, 2, np.nan, 3, 4])
    assert (frame.weights.tolist(), frame.n_dropped) == ([1, 2, 3, 4], 2)
    assert frame.left_out.lines()[-1] == "(1 observation left out for a weight of 0)"
    for weights, message in [
        (1 - data.z, r"negative or infinite in 3 rows \(v, w, y\)"),
        (data.z.iloc[::-1], "index of weights"),
        ([1, 2], "weights has 2 values, but the data has 6 rows"),
        ("w", "no column 'w'"),
        ("g", "g must be numbers"),
    ]:
        with pytest.raises(ArcsurvError, match=message):
            frame_of("x", data, weights=weights)


def test_ids_too_long_for_a_float_stay_apart(data):
    ids = pd.array([2**53, 2**53 + 1, None, 2**53, 2**53 + 1, 2**53], dtype="Int64")
    assert frame_of("cluster(id)", data.assign(id=ids)).cluster.tolist() == [0, 1, 0, 1, 0]


def test_an_absent_column_is_never_the_callers_variable(data):
    age = data.x  # noqa: F841
    for right in ("age", "log(age)", "strata(age)"):
        with pytest.raises(ArcsurvError, match="no column 'age'"):
            frame_from_formula(f"Surv(time, status) ~ {right}", data)


def test_a_repeated_name_is_refused_only_if_used(data):
    doubled = pd.concat([data, data.z], axis=1)
    assert frame_of("x", doubled).design.names == ["x"]
    with pytest.raises(ArcsurvError, match="Several columns are named 'z'"):
        frame_of(".", doubled)
    with pytest.raises(ArcsurvError, match=r"Two columns would be named 'log\(z\)'"):
        frame_of(". + log(z)", data.assign(**{"log(z)": 1.0}))


def test_the_frame_does_not_change_with_the_users_table(data):
    frame = frame_of("z", data, weights="z")
    data.loc[:, ["time", "z"]] = 99.0
    assert (frame.X[0, 0], frame.weights[0], frame.y.time[0]) == (0.5, 0.5, 5)


def test_a_large_tables_copy_does_not_change_with_it(data, monkeypatch):
    monkeypatch.setattr(table, "_SNAPSHOT_CELLS", 1)
    frame, expected = frame_of("z", data), data.drop(columns="z")
    data.iloc[0] = data.iloc[1]
    pd.testing.assert_frame_equal(frame.table, expected)


def test_new_data_is_matched_by_name_and_keeps_its_index(data):
    design = frame_of("x + g + factor(z > 1)", data).design
    new = pd.DataFrame(
        {"z": [3, 3, 0], "other": 1, "g": ["c", None, "c"], "x": [1, 2, 3]}, [9, 9, 4]
    )
    frame = design.encode(new)
    assert (frame.X.tolist(), frame.y) == ([[1, 0, 1, 1], [3, 0, 1, 0]], None)
    assert (list(frame.index), list(frame.source_index)) == ([9, 4], [9, 9, 4])
    assert design.columns == ["x", "g", "z"]


@pytest.mark.parametrize(
    ("right", "change", "message"),
    [
        ("g", {"g": "d"}, "g has 'd' in 6 rows.*knows only 'a', 'b', 'c'"),
        ("x:g", {"g": 1}, "g has 1 in"),
        ("relevel(g, 'b')", {"g": "d"}, "has 'd' in"),
        ("factor(x)", {"x": 21}, r"C\(x\) has 21 in"),
        ("x + strata(g)", {"g": "d"}, "'g=d'.*knows only 'g=a', 'g=b', 'g=c'"),
        ("x", {"x": "old"}, "x must be numbers.*'old'"),
        ("x + g", {"g": None, "x": np.inf}, "x is infinite"),
    ],
)
def test_new_data_that_the_fit_cannot_code_is_refused(right, change, message, data):
    design = frame_of(right, data).design
    with pytest.raises(ArcsurvError, match=message):
        design.encode(data.assign(**change))
    with pytest.raises(ArcsurvError, match=r"no column .*Its columns are time, status"):
        design.encode(data[["time", "status"]])


@given(st.integers(0, 99), st.sampled_from([1, 3, 50]), st.sampled_from([1, 100]))
def test_reading_in_pieces_finds_every_value_missing_or_not(seed, cells, long):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((20, 7)) < 0.03, np.nan, rng.normal(size=(20, 7)))
    data = pd.DataFrame(values, columns=list("abcdefh")).assign(time=1, status=1, g=["p", "q"] * 10)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(table, "_TILE_CELLS", cells)
        patch.setattr(table, "_TILE_COLUMNS", 2)
        patch.setattr(table, "_LONG_COLUMN", long)
        frame = frame_of("a + b + h + g + c + e", data)
    expected = data.assign(g=data.g == "q")[list("abhgce")].dropna()
    np.testing.assert_array_equal(frame.X, expected.to_numpy(float))


@pytest.mark.parametrize("scattered", [False, True])
def test_a_wide_table_is_read_alike_however_pandas_holds_it(scattered, monkeypatch):
    monkeypatch.setattr(table, "_TILE_CELLS", 8)
    monkeypatch.setattr(table, "_TILE_COLUMNS", 2)
    values = np.arange(36.0).reshape(4, 9)
    values[2, 5] = np.nan
    data = pd.DataFrame(dict(enumerate(values.T)) if scattered else values, copy=False)
    frame = frame_of(". - `3`", data.assign(time=1, status=1))
    np.testing.assert_array_equal(frame.X, np.delete(values[[0, 1, 3]], 3, axis=1))


def peak_bytes(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_design_with_missing_values_and_a_factor_takes_one_copy():
    data = pd.DataFrame(np.ones((50_000, 100))).assign(time=1.0, status=1, g=["p", "q"] * 25_000)
    data.iloc[7, 7] = np.nan
    frame, peak = peak_bytes(lambda: frame_of(".", data))
    assert frame.X.shape == (49_999, 101)
    assert peak < 1.5 * frame.X.nbytes


def test_thousands_of_levels_are_never_dense():
    n = 20_000
    data = pd.DataFrame(
        {"time": 1.0, "status": 1, "x": np.arange(n) + 1.0, "g": np.arange(n) % 4000}
    )
    frame, peak = peak_bytes(lambda: frame_of("x * factor(g)", data))
    assert isinstance(frame.X, sparse.csc_array)
    assert (frame.X.shape, frame.X.nnz) == ((n, 7999), n + 2 * (n - 5))
    assert peak < 20e6
    new = frame.design.encode({"x": [2.5], "g": [3]}).X.tocoo()
    assert dict(zip(new.col, new.data)) == {0: 2.5, 3: 1, 4002: 2.5}


@pytest.mark.parametrize("right", ["x + g * C(x > 55)", "z + poly(x, 2):g", "z:g:C(x > 55) + g"])
def test_sparse_columns_equal_the_engines(right, data, monkeypatch):
    dense = frame_of(right, data)
    monkeypatch.setattr(covariates.Covariates, "_is_sparse", True)
    np.testing.assert_allclose(frame_of(right, data).X.toarray(), dense.X)


def test_a_design_past_the_limits_is_refused_before_it_is_built(data, monkeypatch):
    ids = pd.DataFrame({"time": 1, "status": 1, "a": range(2000), "b": range(2000)})
    with pytest.raises(ArcsurvError, match="4,000,000 columns"):
        frame_of("C(a):C(b)", ids)
    monkeypatch.setattr(checks, "MAX_ARRAY_BYTES", 100)
    with pytest.raises(ArcsurvError, match="A design matrix of 6 x 4"):
        frame_of(".", data)
