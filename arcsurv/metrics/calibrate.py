"""Whether predicted risks are the size that they should be."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats
from arcsurv.checks import check_choice, check_count
from arcsurv.curves import last_times
from arcsurv.curves.base import log_cumhaz
from arcsurv.curves.product_limit import KaplanMeierCurves, ProductLimit
from arcsurv.metrics.reading import read_predictions
from arcsurv.metrics.sample import Sample
from arcsurv.plotting.calibration import plot_calibration
from arcsurv.risk.likelihood import PartialLikelihood
from arcsurv.risk.riskset import TIES, RiskSets
from arcsurv.surv import Surv
from arcsurv.tables import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_STEPS = 40


class Calibration:
    """Predicted against observed risk at one horizon.

    Attributes
    ----------
    time : float
        The horizon.
    slope : float
        The coefficient of a Cox model on log(-log predicted survival). It is 1 at best, below 1
        for predictions that are too extreme, and NaN where it has no finite estimate.
    predicted, observed : float
        The mean predicted risk of an event by `time`, and Kaplan-Meier's.
    predicted_over_observed : float
        Their ratio; NaN if no event is observed.
    table : DataFrame
        One row a group of similar predictions: `n`, `predicted`, `observed`, and the 95% limits
        `lower` and `upper`. A group that is not followed to `time` has no observed risk.
    """

    def __init__(
        self, sample: Sample, time: float, cumhaz: Floats, groups: int = 10, ties: str = "efron"
    ) -> None:
        self.time, self._sample, self._cumhaz = time, sample, cumhaz
        self._groups, self._ties = groups, ties
        events, survivors = sample.outcomes(time)
        # Rows that enter late are no fair sample of those who set out, until they are reweighted.
        self._weights = events + survivors if sample.delayed else sample.weights
        self._risk = -np.expm1(-cumhaz)
        self.predicted = float(np.average(self._risk, weights=self._weights))
        self.observed = float(events.sum())
        self.predicted_over_observed = self.predicted / self.observed if self.observed else np.nan

    @cached_property
    def slope(self) -> float:
        return slope_of(self._sample, self.time, self._cumhaz, self._ties)

    @cached_property
    def table(self) -> pd.DataFrame:
        sample, risk = self._sample, self._risk
        cuts = np.quantile(risk, np.linspace(0, 1, min(self._groups, len(risk)) + 1)[1:-1])
        group = np.unique(np.searchsorted(cuts, risk), return_inverse=True)[1]
        index = pd.RangeIndex(1, group.max() + 2, name="group")
        estimate = ProductLimit(RiskSets(sample.y, group, sample.weights))
        steps, each = estimate.steps(last_times(sample.y.stop, group, len(index))), index.values - 1
        curves = KaplanMeierCurves(index, each, steps, each, estimate.se)
        survival = curves.at(self.time, extend=True).iloc[:, 0]
        known = (survival == 0) | curves.at(self.time).iloc[:, 0].notna()
        lower, upper = (limit.iloc[:, 0] for limit in curves.conf_int(self.time))
        weights = pd.Series(np.bincount(group, self._weights), index)
        return pd.DataFrame(
            {
                "n": np.bincount(group),
                "predicted": np.bincount(group, self._weights * risk) / weights,
                "observed": 1 - survival.where(known),
                "lower": 1 - upper,
                "upper": 1 - lower,
            }
        )

    def summary(self) -> Summary:
        """The slope, the ratio and the table, laid out for reading."""
        facts = {"Slope": self.slope, "Predicted over observed": self.predicted_over_observed}
        return Summary(f"Calibration at time {self.time:g}", facts, [self.table])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each group's observed risk, with its 95% interval, against its predicted risk."""
        return plot_calibration(self.table, self.time, self.slope, self.predicted_over_observed, ax)

    def __repr__(self) -> str:
        return self.summary().as_text()


def calibration(
    y: Surv,
    survival: Any,
    time: float | None = None,
    *,
    weights: Any = None,
    strata: Any = None,
    groups: int = 10,
    ties: str = "efron",
) -> Calibration:
    """Compare predicted with observed risk at a horizon.

    Parameters
    ----------
    y : Surv
        The outcomes. Rows with a gap, here or in the predictions, are left out.
    survival : Curves or array-like
        A model's `survival_curves()`, or each row's predicted survival at `time`.
    time : float, optional
        The horizon; by default that of a table from `at()`, or else the median event time.
    weights : array-like, optional
        One weight a row.
    strata : array-like, optional
        The strata of the slope's Cox model; by default those of the model that gave the curves.
    groups : int
        How many groups of rows, by quantile of predicted risk, the table and the plot have.
    ties : {"efron", "breslow"}
        The tie rule of the slope's Cox model.

    Returns
    -------
    Calibration
        With `slope`, `predicted_over_observed`, `table` and `plot()`.

    Examples
    --------
    >>> from arcsurv import Surv
    >>> result = calibration(Surv([1, 2, 3, 4], [1, 1, 1, 1]), [0.2, 0.6, 0.3, 0.5], 2)
    >>> round(result.predicted_over_observed, 4)
    1.2
    """
    check_choice("ties", ties, TIES)
    sample = read_predictions(y, survival, "survival", weights=weights, strata=strata)
    horizon = sample.horizon(time)
    cumhaz = sample.cumhaz(np.array([horizon]))[:, 0]
    return Calibration(sample, horizon, cumhaz, check_count("groups", groups), ties)


def slope_of(sample: Sample, time: float, cumhaz: Floats, ties: str) -> float:
    """The calibration slope, from the cumulative hazards at `time`."""
    x = sample.curves.log_risk(sample.rows, time) if sample.curves else log_cumhaz(cumhaz)
    return _cox_slope(RiskSets(sample.y, sample.strata, sample.weights, ties == "efron"), x)


def _cox_slope(sets: RiskSets, x: Floats) -> float:
    """The coefficient of a Cox model on `x` alone, by Newton's method; NaN if none is finite."""
    spread = x.std()
    if not len(sets.time) or spread <= 1e-13 * np.abs(x).max():
        return np.nan
    z = (x - x.mean()) / spread
    column, slope = z[:, None], 0.0
    fit = PartialLikelihood(sets, slope * z)
    for _ in range(_MOST_STEPS):
        information = fit.information(column).item()
        if not information > 1e-12 * sets.dead_weight.sum():  # flat: x says nothing, or all
            break
        step = fit.score(column).item() / information
        if abs(step) < 1e-6:  # Newton's next step would be near its square
            return float((slope + step) / spread)
        floor = fit.loglik - 1e-12 * abs(fit.loglik)
        while (fit := PartialLikelihood(sets, (slope + step) * z)).loglik < floor:
            step /= 2
        slope += step
    return np.nan
