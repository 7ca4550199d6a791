"""The unpenalised maximum, to full precision, by Newton's method.

Under separation the likelihood has no maximum: it rises to a limit as some coefficients go to
infinity, and the information in those directions is lost in rounding (Bryson and Johnson, 1981,
Technometrics 23, 381-383). The steps are therefore damped and limited in length, so that the
other coefficients still reach their limits.

The information costs more than all the rest of a step, so it is kept for as long as the steps
shrink fast, and corrected meanwhile by the BFGS formula (Nocedal and Wright, 2006, Numerical
Optimization, algorithm 7.4).
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.checks import check_size
from arcsurv.exceptions import ArcsurvError
from arcsurv.linalg.design import DesignMatrix
from arcsurv.linalg.square import cholesky
from arcsurv.solver.loss import Derivatives, Loss

_MOST_STEPS, _MOST_ROUGH_STEPS = 100, 12
_MOST_HALVINGS = 20
_MOST_SETBACKS = 15  # steps that had to be shortened; after so many, rounding steers the search
_FEW_COLUMNS = 100  # so few are fitted, or found to be aliased, however few the rows are
_ALIASED = 2e-12  # the share of a column's variance below which it is said to have none left
_ROUNDING = 1e-15  # the share of a column's information at zero that rounding may hide
_FIRST_REACH = 10  # the most that the first step may change a row's linear predictor
_NO_CHANGE = 1e-9  # a change of the linear predictor that counts as none
_NO_GAIN = 1e-12  # a gain in log-likelihood, for each event, that counts as none
# An old information serves while each step gains less than such a share of the step before.
_FAST_PER_COLUMN, _FAST = 1e-3, 0.7
_STATIONARY = 1e-7  # the largest `kkt` of a converged fit
_COLLAPSED = 1e-2  # a direction with less than this share of its first information is suspect
_AS_GOOD_AS_INFINITE = 1e4  # a log hazard ratio between the quartiles of risk
_MOVED = 1e-3  # a relative change of a standardised coefficient that is no rounding error


class Maximum(NamedTuple):
    """`beta` is NaN in aliased columns, which `information` leaves out.

    `converged` says that the likelihood is at its maximum or, with `unbounded` columns, its limit.
    """

    beta: Floats
    information: Floats | None
    kkt: float
    converged: bool
    unbounded: Ints


class _Point(NamedTuple):
    """Coefficients, with their predictor and likelihood, and the information there or nearby."""

    beta: Floats
    eta: Floats
    likelihood: Derivatives
    information: Floats
    fresh: bool = True  # whether the information is this point's own


def maximise(
    loss: Loss,
    offset: Floats,
    covariates: DesignMatrix,
    guess: Floats | None = None,
    with_information: bool = True,
) -> Maximum:
    """Maximise the likelihood over the coefficients of `covariates`.

    A `guess` changes only the speed: unless it leads to an ordinary maximum, the search starts
    again from zero. Without `with_information`, the information may be None.
    """
    _check_width(covariates)
    scale, beta, eta = covariates.scale, np.zeros(len(covariates.scale)), offset
    if guess is not None:
        beta = guess * ~covariates.constant
        eta = offset + _predictor(covariates, beta)
    from_zero = partial(maximise, loss, offset, covariates, None, with_information)
    likelihood = loss.at(eta)
    information = covariates.hessian(likelihood)
    spread = _events(loss) * scale**2
    live = independent(information, spread) & ~covariates.constant
    if guess is not None and beta[~live].any():
        return from_zero()
    first = _Point(beta, eta, likelihood, _among(information, live))
    newton = _Newton(loss, covariates, live, _ROUNDING * spread[live])
    start = first
    if live.any() and covariates.remote:  # there an exact Hessian is costly
        near = replace(newton, rough=True).climb(first)[0]
        start = newton.at(near.beta, near.eta, near.likelihood)
    point, converged = newton.climb(start) if live.any() else (first, True)

    unbounded = np.zeros(len(scale), bool)
    suspect = live.any() and cholesky(point.information - _COLLAPSED * first.information) is None
    if guess is not None and (suspect or not converged):
        return from_zero()
    if suspect:
        # From twice the estimate a finite maximum is found again; other coefficients stay out.
        again, found = newton.climb(newton.at(2 * point.beta, 2 * point.eta - offset))
        unbounded = abs(again.beta - point.beta) > _MOVED * np.maximum(abs(point.beta), 1 / scale)
        gain = again.likelihood.loglik - point.likelihood.loglik
        if gain > _STATIONARY * _events(loss) or (found and not converged):
            point, converged = again, found
        # A copy of the time has a finite maximum if two times are tied only by rounding.
        if np.ptp(np.quantile(point.eta - offset, [0.25, 0.75])) > _AS_GOOD_AS_INFINITE:
            unbounded |= abs(point.beta) * scale > _AS_GOOD_AS_INFINITE

    if not point.fresh and (with_information or suspect):
        point = newton.at(point.beta, point.eta, point.likelihood)
    # Where rounding is all that is left of the information, it must not spoil the other columns'.
    floor = newton.damping * unbounded[live] * 1e3
    exact = _positive_definite(point.information, floor) if point.fresh else None
    score, beta = _score(point.likelihood, covariates)[live], np.where(live, point.beta, np.nan)
    kkt = float(abs(score / scale[live]).max(initial=0) / loss.weights.sum())
    if converged and live.any() and not suspect:  # a step too short to change the information
        beta[live] += _Inverse(point.information, newton.damping).step(score)
    return Maximum(beta, exact, kkt, converged and kkt <= _STATIONARY, unbounded.nonzero()[0])


@dataclass(frozen=True)
class _Newton:
    """Damped Newton steps on the `live` columns."""

    loss: Loss
    covariates: DesignMatrix
    live: Bools
    damping: Floats
    rough: bool = False  # whether an approximate information will do

    def at(self, beta: Floats, eta: Floats, likelihood: Derivatives | None = None) -> _Point:
        likelihood = likelihood or self.loss.at(eta)
        information = self.covariates.hessian(likelihood, float32=self.rough)
        return _Point(beta, eta, likelihood, _among(information, self.live))

    def climb(self, point: _Point) -> tuple[_Point, bool]:
        """The highest point that is reached, and whether nothing was left to gain there.

        The damping rises after a step that had to be shortened, and falls after one that could be
        lengthened, as in Levenberg and Marquardt's method.
        """
        covariates, loss = self.covariates, self.loss
        at_risk = slice(None) if loss.informative.all() else loss.informative
        step, caution, no_gain = np.zeros(len(self.live)), 1.0, _NO_GAIN * _events(loss)
        fast = min(_FAST_PER_COLUMN * len(step), _FAST)
        inverse, slope, reach, setbacks = _Inverse(point.information, self.damping), 0.0, 0.0, 0
        for _ in range(_MOST_ROUGH_STEPS if self.rough else _MOST_STEPS):
            score = _score(point.likelihood, covariates)[self.live]
            direction = inverse.step(score)
            if not (point.fresh or score @ direction < fast * slope):
                point = self.at(point.beta, point.eta, point.likelihood)
                inverse = _Inverse(point.information, caution * self.damping)
                direction = inverse.step(score)
            step[self.live], slope = direction, float(score @ direction)
            change = _predictor(covariates, step)
            last_reach, reach = reach, np.ptp(change[at_risk])
            if not reach >= _NO_CHANGE:
                return point, bool(np.isfinite(reach))
            # The limit grows with the predictor, so that an outlying row holds nothing back.
            longest = (_FIRST_REACH + np.ptp(point.eta[at_risk])) / reach
            stride, likelihood = self._search(point, change, slope, longest)
            settled = slope < no_gain and point.fresh and not self.rough
            if stride:
                beta, eta = point.beta + stride * step, point.eta + stride * change
                point = _Point(beta, eta, likelihood, point.information, fresh=False)
            if settled:
                return point, True
            # Long steps that gain nothing follow a limit, and only a new information can say so.
            if stride == 1 and caution <= 1 and (slope >= no_gain or reach < last_reach / 2):
                continue
            if stride < min(longest, 0.5):
                caution *= 100
                if (setbacks := setbacks + 1) == _MOST_SETBACKS:
                    break
            elif stride > 1 or caution > 1:
                caution /= 10
            point = point if point.fresh else self.at(point.beta, point.eta, point.likelihood)
            inverse = _Inverse(point.information, caution * self.damping)
        return point, False

    def _search(
        self, point: _Point, change: Floats, slope: float, longest: float
    ) -> tuple[float, Derivatives]:
        """How much of a step to take (0 if every part of it loses), and the likelihood there."""
        start, stride = point.likelihood.loglik, min(1, longest)
        for _ in range(_MOST_HALVINGS):
            best = self.loss.near(point.likelihood, point.eta + stride * change)
            if best.loglik >= start - 1e-13 * abs(start):  # a loss within rounding is no loss
                break
            stride /= 2
        else:
            return 0, point.likelihood
        # A quadratic gains half of the slope. Much more means that the damping held the step back.
        if slope < 1e-13 * abs(start):  # or, this near the top, that the gain is only rounding
            return stride, best
        while 1 <= stride <= longest / 2 and best.loglik - start > 0.75 * stride * slope > 0:
            trial = self.loss.near(best, point.eta + 2 * stride * change)
            if not trial.loglik > best.loglik:
                break
            stride, best = 2 * stride, trial
        return stride, best


class _Inverse:
    """The inverse of a damped information, corrected by the whole steps that it has given."""

    def __init__(self, information: Floats, damping: Floats) -> None:
        self._factor = cholesky(_positive_definite(information, damping))
        # Each step, the score's fall along it, and their product.
        self._pairs: list[tuple[Floats, Floats, float]] = []
        self._latest: tuple[Floats, Floats] | None = None  # a step, and the score before it

    def step(self, score: Floats) -> Floats:
        """Newton's step from where the last one led."""
        if self._factor is None:
            return np.full(len(score), np.nan)
        if self._latest is not None:
            taken, fall = self._latest[0], self._latest[1] - score
            if (curvature := float(taken @ fall)) > 0:
                self._pairs.append((taken, fall, curvature))
        rest, shares = score, []
        for taken, fall, curvature in reversed(self._pairs):
            shares.append(taken @ rest / curvature)
            rest = rest - shares[-1] * fall
        step: Floats = lapack.dpotrs(self._factor, rest)[0]
        for (taken, fall, curvature), share in zip(self._pairs, reversed(shares)):
            step += (share - fall @ step / curvature) * taken
        self._latest = step, score
        return step


def _predictor(covariates: DesignMatrix, beta: Floats) -> Floats:
    """X beta, less a typical row's. The mean may be a wild row's doing, and would cost digits."""
    eta = covariates.times(beta[None])[0]
    few = np.sort(eta[:: len(eta) // 8 + 1])
    eta -= few[len(few) // 2]
    return eta


def _score(likelihood: Derivatives, covariates: DesignMatrix) -> Floats:
    return -covariates.transposed_times(likelihood.gradient[None])[0]


def _among(information: Floats, live: Bools) -> Floats:
    return information if live.all() else information[np.ix_(live, live)]


def _events(loss: Loss) -> float:
    return float(loss.weights @ loss.event)


def _positive_definite(information: Floats, damping: Floats) -> Floats:
    """`information` plus a multiple of `damping` that outweighs its rounding errors."""
    if not damping.any():
        return information
    diagonal = np.diag(damping)
    for power in range(20):
        if cholesky(information + 10.0**power / 2 * diagonal) is not None:
            break
    return information + 10.0**power * diagonal


def _check_width(covariates: DesignMatrix) -> None:
    rows, columns = covariates.shape
    if (varying := np.count_nonzero(~covariates.constant)) > max(rows - 1, _FEW_COLUMNS):
        raise ArcsurvError(
            f"{rows:,} rows cannot determine {varying:,} coefficients without a penalty. "
            "Penalise them, as fit('lasso') does, or use fewer columns."
        )
    check_size("The information matrix", columns, columns, "Fit with a penalty.")


def independent(information: Floats, spread: Floats) -> Bools:
    """The columns that are no combination of earlier ones, as R chooses them."""
    least = _ALIASED * np.maximum(information.diagonal(), 1e-2 * spread)
    live = np.ones(len(least), bool)
    if (factor := cholesky(information)) is not None and (factor.diagonal() ** 2 > least).all():
        return live
    factor = np.zeros(information.shape)
    for j in range(len(least)):
        column = information[j:, j] - factor[j:, :j] @ factor[j, :j]
        live[j] = column[0] > least[j]
        if live[j]:
            factor[j:, j] = column / np.sqrt(column[0])
    return live
