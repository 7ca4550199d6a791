"""The rows that a score is computed on: outcomes and predictions, checked and without gaps."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.checks import check_size
from arcsurv.curves import Curves, read_time
from arcsurv.curves.product_limit import ProductLimit
from arcsurv.curves.times import reach
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.numerics import ROUNDING
from arcsurv.risk.riskset import RiskSets
from arcsurv.surv import Surv


@dataclass(frozen=True, eq=False)
class Sample:
    """Complete rows, with `values` (rows, columns) as predictions or `rows` of some `curves`."""

    y: Surv
    weights: Floats
    strata: Ints | None
    cluster: Ints | None
    values: Floats
    times: Floats | None  # those of the columns, if the table said
    curves: Curves | None
    rows: Ints

    @cached_property
    def delayed(self) -> bool:
        """Whether any row enters after another has left."""
        return self.y.start is not None and bool(self.y.start.max() >= self.y.stop.min())

    @cached_property
    def pooled(self) -> ProductLimit:
        """The Kaplan-Meier estimate of all the rows together."""
        return ProductLimit(RiskSets(self.y, None, self.weights))

    @cached_property
    def latest(self) -> float:
        """The latest horizon that both these rows and the model's own were followed to."""
        ends = [self.y.stop] + ([self.curves.follow_up[self.rows]] if self.curves else [])
        return float(min(end.max() for end in ends))

    @cached_property
    def latest_weighable(self) -> float:
        """Where Kaplan-Meier's curve drops to 0 before other rows enter, if it does."""
        if not self.delayed:
            return np.inf
        emptied = self.pooled.sets.time[self.pooled.survival == 0]
        return float(emptied[emptied < self.y.stop.max()].min(initial=np.inf))

    def horizon(self, time: Any) -> float:
        """The user's horizon; by default a table's one time, or else the median event time."""
        if time is not None:
            return read_time(time, "time")
        if self.times is not None and len(self.times) == 1:
            return float(self.times[0])
        if not self.y.event.any():
            raise ArcsurvError("There is no event to take a default horizon from. Give a time.")
        return min(float(np.median(self.y.stop[self.y.event])), self.latest)

    def check_horizons(self, times: Floats) -> None:
        """Refuse times past the end of follow-up."""
        if not len(times):
            raise ArcsurvError("times is empty. Give at least one horizon.")
        if (late := times > self.latest * (1 + ROUNDING)).any():
            whose = "these rows" if self.latest == self.y.stop.max() else "the model's own data"
            raise ArcsurvError(
                f"Cannot score at time {first_few(f'{time:.10g}' for time in times[late])}, "
                f"after the follow-up of {whose} has ended. The latest horizon that can be "
                f"scored is {self.latest:.10g}."
            )

    def columns(self, times: Floats) -> Floats:
        """The given predictions, one column a time."""
        if self.times is not None:
            same = np.isclose(times[:, None], self.times, rtol=ROUNDING, atol=0)
            if (absent := ~same.any(axis=1)).any():
                raise ArcsurvError(
                    f"The predictions are for time {first_few(self.times)}, not "
                    f"{first_few(times[absent])}. Score at their times, or give the model's "
                    "survival_curves()."
                )
            return self.values[:, same.argmax(axis=1)]
        if self.values.shape[1] != len(times):
            raise ArcsurvError(
                f"There are {len(times)} times but {self.values.shape[1]} columns of predictions. "
                "Give one column a time, or the model's survival_curves()."
            )
        return self.values

    def cumhaz(self, times: Floats) -> Floats:
        """-log of the predicted survival, (rows, times)."""
        self.check_horizons(times)
        if self.curves:
            check_size("A table of curves", len(self.rows), len(times), "Score fewer times.")
            return self.curves.cumhaz_of(self.rows, times[None])
        survival = self.columns(times)
        if (wrong := (survival < 0) | (survival > 1)).any():
            raise ArcsurvError(
                f"survival must hold probabilities, not {first_few(survival[wrong])}. "
                "Give the model's survival_curves(), or their at(times)."
            )
        with np.errstate(divide="ignore"):
            return -np.log(survival)

    def followed(self, time: float) -> Bools:
        """The rows that are under observation at `time` and have had no event by then."""
        y, time = self.y, min(time, self.latest)
        followed = np.where(y.event, y.stop > reach(np.array(time)), reach(y.stop) >= time)
        return followed if y.start is None else followed & (reach(y.start) < time)

    def outcomes(self, time: float) -> tuple[Floats, Floats]:
        """Each row's weight as an event by `time`, and as a survivor of it; all sum to 1.

        An event weighs its share of Kaplan-Meier's drop, and the survivors share what is left.
        Without delayed entry these are the inverse probability of censoring weights,
        1 / (n G(t-)); with it, they allow for late entry too.
        """
        if time > self.latest_weighable * (1 + ROUNDING):
            raise ArcsurvError(
                f"The latest horizon that can be scored is {self.latest_weighable:.10g}, when "
                "every row then at risk has an event, so that later entrants cannot be weighted. "
                "Leave out the rows that end by then."
            )
        sets = self.pooled.sets
        passed = int(np.searchsorted(sets.time, reach(np.array(time)), side="right"))
        events = self._event_weights * (sets.last <= passed)
        left = self.pooled.survival[passed - 1] if passed else 1.0
        survivors = self.weights * self.followed(time)
        if left > 0 and not survivors.any():
            raise ArcsurvError(
                f"Cannot score at time {time:.10g}, when no row is under observation. Choose a "
                f"horizon within the rows' follow-up; the latest is {self.latest:.10g}."
            )
        return events, survivors * (left and left / survivors.sum())

    @cached_property
    def _event_weights(self) -> Floats:
        pooled = self.pooled
        shares = np.append(0, pooled.before / pooled.at_risk)
        return self.weights * self.y.event * shares[pooled.sets.last]
