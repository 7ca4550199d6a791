"""What the estimation of a model adds to the variance of a mean of its curves."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from arcsurv.arrays import Bools, Floats
from arcsurv.curves import Curves
from arcsurv.curves.absolute_risk import Hazards, relative_risks
from arcsurv.curves.chebyshev import Surrogate
from arcsurv.curves.jackknife import running_sums
from arcsurv.exceptions import ArcsurvError
from arcsurv.frame import Frame
from arcsurv.linalg.chunks import IN_MEMORY, chunks

_ERROR = 1e-4  # of a derivative that is interpolated between subjects
_NODES = 48  # of the quadrature under a smooth curve


class Errors(NamedTuple):
    """The parts of an estimate's error: one for each fitted row, and others independent of all."""

    by_row: Floats | float
    others: Floats


class MeanInfluence(Protocol):
    """The errors of the mean of exp(-H) over some subjects, who are taken as fixed."""

    def at(self, time: float) -> Errors:
        """Those of its value at `time`."""

    def area(self, tau: float) -> Errors:
        """Those of the area under it up to `tau`."""


class ParameterInfluence:
    """The delta method, for curves that depend on a few parameters alone."""

    def __init__(self, curves: Curves, shares: Floats) -> None:
        if curves.stepwise:
            raise ArcsurvError(
                "The standardised curves of this model have no intervals, and so no tests of "
                "differences. at() and rmst() give their estimates."
            )
        self._curves, self._shares = curves, shares
        self._size = curves.variance_terms(curves._rows[:1], np.ones((1, 1)))[1].shape[2]

    def at(self, time: float) -> Errors:
        return self._of_sum(np.array([time]), np.ones(1))

    def area(self, tau: float) -> Errors:
        # With t = tau u^3 the nodes crowd at the start, where a curve can be steep.
        nodes, weights = np.polynomial.legendre.leggauss(_NODES)
        u = (nodes + 1) / 2
        return self._of_sum(tau * u**3, 1.5 * tau * u**2 * weights)

    def _of_sum(self, times: Floats, weights: Floats) -> Errors:
        curves, errors = self._curves, np.zeros(self._size)
        for block in chunks(len(self._shares), len(times) * self._size, IN_MEMORY):
            rows = curves._rows[block]
            survival = np.exp(-curves.cumhaz_of(rows, times[None]))
            gradient = np.nan_to_num(curves.variance_terms(rows, times[None])[1])
            errors -= np.tensordot(self._shares[block, None] * survival * weights, gradient)
        return Errors(0.0, errors)


class HazardInfluence:
    """Each row's influence through the coefficients and baselines of proportional hazards.

    This is the influence function of Ozenne and others (2020, Biom J 62, 751-763). One pass over
    the subjects gives sums by step, from which any time or area then takes linear time.

    Parameters
    ----------
    fits : list
        Cox results, one for each cause; or those of one Cox or Fine-Gray model.
    wanted : ndarray of bool
        The causes whose risk is one minus the curve.
    frame, shares
        The subjects, and their weights in the mean.
    """

    def __init__(self, fits: Sequence[Any], wanted: Bools, frame: Frame, shares: Floats) -> None:
        for fit in fits:
            fit.covariance()  # a fit that has none says why
        self._fits, self._hazards = fits, Hazards([fit.baseline for fit in fits])
        self._dfbetas = [fit.influence() for fit in fits]
        self._means = [fit.by_blocks(fit.likelihood.means, fit.active) for fit in fits]
        etas = np.column_stack([fit.eta_of(frame) for fit in fits])
        columns = [fit.centred(fit.active, frame.X) for fit in fits]
        ends = np.cumsum([1] + [len(fit.active) for fit in fits])

        # Sums over the subjects, by step: of the gain, of risk x hazard ratio, and of x times the
        # derivative of the risk by the linear predictor. Each is for one cause.
        size = len(self._hazards.jumps)
        self._gain, self._exposed = np.zeros((2, len(fits), size))
        self._by_beta = [np.zeros((size, x.shape[1])) for x in columns]
        for rows, steps in self._hazards.by_stratum(frame.strata):
            surrogate = Surrogate(etas[rows], _ERROR)
            weights = np.hstack([np.ones((len(rows), 1)), *(x[rows] for x in columns)])
            weights = surrogate.to_points(weights * shares[rows, None])
            ratios = relative_risks(surrogate.points)
            for block, own in self._hazards.sensitivities(surrogate.points, steps, wanted):
                self._gain[:, steps] += weights[block, 0] @ own.gain
                self._exposed[:, steps] += (weights[block, :1] * ratios[block]).T @ own.risk
                derivatives = own.gain.cumsum(axis=2) - own.risk * own.jumps.cumsum(axis=2)
                for cause, sums in enumerate(self._by_beta):
                    sums[steps] += (
                        derivatives[cause].T @ weights[block, ends[cause] : ends[cause + 1]]
                    )

    def at(self, time: float) -> Errors:
        steps, chosen = self._hazards.steps, np.zeros(len(self._hazards.jumps) + 1)
        chosen[steps.locate(np.arange(len(steps.follow_up)), np.array([[time]]))] = 1
        return self._of_sum(chosen[:-1])

    def area(self, tau: float) -> Errors:
        steps = self._hazards.steps
        time, closes = np.minimum(steps.time, tau), np.diff(steps.stratum, append=-1) != 0
        return self._of_sum(np.where(closes, tau, np.roll(time, -1)) - time)

    def _of_sum(self, weights: Floats) -> Errors:
        """The errors of minus the sum over steps of `weights` x the risk after that step."""
        hazards = self._hazards
        terms = np.vstack([weights, weights * self._exposed]).T
        later, *exposed = running_sums(terms[::-1], hazards.steps.stratum[::-1])[::-1].T
        by_row = np.zeros(len(self._dfbetas[0]))
        for cause, fit in enumerate(self._fits):
            derivatives = self._gain[cause] * later - hazards.jumps[:, cause] * exposed[cause]
            derivatives = derivatives[hazards.places[cause]]
            by_beta = weights @ self._by_beta[cause] - derivatives @ self._means[cause]
            by_row -= fit.likelihood.hazard_influence(derivatives[:, None])[:, 0]
            by_row -= self._dfbetas[cause] @ by_beta
        return Errors(by_row, np.empty(0))
