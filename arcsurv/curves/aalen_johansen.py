"""The Aalen-Johansen estimate of a cause's cumulative incidence, and its variance."""

from functools import cached_property

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.curves.jackknife import running_sums
from arcsurv.curves.limits import risk_limits
from arcsurv.curves.product_limit import GroupCurves, Martingale, ProductLimit


class CumulativeIncidence:
    """F(t) = sum of S(t-) x the cause's events / at risk (Aalen and Johansen, 1978).

    Parameters
    ----------
    overall : ProductLimit
        The estimate of S, for which every cause is an event.
    own : ndarray of bool
        The rows that end in this cause.

    Attributes
    ----------
    events, risk : one entry a risk set of `overall`
    """

    def __init__(self, overall: ProductLimit, own: Bools) -> None:
        sets, self.overall = overall.sets, overall
        self._own = own = own & sets.event
        self.events = np.bincount(sets.last[own] - 1, sets.weights[own], len(sets)).astype(float)
        self._hazard = overall.hazard * self.events / sets.dead_weight
        self.risk = np.minimum(running_sums(overall.before * self._hazard, sets.stratum), 1)

    @cached_property
    def se(self) -> Floats:
        """The infinitesimal jackknife's standard error, as in R's survfit."""
        derivatives = self.overall.per_survivor
        later = self.overall.martingale(derivatives)._replace(factor=-self.risk)
        return self.overall.jackknife_se([self._martingale(1.0, self.risk * derivatives), later])

    def influence(self, counted: Bools, risk: Floats) -> Floats:
        """Each row's weighted influence on F(t) of its stratum.

        `counted` marks the sets up to t, and `risk` gives each set its stratum's F(t).
        """
        derivatives = counted * (self.risk - risk) * self.overall.per_survivor
        return self.overall.influence_of(self._martingale(counted, derivatives))

    def _martingale(self, counted: Bools | float, derivatives: Floats) -> Martingale:
        """An event of this cause adds S(t-) / at risk, and one of any cause adds `derivatives`."""
        overall = self.overall
        own, (jump, drift, _) = (
            counted * overall.before / overall.at_risk,
            overall.martingale(derivatives),
        )
        jump = jump + self._own * np.append(0, own)[overall.sets.last]
        return Martingale(jump, drift + own * self._hazard)


class AalenJohansenCurves(GroupCurves):
    """Cumulative incidence by group. `se` is that of the incidence itself."""

    def _bounds(self, rows: Ints, times: Floats, alpha: float) -> tuple[Floats, Floats]:
        risk = self._shown(self.cumhaz_of(rows, times[None]))
        return risk_limits(risk, self.se_at(rows, times), alpha, self._conf_type)


def as_cumhaz(risk: Floats) -> Floats:
    """-log(1 - risk), the form in which curves hold a cumulative incidence."""
    with np.errstate(divide="ignore"):
        return -np.log1p(-np.minimum(risk, 1))
