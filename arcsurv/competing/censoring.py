"""The chance G(t-) of being uncensored just before t, which weighs Fine and Gray's risk sets."""

import numpy as np

from arcsurv.arrays import Bools, Floats
from arcsurv.competing.sums import Picks, cumulate
from arcsurv.curves.jackknife import running_sums
from arcsurv.risk.riskset import RiskSets


class Censoring:
    """The Kaplan-Meier estimate of the censoring times within each stratum, as in R's crr.

    Parameters
    ----------
    sets : RiskSets
        Those in which censoring is the event. No row enters late.
    stop : ndarray
        Each row's time.

    Attributes
    ----------
    uncensored : one entry a row
        G just before the row's time.
    """

    def __init__(self, sets: RiskSets, stop: Floats) -> None:
        self.sets, self._stop = sets, stop
        leaving = np.bincount(sets.last * (sets.last > sets.first), sets.weights, len(sets) + 1)
        self._at_risk = running_sums(leaving[:0:-1], sets.stratum[::-1])[::-1]
        self._hazard = np.minimum(sets.dead_weight / self._at_risk, 1)
        with np.errstate(divide="ignore"):
            survival = np.append(1, np.exp(running_sums(np.log1p(-self._hazard), sets.stratum)))
        earlier = sets.last - (np.append(np.nan, sets.time)[sets.last] == stop)
        self.uncensored = survival[earlier * (earlier > sets.first)]

    def only(self, kept: Bools) -> "Censoring":
        """The estimate from the `kept` rows."""
        return Censoring(self.sets.only(kept), self._stop)

    def gather(self, sums: Floats, *derivatives: Picks) -> None:
        """Add derivatives by log G at some rows' times to `sums`, at the next censoring time.

        `sums` has a column a statistic, and one row more than there are censoring times.
        """
        for part in derivatives:
            part._replace(rows=self.sets.last[part.rows]).add_to(sums)

    def add_influence(self, sums: Floats, into: Floats) -> None:
        """From the gathered `sums`, add each row's influence through G, before its weight.

        This is the psi of Fine and Gray (1999, JASA 94, 496-509), with ties as in crr. Only ratios
        of G matter, so the derivatives of each stratum sum to 0.
        """
        sets = self.sets
        cumulate(sums, np.ones(len(sums)), True)
        censored = np.flatnonzero(sets.event)
        own = sets.last[censored] - 1
        Picks(censored, 1 / self._at_risk[own], sums, own).add_to(into)

        sums[:-1] *= (self._hazard / self._at_risk)[:, None]
        cumulate(sums, 1.0 * (np.diff(sets.stratum, prepend=-1, append=-1) == 0), True)
        at_risk = np.flatnonzero(sets.last > sets.first)
        Picks(at_risk, -np.ones(len(at_risk)), sums, sets.last[at_risk] - 1).add_to(into)
