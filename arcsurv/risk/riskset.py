"""Who is at risk when: ties, weights, strata and (start, stop] in one structure."""

import copy
from functools import cached_property

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.risk.sums import RiskSums
from arcsurv.surv import Surv

TIES = ("efron", "breslow")


class RiskSets:
    """One risk set for each event time of each stratum, ordered by stratum and then by time.

    The rows stay in their own order, so no design matrix is ever sorted or copied.

    Attributes
    ----------
    time, stratum, n_deaths, dead_weight : one entry a set
    first, last : one entry a row
        Row i is at risk in the sets ``first[i] <= k < last[i]``. An event is in ``last[i] - 1``.
    event, weights : one entry a row
    efron : bool
        Whether tied events leave their risk set by fractions (Efron) or together (Breslow).
    copies : one entry a row, optional
        How many identical rows each stands for, as in a resample. Its weight is the sum of theirs.
        Efron's rule takes an event's copies as tied; `n_deaths` counts rows.
    """

    def __init__(
        self,
        y: Surv,
        strata: Ints | None = None,
        weights: Floats | None = None,
        efron: bool = False,
        copies: Ints | None = None,
    ) -> None:
        n = len(y)
        self.efron, self.copies = efron, copies
        self.event = y.event
        self.weights = np.ones(n) if weights is None else weights

        # Stops and starts are ranked together: each is placed by the sets at or before it.
        times = y.stop if y.start is None else np.concatenate([y.stop, y.start])
        order = times.argsort()
        groups = np.zeros(len(times), np.int64)
        if strata is not None and strata.any():
            groups = strata if y.start is None else np.tile(strata, 2)
            narrow = groups.astype(np.min_scalar_type(groups.max()))  # these sort by radix
            order = order[narrow[order].argsort(kind="stable")]
            groups = groups[order]
        times = times[order]
        opens = np.ones(len(times), bool)
        opens[1:] = (times[1:] != times[:-1]) | (groups[1:] != groups[:-1])
        moment = np.empty(len(times), np.int64)
        moment[order] = opens.cumsum() - 1
        eventful = np.zeros(np.count_nonzero(opens), bool)
        eventful[moment[:n][y.event]] = True
        sets_so_far = eventful.cumsum()[moment]

        self.time: Floats = times[opens][eventful]
        self.stratum: Ints = groups[opens][eventful]
        self.last: Ints = sets_so_far[:n]
        self.first: Ints = sets_so_far[n:]
        if y.start is None:
            self.first = np.zeros(n, np.int64)
            if strata is not None and groups.any():
                self.first = self.stratum.searchsorted(np.arange(groups[-1] + 1))[strata]
        self._count_deaths()

    def __len__(self) -> int:
        return len(self.time)

    def only(self, kept: Bools) -> "RiskSets":
        """The risk sets of the `kept` rows, without sorting again. The others stay, weightless."""
        event = self.event & kept
        eventful = np.zeros(len(self) + 1, bool)
        eventful[self.last[event]] = True
        renumbered = eventful.cumsum()
        sets = copy.copy(self)
        vars(sets).pop("sums", None)
        sets.event, sets.weights = event, self.weights * kept
        sets.time, sets.stratum = self.time[eventful[1:]], self.stratum[eventful[1:]]
        sets.first, sets.last = renumbered[self.first] * kept, renumbered[self.last] * kept
        sets._count_deaths()
        return sets

    def at_risk(self, values: Floats) -> Floats:
        """Sum `values`, one entry or row a subject, over each risk set."""
        table = np.require(values, float, ["C", "W"]).reshape(len(values), -1)
        sums = np.zeros((len(self) + 1, table.shape[1]))
        self.sums.add(slice(None), np.ones(len(table)), table, sums)
        return self.sums.cumulate(sums).reshape(len(self), *np.shape(values)[1:])

    def event_shares(self, values: Floats) -> Floats:
        """Share each set's row of `values` among its events, by their weights."""
        shares, own = np.zeros((len(self.event), values.shape[1])), self.last[self.event] - 1
        shares[self.event] = (
            values[own] * (self.weights[self.event] / self.dead_weight[own])[:, None]
        )
        return shares

    @cached_property
    def sums(self) -> RiskSums:
        """The sets as the compiled loops read them."""
        deaths = self.n_deaths
        if self.efron and self.copies is not None:
            deaths = np.bincount(self.last[self.event] - 1, self.copies[self.event], len(self))
        tied = deaths > (1 if self.efron else np.inf)
        rows = self._by_set(self.event & tied[self.last - 1]) if tied.any() else self.last[:0]
        return RiskSums.chain(self, tied.nonzero()[0], rows, deaths[tied])

    def _by_set(self, events: Bools) -> Ints:
        rows = events.nonzero()[0]
        return rows[self.last[rows].astype(np.min_scalar_type(len(self))).argsort(kind="stable")]

    def _count_deaths(self) -> None:
        own = self.last[self.event] - 1
        self.n_deaths: Ints = np.bincount(own, minlength=len(self))
        self.dead_weight: Floats = np.bincount(own, self.weights[self.event], len(self)).astype(
            float
        )
