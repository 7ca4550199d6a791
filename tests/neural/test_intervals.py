import numpy as np
from numpy.testing import assert_allclose

from arcsurv import Surv
from arcsurv.neural.intervals import Intervals


def cut(y, count, weights=None):
    return Intervals.at_quantiles(y, np.ones(len(y)) if weights is None else weights, count)


def test_ends_are_quantiles_of_the_event_times():
    y = Surv([1, 2, 3, 4, 5, 6, 9], [1, 1, 1, 1, 1, 1, 0])
    assert_allclose(cut(y, 3).edges, [0, 8 / 3, 13 / 3, 6])
    assert_allclose(cut(y, 2, np.array([1, 1, 1, 1, 1, 5, 1.0])).edges, [0, 5.5, 6])
    assert_allclose(cut(y, 3, np.full(7, 0.01)).edges, [0, 8 / 3, 13 / 3, 6])


def test_every_interval_holds_an_event():
    y = Surv([1] * 5 + [2, 3, 4, 5, 6], [1] * 10)  # the quartiles are 1, 1.5 and 3.75
    assert_allclose(cut(y, 4).edges, [0, 1, 3.75, 6])


def test_few_distinct_times_each_end_an_interval():
    assert cut(Surv([1] * 50 + [2, 3], [1] * 52), 20).edges.tolist() == [0, 1, 2, 3]


def test_follow_up_in_intervals():
    y = Surv([0, 1, 3, 0, 7], [1, 5, 4, 9, 8], [1, 0, 1, 0, 0])
    rows = Intervals(np.array([0.0, 2, 6])).follow(y, np.ones(5))
    assert_allclose(rows.entry, [0, 0.5, 1.25, 0, 2])
    assert_allclose(rows.exit, [1, 1.75, 2, 2, 2])
    assert_allclose(rows.terms, [[0, 0.5, 1, 0, 2], [0, -1, 1, -1, -1], [0, 0, 0.25, 0, 0]])


def test_time_zero_can_be_an_interval():
    y = Surv([0, 0, 1, 2], [1, 0, 0, 1])
    intervals = cut(y, 20)
    assert intervals.edges.tolist() == [0, 0, 2]
    assert intervals.follow(y, np.ones(4)).exit.tolist() == [1, 1, 1.5, 2]
