import pandas as pd
import pytest

from arcsurv import RegCoxModel, datasets
from tests.reference import table

# Rows, events and covariates, counted in R.
COHORTS = {
    "pbc": (312, 125, 17),
    "gbsg": (686, 299, 8),
    "colon": (888, 430, 11),
    "lung": (228, 165, 7),
    "veteran": (137, 128, 6),
    "heart": (172, 75, 4),
    "pbcseq": (1945, 140, 15),
    "rotterdam": (2982, 1713, 10),
}
WITH_INTERVALS = ("heart", "pbcseq")


def load(name, **options):
    return getattr(datasets, f"load_{name}")(**options)


@pytest.mark.parametrize("name", COHORTS)
def test_dot_fits_every_covariate_and_no_id(name):
    data = load(name)
    outcome = ["start", "stop", "status"] if name in WITH_INTERVALS else ["time", "status"]
    assert list(data)[: len(outcome)] == outcome
    assert set(data["status"]) == {0, 1}
    assert (len(data), data["status"].sum(), data.shape[1] - len(outcome)) == COHORTS[name]
    assert not {"id", "pid", "inst", "study", "etype"} & set(data)
    assert data.index.is_unique == (name not in WITH_INTERVALS)
    fit = RegCoxModel.from_formula(f"Surv({', '.join(outcome)}) ~ .", data).fit(lam=0)
    assert fit.params.notna().all()


@pytest.mark.parametrize("name", ["pbc", "gbsg", "colon", "lung", "veteran", "heart"])
def test_raw_is_the_table_from_r(name):
    pd.testing.assert_frame_equal(load(name, raw=True), table(name))


def test_a_transplant_censors_in_pbc():
    assert load("pbc").loc[[1, 2, 5], "status"].tolist() == [1, 0, 0]  # dead, alive, transplant


def test_colon_gives_the_time_to_death_not_recurrence():
    assert load("colon").loc[1, "time"] == 1521


def test_mgus2_gives_the_first_of_progression_and_death():
    raw, data = load("mgus2", raw=True).set_index("id"), load("mgus2")
    assert data["status"].value_counts().to_dict() == {0: 409, 1: 115, 2: 860}  # counted in R
    assert data["time"].equals(raw["ptime"].where(raw["pstat"] == 1, raw["futime"]))


def test_pbcseq_has_an_interval_from_each_visit_to_the_next():
    rows = load("pbcseq").loc[1, ["start", "stop", "status", "bili"]]
    assert rows.to_numpy().tolist() == [[0, 192, 0, 14.5], [192, 400, 1, 21.3]]
