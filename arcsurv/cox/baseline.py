"""The baseline hazard, and the confidence limits of a Cox model's curves."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats, Ints
from arcsurv.checks import check_size
from arcsurv.compiled.jit import compiled
from arcsurv.curves import ProportionalCurves, Steps, log_interval, read_times
from arcsurv.frame import Frame
from arcsurv.numerics import exponential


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

    def table(self, times: Any, log_ratio: float, labels: list[str]) -> pd.DataFrame:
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
    """A Cox model's curves. `limits(rows, times, alpha)` is called only for their intervals."""

    def __init__(
        self, frame: Frame, baseline: Baseline, eta: Floats, limits: Callable[..., Any]
    ) -> None:
        super().__init__(frame.source_index, frame.positions, baseline.steps, frame.strata, eta)
        self.frame, self.limits = frame, limits

    def _bounds(self, rows: Ints, times: Floats, alpha: float) -> tuple[Floats, Floats]:
        return self.limits(self, rows, times, alpha)


def wald_limits(
    cumhaz: Floats,
    step: Ints,
    x: Floats,
    baseline: Baseline,
    uncertainty: Uncertainty,
    covariance: Floats,
    alpha: float,
) -> tuple[Floats, Floats]:
    """Limits from Var H(t | x) = H(t | x)^2 [A(t) / H0(t)^2 + (x - m(t))' V (x - m(t))].

    `cumhaz` and `step` (from `Steps.locate`) have a row for each centred `x`, a column a time.
    """
    log_variance = baseline.log_sums(uncertainty.log_hazard_variance)
    used, step = np.unique(step, return_inverse=True)
    step = step.reshape(cumhaz.shape)
    # Step -1 reads the last step's values, which then multiply a cumulative hazard of zero.
    mean = baseline.running_means(uncertainty.means)[used]
    own = np.exp(log_variance - 2 * baseline.steps.log_cumhaz)[used]
    spread = x @ covariance
    variance = (own + _dots(mean @ covariance, mean))[step] + _dots(spread, x)[:, None]
    for column in range(cumhaz.shape[1]):
        variance[:, column] -= 2 * _dots(spread, mean[step[:, column]])
    finite = np.where(np.isfinite(cumhaz), cumhaz, 0)
    with np.errstate(over="ignore", invalid="ignore"):
        return log_interval(cumhaz, finite * np.sqrt(np.maximum(variance, 0)), alpha)


def _dots(a: Floats, b: Floats) -> Floats:
    return np.einsum("ij,ij->i", a, b)
