"""One cluster gives no interval, where the jackknife's would have no width; a few are noted."""

import numpy as np
import pytest

import arcsurv
from arcsurv import AalenJohansen, KaplanMeier, RegCoxModel, Surv, compare_models, datasets, metrics
from arcsurv.exceptions import ArcsurvError

LUNG = datasets.load_lung().assign(site=lambda d: np.arange(len(d)) % 4, one=1)
LIMITS = ["lower", "upper"]


def test_a_group_that_is_one_cluster_has_no_limits():
    lung = LUNG.assign(site=LUNG.site.where(LUNG.sex == 1, 9))
    km = KaplanMeier.from_formula("Surv(time, status) ~ sex + cluster(site)", lung).fit()
    men = KaplanMeier.from_formula("Surv(time, status) ~ cluster(site)", lung[lung.sex == 1]).fit()
    for table in (lambda fit: fit.table([300])), (lambda fit: fit.rmst(300)):
        np.testing.assert_allclose(table(km)[LIMITS], [*table(men)[LIMITS].values, [np.nan] * 2])
    for difference in km.difference([300]), km.rmst_difference(300):
        assert difference["estimate"].notna().all()
        assert difference[[*LIMITS, "pvalue"]].isna().all(axis=None)
    text = " ".join(str(km.summary()).split())
    assert "number of clusters= 5" in text
    assert "too few to trust" in text
    assert "no standard errors or limits: sex=2" in text


@pytest.mark.parametrize("cluster", ["one", "sex"])
def test_groups_of_one_cluster_have_no_log_rank_test(cluster, tmp_path):
    km = KaplanMeier.from_formula(f"Surv(time, status) ~ sex + cluster({cluster})", LUNG).fit()
    km.save(tmp_path / "km.json")
    for test in km.logrank(), km.logrank(rho=1), arcsurv.load(tmp_path / "km.json").logrank():
        assert np.isnan([test.statistic, test.pvalue]).all()
        assert "Chisq= NA" in str(test)
    assert km.logrank().table["observed"].tolist() == [112, 53]


def test_a_risk_in_one_cluster_has_no_limits():
    formula = "Surv(time, status, censored=0) ~ sex + cluster(sex)"
    fit = AalenJohansen.from_formula(formula, LUNG).fit()
    assert fit.difference([300], cause=1)[[*LIMITS, "pvalue"]].isna().all(axis=None)


def test_scores_in_one_new_site_have_no_limits():
    fits = {
        terms: RegCoxModel.from_formula(f"Surv(time, status) ~ {terms} + cluster(site)", LUNG).fit(
            lam=0
        )
        for terms in ("age", "age + sex")
    }
    fit, one_site = fits["age + sex"], LUNG.assign(site=7)
    assessed, apart = (fit.assess(new, [300]) for new in (one_site, LUNG.drop(columns="site")))
    assert assessed.table["estimate"].to_numpy() == pytest.approx(apart.table["estimate"])
    assert assessed.table[LIMITS].isna().all(axis=None)
    assert (apart.table["lower"] < apart.table["upper"]).all()
    assert "all one cluster" in str(assessed)
    assert "cluster" not in str(apart)
    assert "clusters (4) are too few" in str(fit.assess(LUNG, [300]))
    assert "all one cluster" in str(compare_models(fits, one_site, refit=False).summary())
    y = Surv(LUNG.time, LUNG.status)
    assert np.isnan(metrics.concordance(y, LUNG.age, cluster=LUNG.one).se)


def test_one_cluster_cannot_be_resampled():
    fit = RegCoxModel.from_formula("Surv(time, status) ~ age + cluster(one)", LUNG).fit(lam=0)
    with pytest.raises(ArcsurvError, match="all one cluster"):
        fit.validate(5)
