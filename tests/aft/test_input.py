"""Awkward data is fitted or refused with a reason, and never gives a silent NaN."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from arcsurv import ActiveSession, AFTModel, RegCoxModel, Surv, datasets
from arcsurv.exceptions import ArcsurvError, ConvergenceWarning
from tests.aft.oracle import DISTS, ERRORS, OUTCOMES, model_of, simulate

DATA = simulate().rename(index="row-{}".format)


def changed(**first_rows):
    data = DATA.copy()
    for name, values in first_rows.items():
        data.loc[data.index[: len(values)], name] = values
    return data


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (changed(time=[1, 0, 0], status=[True, True, False]), {}, "time is 0 .*row-1, row-2"),
        (changed(left=[0, 0], right=[0, np.nan]), {"outcome": "interval"}, "0 .*row-0, row-1"),
        (changed(left=[5], right=[2]), {"outcome": "interval"}, "row-0.*reversed"),
        (DATA, {"dist": "gamma"}, "'weibull', 'lognormal'"),
        (DATA, {"dist": "exponential", "more": " + strata(group)"}, "fixed at 1"),
        (simulate(300), {"more": " + strata(shift)"}, "limit is 200"),
        (changed(group=["z"], status=[False]), {"more": " + strata(group)"}, "none in .*z"),
        (DATA.assign(Intercept=1), {"more": " + Intercept"}, "own Intercept"),
        (DATA.assign(time=5, status=1), {}, "all alike"),
        (DATA.assign(left=np.nan, right=DATA.time), {"outcome": "interval"}, "left-censored"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(ArcsurvError, match=message):
        model_of(data, **options).fit()


@pytest.mark.parametrize("dist", DISTS[:3])
@pytest.mark.parametrize("data", [DATA.assign(time=np.exp(DATA.x1)), DATA.assign(status=1)[:5]])
def test_times_that_are_fitted_exactly(data, dist):
    with pytest.warns(ConvergenceWarning):
        res = model_of(data, dist).fit()
    assert "fit the times exactly" in " ".join(res.summary().notes)


def test_a_model_that_cannot_take_intervals_names_the_rows():
    with pytest.raises(ArcsurvError, match=r"row-\d.*AFTModel"):
        RegCoxModel.from_formula(f"{OUTCOMES['interval']} ~ x0", DATA)


@pytest.mark.parametrize("q", [0, 1, -0.5, 50, np.nan, "median"])
def test_a_quantile_lies_between_0_and_1(q):
    with pytest.raises(ArcsurvError, match="q must"):
        model_of(DATA).fit().quantile(DATA, q)


@pytest.mark.parametrize("dist", DISTS)
@pytest.mark.parametrize("outcome", OUTCOMES)
@pytest.mark.parametrize(("time", "status"), [(1e12, True), (1e12, False), (1e-5, True)])
def test_a_wild_time(dist, outcome, time, status):
    right = time * 2 if status else np.nan
    data = changed(time=[time], status=[status], left=[time], right=[right], entry=[0])
    model = model_of(data, dist, outcome)
    res = model.fit()
    assert res.converged and np.isfinite([*res.bse, res.llf, *res.residuals("deviance")]).all()
    assert np.isfinite(res.survival_curves().conf_int([0, 1e-9, 10, 1e15], extend=True)).all()
    assert np.isfinite(model.fit("lasso", cv=2, lams=[0.1, 0.01]).cv.table).all(axis=None)


@pytest.mark.parametrize("dist", DISTS)
@pytest.mark.parametrize("value", [1e9, -1e9])
def test_a_wild_covariate(dist, value):
    res = model_of(changed(x0=[value], status=[False]), dist).fit()
    assert res.converged and np.isfinite(res.bse).all()
    if value > 0:  # the row is sure to outlive its follow-up, and tells nothing
        assert_allclose(res.params, model_of(DATA[1:], dist).fit().params, rtol=1e-5)


@pytest.mark.parametrize("outcome", ["right", "interval"])
def test_tiny_times_keep_their_logarithms(outcome):
    data = changed(x0=[np.nan])
    powers = data.assign(**(data[["time", "left", "right"]] / 1000) ** 6)
    res, plain = (model_of(rows, outcome=outcome).fit() for rows in (powers, data))
    assert_allclose([*res.params[1:], res.scale], 6 * np.r_[plain.params[1:], plain.scale])


def test_ends_that_differ_by_rounding_are_an_exact_time():
    rounded, exact = (changed(left=[0.3, x], right=[x, 0.3]) for x in (0.1 + 0.2, 0.3))
    assert_allclose(*(model_of(rows, outcome="interval").fit().llf for rows in (rounded, exact)))


@pytest.mark.parametrize("weights", [None, "weight"])
def test_units_and_origins_do_not_matter(weights):
    moved = DATA.assign(x0=DATA.x0 * 1e-9, x1=DATA.x1 + 1e8, time=DATA.time * 1e9)
    res, plain = (model_of(data, weights=weights).fit() for data in (moved, DATA))
    assert_allclose(res.tvalues[1:], plain.tvalues[1:], rtol=1e-6)
    limits = res.survival_curves().conf_int(2e10)
    assert_allclose(limits, plain.survival_curves().conf_int(20), atol=1e-6)


def test_an_aliased_column_is_nan_and_changes_nothing():
    res, plain = model_of(DATA.assign(x8=DATA.x0, x9=1)).fit(), model_of(DATA).fit()
    assert res.params[-2:].isna().all() and "x8, x9" in str(res.summary())
    assert_allclose([res.params[:-2], res.bse[:-2]], [plain.params, plain.bse])
    assert_allclose(res.quantile_conf_int(), plain.quantile_conf_int())
    assert (res.residuals("dfbeta")[["x8", "x9"]] == 0).all(axis=None)


@pytest.mark.parametrize("dist", DISTS)
def test_a_level_without_events_is_named_and_the_rest_reach_their_limits(dist):
    spared = ~DATA.status & (DATA.group == "a")
    with pytest.warns(ConvergenceWarning, match="x9"):
        res = model_of(DATA.assign(x9=spared * 1), dist).fit()
    rest = model_of(DATA[~spared], dist).fit()
    assert_allclose([res.params[:-1], res.bse[:-1]], [rest.params, rest.bse], rtol=1e-5)


def test_current_status_data():
    rng = np.random.default_rng(0)
    x, seen = rng.normal(size=4000), rng.uniform(0.1, 4, 4000)
    before = np.exp(0.5 * x + 0.8 * rng.normal(size=4000)) < seen
    y = Surv(np.where(before, np.nan, seen), np.where(before, seen, np.nan), type="interval2")
    res = AFTModel(y, x[:, None], dist="lognormal").fit()
    assert_allclose([*res.params, res.scale], [0, 0.5, 0.8], atol=0.06)


@pytest.mark.parametrize("dist", DISTS[:3])
def test_age_as_the_time_scale(dist):
    rng = np.random.default_rng(0)
    x, entry = rng.normal(size=6000), rng.uniform(50, 85, 6000)
    death = 80 * np.exp(0.05 * x + 0.1 * ERRORS[dist].rvs(size=6000, random_state=rng))
    y = Surv(entry[(seen := death > entry)], np.minimum(death, entry + 8)[seen],
             (death < entry + 8)[seen])  # fmt: skip
    res = AFTModel(y, x[seen, None], dist=dist).fit()
    assert_allclose([*res.params, res.scale], [np.log(80), 0.05, 0.1], atol=0.01)


@pytest.mark.parametrize("right", ["0 + age", "age - 1", "-1 + factor(sex)", "1 + age + 0"])
def test_the_intercept_cannot_be_removed(right):
    lung = datasets.load_lung()
    with pytest.raises(ArcsurvError, match="always has an intercept"):
        AFTModel.from_formula(f"Surv(time, status) ~ {right}", lung)
    with pytest.raises(ArcsurvError, match="always has an intercept"):
        ActiveSession.from_formula(f"Surv(time, status) ~ {right}", lung, model="weibull")
    assert (
        "Intercept" in AFTModel.from_formula(f"Surv(time, status) ~ {right} + 1", lung).fit().params
    )
