"""Changes to the data that must change no result."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tests.cox.fits import fit, simulated

FORMULA = "Surv(time, status) ~ x0 + x1 + x2 + strata(site) + offset(off)"
SEEDS, TIES = st.integers(0, 10**6), st.sampled_from(["efron", "breslow"])
LAMBDAS = pytest.mark.parametrize("lam", [0, 0.03])
QUICK = settings(max_examples=8)


def study(seed):
    rng = np.random.default_rng(seed + 1)
    extras = {"site": np.arange(60) % 2, "off": rng.normal(0, 0.3, 60), "w": rng.integers(1, 4, 60)}
    return simulated(seed, tied=seed % 2).assign(**extras), rng


def numbers(res, new, scale=1):
    """What does not depend on how the rows are laid out, or on the units `scale` of the columns."""
    curves, times = res.survival_curves(new), [0.5, 1, 2]
    found = {
        "params": res.params * scale,
        "likelihood": [res.llf, res.llnull, res.aic],
        "curves": curves.at(times),
        "risk": res.predict(new, "risk"),
        "debiased": res.debiased().params * scale,
        "se": res.debiased().bse * abs(scale),
        "concordance": res.concordance,
        "test_ph": res.test_ph("identity").table,
    }
    if not res.penalty:
        found |= {"tests": res.tests, "bse": res.bse * abs(scale), "limits": curves.conf_int(times)}
    return found


def assert_same(ours, theirs, but=()):
    for name in ours.keys() - set(but):
        assert_allclose(ours[name], theirs[name], rtol=1e-5, atol=1e-6, err_msg=name)


@LAMBDAS
@QUICK
@given(seed=SEEDS, ties=TIES)
def test_row_order(lam, seed, ties):
    data, rng = study(seed)
    tables = data, data.sample(frac=1, random_state=rng)
    one, other = (fit(FORMULA, rows, lam=lam, ties=ties, weights="w") for rows in tables)
    assert_same(numbers(one, data), numbers(other, data))
    for kind in ("deviance", "dfbeta", "scaled_schoenfeld"):
        assert_allclose(
            one.residuals(kind).sort_index(), other.residuals(kind).sort_index(), atol=1e-6
        )


@LAMBDAS
@QUICK
@given(
    seed=SEEDS,
    ties=TIES,
    scale=st.lists(st.sampled_from([1e-8, -3.0, 1.0, 1e8]), min_size=3, max_size=3),
    shift=st.lists(st.sampled_from([0.0, -50.0, 1e6]), min_size=3, max_size=3),
)
def test_shifting_and_rescaling_columns(lam, seed, ties, scale, shift):
    data, columns = study(seed)[0], ["x0", "x1", "x2"]
    moved = data.assign(**((data[columns] + shift) * scale))
    one, other = (fit(FORMULA, rows, lam=lam, ties=ties) for rows in (data, moved))
    assert_same(numbers(one, data), numbers(other, moved, np.array(scale)))
    assert_allclose(one.residuals("dfbeta"), other.residuals("dfbeta") * scale, atol=1e-6)


@QUICK
@given(seed=SEEDS, ties=TIES)
def test_splitting_follow_up(seed, ties):
    data, rng = study(seed)
    data["id"] = data.index
    cut = data["time"] * rng.choice([0.25, 0.5], len(data))  # with ties, often at an event time
    pieces = pd.concat([data.assign(start=0, time=cut, status=0), data.assign(start=cut)])
    formula = FORMULA + " + cluster(id)"
    whole = fit(formula, data, ties=ties, weights="w")
    split = fit(formula.replace("(time", "(start, time"), pieces, ties=ties, weights="w")
    assert_same(numbers(whole, data), numbers(split, data))
    assert_allclose(whole.test_ph().table, split.test_ph().table, rtol=1e-7)
    assert_allclose(whole.concordance_se, split.concordance_se)
    for kind in ("martingale", "score", "dfbeta"):
        summed = split.residuals(kind).groupby(level=0).sum()
        assert_allclose(whole.residuals(kind), summed, atol=1e-9)


@LAMBDAS
@QUICK
@given(seed=SEEDS)
def test_integer_weights_are_repeated_rows(lam, seed):
    data = study(seed)[0]
    weighted = fit(FORMULA, data, lam=lam, ties="breslow", weights="w")
    repeated = fit(FORMULA, data.loc[data.index.repeat(data["w"])], lam=lam, ties="breslow")
    assert_same(numbers(weighted, data), numbers(repeated, data))
    assert_allclose(
        weighted.baseline_hazard()["cumhaz"], repeated.baseline_hazard()["cumhaz"], 1e-5
    )
