"""All the scores of one model at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from arcsurv.arrays import Floats
from arcsurv.checks import check_choice
from arcsurv.curves import Curves
from arcsurv.exceptions import ArcsurvError
from arcsurv.metrics.auc import auc_of
from arcsurv.metrics.brier import integrated_brier_of, rmse_of
from arcsurv.metrics.c_index import concordance_of
from arcsurv.metrics.calibrate import predicted_over_observed_of
from arcsurv.metrics.estimate import Estimate, undefined
from arcsurv.metrics.horizon import Horizon
from arcsurv.metrics.notes import NotedSeries
from arcsurv.metrics.reading import read_sample
from arcsurv.metrics.sample import Sample
from arcsurv.metrics.slope import hazard_slope_of, slope_of
from arcsurv.progress import clocked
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


@clocked
def evaluate(
    y: Surv,
    risk: ArrayLike,
    curves: Curves,
    *,
    times: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    ties: str = "efron",
    scores: Sequence[str] = SCORES,
    id: ArrayLike | None = None,
) -> pd.Series:
    """Score a model's predictions in every way, as its results' `evaluate` does.

    Parameters
    ----------
    y : Surv
        The outcomes. Rows with a missing value, here or in the predictions, are left out.
    risk : array-like
        The model's `predict()`, for the two concordances.
    curves : Curves
        Its `survival_curves()`, or a cause's `incidence_curves()`, for the other scores.
    times : array-like, optional
        Where the Brier score is integrated; by default the deciles of the event times. The scores
        that need one horizon take the middle one, or the later of the middle two. The calibration
        slope ends at that horizon; without `times`, that of proportional hazards takes all
        follow-up.
    weights : array-like, optional
        One weight a row.
    strata : array-like, optional
        The strata of the concordances and the slope; by default the model's own.
    ties : {"efron", "breslow"}
        The tie rule of the calibration slope.
    scores : list of str
        The scores wanted.
    id : array-like, optional
        The subject of each (start, stop] row, as in `brier_score`.

    Returns
    -------
    Series
        By the names in `SCORES`, and NaN for a score that these rows cannot give. It prints its
        horizons and rows, which `attrs` holds: `times`, `horizon`, `n`, `n_events`, `n_left_out`,
        `events_left_out` and `missing` (by column).

    Examples
    --------
    >>> from arcsurv import RegCoxModel, Surv, datasets
    >>> lung = datasets.load_lung()
    >>> res = RegCoxModel.from_formula("Surv(time, status) ~ age + sex", lung).fit(lam=0)
    >>> y = Surv(lung["time"], lung["status"])
    >>> evaluate(y, res.predict(lung), res.survival_curves(lung)).round(3).iloc[[0, 5]].tolist()
    [0.603, 1.0]
    """
    if not isinstance(curves, Curves):
        raise ArcsurvError(f"curves must be a model's survival_curves(), not {type(curves)}.")
    if risk is None:
        raise ArcsurvError("risk must be one number a row, such as a model's predict().")
    efron = check_choice("ties", ties, TIES) == "efron"
    sample = read_sample(
        y, curves, "curves", risk=risk, efron=efron, weights=weights, strata=strata, id=id
    )
    return Plan.for_sample(sample, times, scores).series(sample)


@dataclass(frozen=True, eq=False)
class Plan:
    """Which scores are taken, and when. One plan scores every resample, fold or model alike."""

    scores: list[str]
    times: Floats
    chosen: bool  # the times are the user's, and not the default

    @classmethod
    def for_sample(
        cls, sample: Sample, times: ArrayLike | None = None, scores: Sequence[str] = SCORES
    ) -> "Plan":
        """Check the user's choices, and take default times from the sample."""
        names = [check_choice("A score", name, SCORES) for name in scores]
        return cls(names, sample.grid(times), times is not None)

    @property
    def horizon(self) -> float:
        """The time of the scores that need just one."""
        return float(self.times[len(self.times) // 2])

    def estimates(self, sample: Sample) -> list[Estimate]:
        """The scores of one sample."""

        @cache
        def middle() -> Horizon:
            return sample.horizon(self.horizon)

        def slope() -> Estimate:
            if self._slope_ends(sample):
                return slope_of(sample, middle())
            # Like the concordances, a hazard's slope keeps its meaning where covariates change.
            return hazard_slope_of(sample, self.horizon, False)

        recipes: dict[str, Callable[[], Estimate]] = {
            "concordance": lambda: concordance_of(sample, "harrell"),
            "uno": lambda: concordance_of(sample, "uno"),
            "brier": lambda: integrated_brier_of(sample, self.times),
            "auc": lambda: auc_of(middle()),
            "rmse": lambda: rmse_of(sample, middle()),
            "calibration_slope": slope,
            "predicted_over_observed": lambda: predicted_over_observed_of(middle()),
        }
        if not self.chosen and self.times[-1] > sample.outcomes.latest_weighable:
            weighted = ["brier", "auc", "predicted_over_observed"]
            weighted += ["calibration_slope"] * (not sample.proportional)
            recipes |= dict.fromkeys(weighted, lambda: undefined(len(sample)))
        return [recipes[name]() for name in self.scores]

    def values(self, sample: Sample) -> Floats:
        """The scores as plain numbers."""
        return np.array([score.value for score in self.estimates(sample)])

    def series(self, sample: Sample) -> pd.Series:
        """The scores as `evaluate` gives them."""
        scores = NotedSeries(self.values(sample), self.scores)
        scores.attrs = self.attrs(sample)
        return scores

    def attrs(self, sample: Sample) -> dict[str, object]:
        """What a table of these scores keeps beside them."""
        return {
            "times": self.times.tolist(),
            "horizon": self.horizon,
            "n": len(sample),
            "n_events": sample.n_events,
            "n_left_out": sample.left_out.rows,
            "events_left_out": sample.left_out.events,
            "missing": sample.left_out.columns,
            "notes": [*sample.facts(), *self.notes(sample)],
        }

    def notes(self, sample: Sample) -> list[str]:
        """The horizon of each score, in words."""
        whole = {"concordance", "uno", *["calibration_slope"] * (not self._slope_ends(sample))}
        by_span: dict[str, list[str]] = {}
        for name in self.scores:
            span = "Over all follow-up" if name in whole else f"At time {self.horizon:g}"
            if name == "brier" and len(self.times) > 1:
                span = f"Mean from time {self.times[0]:g} to {self.times[-1]:g}"
            by_span.setdefault(span, []).append(name)
        return [f"{span}: {', '.join(names)}." for span, names in by_span.items()]

    def _slope_ends(self, sample: Sample) -> bool:
        return self.chosen or not sample.proportional
