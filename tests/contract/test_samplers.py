"""What every sampler promises, and what is asked of a user's own."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from arcsurv import ActiveSession, Surv
from arcsurv.active.sampling.samplers import SAMPLERS
from arcsurv.exceptions import ArcsurvError
from tests.active.pools import labels_of, learner_of, simulate

FORMULA = "Surv(time, status) ~ a + b + c"
CASES = {name: {"sampler": name} for name in SAMPLERS}
CASES["importance with a proxy"] = {"proxy": "Surv(coded_time, coded_event)"}
every_sampler = pytest.mark.parametrize("options", CASES.values(), ids=CASES)
every_learner = pytest.mark.parametrize("case", CASES)


def cohort(N=200, **shape):
    y, X, extras = simulate(N, 3, **shape)
    columns = {"time": y.stop, "status": y.event * 1, "site": extras["strata"]}
    columns |= {"exposure": extras["offset"], "coded_time": y.stop, "coded_event": y.event * 1}
    table = pd.DataFrame(X, columns=list("abc")).assign(**columns)
    return table.set_axis([f"P{row}" for row in range(N)])


def start(data, formula=FORMULA, **options):
    defaults = {"initial": 60, "batch_size": 10, "lam": 0.01}
    return ActiveSession.from_formula(formula, data, **defaults | options)


def draw(case, y, X, extras=None, n=20, labelled=60, **options):
    chosen = {"proxy": y} if "proxy" in CASES[case] else {"sampler": case}
    learner, labels = learner_of(y, X, extras, **chosen | options), labels_of(y, range(labelled))
    rows, probability = learner.draw(labels, learner.fit(labels), n, np.random.default_rng(0))
    assert len(set(rows)) == n
    assert rows.min() >= labelled
    assert np.isnan(probability).all() or (probability >= labels.probability).all()
    return rows


@every_sampler
def test_ids_are_distinct_and_unlabelled_even_among_identical_rows(options):
    data = cohort()
    data.iloc[60:, :3] = data.iloc[0, :3].to_numpy(float)
    session = start(data, initial=list(data.index[:60]), batch_size=25, **options)
    session.run(2)
    batch = session.query().index
    assert len(set(batch)) == 25
    assert len(set(session.train)) == 110
    assert not batch.isin(session.train).any()


@every_sampler
def test_a_pool_smaller_than_the_batch_is_used_up(options):
    session = start(cohort(67), **options)
    session.run(3)
    assert (len(session.train), len(session.pool)) == (67, 0)
    np.testing.assert_allclose(session.labels["weight"], 1)


@every_sampler
def test_the_same_seed_gives_the_same_batches(options):
    first, second, other = (start(cohort(), seed=seed, **options) for seed in (1, 1, 2))
    for session in first, second, other:
        session.run(2)
    assert list(first.query().index) == list(second.query().index) != list(other.query().index)


@every_sampler
def test_hidden_outcomes_do_not_affect_the_batch(options):
    data = cohort(strata=2, offset=True)
    formula = f"{FORMULA} + strata(site) + offset(exposure)"
    session = start(data, formula, test_size=0.2, **options)
    session.run(1)
    batch, hidden = session.query().index, ~data.index.isin(session.train)
    data = data.copy()
    data.loc[hidden, "time"] = data.loc[hidden, "time"].to_numpy()[::-1] + 0.5
    data.loc[hidden, "status"] = 1 - data.loc[hidden, "status"]
    twin = start(data, formula, test_size=0.2, **options)
    twin.run(1)
    assert list(twin.query().index) == list(batch)


@every_learner
def test_a_stratum_without_labels_is_not_overlooked(case):
    y, X, extras = simulate()
    extras["strata"] = np.arange(300) // 180
    assert (draw(case, y, X, extras, n=40) >= 180).sum() >= 10


@every_learner
def test_a_constant_added_to_one_stratum_changes_nothing(case):
    y, X, extras = simulate(N=600, strata=2)
    before = draw(case, y, X, extras, labelled=200)
    extras["offset"] = 3.0 * extras["strata"]
    after = draw(case, y, X, extras, labelled=200)
    assert len(set(before) & set(after)) >= 19


@every_learner
@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ({}, {"penalty": "lasso", "lam": 10}),
        ({"p": 700}, {"penalty": "lasso", "lam": 10}),
        ({"p": 700}, {"penalty": "lasso", "lam": 0.1}),
        ({"p": 700}, {"penalty": "ridge", "lam": 1}),
        ({"strata": 100, "offset": True}, {}),
        ({"entry": True}, {"penalty": "ken", "ties": "efron"}),
    ],
    ids=["all zero", "wide, all zero", "wide", "wide ridge", "small strata", "delayed entry"],
)
def test_awkward_fits(case, shape, options):
    draw(case, *simulate(**shape), **options)


@every_learner
def test_constant_and_repeated_columns_and_a_wild_outlier(case):
    y, X, _ = simulate()
    X = np.column_stack([X, X[:, 0], np.ones(300)])
    X[-1, 1] = -1e7
    draw(case, y, X, lam=0)


@every_learner
def test_sparse_and_dense_designs_give_the_same_batch(case):
    y, X, _ = simulate()
    X[np.random.default_rng(0).random(X.shape) < 0.2] = 0
    assert list(draw(case, y, sparse.csc_array(X))) == list(draw(case, y, X))


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("storage", ["sparse", "memory-mapped"])
def test_a_large_pool_is_never_held_whole(sampler, storage, tmp_path):
    rng = np.random.default_rng(0)
    if storage == "sparse":
        places = rng.integers([[20_000], [2000]], size=(2, 200_000))
        X = sparse.csc_array((np.ones(200_000), tuple(places)), (20_000, 2000))
    else:
        np.save(tmp_path / "pool.npy", rng.random((100_000, 100)))
        X = np.load(tmp_path / "pool.npy", mmap_mode="r")
    N, p = X.shape
    y = Surv(rng.exponential(size=N), rng.random(N) < 0.5)
    learner = learner_of(y, X, sampler=sampler, lam=0.1, rows=np.arange(N - 1000))
    labels = labels_of(y[: N - 1000], range(200))
    fit = learner.fit(labels)
    draw(sampler, *simulate())  # compiling and importing take memory too
    tracemalloc.start()
    rows, _ = learner.draw(labels, fit, 10, rng)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(rows) == 10
    assert peak < 8 * N * p / 2


class Own:
    def __init__(self, answer):
        self.answer = answer

    def select(self, state, n, rng):
        self.state = state
        return self.answer(np.flatnonzero(state.available)[:n], len(state.available))


def says_risks_may_be_off(session):
    return "absolute risks may be off" in " ".join(str(session.results.summary()).split())


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_only_greedy_samplers_warn_about_absolute_risk(sampler):
    session = start(cohort(), sampler=sampler)
    session.run(1)
    assert "missingness" not in str(session.results.summary())
    assert list(session.results.predict().index) == list(session.train)
    assert says_risks_may_be_off(session) == (sampler not in ("random", "importance"))


def test_a_users_sampler_needs_one_method_and_sees_a_read_only_state():
    own = Own(lambda rows, N: list(rows))
    session = start(cohort(), sampler=own, test_size=0.25)
    session.run(2)
    assert len(session.train) == 80
    assert says_risks_may_be_off(session)
    state = own.state
    assert state.X.shape == (150, 3)
    assert state.labelled.sum() == state.fit.nobs == 70
    for name in "X", "strata", "offset", "labelled", "available", "weights", "probability", "eta":
        with pytest.raises(ValueError, match="read-only"):
            getattr(state, name)[0] = 0


def test_a_users_sampler_that_gives_q_is_reweighted():
    session = start(cohort(), sampler=Own(lambda rows, N: (rows, np.arange(N) % 2 * 0.4 + 0.1)))
    session.run(1)
    labels = session.labels
    np.testing.assert_allclose(np.unique(labels["probability"].round(9)), [0.37, 0.65])
    assert (labels["weight"] * labels["probability"]).std() < 1e-9
    assert not says_risks_may_be_off(session)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda rows, N: None, "a NoneType"),
        (lambda rows, N: [], "0 rows"),
        (lambda rows, N: np.ones(N, bool), "200 rows"),
        (lambda rows, N: [[1], [2, 3]], "ragged"),
        (lambda rows, N: ["P70"], "not row numbers: P70"),
        (lambda rows, N: [-1, 200], "outside 0 to 199: -1, 200"),
        (lambda rows, N: (0, 61), "not available: 0"),
        (lambda rows, N: rows[[0, 0]], "more than once: 60"),
        (lambda rows, N: (rows, np.ones(10)), "shape"),
        (lambda rows, N: (rows, "even"), "not numbers"),
        (lambda rows, N: (rows, np.full(N, np.nan)), "between 0 and 1"),
        (lambda rows, N: (rows, np.zeros(N)), "whose q is 0"),
    ],
)
def test_what_a_users_sampler_returns_is_checked(answer, message):
    data = cohort()
    session = start(data, sampler=Own(answer), initial=list(data.index[:60]))
    with pytest.raises(ArcsurvError, match=message):
        session.query()
    assert len(session.pending) == 0


def test_q_cannot_follow_a_batch_without_it():
    own = Own(lambda rows, N: rows)
    session = start(cohort(), sampler=own)
    session.run(1)
    own.answer = lambda rows, N: (rows, np.full(N, 0.1))
    with pytest.raises(ArcsurvError, match="Give q in every round"):
        session.query()


@pytest.mark.parametrize(
    ("sampler", "message"), [("best", "'gradient'"), (Own, r"Own\(\)"), (len, "select")]
)
def test_what_is_not_a_sampler_is_refused(sampler, message):
    with pytest.raises(ArcsurvError, match=message):
        start(cohort(), sampler=sampler)
