"""Sessions in which a subject has several (start, stop] rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from arcsurv import ActiveSession, datasets
from arcsurv.exceptions import ArcsurvError
from tests.active.studies import simulation

VISITS = datasets.load_pbcseq().loc[:90].reset_index(names="patient")
FORMULA = "Surv(start, stop, status) ~ age + log(bili)"


@pytest.mark.parametrize(
    "options", [{"formula": FORMULA, "id": "patient"}, {"formula": f"{FORMULA} + cluster(patient)"}]
)
def test_a_subject_is_wholly_a_test_subject_or_not_at_all(options, tmp_path):
    early, path = VISITS[VISITS["start"] < 1500], tmp_path / "study.db"
    assert len(simulation(early, test_size=0.3, path=path, **options).test) / len(
        early
    ) == pytest.approx(0.3, abs=0.02)
    session = ActiveSession.open(path, VISITS, amend=True)
    is_test = pd.Series(VISITS.index.isin(session.test), VISITS.index)
    assert (is_test.groupby(VISITS["patient"]).nunique() == 1).all()


def test_a_subject_is_scored_once_and_its_errors_are_clustered():
    options = {"initial": 200, "test_size": 0.3, "horizon": 1800}
    session = simulation(VISITS.set_index("patient"), FORMULA, id="patient", **options).run(1)
    scores = session.results.evaluate(VISITS.loc[session.test], [1800])
    assert scores.attrs["n"] == VISITS.loc[session.test, "patient"].nunique()
    assert_allclose(*(s[["concordance", "brier"]] for s in (session.history.loc[1], scores)))
    clustered = simulation(VISITS, f"{FORMULA} + cluster(patient)", **options).run(1)
    assert_allclose(session.fit(lam=0).bse, clustered.fit(lam=0).bse)


def test_a_subjects_labels_may_not_overlap(tmp_path):
    data = pd.DataFrame({"patient": [7, 7, 8], "start": [0, 5, 0], "x": np.arange(3)})
    session = ActiveSession.from_formula("Surv(start, stop, status) ~ .", data, id="patient")
    session.export_batch(tmp_path / "sheet.csv")
    assert list(pd.read_csv(tmp_path / "sheet.csv"))[1:5] == ["patient", "start", "stop", "status"]
    session.teach(pd.DataFrame({"stop": [9], "status": [1]}, [1]))
    with pytest.raises(ArcsurvError, match=r"overlap.*for the id 7"):
        session.teach(pd.DataFrame({"stop": [6], "status": [0]}, [0]))
    assert list(session.pending) == [0, 2]
