import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from arcsurv.selection import resample
from tests.cox.fits import fit, lung_fit, simulated
from tests.reference import table


def test_it_equals_a_plain_loop_over_resamples():
    data, formula = table("tied"), "Surv(time, status) ~ x1 + x4 + x5 + strata(site) + offset(off)"
    res, new, times = fit(formula, data, "lasso", 0.04), data[:4], [0, 2, 5.5]
    fits = []
    for seed in np.random.SeedSequence(3).spawn(12):
        rows = resample(res.model.frame, np.random.default_rng(seed)).positions
        fits.append(fit(formula, data.iloc[rows], "lasso", 0.04))
    draws = np.array([one.params for one in fits])
    curves = [one.survival_curves(new).cumhaz(times) for one in fits]

    boot = pickle.loads(pickle.dumps(res.bootstrap(12, seed=3)))
    assert_allclose(boot.selection, (draws != 0).mean(axis=0))
    assert boot.selection["x1"] == 1 > boot.selection["x5"]
    assert_allclose(boot.conf_int(0.2).T, np.quantile(draws, [0.1, 0.9], axis=0), atol=1e-7)
    limits = np.exp(-np.quantile(curves, [0.9, 0.1], axis=0))
    assert_allclose(boot.survival_curves(new).conf_int(times, alpha=0.2), limits, atol=1e-7)
    assert boot.survival_curves(new).at(times).equals(res.survival_curves(new).at(times))
    assert "12 resamples: 0 failed" in repr(boot)


def test_without_a_penalty_it_is_near_the_usual_limits():
    res, new = lung_fit(), table("lung")[1:3]
    boot = res.bootstrap(200)
    assert_allclose(boot.draws.std(), res.bse, rtol=0.25)
    limits = boot.survival_curves(new).conf_int([200, 400])
    assert_allclose(limits, res.survival_curves(new).conf_int([200, 400]), atol=0.04)


def test_clusters_are_drawn_whole():
    data = simulated(0, 100).reset_index(names="id")
    res = fit("Surv(time, status) ~ x0 + cluster(id)", data.loc[data.index.repeat(9)])
    spread = res.bootstrap(60).draws["x0"].std()
    assert spread == pytest.approx(res.bse["x0"], rel=0.3)
    assert spread > 2 * np.sqrt(res.cov_params(robust=False).iloc[0, 0])


def test_a_resample_without_the_stratum_has_no_say_in_its_curve():
    data = simulated(0).assign(site=["rare"] + ["common"] * 59)
    data.loc[0, ["time", "status"]] = 1, 1
    res = fit("Surv(time, status) ~ x0 + strata(site)", data, ties="breslow")
    limits = res.bootstrap(20).survival_curves(data[:1]).conf_int([1])
    assert_allclose(np.ravel(limits), np.exp(-1))
