"""The bootstrap of a Cox fit: how often each term is kept, and percentile intervals."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats, Ints
from arcsurv.checks import check_number, check_size
from arcsurv.cox.baseline import Baseline, CoxCurves
from arcsurv.cox.summary import MOST_LISTED, headed
from arcsurv.curves.base import blocks
from arcsurv.numerics import exponential
from arcsurv.plotting.forest import plot_forest
from arcsurv.tables import Summary
from arcsurv.validation import refit_resamples

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from arcsurv.cox.results import CoxResults


class Bootstrap:
    """The fits to resamples of the rows, or of the clusters; each chose its own lambda.

    Attributes
    ----------
    selection : Series
        The share of the resamples in which each coefficient is not zero.
    draws : DataFrame
        The coefficients, a row a resample.
    lams : ndarray
        Each resample's lambda.
    reps, failed, unconverged : int
        How many resamples were drawn, could not be fitted, and stopped short of an optimum.

    Examples
    --------
    >>> from arcsurv import RegCoxModel, datasets
    >>> lung = datasets.load_lung()
    >>> model = RegCoxModel.from_formula("Surv(time, status) ~ age + sex", lung)
    >>> boot = model.fit("lasso", lam=0.05).bootstrap(reps=20)
    >>> bool(boot.selection["sex"] > 0.8)
    True
    >>> lower, upper = boot.survival_curves(lung.head(3)).conf_int([365])
    """

    def __init__(
        self, fit: "CoxResults", reps: int, seed: int, n_jobs: int, progress: bool | None
    ) -> None:
        measure = partial(_measure, fit.baseline, fit.center, fit.mean_offset)
        refits = refit_resamples(fit, measure, reps, seed, n_jobs, progress)
        draws, self.lams, self._log_cumhaz = map(np.array, zip(*refits.answers))
        self._fit, self._betas = fit, np.nan_to_num(draws)
        self.reps, self.failed, self.unconverged = reps, refits.failed, refits.unconverged
        self.params, self.draws = fit.params, pd.DataFrame(draws, columns=fit.design.names)
        self.selection = pd.Series((self._betas != 0).mean(axis=0), fit.design.names, name="kept")

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Percentile limits of the coefficients, in columns 0 and 1.

        Under a penalty they show how the shrunken estimate varies; for the true coefficient, use
        `debiased()`.
        """
        limits = _percentiles(self.draws.to_numpy().T, alpha)
        return pd.DataFrame(dict(enumerate(limits)), self.params.index)

    def survival_curves(self, newdata: Any = None) -> CoxCurves:
        """The fit's own curves, whose `conf_int` and `plot(ci=True)` use the resamples."""
        fit, frame = self._fit, self._fit.frame_of(newdata)
        return CoxCurves(frame, fit.baseline, fit.eta_of(frame), self._limits)

    def summary(self, alpha: float = 0.05) -> Summary:
        """The estimates, their limits, and how often each was kept."""
        table = pd.DataFrame({"coef": self.params} | headed(self.conf_int(alpha), alpha))
        counts = f"{self.reps} resamples: {self.failed} failed, {self.unconverged} did not converge"
        notes = []
        if self._fit.penalty:
            table = table.assign(kept=self.selection)
            notes.append("The limits are those of the shrunken estimate, not of the true effect.")
            if len(table) > MOST_LISTED:
                table = table.nlargest(MOST_LISTED, "kept")
                notes.append(f"The {MOST_LISTED} terms that were kept most often are shown.")
        return Summary("Bootstrap of a Cox model", [*self._fit.facts, counts], [table], (), notes)

    def plot(self, ax: "Axes | None" = None, *, alpha: float = 0.05) -> "Axes":
        """A forest plot of the hazard ratios, with their percentile limits."""
        return plot_forest(self.params, self.conf_int(alpha), alpha, ax)

    def __repr__(self) -> str:
        return self.summary().as_text()

    def _limits(
        self, curves: CoxCurves, rows: Ints, times: Floats, alpha: float
    ) -> tuple[Floats, Floats]:
        fit, frame = self._fit, curves.frame
        used = np.flatnonzero(self._betas.any(axis=0))
        betas, log_cumhaz = self._betas[:, used].T, self._log_cumhaz.T
        check_size(
            "A table of resampled curves", len(times), len(self.lams), "Ask for fewer times."
        )
        limits = np.empty((2, len(rows), len(times)))
        for block in blocks(len(rows), len(times) * len(self.lams)):
            own = rows[block]
            shift = frame.offset[own] - fit.mean_offset
            eta = frame.X[own][:, used] @ betas - fit.center[used] @ betas + shift[:, None]
            step = fit.baseline.steps.locate(frame.strata[own], times[None])
            upper, lower = _percentiles(exponential(log_cumhaz[step] + eta[:, None]), alpha)
            limits[:, block] = np.exp(-lower), np.exp(-upper)
        return limits[0], limits[1]


def _measure(
    grid: Baseline, center: Floats, mean_offset: float, fit: "CoxResults"
) -> tuple[Floats, float, Floats]:
    """A resample's coefficients, its lambda, and its hazard at the data's mean row and steps."""
    log_cumhaz = fit.baseline.steps.log_cumhaz_at(grid.stratum, grid.time[:, None])[:, 0]
    log_cumhaz += (center - fit.center) @ fit.beta + mean_offset - fit.mean_offset
    log_cumhaz[~np.isin(grid.stratum, fit.model.frame.strata)] = np.nan
    return fit.params.to_numpy(), fit.lam, np.append(log_cumhaz, -np.inf)


def _percentiles(draws: Floats, alpha: float) -> list[Floats]:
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
