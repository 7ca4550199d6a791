"""Linear predictors that a row's own label has not moved."""

import numpy as np

from arcsurv.active.standardised import add_by_stratum
from arcsurv.active.state import State
from arcsurv.arrays import Floats

_HIGHEST_LEVERAGE = 0.9
_MOST_COLUMNS = 500
_FOLDS = 10


def held_out_eta(state: State) -> Floats:
    """`state.eta`, with each labelled row's value as if the fit had not seen that row.

    Otherwise a row that had an event would look riskier than its unlabelled twins, get a higher
    P and a lower weight, and absolute risks would come out too low.
    """
    eta, active = state.eta.copy(), np.count_nonzero(state.fit.beta)
    if active > _MOST_COLUMNS:
        eta[state.rows] = _cross_fitted(state)
    elif active:
        eta[state.rows] -= _own_pull(state)
    return eta


def _own_pull(state: State) -> Floats:
    """One Newton step: w x'inverse(J) U / (1 - h), on the active columns."""
    likelihood, w = state.fit.likelihood, state.weights[state.rows]
    Z = state.Z.subset(np.flatnonzero(state.fit.beta)).dense(state.rows)
    J = likelihood.information(Z) + state.ridge * np.eye(Z.shape[1])
    # Only a row's distance from those that it is compared with counts.
    mass, strata = w * likelihood.expected, state.strata[state.rows]
    sums = np.zeros((strata.max() + 1, Z.shape[1]))
    add_by_stratum(sums, Z, mass, strata)
    x = Z - (sums / (np.bincount(strata, mass)[:, None] + 1e-300))[strata]
    xJ = x @ np.linalg.inv(J)
    h = np.minimum(_HIGHEST_LEVERAGE, mass * np.einsum("ij,ij->i", xJ, x))
    return w * np.einsum("ij,ij->i", xJ, likelihood.score_residuals(Z)) / (1 - h)


def _cross_fitted(state: State) -> Floats:
    """Refits without each fold in turn, where the active columns are too many to invert J."""
    fit, frame = state.fit, state.fit.model.frame
    fold = np.empty(len(frame), np.int64)
    fold[np.argsort(frame.y.event, kind="stable")] = np.arange(len(frame)) % _FOLDS
    eta = state.offset[state.rows]
    for k in np.unique(fold):
        beta = fit.refit(frame.take(np.flatnonzero(fold != k)), lam=fit.lam).beta
        eta[fold == k] += state.Z.times(beta * state.Z.sd, state.rows[fold == k])
    return eta
