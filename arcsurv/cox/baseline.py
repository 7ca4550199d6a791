"""The baseline hazard, and the variance of a Cox model's curves."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from arcsurv.arrays import Floats, Ints
from arcsurv.checks import check_size
from arcsurv.compiled.jit import compiled
from arcsurv.curves import ProportionalCurves, Steps, read_times
from arcsurv.frame import Frame
from arcsurv.linalg.square import eigh, matmul
from arcsurv.numerics import exponential

_CERTAIN = 1e100  # a cumulative hazard that has no limits worth computing


@compiled
def _accumulate(stratum: Ints, log_total: Floats, mean: Floats) -> None:
    """Within each stratum, turn log weights into their running sum, and values into their mean."""
    for k in range(1, len(stratum)):
        if stratum[k] == stratum[k - 1]:
            before, now = log_total[k - 1], log_total[k]
            log_total[k] = max(before, now) + np.log1p(np.exp(-abs(before - now)))
            share = np.exp(now - log_total[k]) if mean.shape[1] else 0.0
            for j in range(mean.shape[1]):
                mean[k, j] = mean[k - 1, j] + share * (mean[k, j] - mean[k - 1, j])


@dataclass(frozen=True, eq=False)
class Baseline:
    """The hazard of the mean row at each event time, in order of stratum and then time."""

    time: Floats
    stratum: Ints
    log_hazard: Floats  # logs keep a hazard of any size in range
    follow_up: Floats  # the last time seen in each stratum

    @cached_property
    def steps(self) -> Steps:
        """The cumulative hazard."""
        return Steps(self.time, self.stratum, self.log_sums(self.log_hazard), self.follow_up)

    def log_sums(self, logs: Floats) -> Floats:
        """The logs of running sums within strata, from the logs of the terms."""
        sums = np.array(logs)
        _accumulate(np.array(self.stratum), sums, np.empty((len(logs), 0)))
        return sums

    def running_means(self, values: Floats) -> Floats:
        """The mean of `values` (a row an event time) so far, weighted by the hazard."""
        means = np.array(values, order="C")
        _accumulate(np.array(self.stratum), np.array(self.log_hazard), means)
        return means

    def table(self, times: ArrayLike | None, log_ratio: float, labels: list[str]) -> pd.DataFrame:
        """The hazard of a row whose linear predictor exceeds the mean row's by `log_ratio`."""
        if times is None:
            time, stratum = self.time, self.stratum
            log_hazard, log_cumhaz = self.log_hazard, self.steps.log_cumhaz
        else:
            grid, strata = read_times(times), np.arange(len(self.follow_up))
            check_size("A baseline hazard", len(strata), 5 * len(grid), "Ask for fewer times.")
            time, stratum = np.tile(grid, len(strata)), np.repeat(strata, len(grid))
            step = self.steps.locate(strata, grid[None]).ravel()
            jumps = np.isclose(np.append(self.time, np.nan)[step], time, rtol=1e-13, atol=0)
            log_hazard = np.where(jumps, np.append(self.log_hazard, 0)[step], -np.inf)
            log_cumhaz = np.append(self.steps.log_cumhaz, -np.inf)[step]
        hazard, cumhaz = exponential(log_hazard + log_ratio), exponential(log_cumhaz + log_ratio)
        columns = {"time": time, "hazard": hazard, "cumhaz": cumhaz, "survival": np.exp(-cumhaz)}
        if labels:
            columns["stratum"] = np.array(labels, dtype=object)[stratum]
        return pd.DataFrame(columns)


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """What the limits of curves need beside the baseline and the coefficients' covariance."""

    log_hazard_variance: Floats  # of each increment, with the coefficients held fixed
    means: Floats  # of the centred columns over each risk set


class CoxCurves(ProportionalCurves):
    """A Cox model's curves.

    `inference(frame)` is called only for their intervals. It gives the baseline's uncertainty,
    the coefficients' covariance, and the frame's centred columns.
    """

    def __init__(
        self,
        frame: Frame,
        baseline: Baseline,
        eta: Floats,
        inference: Callable[[Frame], tuple[Uncertainty, Floats, Floats]],
    ) -> None:
        super().__init__(frame.source_index, frame.positions, baseline.steps, frame.strata, eta)
        self._frame, self._hazard, self._inference = frame, baseline, inference

    def variance_terms(self, rows: Ints, times: Floats) -> tuple[Floats, Floats]:
        """From Var H(t | x) = H(t | x)^2 [A(t) / H0(t)^2 + (x - m(t))' V (x - m(t))]."""
        own, means, x = self._whitened
        cumhaz = self.cumhaz_of(rows, times)
        cumhaz[cumhaz > _CERTAIN] = np.nan
        # Step -1 reads the last step's values, which then multiply a cumulative hazard of zero.
        step = self.baseline.locate(self.strata[rows], times)
        gradient = np.empty((*cumhaz.shape, x.shape[1]))
        _fill_gradient(x[rows], means, step, cumhaz, gradient)
        return cumhaz**2 * own[step], gradient

    @cached_property
    def _whitened(self) -> tuple[Floats, Floats, Floats]:
        """A / H0^2 by step; and m by step and x by row, each times a square root of V."""
        (uncertainty, covariance, x), hazard = self._inference(self._frame), self._hazard
        # Columns may be of any scale, so the root is that of the correlations.
        scale = np.sqrt(np.maximum(np.diag(covariance), np.finfo(np.float64).tiny))
        values, vectors = eigh(np.nan_to_num(covariance / scale / scale[:, None]))
        root = scale[:, None] * vectors * np.sqrt(np.maximum(values, 0))
        log_variance = hazard.log_sums(uncertainty.log_hazard_variance)
        own = np.exp(log_variance - 2 * hazard.steps.log_cumhaz)
        return own, matmul(hazard.running_means(uncertainty.means), root), matmul(x, root)


@compiled
def _fill_gradient(x: Floats, means: Floats, step: Ints, cumhaz: Floats, gradient: Floats) -> None:
    """H(t | x) (x - m(t)), by row and time. NumPy would pass over it three times."""
    for i in range(len(x)):
        for t in range(cumhaz.shape[1]):
            for j in range(x.shape[1]):
                gradient[i, t, j] = (x[i, j] - means[step[i, t], j]) * cumhaz[i, t]
