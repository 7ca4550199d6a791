"""The cumulative incidence under a Fine-Gray model, and its confidence limits."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.curves import ProportionalCurves, Steps
from arcsurv.curves.jackknife import Term, running_sums, squared_influence
from arcsurv.curves.limits import incidence_limits
from arcsurv.frame import Frame
from arcsurv.inference.chisquare import pseudo_inverse
from arcsurv.linalg.chunks import IN_MEMORY, chunks
from arcsurv.linalg.products import cluster_sums
from arcsurv.risk.sums import add_rows

if TYPE_CHECKING:
    from arcsurv.competing.loss import FineGrayLikelihood


@dataclass(frozen=True, eq=False)
class CurveVariance:
    """At each step, Var log H(t | x) = own + (x - centre)' V (x - centre)."""

    own: Floats
    centre: Floats

    def at(self, x: Floats, step: Ints, covariance: Floats) -> Floats:
        """The variance for each centred row of `x`, at its row of `step`."""
        variance = self.own[step]
        for block in chunks(len(x), step.shape[1] * len(covariance), IN_MEMORY):
            distance = x[block, None] - self.centre[step[block]]
            variance[block] += (distance @ covariance * distance).sum(axis=2)
        return variance


class FineGrayCurves(ProportionalCurves):
    """Curves with limits that are symmetric in log H.

    `log_variance(frame, rows, step)` is called only for the limits.
    """

    def __init__(
        self,
        frame: Frame,
        baseline: Steps,
        eta: Floats,
        log_variance: Callable[[Frame, Ints, Ints], Floats],
    ) -> None:
        super().__init__(frame.source_index, frame.positions, baseline, frame.strata, eta)
        self._frame, self._log_variance = frame, log_variance

    def _bounds(self, rows: Ints, times: Floats, alpha: float) -> tuple[Floats, Floats]:
        # Step -1 reads the last step's variance, which then goes with a cumulative hazard of zero.
        step = self.baseline.locate(self.strata[rows], times[None])
        se = np.sqrt(np.maximum(self._log_variance(self._frame, rows, step), 0))
        return incidence_limits(self.cumhaz_of(rows, times[None]), se, alpha)


def curve_variance(
    likelihood: FineGrayLikelihood,
    eta: Floats,
    x: Floats,
    dfbeta: Floats,
    units: Ints,
    weights: Floats,
) -> CurveVariance:
    """The jackknife's variance of the baseline together with the coefficients.

    A unit's influence on H(t | x) / exp(eta) is a(t) + (x H(t) - M(t))' dfbeta, where a is its
    influence on the baseline at fixed coefficients and M the running sum of hazard x mean row.
    Completing the square in x gives the form of `CurveVariance`.

    Parameters
    ----------
    x, dfbeta : ndarray
        Each row's centred columns, and its influence on the coefficients before its weight.
    units, weights : ndarray
        Each row's independent unit, and what multiplies its influence there.
    """
    sets = likelihood.sets
    by_unit = cluster_sums(units, weights) @ dfbeta
    partner = by_unit[units] * (weights / sets.weights)[:, None]
    at_events = np.zeros((len(sets), x.shape[1]))
    add_rows(np.where(sets.event, sets.last - 1, len(sets)), sets.weights, partner, at_events)
    with np.errstate(all="ignore"):  # a separated fit has no limits
        hazard = np.exp(likelihood.log_hazard)[:, None]
        excess = at_events / sets.dead_weight[:, None] - likelihood.means(partner)
        shared = running_sums(hazard * excess, sets.stratum)  # the covariance of a and dfbeta
        slopes = shared @ pseudo_inverse(by_unit.T @ by_unit)
        cumhaz = running_sums(hazard, sets.stratum)
        own = _baseline_variance(likelihood, np.exp(eta), units, weights)
        own -= (shared * slopes).sum(axis=1)
        means = running_sums(hazard * likelihood.means(x), sets.stratum)
        return CurveVariance(own / cumhaz[:, 0] ** 2, (means - slopes) / cumhaz)


def _baseline_variance(
    likelihood: FineGrayLikelihood, ratio: Floats, units: Ints, weights: Floats
) -> Floats:
    """The sum over units of a(t)^2, with G taken as known.

    a(t) sums (event - at risk x ratio x hazard) / total risk over the sets so far. So it follows
    one running sum while a row is followed, and another after its competing event.
    """
    sets, layout = likelihood.sets, likelihood.loss.layout
    per_risk = np.exp(likelihood.log_hazard) / sets.dead_weight
    drift = per_risk**2 * sets.dead_weight
    followed = running_sums(drift, sets.stratum)
    later = running_sums(drift * layout.uncensored, sets.stratum)

    rows, stay, start = np.flatnonzero(sets.first < sets.last), layout.staying, layout.next_set
    exit_, risk = sets.last[rows] - 1, (weights * ratio)[rows]
    later_risk = (weights * ratio)[stay] * layout.boost
    on_exit = (weights * sets.event)[rows] * per_risk[exit_] - risk * followed[exit_]
    on_staying = later_risk * (later - drift * layout.uncensored)[start]
    terms = [
        Term(np.r_[0 * risk, on_exit, on_staying], 1.0),
        Term(np.r_[-risk, risk, 0 * later_risk], followed),
        Term(np.r_[0 * risk, 0 * risk, -later_risk], later),
    ]
    changed, steps = np.r_[rows, rows, stay], np.r_[sets.first[rows], exit_, start]
    return squared_influence(units[changed], steps, terms, sets.stratum)
