"""Outcomes and columns as SAS, Stata, CDISC, cBioPortal, Arrow and polars give them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from arcsurv import RegCoxModel, Surv, ehr
from arcsurv.exceptions import ArcsurvError, ArcsurvWarning
from arcsurv.formula import as_dataframe, frame_from_formula
from tests.formula import frame_of

PORTAL = ["1:DECEASED", "0:LIVING"] * 3


def frame_for(status, data, values, **options):
    return frame_from_formula(f"Surv(time, {status}) ~ x", data.assign(s=values), **options)


@pytest.mark.parametrize("outcome", [True, False])
@pytest.mark.parametrize("status", ["s != 'LIVING'", "'DECEASED' == s", "!(s %in% c(0))"])
def test_a_status_compared_with_a_text_that_no_row_has_is_refused(status, outcome, data):
    with pytest.raises(ArcsurvError, match=r"no row of s has.*'0:LIVING': 3, '1:DECEASED': 3"):
        frame_for(status, data, PORTAL, outcome=outcome)


def test_new_data_may_lack_a_status_but_not_respell_it(data):
    design = frame_for("s != 'Alive'", data, ["Dead", "Alive"] * 3).design
    assert design.encode(data.assign(s="Dead"), outcome=True).y.event.all()
    with pytest.raises(ArcsurvError, match=r"looks for 'Alive'.*'ALIVE': 6"):
        design.encode(data.assign(s="ALIVE"), outcome=True)


def test_a_covariate_compared_with_such_a_text_is_warned_of(data):
    with pytest.warns(ArcsurvWarning, match=r"looks for 'A'.*'a': 2"):
        frame_of("I(g == 'A')", data)


@pytest.mark.parametrize(
    ("status", "values"),
    [
        ("s != 'TRUE'", [False, True]),
        ("s != TRUE", ["FALSE", "TRUE"]),
        ("s == 'False'", [False, True]),
    ],
)
def test_a_boolean_equals_its_text(status, values, data):
    assert frame_for(status, data, values * 3).y.event.tolist() == [True, False] * 3


def test_the_error_for_a_text_status_picks_no_value(data):
    with pytest.raises(ArcsurvError, match=r"'DECEASED': 3, 'LIVING': 3.*s == '\.\.\.'`\.$"):
        frame_for("s", data, ["DECEASED", "LIVING"] * 3)
    with pytest.raises(ArcsurvError, match="competing risks"):
        frame_for("s", data, ["DECEASED", "LIVING", "RELAPSED"] * 2)


@pytest.mark.parametrize(("name", "status"), [("CNSR", "CNSR"), ("cnsr", "factor(cnsr)")])
def test_cdiscs_censoring_flag_is_no_status(name, status, data):
    data[name] = 1 - data.status
    with pytest.raises(ArcsurvError, match=f"`{name} == 0`"):
        frame_from_formula(f"Surv(time, {status}) ~ x", data)
    with pytest.raises(ArcsurvError, match=f"`{name} == 0`"):
        Surv(data.time, data[name])
    for flag in (data[name], data[name].astype("Int64"), pl.from_pandas(data[name])):
        assert_array_equal(Surv(data.time, flag == 0).event, data.status)
    assert_array_equal(
        frame_from_formula(f"Surv(time, {name} == 0) ~ x", data).y.event, data.status
    )


@pytest.mark.parametrize("status", ["s", "s == 0", "s != 0"])
def test_the_zeros_of_a_sas_file_are_shown(status, data):
    with pytest.raises(ArcsurvError, match=r"5.39761e-79: 3, 1: 3"):
        frame_for(status, data, [5.397605346934028e-79, 1] * 3)


def test_numbers_among_many_words_for_missing_are_no_factor():
    values = [str(40 + k) for k in range(12)] + ["[Not Available]"] * 18
    with pytest.raises(ArcsurvError, match=r"mostly numbers.*'\[Not Available\]' in 18 rows"):
        frame_of("v", {"time": range(30), "status": [1] * 30, "v": values})


@pytest.mark.parametrize("dtype", [object, "string", "category", "string[pyarrow]"])
def test_blank_text_is_missing(dtype, data):
    frame = frame_of("g", data.assign(g=pd.array(["b", "", "a", "  ", "b", "a"], dtype)))
    assert (frame.design.names, frame.left_out.columns) == (["g[T.b]"], {"g": 2})


def test_blanks_among_numbers_are_missing(data):
    assert frame_of("x", data.assign(x=[1, "", 2.5, " ", 3, 4])).X.ravel().tolist() == [
        1,
        2.5,
        3,
        4,
    ]


@pytest.mark.parametrize("dtype", [object, "category"])
def test_bytes_are_text(dtype, data):
    data["g"] = pd.array([b"A", b"B", b"", b"A", b"B", b"A"], dtype)
    frame = frame_from_formula("Surv(time, g == 'A') ~ C(h)", data.assign(h=data.g))
    assert (frame.design.names, len(frame), frame.y.event.sum()) == (["C(h)[T.B]"], 5, 3)


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("levels", [["low", "mid", "high"], [30, 10, 20]])
def test_an_arrow_dictionary_is_the_factor_that_a_category_is(levels, ordered, data):
    data["g"] = pd.Categorical.from_codes([2, 0, 1, -1, 0, 1], levels, ordered)
    expected, arrow = frame_of("g", data), pa.table(data.reset_index(drop=True))
    for table in (arrow, arrow.to_pandas(types_mapper=pd.ArrowDtype)):
        frame = frame_of("g", table)
        assert frame.design.names == expected.design.names
        assert_array_equal(frame.X, expected.X)


def test_polars_keeps_zones_and_long_integers():
    came = pd.to_datetime(["2024-01-01 10:00", "2024-01-10 22:00"]).tz_localize("America/Detroit")
    table = pd.DataFrame({"id": 1, "a": came, "b": came + pd.Timedelta(hours=1)})
    stays = ehr.readmissions(pl.from_pandas(table), id="id", admitted="a", discharged="b")
    assert stays.time[0] == 9
    ids = [2**53, 2**53 + 1, None]
    table = pl.DataFrame({"time": [1, 2, 3], "status": [1, 1, 1], "id": ids})
    assert as_dataframe(table)["id"][1] == ids[1]
    assert frame_of("cluster(id)", table).cluster.tolist() == [0, 1]
    assert frame_of("1", table, id=table["id"]).subject.tolist() == [0, 1]


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas])
def test_dates_with_and_without_a_zone_are_not_subtracted(kind):
    dates = pd.DataFrame({"a": ["2024-01-01"], "b": ["2024-01-31"]}).apply(pd.to_datetime)
    table = kind(dates.assign(b=dates.b.dt.tz_localize("America/New_York"), status=1))
    with pytest.raises(ArcsurvError, match=r"a has no time zone.*America/New_York"):
        frame_from_formula("Surv(b - a, status) ~ 1", table)
    assert frame_from_formula("Surv(b - as.Date('2024-01-01'), status) ~ 1", table).y.time == 30


def test_as_numeric_shows_the_text_that_is_no_number(data):
    data["g"] = pd.Categorical(data.g, ordered=True)
    with pytest.raises(ArcsurvError, match="holds the text 'a', 'b', 'c'"):
        frame_of("as.numeric(g)", data)
    scored = frame_of("as.numeric(factor(g, c('a', 'b', 'c'), labels = 1:3))", data)
    assert scored.X.ravel().tolist() == [2, 1, 3, 1, 2, 3]


def test_weights_of_zero_are_not_counted_as_missing(data):
    model = RegCoxModel.from_formula("Surv(time, status) ~ z", data, weights=[0, 1, 1, 1, 1, 1])
    text = str(model.fit(lam=0.1).summary())
    assert "1 observation left out for a weight of 0" in text
    assert "missingness" not in text


@pytest.mark.parametrize(
    ("formula", "leaked"),
    [
        ("Surv(z, time, status) ~ x + x:log(time)", "time"),
        ("Surv(time - z, status) ~ x:I(time - z)", "time"),
        ("Surv(z, z + time, status) ~ x + offset(log(time))", "time"),
        ("Surv(time, status) ~ x + strata(status)", "status"),
        ("Surv(z, time, type='interval2') ~ z", "z"),
    ],
)
def test_the_outcome_among_the_covariates_is_warned_of(formula, leaked, data):
    with pytest.warns(ArcsurvWarning, match=f"^{leaked} is on both sides"):
        frame_from_formula(formula, data)


@pytest.mark.parametrize("left", ["z, time", "time - z", "z, z + time"])
def test_a_rows_own_start_is_no_leak(left, data):
    assert np.shape(frame_from_formula(f"Surv({left}, status) ~ x:log(z)", data).X) == (6, 1)
