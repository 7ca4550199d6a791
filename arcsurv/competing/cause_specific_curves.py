"""Curves of absolute risk from cause-specific Cox models, and their confidence limits."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.competing.risk_variance import RiskVariance
from arcsurv.curves import Curves
from arcsurv.curves.aalen_johansen import as_cumhaz
from arcsurv.curves.absolute_risk import Hazards, relative_risks
from arcsurv.curves.chebyshev import Surrogate
from arcsurv.curves.jackknife import running_sums
from arcsurv.curves.limits import incidence_limits
from arcsurv.frame import Frame
from arcsurv.linalg.chunks import IN_MEMORY, chunks

if TYPE_CHECKING:
    from arcsurv.cox.results import CoxResults

_ERROR = 1e-11  # of a risk that is interpolated between subjects


class AbsoluteRiskCurves(Curves):
    """The risk of one cause, or with every cause `wanted`, the survival that is free of them all.

    Parameters
    ----------
    frame : Frame
        The subjects.
    fits : list of CoxResults
        One for each cause.
    hazards : Hazards
        Their baselines.
    wanted : ndarray of bool
        One entry a cause.
    """

    def __init__(
        self, frame: Frame, fits: Sequence[CoxResults], hazards: Hazards, wanted: Bools
    ) -> None:
        super().__init__(frame.source_index, frame.positions, hazards.steps.follow_up[frame.strata])
        self._fits, self._hazards, self._wanted, self._strata = fits, hazards, wanted, frame.strata
        self._etas = np.column_stack([fit.eta_of(frame) for fit in fits])
        self._frame = frame

    def cumhaz_of(self, rows: Ints, times: Floats) -> Floats:
        if self._wanted.all():
            return self._total_cumhaz(rows, times)
        risk = np.empty((len(rows), times.shape[1]))
        if len(times) == 1:
            for some, steps in self._hazards.by_stratum(self._strata[rows]):
                counts, place = np.unique(
                    self._hazards.counts(steps, times[0]), return_inverse=True
                )
                risk[some] = self._smooth(rows[some], partial(self._risks, steps, counts))[:, place]
        else:
            for some, steps, table in self._tables(rows):
                risk[some] = np.take_along_axis(table, self._hazards.counts(steps, times[some]), 1)
        return as_cumhaz(risk.clip(0))

    def _total_cumhaz(self, rows: Ints, times: Floats) -> Floats:
        steps = self._hazards.steps
        sums = running_sums(self._hazards.jumps, steps.stratum)
        step, ratios = steps.locate(self._strata[rows], times), relative_risks(self._etas[rows])
        parts = (np.append(own, 0)[step] * ratio[:, None] for own, ratio in zip(sums.T, ratios.T))
        return sum(parts, np.zeros(step.shape))

    def _risks(self, steps: slice, counts: Ints, etas: Floats) -> Floats:
        return self._hazards.risks(etas, steps, counts)[:, :, self._wanted].sum(axis=2)

    def _smooth(self, rows: Ints, function: Callable[[Floats], Floats]) -> Floats:
        """A smooth function of the rows' linear predictors. Equal rows get equal answers."""
        etas, same = self._etas[rows], np.zeros(len(rows), np.int64)
        for eta in etas.T:
            same = pd.factorize(same * len(rows) + pd.factorize(eta)[0])[0]
        distinct = np.empty((same.max() + 1, etas.shape[1]))
        distinct[same] = etas
        surrogate = Surrogate(distinct, _ERROR)
        return surrogate.to_rows(function(surrogate.points))[same]

    def _tables(self, rows: Ints) -> Iterator[tuple[Ints, slice, Floats]]:
        """For blocks of `rows`, the risk before their stratum's first step and after each."""
        for some, steps in self._hazards.by_stratum(self._strata[rows]):
            counts = np.arange(steps.stop - steps.start + 1)
            for block in chunks(len(some), len(counts), IN_MEMORY):
                yield some[block], steps, self._risks(steps, counts, self._etas[rows[some[block]]])

    def _knots(self, rows: Ints) -> Floats:
        steps, rises = self._hazards.steps, self._hazards.jumps[:, self._wanted].any(axis=1)
        return steps.time[rises & np.isin(steps.stratum, self._strata[rows])]

    def _first_reaching(self, cumhaz: float) -> Floats:
        times = np.empty(len(self._rows))
        for some, steps, table in self._tables(self._rows):
            earlier = (table[:, 1:] < -np.expm1(-cumhaz)).sum(axis=1)
            times[some] = np.append(self._hazards.steps.time[steps], np.nan)[earlier]
        return times

    def _rmst(self, tau: float) -> Floats:
        lost = np.empty(len(self._rows))
        for some, steps in self._hazards.by_stratum(self._strata):
            remaining = np.maximum(tau - self._hazards.steps.time[steps], 0)
            lost[some] = self._smooth(some, partial(self._time_lost, steps, remaining))[:, 0]
        return tau - lost

    def _time_lost(self, steps: slice, remaining: Floats, etas: Floats) -> Floats:
        lost = self._hazards.risks(etas, steps, np.array([np.count_nonzero(remaining)]), remaining)
        return lost[:, :, self._wanted].sum(axis=2)

    def _given(self, time: float) -> Curves:
        later = copy.copy(self)
        later._hazards = self._hazards.after(time)
        return later

    def _bounds(self, rows: Ints, times: Floats, alpha: float) -> tuple[Floats, Floats]:
        variance = np.empty((len(rows), len(times)))
        of_risk = RiskVariance(self._fits, self._hazards, self._wanted)
        X = self._frame.verified().X
        for some, steps in self._hazards.by_stratum(self._strata[rows]):
            counts, place = np.unique(self._hazards.counts(steps, times), return_inverse=True)
            own = rows[some]
            variance[some] = of_risk(self._etas[own], X[own], steps, counts)[:, place]
        cumhaz = self.cumhaz_of(rows, times[None])
        derivative = np.exp(-cumhaz) * np.where(
            np.isinf(cumhaz), 0, cumhaz
        )  # of the risk, by log H
        se = np.sqrt(np.maximum(variance, 0)) / np.where(derivative > 0, derivative, np.inf)
        lower, upper = incidence_limits(cumhaz, se, alpha)
        return (1 - upper, 1 - lower) if self.cause is None else (lower, upper)
