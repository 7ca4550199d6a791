import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from arcsurv import ActiveSession, ElasticNet, RegCoxModel, Surv, datasets, metrics
from arcsurv.exceptions import ArcsurvError, ArcsurvWarning
from tests.active.studies import (
    FORMULA,
    OUTCOME,
    cohort,
    every_coding,
    expert,
    label,
    review,
    simulation,
    words,
)

DATA = cohort()


def direct_fit(session, data=DATA, formula=FORMULA, **options):
    weights = session.labels["weight"][session.train]
    model = RegCoxModel.from_formula(formula, data.loc[session.train], weights=weights)
    return model.fit(**{"lam": 0.01} | options)


def test_the_states_share_out_the_rows():
    session = simulation(DATA, test_size=0.25).run(2)
    batch = session.query(7)
    states = [session.train, session.pool, session.test, session.pending]
    assert list(map(len, states)) == [50, 33, 30, 7]
    assert set().union(*states) == set(DATA.index)
    pd.testing.assert_frame_equal(batch, DATA.loc[session.pending, ["a", "b"]])
    assert list(session.labels) == [*OUTCOME, "round", "probability", "weight"]
    assert session.labels["round"].value_counts().to_dict() == {0: 30, 1: 10, 2: 10}


@pytest.mark.parametrize("penalty", ["enet", "lasso", "ridge", "ken"])
def test_results_and_history_are_those_of_a_direct_fit(penalty):
    session = simulation(DATA, test_size=0.3, penalty=penalty).run(2)
    fit, test = direct_fit(session, penalty=penalty), DATA.loc[session.test]
    assert_allclose(session.results.params, fit.params, atol=1e-9)
    assert_allclose(session.fit(lam=0).params, direct_fit(session, lam=0).params)
    y, events = Surv(test["time"], test["status"]), DATA.loc[session.train, "status"].sum()
    scores = metrics.concordance(y, fit.predict(test)), metrics.rmse(y, fit.survival_curves(test))
    horizon = float(f"{test['time'][test['status'] == 1].median():.2g}")
    brier = metrics.brier_score(y, fit.survival_curves(test), horizon)
    expected = [50, events, 0.01, scores[0].estimate, scores[1], brier, *scores[0].conf_int()]
    assert_allclose(session.history.loc[2], expected)


def test_unlabelled_rows_are_not_reported_as_missing():
    assert "missingness" not in words(simulation(DATA).results.summary())


def test_history_is_the_same_whenever_it_is_read():
    eager, lazy = (review(DATA, test_size=0.3) for _ in range(2))
    for _ in range(5):
        assert len(eager.run(1, expert(DATA)).history)
    pd.testing.assert_frame_equal(eager.history, lazy.run(5, expert(DATA)).history)


def test_fits_wait_until_they_are_needed_and_are_made_once(monkeypatch):
    calls, fit = [], RegCoxModel.fit
    monkeypatch.setattr(RegCoxModel, "fit", lambda *a, **k: calls.append(1) or fit(*a, **k))
    session = simulation(DATA, sampler="gradient", test_size=0.2)
    assert not calls
    before = session.run(3).results
    session.query(), session.history, session.summary()
    assert session.results is before
    assert len(calls) == 4


def test_part_of_a_batch_blank_rows_and_corrections():
    session = simulation(DATA)
    ids = session.query().index
    answers = DATA.loc[ids[:6], OUTCOME].astype(float)
    answers.iloc[4:] = np.nan
    session.teach(answers)
    assert list(session.query(50).index) == list(ids[4:])
    session.teach(label(ids[0], 77, 1))
    assert session.labels.loc[ids[0], ["time", "status", "round"]].tolist() == [77, 1, 1]
    corrected = DATA.copy()
    corrected.loc[ids[0], OUTCOME] = 77, 1
    assert_allclose(session.results.params, direct_fit(session, corrected).params)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t, s: t.assign(time=[1, np.nan]), "half an outcome"),
        (lambda t, s: t.assign(time=[1, -1]), "negative"),
        (lambda t, s: t.assign(status=[1, 2]), "status is 2 for the ids"),
        (lambda t, s: t.drop(columns="status"), "no column 'status'"),
        (lambda t, s: t.set_axis([t.index[0], "Q"]), "no row with the id 'Q'"),
        (lambda t, s: t.set_axis([t.index[0]] * 2), "more than once"),
        (lambda t, s: t.set_axis([t.index[0], s.pool[0]]), "never asked for"),
        (lambda t, s: t.to_numpy(), "must be a DataFrame"),
    ],
)
def test_bad_labels_change_nothing(spoil, message):
    session = simulation(DATA)
    answers = expert(DATA)(session.query(2))
    with pytest.raises(ArcsurvError, match=message):
        session.teach(spoil(answers, session))
    assert len(session.pending) == 2


def test_skipped_rows_are_never_censored_ones():
    session = simulation(DATA, sampler="gradient")
    ids = session.query().index
    for id, reason in zip(ids, ["deferred", "unanswerable", "ineligible"]):
        session.skip(id, reason)
    assert session.run(1).results.nobs == 37
    assert ids[:3].isin(session.pool).tolist() == [True, False, False]
    assert "1 deferred, 1 unanswerable, 1 ineligible" in words(session.summary())
    assert ids[0] not in session.query().index
    assert set(DATA.index) - set(session.run(99).train) == set(ids[1:3])
    with pytest.raises(ArcsurvError, match="have labels"):
        session.skip(ids[0], "deferred")
    session.skip(ids[0], "ineligible")
    assert ids[0] not in session.labels.index


def test_a_row_ruled_out_before_it_is_drawn_is_not_stood_in_for():
    session = simulation(DATA, sampler="random")
    excluded = session.pool[:50]
    session.skip(excluded, "ineligible")
    assert set(session.run(9).train) == set(DATA.index) - set(excluded)
    assert_allclose(session.labels[["probability", "weight"]], 1)


def test_a_study_starts_with_no_outcome_and_labels_its_test_rows_unseen():
    session = review(DATA, test_size=0.2)
    with pytest.raises(ArcsurvError, match="no results yet"):
        session.results  # noqa: B018
    with pytest.raises(ArcsurvError, match="needs an oracle"):
        session.run(1)
    assert "too few events" in words(session.summary())
    labels = session.run(6, expert(DATA)).labels
    assert labels.index.isin(session.test).tolist() == (labels["weight"] == 0).tolist()
    assert (len(labels), len(session.train), session.results.nobs) == (60, 48, 48)
    assert 0.5 < session.history.loc[6, "concordance"] <= 1
    assert len(session.run(99, expert(DATA)).labels) == 120
    assert "pool is empty" in words(session.summary())


def test_outcomes_that_came_with_the_data_need_an_origin():
    data = DATA.copy()
    data.loc[data.index[40:], "time"] = np.nan
    with pytest.raises(ArcsurvError, match=r'prelabelled="random".*prelabelled="chosen"'):
        simulation(data, initial=None)
    assert_allclose(simulation(data, initial=None, prelabelled="random").labels.probability, 1 / 3)
    assert simulation(data, initial=None, sampler="variance").results.nobs == 40
    chosen = simulation(data, initial=None, prelabelled="chosen")
    with pytest.raises(ArcsurvError, match="among those drawn"):
        chosen.fit()
    labels = chosen.run(4, expert(DATA)).labels
    assert (labels["probability"] == 1)[:40].all()


def test_without_initial_complete_data_has_nothing_to_label():
    session = simulation(DATA, initial=None)
    with pytest.warns(ArcsurvWarning, match="initial="):
        assert session.run(3).results.nobs == 120


def test_an_oracle_that_gives_no_answer_stops_the_run():
    with pytest.warns(ArcsurvWarning, match="10 rows pending"):
        review(DATA).run(5, lambda batch: DATA.loc[batch.index, OUTCOME] * np.nan)


def test_rows_with_missing_values():
    data = DATA.copy()
    data.loc["P3", "a"] = data.loc["P5", "time"] = np.nan
    session = simulation(data, initial=["P0", "P1"]).run(99)
    assert set(data.index) - set(session.train) == {"P3", "P5"}
    assert "missing covariate: 1" in words(session.summary())
    assert "1 unanswerable" in words(session.summary())
    with pytest.raises(ArcsurvError, match="missing covariate"):
        session.teach(label("P3", 1, 1))


@pytest.mark.parametrize(
    ("left", "recode"),
    [
        ("Surv(time / 365.25, status)", {}),
        ("Surv(time, status)", {0: 1, 1: 2}),
        ("Surv(time, status == 2)", {1: 2}),
        ("Surv(time, status == 'dead')", {0: "alive", 1: "dead"}),
        ("Surv(entry, time, status)", {}),
    ],
)
def test_outcomes_of_every_form(left, recode):
    data, formula = cohort(entry=True), f"{left} ~ a + b"
    data["status"] = data["status"].map(lambda status: recode.get(status, status))
    for session in simulation(data, formula).run(2), review(data, formula).run(4, expert(data)):
        assert_allclose(session.results.params, direct_fit(session, data, formula).params)
        assert session.labels[OUTCOME].to_dict() == data.loc[session.train, OUTCOME].to_dict()
        assert session.results.evaluate(data)["concordance"] > 0.6


@pytest.mark.parametrize("typed", [[True, False], ["event", " Censored"], ["Yes", "no"]])
@every_coding
def test_words_and_booleans_are_taught_under_any_coding(status, codes, typed):
    data = DATA.assign(status=DATA["status"].map(dict(enumerate(codes))))
    session = simulation(data, f"Surv(time, {status}) ~ a", initial=0)
    session.teach(session.query(2).assign(time=5, status=typed))
    assert session.labels["status"].tolist() == codes[::-1]
    assert session.history["n_events"].tolist() == [0, 1]


@pytest.mark.parametrize(("status", "typed"), [("== 'dead'", [1, 0]), ("== 2", ["dead", "alive"])])
def test_a_status_of_another_kind_is_not_taken_as_censored(status, typed):
    session = review(DATA, f"Surv(time, status {status}) ~ a")
    with pytest.raises(ArcsurvError, match="type event or censored"):
        session.teach(session.query(2).assign(time=5, status=typed))
    assert session.labels.empty


def test_a_status_without_times_settles_the_coding(tmp_path):
    data, path = DATA.drop(columns="time").assign(status=DATA["status"] + 1), tmp_path / "study.db"
    simulation(data, initial=None, path=path)
    y = Surv(np.full(len(data), np.nan), data["status"].to_numpy())
    for session in ActiveSession.open(path, data), ActiveSession(y, data[["a"]].to_numpy()):
        session.teach(session.query(3).assign(time=5, status=1))
        assert session.history.loc[1, ["n_labelled", "n_events"]].tolist() == [3, 0]


def test_a_later_batch_of_ones_keeps_the_one_two_coding():
    session = review(DATA, batch_size=2)
    for statuses in [1, 2], [1, 1]:
        session.teach(session.query().assign(time=5, status=statuses))
    assert session.history["n_events"].tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"id": "status"}, "more than one row"),
        ({"id": "patient"}, "no column 'patient'"),
        ({"initial": 121}, "only 120 rows"),
        ({"initial": 0.5}, "whole number"),
        ({"initial": ["Q"]}, "no row with the id"),
        ({"test_size": 1}, "too few rows"),
        ({"batch_size": 0}, "batch_size"),
        ({"lam": "best"}, "lam"),
        ({"penalty": ElasticNet(factor={"z": 0})}, "no term 'z'"),
        ({"prelabelled": True}, "prelabelled"),
        ({"proxy": "Surv(t, e)"}, "no column"),
        ({"formula": "Surv(time, status) ~ a + log(time)"}, "give away"),
    ],
)
@pytest.mark.filterwarnings("ignore::arcsurv.exceptions.ArcsurvWarning")
def test_bad_options_are_refused_before_a_file_is_made(options, message, tmp_path):
    with pytest.raises(ArcsurvError, match=message):
        simulation(DATA, path=tmp_path / "study.db", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_arrays_take_the_same_road(storage):
    y, X = Surv(DATA["time"].to_numpy(), DATA["status"].to_numpy()), DATA[["a", "b"]].to_numpy()
    options = {"test_size": 0.2, "batch_size": 10, "lam": 0.01}
    session = ActiveSession(y, storage(X), initial=30, **options).run(2)
    assert_allclose(session.history, simulation(DATA, **options).run(2).history, rtol=1e-5)
    assert_allclose(session.query(), X[session.pending])
    session = ActiveSession(None, storage(X), **options).run(4, lambda batch: y[batch.index])
    assert_allclose(session.history, review(DATA, **options).run(4, expert(DATA)).history, 1e-5)


def test_a_pool_on_disk_is_not_copied_even_for_its_test_rows(tmp_path):
    rng = np.random.default_rng(0)
    np.save(tmp_path / "pool.npy", rng.random((40_000, 250), np.float32))
    X, y = np.load(tmp_path / "pool.npy", mmap_mode="r"), Surv(rng.random(40_000), [1, 0] * 20_000)
    assert len(simulation(DATA, test_size=0.5).run(1).history)  # compiling takes memory too
    tracemalloc.start()
    session = ActiveSession(y, X, initial=100, test_size=0.5, lam=0.2, path=tmp_path / "study.db")
    history = session.run(1).history
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert history["concordance"].notna().all()
    assert peak < 0.8 * X.nbytes


def test_advice_turns_as_the_labels_grow():
    data = cohort(1500, effect=0.4)
    assert "too early to stop" in words(
        simulation(data.assign(a=0, b=data["b"].values[::-1]), initial=150).summary()
    )
    few = words(simulation(cohort(1500), initial=149).summary())
    assert "cannot be estimated well" in few
    assert "pay little" not in few
    assert "pay little" in words(simulation(data, initial=700).summary())
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(1500, 20)), data.index)
    wide = simulation(data.join(noise), "Surv(time, status) ~ .", initial=250)
    assert "still pay" in words(wide.summary())


def test_labels_are_not_said_to_pay_beside_test_rows_that_do_not_show_it():
    formula, pbc = "Surv(time, status) ~ . - bili + log(bili)", datasets.load_pbc()
    session = ActiveSession.from_formula(formula, pbc, initial=30, batch_size=60, test_size=0.3)
    summary, curve = words(session.run(2).summary()), session.history["concordance"]
    assert f"last 60 labels changed the test rows' concordance by {curve.diff()[2]:+.3f}" in summary
    assert "still pay" not in summary
    assert "brier" in summary
    assert "rmse" not in summary


def test_the_learning_curve():
    session = simulation(DATA, test_size=0.3).run(2)
    points = session.plot().lines[0].get_xydata()
    assert_allclose(points, session.history[["n_labelled", "concordance"]])
    band = session.plot().collections[0].get_paths()[0].vertices[:, 1]
    assert set(band) == {
        *session.history["concordance_lower"],
        *session.history["concordance_upper"],
    }
    assert "Events" in simulation(DATA).plot().get_ylabel()


@settings(max_examples=6)
@given(st.lists(st.sampled_from(["teach", "deferred", "unanswerable", "ineligible", "open"])))
def test_any_steps_replay_to_the_same_study(tmp_path_factory, steps):
    path, data = tmp_path_factory.mktemp("study") / "study.db", DATA.drop(columns=OUTCOME)
    stored, kept = (review(DATA, test_size=0.2, batch_size=6, path=p) for p in (path, None))
    for step in ["teach"] * 4 + steps[:15]:
        stored = ActiveSession.open(path, data) if step == "open" else stored
        for session in stored, kept:
            part = session.query()[:4]
            if step in ("teach", "open"):
                session.teach(expert(DATA)(part))
            else:
                session.skip(part.index, step)
    stored = ActiveSession.open(path, data)
    for view in (lambda s: s.labels), (lambda s: s.history), (lambda s: s.query()):
        pd.testing.assert_frame_equal(view(stored), view(kept), check_exact=True)
