"""The time-dependent area under the ROC curve."""

from typing import Any

import numpy as np

from arcsurv.arrays import Floats
from arcsurv.curves import read_times
from arcsurv.exceptions import ArcsurvError
from arcsurv.metrics.harrell import Pairs
from arcsurv.metrics.reading import by_time, read_predictions
from arcsurv.metrics.sample import Sample
from arcsurv.risk.riskset import RiskSets
from arcsurv.surv import Surv


def time_auc(y: Surv, risk: Any, times: Any, *, weights: Any = None) -> Any:
    """The chance that a row with an event by each time has a higher risk than one without.

    This is the cumulative/dynamic AUC, with rows weighted as in `brier_score`.

    Parameters
    ----------
    y : Surv
        The outcomes. Rows with a gap, here or in the predictions, are left out.
    risk : array-like or Curves
        Higher is worse: one number a row, or one column a time. A model's `survival_curves()`
        stand for their risk of an event by each time.
    times : float or array-like
        The horizons. Each needs an event by then and a survivor.
    weights : array-like, optional
        One weight a row.

    Returns
    -------
    float or Series
        A Series by time, if `times` is a list.

    Examples
    --------
    >>> from arcsurv import Surv
    >>> round(time_auc(Surv([1, 2, 3, 4], [1, 0, 1, 1]), [3, 0, 4, 1], 2.5), 4)
    0.5
    """
    sample, grid = read_predictions(y, risk, "risk", weights=weights), read_times(times)
    sample.check_horizons(grid)
    if sample.curves:
        risks = sample.cumhaz(grid).T
    elif sample.values.shape[1] == 1:
        risks = np.broadcast_to(sample.values.T, (len(grid), len(sample.y)))
    else:
        risks = sample.columns(grid).T
    scores = np.array([auc_of(sample, *pair) for pair in zip(grid, risks)])
    if np.isnan(scores).any():
        usable = sample.pooled.sets.time[sample.pooled.survival > 0]
        span = f"event times from {usable[0]:.10g} to {usable[-1]:.10g}" if len(usable) else "none"
        raise ArcsurvError(
            f"The AUC at time {grid[np.isnan(scores)][0]:.10g} needs both an event by then and a "
            f"survivor. Horizons that have both: {span}."
        )
    return by_time(scores, grid, times, "auc")


def auc_of(sample: Sample, time: float, risk: Floats) -> float:
    """The AUC at one horizon, or NaN without both an event and a survivor."""
    events, survivors = sample.outcomes(time)
    weights = events + survivors
    seen = weights > 0
    # It is the concordance of a study in which everything ends at one time.
    outcome = Surv.from_clean(np.ones(seen.sum()), events[seen] > 0)
    return Pairs(RiskSets(outcome, None, weights[seen])).concordance(risk[seen])
