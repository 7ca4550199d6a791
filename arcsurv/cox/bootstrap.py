"""The bootstrap of a Cox fit, which also gives percentile limits of its curves."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.checks import check_size
from arcsurv.cox.baseline import Baseline
from arcsurv.curves import Curves, ProportionalCurves
from arcsurv.frame import Frame
from arcsurv.linalg.chunks import IN_MEMORY, chunks
from arcsurv.numerics import exponential
from arcsurv.regression import bootstrap

if TYPE_CHECKING:
    from arcsurv.cox.results import CoxResults


class Bootstrap(bootstrap.Bootstrap):
    """The fits to resamples of the rows, or of the clusters; each chose its own lambda.

    Attributes
    ----------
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

    _fit: CoxResults

    def _further_measure(self) -> Callable[[Any], Floats]:
        return partial(_log_cumhaz, self._fit.baseline, self._fit.center, self._fit.mean_offset)

    def survival_curves(self, newdata: Any = None) -> Curves:
        """The fit's own curves, whose `conf_int` and `plot(ci=True)` use the resamples."""
        return _ResampledCurves(self, self._fit.frame_of(newdata))


class _ResampledCurves(ProportionalCurves):
    def __init__(self, resamples: Bootstrap, frame: Frame) -> None:
        steps, eta = resamples._fit.baseline.steps, resamples._fit.eta_of(frame)
        super().__init__(frame.source_index, frame.positions, steps, frame.strata, eta)
        self._resamples, self._frame = resamples, frame

    def _bounds(self, rows: Ints, times: Floats, alpha: float) -> tuple[Floats, Floats]:
        resamples, frame = self._resamples, self._frame.verified()
        fit, reps = resamples._fit, len(resamples.lams)
        betas, log_cumhaz = np.nan_to_num(resamples._draws).T, resamples._further.T
        used = np.flatnonzero(betas.any(axis=1))
        betas = betas[used]
        check_size("A table of resampled curves", len(times), reps, "Ask for fewer times.")
        limits = np.empty((2, len(rows), len(times)))
        for block in chunks(len(rows), len(times) * reps, IN_MEMORY):
            own = rows[block]
            shift = frame.offset[own] - fit.mean_offset
            eta = frame.X[own][:, used] @ betas - fit.center[used] @ betas + shift[:, None]
            step = fit.baseline.steps.locate(frame.strata[own], times[None])
            cumhaz = exponential(log_cumhaz[step] + eta[:, None])
            upper, lower = bootstrap.percentiles(cumhaz, alpha)
            limits[:, block] = np.exp(-lower), np.exp(-upper)
        return limits[0], limits[1]


def _log_cumhaz(grid: Baseline, center: Floats, mean_offset: float, fit: CoxResults) -> Floats:
    """A resample's cumulative hazard at the data's mean row and event times."""
    log_cumhaz = fit.baseline.steps.log_cumhaz_at(grid.stratum, grid.time[:, None])[:, 0]
    log_cumhaz += (center - fit.center) @ fit.beta + mean_offset - fit.mean_offset
    log_cumhaz[~np.isin(grid.stratum, fit.model.frame.strata)] = np.nan
    return np.append(log_cumhaz, -np.inf)
