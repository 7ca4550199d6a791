"""A journal's table and the report, in every format."""

import re
from html import unescape

import docx
import pytest

from arcsurv import RegCoxModel, datasets
from arcsurv.effects.table import Labels
from arcsurv.exceptions import ArcsurvError

PBC = datasets.load_pbc()
HOSTILE = r"<b>Bili</b> & 100% $\alpha_{1}$ =SUM(A1)"
LABELS = {"bili": HOSTILE, "sex": "Sex", "sex=f": "Women\x0b"}


@pytest.fixture(scope="module")
def res():
    return RegCoxModel.from_formula("Surv(time, status) ~ rcs(bili, 3) + sex", PBC).fit(lam=0)


def word_text(path):
    document = docx.Document(path)
    cells = [cell.text for table in document.tables for row in table.rows for cell in row.cells]
    return [paragraph.text for paragraph in document.paragraphs] + cells


def test_the_table_has_reference_rows_and_events(res):
    cells, men = res.table().table, PBC[PBC["sex"] == "m"]
    ratio, low, high = res.tidy().filter(like="hazard_ratio").loc["sex[T.m]"]
    assert [row.split(",")[0] for row in cells.index] == ["bili", "sex", "  f", "  m"]
    assert cells.loc["  f", "HR (95% CI)"] == "Reference" and cells["p"].iloc[0] == "<0.001"
    assert cells.loc["  m"].tolist()[:3] == [
        str(len(men)),
        str(men["status"].sum()),
        f"{ratio:.2f} ({low:.2f} to {high:.2f})",
    ]


def test_labels_stay_text_in_every_format(res, tmp_path):
    table = res.table(LABELS)
    for name in ("t.docx", "t.html", "t.tex"):
        table.save(tmp_path / name)
    page, latex = ((tmp_path / name).read_text(encoding="utf-8") for name in ("t.html", "t.tex"))
    assert any(text.startswith(HOSTILE) for text in word_text(tmp_path / "t.docx"))
    assert HOSTILE in unescape(page) and "<b>" not in page
    assert r"\& 100\% \$\textbackslash{}alpha\_\{1\}\$" in latex and r"\quad Women" in latex
    with pytest.raises(ArcsurvError, match=r"\.html or \.docx or \.tex"):
        table.save(tmp_path / "t.pdf")


def test_a_word_report_has_labels_and_no_basis_column(res, tmp_path):
    res.report(tmp_path / "r.docx", times=[1826], labels=LABELS, newdata=PBC[::2])
    texts = word_text(tmp_path / "r.docx")
    assert {"Curves of the effects", "New patients", f"{HOSTILE} (nonlinear)"} <= set(texts)
    assert "by time 1826" in texts
    assert not any(re.search(r"\)\[\d\]|Not available", text) for text in texts)
    assert len(docx.Document(tmp_path / "r.docx").inline_shapes) == 8


def test_long_names_do_not_overprint():
    names = {
        name: f"{name}_measured_at_the_first_visit_to_the_clinic"
        for name in ("age", "bili", "albumin")
    }
    data = PBC[["time", "status", *names]].rename(columns=names)
    res = RegCoxModel.from_formula("Surv(time, status) ~ .", data).fit(lam=0)
    figure = res.test_ph().plot()
    figure.draw_without_rendering()
    boxes = [ax._left_title.get_window_extent() for ax in figure.axes]
    assert boxes[0].x1 < boxes[1].x0 and boxes[1].x1 < boxes[2].x0 and boxes[2].x1 < figure.bbox.x1


def test_a_spline_has_one_panel_over_time(res):
    spline, sex = res.test_ph().plot().axes
    assert spline.get_title("left").startswith("rcs(bili, 3) (p")
    curve = res.predict(PBC, "terms").iloc[:, 0]
    alone = RegCoxModel.from_formula("Surv(time, status) ~ curve + sex", PBC.assign(curve=curve))
    expected = alone.fit(lam=0).residuals("scaled_schoenfeld")
    for ax, name in zip((spline, sex), expected):
        assert ax.lines[0].get_ydata() == pytest.approx(expected[name].to_numpy(), abs=1e-6)


def test_the_note_on_interactions_has_the_labels():
    res = RegCoxModel.from_formula("Surv(time, status) ~ age * sex", PBC).fit(lam=0)
    notes = res.table(
        {"sex": "Sex", "sex=m": "Men", "age": "Age"}, at={"sex": "m", "age": 60}
    ).notes
    assert "Effects that interact are shown at Sex=Men, Age=60." in notes


def test_the_checks_of_proportional_hazards_take_labels(res):
    labels = {"bili": "Bilirubin", "sex": "Sex", "sex=f": "Women", "sex=m": "Men"}
    checks = res.report_sections(labels=labels)[-2]
    (summary,) = (part for part in checks.parts if hasattr(part, "tables"))
    assert list(summary.tables[0].index) == ["rcs(Bilirubin, 3)", "Sex", "GLOBAL"]
    titles = [ax.get_title("left") for ax in res.test_ph().plot(labels=labels).axes]
    assert titles[0].startswith("rcs(Bilirubin, 3)") and titles[1].startswith("Sex=Men")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("log(age):C(stage)[T.2]", "log(Age):Stage=II"),
        ("ns(age, df=3)[2]", "ns(Age, df=3)[2]"),
        ("dosage:C(arm)[T.age:1]", "dosage:C(arm)[T.age:1]"),
    ],
)
def test_a_term_is_put_in_words(name, words):
    labels = {"age": "Age", "stage": "Stage", "stage=2": "II", "log": "Log", "df": "Fluid"}
    assert Labels(labels).term(name) == words
    assert Labels(None).term(name) == name
