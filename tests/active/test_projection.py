"""The standard errors that more labels are expected to bring."""

import numpy as np
import pytest

from arcsurv import RegCoxModel
from arcsurv.exceptions import ArcsurvError
from tests.active.pools import after_rounds, labels_of, learner_of, simulate
from tests.active.test_proxies import miscoded


def cases(y):
    return {
        "importance": {},
        "random": {"sampler": "random"},
        "greedy": {"sampler": "variance"},
        "proxy": {"proxy": miscoded(y, 0.03, 0)},
    }


@pytest.mark.parametrize("case", ["importance", "random", "greedy", "proxy"])
def test_projected_errors_are_near_those_reached(case):
    y, X, extras = simulate(N=3000, strata=2)
    learner, rng = learner_of(y, X, extras, **cases(y)[case]), np.random.default_rng(0)
    labels = after_rounds(learner, y, 100, 100, 2, rng)
    table = learner.project(labels, [300, 900, 3000])
    np.testing.assert_allclose(table.loc[300], learner.fit(labels, lam=0).bse)
    for _ in range(2):
        rows, P = learner.draw(labels, learner.fit(labels), 300, rng)
        labels = labels_of(y, np.append(labels.rows, rows), P)
    np.testing.assert_allclose(table.loc[900], learner.fit(labels, lam=0).bse, rtol=0.2)
    if case != "greedy":
        whole = RegCoxModel(y, X, strata=extras["strata"], ties="breslow").fit(lam=0)
        np.testing.assert_allclose(table.loc[3000], whole.bse, rtol=0.15)


def test_skipped_rows_an_aliased_column_and_fewer_labels():
    y, X, _ = simulate(N=1000)
    X = np.column_stack([X, X[:, 0]])
    labels = labels_of(y, range(200), unanswerable=range(200, 230), ineligible=range(230, 250))
    table = learner_of(y, X).project(labels, np.array([100, 200, 400, 950]))
    assert table.iloc[:, 4].isna().all()
    np.testing.assert_allclose(table.iloc[:3, :4].pct_change().iloc[1:], 0.5**0.5 - 1, atol=0.1)


def test_a_flag_with_no_labelled_event_yet_gets_a_sensible_projection():
    y, X, _ = simulate(N=2000)
    flag = (np.arange(2000) % 20 == 0) & ~(y.event & (np.arange(2000) < 100))
    X[:, 3] = flag
    table = learner_of(y, X, sampler="random").project(labels_of(y, range(100)), [2000])
    assert table.iloc[0, 3] == pytest.approx(np.sum(flag & y.event) ** -0.5, rel=0.25)


@pytest.mark.parametrize(
    ("n", "sizes", "message"),
    [(100, [301], "300 at most"), (100, [0.5], "whole"), (100, [], "whole"), (3, 200, "too few")],
)
def test_what_cannot_be_projected_is_refused(n, sizes, message):
    y, X, _ = simulate()
    with pytest.raises(ArcsurvError, match=message):
        learner_of(y, X).project(labels_of(y, range(n)), sizes)
