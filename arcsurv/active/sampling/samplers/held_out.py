"""Linear predictors that a row's own label has not moved."""

import numpy as np

from arcsurv.active.sampling.columns import WIDEST, add_by_stratum, largest
from arcsurv.active.sampling.pilots import light_ridge
from arcsurv.active.sampling.state import State
from arcsurv.arrays import Floats
from arcsurv.cox import RegCoxModel
from arcsurv.linalg.in_memory import InMemoryMatrix

_HIGHEST_LEVERAGE = 0.9
_EVENTS_PER_COLUMN = 10


def held_out_eta(state: State) -> Floats:
    """A linear predictor for all N rows, each labelled row's as if the fit had not seen it.

    Otherwise a row that had an event would look riskier than its unlabelled twins, get a higher
    P and a lower weight, and absolute risks would come out too low.
    """
    active = np.flatnonzero(state.beta)
    if len(active) <= min(WIDEST, state.n_events / _EVENTS_PER_COLUMN):
        Z, eta, ridge = state.Z.take(active), state.eta.copy(), state.ridge
    else:  # one Newton step cannot take a row out of a badly overfitted model
        (Z, eta), ridge = _pilot(state), 1.0
    if Z.shape[1]:
        eta[state.rows] -= _own_effect(state, Z.standardised(state.rows), eta[state.rows], ridge)
    return eta


def _pilot(state: State) -> tuple[InMemoryMatrix, Floats]:
    """The columns that a lasso keeps at the level of pure noise, and their refit's predictor."""
    y, weights, rows = state.y, state.label_weights, state.rows
    strata, offset = state.strata[rows], state.offset[rows]
    model = RegCoxModel(
        y, state.Z.raw(rows), strata=strata, offset=offset, weights=weights, ties=state.ties
    )
    lam = np.sqrt(2 * np.log(2 * state.Z.shape[1]) * (weights**2 @ y.event)) / len(rows)
    size = np.abs(model.fit("lasso", lam=lam).beta * state.Z.scale)
    Z = largest(state.Z, size, int(np.count_nonzero(size)))
    if not Z.shape[1]:
        return Z, state.offset.copy()
    beta = light_ridge(y, Z.standardised(rows), strata, offset, weights, state.ties)
    return Z, Z.combine(beta) + state.offset


def _own_effect(state: State, Z: Floats, eta: Floats, ridge: float) -> Floats:
    """How far each label has moved its own eta, by one Newton step: w x'inverse(J) U / (1 - h)."""
    likelihood, w = state.likelihood(eta), state.label_weights
    J = likelihood.information(Z) + ridge * np.eye(Z.shape[1])
    # Only a row's distance from those that it is compared with counts.
    mass, strata = w * likelihood.expected, state.strata[state.rows]
    sums = np.zeros((strata.max() + 1, Z.shape[1]))
    add_by_stratum(sums, Z, mass, strata)
    x = Z - (sums / (np.bincount(strata, mass)[:, None] + 1e-300))[strata]
    xJ = x @ np.linalg.pinv(J, hermitian=True)
    h = np.minimum(_HIGHEST_LEVERAGE, mass * np.einsum("ij,ij->i", xJ, x))
    return w * np.einsum("ij,ij->i", xJ, likelihood.score_residuals(Z)) / (1 - h)
