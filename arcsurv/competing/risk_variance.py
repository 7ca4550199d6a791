"""The variance of a subject's absolute risk under cause-specific Cox models."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import block_diag

from arcsurv.arrays import Bools, Floats, Ints, Matrix
from arcsurv.competing.causes import if_saved
from arcsurv.curves.absolute_risk import Hazards
from arcsurv.curves.chebyshev import Surrogate
from arcsurv.linalg.chunks import IN_MEMORY, chunks
from arcsurv.linalg.products import cluster_sums

if TYPE_CHECKING:
    from arcsurv.cox.results import CoxResults

_ERROR = 1e-7  # of the terms, where they are interpolated between subjects


class RiskVariance:
    """The delta method, by the baselines' jumps and the coefficients of every cause.

    Let s_l be the derivative of the risk by cause l's linear predictor, and z the covariates with
    each cause's multiplied by its s_l. Then the variance is ``constant + 2 linear'z + z'Vz``,
    where `constant`, `linear` and s depend on the subject through its linear predictors alone.

    As a rule the jumps and the causes' coefficients are all independent. With clusters or
    sampling weights they are not, and the variance is the sum of the units' squared influences.
    """

    def __init__(self, fits: Sequence[CoxResults], hazards: Hazards, wanted: Bools) -> None:
        self._fits, self._hazards, self._wanted = fits, hazards, wanted
        self._covariance = block_diag(*(fit.covariance() for fit in fits))
        self._uncertainties = [if_saved(fit.uncertainty) for fit in fits]
        self._cause = np.repeat(np.arange(len(fits)), [len(fit.active) for fit in fits])
        self._dfbeta: Floats | None = None
        if fits[0].robust:
            self._dfbeta = self._by_unit(np.hstack([fit.influence() for fit in fits]))
            self._covariance = self._dfbeta.T @ self._dfbeta

    def __call__(self, etas: Floats, X: Matrix, steps: slice, counts: Ints) -> Floats:
        """For subjects of one stratum, after each of the rising `counts` of its `steps`."""
        causes, variance = len(self._fits), np.empty((len(etas), len(counts)))
        for block in chunks(
            len(etas), len(counts) * (1 + causes + len(self._cause)) // 16, IN_MEMORY
        ):
            surrogate = Surrogate(etas[block], _ERROR)
            terms = self._terms(surrogate.points, steps, counts)
            terms = surrogate.to_rows(terms.reshape(len(terms), -1)).reshape(-1, *terms.shape[1:])
            constant, by_eta, linear = np.split(terms, [1, 1 + causes], axis=2)
            x = np.hstack([fit.centred(fit.active, X[block]) for fit in self._fits])
            z = by_eta[:, :, self._cause] * x[:, None]
            variance[block] = constant[:, :, 0] + ((2 * linear + z @ self._covariance) * z).sum(2)
        return variance

    def _terms(self, etas: Floats, steps: slice, counts: Ints) -> Floats:
        """`constant`, s and `linear` side by side, (subjects, counts, terms)."""
        terms = np.zeros((len(etas), len(counts), 1 + len(self._fits) + len(self._cause)))
        places = [self._hazards.own_steps(cause, steps) for cause in range(len(self._fits))]
        for block, (risk, jumps, gain) in self._hazards.sensitivities(etas, steps, self._wanted):
            parts = [
                (own, at, gain[cause][:, at], jumps[cause][:, at])
                for cause, (own, at) in enumerate(places)
            ]
            for column in np.flatnonzero(counts):
                count, derivatives = counts[column], []
                for _, at, own_gain, own_jumps in parts:
                    so_far = slice(at.searchsorted(count))
                    derivatives.append(
                        own_gain[:, so_far] - risk[:, [count - 1]] * own_jumps[:, so_far]
                    )
                terms[block, column] = self._from_derivatives(
                    derivatives, [own.start for own, _ in places]
                )
        return terms

    def _from_derivatives(self, derivatives: list[Floats], firsts: list[int]) -> Floats:
        """The terms, from the derivatives by each cause's log jumps, which start at `firsts`."""
        spans = [slice(first, first + own.shape[1]) for own, first in zip(derivatives, firsts)]
        known = list(zip(self._fits, self._uncertainties, derivatives, spans))
        means = np.hstack([own @ uncertainty.means[span] for _, uncertainty, own, span in known])
        if self._dfbeta is None:
            linear = -means @ self._covariance
            constant = -(linear * means).sum(axis=1)
            for fit, uncertainty, own, span in known:
                logs = uncertainty.log_hazard_variance[span] - 2 * fit.baseline.log_hazard[span]
                constant += own**2 @ np.exp(logs)
        else:
            influence = -self._dfbeta @ means.T
            for fit, _, own, span in known:
                whole = np.zeros((len(fit.baseline.time), len(own)))
                whole[span] = own.T
                influence += self._by_unit(fit.likelihood.hazard_influence(whole))
            constant, linear = (influence**2).sum(axis=0), influence.T @ self._dfbeta
        return np.column_stack([constant, *(own.sum(axis=1) for own in derivatives), linear])

    def _by_unit(self, influence: Floats) -> Floats:
        cluster = self._fits[0].model.frame.cluster
        return influence if cluster is None else cluster_sums(cluster) @ influence
