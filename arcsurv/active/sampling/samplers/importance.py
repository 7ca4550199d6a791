"""The default sampler: informative rows are likelier, and weights undo the preference."""

import numpy as np

from arcsurv.active.sampling.incidence import STEADY_EVENTS, Incidence
from arcsurv.active.sampling.samplers.held_out import held_out_eta
from arcsurv.active.sampling.samplers.random import at_random
from arcsurv.active.sampling.state import State
from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.linalg.standardised import WIDEST, Standardised, add_by_stratum

_UNIFORM_SHARE = 0.1


class ImportanceSampler:
    """Brings each row's chance P of having a label towards a power of its expected influence."""

    reweighted = True

    def select(self, state: State, n: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """Draw `n` rows, and give each row's chance."""
        if n == state.available.sum():
            return at_random(state.available, n, rng)
        score = influence(state) ** _power(state)
        target = (1 - _UNIFORM_SHARE) * _relative(score) + _UNIFORM_SHARE
        q = chances(target, state.probability, state.available, n)
        pool = rng.permutation(np.flatnonzero(state.available & (q > 0)))
        pool = pool[np.lexsort((state.eta[pool], state.strata[pool]))]
        return pool[systematic(q[pool], n, rng)], q


def _power(state: State) -> float:
    """1/2 gives the least variance in large samples; 1 finds more events, while they are scarce.

    A fit with more coefficients than events overfits, which overstates the mean risk of new rows.
    """
    scarce = state.proxy is None and np.count_nonzero(state.fit.beta) > state.fit.n_events
    return 1.0 if scarce else 0.5


def influence(state: State) -> Floats:
    """g: the squared effect on the pool's predictions that each row's label is expected to have."""
    proxy = state.proxy
    if proxy is None:
        pi = Incidence(state.baseline(STEADY_EVENTS, held_out_eta(state))).chance
        # To pick some of very many columns by the labels would let those steer their own rows.
        return pi if state.Z.n_columns > WIDEST else _expected_influence(state, state.Z, pi)[0]
    g, Q = _expected_influence(state, proxy.Z, proxy.chance)
    r = proxy.agreement(state.rows, state.fit.model.frame.y, 1 / state.probability[state.rows])
    return (1 - r) * _relative(g) + r * _relative(_quadratic(proxy.scores, Q))


def _expected_influence(state: State, Z: Standardised, pi: Floats) -> tuple[Floats, Floats]:
    """g = pi z'Qz and Q, where z is a row less the pi-weighted mean of its stratum."""
    strata, p = state.strata, Z.n_columns
    totals = np.bincount(strata, pi)[:, None] + 1e-300
    sums, products = np.zeros((len(totals), p)), np.zeros((p, p))
    for rows, values in Z.chunks():
        add_by_stratum(sums, values, pi[rows], strata[rows])
        values *= np.sqrt(pi[rows, None])
        products += values.T @ values
    means = sums / totals
    H = len(state.rows) / len(pi) * (products - sums.T @ means) + state.ridge * np.eye(p)
    Q = np.linalg.solve(H, np.linalg.solve(H, Z.covariance).T)
    spread = [_quadratic(values - means[strata[rows]], Q) for rows, values in Z.chunks()]
    return pi * np.concatenate(spread), Q


def _quadratic(z: Floats, Q: Floats) -> Floats:
    return np.maximum(np.einsum("ij,ij->i", z @ Q, z), 0)


def _relative(values: Floats) -> Floats:
    mean = values.mean()
    return values / mean if mean > 0 else np.ones(len(values))


def chances(target: Floats, probability: Floats, available: Bools, n: int) -> Floats:
    """q = clip((c s - P) / (1 - P), 0, 1), with c such that q sums to `n` over the available."""
    from scipy.optimize import brentq

    P = np.minimum(probability, 0.999)  # a deferred row can be available with P = 1
    slope, intercept = target / (1 - P), P / (1 - P)
    a, b = slope[available], intercept[available]
    c = brentq(lambda c: np.clip(c * a - b, 0, 1).sum() - n, 0, 2 / target.min(), xtol=1e-15)
    return np.clip(c * slope - intercept, 0, 1)


def systematic(q: Floats, n: int, rng: np.random.Generator) -> Ints:
    """`n` places, evenly spread, each taken with its chance in `q`, which sums to `n`."""
    ends = np.cumsum(q)
    return np.searchsorted(ends, (rng.random() + np.arange(n)) * (ends[-1] / n))
