"""All the scores of one model at once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats
from arcsurv.checks import check_choice
from arcsurv.curves import Curves, read_times
from arcsurv.exceptions import ArcsurvError
from arcsurv.metrics.auc import auc_of
from arcsurv.metrics.brier import brier_of, mean_over_time, rmse_of
from arcsurv.metrics.c_index import Concordance
from arcsurv.metrics.calibrate import Calibration, slope_of
from arcsurv.metrics.reading import read_sample
from arcsurv.metrics.sample import Sample
from arcsurv.risk.riskset import TIES
from arcsurv.surv import Surv

SCORES = (
    "concordance",
    "uno",
    "brier",
    "auc",
    "rmse",
    "calibration_slope",
    "predicted_over_observed",
)


def evaluate(
    y: Surv,
    risk: Any,
    curves: Curves,
    *,
    times: Any = None,
    weights: Any = None,
    strata: Any = None,
    ties: str = "efron",
    scores: Sequence[str] = SCORES,
) -> pd.Series:
    """Score a model's predictions in every way, as its results' `evaluate` does.

    Parameters
    ----------
    y : Surv
        The outcomes. Rows with a gap, here or in the predictions, are left out.
    risk : array-like
        The model's `predict()`, for the two concordances.
    curves : Curves
        Its `survival_curves()`, for the other scores.
    times : array-like, optional
        Where the Brier score is integrated; by default the deciles of the event times. The scores
        that need one horizon take the middle one, or the later of the middle two.
    weights : array-like, optional
        One weight a row.
    strata : array-like, optional
        The strata of the concordances and the slope; by default the model's own.
    ties : {"efron", "breslow"}
        The tie rule of the calibration slope.
    scores : list of str
        The scores wanted.

    Returns
    -------
    Series
        By the names in `SCORES`, with the times in `attrs`. A score that these rows cannot give,
        such as the slope of a constant prediction, is NaN.

    Examples
    --------
    >>> from arcsurv import RegCoxModel, Surv, datasets
    >>> lung = datasets.load_lung()
    >>> res = RegCoxModel.from_formula("Surv(time, status) ~ age + sex", lung).fit(lam=0)
    >>> y = Surv(lung["time"], lung["status"])
    >>> evaluate(y, res.predict(lung), res.survival_curves(lung)).round(3).iloc[[0, 5]].tolist()
    [0.603, 1.0]
    """
    sample = read_sample(y, values=risk, curves=curves, weights=weights, strata=strata)
    grid = _deciles(sample) if times is None else np.unique(read_times(times))
    sample.check_horizons(grid)
    if "brier" not in scores:
        grid = grid[[len(grid) // 2]]
    cumhaz = sample.cumhaz(grid)
    middle = (sample, float(grid[len(grid) // 2]), cumhaz[:, len(grid) // 2])
    recipes: dict[str, Callable[[], float]] = {
        "concordance": lambda: Concordance(sample, "harrell").estimate,
        "uno": lambda: Concordance(sample, "uno").estimate,
        "brier": lambda: mean_over_time(brier_of(sample, grid, cumhaz), grid),
        "auc": lambda: auc_of(*middle),
        "rmse": lambda: rmse_of(*middle),
        "calibration_slope": lambda: slope_of(*middle, check_choice("ties", ties, TIES)),
        "predicted_over_observed": lambda: Calibration(*middle).predicted_over_observed,
    }
    if times is None and grid[-1] > sample.latest_weighable:  # the others need no such weights
        recipes |= dict.fromkeys(["brier", "auc", "predicted_over_observed"], lambda: np.nan)
    values = [recipes[check_choice("A score", name, SCORES)]() for name in scores]
    result = pd.Series(values, list(scores), dtype=float)
    result.attrs = {"times": grid.tolist(), "horizon": middle[1]}
    return result


def _deciles(sample: Sample) -> Floats:
    """The deciles of the event times, without those that cannot be scored."""
    events = sample.y.stop[sample.y.event]
    if not len(events):
        raise ArcsurvError("These rows have no event to take default times from. Give times.")
    deciles = np.unique(np.quantile(events, np.arange(1, 10) / 10))
    deciles = deciles[deciles <= sample.latest]
    if sample.y.start is not None:  # a decile can fall where no row is under observation
        deciles = deciles[[sample.followed(time).any() for time in deciles]]
    return deciles if len(deciles) else np.array([min(events.min(), sample.latest)])
