"""Simulated survival data in the designs of the ARC and PLANN papers."""

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats
from arcsurv.checks import check_count, check_number, check_size
from arcsurv.exceptions import ArcsurvError

_WEIBULL_SHAPE = 1.5

# Each scheme adds these terms to the log hazard of the one before it.
_SCHEME_TERMS = (
    {"b1": 1.0, "z1": 0.5},
    {"b1:z1": -0.75},
    {"z2": 0.5, "z1:z2": 0.5},
    {"b2": 0.5, "b2:z1:z2": 0.5, "b1:b2:z1:z2": 0.5},
)


def make_weibull(
    n: int = 500, p: int = 15, rho: float = 0.25, censoring: float = 0.4, seed: int = 0
) -> pd.DataFrame:
    """Simulate proportional hazards on correlated Gaussian columns: the ARC paper's Syn family.

    Parameters
    ----------
    n, p : int
        Rows and covariates.
    rho : float
        Columns i and j have correlation ``rho ** abs(i - j)``.
    censoring : float
        The share of rows that is censored, at exponential times unrelated to the covariates.
    seed : int

    Returns
    -------
    DataFrame
        `time`, `status` and `x1` to `xp`. The cumulative hazard is ``time ** 1.5 * exp(x'b)``,
        with b from `weibull_coefficients`.

    Examples
    --------
    >>> data = make_weibull(200, 3, rho=0.5, censoring=0.4, seed=1)
    >>> list(data), int(data["status"].sum())
    (['time', 'status', 'x1', 'x2', 'x3'], 120)
    """
    check_size("Simulated data", check_count("n", n), check_count("p", p), "Ask for less.")
    beta = weibull_coefficients(p, rho)
    rng = np.random.default_rng(check_count("seed", seed, 0))
    columns = rng.standard_normal((p, n))
    for j in range(1, p):
        columns[j] = rho * columns[j - 1] + np.sqrt(1 - rho**2) * columns[j]
    event_time = (rng.exponential(size=n) / np.exp(beta.to_numpy() @ columns)) ** (
        1 / _WEIBULL_SHAPE
    )
    covariates = pd.DataFrame(columns.T, columns=beta.index, copy=False)
    return _censored(covariates, event_time, rng.exponential(size=n), censoring)


def weibull_coefficients(p: int = 15, rho: float = 0.25) -> pd.Series:
    """The true coefficients of `make_weibull`.

    Parameters
    ----------
    p : int
    rho : float
        As in `make_weibull`.

    Returns
    -------
    Series
        ``(-1) ** j * exp(-j / 10)`` for j = 1 to p, scaled to give x'b unit variance.

    Examples
    --------
    >>> weibull_coefficients(2, rho=0).round(3).to_dict()
    {'x1': -0.742, 'x2': 0.671}
    """
    check_number("rho", rho, -1, 1, strict=True)
    j = np.arange(1, check_count("p", p) + 1)
    beta = (-1.0) ** j * np.exp(-j / 10)
    variance = earlier = 0.0
    for b in beta:  # b'Cb without the p x p matrix: `earlier` sums rho^(j - i) b_i over i < j
        variance += b * (b + 2 * earlier)
        earlier = rho * (earlier + b)
    return pd.Series(beta / np.sqrt(variance), index=[f"x{k}" for k in j])


def make_interactions(
    scheme: int = 4, n: int = 1000, censoring: float = 0.2, seed: int = 0
) -> pd.DataFrame:
    """Simulate one of the PLANN paper's four schemes, reconstructed from its text.

    Parameters
    ----------
    scheme : {1, 2, 3, 4}
        The log hazard, b being Bernoulli(1/2) and z standard normal:

        1. ``b1 + 0.5 z1``
        2. scheme 1 ``- 0.75 b1 z1``
        3. scheme 2 ``+ 0.5 z2 + 0.5 z1 z2``
        4. scheme 3 ``+ 0.5 b2 + 0.5 b2 z1 z2 + 0.5 b1 b2 z1 z2``
    n : int
    censoring : float
        The share of rows that is censored. Follow-up ends for all at the same time.
    seed : int

    Returns
    -------
    DataFrame
        `time`, which is exponential, `status`, and the covariates that the scheme uses.

    Examples
    --------
    >>> data = make_interactions(3, n=100, censoring=0.2)
    >>> list(data), int(data["status"].sum())
    (['time', 'status', 'b1', 'z1', 'z2'], 80)
    """
    if check_count("scheme", scheme) > len(_SCHEME_TERMS):
        raise ArcsurvError(f"scheme must be 1, 2, 3 or 4, not {scheme}.")
    check_size("Simulated data", check_count("n", n), 6, "Ask for less.")
    rng = np.random.default_rng(check_count("seed", seed, 0))
    (b1, b2), (z1, z2) = rng.integers(2, size=(2, n)), rng.standard_normal((2, n))
    drawn = pd.DataFrame({"b1": b1, "b2": b2, "z1": z1, "z2": z2})
    terms = {term: b for added in _SCHEME_TERMS[:scheme] for term, b in added.items()}
    log_hazard = sum(b * drawn[term.split(":")].to_numpy().prod(1) for term, b in terms.items())
    event_time = rng.exponential(size=n) / np.exp(log_hazard)
    used = drawn[[name for name in drawn if name in terms]]
    return _censored(used, event_time, np.ones(n), censoring)


def _censored(
    covariates: pd.DataFrame, event_time: Floats, follow_up: Floats, share: float
) -> pd.DataFrame:
    """Add the outcome, with `follow_up` stretched until it censors the share asked for."""
    n_events = len(event_time) - round(len(event_time) * check_number("censoring", share, 0, 1))
    if n_events == 0:
        raise ArcsurvError(f"censoring={share} leaves no event in {len(event_time)} rows.")
    stretch_needed = event_time / follow_up
    stretch = np.partition(stretch_needed, n_events - 1)[n_events - 1]
    event = stretch_needed <= stretch
    time = np.where(event, event_time, stretch * follow_up)
    return pd.concat(
        [pd.DataFrame({"time": time, "status": event.astype("int64")}), covariates], axis=1
    )
