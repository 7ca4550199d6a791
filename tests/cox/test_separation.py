"""The unpenalised fit where the likelihood has no finite maximum, or barely one."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from arcsurv import RegCoxModel, Surv, datasets
from arcsurv.exceptions import ArcsurvError, ConvergenceWarning
from tests.cox.awkward import awkward, flags, outcome_of


def two_columns(n=300):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 2))
    return X, rng.exponential(size=n) * np.exp(-X[:, 0]), rng.random(n) < 0.7


@pytest.mark.parametrize(("seed", "age", "infinite"), [(2559, 0.048, [4]), (18, 0.070, [2, 4])])
def test_other_coefficients_reach_their_limits(seed, age, infinite):
    with pytest.warns(ConvergenceWarning, match="no finite maximum"):
        res = flags(seed).fit(lam=0)
    assert res.params.iloc[0] == pytest.approx(age, abs=5e-4)
    assert res.unbounded.tolist() == infinite
    assert res.converged and res.kkt < 1e-8 and res.llf > res.llnull


def test_the_limit_is_the_fit_with_the_separated_rows_in_a_stratum():
    X, time, event = two_columns()
    first = time <= np.sort(time)[4]
    with pytest.warns(ConvergenceWarning):
        res = RegCoxModel(Surv(time, event | first), np.c_[X, first]).fit(lam=0)
    limit = RegCoxModel(Surv(time, event | first), X, strata=first).fit(lam=0)
    assert_allclose(res.params[:2], limit.params, atol=1e-7)
    assert_allclose(res.bse[:2], limit.bse, rtol=1e-6)


@pytest.mark.parametrize("whole_days", [False, True])
def test_a_leaked_copy_of_the_time_is_named(whole_days):
    X, time, event = two_columns()
    time = np.ceil(100 * time) if whole_days else time
    with pytest.warns(ConvergenceWarning, match="no finite maximum"):
        res = RegCoxModel(Surv(time, event), np.c_[X, time]).fit(lam=0)
    assert res.unbounded.tolist() == ([2] if whole_days else [0, 1, 2])  # ties settle the others


@pytest.mark.parametrize("wild", [1e4, 1e8])
def test_a_wild_value_is_not_taken_for_separation(wild):
    X, time, event = two_columns()
    X[first := time.argmin(), 0], event[first] = wild, True
    res, others = RegCoxModel(Surv(time, event), X).fit(lam=0), np.arange(len(X)) != first
    without = RegCoxModel(Surv(time[others], event[others]), X[others]).fit(lam=0)
    assert_allclose(res.params, without.params, atol=1e-5)


def test_awkward_tables_return_print_and_beat_a_light_ridge():
    outcomes = {outcome_of(awkward(seed)) for seed in [*range(60), 559]}
    assert outcomes == {"finite", "unbounded"}


def test_small_samples_of_a_cohort_with_every_column():
    pbc = datasets.load_pbc().dropna()
    for seed in range(8):
        rows = pbc.sample(20 + seed, random_state=seed)
        rows = rows.loc[:, rows.nunique() > 1]
        outcome_of(RegCoxModel.from_formula("Surv(time, status) ~ .", rows))


def test_a_level_for_each_row_is_refused():
    data = pd.DataFrame({"time": np.arange(1, 151), "status": 1, "age": np.arange(150) % 7})
    with pytest.raises(ArcsurvError, match="150 rows cannot determine 150 coefficients"):
        RegCoxModel.from_formula(
            "Surv(time, status) ~ age + factor(id)", data.assign(id=range(150))
        ).fit(lam=0)


def test_far_more_columns_than_rows_need_a_penalty():
    _, time, event = two_columns(30)
    X = np.random.default_rng(1).normal(size=(30, 20_000))
    with pytest.raises(ArcsurvError, match="30 rows cannot determine 20,000 coefficients"):
        RegCoxModel(Surv(time, event), X).fit(lam=0)
