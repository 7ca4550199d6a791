"""Competing risks, left and interval censoring, and which models take them."""

import json

import numpy as np
import pandas as pd
import pytest

from arcsurv import NewData, RegCoxModel, Surv
from arcsurv.exceptions import ArcsurvError
from arcsurv.formula import Design, Outcome, frame_from_arrays, frame_from_formula

CODES = [2, 0, 1, 2, 0, None]
WORDS = ["death", "none", "relapse", "death", "none", None]


def reloaded(design):
    return Design.from_dict(json.loads(json.dumps(design.to_dict())))


@pytest.mark.parametrize(
    ("status", "values", "causes", "codes"),
    [
        ("status, censored=0", CODES, (1, 2), [2, 0, 1, 2, 0]),
        ("status, censored=2", CODES, (0, 1), [0, 1, 2, 0, 1]),
        ("factor(status)", CODES, (1, 2), [2, 0, 1, 2, 0]),
        ("status", pd.Categorical(CODES), (1, 2), [2, 0, 1, 2, 0]),
        ("factor(status, 0:2, c('no', 'b', 'a'))", CODES, ("b", "a"), [2, 0, 1, 2, 0]),
        ("status, censored='none'", WORDS, ("death", "relapse"), [1, 0, 2, 1, 0]),
        (
            "factor(status, levels=c('none', 'relapse', 'death'))",
            WORDS,
            ("relapse", "death"),
            [2, 0, 1, 2, 0],
        ),
    ],
)
def test_causes_keep_their_numbers_in_new_data(status, values, causes, codes, data):
    data["status"] = values
    frame = frame_from_formula(f"Surv(time, {status}) ~ x", data)
    assert (frame.y.kind, frame.y.causes, frame.y.cause.tolist()) == ("causes", causes, codes)
    assert frame.y.event.tolist() == [code > 0 for code in codes]
    assert f"is {frame.y.censored!r} for a censoring" in frame.design.notes[0]
    new = reloaded(frame.design).encode(data.iloc[[3]], outcome=True).y
    assert (new.causes, new.cause.tolist()) == (causes, [codes[3]])


def test_arrays_take_causes_too():
    y = Surv([1, 2, 3, 4], [2, 0, 1, 2], censored=0)
    assert y.for_cause(2).event.tolist() == [True, False, False, True]
    assert (y.for_cause(2.0).kind, y[[2, 0]].cause.tolist()) == ("single", [1, 2])
    design = reloaded(frame_from_arrays(y, [1, 2, 3, 4]).design)
    new = design.encode(NewData([1, 2], Surv([1, 2], [2, 0], censored=0)), outcome=True)
    assert (new.y.causes, new.y.cause.tolist()) == ((1, 2), [2, 0])
    with pytest.raises(ArcsurvError, match=r"has 3 in row 0.*causes 1, 2"):
        design.encode(NewData([1, 2], Surv([1, 2], [3, 0], censored=0)), outcome=True)
    with pytest.raises(ArcsurvError, match=r"cause 3 does not occur.*1: 1, 2: 2"):
        y.for_cause(3)


@pytest.mark.parametrize(
    ("status", "values", "message"),
    [
        ("status, censored=9", CODES, "No row of status has the censoring value 9.*0: 2, 1: 1"),
        ("status, censored='None'", WORDS, "censoring value 'None'.*'none': 2"),
        (
            "factor(status)",
            WORDS,
            "not plainly a censoring.*'death': 2.*Put the censoring level first",
        ),
        ("status, censored=x", CODES, "censored must be a number or a word"),
        ("status", CODES, "0: 2, 1: 1, 2: 2.*competing risks"),
    ],
)
def test_an_unclear_censoring_value_is_refused(status, values, message, data):
    with pytest.raises(ArcsurvError, match=message):
        frame_from_formula(f"Surv(time, {status}) ~ x", data.assign(status=values))


def test_a_study_learns_its_causes_as_they_come():
    outcome = Outcome.from_text("Surv(t, s, censored=0)").settled_by({"t": [1], "s": [2]})
    assert outcome.settled_by({"t": [1, 1], "s": [1, 0]}).causes == (2, 1)


def test_a_missing_end_of_an_interval_is_open():
    ends = {"a": [None, 0, 2, 3, 4, 4, None], "b": [1, 1, 5, 3, None, np.inf, None], "x": range(7)}
    frame = frame_from_formula("Surv(a, b, type = 'interval2') ~ .", ends)
    low, high = frame.y.bounds()
    assert (low.tolist(), high.tolist()) == ([0, 0, 2, 3, 4, 4], [1, 1, 5, 3, np.inf, np.inf])
    assert (frame.y.event.sum(), frame.left_out.rows, frame.design.names) == (4, 1, ["x"])
    assert repr(reloaded(frame.design).encode(ends, outcome=True).y[[2]]) == "Surv([[2, 5]])"
    assert repr(Surv([3, 4], [0, 1], type="left")) == "Surv([3-, 4])"
    with pytest.raises(ArcsurvError, match="left is after right in row 1"):
        Surv([1, 5], [2, 4], type="interval2")


def test_a_model_refuses_by_name_the_outcomes_that_it_does_not_take():
    with pytest.raises(ArcsurvError, match="AalenJohansen, CauseSpecificModel or FineGrayModel"):
        RegCoxModel(Surv([1, 2, 3], [0, 1, 2], censored=0), [1, 2, 3])
    with pytest.raises(ArcsurvError, match=r"RegCoxModel cannot.*in row 1. Use AFTModel"):
        RegCoxModel(Surv([1, 2, 3], [1, 4, None], type="interval2"), [1, 2, 3])
