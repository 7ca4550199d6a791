"""The Kaplan-Meier estimate and its variance, for each stratum of some risk sets."""

from functools import cached_property, partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from arcsurv.arrays import Floats, Ints
from arcsurv.compiled.jit import compiled
from arcsurv.curves.base import Curves, log_interval
from arcsurv.curves.proportional import ProportionalCurves, Steps
from arcsurv.risk.riskset import RiskSets


class ProductLimit:
    """S(t) = prod (1 - dead / at risk), with one value a risk set.

    Variances are Greenwood's, which takes weights as counts. With `cluster`, or weights that are
    not whole numbers, they are the infinitesimal jackknife's, as in R.
    """

    def __init__(self, sets: RiskSets, cluster: Ints | None = None) -> None:
        self.sets, self._cluster = sets, cluster
        self.at_risk = sets.at_risk(sets.weights)
        # Counted, since sums of weights that should cancel may not.
        emptied = sets.at_risk(np.ones(len(sets.weights))) < sets.n_deaths + 0.5
        self.hazard = np.where(emptied, 1, np.minimum(sets.dead_weight / self.at_risk, 1))
        with np.errstate(divide="ignore"):
            self.cumhaz = running_sums(-np.log1p(-self.hazard), sets.stratum)
        self.survival = np.exp(-self.cumhaz)

    @cached_property
    def before(self) -> Floats:
        """S(t-), the estimate just before each set's time."""
        opens_stratum = np.diff(self.sets.stratum, prepend=-1) != 0
        return np.where(opens_stratum, 1, np.roll(self.survival, 1))

    @cached_property
    def units(self) -> Ints | None:
        """What the jackknife leaves out in turn, or None where Greenwood's formula serves."""
        weights = self.sets.weights
        if self._cluster is None and (weights != np.round(weights)).any():
            return np.arange(len(weights))
        return self._cluster

    @cached_property
    def per_survivor(self) -> Floats:
        """1 / (at risk - dead), the change in -log S for each unit of dead; 0 if none survive."""
        return 1 / np.where(self.hazard < 1, self.at_risk - self.sets.dead_weight, np.inf)

    @cached_property
    def se(self) -> Floats:
        """The standard error of log S."""
        if self.units is None:
            return np.sqrt(running_sums(self.hazard * self.per_survivor, self.sets.stratum))
        return np.sqrt(np.maximum(self._jackknife(self.units), 0))

    def steps(self, follow_up: Floats) -> Steps:
        """The estimate as a baseline for curves."""
        return Steps(self.sets.time, self.sets.stratum, np.log(self.cumhaz), follow_up)

    def rmst_se(self, tau: float, n_strata: int) -> Floats:
        """The standard error of the area under each stratum's curve up to `tau`."""
        sets = self.sets
        time = np.minimum(sets.time, tau)
        closes_stratum = np.diff(sets.stratum, append=-1) != 0
        areas = self.survival * (np.where(closes_stratum, tau, np.roll(time, -1)) - time)
        remaining = running_sums(areas[::-1], sets.stratum[::-1])[::-1]
        slopes = remaining * self.per_survivor
        if self.units is None:
            return np.sqrt(np.bincount(sets.stratum, slopes * remaining * self.hazard, n_strata))
        rows = sets.first < sets.last
        cells = self.units[rows] * n_strata + sets.stratum[sets.first[rows]]
        cells, cell = np.unique(cells, return_inverse=True)
        squares = np.bincount(cell, self.influence(slopes)[rows]) ** 2
        return np.sqrt(np.bincount(cells % n_strata, squares, n_strata))

    def influence(self, slopes: Floats) -> Floats:
        """Each row's w sum_k slopes_k (dN_k - at risk_k hazard_k): its weighted martingale."""
        sets = self.sets
        expected = np.append(0, np.cumsum(slopes * self.hazard))
        observed = sets.event * np.append(0, slopes)[sets.last]
        return sets.weights * (observed - expected[sets.last] + expected[sets.first])

    def _jackknife(self, units: Ints) -> Floats:
        """The sum over units of their squared influence on log S, at every set, in n log n.

        With B_k the running sum of hazard / survivors, a row's influence is -w (B_k - B_entry)
        while it is at risk, and constant afterwards. So a unit's is a - b B_k, where a and b
        change only as its rows come and go; then so do the sums of a^2, ab and b^2.
        """
        sets, size = self.sets, len(self.hazard)
        rows = np.flatnonzero(sets.first < sets.last)
        entry, exit_, w = sets.first[rows], sets.last[rows] - 1, sets.weights[rows]
        increments = self.hazard * self.per_survivor
        total = running_sums(increments, sets.stratum)
        at = np.concatenate([entry, exit_])
        dying = sets.event[rows] * self.per_survivor[exit_]
        da = np.concatenate([w * (total - increments)[entry], w * (dying - total[exit_])])
        db = np.concatenate([w, -w])
        unit = np.tile(units[rows], 2)
        order = np.argsort(unit * size + at)
        at, da, db = at[order], da[order], db[order]
        runs = unit[order] * size + sets.stratum[at]
        a, b = running_sums(da, runs), running_sums(db, runs)
        aa, ab, bb = (
            running_sums(np.bincount(at, change, size), sets.stratum)
            for change in (da * (2 * a - da), a * db + b * da - da * db, db * (2 * b - db))
        )
        return aa - 2 * ab * total + bb * total**2


class KaplanMeierCurves(ProportionalCurves):
    """Each row has its group's curve. `se` is that of log S, at each of the `steps`."""

    def __init__(
        self, index: pd.Index, positions: Ints, steps: Steps, groups: Ints, se: Floats
    ) -> None:
        super().__init__(index, positions, steps, groups, np.zeros(len(groups)))
        self._se = se

    @property
    def risk_strata(self) -> None:
        return None  # the groups are what is compared

    def log_risk(self, rows: Ints, time: float) -> Floats:
        return Curves.log_risk(self, rows, time)

    def median_limits(self, alpha: float) -> list[Floats]:
        """The medians of the lower and of the upper confidence limit."""
        steps = self.baseline

        def first_reaching(limit: Floats, cumhaz: float) -> Floats:
            # An upper limit can rise again, so it cannot be searched as if in order.
            times, reached = np.full(len(steps.follow_up), np.nan), limit <= np.exp(-cumhaz)
            np.fmin.at(times, steps.stratum[reached], steps.time[reached])
            return times[self.strata]

        limits = log_interval(np.exp(steps.log_cumhaz), self._se, alpha)
        return [self._median(partial(first_reaching, limit)) for limit in limits]

    def se_at(self, rows: Ints, times: Floats) -> Floats:
        """The standard error of log S, (rows, times)."""
        return np.append(self._se, 0)[self.baseline.locate(self.strata[rows], times[None])]

    def _bounds(self, rows: Ints, times: Floats, alpha: float) -> tuple[Floats, Floats]:
        return log_interval(self.cumhaz_of(rows, times[None]), self.se_at(rows, times), alpha)


def running_sums(values: ArrayLike, runs: Ints) -> Floats:
    """Cumulative sums that start again wherever `runs` changes."""
    sums = np.array(values, np.float64)
    _accumulate(sums, np.ascontiguousarray(runs))
    return sums


@compiled
def _accumulate(sums: Floats, runs: Ints) -> None:
    for i in range(1, len(sums)):
        if runs[i] == runs[i - 1]:
            sums[i] += sums[i - 1]
