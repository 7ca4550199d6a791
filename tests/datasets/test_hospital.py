import pytest

from arcsurv import RegCoxModel, ehr
from arcsurv.datasets import make_ehr

COLUMNS = {name: name for name in ("id", "admitted", "discharged", "last_seen", "died")}


@pytest.fixture(scope="module")
def records():
    admissions, labs = make_ehr()
    stays = ehr.readmissions(admissions, **COLUMNS)
    features = ehr.lab_features(labs, stays, id="id", taken="taken", test="test", value="value")
    return stays, features


def test_cohorts_have_about_the_papers_sizes(records):
    stays, features = records
    sizes = stays["stay"].value_counts()[[1, 2, 3, 4]].tolist()
    assert sizes == pytest.approx([5675, 4379, 3543, 2826], rel=0.05)
    assert features.shape[1] == 98
    assert (features.std() > 0).all()


def test_labs_predict_readmission_about_as_well_as_real_ones(records):
    stays, features = records
    first = stays[["time", "status"]].join(features)[stays["stay"] == 1]
    assert 0.2 < first["status"].mean() < 0.3
    fit = RegCoxModel.from_formula("Surv(time, status) ~ .", first[:4000]).fit(lam=0.01)
    assert 0.6 < fit.evaluate(first[4000:])["concordance"] < 0.7


@pytest.mark.parametrize("seed", range(3))
def test_the_seed_settles_valid_records(seed):
    one, other = make_ehr(200, seed), make_ehr(200, seed)
    assert one.admissions.equals(other.admissions) and one.labs.equals(other.labs)
    assert len(ehr.readmissions(one.admissions, **COLUMNS)) < len(one.admissions)
