"""Time cut into intervals, and each row's follow-up measured in them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.surv import Surv


def weighted_quantiles(values: Floats, weights: Floats, shares: Floats) -> Floats:
    """The smallest values at or below which lie those shares of the weight."""
    order = np.argsort(values)
    below = np.cumsum(weights[order])
    # The slack keeps a share that is met exactly from moving on by rounding.
    return values[order[np.searchsorted(below, shares * below[-1] * (1 - 1e-10))]]


def _between_events(times: Floats, weights: Floats, shares: Floats) -> Floats:
    """R's and NumPy's default quantiles, a weight counting as that many events.

    An end that fell on an event would pin the curve to the foot of Kaplan-Meier's step there.
    """
    total = weights.sum()
    unit = min(1.0, total / len(weights))
    before, part = np.divmod(np.round(shares * (total / unit - 1), 9), 1)
    low, high = (
        weighted_quantiles(times, weights, np.minimum((before + rank) * unit / total, 1))
        for rank in (1, 2)
    )
    return low + part * (high - low)


class Cells(NamedTuple):
    """A row's loss in an interval is -trials log(1 - h) - dead logit(h) - unseen h."""

    trials: Floats
    dead: Floats
    unseen: Floats

    def gradient(self, h: Floats) -> Floats:
        """The loss's derivative by the log odds."""
        return (self.trials - self.unseen * (1 - h)) * h - self.dead

    def curvature(self, h: Floats) -> Floats:
        """Its second derivative."""
        return (self.trials - self.unseen * (1 - 2 * h)) * h * (1 - h)


@dataclass(frozen=True, eq=False)
class FollowUp:
    """Rows on the clock of the intervals, where interval k runs from k to k + 1.

    An event is known only by its interval, so its `exit` is that interval's end.
    """

    entry: Floats
    exit: Floats
    event: Bools
    weights: Floats

    def take(self, rows: Ints | slice) -> "FollowUp":
        return FollowUp(self.entry[rows], self.exit[rows], self.event[rows], self.weights[rows])

    @cached_property
    def terms(self) -> tuple[Floats, Floats, Floats]:
        """Where a row's trials begin, its event's interval (or -1), and that one's unseen share."""
        fatal = np.where(self.event, self.exit - 1, -1)
        unseen = np.where(self.event, np.maximum(self.entry - fatal, 0), 0)
        return np.where(unseen > 0, fatal, self.entry), fatal, unseen

    def cells(self, k: int | Ints) -> Cells:
        """The rows in interval k; for a column of intervals, as intervals x rows."""
        begin, fatal, unseen = self.terms
        seen = np.maximum(np.minimum(self.exit, k + 1) - np.maximum(begin, k), 0)
        dead = self.weights * (fatal == k)
        return Cells(self.weights * seen, dead, dead * unseen)


@dataclass(frozen=True, eq=False)
class Intervals:
    """Interval k is (edges[k], edges[k + 1]]. The first also holds time 0, perhaps alone."""

    edges: Floats

    @classmethod
    def at_quantiles(cls, y: Surv, weights: Floats, count: int) -> Self:
        """At most `count` intervals of about as many events, up to the last event."""
        times = y.stop[y.event]
        ends = np.unique(times)
        if len(ends) > count:
            cuts = _between_events(times, weights[y.event], np.arange(1, count) / count)
            cuts = np.append(cuts, ends[-1])
            ends = cuts[np.diff(ends.searchsorted(cuts, "right"), prepend=0) > 0]  # none is empty
        return cls(np.append(0.0 if y.start is None else y.start.min(), ends))

    def __len__(self) -> int:
        return len(self.edges) - 1

    @property
    def numbers(self) -> Floats:
        """The network's time input: each interval's number, standardised."""
        centred = np.arange(len(self)) - (len(self) - 1) / 2
        return centred / (centred.std() or 1)

    def clock(self, times: Floats) -> Floats:
        """How many intervals have passed at each time, the current one by its share."""
        instant = int(self.edges[0] == self.edges[1])
        return np.interp(times, self.edges[instant:], np.arange(instant, len(self) + 1), left=0)

    def follow(self, y: Surv, weights: Floats) -> FollowUp:
        """Measure the rows on which the intervals were cut."""
        fatal = np.searchsorted(self.edges[1:], y.stop)
        entry = np.zeros(len(y)) if y.start is None else self.clock(y.start)
        return FollowUp(entry, np.where(y.event, fatal + 1, self.clock(y.stop)), y.event, weights)
