"""Curves that are powers of a baseline's steps: Cox models and Kaplan-Meier."""

from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arcsurv.arrays import Floats, Ints
from arcsurv.curves.base import Curves
from arcsurv.curves.times import reach
from arcsurv.linalg.chunks import IN_MEMORY, chunks
from arcsurv.numerics import exponential

_DEGREE = 16


class Steps:
    """A cumulative hazard for each stratum, as steps.

    Parameters
    ----------
    time, stratum, log_cumhaz : ndarray
        The steps, in order of stratum and then time, as in `RiskSets`. Logs keep a hazard of any
        size in range.
    follow_up : ndarray
        The last time seen in each stratum, censored or not; see `last_times`.
    """

    def __init__(self, time: Floats, stratum: Ints, log_cumhaz: Floats, follow_up: Floats) -> None:
        self.time, self.stratum = time, stratum
        self.log_cumhaz, self.follow_up = log_cumhaz, follow_up
        self.bounds = np.searchsorted(stratum, np.arange(len(follow_up) + 1))

    def locate(self, strata: Ints, times: Floats) -> Ints:
        """The last step at or before each time, (rows, m), and -1 before a stratum's first.

        `times` is (1, m) for all rows or (rows, 1). To read any values kept by step, append the
        value before the first step and index them with this.
        """
        if len(times) == 1 and len(strata) > len(self.follow_up):
            return self.locate(np.arange(len(self.follow_up)), times)[strata]
        after = np.searchsorted(self._by_time, _keys(strata[:, None], reach(times)), side="right")
        return np.where(after > self.bounds[strata, None], after - 1, -1)

    def log_cumhaz_at(self, strata: Ints, times: Floats) -> Floats:
        """The log cumulative hazard at the places that `locate` takes."""
        if len(times) == 1 and len(strata) > len(self.follow_up):
            return self.log_cumhaz_at(np.arange(len(self.follow_up)), times).take(strata, axis=0)
        return np.append(self.log_cumhaz, -np.inf)[self.locate(strata, times)]

    def first_reaching(self, strata: Ints, levels: Floats) -> Floats:
        """When the log cumulative hazard first reaches each level, or NaN."""
        step = np.searchsorted(_keys(self.stratum, self.log_cumhaz), _keys(strata, levels))
        return np.append(self.time, np.nan)[np.where(step < self.bounds[strata + 1], step, -1)]

    @cached_property
    def _by_time(self) -> NDArray[np.complex128]:
        return _keys(self.stratum, self.time)


def last_times(stop: Floats, strata: Ints, n_strata: int) -> Floats:
    """The end of follow-up in each stratum."""
    last = np.zeros(n_strata)
    np.maximum.at(last, strata, stop)
    return last


def _keys(strata: Ints, values: Floats) -> NDArray[np.complex128]:
    """NumPy orders complex numbers by their real part first, so one search serves all strata."""
    keys = np.empty(np.broadcast_shapes(strata.shape, values.shape), np.complex128)
    keys.real, keys.imag = strata, values
    return keys


class ProportionalCurves(Curves):
    """S_i(t) = exp(-exp(eta_i) H(t)), H being the baseline of row i's stratum, at eta = 0."""

    def __init__(
        self, index: pd.Index, positions: Ints, baseline: Steps, strata: Ints, eta: Floats
    ) -> None:
        super().__init__(index, positions, baseline.follow_up[strata])
        self.baseline, self.strata, self.eta = baseline, strata, eta

    def cumhaz_of(self, rows: Ints, times: Floats) -> Floats:
        logs = self.baseline.log_cumhaz_at(self.strata[rows], times) + self.eta[rows, None]
        return exponential(logs, out=logs)

    @property
    def proportional(self) -> bool:
        return self.risk_strata is not None  # Kaplan-Meier's groups are no strata

    @property
    def risk_strata(self) -> Ints | None:
        return self.strata

    def log_risk(self, rows: Ints, time: float) -> Floats:
        return self.eta[rows]

    def _knots(self, rows: Ints) -> Floats:
        return self.baseline.time[np.isin(self.baseline.stratum, self.strata[rows])]

    def _first_reaching(self, cumhaz: float) -> Floats:
        return self.baseline.first_reaching(self.strata, np.log(cumhaz) - self.eta)

    def _rmst(self, tau: float) -> Floats:
        steps, area = self.baseline, np.empty(len(self.eta))
        order = np.argsort(self.strata, kind="stable")
        present, starts = np.unique(self.strata[order], return_index=True)
        for stratum, rows in zip(present, np.split(order, starts[1:])):
            own = slice(steps.bounds[stratum], steps.bounds[stratum + 1])
            widths = np.diff(np.append(steps.time[own][steps.time[own] < tau], tau), prepend=0)
            levels = steps.log_cumhaz[own][: len(widths) - 1]
            area[rows] = widths[0] + _areas(self.eta[rows], levels, widths[1:])
        return area


def _areas(eta: Floats, log_cumhaz: Floats, widths: Floats) -> Floats:
    """sum_k widths_k exp(-exp(eta + log_cumhaz_k)) for each eta, without rows x steps of work.

    The sum is so smooth in eta that over a range of 1 a polynomial matches it to rounding error.
    """

    def exact(points: Floats) -> Floats:
        logs = (
            points[block, None] + log_cumhaz
            for block in chunks(len(points), len(widths), IN_MEMORY)
        )
        return np.concatenate([np.exp(-exponential(part, out=part)) @ widths for part in logs])

    if len(eta) * len(widths) <= IN_MEMORY // 16:
        return exact(eta)
    area, order = np.empty(len(eta)), np.argsort(eta)
    lows, starts = np.unique(np.floor(eta[order]), return_index=True)
    for low, rows in zip(lows, np.split(order, starts[1:])):
        if len(rows) <= _DEGREE:
            area[rows] = exact(eta[rows])
        else:
            fitted = np.polynomial.Chebyshev.interpolate(exact, _DEGREE, [low, low + 1])
            area[rows] = np.maximum(fitted(eta[rows]), 0)
    return area
