"""The unpenalised maximum, to full precision, by Newton's method."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.checks import check_size
from arcsurv.linalg.covariates import Covariates
from arcsurv.risk.likelihood import PartialLikelihood
from arcsurv.risk.riskset import RiskSets

_MOST_STEPS = 100
_ALIASED = 2e-12  # the share of a column's variance below which it is said to have none left
_SETTLED = 1e-9  # a change of the linear predictor that counts as none
_FLAT = 1e-12  # a gain in log-likelihood, for each event, that counts as none


class Maximum(NamedTuple):
    """`beta` is NaN in aliased columns, which `information` leaves out."""

    beta: Floats
    information: Floats
    kkt: float
    converged: bool
    unbounded: Ints


def maximise(sets: RiskSets, offset: Floats, covariates: Covariates) -> Maximum:
    """Maximise the partial likelihood over the coefficients of `covariates`."""
    X, mean, scale = covariates.X, covariates.mean, covariates.scale
    check_size("The information matrix", len(mean), len(mean), "Fit with a penalty.")
    events = sets.dead_weight.sum()
    likelihood = PartialLikelihood(sets, offset)
    information = likelihood.information(X, centre=mean)
    live = independent(information, events * scale**2) & ~covariates.constant
    beta, eta, step, settled = np.zeros(len(mean)), offset, np.zeros(len(mean)), not live.any()

    for _ in range(_MOST_STEPS * (not settled)):
        score = likelihood.score(X)
        step[live] = _solve(information[np.ix_(live, live)], score[live])
        change = X @ step - mean @ step
        reach = abs(change[sets.last > sets.first]).max()
        settled = reach < _SETTLED or score @ step < _FLAT * events
        if reach < _SETTLED:
            break
        # Far from the maximum the step may overshoot; a rise within rounding is no rise.
        floor, stride = likelihood.loglik - 1e-13 * abs(likelihood.loglik), 1.0
        while not (trial := PartialLikelihood(sets, eta + stride * change)).loglik >= floor:
            stride /= 2
        likelihood, eta, beta = trial, eta + stride * change, beta + stride * step
        information = likelihood.information(X, centre=mean)
        if settled:
            break

    # At a finite maximum the steps shrink with the gain; on the way to infinity they do not.
    unbounded = np.flatnonzero(abs(step) * scale > 1e-4 * np.maximum(1, abs(beta) * scale))
    kkt = abs(likelihood.score(X) / scale)[live].max(initial=0) / sets.weights.sum()
    beta[~live] = np.nan
    return Maximum(beta, information[np.ix_(live, live)], float(kkt), bool(settled), unbounded)


def _solve(information: Floats, score: Floats) -> Floats:
    """Newton's step, damped only as far as rounding has made the information indefinite."""
    damping = 1e-14 * (abs(information.diagonal()) + 1e-300)
    while (answer := lapack.dposv(information, score))[2]:
        information = information + np.diag(damping)
        damping *= 100
    return answer[1]


def independent(information: Floats, spread: Floats) -> Bools:
    """The columns that are no combination of earlier ones, as R chooses them."""
    least = _ALIASED * np.maximum(information.diagonal(), 1e-2 * spread)
    factor, failed = lapack.dpotrf(information) if len(least) else (information, 0)
    live = (factor.diagonal() ** 2 > least) & (not failed)
    if live.all():
        return live
    factor = np.zeros(information.shape)
    for j in range(len(least)):
        column = information[j:, j] - factor[j:, :j] @ factor[j, :j]
        live[j] = column[0] > least[j]
        if live[j]:
            factor[j:, j] = column / np.sqrt(column[0])
    return live
