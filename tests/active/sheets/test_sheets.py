import csv
import datetime
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arcsurv import ActiveSession
from arcsurv.active.sheets import files
from arcsurv.active.study.answering import LabelCounts
from arcsurv.exceptions import ArcsurvError
from tests.active.studies import OUTCOME, cohort, every_coding, held, label, review, simulation, sql

both_formats = pytest.mark.parametrize("name", ["sheet.csv", "sheet.xlsx"])
CLEAN = "id,time,status\nZoë,1.5,event\nb,20,censored\nc,,\n"


def asking(ids, left="Surv(time, status)", **columns):
    data = pd.DataFrame({"x": np.arange(len(ids)), **columns}, pd.Index(ids, dtype=object))
    session = ActiveSession.from_formula(f"{left} ~ x", data)
    session.query()
    return session


def rows_of(path):
    if path.suffix == ".csv":
        with path.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.reader(file))
    return [list(row) for row in openpyxl.load_workbook(path).active.values][1:]


def fill(path, answer):
    """Type `answer(row)` into the two cells before the sheet's own columns."""
    header, *rows = rows_of(path)
    end = len([name for name in header if name not in ("row check", "how to fill in")])
    if path.suffix == ".csv":
        filled = ([*row[: end - 2], *answer(row), *row[end:]] for row in rows)
        with path.open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file).writerows([header, *filled])
        return
    book = openpyxl.load_workbook(path)
    for row in book.active.iter_rows(min_row=3):
        row[end - 2].value, row[end - 1].value = answer([cell.value for cell in row])
    book.save(path)


@pytest.fixture
def read(tmp_path):
    def read(session, text, encoding="utf-8", **options):
        (tmp_path / "back.csv").write_bytes(text.encode(encoding))
        return session.import_labels(tmp_path / "back.csv", **options)

    return read


@both_formats
def test_the_sheet_is_shuffled_and_shows_only_what_was_asked(tmp_path, name):
    session = simulation(cohort(), batch_size=20)
    session.export_batch(tmp_path / name, columns=["b", "time"])
    header, *rows = rows_of(tmp_path / name)
    ids = [row[0] for row in rows]
    assert header == ["id", "b", *OUTCOME, *["how to fill in"] * name.endswith("csv")]
    assert ids != list(session.pending)
    assert sorted(ids) == sorted(session.pending)
    assert not any(cell for row in rows for cell in row[2:4])


def test_the_workbook_instructs_and_validates(tmp_path):
    review(cohort()).export_batch(tmp_path / "sheet.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "sheet.xlsx").active
    rules = {str(rule.sqref): rule.formula1 for rule in sheet.data_validations.dataValidation}
    assert rules == {"B3:B12": "0", "C3:C12": '"event,censored,unanswerable,ineligible"'}
    assert "event or censored" in sheet["A1"].value


def round_trip(ids, path):
    session = asking(ids)
    session.export_batch(path, ["x"])
    fill(path, lambda row: (row[1], "event"))
    assert session.import_labels(path).new == len(ids)
    assert held(session) == {id: [x, 1] for x, id in enumerate(ids)}


@both_formats
@pytest.mark.parametrize(
    "ids",
    [
        ["007", "7", "1e5", "9007199254740993", "NA"],
        [9007199254740993, 9007199254740992, -5, 0],
        ["=1+1", "+a", "-b", "@c", "'d", "d", "e\x07", "f\r\ng", "_x0041_", "A", " A", 'a,"b'],
    ],
)
def test_ids_come_back_the_same(tmp_path, name, ids):
    round_trip(ids, tmp_path / name)


@both_formats
@settings(max_examples=15)
@given(st.lists(st.text(min_size=1).filter(str.strip), min_size=1, max_size=6, unique=True))
def test_any_text_is_an_id(tmp_path_factory, name, ids):
    round_trip(ids, tmp_path_factory.mktemp("sheets") / name)


def test_text_is_never_a_formula(tmp_path):
    session = asking(["=A1", "b"], **{"=note": ["@SUM(1)", "-2+3"]})
    for name in "sheet.csv", "sheet.xlsx":
        session.export_batch(tmp_path / name, ["=note"])
    cells = [cell for row in rows_of(tmp_path / "sheet.csv") for cell in row]
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)
    sheet = openpyxl.load_workbook(tmp_path / "sheet.xlsx").active
    assert {cell.data_type for row in sheet["A2:B4"] for cell in row} == {"s"}


def test_stripped_zeros_match_only_where_one_id_fits(read):
    session = asking(["007", "07", "0012", "1e5"])
    read(session, "id,time,status\n12,1,y\n1.00E+05,2,n")
    assert held(session) == {"0012": [1, 1], "1e5": [2, 0]}
    with pytest.raises(ArcsurvError, match=r"row 2.*any of the ids 007, 07"):
        read(session, "id,time,status\n7,1,y")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((CLEAN, encoding) for encoding in ("utf-8-sig", "cp1252", "utf-16", "utf-16-le")),
        (CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n"), "utf-8"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (CLEAN.replace("ë", "e\u0308").replace("event", "Event."), "utf-8"),
        (CLEAN.replace("1.5", '"1,5"'), "utf-8"),
        ("Review, week 1\n\n" + CLEAN.replace("\n", "\n,,\n\n"), "utf-8"),
        ("note, STATUS ,Time,ID\n,,,c\nx,NO,20.0,b\n,True, 1.50 ,Zoë\n", "utf-8"),
    ],
)
def test_a_sheet_saved_again_gives_the_same_labels(read, text, encoding):
    session = asking(["Zoë", "b", "c"])
    assert read(session, text, encoding) == LabelCounts(2, 0, 0, 1)
    assert held(session) == {"Zoë": [1.5, 1], "b": [20, 0]}
    assert list(session.pending) == ["c"]


@every_coding
def test_words_are_understood_under_any_coding_and_digits_only_under_zero_one(read, status, codes):
    data = cohort(20)
    data["status"] = data["status"].map(dict(enumerate(codes)))
    session = simulation(data, f"Surv(time / 7, {status}) ~ a", initial=0, batch_size=20)
    session.query()
    typed = ["Event", "censored", "YES", "no", "y", "N", "TRUE", "false"]
    read(session, "id,time,status\n" + "\n".join(f"P{i},14,{word}" for i, word in enumerate(typed)))
    assert list(held(session).values()) == [[14, codes[1]], [14, codes[0]]] * 4
    if codes == [0, 1]:
        assert read(session, "id,time,status\nP9,3,1").new == 1
    else:
        with pytest.raises(ArcsurvError, match="ambiguous"):
            read(session, "id,time,status\nP9,3,1")


def test_every_bad_row_is_listed_and_nothing_is_imported(read):
    session = asking(list("abcdefg"))
    lines = {
        "z,1,y": "not the id",
        "a,2,y": "repeated from row 2",
        "b,3,": "half an outcome",
        "c,-1,y": "negative",
        'd,"1,234",y': "ambiguous",
        "e,soon,y": "not a number",
        "f,1,maybe": "not understood",
        "g,1,0,1": "more cells than the header",
    }
    with pytest.raises(ArcsurvError) as refusal:
        read(session, "\n".join(["id,time,status", "a,1,y", *lines]))
    listed = str(refusal.value).splitlines()[1:]
    for number, (fault, line) in enumerate(zip(lines.values(), listed, strict=True), 3):
        assert f"row {number}," in line
        assert fault in line
    assert len(session.pending) == 7
    read(session, 'id,time,status\nd,"1,234",y', decimal=".")
    assert held(session) == {"d": [1234, 1]}


def test_an_unclosed_quote_does_not_swallow_the_rows_below(read):
    with pytest.raises(ArcsurvError, match=r"Row 2 .* quotation mark"):
        read(asking(["a", "b"]), 'id,time,status,note\na,1,y,"see\nb,2,n,\n')


def test_a_dry_run_the_same_sheet_twice_and_a_correction(read):
    session = asking(["Zoë", "b", "c"])
    assert read(session, CLEAN, dry_run=True) == LabelCounts(2, 0, 0, 1)
    assert held(session) == {}
    read(session, CLEAN)
    assert read(session, CLEAN) == LabelCounts(0, 0, 2, 1)
    session.skip("Zoë", "ineligible")
    assert read(session, CLEAN.replace("20", "21")) == LabelCounts(0, 1, 1, 1)
    assert held(session) == {"b": [21, 0]}


def test_an_old_sheet_again_undoes_no_correction(read):
    session = asking(["Zoë", "b", "c"])
    read(session, CLEAN)
    session.teach(label("b", 25, 1))
    assert read(session, CLEAN) == LabelCounts(0, 0, 2, 1)
    assert held(session)["b"] == [25, 1]
    for time in 21, 20:
        assert read(session, CLEAN.replace("20", str(time))).corrected == 1
        assert held(session)["b"] == [time, 0]


@pytest.mark.parametrize("typed", ["TRUE", "yes", "censored"])
@pytest.mark.parametrize("status", ["!alive", "alive == 'no'", "alive == FALSE"])
def test_true_and_yes_are_the_value_of_the_column(read, status, typed):
    session = asking(["a", "b", "c"], f"Surv(time, {status})")
    read(session, f"id,time,alive\na,1,{typed}")
    session.teach(pd.DataFrame({"time": [2], "alive": [typed]}, ["b"]))
    assert session.history.loc[1, ["n_labelled", "n_events"]].tolist() == [2, 0]
    read(session, "id,time,alive\nc,1,no")
    assert session.history.loc[1, "n_events"] == 1


@pytest.mark.parametrize("typed", ["Deceased", "unknown"])
def test_teach_and_sheets_refuse_a_word_that_the_status_never_has(read, typed):
    data = cohort(20).assign(vital=["Dead", "Alive"] * 10)
    session = simulation(data, 'Surv(time, vital == "Dead") ~ a', initial=0, batch_size=20)
    with pytest.raises(ArcsurvError, match=f"'{typed}'.*P0.*not understood"):
        session.teach(session.query()[:1].assign(time=1, vital=typed))
    with pytest.raises(ArcsurvError, match=f"P0.*'{typed}'.*not understood"):
        read(session, f"id,time,vital\nP0,1,{typed}")
    assert session.labels.empty


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("id", ["1\u0431", "\u0430\u043212", "\xb5\xb0", "\xe9\x07\x1b", "\u60a3"])
def test_a_tiny_sheet_is_read_in_its_own_encoding(read, id, encoding):
    session = asking([id, "b"])
    read(session, f"id,time,status\n{id},1.5,event\n", encoding)
    assert held(session) == {id: [1.5, 1]}


def test_an_encoding_can_be_named(tmp_path):
    session, path = asking(["\u0431"]), tmp_path / "back.csv"
    path.write_text("id,time,status\n\u0431,1,y", "cp1251")
    for wrong in "utf-8", "no such":
        with pytest.raises(ArcsurvError, match="encoding="):
            session.import_labels(path, encoding=wrong)
    assert session.import_labels(path, encoding="cp1251").new == 1


def test_an_entry_that_is_known_is_shown_and_not_asked_for(read, tmp_path):
    session = asking(["a", "b"], "Surv(entry, time, status)", entry=[5, 6])
    session.export_batch(tmp_path / "sheet.csv")
    assert sorted(rows_of(tmp_path / "sheet.csv"))[0][:-1] == ["a", "5", "", ""]
    with pytest.raises(ArcsurvError, match=r"row 3.*must come before"):
        read(session, "id,time,status\na,6,y\nb,6,y")


@both_formats
def test_dates(tmp_path, name):
    began = pd.to_datetime(["2020-01-01", "2020-01-03"])
    session = asking(["a", "b"], "Surv(end - began, status)", began=began)
    session.export_batch(tmp_path / name)
    fill(tmp_path / name, lambda row: ("01/02/2020", "event"))
    with pytest.raises(ArcsurvError, match="YYYY-MM-DD"):
        session.import_labels(tmp_path / name)
    fill(tmp_path / name, lambda row: (datetime.date(2020, 2, 1), "event"))
    session.import_labels(tmp_path / name)
    assert (session.labels["end"] - session.labels["began"]).dt.days.tolist() == [31, 29]


def test_a_typed_date_is_in_the_zone_of_the_other_column(read, tmp_path):
    began = pd.to_datetime(["2020-01-01", "2020-06-01"]).tz_localize("America/New_York")
    data, path = pd.DataFrame({"x": [1, 2], "began": began}, ["a", "b"]), tmp_path / "study.db"
    session = ActiveSession.from_formula("Surv(end - began, status) ~ x", data, path=path)
    session.teach(session.query()[:1].assign(end=datetime.date(2020, 1, 31), status=1))
    sheet = "id,end,status\na,2020-01-31,event\nb,2020-07-01,event"
    assert read(session, sheet) == LabelCounts(new=1, unchanged=1)
    assert read(ActiveSession.open(path, data.assign(x=[1, 3]), amend=True), sheet).unchanged == 2
    assert sql(path, "SELECT stop FROM entries WHERE stop") == [(30,), (30,)]


@both_formats
def test_answers_that_were_not_imported_are_not_overwritten(tmp_path, name):
    session, path = review(cohort()), tmp_path / name
    session.export_batch(path)
    fill(path, lambda row: (4, "censored"))
    with pytest.raises(ArcsurvError, match="not imported"):
        session.export_batch(path)
    session.import_labels(path)
    session.export_batch(path)
    assert {row[0] for row in rows_of(path)[1:]} == set(session.pending)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda sheet: sheet.assign(time=4, status="event").rename(columns={"time": "days"}),
        lambda sheet: sheet.assign(notes="ask the ward"),
        lambda sheet: pd.concat([sheet, pd.DataFrame({"a": ["ask the ward"]})]),
        lambda sheet: (
            cohort().reset_index(names="id").drop(columns=OUTCOME).reindex(columns=list(sheet))
        ),
        lambda sheet: cohort().drop(columns=OUTCOME),
    ],
)
def test_an_export_replaces_nothing_but_an_export_with_nothing_to_import(tmp_path, spoil):
    session, path = review(cohort()), tmp_path / "patients.csv"
    for _ in range(2):
        session.export_batch(path, ["a"])
    spoil(pd.read_csv(path)).to_csv(path, index=False)
    content = path.read_bytes()
    with pytest.raises(ArcsurvError, match="not overwritten"):
        session.export_batch(path, ["a"])
    assert path.read_bytes() == content


def test_another_studys_sheet_or_another_worksheet_is_not_overwritten(tmp_path):
    session, path = review(cohort()), tmp_path / "sheet.xlsx"
    session.export_batch(path)
    with pytest.raises(ArcsurvError, match="not overwritten"):
        review(cohort()).export_batch(path)
    book = openpyxl.load_workbook(path)
    book.create_sheet("Notes")["A1"] = "ask the ward"
    book.save(path)
    with pytest.raises(ArcsurvError, match="not overwritten"):
        session.export_batch(path)


@both_formats
@pytest.mark.parametrize("named", [True, False])
def test_a_second_reading_that_agrees_is_not_overwritten(tmp_path, name, named):
    session, path = review(cohort(), double=1), tmp_path / name
    for reviewer in "AB":
        session.export_batch(path, reviewer=reviewer if named else None)
        fill(path, lambda row: (4, "censored"))
        with pytest.raises(ArcsurvError, match="not imported"):
            session.export_batch(path)
        counts = session.import_labels(path, reviewer=reviewer)
    assert (counts.new, counts.second) == (0, 10)
    session.export_batch(path)


@pytest.mark.parametrize("by_sheet", [True, False])
def test_a_renamed_copy_of_an_old_sheet_undoes_no_correction(read, tmp_path, by_sheet):
    session = asking(["Zoë", "b", "c"])
    assert read(session, CLEAN).changed == ["Zoë", "b"]
    if by_sheet:
        assert read(session, CLEAN.replace("20", "25")).changed == ["b"]
    else:
        session.teach(label("b", 25, 0))
    (tmp_path / "back (1).csv").write_text(CLEAN.replace("c,,", "c,3,y"), "utf-8")
    counts = session.import_labels(tmp_path / "back (1).csv")
    assert repr(counts).endswith("unchanged=2, blank=0, changed=['c'], not_applied=['b'])")
    assert held(session)["b"] == [25, 0]


@both_formats
def test_a_chart_is_marked_unanswerable_or_ineligible_in_the_sheet(tmp_path, name):
    session, path = asking(list("abc")), tmp_path / name
    session.export_batch(path)
    answers = {"a": (None, "Unanswerable"), "b": (7, "ineligible"), "c": (3, "event")}
    fill(path, lambda row: answers[row[0]])
    assert session.import_labels(path) == LabelCounts(new=1, skipped=2)
    assert session.import_labels(path) == LabelCounts(unchanged=3)
    assert held(session) == {"c": [3, 1]}
    assert "1 unanswerable, 1 ineligible" in str(session.summary())


def test_the_sheet_states_the_unit_and_origin_of_time(tmp_path):
    review(cohort(), "Surv(time / 365.25, status) ~ a").export_batch(tmp_path / "plain.xlsx")
    session = review(cohort(), unit="weeks", origin="surgery")
    for name in "sheet.xlsx", "sheet.csv":
        session.export_batch(tmp_path / name)
    said = [
        openpyxl.load_workbook(tmp_path / f"{n}.xlsx").active["A1"].value
        for n in ("plain", "sheet")
    ]
    assert "days from the start of follow-up" in said[0]
    assert "weeks from surgery" in said[1]
    first = dict(zip(*rows_of(tmp_path / "sheet.csv")[:2]))
    assert "weeks from surgery" in first["how to fill in"]
    fill(tmp_path / "sheet.csv", lambda row: (4, "censored"))
    assert session.import_labels(tmp_path / "sheet.csv").new == 10


@both_formats
@pytest.mark.parametrize("letter", ["x", "\N{PILL}"])
def test_text_too_long_for_a_cell_is_cut_with_a_mark(tmp_path, name, letter):
    session = asking(["a"], note=[letter * 200_000])
    session.export_batch(tmp_path / name, ["note"])
    note = rows_of(tmp_path / name)[1][1]
    assert note.endswith(f"{letter} [cut]")
    assert 32_760 < len(note.encode("utf-16-le")) / 2 <= 32_767
    assert session.import_labels(tmp_path / name).blank == 1


def test_a_formula_with_no_stored_value_is_not_taken_for_a_blank(tmp_path):
    session, path = asking(["a"]), tmp_path / "sheet.xlsx"
    session.export_batch(path)
    fill(path, lambda row: ("=3*7", '=IF(TRUE,"event")'))
    with pytest.raises(ArcsurvError, match=r"row 3.*time is a formula with no stored value"):
        session.import_labels(path)


def test_files_that_cannot_be_sheets(tmp_path, monkeypatch):
    session = asking(["a"])
    with zipfile.ZipFile(tmp_path / "packed.xlsx", "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("xl/sharedStrings.xml", bytes(20_000))
    (tmp_path / "large.csv").write_text(CLEAN * 100, "utf-8")
    (tmp_path / "text.xlsx").write_text("id,time,status")
    (tmp_path / "other.csv").write_text("id,days\na,1")
    monkeypatch.setattr(files, "MAX_SHEET_BYTES", 1000)
    monkeypatch.setattr(files, "MAX_UNPACKED_BYTES", 10_000)
    for name, message in {
        "packed.xlsx": "10,000 bytes unpacked",
        "large.csv": "1,000 bytes",
        "text.xlsx": "damaged",
        "other.csv": "no header row",
        "absent.csv": "Cannot read",
        "old.xls": "neither",
    }.items():
        with pytest.raises(ArcsurvError, match=message):
            session.import_labels(tmp_path / name)


@both_formats
def test_a_default_sheet_is_filled_by_position_and_needs_no_more_columns(tmp_path, name):
    session = review(cohort())
    session.export_batch(tmp_path / name)
    header, *rows = rows_of(tmp_path / name)
    assert header[:4] == ["id", *OUTCOME, "row check"]
    back = pd.DataFrame([[row[0], 3, "event"] for row in rows], columns=header[:3])
    back.to_csv(tmp_path / "back.csv", index=False)
    assert session.import_labels(tmp_path / "back.csv").new == 10


def test_a_csv_sheet_has_instructions_without_a_unit_or_an_origin(tmp_path):
    review(cohort()).export_batch(tmp_path / "sheet.csv")
    (note,) = set(pd.read_csv(tmp_path / "sheet.csv").iloc[:, -1])
    for said in "unit of time", "start of follow-up", "censored", "unanswerable or ineligible":
        assert said in note


@pytest.mark.parametrize(
    ("status", "codes", "unknown"),
    [
        ("status == 2", [0, 1, 2, 3], 99),
        ("status == 2", [1, 2], 0),
        ("status == 2", [None], 99),
        ("status != 0", [0, 1, 2], -1),
        ("status", [0, 1], 9),
        ("status", [0, 1], 0.5),
        ("status", [1, 2], 0),
        ("status", [None], 9),
    ],
)
def test_teach_and_sheets_refuse_a_number_that_the_status_never_has(read, status, codes, unknown):
    data = cohort(12).assign(status=codes * (12 // len(codes)))
    session = simulation(data, f"Surv(time, {status}) ~ a", initial=0, batch_size=12)
    session.query()
    with pytest.raises(ArcsurvError, match=f"status is {unknown} for the ids P3,"):
        session.teach(label("P3", 1, unknown))
    with pytest.raises(ArcsurvError, match=f"'P3': status '{unknown}'"):
        read(session, f"id,time,status\nP3,1,{unknown}")
    assert session.labels.empty


def test_teach_and_sheets_take_the_datas_own_numbers_past_one(read):
    data = cohort(12).assign(status=[0, 1, 2, 3] * 3)
    session = simulation(data, "Surv(time, status == 2) ~ a", initial=0, batch_size=12)
    session.query()
    read(session, "id,time,status\nP0,1,2\nP1,1,3")
    session.teach(pd.concat([label("P2", 1, 2), label("P3", 1, 3), label("P4", 1, 1)]))
    assert session.labels["status"].sort_index().tolist() == [2, 3, 2, 3, 1]
    assert session.history["n_events"].iloc[-1] == 2


def test_one_is_a_censoring_where_only_the_formula_gives_the_coding():
    session = asking(["a", "b"], "Surv(time, status == 2)")
    session.teach(label("a", 1, 2))
    session.teach(label("b", 1, 1))
    assert held(session) == {"a": [1, 2], "b": [1, 1]}
