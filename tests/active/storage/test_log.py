import multiprocessing
import shutil
import signal
import sqlite3
import time
from contextlib import closing
from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import sparse

from arcsurv import OSCAR, ActiveSession, ElasticNet, GroupLasso, KernelElasticNet, Surv
from arcsurv.active import read_labels
from arcsurv.active.storage import database as storage
from arcsurv.active.storage import records
from arcsurv.exceptions import ArcsurvError
from tests.active.studies import FORMULA, OUTCOME, cohort, expert, label, review, simulation, sql

DATA = cohort()
POOL = pd.DataFrame({"a": np.arange(3000.0), "b": np.arange(3000) % 7})
posix = pytest.mark.skipif(not hasattr(signal, "SIGXFSZ"), reason="needs POSIX signals and limits")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "study #1?.db"


@pytest.mark.parametrize(
    "options",
    [
        {"test_size": 0.2, "lam": "cv"},
        {"sampler": "gradient", "penalty": ElasticNet(0.3, factor={"a": 0}), "seed": np.int64(3)},
        {"penalty": KernelElasticNet(), "proxy": "Surv(t, e)", "ties": "breslow"},
        {"penalty": ElasticNet([0.1, 0.9]), "lam": "cv", "sampler": "variance"},
        {"penalty": GroupLasso({"a": "both", "b": "both"}, factor={"both": 2})},
        {"penalty": "adaptive", "sampler": "uncertainty"},
        {"penalty": OSCAR(2, factor=np.array([1, 0.5]))},
        {"proxy": ["Surv(t, e)", "t"], "prior": pd.Series({"a": 0.7, "c": 1}), "lam": "cv"},
        {"formula": "Surv(time, status) ~ . - t - e", "id": "key", "prelabelled": "chosen"},
        {"formula": "Surv(time, status) ~ bs(a, df=3) + strata(e) + cluster(t)"},
    ],
)
def test_a_study_resumes_with_the_same_batch_and_the_same_future(path, options):
    data = DATA.assign(t=DATA["time"], e=np.arange(120) % 2, key=np.arange(120) + 2**60)
    whole = simulation(data, **options).run(2)
    batch = simulation(data, path=path, **options).run(2).query()
    resumed = ActiveSession.open(path, data.iloc[::-1, ::-1].assign(note="x"))
    assert list(resumed.pending) == list(batch.index)
    assert_frame_equal(resumed.run(2).labels, whole.run(2).labels, check_exact=True)
    assert_frame_equal(resumed.history, whole.history, check_exact=True)


def test_ids_that_are_floats_stay_floats(tmp_path):
    data = cohort().set_axis([row / 2 for row in range(120)])
    session = simulation(data, path=tmp_path / "study.db")
    assert list(read_labels(tmp_path / "study.db").index) == list(session.train)


def test_the_coding_is_resumed_and_the_data_may_have_gained_the_labels(path):
    data = DATA.assign(status=DATA["status"] + 1)
    session = review(data, path=path).run(3, expert(data))
    resumed = ActiveSession.open(path, data)
    assert_frame_equal(resumed.history, session.history)
    resumed.teach(resumed.query().assign(time=3, status=1))
    assert resumed.history["n_events"].diff()[4] == 0


@pytest.mark.parametrize("storage", [np.asarray, sparse.csc_array])
def test_a_study_of_arrays_resumes(path, storage):
    y, X = Surv(DATA["time"], DATA["status"] + 1), storage(DATA[["a", "b"]].to_numpy())
    arrays = {"strata": np.arange(120) % 2, "proxy": y}
    session = ActiveSession(y, X, initial=40, lam=0.01, path=path, **arrays).run(1)
    assert_frame_equal(ActiveSession.open(path, X, y=y, **arrays).labels, session.labels)
    with pytest.raises(ArcsurvError, match="strata is missing; X has other values"):
        ActiveSession.open(path, X * 2, y=y, proxy=y)


def test_a_users_sampler_is_passed_again(path):
    class First:
        def select(self, state, n, rng):
            return np.flatnonzero(state.available)[:n]

    pool = simulation(DATA, sampler=First(), path=path).pool
    with pytest.raises(ArcsurvError, match="First: pass sampler="):
        ActiveSession.open(path, DATA)
    assert list(ActiveSession.open(path, DATA, sampler=First()).query().index) == list(pool[:10])


def test_a_users_penalty_is_passed_again(path):
    class Heavier(ElasticNet):
        def __str__(self):
            return "my own penalty"

    simulation(DATA, penalty=Heavier(0.2), path=path)
    for penalty, message in (None, "Heavier: pass penalty="), ("enet", "cannot be changed"):
        with pytest.raises(ArcsurvError, match=message):
            ActiveSession.open(path, DATA, penalty=penalty)
    assert "my own" in str(ActiveSession.open(path, DATA, penalty=Heavier(0.2)).results.summary())


def test_the_file_grows_with_the_labels_and_not_with_the_pool(path):
    session = simulation(cohort(20_000), path=path).run(2)
    size = path.stat().st_size
    session.run(8)
    assert path.stat().st_size - size < 8 * 20_000 / 4


def test_a_path_that_begins_as_a_network_share_does_opens(path):
    share = storage.address(PureWindowsPath(r"\\server\share\study.db"))
    assert share.startswith("file:////server/share/")
    assert storage.address(PureWindowsPath(r"C:\study.db")).startswith("file:///C:/study.db")
    simulation(DATA, path=path)
    with storage.connected(Path(f"/{path}"), "", "") as database:
        assert storage.format_version(database) == 2


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (DATA[1:], r"1 ids are missing \('P0'\)"),
        (DATA.rename({"P7": "Q"}), r"new \('Q'\)"),
        (DATA.drop(columns="b"), "b is missing"),
        (DATA.assign(a=DATA["a"] + 1e-9), "a has other values"),
        (DATA.assign(status=1 - DATA["status"]), "status has other values"),
    ],
)
def test_other_data_is_refused_by_name(path, other, message):
    simulation(DATA, path=path)
    with pytest.raises(ArcsurvError, match=message):
        ActiveSession.open(path, other)
    assert len(ActiveSession.open(path, DATA.convert_dtypes()).train) == 30


def test_labels_are_read_without_the_data_and_a_correction_keeps_the_old_value(path):
    session = review(DATA, path=path)
    first, second = session.query(2).index
    for id, days in (first, 5), (second, 6), (first, 7), (first, 7):
        session.teach(label(id, days, 1))
    session.skip(second, "ineligible")
    assert_frame_equal(read_labels(path), session.labels.drop(columns="weight"))
    assert sql(path, "SELECT id, stop, status, round FROM labels") == [(first, 7, 1, 1)]
    assert sql(path, "SELECT stop FROM entries WHERE stop ORDER BY event") == [(5,), (6,), (7,)]
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        sql(path, "DELETE FROM entries")


def test_the_sample_file_of_format_1(path):
    """Rows r0 to r7 with x = 0, ..., 7; see the file's events for the steps taken."""
    shutil.copy(Path(__file__).with_name("session_format_1.db"), path)
    data = pd.DataFrame({"x": range(8), "arm": list("abababab")}, [f"r{i}" for i in range(8)])
    session = ActiveSession.open(path, data)
    asked = [id for (id,) in sql(path, "SELECT id FROM entries WHERE event = 2 ORDER BY row")]
    assert session.labels[OUTCOME].T.to_dict("list") == {asked[0]: [12.5, 2], asked[1]: [30, 1]}
    assert list(session.pending) == asked[3:]
    assert session.history["n_events"].tolist() == [0, 1]
    assert sql(path, "PRAGMA user_version") == [(1,)]
    labels, steps = sql(path, "SELECT * FROM labels"), sql(path, "SELECT time, kind FROM events")
    session.skip(asked[3], "deferred")
    assert sql(path, "PRAGMA user_version") == [(2,)]
    assert [row[:-1] for row in sql(path, "SELECT * FROM labels")] == labels
    assert sql(path, "SELECT time, kind FROM events")[:-1] == steps
    assert_frame_equal(ActiveSession.open(path, data).labels, session.labels)


def test_a_file_of_format_1_is_amended(path):
    shutil.copy(Path(__file__).with_name("session_format_1.db"), path)
    labels = read_labels(path)
    data = pd.DataFrame({"x": range(1, 11), "arm": list("ab") * 5}, [f"r{i}" for i in range(10)])
    ActiveSession.open(path, data, amend=True)
    assert {"r8", "r9"} <= set(ActiveSession.open(path, data).pool)
    assert_frame_equal(read_labels(path), labels)


def test_the_sample_file_of_format_2(path):
    """Rows r0 to r7 and then r8, with x = 0, ..., 8; two reviewers read r1, r2 and r3."""
    shutil.copy(Path(__file__).with_name("session_format_2.db"), path)
    data = pd.DataFrame({"x": range(9), "arm": list("ababababa")}, [f"r{i}" for i in range(9)])
    session = ActiveSession.open(path, data)
    assert session.labels[OUTCOME].T.to_dict("list") == {
        "r1": [12.5, 1],
        "r2": [30, 0],
        "r3": [8, 1],
    }
    assert session.disagreements.T.to_dict("list") == {"r2": ["A", 30, 0, "B", 31, 1]}
    assert (list(session.pool), len(session.pending)) == (["r8"], 4)


def test_files_that_are_not_ours_are_left_alone(path):
    with pytest.raises(ArcsurvError, match="no session file"):
        read_labels(path)
    simulation(DATA, path=path)
    whole = path.read_bytes()
    sql(path, "PRAGMA user_version = 3")
    spoiled = {"version 3": path.read_bytes(), "Cannot read": whole[:5000], "not an arcsurv": b""}
    for message, content in spoiled.items():
        path.write_bytes(content)
        with pytest.raises(ArcsurvError, match=message):
            ActiveSession.open(path, DATA)
        with pytest.raises(ArcsurvError, match="never overwritten"):
            simulation(DATA, path=path)
        assert path.read_bytes() == content


def test_a_second_writer_is_refused_and_loses_nothing(path, monkeypatch):
    first = review(DATA, path=path)
    ids = first.query().index
    second = ActiveSession.open(path, DATA)
    first.teach(label(ids[0], 1, 1))
    with pytest.raises(ArcsurvError, match="another session or process"):
        second.teach(label(ids[1], 2, 1))
    monkeypatch.setattr(storage, "BUSY_SECONDS", 0.01)
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(ArcsurvError, match="locked"):
            first.teach(label(ids[1], 2, 1))
    assert list(read_labels(path).index) == list(first.train) == [ids[0]]
    assert len(second.train) == 0


@pytest.mark.parametrize("sample", ["session_format_1.db", "session_format_2.db"])
def test_a_step_of_several_events_and_a_migration_are_one_transaction(path, monkeypatch, sample):
    def interrupted(event, *more):
        if event.kind == "ineligible" and event.reviewer == "C":
            raise KeyboardInterrupt
        return step_of(event, *more)

    content = shutil.copy(Path(__file__).with_name(sample), path).read_bytes()
    data = pd.DataFrame({"x": range(9), "arm": list("ababababa")}, [f"r{i}" for i in range(9)])
    session, step_of = ActiveSession.open(path, data[: 9 if "2" in sample else 8]), records.step_of
    monkeypatch.setattr(records, "step_of", interrupted)
    ids = [session.pending[0], session.train[0]]
    answers = pd.DataFrame({"time": [1, None], "status": ["event", "ineligible"]}, ids)
    with pytest.raises(KeyboardInterrupt):
        session.teach(answers, reviewer="C")
    assert path.read_bytes() == content
    assert ids[0] in session.pending


def keep_labelling(path, pipe, mark=0, batches=100, room=None, fatal=False):
    """Censor batch after batch, which needs no fit, and report each once it is acknowledged."""
    import resource

    session = ActiveSession.open(path, POOL)
    if room is not None:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if fatal else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size + room, -1))
    while batches:
        try:
            labels = session.query().assign(time=mark, status=0)
            session.teach(labels)
        except ArcsurvError as error:
            if room is not None:
                return pipe.send((str(error), list(session.train), list(session.pending)))
            session = ActiveSession.open(path, POOL)
        else:
            pipe.send(list(labels.index))
            batches -= 1
    return None


def child(path, **options):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=keep_labelling, args=(path, theirs), kwargs=options)
    process.start()
    theirs.close()
    return process, ours


def reports(process, pipe):
    received = []
    try:
        while True:
            received.append(pipe.recv())
    except EOFError:
        process.join()
        return received


def whole_batches(path):
    labels = ActiveSession.open(path, POOL).labels
    assert sql(path, "PRAGMA integrity_check") == [("ok",)]
    assert (labels["round"].value_counts() == 20).all()
    return labels


@posix
def test_a_process_killed_at_any_moment_loses_no_label(path):
    ActiveSession.from_formula(FORMULA, POOL, path=path)
    acknowledged = set()
    for pause in np.random.default_rng(0).uniform(0, 0.02, 8):
        process, pipe = child(path)
        acknowledged.update(pipe.recv())
        time.sleep(pause)
        process.kill()
        acknowledged.update(*reports(process, pipe))
        assert acknowledged <= set(whole_batches(path).index)


@posix
@pytest.mark.parametrize("room", [0, 1000, 9000])
def test_a_process_killed_in_the_middle_of_a_commit_loses_no_label(path, room):
    ActiveSession.from_formula(FORMULA, POOL, path=path)
    process, pipe = child(path, room=room, fatal=True)
    acknowledged = set().union(*reports(process, pipe))
    assert process.exitcode == -signal.SIGXFSZ
    assert Path(f"{path}-journal").exists()
    assert acknowledged == set(whole_batches(path).index)


@posix
@pytest.mark.parametrize("room", [0, 9000])
def test_on_a_full_disk_memory_does_not_run_ahead_of_the_file(path, room):
    ActiveSession.from_formula(FORMULA, POOL, path=path)
    *batches, (message, train, pending) = reports(*child(path, room=room))
    assert "was not recorded" in message
    assert set().union(*batches) == set(train) == set(whole_batches(path).index)
    assert list(ActiveSession.open(path, POOL).pending) == pending


@posix
def test_two_processes_at_once_lose_no_label(path):
    ActiveSession.from_formula(FORMULA, POOL, path=path)
    children = {mark: child(path, mark=mark, batches=8) for mark in (1, 2)}
    taught = {mark: set().union(*reports(*children[mark])) for mark in children}
    labels = whole_batches(path)
    assert len(labels) == 2 * 8 * 20
    for mark, ids in taught.items():
        assert set(labels.index[labels["time"] == mark]) == ids
