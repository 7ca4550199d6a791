import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import logsumexp

from arcsurv import ElasticNet, RegCoxModel, Surv, metrics
from arcsurv.competing import FineGrayModel
from arcsurv.exceptions import ArcsurvError, ArcsurvWarning
from tests.competing.cohorts import cohort, formula, jackknife, simulated


def model(data, right="x + z", **settings):
    return FineGrayModel.from_formula(formula(right), data, **{"cause": 1} | settings)


def literal(data, eta):
    """The log-likelihood, its gradient and its Hessian by eta, one event at a time."""
    time, cause, w, site = (data[name].to_numpy() for name in ("time", "cause", "w", "site"))

    def uncensored(i):
        own = site == site[i]
        earlier = np.unique(time[own & (cause == 0) & (time < time[i])])
        lost = [
            w[own & (cause == 0) & (time == t)].sum() / w[own & (time >= t)].sum() for t in earlier
        ]
        return np.prod(1 - np.array(lost))

    G = np.array([uncensored(i) for i in range(len(time))])
    loglik, score, hessian = 0, w * (cause == 1), 0
    for i in np.flatnonzero(cause == 1):
        stay = w * (site == site[i]) * np.where(time >= time[i], 1, (cause > 1) * G[i] / G)
        logs = np.where(stay > 0, eta + np.log(np.where(stay > 0, stay, 1)), -np.inf)
        share = np.exp(logs - logsumexp(logs))
        loglik, score = loglik + w[i] * (eta[i] - logsumexp(logs)), score - w[i] * share
        hessian = hessian + w[i] * (np.diag(share) - np.outer(share, share))
    return loglik, score, hessian


def test_on_paper():
    # The competing row at 1 has weight G(3-) = 3/4 at times 3 and 4. With r = exp(b), the
    # likelihood is r / (2 + 7r/4) x 1 / (2 + 3r/4), which is largest at r^2 = 64/21.
    y = Surv([1, 2, 3, 4, 5], [2, 0, 1, 1, 0], censored=0)
    res = FineGrayModel(y, np.c_[[1.0, 0, 1, 0, 0]], cause=1).fit()
    r = np.sqrt(64 / 21)
    assert res.params.item() == pytest.approx(np.log(r))
    cumhaz = np.cumsum([1 / (2 + 1.75 * r), 1 / (2 + 0.75 * r)])
    assert_allclose(res.incidence_curves(np.zeros((1, 1))).at([3, 4]), [1 - np.exp(-cumhaz)])


@given(st.integers(0, 10**6), st.sampled_from([1, 30, 3000]), st.booleans())
def test_the_sums_are_the_literal_ones_at_any_eta_and_on_any_rows(seed, spread, fold):
    data, rng = simulated(seed, 25, 3, grid=0.1), np.random.default_rng(seed)
    data.loc[0, "cause"] = 1
    kept = np.append(True, rng.random(24) < 0.7) | (not fold)
    loss, eta = model(data, "x + strata(site)", weights="w").loss, spread * rng.normal(size=25)
    at, X = (loss.only(kept) if fold else loss).at(eta), rng.normal(size=(25, 2))
    loglik, score, hessian = literal(data[kept], eta[kept])
    assert at.loglik == pytest.approx(loglik, rel=1e-10, abs=1e-9)
    assert_allclose(-at.gradient[kept], score, atol=1e-9)
    assert not at.gradient[~kept].any()
    assert_allclose(at.hessian_times(X)[kept], hessian @ X[kept], atol=1e-9)
    assert_allclose(at.information(X, centre=np.ones(2)), X[kept].T @ hessian @ X[kept], atol=1e-9)


@pytest.mark.parametrize(("l1_ratio", "columns"), [(1, 8), (0.5, 90), (0, 8)])
def test_a_penalised_path_is_optimal(l1_ratio, columns):
    data = simulated(3, 70, grid=0.05)
    X = np.c_[
        data.x, np.random.default_rng(0).normal(size=(70, columns)) + 3 * data.z.to_numpy()[:, None]
    ]
    y = Surv(data.time, data.cause, censored=0)
    fit = FineGrayModel(y, X, cause=1, weights=data.w, strata=data.site)
    path = fit.fit_path(ElasticNet(l1_ratio), n_lams=12)
    sd = np.sqrt(np.diag(np.cov(X.T, aweights=data.w, ddof=0)))
    for lam, beta in zip(path.lams, path.params.to_numpy()):
        slope = (
            literal(data, X @ beta)[1] @ X / sd / data.w.sum() - lam * (1 - l1_ratio) * beta * sd
        )
        bound = lam * l1_ratio
        assert np.where(beta, abs(slope - bound * np.sign(beta)), abs(slope) - bound).max() < 2e-6
    assert np.count_nonzero(beta) > 5


def test_with_no_competing_event_it_is_a_robust_cox_model():
    data = simulated(0, 80, causes=1, grid=0.1)
    cox = RegCoxModel.from_formula("Surv(time, cause) ~ x + z", data, ties="breslow").fit(lam=0)
    res = model(data).fit()
    assert_allclose(res.params, cox.params)
    assert_allclose(res.bse, cox.standard_errors(robust=True))


@pytest.mark.parametrize("censored", [False, True])
def test_errors_of_coefficients_and_risks_are_the_jackknifes(censored):
    data, right = simulated(2, 120), "x + z + strata(site)"
    data["family"] //= 2
    data.loc[data.cause == 0, "time"] += 0 if censored else 100
    res = model(data, f"{right} + cluster(family)", weights="w").fit()

    def estimates(rows):
        fit = model(rows, right, weights="w").fit()
        log_cumhaz = np.log(fit.incidence_curves(data[:3]).cumhaz([0.2, 0.6]))
        return np.append(fit.params, log_cumhaz)

    lower, upper = np.log(-np.log1p(-np.array(res.incidence_curves(data[:3]).conf_int([0.2, 0.6]))))
    se = jackknife(estimates, data, data.family)
    assert_allclose(res.bse, se[:2], rtol=1e-3)
    # The baseline's own part takes the censoring weights as known.
    assert_allclose((upper - lower).ravel() / 2 / 1.959964, se[2:], 0.03 if censored else 1e-4)


def test_whole_weights_are_repeated_rows():
    data = cohort("pbc")
    weighted = model(data, "age + bili", weights="whole").fit()
    repeated = model(data.loc[data.index.repeat(data.whole)], "age + bili").fit()
    limits = [res.incidence_curves(data[:3]).conf_int([1000, 3000]) for res in (weighted, repeated)]
    assert_allclose(*limits)


def test_cross_validation_scores_fits_that_have_not_seen_the_fold():
    data, lams, folds = simulated(0, 60, grid=0.05).assign(w=1.0), [0.1, 0.01], np.arange(60) % 3
    right, X = "x + z + strata(site)", data[["x", "z"]].to_numpy()
    loglik, c = np.zeros(2), np.zeros((3, 2))
    for fold, (place, lam) in itertools.product(range(3), enumerate(lams)):
        rest, held = folds != fold, data[folds == fold]
        eta = X @ model(data[rest], right).fit("lasso", lam).params.to_numpy()
        loglik[place] += literal(data, eta)[0] - literal(data[rest], eta[rest])[0]
        y = Surv(held.time, held.cause, censored=0)
        c[fold, place] = metrics.concordance(y, eta[~rest], strata=held.site, cause=1).estimate
    deviance, concordance = (
        model(data, right).fit("lasso", cv=folds, lams=lams, scoring=scoring).cv.table["mean"]
        for scoring in ("deviance", "concordance")
    )
    assert_allclose(np.diff(deviance), -2 * np.diff(loglik) / 60, rtol=1e-4)
    assert_allclose(concordance, c.mean(axis=0))


def test_a_wild_value_in_the_first_event_is_as_if_that_row_were_absent():
    data = simulated(0, 80)
    first = data[:1].assign(time=0.0, cause=1, x=1e10)
    wild, without = model(pd.concat([first, data])).fit(), model(data).fit()
    assert_allclose([wild.params, wild.bse], [without.params, without.bse], rtol=1e-4)


def test_a_column_that_separates_is_named():
    data = simulated(0, 80)
    with pytest.warns(ArcsurvWarning, match="leak"):
        res = model(data.assign(leak=1.0 * (data.cause == 1)), "x + leak").fit()
    assert "leak may be infinite" in str(res.summary())
    assert res.incidence_curves().at(0.5).notna().all(axis=None)


def test_what_it_cannot_do_is_refused_by_name():
    data = cohort("mgus2")
    res = model(data, "age").fit()
    for call, message in [
        (
            lambda: FineGrayModel.from_formula(formula("age", True), data, cause=1),
            "entry.*990 rows",
        ),
        (lambda: model(data, "age", cause=3), "cause 3 does not occur"),
        (lambda: model(data, "age", cause=0), "0 is censored"),
        (lambda: model(data, "age", cause=None), "Say which cause.*1, 2"),
        (lambda: model(data, "age", ties="efron"), "breslow"),
        (lambda: res.incidence_curves(data, cause=2), "Fit one with cause=2"),
        (lambda: model(data[:56], "age").fit("lasso"), "events in at least 2"),
        (lambda: res.survival_curves(data), "incidence_curves"),
        (lambda: res.compare_lr_test(res), "wald_test"),
        (lambda: res.residuals("score"), "no residuals.*AalenJohansen"),
        (res.test_ph, "proportional hazards.*CauseSpecificModel"),
    ]:
        with pytest.raises(ArcsurvError, match=message):
            call()
