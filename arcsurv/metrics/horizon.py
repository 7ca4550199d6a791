"""Outcomes at a horizon, weighted for censoring and late entry, and the influence of each row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints, read_only
from arcsurv.compiled.jit import compiled
from arcsurv.compiled.simd import exp
from arcsurv.curves.product_limit import ProductLimit
from arcsurv.curves.times import reach
from arcsurv.exceptions import ArcsurvError
from arcsurv.metrics.estimate import Estimate, weighted_mean
from arcsurv.numerics import ROUNDING
from arcsurv.risk.riskset import RiskSets
from arcsurv.surv import Surv


@dataclass(frozen=True, eq=False)
class Outcomes:
    """The rows' follow-up. An event of any cause ends it; a `case` is one of the scored cause."""

    y: Surv
    case: Bools
    weights: Floats
    cause: object = None
    copies: Ints | None = None  # as in `Frame`

    def take(self, rows: Bools | Ints) -> "Outcomes":
        """Those of some rows."""
        copies = None if self.copies is None else self.copies[rows]
        return Outcomes(self.y[rows], self.case[rows], self.weights[rows], self.cause, copies)

    @cached_property
    def origin(self) -> float:
        """When the first row enters, and so the rows' own curve starts."""
        return 0.0 if self.y.start is None else float(self.y.start.min())

    @cached_property
    def delayed(self) -> bool:
        """Whether any row enters after another has left."""
        return self.y.start is not None and bool(self.y.start.max() >= self.y.stop.min())

    @cached_property
    def risk_sets(self) -> RiskSets:
        """Those of the events of any cause, among all the rows together."""
        return RiskSets(self.y, None, self.weights, copies=self.copies)

    @cached_property
    def pooled(self) -> ProductLimit:
        """The Kaplan-Meier estimate of all the rows together."""
        return ProductLimit(self.risk_sets)

    @cached_property
    def latest_weighable(self) -> float:
        """Where Kaplan-Meier's curve drops to 0 before other rows enter, if it does."""
        if not self.delayed:
            return np.inf
        emptied = self.pooled.sets.time[self.pooled.survival == 0]
        return float(emptied[emptied < self.y.stop.max()].min(initial=np.inf))

    @cached_property
    def drops(self) -> Floats:
        """Each event's share of the drop in Kaplan-Meier's curve."""
        pooled = self.pooled
        shares = np.append(0, pooled.before / pooled.at_risk)
        return self.weights * self.y.event * shares[pooled.sets.last]

    @cached_property
    def end(self) -> float:
        """The last time."""
        return float(self.y.stop.max())

    @cached_property
    def _censored_at(self) -> Floats:
        return np.where(self.y.event, -np.inf, reach(self.y.stop))

    def followed(self, time: float) -> Bools:
        """The rows that are under observation at `time` and have had no event by then."""
        y, end = self.y, self.end
        time = end if end < time <= end * (1 + ROUNDING) else time
        followed = (y.stop > reach(np.array(time))) | (self._censored_at >= time)
        return followed if y.start is None else followed & (reach(y.start) < time)


@dataclass(frozen=True, eq=False)
class Horizon:
    """The rows at one time, with `cumhaz` = -log(1 - predicted risk by then).

    An event by then weighs its share of Kaplan-Meier's drop, and the survivors share what is left,
    so the weights sum to 1. Without delayed entry these are the inverse probability of censoring
    weights, 1 / (n G(t-)); with it, they allow for late entry too.
    """

    outcomes: Outcomes
    time: float
    cumhaz: Floats

    @cached_property
    def risk(self) -> Floats:
        """Each row's predicted risk."""
        return -np.expm1(-self.cumhaz)

    @cached_property
    def case(self) -> Bools:
        """The rows with the scored event by this time. Other rows of some weight are controls."""
        return self.outcomes.case & self._ended

    @cached_property
    def weights(self) -> Floats:
        """Each row's weight; 0 if it was censored before this time, or has not entered."""
        return self.outcomes.drops * self._ended + self._left * self._survivors

    @property
    def population(self) -> Floats:
        """The weights under which the rows stand for those who set out at the origin.

        Rows that enter late have been selected by surviving, until they are weighted as here.
        """
        return self.weights if self.outcomes.delayed else self.outcomes.weights

    @property
    def observed(self) -> Estimate:
        """The observed risk: one minus Kaplan-Meier's estimate, or Aalen-Johansen's."""
        return self.mean(self.case.astype(np.float64))

    @property
    def brier(self) -> float:
        """``mean((case - risk)^2)``, in one pass over the rows, since each resample needs many."""
        outcomes, left, followed = self.outcomes, self._left, self._followed
        rows = self.cumhaz, outcomes.case, outcomes.drops, self._ended, outcomes.weights, followed
        return float(_mean_squared_error(*map(read_only, rows), left))

    def mean(self, values: Floats) -> Estimate:
        """The mean of values that depend on the outcome at this time."""
        terms = self.weights * values
        return Estimate(float(terms.sum()), lambda: self.influence(terms))

    def population_mean(self, values: Floats) -> Estimate:
        """The mean of values that depend on the predictions alone."""
        delayed = self.outcomes.delayed
        return self.mean(values) if delayed else weighted_mean(values, self.outcomes.weights)

    def influence(self, terms: Floats) -> Floats:
        """Each row's influence on the sum of `terms`, each a row's weight times a fixed value.

        A row acts through its own term, through the numbers at risk that divide the weights of
        events, and through Kaplan-Meier's curve, which multiplies every later weight.
        """
        pooled, sets = self.outcomes.pooled, self.outcomes.pooled.sets
        by_set = np.bincount(sets.last, terms * self._ended, len(sets) + 1)[1:]
        surviving = terms @ ~self._ended
        diluted = np.append(0, np.cumsum(by_set / pooled.at_risk))
        later = (terms.sum() - np.cumsum(by_set)) * (np.arange(len(sets)) < self._passed)
        return (
            terms
            - surviving * self._survivors
            - sets.weights * (diluted[sets.last] - diluted[sets.first])
            - pooled.influence(later * pooled.per_survivor)
        )

    @cached_property
    def _passed(self) -> int:
        """How many event times have come."""
        if self.time > (latest := self.outcomes.latest_weighable) * (1 + ROUNDING):
            raise ArcsurvError(
                f"The latest horizon that can be scored is {latest:.10g}, when every row then at "
                "risk has an event, so that later entrants cannot be weighted. Leave out the rows "
                "that end by then."
            )
        times = self.outcomes.pooled.sets.time
        return int(np.searchsorted(times, reach(np.array(self.time)), side="right"))

    @cached_property
    def _ended(self) -> Bools:
        return self.outcomes.y.event & (self.outcomes.pooled.sets.last <= self._passed)

    @property
    def _left(self) -> float:
        return float(self.outcomes.pooled.survival[self._passed - 1]) if self._passed else 1.0

    @cached_property
    def _survivors(self) -> Floats:
        """Each survivor's share of them all."""
        survivors = self.outcomes.weights * self._followed
        return survivors / (survivors.sum() or 1)

    @property
    def _followed(self) -> Bools:
        followed = self.outcomes.followed(self.time)
        if self._left > 0 and not followed.any():
            raise ArcsurvError(
                f"Cannot score at time {self.time:.10g}, when no row is under observation. Choose "
                f"a horizon within the rows' follow-up, after {self.outcomes.origin:.10g} and up "
                f"to {self.outcomes.end:.10g}."
            )
        return followed


@compiled
def _mean_squared_error(
    cumhaz: Floats,
    case: Bools,
    drops: Floats,
    ended: Bools,
    weights: Floats,
    followed: Bools,
    left: float,
) -> float:
    of_ended = of_survivors = survivors = 0.0
    for i in range(len(cumhaz)):
        risk, surviving = 1 - exp(-cumhaz[i]), weights[i] * followed[i]
        of_ended += drops[i] * ended[i] * (case[i] - risk) ** 2
        of_survivors += surviving * risk**2
        survivors += surviving
    return of_ended + (left * of_survivors / survivors if survivors else 0.0)
