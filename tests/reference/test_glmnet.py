import numpy as np
import pytest

from arcsurv import ElasticNet, RegCoxModel
from tests.reference import cases, table

CASES = cases("glmnet")
# glmnet's deviance is Breslow's whatever the fit, and its C ignores strata and offsets.
SAME_DEFINITION = [
    ("net_pbc_lasso", "deviance"),
    ("net_pbc_lasso", "C"),
    ("net_gbsg_elastic", "C"),
    ("net_delayed_everything", "deviance"),
]


def set_up(case):
    model = RegCoxModel.from_formula(
        case["r_formula"], table(case["data"]), ties=case["ties"], weights=case["weights"]
    )
    penalty = ElasticNet(case["l1_ratio"], case["penalty_factor"])
    return model, {"penalty": penalty, "standardize": case["standardize"]}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_coefficients(case):
    model, options = set_up(case)
    sd = model.frame.X.std(axis=0)
    expected = np.array([[coef[name] for name in model.exog_names] for coef in case["coef"]])
    path = model.fit_path(lams=case["lambdas"], **options)
    single = np.array([model.fit(lam=lam, **options).params for lam in case["lambdas"]])
    for ours in (path.params.to_numpy(), single):
        assert abs((ours - expected) * sd).max() < 1e-5
        assert np.array_equal(ours == 0, expected == 0)
    assert model.fit_path(n_lams=2, **options).lams[0] == pytest.approx(case["lambda_max"], 1e-5)


@pytest.mark.parametrize(("name", "measure"), SAME_DEFINITION)
def test_cross_validation(name, measure):
    case = next(case for case in CASES if case["name"] == name)
    model, options = set_up(case)
    scoring = "concordance" if measure == "C" else measure
    options |= {"cv": case["cv"]["foldid"], "lams": case["cv"]["lambdas"], "scoring": scoring}
    res, expected = model.fit(rule="1se", **options), case["cv"][measure]
    np.testing.assert_allclose(res.cv.table["mean"], expected["cvm"], atol=1e-5, rtol=0)
    np.testing.assert_allclose(res.cv.table["se"], expected["cvsd"], atol=1e-5, rtol=0)
    assert (res.cv.lam_min, res.lam) == (expected["lambda_min"], expected["lambda_1se"])
