"""The Kaplan-Meier estimate and its variance, for each stratum of some risk sets."""

import copy
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arcsurv.arrays import Floats, Ints
from arcsurv.curves.base import Curves
from arcsurv.curves.jackknife import Term, running_sums, squared_influence
from arcsurv.curves.limits import survival_limits
from arcsurv.curves.proportional import ProportionalCurves, Steps
from arcsurv.curves.times import reach
from arcsurv.exceptions import ArcsurvError
from arcsurv.risk.riskset import RiskSets


class Martingale(NamedTuple):
    """One term of a row's influence on an estimate at time t.

    It is factor(t) x (the row's `jump`, once it has left, minus the sum of `drift` over the risk
    sets up to t in which it was at risk).
    """

    jump: Floats  # by row
    drift: Floats  # by set
    factor: Floats | float = 1.0  # by set


class ProductLimit:
    """S(t) = prod (1 - dead / at risk), with one value a risk set.

    Variances are Greenwood's, which takes weights as counts. With `cluster`, or weights that are
    not whole numbers, they are the infinitesimal jackknife's, as in R. One cluster cannot show how
    clusters vary, so a stratum that has no more has NaN.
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
    def single_cluster(self) -> Ints:
        """The strata whose rows at risk all lie in one cluster."""
        if self._cluster is None:
            return np.empty(0, np.int64)
        sets = self.sets
        rows = sets.first < sets.last
        clusters = pd.Series(self._cluster[rows]).groupby(sets.stratum[sets.first[rows]]).nunique()
        return np.asarray(clusters.index[clusters == 1], np.int64)

    @cached_property
    def per_survivor(self) -> Floats:
        """1 / (at risk - dead), the change in -log S for each unit of dead; 0 if none survive."""
        return 1 / np.where(self.hazard < 1, self.at_risk - self.sets.dead_weight, np.inf)

    @cached_property
    def se(self) -> Floats:
        """The standard error of log S."""
        if self.units is None:
            return np.sqrt(running_sums(self.hazard * self.per_survivor, self.sets.stratum))
        return self.jackknife_se([self.martingale(self.per_survivor)])

    @cached_property
    def nelson_aalen_se(self) -> Floats:
        """The standard error of the running sum of `hazard`."""
        if self.units is None:
            return np.sqrt(running_sums(self.hazard / self.at_risk, self.sets.stratum))
        return self.jackknife_se([self.martingale(1 / self.at_risk)])

    def steps(self, follow_up: Floats) -> Steps:
        """The estimate as a baseline for curves."""
        return Steps(self.sets.time, self.sets.stratum, np.log(self.cumhaz), follow_up)

    def area_after(self, tau: float) -> Floats:
        """The area under the curve from each set's time to `tau`."""
        sets = self.sets
        time = np.minimum(sets.time, tau)
        closes_stratum = np.diff(sets.stratum, append=-1) != 0
        areas = self.survival * (np.where(closes_stratum, tau, np.roll(time, -1)) - time)
        return running_sums(areas[::-1], sets.stratum[::-1])[::-1]

    def rmst_se(self, tau: float, n_strata: int) -> Floats:
        """The standard error of the area under each stratum's curve up to `tau`."""
        sets, remaining = self.sets, self.area_after(tau)
        derivatives = remaining * self.per_survivor
        if self.units is None:
            return np.sqrt(
                np.bincount(sets.stratum, derivatives * remaining * self.hazard, n_strata)
            )
        rows = sets.first < sets.last
        cells = self.units[rows] * n_strata + sets.stratum[sets.first[rows]]
        cells, cell = np.unique(cells, return_inverse=True)
        squares = np.bincount(cell, self.influence(derivatives)[rows]) ** 2
        se = np.sqrt(np.bincount(cells % n_strata, squares, n_strata))
        se[self.single_cluster] = np.nan
        return se

    def martingale(self, derivatives: Floats) -> Martingale:
        """Each row's sum_k derivatives_k (dN_k - at risk_k hazard_k)."""
        sets = self.sets
        return Martingale(
            sets.event * np.append(0, derivatives)[sets.last], derivatives * self.hazard
        )

    def influence(self, derivatives: Floats) -> Floats:
        """Each row's `martingale` at the end of follow-up, times its weight."""
        return self.influence_of(self.martingale(derivatives))

    def influence_of(self, term: Martingale) -> Floats:
        """Each row's jump less all of its drift, times its weight."""
        sets, expected = self.sets, np.append(0, np.cumsum(term.drift))
        return sets.weights * (term.jump - expected[sets.last] + expected[sets.first])

    def jackknife_se(self, martingales: Sequence[Martingale]) -> Floats:
        """The standard error, at every set, of an estimate whose influence is their sum.

        With B_k the running sum of a drift, a row gives -w (B_k - B_entry) while it is at risk,
        and a constant afterwards.
        """
        sets = self.sets
        rows = np.flatnonzero(sets.first < sets.last)
        entry, exit_, w = sets.first[rows], sets.last[rows] - 1, sets.weights[rows]
        terms, drifted = [], np.zeros(len(sets))
        for jump, drift, factor in martingales:
            total = running_sums(drift, sets.stratum)
            changes = _in_turn(w * (total - drift)[entry], w * (jump[rows] - total[exit_]))
            terms.append(Term(changes, factor))
            drifted += factor * total
        terms.append(Term(_in_turn(-w, w), drifted))
        units = rows if self.units is None else self.units[rows]
        steps = _in_turn(entry, exit_)
        se = np.sqrt(squared_influence(units.repeat(2), steps, terms, sets.stratum))
        return np.where(np.isin(sets.stratum, self.single_cluster), np.nan, se)

    def after(self, time: float) -> "ProductLimit":
        """The estimate from the events after `time` alone."""
        sets = self.sets
        early = sets.event & (np.append(0, sets.time)[sets.last] <= reach(np.array(time)))
        return ProductLimit(sets.only(~early), self.units)


def _in_turn(on_entry: NDArray[Any], on_exit: NDArray[Any]) -> NDArray[Any]:
    return np.column_stack([on_entry, on_exit]).ravel()


class GroupCurves(ProportionalCurves):
    """Each row has its group's curve.

    `se` has an entry for each of the `steps`, or is None where it is not known. `after` gives
    the steps and their `se` from the events after some time.
    """

    def __init__(
        self,
        index: pd.Index,
        positions: Ints,
        steps: Steps,
        groups: Ints,
        se: Floats | None,
        conf_type: str = "log",
        after: Callable[[float], tuple[Steps, Floats | None]] | None = None,
    ) -> None:
        super().__init__(index, positions, steps, groups, np.zeros(len(groups)))
        self._known_se, self._conf_type, self._after = se, conf_type, after

    @property
    def risk_strata(self) -> None:
        return None  # the groups are what is compared

    def se_at(self, rows: Ints, times: Floats) -> Floats:
        """The standard errors, (rows, times)."""
        return np.append(self._se, 0)[self.baseline.locate(self.strata[rows], times[None])]

    @property
    def _se(self) -> Floats:
        if self._known_se is None:
            raise ArcsurvError(
                "These intervals need the training rows, which a saved model does not hold."
            )
        return self._known_se

    def _given(self, time: float) -> Curves:
        if (after := self._after) is None:
            return super()._given(time)
        ended = np.isinf(self.cumhaz_of(self._rows, np.array([[time]]))[:, 0])
        rows, later = ~(ended & (self.follow_up <= time)), copy.copy(self)
        later.positions, later.follow_up = self.positions[rows], self.follow_up[rows]
        later.strata, later.eta = self.strata[rows], self.eta[rows]
        later.baseline, later._known_se = after(time)
        later._after = partial(_after_both, after, time)
        return later


def _after_both(after: Callable[[float], Any], one: float, other: float) -> Any:
    return after(max(one, other))


class KaplanMeierCurves(GroupCurves):
    """Survival by group. `se` is that of log S."""

    def median_limits(self, alpha: float) -> list[Floats]:
        """The medians of the lower and of the upper confidence limit."""
        steps = self.baseline

        def first_reaching(limit: Floats, cumhaz: float) -> Floats:
            # An upper limit can rise again, so it cannot be searched as if in order.
            times, reached = np.full(len(steps.follow_up), np.nan), limit <= np.exp(-cumhaz)
            np.fmin.at(times, steps.stratum[reached], steps.time[reached])
            return times[self.strata]

        limits = survival_limits(np.exp(steps.log_cumhaz), self._se, alpha, self._conf_type)
        return [self._median(partial(first_reaching, limit)) for limit in limits]

    def _bounds(self, rows: Ints, times: Floats, alpha: float) -> tuple[Floats, Floats]:
        cumhaz, se = self.cumhaz_of(rows, times[None]), self.se_at(rows, times)
        return survival_limits(cumhaz, se, alpha, self._conf_type)
