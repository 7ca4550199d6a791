"""The time-dependent area under the ROC curve."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from arcsurv.arrays import Floats
from arcsurv.curves import read_times
from arcsurv.exceptions import ArcsurvError
from arcsurv.metrics.estimate import Estimate
from arcsurv.metrics.harrell import Pairs
from arcsurv.metrics.horizon import Horizon
from arcsurv.metrics.reading import Predicted, by_time, read_sample
from arcsurv.progress import clocked
from arcsurv.risk.riskset import RiskSets
from arcsurv.surv import Surv


@clocked
def time_auc(
    y: Surv,
    risk: Predicted,
    times: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    id: ArrayLike | None = None,
    cause: object = None,
) -> float | pd.Series:
    """The chance that a row with an event by each time has a higher risk than one without.

    This is the cumulative/dynamic AUC, with rows weighted as in `brier_score`. Under competing
    risks, a row with an event of another cause is one without the event.

    Parameters
    ----------
    y : Surv
        The outcomes. Rows with a missing value, here or in the predictions, are left out.
    risk : array-like or Curves
        Higher is worse: one number a row, or one column a time. A model's `survival_curves()`
        stand for their risk of an event by each time, and so does a table from their `at()`.
    times : float or array-like
        The horizons. Each needs an event by then and a survivor.
    weights, id, cause : optional
        As in `brier_score`.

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
    sample = read_sample(y, risk, "risk", weights=weights, id=id, cause=cause)
    grid = read_times(times)
    scores = [auc_of(horizon).value for horizon in sample.horizons(grid, ranking=True)]
    if np.isnan(scores).any():
        outcomes, pooled = sample.outcomes, sample.outcomes.pooled
        usable = np.intersect1d(
            outcomes.y.stop[outcomes.case], pooled.sets.time[pooled.survival > 0]
        )
        span = f"event times from {usable[0]:.10g} to {usable[-1]:.10g}" if len(usable) else "none"
        raise ArcsurvError(
            f"The AUC at time {grid[np.isnan(scores)][0]:.10g} needs both an event by then and a "
            f"survivor. Horizons that have both: {span}."
        )
    return by_time(scores, grid, times, "auc")


def auc_of(horizon: Horizon) -> Estimate:
    """The AUC at one horizon, or NaN without both a case and a control."""
    seen = horizon.weights > 0
    # It is the concordance of a study in which everything ends at one time.
    outcome = Surv.from_clean(np.ones(seen.sum()), horizon.case[seen])
    auc = Pairs(RiskSets(outcome, None, horizon.weights[seen])).concordance(horizon.cumhaz[seen])

    def influence() -> Floats:
        terms = np.zeros(len(seen))
        terms[seen] = auc.influence()
        return horizon.influence(terms)

    return Estimate(auc.value, influence)
