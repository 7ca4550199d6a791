import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_series_equal

import arcsurv
from arcsurv import RegCoxModel, Surv
from arcsurv.competing import CauseSpecificModel
from arcsurv.exceptions import ArcsurvError
from tests.competing.cohorts import cohort, formula, jackknife, simulated

Z = 1.959964


def model(data, right="x + z", late=False, **settings):
    return CauseSpecificModel.from_formula(formula(right, late), data, **settings)


def cloglog(risk):
    return np.log(-np.log1p(-np.array(risk)))


def standard_errors(curves, times):
    """Those of the log cumulative hazard, on which scale the limits are symmetric."""
    lower, upper = cloglog(curves.conf_int(times))
    return (upper - lower) / 2 / Z


def test_on_paper():
    # At time 1 each cause's hazard jumps by 1/4, and at 2 the first's by 1/2.
    y = Surv([1, 1, 2, 3], [1, 2, 1, 0], censored=0)
    res = CauseSpecificModel(y, np.empty((4, 0))).fit()
    left = np.exp(-0.5)
    first = [(1 - left) / 2, (1 - left) / 2 + left * (1 - left)]
    assert_allclose(res.incidence_curves(cause=1).at([1, 2]).iloc[0], first)
    assert_allclose(res.incidence_curves(cause=2).at([1, 2]).iloc[0], (1 - left) / 2)
    assert_allclose(res.incidence_curves(cause=1, given=1).at([1, 2]).iloc[0], [0, 1 - left])
    assert_allclose(res.predict(cause=1), sum(first))


@given(st.integers(0, 10**6), st.integers(1, 3), st.sampled_from([1, 1000]))
def test_risks_and_survival_sum_to_one_for_any_row(seed, causes, reach):
    data = simulated(seed, 50, causes, grid=0.1)
    res = model(data, "x + z + strata(site)", weights="w").fit("ridge", lam=0.01)
    new, times = data.assign(x=reach * data.x), np.linspace(0, 3, 13)
    risks = [res.incidence_curves(new, cause).at(times, extend=True) for cause in res.causes]
    assert_allclose(sum(risks) + res.survival_curves(new).at(times, extend=True), 1, atol=1e-12)
    assert (np.diff(risks) > -1e-15).all()


def test_many_rows_at_once_get_the_answers_that_they_get_alone():
    res, times = model(simulated(0, 150)).fit(), [0.1, 0.5, 1]
    new = simulated(1, 12_000).assign(z=np.random.default_rng(0).random(12_000))
    new.loc[0, "x"] = 40
    many, few = (res.incidence_curves(rows, cause=1) for rows in (new, new[:200]))
    assert_allclose(many.at(times)[:200], few.at(times), atol=1e-10)
    assert_allclose(many.rmst(1)[:200], few.rmst(1), atol=1e-10)
    assert_allclose(np.array(many.conf_int(times))[:, :200], few.conf_int(times), atol=1e-7)


def test_each_cause_is_the_cox_model_that_censors_the_others(tmp_path):
    data = cohort("mgus2")
    res = model(data, "age + sex + hgb").fit("lasso", cv=3)
    cox = RegCoxModel.from_formula("Surv(time, cause == 2) ~ age + sex + hgb", data).fit(
        "lasso", cv=3
    )
    res[2].save(tmp_path / "death.json")
    for fit in (res[2], arcsurv.load(tmp_path / "death.json")):
        assert_series_equal(fit.params, cox.params)
        assert_series_equal(fit.evaluate(data[::2]), cox.evaluate(data[::2]))
    path = res.model.fit_path("lasso", n_lams=5)
    assert_allclose(
        path.at({1: 0.01, 2: path[2].lams[3]})[2].params, path.params.loc[2].iloc[3], 1e-4
    )
    assert len(path.plot().axes) >= 2


def test_limits_are_the_delta_methods():
    data, times = simulated(4, 40, grid=0.1), [0.3, 0.8]
    res = model(data, ties="breslow").fit()
    grid, X = np.unique(data.time), data[["x", "z"]].to_numpy()
    at_risk = data.time.to_numpy() >= grid[:, None]
    deaths = np.array(
        [[((data.time == t) & (data.cause == k)).sum() for t in grid] for k in (1, 2)]
    )

    def risk(parameters):
        beta, events = parameters[:4].reshape(2, 2), parameters[4:].reshape(2, -1)
        jumps = events / (np.exp(beta @ X.T) @ at_risk.T) * np.exp(beta @ X[0])[:, None]
        total = jumps.sum(axis=0) + 1e-300
        gained = -np.exp(total - total.cumsum()) * np.expm1(-total) * jumps[0] / total
        return cloglog([gained[grid <= t + 1e-9].sum() for t in times])

    at = np.append(res.params.T, deaths)
    slopes = np.array([risk(at + h) - risk(at) for h in 1e-7 * np.eye(len(at))]) / 1e-7
    variance = deaths.ravel() @ slopes[4:] ** 2  # the events are Poisson counts
    for cause, own in ((1, slopes[:2]), (2, slopes[2:4])):
        variance += np.diag(own.T @ res[cause].cov_params().to_numpy() @ own)
    assert_allclose(
        standard_errors(res.incidence_curves(data[:1], 1), times)[0] ** 2, variance, 1e-4
    )


def test_with_clusters_the_limits_are_the_jackknifes():
    data, times, right = simulated(5, 60, grid=0.05), [0.3, 0.6], "x + z + strata(site)"
    data["entry"], settings = data.time * (data.index % 3) / 4, {"weights": "w", "ties": "breslow"}
    res = model(data, f"{right} + cluster(family)", True, **settings).fit()

    def estimates(rows):
        fit = model(rows, right, True, **settings).fit()
        return cloglog(fit.incidence_curves(data[:4], 2, given=0.1).at(times))

    se = standard_errors(res.incidence_curves(data[:4], 2, given=0.1), times)
    assert_allclose(se, jackknife(estimates, data, data.family), rtol=1e-3)


def test_the_limits_of_survival_add_the_causes_variances():
    data, times = simulated(6, 80), [0.3, 0.6]
    res = model(data).fit()
    lower, upper = np.log(-np.log(res.survival_curves(data[:3]).conf_int(times)))
    se = (lower - upper) / 2 / Z * res.survival_curves(data[:3]).cumhaz(times)
    each = [res[cause].survival_curves(data[:3]) for cause in res]
    variance = sum((np.log(own.at(times) / own.conf_int(times)[0]) / Z) ** 2 for own in each)
    assert_allclose(se**2, variance, rtol=1e-6)


def test_a_cause_that_only_incomplete_rows_have_gets_no_model():
    data = simulated(0, 80, causes=3)
    res = model(data.assign(x=data.x.mask(data.cause == 3))).fit()
    assert res.causes == (1, 2) and "No fitted row has the cause 3" in str(res.summary())


def test_without_a_cause_tables_have_every_cause():
    data = cohort("pbc")
    res = model(data, "age + bili").fit()
    assert_series_equal(res.evaluate(data)[2], res.evaluate(data, cause=2), check_names=False)
    assert_allclose(res.validate(reps=2).loc[1], res.validate(reps=2, cause=1))
    assert "Cause 2: n= 418" in repr(res.validate(reps=2))
    assert_allclose(res.contrast({"age": 51}, {"age": 50})["ratio"], res.hazard_ratios.loc["age"])
    assert_allclose(res.anova().xs("bili", level=1)["pvalue"], res.pvalues.loc["bili"])
    assert_allclose(res.effects(per=1)["ratio"], res.tidy()["hazard_ratio"])
    with pytest.raises(AttributeError, match=r"res\[cause\].residuals"):
        res.residuals()


def test_bad_input():
    data = cohort("mgus2")
    res = model(data, "age").fit()
    for call, message in [
        (lambda: res[3], "cause 3 does not occur.*1, 2"),
        (lambda: res.incidence_curves(data), "Say which cause"),
        (lambda: res.assess(data, 100), "Say which cause"),
        (lambda: res.model.fit(lam={1: 0.1}), "no entry for the cause 2"),
        (lambda: res.model.fit(prior=res[1]), "prior of its own"),
        (lambda: res.model.fit(lam=0.1).incidence_curves(data, 1).conf_int(12), "penalised"),
        (lambda: CauseSpecificModel.from_formula("Surv(time, death) ~ age", data), "censored=0"),
        (lambda: RegCoxModel.from_formula(formula("age"), data), "CauseSpecificModel"),
    ]:
        with pytest.raises(ArcsurvError, match=message):
            call()
