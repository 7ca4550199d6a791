import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from arcsurv import Surv, metrics
from arcsurv.exceptions import ArcsurvError
from arcsurv.metrics.harrell import harrell_c
from tests.metrics.simulated import messy, study


def pair_by_pair(y, risk, weights, strata):
    time = y.stop[:, None]
    outlives = (y.stop > time) | ((y.stop == time) & ~y.event)
    paired = y.event[:, None] & outlives & (y.start < time) & (strata[:, None] == strata)
    wins = (np.sign(risk[:, None] - risk) + 1) / 2
    return (weights @ (paired * wins) @ weights) / (weights @ paired @ weights)


@given(st.integers(0, 10**6))
def test_estimate_and_error_equal_a_count_of_all_pairs(seed):
    y, risk, weights, strata = messy(seed)
    c = metrics.concordance(y, risk, weights=weights, strata=strata)
    assert c.estimate == pytest.approx(pair_by_pair(y, risk, weights, strata))
    nudged = [pair_by_pair(y, risk, weights * (1 + 1e-9j * row), strata) for row in np.eye(len(y))]
    assert c.se == pytest.approx(np.linalg.norm(np.imag(nudged)) / 1e-9)
    both = harrell_c(y, np.column_stack([risk, -risk]), weights, strata)
    assert_allclose(both, [c.estimate, 1 - c.estimate])


def test_without_a_comparable_pair_there_is_no_estimate():
    for y in [Surv([1, 2], [0, 0]), Surv([1, 2], [0, 1]), Surv([0, 2], [1, 3], [1, 1])]:
        c = metrics.concordance(y, [1, 2], weights=[0.1, 0.7])
        assert np.isnan([c.estimate, c.se]).all()


def test_risks_tie_by_rounding_but_not_by_being_small():
    y = Surv([1, 2], [1, 1])
    assert metrics.concordance(y, [0.1 + 0.2, 0.3]).estimate == 0.5
    assert metrics.concordance(y, [2e-300, 1e-300]).estimate == 1


def test_rows_with_a_missing_value_or_no_weight_are_left_out():
    y, risk = study(0, 30)
    incomplete = Surv(np.r_[np.nan, y.stop[1:]], y.event)
    c = metrics.concordance(
        incomplete,
        pd.array([0, None, *risk[2:]], "Float64"),
        weights=[1, 1, 0, None] + [1] * 26,
        strata=["a"] * 4 + [None] + ["a"] * 25,
    )
    assert c.estimate == metrics.concordance(y[5:], risk[5:]).estimate


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": [1, 2, 3]}, "must be a Surv"),
        ({"risk": [1, 2]}, "3 rows, but risk 2"),
        ({"risk": None}, "one number a row"),
        ({"risk": np.ones((3, 2))}, "one number a row"),
        ({"risk": [[1], [1, 2], [3]]}, "differ in length"),
        ({"risk": list("abc")}, "risk must be numbers"),
        ({"risk": [1, np.inf, 2]}, "infinite in row 1"),
        ({"risk": [np.nan] * 3}, "No row"),
        ({"risk": pd.Series([1, 2, 3], [2, 1, 0])}, "index of risk"),
        ({"weights": [1, -1, 1]}, "negative"),
        ({"strata": [1]}, "strata 1"),
        ({"kind": "gonen"}, "kind must be"),
        ({"tau": -1}, "tau must be"),
    ],
)
def test_bad_input(changes, message):
    y = Surv(pd.Series([1, 2, 3]), [1, 1, 0])
    with pytest.raises(ArcsurvError, match=message):
        metrics.concordance(**{"y": y, "risk": [3, 2, 1], **changes})
