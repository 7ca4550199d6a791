"""Survival curves under effects that change over time."""

from collections.abc import Iterator

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.cox.baseline import Baseline
from arcsurv.curves import Curves
from arcsurv.curves.times import reach
from arcsurv.exceptions import ArcsurvError
from arcsurv.frame import Frame
from arcsurv.linalg.chunks import chunks
from arcsurv.numerics import exponential


class TimeVaryingCurves(Curves):
    """H_i(t) is the sum, over the event times up to t, of the baseline's step x exp(x_i' beta(t)).

    `effects` is beta(t) at each step of the baseline, which is that of a row whose `x` is 0.
    """

    def __init__(
        self, frame: Frame, baseline: Baseline, effects: Floats, x: Floats, offset: Floats
    ) -> None:
        super().__init__(frame.source_index, frame.positions, baseline.follow_up[frame.strata])
        self._baseline, self._effects = baseline, effects
        self._x, self._offset, self._strata = x, offset, frame.strata

    def _tables(self, rows: Ints) -> Iterator[tuple[Ints, Floats, Floats]]:
        """A few places among `rows`, their stratum's steps, and their H from 0 and each step on."""
        baseline = self._baseline
        for stratum in np.unique(self._strata[rows]):
            steps = slice(*baseline.steps.bounds[stratum : stratum + 2])
            places, times = np.flatnonzero(self._strata[rows] == stratum), baseline.time[steps]
            for some in chunks(len(places), len(times) + 1):
                own = rows[places[some]]
                logs = self._x[own] @ self._effects[steps].T + self._offset[own, None]
                cumhaz = np.zeros((len(own), len(times) + 1))
                exponential(logs + baseline.log_hazard[steps]).cumsum(axis=1, out=cumhaz[:, 1:])
                yield places[some], times, cumhaz

    def cumhaz_of(self, rows: Ints, times: Floats) -> Floats:
        values = np.empty((len(rows), times.shape[1]))
        for places, steps, cumhaz in self._tables(rows):
            step = steps.searchsorted(reach(times if len(times) == 1 else times[places]), "right")
            values[places] = np.take_along_axis(cumhaz, step, axis=1)
        return values

    def variance_terms(self, rows: Ints, times: Floats) -> tuple[Floats, Floats]:
        raise ArcsurvError(
            "Curves of a model with tt() have no confidence intervals. For these, give each period "
            "its own effect with split_follow_up, and use survival_curves(rows, id=...)."
        )

    def _knots(self, rows: Ints) -> Floats:
        return self._baseline.time[np.isin(self._baseline.stratum, self._strata[rows])]

    def _first_reaching(self, cumhaz: float) -> Floats:
        times = np.empty(len(self._x))
        for places, steps, table in self._tables(self._rows):
            times[places] = np.append(steps, np.nan)[(table[:, 1:] < cumhaz).sum(axis=1)]
        return times

    def _rmst(self, tau: float) -> Floats:
        areas = np.empty(len(self._x))
        for places, steps, cumhaz in self._tables(self._rows):
            areas[places] = np.exp(-cumhaz) @ np.diff(steps.clip(0, tau), prepend=0, append=tau)
        return areas
