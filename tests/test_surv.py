import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcsurv.exceptions import ArcsurvError
from arcsurv.surv import Surv


@pytest.mark.parametrize(
    "status",
    [
        [1, 0, 1],
        [2, 1, 2],
        [True, False, True],
        np.array([2, 1, 2], dtype=np.int8),
        np.array([True, 0, 1.0], dtype=object),
        pd.Series([1, 0, 1], dtype="Int64"),
        pd.Series([True, False, True], dtype="bool[pyarrow]"),
        pd.Series([2, 1, 2], dtype="category"),
        pl.Series([True, False, True]),
    ],
)
def test_each_coding_of_the_status_gives_the_same_events(status):
    assert Surv([1, 2, 3], status).event.tolist() == [True, False, True]


def test_the_one_two_coding_is_noted_and_all_ones_are_events():
    assert "2 is an event" in Surv([1, 2], [1, 2]).notes[0]
    assert Surv([1, 2], [1, 1]).event.all()
    assert Surv([1, 2], [2, 2]).event.all()
    assert not Surv([1, 2], [1, 1]).under_one_two().event.any()
    assert Surv([1, 2], [True, True]).under_one_two().event.all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2, 3, 4], [0, 1, 2, 2]), "0: 1, 1: 1, 2: 2.*`status == 2`"),
        (([1, 2], ["dead", "alive"]), "'alive': 1, 'dead': 1.*status == '...'"),
        (([1, 2], [0.5, 1]), "0.5: 1"),
        (([1, -2], [1, 1]), "time is negative or infinite in row 1"),
        (([np.inf, 2], [1, 1]), "time is negative or infinite in row 0"),
        ((["1", "two"], [1, 1]), "'two' in row 1"),
        ((["1", "2"], [1, 1]), "numbers stored as text"),
        ((pd.to_datetime(["2020-01-01"]), [1]), "holds dates"),
        (([0, 3], [1, 3], [1, 1]), "start must come before stop.*row 1"),
        (([0.3], [0.1 + 0.2], [1]), "start must come before stop"),
        (([1, 2], [1]), "differ in length: time 2, status 1"),
        (([[1, 2]], [1]), "one number or one word"),
        ((np.ones((2, 2)), [1, 1]), "one column"),
        (("time", "status"), "one column"),
        (([1, 2],), r"Write Surv\(time, status\)"),
        ((pd.Series([1, 2]), pd.Series([1, 0], index=[1, 0])), "index of status"),
    ],
)
def test_bad_outcomes_are_refused(arguments, message):
    with pytest.raises(ArcsurvError, match=message):
        Surv(*arguments)


def test_keywords_are_rs():
    assert repr(Surv(event=[0], time=[2])) == "Surv([2+])"
    assert repr(Surv([1], [1], time2=[2])) == "Surv([(1, 2]])"
    assert repr(Surv(start=[1], stop=[2], status=[0])) == "Surv([(1, 2+]])"
    with pytest.raises(ArcsurvError, match="Write Surv"):
        Surv(start=[1], stop=[2])


@pytest.mark.parametrize("dtype", ["timedelta64[ns]", "duration[s][pyarrow]", object])
def test_a_timedelta_is_taken_in_days(dtype):
    y = Surv(pd.Series(pd.to_timedelta([36, None], unit="h")).astype(dtype), [1, 1])
    np.testing.assert_array_equal(y.time, [1.5, np.nan])
    assert y.notes == ("time is taken in days.",)


def test_a_missing_value_in_any_column_is_missing_and_never_an_event():
    y = Surv([None, 0, 0, 0], [2, np.nan, 2, 2], [True, True, None, True])
    assert y.missing.tolist() == [True, True, True, False]
    assert y.event.tolist() == [False, False, False, True]


def test_times_that_differ_by_rounding_are_tied_and_the_users_are_untouched():
    times = np.array([0.1 + 0.2, 0.3, 0.5, 0])
    y = Surv(times, [1, 1, 1, 1])
    assert y.time.tolist() == [0.3, 0.3, 0.5, 0]
    assert times[0] == y.unmerged().time[0] == 0.1 + 0.2
    assert Surv([0.1 + 0.2, 0], [1, 0.3], [1, 1]).start[0] == 0.3


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 8)), min_size=1), st.sampled_from([1, 1e4])
)
def test_merging_follows_rs_definition(steps, unit):
    times = [unit * (whole + 7e-9 * tiny) for whole, tiny in steps]
    distinct = sorted(set(times))
    tolerance = 2**-26 * max(1, np.mean(distinct))
    merged = {distinct[0]: distinct[0]}
    for before, time in zip(distinct, distinct[1:]):  # noqa: RUF007
        merged[time] = merged[before] if time - before <= tolerance else time
    assert Surv(times, [1] * len(times)).time.tolist() == [merged[time] for time in times]


def test_rows_keep_their_labels_through_indexing_and_pickling():
    y = Surv(pd.Series([4, 5, 6], index=list("abc")), [1, 0, 1])
    part = pickle.loads(pickle.dumps(y[np.array([2, 1])]))
    assert (repr(part), list(part.index), len(y[0])) == ("Surv([6, 5+])", ["c", "b"], 1)


def test_one_wild_time_does_not_tie_the_others():
    assert Surv([1, 2, 3, 1e12], [1, 1, 1, 0]).time.tolist() == [1, 2, 3, 1e12]


def test_as_an_array_it_has_a_column_for_each_part():
    for y, expected in [
        (Surv([3, 5, None], [2, 1, 2]), [[3, 1], [5, 0], [np.nan, np.nan]]),
        (Surv([1, 2], [3, 5], [0, 1]), [[1, 3, 0], [2, 5, 1]]),
        (Surv([3, 5, 6], ["b", "none", "a"], censored="none"), [[3, 2], [5, 0], [6, 1]]),
        (Surv([None, 2, 4], [1, 3, None], type="interval2"), [[0, 1], [2, 3], [4, np.inf]]),
    ]:
        np.testing.assert_array_equal(np.asarray(y), expected)
