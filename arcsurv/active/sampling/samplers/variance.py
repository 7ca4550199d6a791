"""Greedy I-optimal design."""

import numpy as np

from arcsurv.active.sampling.columns import WIDEST, largest
from arcsurv.active.sampling.incidence import Incidence
from arcsurv.active.sampling.samplers.ranking import highest
from arcsurv.active.sampling.state import State
from arcsurv.arrays import Floats, Ints
from arcsurv.linalg.in_memory import InMemoryMatrix

_FEWEST_STRATUM_EVENTS = 5
_SHORTLIST = 4000
_FEWEST_COLUMNS = 20


class VarianceSampler:
    """The rows that most reduce the variance of the pool's linear predictors, one after another.

    A row is expected to add u u' to the information, with u = sqrt(pi) (1, z). The first entry
    stands for the baseline's level.
    """

    greedy = True

    def select(self, state: State, n: int, rng: np.random.Generator) -> Ints:
        """Choose `n` rows, each the best given those before it."""
        Z = _leading_columns(state)
        p = Z.shape[1]
        incidence = Incidence(state.baseline(_FEWEST_STRATUM_EVENTS))
        labelled = Z.standardised(state.rows)
        table = incidence.mean_table(labelled)

        def directions(rows: Ints | slice, values: Floats) -> Floats:
            u = np.ones((len(values), p + 1))
            np.subtract(values, incidence.interpolate(table, rows), out=u[:, 1:])
            u *= np.sqrt(incidence.chance[rows, None])
            return u

        V, W = np.zeros((2, p + 1, p + 1))
        V[0, 0] = 1 / state.n_events
        information = state.likelihood(state.eta[state.rows]).information(labelled)
        V[1:, 1:] = np.linalg.inv(information + state.ridge * np.eye(p))
        W[1:, 1:] = Z.correlations

        pool = np.flatnonzero(state.available)
        if len(pool) > 2 * (size := max(_SHORTLIST, 4 * n)):
            # The best rows now may all be alike, so a random share of the others goes with them.
            parts = (_gain_terms(directions(*chunk), V, W) for chunk in Z.chunks())
            gains = np.concatenate([above / below for above, below in parts])
            best = pool[highest(gains[pool], size, rng)]
            pool = np.union1d(best, rng.choice(pool, size, replace=False))
        pool = rng.permutation(pool)
        return pool[greedy_design(directions(pool, Z.standardised(pool)), V, W, n)]


def _leading_columns(state: State) -> InMemoryMatrix:
    """All the columns or, of a wide design, the active ones and those nearest to entering."""
    Z, beta = state.Z, state.beta
    if Z.shape[1] <= WIDEST:
        return Z
    residuals = state.label_weights * state.likelihood(state.eta[state.rows]).martingale
    score = np.abs(Z.correlate(residuals, state.rows))
    size = np.where(beta, score.max() + np.abs(beta * Z.scale), score)
    return largest(Z, size, max(int(np.count_nonzero(beta)), _FEWEST_COLUMNS))


def _gain_terms(u: Floats, V: Floats, W: Floats) -> tuple[Floats, Floats]:
    """u'VWVu and 1 + u'Vu, whose ratio is the gain, for each row of `u`."""
    uV = u @ V
    return np.einsum("ij,ij->i", uV @ W, uV), 1 + np.einsum("ij,ij->i", uV, u)


def greedy_design(u: Floats, V: Floats, W: Floats, n: int) -> Ints:
    """Take `n` times the row of `u` that most lowers trace(WV), and update V for it."""
    above, below = _gain_terms(u, V, W)
    u, chosen = np.asfortranarray(u), np.empty(n, np.int64)
    for step in range(n):
        best = chosen[step] = np.argmax(above / below)
        # V loses d d', so each row's two terms change by what two products give.
        d = V @ u[best] / np.sqrt(below[best])
        along, across = u @ d, u @ (V @ (W @ d))
        above += along * (along * (d @ W @ d) - 2 * across)
        below = np.maximum(below - along**2, 1)
        above[best] = -np.inf
        V = V - np.outer(d, d)
    return chosen
