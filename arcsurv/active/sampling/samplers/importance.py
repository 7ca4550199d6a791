"""The default sampler: informative rows are likelier, and weights undo the preference."""

import numpy as np

from arcsurv.active.sampling.columns import WIDEST, add_by_stratum
from arcsurv.active.sampling.incidence import STEADY_EVENTS, Incidence
from arcsurv.active.sampling.labelled import Labels
from arcsurv.active.sampling.samplers.chances import chances, draw
from arcsurv.active.sampling.samplers.held_out import held_out_eta
from arcsurv.active.sampling.state import State
from arcsurv.arrays import Floats, Ints
from arcsurv.linalg.in_memory import InMemoryMatrix

_UNIFORM_SHARE = 0.1
_DISAGREEMENT = 8  # its weight beside U*; in simulations, 4 to 16 do about equally well
# Before there is a fit, with an earlier model: the mean row's cumulative hazard, the share of the
# earlier effects that holds here, the largest log hazard ratio believed, and the prior's precision.
_GUESSED_HAZARD, _GUESSED_SLOPE, _REACH, _GUESSED_RIDGE = 0.3, 0.7, 3.0, 50.0


class ImportanceSampler:
    """Brings each row's chance P of having a label towards a power of its expected influence."""

    reweighted = True

    def select(self, state: State, n: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """Draw `n` rows, and give each row's chance."""
        q = chances(self.target(state), state.probability, state.available, n)
        return draw(q, state.available, n, rng, state.strata, state.eta), q

    def target(self, state: State) -> Floats:
        """s: the chances of a label that this sampler aims at, with a mean of 1."""
        return _mixed_with_uniform(influence(state) ** _power(state))


def from_prior(
    Z: InMemoryMatrix, eta: Floats, strata: Ints, labels: Labels, n: int, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """A batch for which the labels are too few to fit, guided by an earlier model's `eta`."""
    pi = -np.expm1(-_GUESSED_HAZARD * np.exp(np.clip(_GUESSED_SLOPE * eta, -_REACH, _REACH)))
    g = expected_influence(Z, pi, strata, len(labels.rows) + n, _GUESSED_RIDGE)
    q = chances(_mixed_with_uniform(np.sqrt(g)), labels.probability, labels.available, n)
    return draw(q, labels.available, n, rng, strata, eta), q


def _mixed_with_uniform(score: Floats) -> Floats:
    """A target near `score`, under which no weight is over ten times that of random sampling."""
    return (1 - _UNIFORM_SHARE) * _relative(score) + _UNIFORM_SHARE


def _power(state: State) -> float:
    """1/2 gives the least variance in large samples; 1 finds more events, while they are scarce.

    A fit with more coefficients than events overfits, which overstates the mean risk of new rows.
    """
    guided = state.proxy is not None and state.proxy.guides
    return 1.0 if not guided and np.count_nonzero(state.beta) > state.n_events else 0.5


def influence(state: State) -> Floats:
    """g: the squared effect on the pool's predictions that each row's label is expected to have."""
    proxy, size = state.proxy, (state.strata, len(state.rows), state.ridge)
    if proxy is None or not proxy.guides:
        pi = Incidence(state.baseline(STEADY_EVENTS, held_out_eta(state))).chance
        return expected_influence(state.Z, pi, *size)
    g, Q = _influence_and_metric(proxy.Z, proxy.chance, *size)
    r = proxy.agreement
    u = _quadratic(proxy.scores, Q)
    # Raking cannot mend a row on which the proxies disagree, so its label is worth more.
    u += _DISAGREEMENT * proxy.disagreement * g / (proxy.chance + 1e-300)
    return (1 - r) * _relative(g) + r * _relative(u)


def expected_influence(Z: InMemoryMatrix, pi: Floats, strata: Ints, n: int, ridge: float) -> Floats:
    """g for a fit on `n` labels, from the covariates and each row's chance `pi` of an event."""
    # To pick some of very many columns by the labels would let those steer their own rows.
    return pi if Z.shape[1] > WIDEST else _influence_and_metric(Z, pi, strata, n, ridge)[0]


def _influence_and_metric(
    Z: InMemoryMatrix, pi: Floats, strata: Ints, n: int, ridge: float
) -> tuple[Floats, Floats]:
    """g = pi z'Qz and Q, where z is a row less the pi-weighted mean of its stratum."""
    information, means = expected_information(Z, pi, strata)
    H = n / len(pi) * information + ridge * np.eye(Z.shape[1])
    Q = np.linalg.solve(H, np.linalg.solve(H, Z.correlations).T)
    spread = [_quadratic(values - means[strata[rows]], Q) for rows, values in Z.chunks()]
    return pi * np.concatenate(spread), Q


def expected_information(Z: InMemoryMatrix, pi: Floats, strata: Ints) -> tuple[Floats, Floats]:
    """The sum of pi zz' over all rows, and the pi-weighted mean of each stratum."""
    totals = np.bincount(strata, pi)[:, None] + 1e-300
    sums, products = np.zeros((len(totals), Z.shape[1])), np.zeros((Z.shape[1], Z.shape[1]))
    for rows, values in Z.chunks():
        add_by_stratum(sums, values, pi[rows], strata[rows])
        values *= np.sqrt(pi[rows, None])
        products += values.T @ values
    means = sums / totals
    return products - sums.T @ means, means


def _quadratic(z: Floats, Q: Floats) -> Floats:
    return np.maximum(np.einsum("ij,ij->i", z @ Q, z), 0)


def _relative(values: Floats) -> Floats:
    mean = values.mean()
    return values / mean if mean > 0 else np.ones(len(values))
