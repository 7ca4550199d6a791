"""How far predictions are from outcomes at a horizon: Brier score, accuracy and rMSE."""

from typing import Any

import numpy as np

from arcsurv.arrays import Floats
from arcsurv.curves.times import reach, read_times
from arcsurv.exceptions import ArcsurvError
from arcsurv.metrics.reading import by_time, read_predictions
from arcsurv.metrics.sample import Sample
from arcsurv.surv import Surv


def brier_score(y: Surv, survival: Any, times: Any, *, weights: Any = None) -> Any:
    """The mean squared error of predicted survival, weighted for censoring and late entry.

    Parameters
    ----------
    y : Surv
        The outcomes. Rows with a gap, here or in the predictions, are left out.
    survival : Curves or array-like
        A model's `survival_curves()`, or survival probabilities with one column a time.
    times : float or array-like
        The horizons, within the follow-up of `y` and of the model.
    weights : array-like, optional
        One weight a row.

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
    sample, grid = read_predictions(y, survival, "survival", weights=weights), read_times(times)
    return by_time(brier_of(sample, grid, sample.cumhaz(grid)), grid, times, "brier")


def integrated_brier_score(y: Surv, survival: Any, times: Any, *, weights: Any = None) -> float:
    """The mean of the Brier score from the first of `times` to the last, by the trapezoid rule.

    The arguments are those of `brier_score`.

    Examples
    --------
    >>> from arcsurv import Surv
    >>> y = Surv([1, 2, 3, 4], [1, 0, 1, 1])
    >>> round(integrated_brier_score(y, [[0.5, 0.5]] * 4, [1, 3]), 4)
    0.25
    """
    sample, grid = read_predictions(y, survival, "survival", weights=weights), read_times(times)
    return mean_over_time(brier_of(sample, grid, sample.cumhaz(grid)), grid)


def classification_accuracy(
    y: Surv, survival: Any, time: float | None = None, *, weights: Any = None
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
    sample = read_predictions(y, survival, "survival", weights=weights)
    horizon = sample.horizon(time)
    called = sample.cumhaz(np.array([horizon]))[:, 0] > np.log(2)
    events, survivors = sample.outcomes(horizon)
    return float(events @ called + survivors @ ~called)


def rmse(y: Surv, survival: Any, time: float | None = None, *, weights: Any = None) -> float:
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
    sample = read_predictions(y, survival, "survival", weights=weights)
    horizon = sample.horizon(time)
    return rmse_of(sample, horizon, sample.cumhaz(np.array([horizon]))[:, 0])


def brier_of(sample: Sample, times: Floats, cumhaz: Floats) -> Floats:
    """The Brier score at each time, from cumulative hazards (rows, times)."""
    scores = np.empty(len(times))
    for column, time in enumerate(times):
        events, survivors = sample.outcomes(time)
        survival = np.exp(-cumhaz[:, column])
        scores[column] = events @ survival**2 + survivors @ (1 - survival) ** 2
    return scores


def mean_over_time(scores: Floats, times: Floats) -> float:
    """The trapezoid rule's mean; at a single time, the score there."""
    times, first = np.unique(times, return_index=True)
    scores = scores[first]
    if len(times) == 1:
        return float(scores[0])
    return float(np.average((scores[1:] + scores[:-1]) / 2, weights=np.diff(times)))


def rmse_of(sample: Sample, time: float, cumhaz: Floats) -> float:
    """Eq 12, over the rows that have entered by `time`."""
    start, weights = sample.y.start, sample.weights
    if start is not None and start.any():
        if sample.curves is None:
            raise ArcsurvError(
                "With delayed entry, rmse needs the hazard at each row's entry. "
                "Give the model's survival_curves() in place of a table."
            )
        at_entry = sample.curves.cumhaz_of(sample.rows, np.minimum(start, time)[:, None])[:, 0]
        cumhaz = cumhaz - np.where(np.isinf(at_entry), 0, at_entry)
        weights = weights * (reach(start) < time)
        if not weights.any():
            raise ArcsurvError(f"No row has entered by time {time:.10g}. Choose a later horizon.")
    with np.errstate(over="ignore"):
        return float(np.sqrt(np.average((sample.y.event - cumhaz) ** 2, weights=weights)))
