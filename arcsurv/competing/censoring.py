"""The chance G(t-) of being uncensored just before t, which weighs Fine and Gray's risk sets."""

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.competing.sums import add_picked, cumulate
from arcsurv.curves.product_limit import ProductLimit
from arcsurv.risk.riskset import RiskSets
from arcsurv.risk.sums import add_rows


class Censoring:
    """The Kaplan-Meier estimate of the censoring times within each stratum, as in R's crr.

    Parameters
    ----------
    sets : RiskSets
        Those in which censoring is the event.
    stop : ndarray
        Each row's time.

    Attributes
    ----------
    uncensored : one entry a row
        G just before the row's time.
    """

    def __init__(self, sets: RiskSets, stop: Floats) -> None:
        self.sets, self.estimate, self._stop = sets, ProductLimit(sets), stop
        tied = np.append(np.nan, sets.time)[sets.last] == stop
        earlier = sets.last - tied
        survival = np.append(1, self.estimate.survival)
        self.uncensored = np.where(earlier > sets.first, survival[earlier], 1)

    def only(self, kept: Bools) -> "Censoring":
        """The estimate from the `kept` rows."""
        return Censoring(self.sets.only(kept), self._stop)

    def add_influence(self, into: Floats, *parts: tuple[Ints, Floats]) -> None:
        """Add each row's influence on some statistics through G, before its weight.

        A part is some rows, and the derivatives of the statistics (a column each) by log G at
        those rows' times. They sum to 0 in each stratum, since only ratios of G matter. This is
        the psi of Fine and Gray (1999, JASA 94, 496-509), with ties as in crr.
        """
        sets, estimate = self.sets, self.estimate
        sums, linked = np.zeros((len(sets) + 1, into.shape[1])), np.ones(len(sets) + 1)
        for rows, derivatives in parts:
            add_rows(sets.last[rows], np.ones(len(rows)), derivatives, sums)
        cumulate(sums, linked, True)
        censored = np.flatnonzero(sets.event)
        own = sets.last[censored] - 1
        add_picked(into, censored, 1 / estimate.at_risk[own], sums, own)

        sums[:-1] *= (estimate.hazard / estimate.at_risk)[:, None]
        linked[1:-1] = np.diff(sets.stratum) == 0
        cumulate(sums, linked, True)
        at_risk = np.flatnonzero(sets.last > sets.first)
        add_picked(into, at_risk, -np.ones(len(at_risk)), sums, sets.last[at_risk] - 1)
