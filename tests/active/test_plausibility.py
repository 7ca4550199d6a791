"""Answers that can be proved wrong are refused, and unlikely ones wait for the user's word."""

import datetime

import numpy as np
import pandas as pd
import pytest

from arcsurv import ActiveSession
from arcsurv.exceptions import ArcsurvError
from tests.active.studies import cohort, expert, label, review, simulation

DATA = cohort().assign(time=np.arange(120) * 30 + 7)  # days, up to ten years


def imported(session, tmp_path, answers, **options):
    answers.rename_axis("id").to_csv(tmp_path / "back.csv")
    return session.import_labels(tmp_path / "back.csv", **options)


@pytest.mark.parametrize("rounds", [0, 2])
@pytest.mark.parametrize(
    ("time", "date"), [(20040501, "2004-05-01"), (45210, "2023-10-11"), (25122004, "2004-12-25")]
)
def test_a_date_among_days_is_listed_and_taken_once_confirmed(tmp_path, time, date, rounds):
    session = review(DATA).run(rounds, expert(DATA))
    answers = expert(DATA)(session.query())
    answers.iloc[[3, 5], 0] = time
    one, other = answers.index[[3, 5]]
    with pytest.raises(ArcsurvError, match=rf"(?s)confirm=.*'{one}'.*{date}.*'{other}'"):
        imported(session, tmp_path, answers, dry_run=True)
    with pytest.raises(ArcsurvError, match=rf"ids:\n  id '{other}'.*{date}$"):
        session.teach(answers, confirm=[one])
    assert len(session.pending) == 10
    assert imported(session, tmp_path, answers, confirm=True).new == 10
    assert imported(session, tmp_path, answers).unchanged == 10


def test_a_typed_time_far_beyond_the_others_is_listed(tmp_path):
    session = simulation(DATA)
    with pytest.raises(ArcsurvError, match="times the longest"):
        imported(session, tmp_path, label(session.query().index[0], 730_730, 1))


@pytest.mark.parametrize("times", [np.arange(120) * 700, np.arange(120) * 100 + 20_000])
def test_times_in_minutes_or_ages_in_days_are_not_doubted(tmp_path, times):
    data = DATA.assign(time=times)
    session = review(data, batch_size=20)
    for _ in range(3):
        assert imported(session, tmp_path, expert(data)(session.query())).new == 20


def test_a_hidden_outcome_has_no_say(tmp_path):
    session = simulation(DATA.assign(time=45_000), initial=0)
    with pytest.raises(ArcsurvError, match="looks like the date"):
        session.teach(label(session.query().index[0], 45_000, 1))


def test_a_date_after_today_is_refused_even_if_confirmed(tmp_path):
    data = pd.DataFrame({"x": [1, 2], "began": pd.Timestamp("2020-01-01")}, ["a", "b"])
    session = ActiveSession.from_formula("Surv(end - began, status) ~ x", data)
    ends = [datetime.date.today(), datetime.date(2205, 3, 1)]
    answers = session.query()[[]].assign(end=ends, status="event")
    with pytest.raises(ArcsurvError, match=r"row 3, id 'b': end is after today.*2205-03-01"):
        imported(session, tmp_path, answers, confirm=True)
    with pytest.raises(ArcsurvError, match="after today for the ids b"):
        session.teach(answers, confirm=True)
    assert imported(session, tmp_path, answers[:1]).new == 1


def test_teach_reads_dates_as_a_sheet_does():
    data = pd.DataFrame({"x": [1, 2], "began": pd.Timestamp("2020-01-01")}, ["a", "b"])
    session = ActiveSession.from_formula("Surv(end - began, status) ~ x", data)
    answers = session.query()[[]].assign(status=["event", None])
    with pytest.raises(ArcsurvError, match=r"'01/02/2021' for the ids a.*YYYY-MM-DD"):
        session.teach(answers.assign(end=["01/02/2021", None]))
    assert session.teach(answers.assign(end=["2021-02-01", None])).new == 1
    assert session.labels.loc["a", "end"] == pd.Timestamp("2021-02-01")


@pytest.mark.parametrize(("year", "fault"), [(3021, "after today"), (1021, "centuries ago")])
def test_a_year_that_pandas_cannot_hold_is_named(tmp_path, year, fault):
    data = pd.DataFrame({"x": [1, 2], "began": pd.Timestamp("2020-01-01")}, ["a", "b"])
    session = ActiveSession.from_formula("Surv(end - began, status) ~ x", data)
    ends = [datetime.date(2021, 3, 1), datetime.date(year, 3, 1)]
    answers = session.query()[[]].assign(end=ends, status="event")
    with pytest.raises(ArcsurvError, match=f"id 'b'.*{fault}"):
        imported(session, tmp_path, answers)
    with pytest.raises(ArcsurvError, match=f"ids b.*{fault}"):
        session.teach(answers)


@pytest.mark.parametrize("outcome", ["died - found", "found, died"])
def test_a_calendar_year_to_come_is_listed(outcome):
    data = pd.DataFrame({"x": [1, 2], "found": [1985, 2001]}, ["a", "b"])
    session = ActiveSession.from_formula(f"Surv({outcome}, status) ~ x", data)
    answers = session.query()[[]].assign(died=[datetime.date.today().year, 2205], status=1)
    with pytest.raises(ArcsurvError, match=r"ids:\n  id 'b': died 2205 looks like a year"):
        session.teach(answers)


@pytest.mark.parametrize("days", [30.4, 365.25])
def test_a_sheet_in_a_larger_unit_is_listed(tmp_path, days):
    session = review(DATA).run(3, expert(DATA))
    answers = expert(DATA)(session.query())
    with pytest.raises(ArcsurvError, match="check the unit"):
        imported(session, tmp_path, answers.assign(time=(answers["time"] / days).round(1)))
    assert imported(session, tmp_path, answers).new == 10


@pytest.mark.parametrize("columns", [[], ["site"]])
@pytest.mark.parametrize("name", ["sheet.csv", "sheet.xlsx"])
def test_ids_sorted_alone_are_found_though_no_data_tells_the_rows_apart(tmp_path, name, columns):
    session = review(DATA.assign(site="north"))
    session.export_batch(path := tmp_path / name, columns)
    is_text = name.endswith("csv")
    sheet = pd.read_csv(path) if is_text else pd.read_excel(path, header=1)
    sheet = sheet.assign(time=5, status="event")
    write = pd.DataFrame.to_csv if is_text else pd.DataFrame.to_excel
    write(sheet.assign(id=sorted(sheet["id"])), path, index=False)
    with pytest.raises(ArcsurvError, match=r"row check is another row's.*sorted"):
        session.import_labels(path, confirm=True)
    write(sheet.sort_values("id"), path, index=False)
    assert session.import_labels(path).new == 10


@pytest.mark.parametrize("shown", ["a", "sex", "born"])
def test_a_sheet_whose_ids_were_sorted_alone_is_refused(tmp_path, shown):
    born = pd.date_range("1950-01-01", periods=120, freq="40D")
    session = review(DATA.assign(sex=["f", "m"] * 60, born=born), batch_size=20)
    session.export_batch(path := tmp_path / "sheet.csv", [shown])
    sheet = pd.read_csv(path).assign(time=5, status="event")
    if shown == "born":  # as a spreadsheet may save them
        sheet["born"] = pd.to_datetime(sheet["born"]).dt.strftime("%d/%m/%y")
    sheet.assign(id=sorted(sheet["id"])).to_csv(path, index=False, float_format="%.9g")
    with pytest.raises(ArcsurvError, match=f"{shown} is another row's.*sorted"):
        session.import_labels(path, confirm=True)
    sheet.loc[0, shown] = sheet.loc[1, shown]  # one edited cell proves nothing
    sheet.sort_values("id").to_csv(path, index=False, float_format="%.9g")
    assert session.import_labels(path).new == 20
