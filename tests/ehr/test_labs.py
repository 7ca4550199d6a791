import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcsurv.exceptions import ArcsurvError
from tests.ehr.paper import ADMISSIONS, admissions_of, features_of, labs_of, stays_of

STAYS = stays_of(ADMISSIONS)
LABS = labs_of(
    ("a", "2023-12-31", "k", 99),  # before admission
    ("a", "2024-01-01", "k", 1),
    ("a", "2024-01-03", "k", 7),
    ("a", "2024-01-04", "k", np.nan),
    ("a", "2024-01-05", "k", 4),  # on the day of discharge
    ("a", "2024-01-06", "k", 99),  # after it
    ("a", "2024-02-05", "k", 0),
    ("b", "2024-01-23", "base excess", -3),  # after a transfer
    ("b", "2024-01-23", "base excess", -1),
    ("z", "2024-01-02", "k", 99),  # of no patient here
)


def test_features_worked_on_paper():
    features = features_of(LABS, STAYS)
    statistics = ["mean", "min", "max", "last", "sd", "count", "missing"]
    assert list(features) == [f"{lab}_{s}" for lab in ("base excess", "k") for s in statistics]
    never, log = [0, 0, 0, 0, 0, 0, 1], np.log
    expected = [
        [*never, log(5), log(2), log(8), log(5), log(4), log(4), 0],
        [*never, 0, 0, 0, 0, 0, log(2), 0],
        never + never,
        [-log(3), -log(4), -log(2), -log(3), log(1 + 2**0.5), log(3), 0, *never],
        never + never,
        never + never,
    ]
    np.testing.assert_allclose(features, expected, rtol=1e-14)


def test_any_rows_of_the_stays_get_the_same_features():
    whole = features_of(LABS, STAYS)
    for rows in [3, 0], [5], []:
        part = features_of(LABS[::-1], STAYS.loc[rows], tests=["base excess", "k"])
        pd.testing.assert_frame_equal(part, whole.loc[rows])


def test_a_typical_value_stands_in_for_a_test_never_taken():
    features = features_of(LABS, STAYS, tests=["na"], typical={"na": 139, "k": 4})
    np.testing.assert_allclose(features.loc[0], [*[np.log(140)] * 4, 0, 0, 1])


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 80), st.floats(-1e9, 1e9))))
def test_nothing_after_discharge_reaches_a_stay(rows):
    later = [
        (who, pd.Timestamp("2024-01-06") + pd.Timedelta(days=days), lab, value)
        for who, days, value in rows
        for lab in ("k", "base excess")
    ]
    after = features_of(labs_of(*LABS.to_numpy().tolist(), *later), STAYS)
    assert after.loc[0].equals(features_of(LABS, STAYS).loc[0])


@pytest.mark.parametrize(
    ("came", "left", "lowest", "highest"),
    [
        ("2024-01-01", "2024-01-05", 1, 5),
        ("2024-01-01 12:00", "2024-01-05 10:00", 2, 4),
        ("2024-01-01 12:00", "2024-01-05 09:59", 2, 3),
    ],
)
def test_times_of_day_count_where_both_sides_have_them(came, left, lowest, highest):
    moments = ["01 08:00", "01 12:00", "03 00:00", "05 10:00", "05 23:59", "06 00:00"]
    labs = labs_of(*((1, f"2024-01-{at}", "k", i) for i, at in enumerate(moments, 1)))
    features = features_of(labs, stays_of(admissions_of((1, came, left))))
    assert np.expm1(features.loc[0, ["k_min", "k_max"]]).round().tolist() == [lowest, highest]


def test_a_midnight_discharge_among_timed_ones_is_at_midnight():
    admissions = admissions_of(
        (1, "2024-01-01", "2024-01-05 00:00"), (2, "2024-01-01", "2024-01-05 09:00")
    )
    labs = labs_of((1, "2024-01-05 08:00", "k", 1), (2, "2024-01-05 08:00", "k", 1))
    assert features_of(labs, stays_of(admissions))["k_missing"].tolist() == [1, 0]


def test_nothing_leaks_when_the_clocks_go_back():
    stays = stays_of(
        admissions_of((1, "2024-11-01", "2024-11-03 01:45-04:00")), timezone="America/Detroit"
    )
    labs = labs_of((1, "2024-11-03 01:30-04:00", "k", 1), (1, "2024-11-03 01:30-05:00", "k", 9))
    assert features_of(labs, stays).loc[0, "k_max"] == np.log1p(1)


def test_the_stays_dates_are_found_among_other_columns_or_named():
    expected = features_of(LABS, STAYS)
    assert features_of(LABS, STAYS.assign(born=pd.Timestamp("1950-01-01"))).equals(expected)
    moved = STAYS[["out", "id", "in"]]
    assert features_of(LABS, moved, admitted="in", discharged="out").equals(expected)
    assert features_of(LABS, STAYS[["stay", "id", "in", "out"]]).equals(expected)
    with pytest.raises(ArcsurvError, match="in is before out"):
        features_of(LABS, moved)
    with pytest.raises(ArcsurvError, match="discharged="):
        features_of(LABS, moved.assign(born=pd.Timestamp("1950-01-01")))


def test_results_may_be_numbers_stored_as_text():
    text = LABS.assign(result=["haemolysed", "1", " 7", " ", "4.0", "99", "0", "-3", "-1", "99"])
    assert features_of(text, STAYS).equals(features_of(LABS, STAYS))


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("result", "<0.1", "result is not a finite number in row 2: <0.1"),
        ("result", np.inf, "result is not a finite number in row 2"),
        ("at", None, "at is missing in row 2"),
        ("at", "03/01/2024", "at is ambiguous in row 2"),
        ("lab", "K", "lab respells another test's name in row 2: K"),
        ("lab", None, "lab is missing in row 2"),
        ("id", None, "id is missing in row 2"),
    ],
)
def test_faults_name_their_rows(column, value, message):
    labs = LABS.astype(object)
    labs.loc[2, column] = value
    with pytest.raises(ArcsurvError, match=message):
        features_of(labs, STAYS)


def test_tables_that_do_not_fit_together_are_refused():
    with pytest.raises(ArcsurvError, match="text in one table and numbers in the other"):
        features_of(LABS.assign(id=1), STAYS)
    with pytest.raises(ArcsurvError, match="falls in another stay"):
        features_of(LABS, ADMISSIONS, admitted="in", discharged="out")
    with pytest.raises(ArcsurvError, match=r"typical.*'base excess', 'k'"):
        features_of(LABS, STAYS, typical={"K": 4})


def test_names_that_differ_only_in_case_can_be_insisted_on():
    labs = labs_of(("a", "2024-01-02", "Co", 1), ("a", "2024-01-02", "CO", 3))
    features = features_of(labs, STAYS, tests=["Co", "CO"])
    assert features.loc[0, ["Co_max", "CO_max"]].tolist() == pytest.approx(np.log([2, 4]))


@pytest.mark.parametrize("tests", [None, ["k"]])
def test_labs_whose_ids_match_no_stay_are_refused(tests):
    with pytest.raises(ArcsurvError, match=r"No id in labs \('0a', .*stays \('a', "):
        features_of(LABS.assign(id="0" + LABS["id"]), STAYS, tests=tests)


def test_labs_that_fall_in_no_stay_are_refused():
    with pytest.raises(ArcsurvError, match="No result in labs was taken during a stay"):
        features_of(LABS.assign(at="1999-01-01"), STAYS)
