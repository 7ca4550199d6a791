"""What a session's user sees of other models, causes, priors, proxies and the report."""

import html
import re

import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import arcsurv
from arcsurv import ActiveSession, AFTModel, CauseSpecificModel, RegCoxModel, Surv
from arcsurv.active import read_labels
from arcsurv.exceptions import ArcsurvError
from tests.active.studies import (
    FORMULA,
    OUTCOME,
    cohort,
    expert,
    held,
    label,
    review,
    simulation,
    sql,
    words,
)

DATA = cohort(200)
COMPETING = DATA.assign(status=DATA["status"] * (1 + (np.arange(200) % 3 == 0)))
NAMED = COMPETING.assign(status=COMPETING["status"].map({0: "well", 1: "relapse", 2: "death"}))
CAUSES = "Surv(time, status, censored=0) ~ a + b"
NAMED_CAUSES = "Surv(time, status, censored='well') ~ a + b"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "study.db"


@pytest.mark.parametrize(
    ("data", "formula", "options", "direct"),
    [
        (DATA, FORMULA, {"model": "lognormal"}, AFTModel),
        (COMPETING, CAUSES, {"cause": 1}, CauseSpecificModel),
        (NAMED, NAMED_CAUSES, {"cause": "relapse"}, CauseSpecificModel),
    ],
)
def test_a_reopened_study_fits_and_scores_its_own_model(path, data, formula, options, direct):
    review(data, formula, batch_size=50, test_size=0.3, horizon=8, path=path, **options).run(
        3, expert(data)
    )
    session = ActiveSession.open(path, data)
    labels, cause = session.labels, options.get("cause")
    assert (
        labels[OUTCOME].to_dict()
        == read_labels(path)[OUTCOME].to_dict()
        == data.loc[labels.index, OUTCOME].to_dict()
    )
    train, dist = data.loc[session.train], {"dist": "lognormal"} if cause is None else {}
    fit = direct.from_formula(formula, train, weights=labels["weight"][train.index], **dist).fit(
        lam=0.01
    )
    assert_allclose(
        session.results.params[fit.params.columns] if cause else session.results.params,
        fit.params,
        atol=1e-5,
    )
    scores = fit.evaluate(data.loc[labels.index[labels["weight"] == 0]], [8], cause)
    assert_allclose(*(s[["concordance", "brier"]] for s in (session.history.loc[3], scores)), 1e-4)
    assert session.history.loc[3, "n_events"] == (train["status"] == (cause or 1)).sum()
    assert str(*options.values()) in words(session.summary())
    assert session.project([140]).shape[0] == 1


def test_a_sheet_offers_the_causes_and_the_file_holds_them(path, tmp_path):
    session = review(NAMED, NAMED_CAUSES, cause="relapse", causes=["relapse", "death"], path=path)
    session.export_batch(sheet := tmp_path / "sheet.xlsx")
    book = openpyxl.load_workbook(sheet)
    rule = book.active.data_validations.dataValidation[-1]
    assert rule.formula1 == '"relapse,death,censored,unanswerable,ineligible"'
    for row, typed in enumerate(["Death", "censored", "relapse", "stroke"], 3):
        book.active[f"B{row}"], book.active[f"C{row}"] = row, typed
    book.save(sheet)
    with pytest.raises(ArcsurvError, match="stroke is none of relapse, death"):
        session.import_labels(sheet, reviewer="A")
    died = session.import_labels(sheet, reviewer="A", confirm=True).changed[0]
    stored = sql(path, "SELECT status, cause FROM labels ORDER BY stop")
    assert stored == [(1, "death"), (0, None), (1, "relapse"), (1, "stroke")]
    session.teach(label(died, 3, "relapse"), reviewer="B")
    assert ActiveSession.open(path, NAMED).disagreements.loc[died, "first_status"] == "death"


@pytest.mark.parametrize(
    ("typed", "message"),
    [("unknown", "not understood"), ("event", "ambiguous"), ("relaspe", "unlikely")],
)
def test_a_doubt_or_a_misspelling_is_no_new_cause(typed, message):
    session = review(NAMED, NAMED_CAUSES, cause="relapse")
    with pytest.raises(ArcsurvError, match=message):
        session.teach(label(session.query().index[0], 1, typed))
    assert held(session) == {}


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (CAUSES, {}, "cause="),
        (CAUSES, {"cause": 3}, "They are 1, 2"),
        (CAUSES, {"cause": 0}, "the censoring"),
        (CAUSES, {"cause": [1]}, "one value"),
        ("Surv(time, status > 0) ~ a", {"cause": 1}, "censored=0"),
        ("Surv(time, status > 0) ~ a", {"model": "gamma"}, "weibull"),
        ("Surv(time, status > 0) ~ a", {"double": 2}, "double"),
        ("Surv(time, status > 0) ~ a", {"proxy": ["score"]}, "no column 'score'"),
        ("Surv(time, time + 1, type='interval2') ~ a", {}, "a time and a status"),
    ],
)
def test_options_that_do_not_suit_the_outcome_are_refused(path, formula, options, message):
    with pytest.raises(ArcsurvError, match=message):
        simulation(COMPETING, formula, path=path, **options)
    assert not path.exists()


@pytest.mark.parametrize(("censored", "cause"), [(0, None), (None, 1)])
def test_arrays_have_causes_only_together_with_a_cause(censored, cause):
    with pytest.raises(ArcsurvError, match="cause="):
        ActiveSession(Surv([1, 2], [0, 1], censored=censored), np.eye(2), cause=cause)


@pytest.mark.parametrize("known", [True, False])
def test_causes_and_scores_with_arrays(path, known):
    y, X = Surv(*COMPETING[OUTCOME].to_numpy().T, censored=0), DATA[["a", "b"]].to_numpy()
    data = COMPETING.assign(score=DATA["time"] % 5 + 4 * DATA["status"])
    arrays = {"y": y if known else None, "proxy": [data["score"].to_numpy()]}
    options = {"cause": 1, "batch_size": 40, "lam": 0.01}
    ActiveSession(X=X, initial=40 if known else None, path=path, **arrays, **options).run(
        2, lambda batch: y[batch.index]
    )
    twin = (simulation if known else review)(
        data, CAUSES, proxy="score", **options | ({"initial": 40} if known else {})
    )
    session = ActiveSession.open(path, X, **arrays)
    assert_allclose(session.results[1].params, twin.run(2, expert(data)).results[1].params)


def test_the_file_keeps_a_saved_prior(path, tmp_path):
    RegCoxModel.from_formula(FORMULA, cohort(300, seed=1)).fit(lam=0).save(tmp_path / "model.json")
    session = simulation(DATA, prior=arcsurv.load(tmp_path / "model.json"), lam="cv", path=path)
    reopened = ActiveSession.open(path, DATA)
    assert reopened.results.prior_weight == session.results.prior_weight > 0.5
    assert_allclose(reopened.fit(lam=0).params, simulation(DATA).fit(lam=0).params)
    assert_frame_equal(reopened.project([60, 90]), session.project([60, 90]))


def test_the_report_has_the_flow_the_agreement_and_the_model_but_no_patient(path, tmp_path):
    review(DATA[:150], batch_size=60, double=0.2, path=path).report(tmp_path / "early.html")
    session = ActiveSession.open(path, DATA, amend=True)
    answers = expert(DATA)(session.query()).astype(object)
    twice = session.query(second=True).index
    answers.loc[answers.index.difference(twice)[:3], "status"] = "ineligible"
    session.teach(answers, reviewer="<A>")
    session.teach(answers.loc[twice].assign(status=[0, 1] * 6), reviewer="B")
    session.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    text = words(html.unescape(re.sub("<[^>]*>", " ", page)))
    assert "amendment 50 Not drawn 140 Drawn for review 60" in text
    assert "Drawn, and labelled 57 Drawn, and ineligible 3" in text
    assert f"kappa was {session.agreement()['kappa']:.2f}" in text
    assert "<A> 60 0 0 B 0 12 0" in text
    shown = re.search(r"Final model.*?\|z\|\) a (\S+)", text)[1]
    assert float(shown) == pytest.approx(session.fit(lam=0).params["a"], rel=1e-3)
    assert not re.search(r"\bP\d", text)
    assert "no results yet" in (tmp_path / "early.html").read_text("utf-8")


def test_the_report_as_a_word_file(tmp_path):
    docx = pytest.importorskip("docx")
    simulation(COMPETING, CAUSES, cause=1, initial=80).report(tmp_path / "report.docx")
    text = " ".join(part.text for part in docx.Document(tmp_path / "report.docx").paragraphs)
    assert "review was simulated" in text
    assert "Not available" not in text


def test_a_run_shows_a_bar_and_an_interrupt_keeps_the_finished_rounds(path, capsys):
    def impatient(batch):
        if len(session.labels) == 20:
            raise KeyboardInterrupt
        return expert(DATA)(batch)

    session = review(DATA, path=path)
    with pytest.raises(KeyboardInterrupt):
        session.run(9, impatient, progress=True)
    assert "rounds" in capsys.readouterr().err
    assert (len(read_labels(path)), len(session.pending)) == (20, 10)
