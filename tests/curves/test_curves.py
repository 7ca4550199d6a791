import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.integrate import quad

from arcsurv import checks
from arcsurv.curves import GridCurves, ProportionalCurves, Steps
from arcsurv.exceptions import ArcsurvError

nan = np.nan


class Tabulated(GridCurves):
    def __init__(self, knots, cumhaz, stepwise, follow_up=None):
        rows = np.arange(len(cumhaz))
        end = follow_up or knots[-1]
        super().__init__(pd.Index(rows), rows, np.array(knots, float), end, stepwise=stepwise)
        self.values = np.array(cumhaz, float)

    def _at_knots(self, rows):
        return self.values[rows]


def proportional(times, cumhaz, eta):
    rows = np.arange(len(eta))
    steps = Steps(times, np.zeros(len(times), int), np.log(cumhaz), times[-1:])
    return ProportionalCurves(pd.Index(rows), rows, steps, 0 * rows, eta)


@pytest.fixture
def stratified():
    """Rows d, b, a; c has a missing value. The middle stratum has no event."""
    survival = np.array([0.8, 0.4, 0.9])
    steps = Steps(
        np.array([1.0, 3, 2]), np.array([0, 0, 2]), np.log(-np.log(survival)), np.array([4.0, 9, 2])
    )
    index, positions = pd.Index(list("dcba")), np.array([0, 2, 3])
    return ProportionalCurves(index, positions, steps, np.array([2, 0, 1]), np.log([1, 2, 1]))


def test_rows_keep_their_place_and_their_own_follow_up(stratified):
    table = stratified.at([3, 0, 1, 5])
    assert list(table.index) == list("dcba")
    assert list(table.columns) == [3, 0, 1, 5]
    assert_allclose(table, [[nan, 1, 1, nan], [nan] * 4, [0.16, 1, 0.64, nan], [1] * 4])
    assert_allclose(stratified.at(5, extend=True)[5], [0.9, nan, 0.16, 1])
    assert_allclose(stratified.cumhaz([3, 0, 1, 5]), -np.log(table))
    assert_allclose(stratified.median(), [nan, nan, 3, nan])
    assert_allclose(stratified.rmst(4), [nan, nan, 1 + 2 * 0.64 + 0.16, 4])
    assert_allclose(stratified.rmst(4, extend=True)["d"], 2 + 2 * 0.9)
    assert pickle.loads(pickle.dumps(stratified)).at([3, 0, 1, 5]).equals(table)


def test_times_that_differ_by_rounding_are_the_same_time():
    for event, asked in [(0.1 + 0.2, 0.3), (0.3, 0.1 + 0.2)]:
        curves = proportional(np.array([event]), [1.0], np.zeros(1))
        assert_allclose(curves.cumhaz([asked, 0.3 - 1e-9]), [[1, 0]])


def test_timedeltas_are_days(stratified):
    assert stratified.at([pd.Timedelta(hours=36)]).equals(stratified.at(1.5))


@pytest.mark.parametrize("times", [-1, nan, np.inf, "5", [[1, 2]], [1, None], None, True, {"a": 1}])
def test_bad_times_are_refused(stratified, times):
    with pytest.raises(ArcsurvError, match="times must be"):
        stratified.at(times)


def test_a_table_past_the_limit_is_refused(stratified, monkeypatch):
    monkeypatch.setattr(checks, "MAX_ARRAY_BYTES", 100)
    with pytest.raises(ArcsurvError, match="fewer rows or times"):
        stratified.at(range(10))


def test_curves_without_intervals_say_where_to_get_them(stratified):
    with pytest.raises(ArcsurvError, match="bootstrap"):
        stratified.conf_int([1])


def test_extreme_risks_do_not_overflow():
    curves = proportional(np.array([1.0, 2]), [1.0, 2], np.array([-2000.0, 2000]))
    assert_allclose(curves.at([0, 2]), [[1, 1], [1, 0]])
    assert_allclose(curves.rmst(2), [2, 1])


def test_many_rows_need_no_table_of_all_times():
    rng = np.random.default_rng(0)
    times, eta = np.sort(rng.uniform(0, 5, 20_000)), rng.normal(0, 3, 20_000)
    tracemalloc.start()
    curves = proportional(times, times**2, eta)
    means, medians = curves.rmst(4), curves.median()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6  # the whole table would take 3.2e9
    survival = np.exp(-np.outer(np.exp(eta[:50]), np.append(0, times**2)))
    assert_allclose(means[:50], survival @ np.diff(np.r_[0, times, 5].clip(max=4)), atol=1e-11)
    assert_allclose(medians[:50], np.append(times, nan)[(survival[:, 1:] > 0.5).sum(axis=1)])


def test_a_hazard_that_is_constant_within_intervals(monkeypatch):
    monkeypatch.setattr("arcsurv.curves.grid.IN_MEMORY", 4)  # one row a block
    curves = Tabulated([1, 3, 4], [[0.5, 1.5, 2], [0.1, 0.1, 0.3]], stepwise=False)
    assert_allclose(curves.cumhaz([0, 0.5, 3.5, 4]), [[0, 0.25, 1.75, 2], [0, 0.05, 0.2, 0.3]])
    assert_allclose(curves.cumhaz_of(np.array([1, 0]), np.array([[0.5], [2]])), [[0.05], [1]])
    assert_allclose(curves.median(), [2 * np.log(2), nan])
    for tau in (0.3, 3.5, 6):
        second, _ = quad(
            lambda t: np.exp(-np.interp(t, [0, 1, 3, 4], [0, 0.1, 0.1, 0.3])), 0, tau, epsabs=1e-11
        )
        first = 2 * (1 - np.exp(-min(tau, 4) / 2)) + max(tau - 4, 0) * np.exp(-2)
        assert_allclose(curves.rmst(tau, extend=True), [first, second])


def test_steps_that_start_at_time_zero_and_end_at_nothing():
    curves = Tabulated([0, 2, 4], [[np.log(2), np.log(2), np.inf]], stepwise=True, follow_up=4)
    assert_allclose(curves.at([0, 3.9, 4]), [[0.5, 0.5, 0]])
    assert_allclose([curves.median()[0], curves.rmst(9)[0]], [2, 2])


@given(st.integers(0, 10**6))
def test_both_shapes_agree_on_the_same_steps(seed):
    rng = np.random.default_rng(seed)
    times, cumhaz, eta = rng.random(6).cumsum(), rng.random(6).cumsum() / 3, rng.normal(size=4)
    one = proportional(times, cumhaz, eta)
    other = Tabulated(times, np.outer(np.exp(eta), cumhaz), stepwise=True)
    asked = np.append(times, rng.uniform(0, 5, 4))
    assert_allclose(one.at(asked), other.at(asked))
    assert_allclose(one.median(), other.median())
    assert_allclose(one.rmst(asked[-1]), other.rmst(asked[-1]))


def test_each_line_of_a_plot_ends_with_its_follow_up(stratified):
    ax = stratified.plot()
    assert [line.get_xdata()[-1] for line in ax.get_lines()] == [2, 4, 9]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == list("dba")


def test_a_plot_of_many_rows_shows_a_spread_of_them():
    times = np.linspace(0.001, 1, 5000)
    ax = proportional(times, times, np.linspace(2, -2, 3000)).plot()
    lines = ax.get_lines()
    assert len(lines) == 100
    assert len(lines[0].get_xdata()) <= 1002
    assert_allclose([lines[i].get_ydata()[-1] for i in (0, -1)], np.exp(-np.exp([-2, 2])))
    assert "100 of 3,000" in ax.get_title("left")
