"""What `assess` gives."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from arcsurv.assessment.decision import net_benefit
from arcsurv.assessment.smooth import SmoothCalibration
from arcsurv.checks import check_count
from arcsurv.curves import read_time, read_times
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.metrics.auc import auc_of
from arcsurv.metrics.brier import brier_of, scaled_brier_of
from arcsurv.metrics.c_index import concordance_of
from arcsurv.metrics.calibrate import predicted_over_observed_of
from arcsurv.metrics.estimate import Estimate
from arcsurv.metrics.horizon import Horizon
from arcsurv.metrics.sample import SPLIT_ROWS, Sample
from arcsurv.metrics.slope import slope_of
from arcsurv.numerics import critical_value, exponential
from arcsurv.plotting.assessment import plot_decision_curve, plot_smooth_calibration
from arcsurv.progress import progress_bar
from arcsurv.tables import ShownAsSummary, Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Row = tuple[float, float, float]  # an estimate and its limits

_LABELS = {
    "concordance": "Harrell's C",
    "uno": "Uno's C",
    "auc": "AUC",
    "brier": "Brier score",
    "scaled_brier": "Scaled Brier score",
    "calibration_slope": "Calibration slope",
    "predicted_over_observed": "Predicted over observed",
    "ici": "Integrated calibration index",
}


class Assessment(ShownAsSummary):
    """A frozen model's scores in new patients, with their confidence intervals.

    Attributes
    ----------
    table : DataFrame
        A row for each `score` and `time`, with `estimate`, `lower` and `upper`.
    n, n_events : int
        The subjects that were scored, and their events (of the cause, if there is one).
    times : ndarray
        The horizons.
    cause : object
        The cause that was scored, or None.
    """

    def __init__(
        self, sample: Sample, times: ArrayLike, alpha: float, seed: int, progress: bool | None
    ) -> None:
        if sample.split:
            raise ArcsurvError(SPLIT_ROWS)
        self._sample, self._z, self.alpha = sample, critical_value(alpha), alpha
        self.n, self.n_events, self.cause = len(sample), sample.n_events, sample.outcomes.cause
        self.times = sample.grid(read_times(times))
        seed = check_count("seed", seed, 0)
        self._curves: dict[float, pd.DataFrame] = {}
        self._risks: dict[float, Row] = {}
        rows = {}
        with progress_bar(len(self.times), "Assessing", progress) as bar:
            for horizon in sample.horizons(self.times):
                rows[horizon.time] = self._score(horizon, np.random.default_rng(seed))
                bar.update(1)
        self.table = pd.DataFrame(
            [(score, time, *rows[time][score]) for score in _LABELS for time in rows],
            columns=["score", "time", "estimate", "lower", "upper"],
        )

    def summary(self) -> Summary:
        """The scores at each horizon, with the rows that were used and left out."""
        level, tables = f"{100 * (1 - self.alpha):g}%", {}
        heads = {"lower": f"lower {level}", "upper": f"upper {level}"}
        for time, rows in self.table.groupby("time"):
            events, predicted, observed = self._risks[time]
            caption = (
                f"At time {time:g}: {events:g} events, predicted risk {predicted:.3g}, "
                f"observed {observed:.3g}"
            )
            table = rows.set_index(rows["score"].map(_LABELS).rename(None))
            tables[caption] = table[["estimate", *heads]].rename(columns=heads).round(4)
        note = "The model was not refitted. Concordances and slopes use follow-up to each time."
        notes = [note, *self._sample.note_on_clusters()]
        return Summary("Validation in new data", self._sample.facts(), tables, notes=notes)

    def calibration_curve(self, time: float | None = None) -> pd.DataFrame:
        """The smooth curve at one of `times`: `predicted`, `observed`, `lower` and `upper`."""
        time = self._time(time)
        if time not in self._curves:
            raise ArcsurvError(
                f"The horizons that were assessed are {first_few(self._curves)}, not {time:g}."
            )
        return self._curves[time].copy()

    def plot(self, ax: "Axes | None" = None, *, time: float | None = None) -> "Axes":
        """The smooth calibration curve of each horizon, or of one, with its confidence band."""
        times = self.times.tolist() if time is None else [self._time(time)]
        return plot_smooth_calibration({t: self.calibration_curve(t) for t in times}, ax)

    def decision_curve(
        self, time: float | None = None, thresholds: ArrayLike | None = None
    ) -> pd.DataFrame:
        """The net benefit of acting on those whose predicted risk reaches each threshold.

        Parameters
        ----------
        time : float, optional
            The horizon. It may be left out if only one was assessed.
        thresholds : array-like, optional
            By default 0.01 to 0.99, or 0.001 to 0.099 where nearly all risks are under a tenth.

        Returns
        -------
        DataFrame
            By `threshold`, the columns `model`, `treat_all` and `treat_none`.
        """
        return net_benefit(self._sample.horizon(self._time(time)), thresholds)

    def plot_decision_curve(
        self,
        time: float | None = None,
        thresholds: ArrayLike | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw `decision_curve`."""
        return plot_decision_curve(self.decision_curve(time, thresholds), self._time(time), ax)

    def _time(self, time: float | None) -> float:
        if time is None and len(self.times) > 1:
            raise ArcsurvError(f"Give a time, such as one of {first_few(self.times)}.")
        return float(self.times[0]) if time is None else read_time(time, "time")

    def _score(self, horizon: Horizon, rng: np.random.Generator) -> dict[str, Row]:
        sample, time = self._sample, horizon.time
        # Several hazards make a cause's risk, so patients can change places from time to time.
        ranked = sample if self.cause is None else replace(sample, risk=horizon.cumhaz)
        smooth = SmoothCalibration(horizon, sample.cluster)
        self._curves[time] = smooth.curve(self.alpha)
        predicted = horizon.population_mean(horizon.risk).value
        self._risks[time] = (horizon.case.sum(), predicted, horizon.observed.value)
        return {
            "concordance": self._interval(concordance_of(ranked, "harrell", time), 0, 1),
            "uno": self._interval(concordance_of(ranked, "uno", time), 0, 1),
            "auc": self._interval(auc_of(horizon), 0, 1),
            "brier": self._interval(brier_of(horizon), 0, 1),
            "scaled_brier": self._interval(scaled_brier_of(horizon), high=1),
            "calibration_slope": self._interval(slope_of(sample, horizon)),
            "predicted_over_observed": self._log_interval(predicted_over_observed_of(horizon)),
            "ici": (smooth.ici, *smooth.ici_limits(self.alpha, rng)),
        }

    def _interval(self, score: Estimate, low: float = -np.inf, high: float = np.inf) -> Row:
        margin = self._z * score.se(self._sample.cluster)
        lower, upper = np.clip([score.value - margin, score.value + margin], low, high)
        return score.value, lower, upper

    def _log_interval(self, ratio: Estimate) -> Row:
        factor = exponential(self._z * ratio.se(self._sample.cluster) / (ratio.value or np.nan))
        return ratio.value, ratio.value / factor, ratio.value * factor
