import numpy as np
import pandas as pd
import pytest

from arcsurv import RegCoxModel, Surv
from arcsurv.exceptions import ArcsurvError
from arcsurv.formula import Outcome, frame_from_formula, frame_of_groups
from tests.formula import frame_of


def outcome_of(left, status):
    data = {"time": [1] * len(status), "status": status}
    return Outcome.from_text(left).settled_by(data)


@pytest.mark.parametrize(
    ("test", "status"),
    [
        ("status == 2", [2, None, 0]),
        ("status != 0", pd.array([2, None, 0], dtype="Int64")),
        ("status %in% c(1, 2)", [2, None, 0]),
        ("ifelse(status > 1, 1, 0)", [2, None, 0]),
        ("status == 'dead'", ["dead", None, "alive"]),
        ("!status", [False, None, True]),
    ],
)
def test_a_missing_status_is_never_censored(test, status):
    frame = frame_from_formula(f"Surv(time, {test}) ~ 1", {"time": [1, 2, 3], "status": status})
    assert (frame.positions.tolist(), frame.y.event.tolist()) == ([0, 2], [True, False])


def test_times_may_be_expressions_dates_or_from_either_of_two_columns(data):
    y = frame_from_formula("Surv(x, x + time / 2, event = status) ~ 1", data).y
    assert (y.start[0], y.stop[0]) == (100, 102.5)
    data["begin"] = pd.Timestamp("2020-01-01", tz="UTC")
    data["end"] = data.begin + pd.to_timedelta(data.time, unit="D")
    frame = frame_from_formula("Surv(end - begin, status) ~ 1", data)
    assert frame.y.time.tolist() == data.time.tolist()
    assert frame.design.notes == ["end - begin is taken in days."]
    frame = frame_from_formula("Surv(ifelse(status, end - begin, 2), end - begin == 5) ~ 1", data)
    assert (frame.y.time[:2].tolist(), frame.y.event.sum()) == ([5, 2], 1)
    assert frame.design.notes == ["A difference of dates is taken in days."]
    data = data.assign(
        died=data.time.where(data.status == 1), seen=data.time.mask(data.status == 1)
    )
    y = frame_from_formula("Surv(ifelse(status, died, seen), !is.na(died)) ~ 1", data).y
    assert (y.time.tolist(), y.event.tolist()) == (data.time.tolist(), data.status.tolist())


def test_an_undefined_time_is_an_error_and_not_a_missing_value(data):
    with pytest.raises(ArcsurvError, match=r"sqrt\(time - 4\) is infinite or undefined in row x"):
        frame_from_formula("Surv(sqrt(time - 4), status) ~ x", data)


def test_no_events_is_an_error_for_a_regression_only(data):
    quiet = data.assign(status=0)
    with pytest.raises(ArcsurvError, match=r"no events in the 6 rows.*of status are 0: 6"):
        RegCoxModel.from_formula("Surv(time, status) ~ x", quiet)
    with pytest.raises(ArcsurvError, match=r"no events in the 2 rows.*4 events.*x \(4\)"):
        RegCoxModel.from_formula(
            "Surv(time, status) ~ x", data.assign(x=data.x.where(data.status == 0))
        )
    with pytest.raises(ArcsurvError, match="no events in the 2 rows"):
        RegCoxModel(Surv([1, 2], [0, 0]), [1, 2])
    assert len(frame_of("x", data).design.encode(quiet, outcome=True)) == 6
    assert len(frame_of_groups("Surv(time, status) ~ g", quiet)) == 6


def test_the_coding_is_settled_once(data):
    design = frame_of("x", data.assign(status=data.status + 1)).design
    assert design.notes == ["status is coded 1/2: 2 is an event and 1 is censored."]
    assert not design.encode(data.assign(status=1), outcome=True).y.event.any()
    assert design.encode(data.assign(status=True), outcome=True).y.event.all()
    assert design.outcome.settled_by(data).event_code == 2
    with pytest.raises(
        ArcsurvError, match="settled as 1 for censored and 2 for an event, but is 0"
    ):
        design.encode(data, outcome=True)


@pytest.mark.parametrize(
    "blank", [lambda d: d[["x"]], lambda d: d.assign(time=None, status=np.nan)]
)
def test_a_study_can_begin_with_no_outcome(blank, data):
    frame = frame_of("x", blank(data), outcome=False)
    outcome = frame.design.outcome
    assert (frame.y, len(frame), outcome.event_code) == (None, 6, None)
    assert (outcome.columns, outcome.is_zero_one) == (["time", "status"], True)
    settled = outcome.settled_by({"time": [1, 2], "status": [1, 2]})
    assert (settled.event_code, outcome.event_code) == (2, None)


def test_rows_without_an_outcome_stay_in_the_pool(data):
    data["status"] = [2, 1, None, None, None, 1]
    frame = frame_of("x", data, outcome=False)
    assert (len(frame), frame.design.outcome.event_code) == (6, 2)
    assert frame.design.outcome.read(data).missing.sum() == 3


@pytest.mark.parametrize(
    ("status", "seen", "values", "zero_one"),
    [
        ("status", [0, 1], (0, 1), True),
        ("status", [2, 1], (1, 2), False),
        ("status", [True, None], (False, True), True),
        ("status == 2", [1, 0, 2], (0, 2), False),
        ("status == 2", [2, 1], (1, 2), False),
        ("status == 2", [None], (0, 2), False),
        ("status == 0", [0, 1], (1, 0), False),
        ("status > 3", [None], (3, 4), False),
        ("status == 'dead'", ["alive", "dead"], ("alive", "dead"), False),
        ("status == 'dead'", [None], ("censored", "dead"), False),
    ],
)
def test_status_values_read_back_as_what_they_stand_for(status, seen, values, zero_one):
    outcome = outcome_of(f"Surv(time, {status})", seen)
    assert (outcome.status_value(False), outcome.status_value(True)) == values
    assert outcome.is_zero_one == zero_one
    assert outcome.read({"time": [1, 1], "status": list(values)}).event.tolist() == [False, True]


def test_a_status_made_of_two_columns_cannot_take_labels():
    outcome = outcome_of("Surv(pmin(time, 9), status == 1 & time <= 9)", [0, 1])
    with pytest.raises(ArcsurvError, match="one column of its own"):
        outcome.status_value(True)
