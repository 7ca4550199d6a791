"""The bootstrap of an accelerated failure time fit, with percentile limits of its curves."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from arcsurv.aft.curves import AFTCurves
from arcsurv.arrays import Floats, Ints
from arcsurv.checks import check_size
from arcsurv.linalg.chunks import IN_MEMORY, chunks
from arcsurv.regression.bootstrap import Bootstrap, percentiles

if TYPE_CHECKING:
    from arcsurv.aft.results import AFTResults


class AFTBootstrap(Bootstrap):
    """The fits to resamples of the rows, or of the clusters; each chose its own lambda."""

    _fit: AFTResults

    def _further_measure(self) -> Callable[[Any], Floats]:
        return attrgetter("scales")

    def survival_curves(self, newdata: Any = None) -> AFTCurves:
        """The fit's own curves, whose `conf_int` and `plot(ci=True)` use the resamples."""
        frame, draws = self._fit.frame_of(newdata), np.nan_to_num(self._draws)
        check_size("A table of resampled curves", len(frame), len(draws), "Ask for fewer rows.")
        locations = frame.verified().X @ draws[:, 1:].T + draws[:, 0] + frame.offset[:, None]
        curves = self._fit.curves_of(frame)
        curves.limits_of_z = partial(_limits_of_z, locations, self._further.T, frame.strata)
        return curves


def _limits_of_z(
    locations: Floats, scales: Floats, strata: Ints, rows: Ints, times: Floats, alpha: float
) -> tuple[Floats, Floats]:
    check_size("A table of resampled curves", len(times), scales.shape[1], "Ask for fewer times.")
    limits = np.empty((2, len(rows), len(times)))
    for block in chunks(len(rows), len(times) * scales.shape[1], IN_MEMORY):
        own = rows[block]
        z = (np.log(times)[:, None] - locations[own, None]) / scales[strata[own], None]
        limits[:, block] = percentiles(z, alpha)
    return limits[0], limits[1]
