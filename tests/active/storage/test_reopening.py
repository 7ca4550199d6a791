"""Data that differs only in form opens a study; corrections and added patients need `amend`."""

import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse

from arcsurv import ActiveSession, RegCoxModel, Surv
from arcsurv.active import read_labels
from arcsurv.active.storage import format_1
from arcsurv.exceptions import ArcsurvError
from tests.active.studies import FORMULA, OUTCOME, cohort, expert, review, simulation, sql

DATA = cohort(150)
FIRST = DATA[:100]
RICH = DATA.assign(
    key=[f"{row:04}" for row in range(150)],
    small=np.log(DATA["a"]) * 1e-9,
    single=DATA["b"].astype(np.float32),
    grade=pd.Categorical([3, 1, 2] * 50, [3, 2, 1]),
    code=["01", "02"] * 75,
    seen=pd.date_range("2001-01-01 00:00:00.123", periods=150, freq="37h", tz="Europe/Paris"),
    wait=pd.to_timedelta(np.arange(150) % 7, "D"),
    flag=[True, False, True] * 49 + [True, False, None],
).assign(left=lambda data: data["seen"] + pd.to_timedelta(data["time"], "D"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "study.db"


@pytest.mark.parametrize(
    "reform",
    [
        lambda data: data.assign(small=np.nextafter(data["small"], 1)),
        lambda data: data.assign(single=np.nextafter(data["single"], np.float32(99))),
        lambda data: pd.read_csv(io.StringIO(data.to_csv())),
        lambda data: pd.read_csv(io.StringIO(data[::-1].to_csv(float_format="%.15g"))),
        lambda data: data.assign(
            seen=data["seen"].dt.as_unit("ms"), wait=data["wait"].dt.as_unit("s")
        ),
    ],
)
def test_the_same_data_in_another_form_opens(path, reform):
    formula = "Surv(left - seen, status) ~ small + single + grade + code + wait + flag"
    session = simulation(RICH, formula, id="key", initial=60, path=path)
    reopened = ActiveSession.open(path, reform(RICH))
    assert list(reopened.train) == list(session.train)
    pd.testing.assert_series_equal(reopened.results.params, session.results.params, rtol=1e-4)
    assert sql(path, "SELECT count(*) FROM events") == [(1,)]


def test_an_index_that_has_become_a_column_still_names_the_rows(path):
    session = simulation(DATA.rename_axis("mrn"), path=path)
    table = pd.read_csv(io.StringIO(DATA.rename_axis("mrn").to_csv()))
    assert_frame_equal(ActiveSession.open(path, table).labels, session.labels)


@pytest.mark.parametrize("column", ["small", "single", "grade", "code", "wait"])
def test_two_values_that_change_places_are_found(path, column):
    simulation(RICH, "Surv(time, status) ~ small + single + grade + code + wait", path=path)
    swapped = RICH.assign(**{column: RICH[column].array.take([1, 0, *range(2, 150)])})
    with pytest.raises(
        ArcsurvError, match=f"study's: {column} has other.*'P0', 'P1'\\. .*amend=True"
    ):
        ActiveSession.open(path, swapped)


def test_a_corrected_covariate_is_logged_and_used(path):
    labels = (session := review(DATA, path=path).run(4, expert(DATA))).labels
    corrected, id = DATA.copy(), session.train[0]
    corrected.loc[id, "a"] += 3
    amended = ActiveSession.open(path, corrected, amend=True)
    assert_frame_equal(amended.labels, labels)
    direct = RegCoxModel.from_formula(
        FORMULA, corrected.loc[labels.index], weights=labels["weight"]
    )
    assert_allclose(amended.results.params, direct.fit(lam=0.01).params)
    ActiveSession.open(path, corrected, amend=True)
    logged = (
        "json_extract(detail, '$.corrected_ids[0]'), json_extract(detail, '$.corrected_columns')"
    )
    assert sql(path, f"SELECT {logged} FROM events WHERE kind = 'amend'") == [(id, '["a"]')]
    assert_frame_equal(ActiveSession.open(path, corrected).history, amended.history)
    with pytest.raises(ArcsurvError, match="a has other values"):
        ActiveSession.open(path, DATA)


def test_a_corrected_entry_changes_the_times_that_follow_from_it(path):
    session = review(DATA, "Surv(a, a + time, status) ~ b", path=path).run(1, expert(DATA))
    id, other = session.train[:2]
    session.teach(DATA.loc[[other]].assign(a=0.5, time=77))  # a reviewer's own entry stays
    ActiveSession.open(path, DATA.assign(a=DATA["a"] + (DATA.index == id)), amend=True)
    assert read_labels(path).loc[other, "a"] == 0.5
    [times] = sql(path, f"SELECT start, stop FROM labels WHERE id = '{id}'")
    assert_allclose(times, DATA.loc[id, "a"] + 1 + np.array([0, DATA.loc[id, "time"]]))


@pytest.mark.parametrize("begin", [review, simulation])
def test_added_patients_join_the_pool_and_the_test_rows(path, begin):
    session = begin(FIRST, test_size=0.2, path=path).run(3, expert(DATA))
    batch, labels = session.query().index, session.labels
    amended = ActiveSession.open(path, DATA.sample(frac=1, random_state=0), amend=True)
    assert list(amended.pending) == list(batch)
    assert_frame_equal(amended.labels.loc[amended.train], labels.loc[session.train])
    assert (len(amended.pool) - len(session.pool), len(amended.test)) == (40, 30)
    amended.run(3, expert(DATA))
    assert not amended.train.isin(FIRST.index).all()
    reopened = ActiveSession.open(path, DATA)
    assert_frame_equal(reopened.history, amended.history)
    assert_frame_equal(read_labels(path), amended.labels.drop(columns="weight"))
    assert len(reopened.run(99, expert(DATA)).train) == 120


def test_a_row_joins_once_its_missing_value_is_filled_in(path):
    session = review(DATA.assign(a=DATA["a"].mask(DATA.index == "P3")), path=path).run(
        2, expert(DATA)
    )
    with pytest.raises(ArcsurvError, match=r"'P3' were left out.*amend=True"):
        ActiveSession.open(path, DATA)
    ActiveSession.open(path, DATA, amend=True)
    reopened = ActiveSession.open(path, DATA)
    assert "P3" in reopened.pool
    assert_frame_equal(reopened.labels, session.labels)


def test_added_rows_that_come_with_outcomes_represent_no_other(path):
    data = DATA.assign(time=DATA["time"].where(np.arange(150) % 100 < 30))
    simulation(data[:100], initial=None, prelabelled="random", path=path)
    labels = ActiveSession.open(path, data, amend=True).labels
    assert labels["probability"].tolist() == [0.3] * 30 + [1] * 30


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (DATA[1:], "missing.*ineligible"),
        (DATA.assign(a=DATA["a"].mask(DATA.index == "P3")), "'P3' now lack.*ineligible"),
        (DATA.assign(time=DATA["time"] + 1), "corrected with teach"),
    ],
)
def test_an_amendment_loses_no_row_and_changes_no_outcome(path, other, message):
    simulation(DATA, path=path)
    content = path.read_bytes()
    with pytest.raises(ArcsurvError, match=message):
        ActiveSession.open(path, other, amend=True)
    assert path.read_bytes() == content


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_arrays_are_amended_with_rows_at_the_end(path, storage):
    X, y, strata = (
        DATA[["a", "b"]].to_numpy(),
        Surv(*DATA[OUTCOME].to_numpy().T),
        [2] * 99 + [3, 1] * 25 + [1],
    )
    ActiveSession(y[:100], storage(X[:100]), strata=strata[:100], initial=30, lam=0.1, path=path)
    X = X + (np.arange(150) == 7)[:, None]
    assert len(ActiveSession.open(path, storage(X), y=y, strata=strata, amend=True).pool) == 120
    assert sql(path, "SELECT json_extract(detail, '$.corrected_ids') FROM events")[1] == ("[7]",)


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(pd.date_range("2001-01-01", periods=4, freq="37h")),
        pd.Series(pd.to_timedelta([1, 2.5, None, 4], "D")),
        pd.Series([0.1, 0.7, np.nan, 1 / 3], dtype=np.float32),
        pd.Series(pd.Categorical(["lo", "hi", "lo", "hi"], ["lo", "hi"])),
    ],
)
def test_format_1_restores_a_column_from_text_only_where_its_checksum_agrees(column):
    digest, levels = format_1.checksum(column), ["lo", "hi"]
    back = pd.read_csv(io.StringIO(column.rename("x").to_csv()))["x"]
    assert format_1.restored(back, digest, levels).astype(str).equals(column.astype(str))
    other = back[::-1]
    assert format_1.restored(other, digest, levels) is other


def test_format_1_opens_after_rounding_or_says_how_to_go_on(tmp_path):
    path = shutil.copy(Path(__file__).with_name("session_format_1.db"), tmp_path / "study.db")
    ids, x = [f"r{i}" for i in range(8)], np.arange(8.0)
    data = pd.DataFrame({"x": x * (1 + 2**-52), "arm": list("abababab")}, ids)
    assert len(ActiveSession.open(path, data).labels) == 2
    with pytest.raises(ArcsurvError, match=r"x has other.*round_trip.*amend=True once"):
        ActiveSession.open(path, data.assign(x=x + 1e-6))
