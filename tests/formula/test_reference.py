"""The frames of R's reference cases: rows, events, names and order."""

import json
import pickle

import numpy as np
import pytest

from arcsurv.formula import Design, frame_from_formula, frame_of_groups
from tests.reference import cases, table

MODELS = cases("coxph") + cases("glmnet")


def name_of(case):
    return case["name"]


def label_of(group):
    return ", ".join(f"{column}={value}" for column, value in group.items())


@pytest.mark.parametrize("case", MODELS, ids=name_of)
def test_both_spellings_and_engines_give_the_reference_frame(case):
    data = table(case["data"])
    frames = [
        frame_from_formula(case[spelling], data, weights=case["weights"], engine=engine)
        for spelling, engine in [("formula", "formulaic"), ("r_formula", "patsy")]
    ]
    for frame in frames:
        assert frame.design.names == case["py_terms"]
        assert (len(frame), frame.y.event.sum()) == (case["n"], case["nevent"])
        if case.get("basehaz") and case["basehaz"][0]["stratum"]:
            expected = [label_of(part["stratum"]) for part in case["basehaz"]]
            assert frame.design.strata_labels == expected
    np.testing.assert_array_equal(frames[0].X, frames[1].X)


@pytest.mark.parametrize("case", cases("coxph"), ids=name_of)
def test_a_saved_or_pickled_design_encodes_as_the_fit_did(case):
    data = table(case["data"])
    frame = frame_from_formula(case["r_formula"], data, weights=case["weights"])
    saved = json.loads(json.dumps(frame.design.to_dict(), allow_nan=False))
    for design in (Design.from_dict(saved), pickle.loads(pickle.dumps(frame.design))):
        again = design.encode(data[data.columns[::-1]], outcome=True)
        assert (design.names, design.terms) == (frame.design.names, frame.design.terms)
        for field in ("X", "weights", "offset", "strata", "cluster", "positions"):
            np.testing.assert_array_equal(getattr(again, field), getattr(frame, field))
        np.testing.assert_array_equal(again.y.event, frame.y.event)


@pytest.mark.parametrize("case", cases("km"), ids=name_of)
def test_groups_come_in_r_order(case):
    frame = frame_of_groups(case["formula"], table(case["data"]))
    curves = case["curves"]
    assert frame.design.strata_labels == [label_of(c["group"]) for c in curves if c["group"]]
    assert np.bincount(frame.strata).tolist() == [curve["n"] for curve in curves]
    assert frame.X.shape == (case["n"], 0)
