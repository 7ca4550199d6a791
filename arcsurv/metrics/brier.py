"""How far predictions are from outcomes at a horizon: Brier score, accuracy and rMSE."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from arcsurv.arrays import Floats
from arcsurv.curves.times import reach, read_times
from arcsurv.exceptions import ArcsurvError
from arcsurv.metrics.estimate import Estimate, undefined, weighted_mean
from arcsurv.metrics.horizon import Horizon
from arcsurv.metrics.reading import Predicted, by_time, read_sample
from arcsurv.metrics.sample import Sample
from arcsurv.progress import clocked
from arcsurv.surv import Surv


@clocked
def brier_score(
    y: Surv,
    survival: Predicted,
    times: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    id: ArrayLike | None = None,
    cause: object = None,
) -> float | pd.Series:
    """The mean squared error of predicted survival, weighted for censoring and late entry.

    Parameters
    ----------
    y : Surv
        The outcomes. Rows with a missing value, here or in the predictions, are left out.
    survival : Curves or array-like
        A model's `survival_curves()`, or survival probabilities with one column a time.
        Under competing risks, its `incidence_curves()` or the cause's risks. Where the first row
        enters after time 0, curves are taken from then on, and plain numbers must be so already.
    times : float or array-like
        The horizons, within the follow-up of `y` and of the model.
    weights : array-like, optional
        One weight a row.
    id : array-like, optional
        The subject of each (start, stop] row. It is scored once, by the prediction of its first
        row, against its whole follow-up.
    cause : optional
        For an outcome with competing risks, the cause that plain numbers predict.

    Returns
    -------
    float or Series
        A Series by time, if `times` is a list. Lower is better; always saying 1/2 scores 0.25.

    Examples
    --------
    >>> from arcsurv import Surv
    >>> round(brier_score(Surv([1, 2, 3, 4], [1, 0, 1, 1]), [0.2, 0.5, 0.6, 0.8], 2.5), 4)
    0.085
    """
    sample = read_sample(y, survival, "survival", weights=weights, id=id, cause=cause)
    grid = read_times(times)
    return by_time([brier_of(at).value for at in sample.horizons(grid)], grid, times, "brier")


@clocked
def integrated_brier_score(
    y: Surv,
    survival: Predicted,
    times: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    id: ArrayLike | None = None,
    cause: object = None,
) -> float:
    """The mean of the Brier score from the first of `times` to the last, by the trapezoid rule.

    The arguments are those of `brier_score`.

    Examples
    --------
    >>> from arcsurv import Surv
    >>> y = Surv([1, 2, 3, 4], [1, 0, 1, 1])
    >>> round(integrated_brier_score(y, [[0.5, 0.5]] * 4, [1, 3]), 4)
    0.25
    """
    sample = read_sample(y, survival, "survival", weights=weights, id=id, cause=cause)
    return integrated_brier_of(sample, read_times(times)).value


@clocked
def classification_accuracy(
    y: Surv,
    survival: Predicted,
    time: float | None = None,
    *,
    weights: ArrayLike | None = None,
    id: ArrayLike | None = None,
    cause: object = None,
) -> float:
    """How often it is right to call an event by `time` wherever predicted survival is below 1/2.

    Rows are weighted as in `brier_score`, whose arguments these are. `time` defaults to the
    median event time.

    Examples
    --------
    >>> from arcsurv import Surv
    >>> y = Surv([1, 2, 3, 4], [1, 0, 1, 1])
    >>> round(classification_accuracy(y, [0.2, 0.5, 0.4, 0.8], 2.5), 4)
    0.625
    """
    sample = read_sample(y, survival, "survival", weights=weights, id=id, cause=cause)
    horizon = sample.horizon(time)
    return float(horizon.weights @ ((horizon.cumhaz > np.log(2)) == horizon.case))


@clocked
def rmse(
    y: Surv,
    survival: Predicted,
    time: float | None = None,
    *,
    weights: ArrayLike | None = None,
    id: ArrayLike | None = None,
    cause: object = None,
) -> float:
    """The root mean square of status - predicted cumulative hazard at `time` (ARC's Eq 12).

    It ignores when each row's follow-up ended, so it is not a proper score: the true model need
    not do best. Prefer `brier_score`, whose arguments these are. `time` defaults to the median
    event time. A row that enters late is charged only the hazard from its entry on.

    Examples
    --------
    >>> from arcsurv import Surv
    >>> rmse(Surv([1, 2, 3, 4], [1, 0, 0, 0]), [1, 1, 1, 1], 2)
    0.5
    """
    sample = read_sample(y, survival, "survival", weights=weights, id=id, cause=cause)
    return rmse_of(sample, sample.horizon(time)).value


def brier_of(horizon: Horizon) -> Estimate:
    """The Brier score at one horizon."""
    return Estimate(
        horizon.brier, lambda: horizon.mean((horizon.case - horizon.risk) ** 2).influence()
    )


def scaled_brier_of(horizon: Horizon) -> Estimate:
    """1 - the Brier score over that of predicting the observed risk for every row."""
    errors = (horizon.case - horizon.observed.value) ** 2
    null = horizon.mean(errors * (np.ptp(horizon.case[horizon.weights > 0] * 1.0) > 0))
    return (null - brier_of(horizon)) / null


def integrated_brier_of(sample: Sample, times: Floats) -> Estimate:
    """The mean Brier score by the trapezoid rule; at a single time, the score there."""
    grid = np.unique(times)
    edges = np.concatenate([grid[:1], (grid[1:] + grid[:-1]) / 2, grid[-1:]])
    shares = np.diff(edges) / np.ptp(grid) if len(grid) > 1 else np.ones(1)
    place = np.searchsorted(grid, times)
    shares = (shares / np.bincount(place, minlength=1))[place]  # a table's times keep their order

    def influence() -> Floats:
        total = np.zeros(len(sample))
        for horizon, share in zip(sample.horizons(times), shares):
            total += share * brier_of(horizon).influence()
        return total

    return Estimate(float(shares @ [at.brier for at in sample.horizons(times)]), influence)


def rmse_of(sample: Sample, horizon: Horizon) -> Estimate:
    """Eq 12, over the rows that have entered by the horizon."""
    outcomes, time, cumhaz = sample.outcomes, horizon.time, horizon.cumhaz
    start, weights = outcomes.y.start, outcomes.weights
    if start is not None and start.any():
        if np.ptp(start):
            at_entry = sample.predictions.cumhaz_at_entry(np.minimum(start, time))
            cumhaz = cumhaz - np.where(np.isinf(at_entry), 0, at_entry)
        weights = weights * (reach(start) < time)
        if not weights.any():
            raise ArcsurvError(f"No row has entered by time {time:.10g}. Choose a later horizon.")
    with np.errstate(over="ignore"):
        square = weighted_mean(np.where(weights > 0, outcomes.case - cumhaz, 0) ** 2, weights)
    root = float(np.sqrt(square.value))
    if root in (0, np.inf):  # as where a row that was certain to have the event is scored
        return Estimate(root, undefined(len(sample)).influence)
    return Estimate(root, lambda: square.influence() / (2 * root))
