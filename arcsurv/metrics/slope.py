"""Regressions of the outcome on the predictions: the calibration slope, and smooth curves."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.curves.base import log_cumhaz
from arcsurv.metrics.estimate import Estimate, undefined
from arcsurv.metrics.horizon import Horizon
from arcsurv.metrics.sample import Sample
from arcsurv.risk.likelihood import PartialLikelihood
from arcsurv.risk.riskset import RiskSets
from arcsurv.surv import Surv

Derivatives = tuple[float, Floats, Floats]  # a log-likelihood, its score and its information

_MOST_TRIALS = 60
_LOG_HAZARDS = (-100, 6)  # beyond these, a risk is 0 or 1 to the last digit


def slope_of(sample: Sample, horizon: Horizon) -> Estimate:
    """The coefficient of a Cox model on log(-log predicted survival); NaN if none is finite.

    That is 1 for a true model only if its hazards are proportional. For any other, and for a
    cause's risk, the slope is that of `RiskRegression`.
    """
    if sample.proportional:
        return hazard_slope_of(sample, horizon.time)
    column, spread = _standardised(log_cumhaz(horizon.cumhaz))
    ones = np.ones(len(sample))
    if not spread or (fit := RiskRegression.fit(horizon, np.column_stack([ones, column]))) is None:
        return undefined(len(sample))
    return Estimate(float(fit.beta[1] / spread), lambda: fit.influence()[:, 1] / spread)


def hazard_slope_of(sample: Sample, time: float, until_then: bool = True) -> Estimate:
    """The slope of proportional hazards, as predicted for `time`; over all follow-up, or to it."""
    outcomes, predictions = sample.outcomes, sample.predictions
    x = None if sample.strata is None else predictions.linear_predictor(time)
    if x is None:
        x = log_cumhaz(predictions.cumhaz(np.array([time]))[:, 0])
    column, spread = _standardised(x)
    if not spread:
        return undefined(len(sample))
    if not until_then:
        return _cox_slope(sample.cox_sets, column, spread)
    y = Surv.from_clean(outcomes.y.stop, sample.events_by(time), outcomes.y.start)
    sets = RiskSets(y, sample.strata, outcomes.weights, sample.efron, outcomes.copies)
    return _cox_slope(sets, column, spread)


def _standardised(x: Floats) -> tuple[Floats, float]:
    """`x` as a standardised column, and its standard deviation: 0 if it is constant."""
    if (spread := float(x.std())) <= 1e-13 * np.abs(x).max():
        return x[:, None], 0.0
    return ((x - x.mean()) / spread)[:, None], spread


@dataclass(frozen=True, eq=False)
class RiskRegression:
    """log(-log(1 - risk by the horizon)) = X beta, fitted with the horizon's weights."""

    horizon: Horizon
    X: Floats
    beta: Floats
    information: Floats

    @classmethod
    def fit(cls, horizon: Horizon, X: Floats) -> "RiskRegression | None":
        """None where the likelihood has no finite maximum. The columns must span a constant."""
        seen = horizon.weights > 0
        rows = np.asfortranarray(X[seen])
        weights, case = horizon.weights[seen], np.flatnonzero(horizon.case[seen])
        if len(case) in (0, len(rows)):
            return None

        def derivatives(beta: Floats) -> Derivatives:
            loglik, gradient, curvature = _binomial(rows @ beta, case)
            information = (rows.T * (weights * curvature)) @ rows
            return float(weights @ loglik), (weights * gradient) @ rows, information

        observed = float(weights[case].sum())
        level = np.log(-np.log1p(-observed))
        start = np.linalg.lstsq(rows.T @ rows, level * (np.ones(len(rows)) @ rows), rcond=None)[0]
        found = _maximise(derivatives, start, observed)
        return None if found is None else cls(horizon, X, *found)

    def influence(self) -> Floats:
        """Each row's influence on beta, (rows, columns), its part in the weights included."""
        horizon = self.horizon
        terms = horizon.weights * _binomial(self.X @ self.beta, np.flatnonzero(horizon.case))[1]
        scores = np.column_stack([horizon.influence(terms * column) for column in self.X.T])
        return scores @ np.linalg.inv(self.information)


def _binomial(eta: Floats, case: Ints) -> tuple[Floats, Floats, Floats]:
    """Each row's log-likelihood under the complementary log-log link, and two derivatives."""
    hazard = np.exp(np.clip(eta, *_LOG_HAZARDS))
    loglik, gradient, curvature = -hazard, -hazard, hazard
    own = hazard[case]
    risk = -np.expm1(-own)
    loglik[case], gradient[case] = np.log(risk), own / risk - own
    curvature[case] = gradient[case] * (own / risk - 1)
    return loglik, gradient, curvature


def _cox_slope(sets: RiskSets, column: Floats, spread: float) -> Estimate:
    def derivatives(beta: Floats) -> Derivatives:
        fit = PartialLikelihood(sets, column @ beta)
        return fit.loglik, fit.score(column), fit.information(column)

    # A slope is usually near 1, where the search takes the fewest steps.
    searches = (
        _maximise(derivatives, np.full(1, b), sets.dead_weight.sum()) for b in (spread, 0.0)
    )
    if not len(sets) or (found := next(filter(None, searches), None)) is None:
        return undefined(len(column))
    beta, information = found

    def influence() -> Floats:
        residuals = PartialLikelihood(sets, column @ beta).score_residuals(column)[:, 0]
        return sets.weights * residuals / (information.item() * spread)

    return Estimate(float(beta.item() / spread), influence)


def _maximise(
    derivatives: Callable[[Floats], Derivatives], beta: Floats, events: float
) -> tuple[Floats, Floats] | None:
    """The maximum and its information, by Newton's method with step halving."""
    step, best = 0 * beta, -np.inf
    for _ in range(_MOST_TRIALS):
        loglik, score, information = derivatives(beta + step)
        if not loglik >= best - 1e-12 * abs(best):
            step /= 2
            continue
        if not np.linalg.eigvalsh(information)[0] > 1e-12 * events:  # x says nothing, or all
            break
        beta, best = beta + step, loglik
        step[:] = np.linalg.solve(information, score)
        if np.abs(step).max() < 1e-6:  # the next step would be near its square
            return beta + step, information
    return None
