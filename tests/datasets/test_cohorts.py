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
}


def load(name, **options):
    return getattr(datasets, f"load_{name}")(**options)


@pytest.mark.parametrize("name", COHORTS)
def test_dot_fits_every_covariate_and_no_id(name):
    data = load(name)
    outcome = ["start", "stop", "status"] if name == "heart" else ["time", "status"]
    assert list(data)[: len(outcome)] == outcome
    assert set(data["status"]) == {0, 1}
    assert (len(data), data["status"].sum(), data.shape[1] - len(outcome)) == COHORTS[name]
    assert not {"id", "pid", "inst", "study", "etype"} & set(data)
    assert data.index.is_unique == (name != "heart")
    fit = RegCoxModel.from_formula(f"Surv({', '.join(outcome)}) ~ .", data).fit(lam=0)
    assert fit.params.notna().all()


@pytest.mark.parametrize("name", COHORTS)
def test_raw_is_the_table_from_r(name):
    pd.testing.assert_frame_equal(load(name, raw=True), table(name))


def test_a_transplant_censors_in_pbc():
    assert load("pbc").loc[[1, 2, 5], "status"].tolist() == [1, 0, 0]  # dead, alive, transplant


def test_colon_gives_the_time_to_death_not_recurrence():
    assert load("colon").loc[1, "time"] == 1521
