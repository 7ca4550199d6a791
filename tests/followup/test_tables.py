"""Splitting and merging, against R's survSplit and tmerge (reference/time.R) and on paper."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from arcsurv import RegCoxModel, datasets, merge_visits, split_follow_up
from arcsurv.exceptions import ArcsurvError
from tests.followup import R
from tests.reference import table

SUBJECTS = pd.DataFrame({"id": list("ba"), "time": [10, 6], "status": [1, 0], "sex": list("fm")})
VISITS = pd.DataFrame(
    [
        ("a", 6, 9.0, "high"),  # at the end of follow-up
        ("b", 4, None, "high"),
        ("b", -3, 1.0, "low"),
        ("a", 0, 5.0, None),
        ("b", 0, 2.0, None),
        ("b", 7, None, None),  # nothing was measured
        ("z", 0, 7.0, "low"),
        ("b", 10, 8.0, "low"),  # at the event
        ("a", 0, 5.0, "low"),
    ],
    columns=["id", "day", "lab", "grade"],
)
MERGED = [
    ["b", 0, 4, 0, "f", 2, "low"],
    ["b", 4, 10, 1, "f", 2, "high"],
    ["a", 0, 6, 0, "m", 5, "low"],
]


def test_splitting_agrees_with_r():
    lung = split_follow_up(table("lung")[:25], [455, 210, 1000])
    assert_allclose(lung[["start", "time", "status", "period"]].T, R["split"]["lung"])
    heart = split_follow_up(table("heart")[:25], [1, 36, 300], "stop", "event", start="start")
    assert_allclose(heart[["start", "stop", "event", "period"]].T, R["split"]["heart"])


def test_merging_agrees_with_r():
    raw = datasets.load_pbcseq(raw=True).reset_index()
    subjects = raw.drop_duplicates("id")[["id", "futime", "status", "age"]]
    rows = merge_visits(subjects, raw[["id", "day", "bili", "chol"]], time="futime")
    shown = rows.assign(status=rows.status == 2)[
        ["id", "start", "futime", "status", "bili", "chol"]
    ]
    assert_allclose(shown[:40].T.astype(float), np.array(R["merge"]["head"], float))
    formula = "Surv(start, futime, status == 2) ~ age + log(bili) + log(chol)"
    fit = RegCoxModel.from_formula(formula, rows, id="id").fit(lam=0)
    assert (len(rows), fit.nobs) == (R["merge"]["rows"], R["merge"]["n"])
    assert_allclose(fit.params, R["merge"]["coef"], rtol=1e-6)


@settings(max_examples=15)
@given(st.lists(st.integers(0, 1100), max_size=6))
def test_splitting_changes_no_fit(cuts):
    rows = split_follow_up(table("lung"), cuts)
    fit = RegCoxModel.from_formula("Surv(start, time, status) ~ age + sex", rows, id=rows.index)
    assert_allclose(fit.fit(lam=0).params, [0.017045, -0.513219], atol=1e-6)


@pytest.mark.parametrize(
    ("status", "options", "expected"),
    [
        ([2, 0], {}, [0, 2, 0]),
        ([2, 1], {}, [0, 1, 0]),
        ([2, 1], {"censored": 0}, [0, 2, 1]),
        ([True, False], {}, [False, True, False]),
        (["died", "lost"], {"censored": "lost"}, ["lost", "died", "lost"]),
        (pd.Categorical([2, 1], [0, 1, 2]), {}, [0, 2, 1]),
    ],
)
def test_only_the_last_piece_has_the_status(status, options, expected):
    data = pd.DataFrame({"time": [9, 0.1 + 0.2], "status": status})
    assert split_follow_up(data, 0.3, **options).status.tolist() == expected
    assert data.time[0] == 9


def test_a_row_without_a_time_stays_whole():
    rows = split_follow_up({"time": [None, 3], "status": [1, None]}, [1])
    assert_allclose(rows[["time", "status"]], [[np.nan, 1], [1, 0], [3, np.nan]])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"time": [0, 6]}, {}, "time is not after 0 in row 0"),
        ({"entry": [0, 6]}, {"start": "entry"}, "time is not after entry in row 1"),
        ({"start": 0}, {}, 'pass start="start"'),
        ({"period": 0}, {}, "already has a column 'period'"),
        ({"status": list("ab")}, {}, "'a': 1, 'b': 1. Say which is a censoring"),
        ({"status": list("ab")}, {"censored": "A"}, "No row of status has the censoring value"),
        ({"CNSR": [0, 1]}, {"status": "CNSR"}, "CNSR == 0"),
        ({}, {"cuts": [np.nan]}, "cuts must be times"),
        ({}, {"time": "tme"}, "no column 'tme'"),
    ],
)
def test_bad_follow_up_is_refused(change, options, message):
    with pytest.raises(ArcsurvError, match=message):
        split_follow_up(SUBJECTS.assign(**change), **{"cuts": [3]} | options)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas, lambda t: t.set_index("id")])
def test_merging_on_paper(kind):
    rows = merge_visits(kind(SUBJECTS), kind(VISITS))
    assert list(rows) == ["id", "start", "time", "status", "sex", "lab", "grade"]
    assert rows.to_numpy().tolist() == MERGED


def test_merging_from_a_late_entry_and_a_subjects_own_value():
    subjects = SUBJECTS.assign(entry=[5, 0], lab=[0.5, 0.25])
    rows = merge_visits(
        subjects, VISITS.assign(lab=VISITS.lab.mask(VISITS.id == "a")), start="entry"
    )
    assert rows[["entry", "lab", "grade"]].to_numpy().tolist() == [[5, 2, "high"], [0, 0.25, "low"]]


@pytest.mark.parametrize(
    ("subjects", "visits", "message"),
    [
        (
            SUBJECTS,
            VISITS.assign(lab=[*VISITS.lab[:-1], 6]),
            r"of lab, in 2 rows \(3, 8\).*subject a",
        ),
        (SUBJECTS, VISITS.drop([3, 8]), "subject 'a', in row 1, has no baseline visit"),
        (SUBJECTS.assign(id=[1, 2]), VISITS, "no baseline visit: id is 1, 2 in subjects, but '"),
        (SUBJECTS.assign(id="a"), VISITS, r"one row for each id, but a has several: 2 rows"),
        (SUBJECTS, VISITS.assign(day=VISITS.day.drop(1)), "day is missing or infinite in row 1"),
        (SUBJECTS, VISITS.assign(id=VISITS.id.drop(1)), "id is missing in row 1 of visits"),
        (SUBJECTS, VISITS[["id", "day"]], "must have values"),
    ],
)
def test_bad_visits_are_refused(subjects, visits, message):
    with pytest.raises(ArcsurvError, match=message):
        merge_visits(subjects, visits)
