import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcsurv.datasets import make_interactions, make_weibull, weibull_coefficients
from arcsurv.exceptions import ArcsurvError


@given(st.integers(20, 200), st.floats(0, 0.9), st.integers(0, 99))
def test_the_censored_share_is_as_asked(n, share, seed):
    for data in make_weibull(n, 3, 0.5, share, seed), make_interactions(4, n, share, seed):
        assert (data["status"] == 0).sum() == round(n * share)
        assert (data["time"] > 0).all()


@pytest.mark.parametrize("rho", [-0.5, 0, 0.25])
def test_weibull_has_the_stated_correlation_and_hazard(rho):
    data = make_weibull(40_000, 5, rho, censoring=0.4)
    X, beta = data.iloc[:, 2:], weibull_coefficients(5, rho)
    correlation = rho ** np.abs(np.subtract.outer(range(5), range(5)))
    np.testing.assert_allclose(X.cov(), correlation, atol=0.03)
    assert beta @ correlation @ beta == pytest.approx(1)
    np.testing.assert_allclose(beta.to_numpy()[1:] / beta.to_numpy()[:-1], -np.exp(-0.1))
    martingale = data["status"] - data["time"] ** 1.5 * np.exp(X @ beta)
    assert np.abs(X.assign(one=1).mul(martingale, axis=0).mean()).max() < 0.015


@pytest.mark.parametrize(
    ("scheme", "log_hazard"),
    [
        (1, "b1 + z1 / 2"),
        (2, "b1 + z1 / 2 - 0.75 * b1 * z1"),
        (3, "b1 + (z1 + z2 + z1 * z2) / 2 - 0.75 * b1 * z1"),
        (4, "b1 + (z1 + z2 + b2 + (1 + b2 + b1 * b2) * z1 * z2) / 2 - 0.75 * b1 * z1"),
    ],
)
def test_schemes_have_the_stated_hazard(scheme, log_hazard):
    data = make_interactions(scheme, 40_000, censoring=0)
    unit_exponential = data["time"] * np.exp(data.eval(log_hazard))
    assert unit_exponential.mean() == pytest.approx(1, abs=0.02)
    assert unit_exponential.var() == pytest.approx(1, abs=0.05)


def test_schemes_censor_everyone_at_the_last_event_time():
    data = make_interactions(2, 500, 0.6)
    assert set(data.query("status == 0")["time"]) == {data["time"].max()}


def test_the_seed_settles_the_draw():
    assert make_weibull(seed=3).equals(make_weibull(seed=3))
    assert not make_weibull(seed=3).equals(make_weibull(seed=4))


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (make_weibull, {"rho": 1}, "rho"),
        (make_weibull, {"censoring": 40}, "censoring"),
        (make_weibull, {"censoring": 1}, "no event"),
        (make_weibull, {"n": 10**9}, "limit"),
        (make_interactions, {"scheme": 5}, "1, 2, 3 or 4"),
        (make_interactions, {"n": 0}, "n must"),
    ],
)
def test_bad_options_are_refused(make, options, message):
    with pytest.raises(ArcsurvError, match=message):
        make(**options)
