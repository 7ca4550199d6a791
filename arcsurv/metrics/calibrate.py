"""Whether predicted risks are the size that they should be."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from arcsurv.arrays import Bools
from arcsurv.checks import check_choice, check_count
from arcsurv.curves import log_interval
from arcsurv.exceptions import ArcsurvError
from arcsurv.metrics.estimate import Estimate
from arcsurv.metrics.horizon import Horizon
from arcsurv.metrics.reading import Predicted, read_sample
from arcsurv.metrics.sample import Sample
from arcsurv.metrics.slope import slope_of
from arcsurv.plotting.calibration import plot_calibration
from arcsurv.progress import clocked
from arcsurv.risk.riskset import TIES
from arcsurv.surv import Surv
from arcsurv.tables import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Calibration:
    """Predicted against observed risk at one horizon.

    Attributes
    ----------
    time : float
        The horizon.
    slope : float
        The coefficient of a Cox model on log(-log predicted survival), with follow-up ended at
        `time`. It is 1 at best, below 1 for predictions that are too extreme, and NaN where it has
        no finite estimate. For a model whose hazards are not proportional, and for a cause's
        risk, a binomial regression of the outcome at `time` takes the Cox model's place.
    predicted, observed : float
        The mean predicted risk of an event by `time`, and Kaplan-Meier's or Aalen-Johansen's.
    predicted_over_observed : float
        Their ratio; NaN if no event is observed.
    table : DataFrame
        One row a group of similar predictions: `n`, `predicted`, `observed`, and the 95% limits
        `lower` and `upper`. A group that is not followed to `time` has no observed risk.
    """

    def __init__(self, sample: Sample, horizon: Horizon, groups: int = 10) -> None:
        self.time, self._sample, self._horizon, self._groups = horizon.time, sample, horizon, groups
        self.predicted = horizon.population_mean(horizon.risk).value
        self.observed = horizon.observed.value
        self.predicted_over_observed = predicted_over_observed_of(horizon).value

    @cached_property
    def slope(self) -> float:
        return slope_of(self._sample, self._horizon).value

    @cached_property
    def table(self) -> pd.DataFrame:
        risk, weights = self._horizon.risk, self._horizon.population
        cuts = np.quantile(risk, np.linspace(0, 1, min(self._groups, len(risk)) + 1)[1:-1])
        group = np.unique(np.searchsorted(cuts, risk), return_inverse=True)[1]
        index = pd.RangeIndex(1, group.max() + 2, name="group")
        predicted = np.bincount(group, weights * risk) / pd.Series(
            np.bincount(group, weights), index
        )
        observed = [self._observed_in(group == number) for number in range(len(index))]
        table = pd.DataFrame(observed, index, ["observed", "lower", "upper"])
        return pd.DataFrame({"n": np.bincount(group), "predicted": predicted}).join(table)

    def summary(self) -> Summary:
        """The slope, the ratio and the table, laid out for reading."""
        footer = {"Slope": self.slope, "Predicted over observed": self.predicted_over_observed}
        title = f"Calibration at time {self.time:g}"
        return Summary(title, self._sample.facts(), [self.table], footer)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each group's observed risk, with its 95% interval, against its predicted risk."""
        ax = plot_calibration(self.table, self.time, self.slope, self.predicted_over_observed, ax)
        if self._sample.outcomes.cause is not None:
            ax.set_ylabel("Observed risk (Aalen-Johansen)")
        return ax

    def __repr__(self) -> str:
        return self.summary().as_text()

    def _observed_in(self, rows: Bools) -> tuple[float, float, float]:
        """A group's observed risk, with limits that are symmetric in log(1 - risk)."""
        outcomes = self._sample.outcomes.take(rows)
        try:
            observed = Horizon(outcomes, self.time, self._horizon.cumhaz[rows]).observed
        except ArcsurvError:  # the group is not followed to this time
            return np.nan, np.nan, np.nan
        risk, weights = observed.value, outcomes.weights
        if risk > 1 - 1e-12:
            return 1.0, np.nan, np.nan
        copies = 1 if (weights % 1).any() else weights  # whole weights count as repeated rows
        se = np.sqrt(np.sum(observed.influence() ** 2 / copies)) / (1 - risk)
        lower, upper = log_interval(-np.log1p(-np.array(risk)), se, 0.05)
        return risk, float(1 - upper), float(1 - lower)


@clocked
def calibration(
    y: Surv,
    survival: Predicted,
    time: float | None = None,
    *,
    weights: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    groups: int = 10,
    ties: str = "efron",
    id: ArrayLike | None = None,
    cause: object = None,
) -> Calibration:
    """Compare predicted with observed risk at a horizon.

    Parameters
    ----------
    y : Surv
        The outcomes. Rows with a missing value, here or in the predictions, are left out.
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
    id, cause : optional
        As in `brier_score`.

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
    efron = check_choice("ties", ties, TIES) == "efron"
    sample = read_sample(
        y, survival, "survival", cause=cause, efron=efron, weights=weights, strata=strata, id=id
    )
    return Calibration(sample, sample.horizon(time), check_count("groups", groups))


def predicted_over_observed_of(horizon: Horizon) -> Estimate:
    """The mean predicted risk over the observed risk; NaN if no event is observed."""
    return horizon.population_mean(horizon.risk) / horizon.observed
