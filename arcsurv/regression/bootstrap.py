"""The bootstrap of a regression: how often each term is kept, and percentile limits."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from arcsurv.arrays import Floats
from arcsurv.checks import check_number
from arcsurv.effects.contrasts import estimate
from arcsurv.plotting.forest import plot_forest
from arcsurv.regression.copied import Copied
from arcsurv.regression.summary import MOST_LISTED, headed, note_on_clusters
from arcsurv.tables import Summary
from arcsurv.validation import refit_resamples

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from arcsurv.regression.results import RegressionResults

_NOT_INTERVALS = (
    "The limits are percentiles of the shrunken estimate over the resamples. They are not "
    "confidence intervals, and need not contain the estimate."
)


class Bootstrap:
    """The fits to resamples of the rows, or of the clusters; each chose its own lambda.

    Attributes
    ----------
    lams : ndarray
        Each resample's lambda.
    reps, failed, unconverged : int
        How many resamples were drawn, could not be fitted, and stopped short of an optimum.
    """

    lams = Copied[Floats]()

    def __init__(
        self, fit: RegressionResults[Any], reps: int, seed: int, n_jobs: int, progress: bool | None
    ) -> None:
        fit.refuse_few_clusters(1 if fit.penalty else len(fit.estimates))
        self._fit = fit
        measure = partial(_measure, self._further_measure())
        refits = refit_resamples(fit, measure, reps, seed, n_jobs, progress)
        self._draws, self.lams, self._further = map(np.array, zip(*refits.answers))
        self.reps, self.failed, self.unconverged = reps, refits.failed, refits.unconverged

    def _further_measure(self) -> Callable[[Any], Floats] | None:
        """What else a subclass keeps of each resample's fit, as the rows of `_further`."""
        return None

    @property
    def params(self) -> pd.Series:
        """The coefficients of the fit to the data."""
        return self._fit.params

    @property
    def draws(self) -> pd.DataFrame:
        """The coefficients, a row a resample."""
        return pd.DataFrame(self._draws, columns=self.params.index, copy=True)

    @property
    def selection(self) -> pd.Series:
        """The share of the resamples in which each coefficient is not zero."""
        kept = (np.nan_to_num(self._draws) != 0).mean(axis=0)
        return pd.Series(kept, self.params.index, name="kept")

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Percentile limits of the coefficients, in columns 0 and 1.

        Under a penalty they show how the shrunken estimate varies, and are not confidence
        intervals: `debiased()` gives those.
        """
        limits = pd.DataFrame(dict(enumerate(percentiles(self._draws.T, alpha))), self.params.index)
        heading = "percentiles of the shrunken estimate" if self._fit.penalty else None
        return limits.rename_axis(columns=heading)

    def summary(self, alpha: float = 0.05) -> Summary:
        """The estimates, their limits, and how often each was kept."""
        fit, limits = self._fit, self.conf_int(alpha)
        counts = f"{self.reps} resamples: {self.failed} failed, {self.unconverged} did not converge"
        table, notes = self.params.to_frame(), note_on_clusters(fit)
        if fit.penalty:
            table[[f"{50 * alpha:g}%", f"{100 - 50 * alpha:g}%"]] = limits
            table["kept"] = self.selection
            notes.append(_NOT_INTERVALS)
            if len(table) > MOST_LISTED:
                table = table.nlargest(MOST_LISTED, "kept")
                notes.append(f"The {MOST_LISTED} terms that were kept most often are shown.")
        else:
            table = table.assign(**headed(limits, alpha))
        title = f"Bootstrap of the {fit.name} model"
        return Summary(title, [*fit.facts, counts], [table], (), notes)

    def plot(self, ax: Axes | None = None, *, alpha: float = 0.05) -> Axes:
        """The fit's own forest plot, with percentile limits."""
        fit, level = self._fit, f"{100 * (1 - alpha):g}%"
        names, differences = fit.forest_rows(None, None)
        if fit.penalty and fit.layout.is_additive:  # a resample may keep what the fit dropped
            names, differences = fit.design.names, sparse.eye_array(len(fit.beta), format="csr")
        draws = differences @ self._draws[:, self._draws.shape[1] - len(fit.beta) :].T
        limits = pd.DataFrame(dict(enumerate(percentiles(draws, alpha))))
        heading = f"{fit.ratio.short} ({level} {'of resamples' if fit.penalty else 'CI'})"
        logs = estimate(fit, differences, alpha)["ratio"].set_axis(names)
        return plot_forest(logs, limits, ax, fit.ratio.label, heading)

    def __repr__(self) -> str:
        return self.summary().as_text()


def _measure(
    further: Callable[[Any], Floats] | None, fit: RegressionResults[Any]
) -> tuple[Floats, float, Floats]:
    return fit.params.to_numpy(), fit.lam, np.empty(0) if further is None else further(fit)


def percentiles(draws: Floats, alpha: float) -> list[Floats]:
    """The outer quantiles along the last axis, without its NaNs: np.nanquantile, but not slow."""
    tail = check_number("alpha", alpha, 0, 1, strict=True) / 2
    ordered = np.sort(np.minimum(draws, 1e300), axis=-1)
    last = np.maximum((~np.isnan(ordered)).sum(axis=-1, keepdims=True) - 1, 0)
    limits = []
    for place in (tail * last, (1 - tail) * last):
        low, high = (
            np.take_along_axis(ordered, rounded(place).astype(np.int64), -1)
            for rounded in (np.floor, np.ceil)
        )
        limits.append((low + place % 1 * (high - low))[..., 0])
    return limits
