"""Two reviewers: second readings, disagreements, adjudication and agreement."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from arcsurv import ActiveSession, Surv
from arcsurv.active import read_labels
from arcsurv.exceptions import ArcsurvError
from tests.active.studies import OUTCOME, cohort, expert, held, label, review, sql

DATA = cohort()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "study.db"


def test_a_second_reviewer_never_replaces_the_first_and_a_final_answer_does(path):
    session = review(DATA, path=path)
    id = session.query().index[0]
    session.teach(label(id, 5, 1), reviewer="A")
    session.teach(label(id, 7, 0), reviewer="B")
    session = ActiveSession.open(path, DATA)
    assert held(session) == {id: [5, 1]}
    assert sql(path, "SELECT id, stop, status FROM labels") == [(id, 5, 1)]
    assert session.disagreements.T.to_dict("list") == {id: ["A", 5, 1, "B", 7, 0]}
    session.teach(label(id, 6, 1), final=True)
    session.teach(label(id, 9, 1), reviewer="A")
    for view in session, ActiveSession.open(path, DATA):
        assert held(view) == {id: [6, 1]}
        assert view.disagreements.empty
    assert read_labels(path)["time"].tolist() == [6]


def test_reviewers_correct_their_own_readings_but_that_does_not_raise_the_agreement():
    session = review(DATA)
    id = session.query().index[0]
    for time, reviewer in (4, "A"), (5, " A "), (7, "B"), (8, "A"):
        session.teach(label(id, time, 1), reviewer=reviewer)
    assert (held(session), len(session.disagreements)) == ({id: [8, 1]}, 1)
    session.teach(label(id, 8, 1), reviewer="B")
    assert session.disagreements.empty
    assert session.agreement()[["time_agreement", "max_time_difference"]].tolist() == [0, 2]


def test_kappa_is_cohens_whoever_reads_first():
    """Both 20, A alone 5, B alone 10, neither 15: agreement 0.7, by chance 0.5, kappa 0.4."""
    session = review(DATA, batch_size=50)
    ids, counts = session.query().index, [20, 5, 10, 15]
    a = pd.DataFrame({"time": 10, "status": np.repeat([1, 1, 0, 0], counts)}, ids)
    b = pd.DataFrame({"time": [10] * 48 + [13, 17], "status": np.repeat([1, 0, 1, 0], counts)}, ids)
    session.teach(b[22:30], reviewer="B")
    session.teach(a, reviewer="A")
    session.teach(b, reviewer="B")
    assert list(session.disagreements.index) == [*ids[20:35], *ids[48:]]
    session.teach(a.loc[session.disagreements.index], final=True)
    # Fleiss, Cohen and Everitt's standard error of this table is 0.127.
    expected = [50, 0.7, 0.4, 0.4 - 1.96 * 0.127, 0.4 + 1.96 * 0.127, 0.96, 0.2, 7]
    assert session.agreement().tolist() == pytest.approx(expected, abs=1e-3)


def test_without_two_readings_there_is_no_agreement():
    session = review(DATA).run(1, expert(DATA))
    assert session.disagreements.empty
    with pytest.raises(ArcsurvError, match="reviewer="):
        session.agreement()
    with pytest.raises(ArcsurvError, match="double="):
        session.query(second=True)


def test_a_share_of_each_batch_stays_pending_until_it_is_read_twice(path):
    session = review(DATA, double=0.3, path=path)
    batch, twice = session.query(), session.query(second=True).index
    session.teach(expert(DATA)(batch), reviewer="A")
    session = ActiveSession.open(path, DATA)
    assert len(twice) == 3
    assert list(session.pending) == list(session.query().index) == list(twice)
    ahead = session.query(reviewer="A").index  # the first reviewer does not wait
    assert (len(ahead), ahead.isin(batch.index).any()) == (10, False)
    session.teach(DATA.loc[twice, OUTCOME], reviewer="B")
    assert list(session.pending) == list(ahead)
    assert session.agreement()["n"] == 3


def test_double_reading_keeps_its_share_in_small_batches_and_changes_no_draw():
    single, double = (review(DATA, batch_size=4, double=d).run(10, expert(DATA)) for d in (0, 0.1))
    assert len(double.pending) == 4
    assert_frame_equal(single.labels, double.labels)


def test_an_oracle_of_arrays_answers_the_batch_while_second_readings_wait():
    y = Surv(*DATA[OUTCOME].to_numpy().T)
    session = ActiveSession(None, DATA[["a"]].to_numpy(), double=0.5, batch_size=4, lam=0.1)
    session.run(2, lambda batch: y[batch.index]).teach(y[session.pending], reviewer="B")
    assert session.agreement()[["n", "time_agreement"]].tolist() == [4, 1]


@pytest.mark.parametrize(("first", "double"), [("A", 0), ("A", 1), (None, 1)])
def test_an_answer_that_may_be_a_second_reading_needs_a_name(first, double):
    session = review(DATA, double=double)
    id = session.query().index[0]
    session.teach(label(id, 5, 1), reviewer=first)
    with pytest.raises(ArcsurvError, match=f"{id} have an answer already.*reviewer="):
        session.teach(label(id, 6, 1))
    with pytest.raises(ArcsurvError, match="must be a name"):
        session.teach(label(id, 6, 1), reviewer=" ")
    assert held(session) == {id: [5, 1]}


def test_a_loop_without_names_does_not_wait_for_ever_for_second_readings():
    session = review(DATA, double=0.2)
    session.teach(expert(DATA)(session.query()))
    with pytest.raises(ArcsurvError, match="reviewer="):
        session.teach(expert(DATA)(session.query()))


def test_a_verdict_is_an_answer_on_which_reviewers_can_disagree():
    session = review(DATA)
    one, two, three = session.query().index[:3]
    session.teach(label(one, 5, 1), reviewer="A")
    session.teach(label(two, None, "Unanswerable"), reviewer="A")
    session.skip(three, "ineligible")
    answers = pd.DataFrame(
        {"time": [None, 3, 4], "status": ["ineligible", 0, 1]}, [one, two, three]
    )
    session.teach(answers, reviewer="B")
    assert held(session) == {one: [5, 1]}
    statuses = session.disagreements[["first_status", "second_status"]]
    assert statuses.T.to_dict("list") == {one: [1, "ineligible"], two: ["unanswerable", 0]}
    session.teach(answers, final=True)
    assert held(session) == {two: [3, 0], three: [4, 1]}


@settings(max_examples=10)
@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(1, 3), st.sampled_from("ABC!")), max_size=12)
)
def test_the_label_is_the_last_final_answer_or_else_the_first_reviewers_last(
    tmp_path_factory, steps
):
    path = tmp_path_factory.mktemp("study") / "study.db"
    session, first, expected = review(DATA, path=path), {}, {}
    ids = session.query().index
    for row, time, who in steps:
        session.teach(label(ids[row], time, 1), reviewer=who, final=who == "!")
        first[row] = "!" if who == "!" else first.get(row, who)
        if first[row] == who:
            expected[ids[row]] = time
    assert (
        read_labels(path)["time"].to_dict()
        == dict(sql(path, "SELECT id, stop FROM labels"))
        == expected
    )
    assert_frame_equal(ActiveSession.open(path, DATA).disagreements, session.disagreements)


def test_a_sheet_is_that_of_the_reviewer_for_whom_it_was_exported(tmp_path):
    session = review(DATA, double=0.5)
    session.export_batch(sheet := tmp_path / "a.csv", reviewer="A")
    pd.read_csv(sheet).assign(time=5, status="event").to_csv(sheet, index=False)
    with pytest.raises(ArcsurvError, match="exported for reviewer 'A', not 'B'"):
        session.import_labels(sheet, reviewer="B")
    assert session.import_labels(sheet).new == 10
    assert session.teach(label(session.train[0], 6, 1), reviewer="A").corrected == 1


def test_a_name_in_another_case_makes_no_second_reviewer():
    session = review(DATA)
    answers = expert(DATA)(session.query())
    session.teach(answers, reviewer="Ann")
    with pytest.raises(ArcsurvError, match="only in case from 'Ann'"):
        session.teach(answers, reviewer="ann")
    with pytest.raises(ArcsurvError, match="only in case from 'Ann'"):
        session.query(reviewer="ANN")
