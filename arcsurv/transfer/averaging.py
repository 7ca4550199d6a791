"""The average posterior mode under five priors near an earlier model, set against five near zero.

Each prior counts by its Laplace evidence (Tierney and Kadane, 1986, JASA 81, 82-86), which is
Bayesian model averaging (Hoeting and others, 1999, Stat Sci 14, 382-417).
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.linalg.design import DesignMatrix
from arcsurv.parallel import run_jobs
from arcsurv.solver.loss import Loss

# Standard deviations of a standardised coefficient, under the priors that are centred on zero.
_AROUND_ZERO = (0.03, 0.07, 0.15, 0.3, 0.6)
# Under the others: that standard deviation, and the share of each earlier effect that is kept.
_AROUND_EARLIER = ((0.02, 1.0), (0.07, 0.8), (0.07, 0.65), (0.07, 0.5), (0.12, 0.6))
_SLOPE_VARIANCE = 0.01  # of a factor on all the earlier effects together
_NEW_VARIANCE = 0.09  # shared among the terms that the earlier model lacks
_ODDS = 2.0  # in favour of the earlier model, before the data are seen
_MOST_STEPS = 50
_MOST_HALVINGS = 30
_SETTLED = 1e-6  # a predicted gain in log posterior that needs no further check


class Average(NamedTuple):
    """What the priors near the earlier model give, on the design's own columns.

    `prior_weight` is their share of the evidence, and `precision` is the inverse of the mean
    covariance of all ten.
    """

    beta: Floats
    prior_weight: float
    precision: Floats
    kkt: float
    converged: bool


def gaussian_priors(m: Floats, new: Bools) -> list[tuple[Floats, Floats]]:
    """The means and covariances, given the earlier coefficients `m` on standardised columns.

    Effects tend to be smaller in a new cohort, and a large one can differ by more than a small one.
    Of the `new` columns the earlier model knows nothing, so they are held less tightly.
    """
    priors = [(np.zeros(len(m)), sd**2 * np.eye(len(m))) for sd in _AROUND_ZERO]
    for sd, kept in _AROUND_EARLIER:
        own = sd**2 + kept * (1 - kept) * m**2 / 2 + new * _NEW_VARIANCE / max(new.sum(), 1)
        priors.append((kept * m, np.diag(own) + _SLOPE_VARIANCE * np.outer(m, m)))
    return priors


def likelihood_power(loss: Loss, offset: Floats, counts: bool, cluster: Ints | None) -> float:
    """The factor that makes a weighted log-likelihood as curved as its score is precise.

    It is 1 for independent rows whose weights are `counts` (Rao and Scott, 1984, Ann Stat 12).
    """
    scores = loss.at(offset).gradient
    as_counts = scores**2 @ (1 / loss.weights)
    variance = as_counts if counts else scores @ scores
    if cluster is not None:
        variance = np.maximum(variance, np.sum(np.bincount(cluster, scores) ** 2))
    return float(as_counts / variance) if variance > 0 else 1.0


def average_modes(
    loss: Loss,
    offset: Floats,
    covariates: DesignMatrix,
    centre: Floats,
    new: Bools,
    power: float,
    progress: bool | None,
) -> Average:
    """Weigh the priors around `centre` against those around zero; the likelihood has a `power`."""
    scale = covariates.scale
    m = np.where(covariates.constant, 0, centre * scale)
    posterior = _Posterior(loss, offset, covariates, power)
    priors = gaussian_priors(m, new)
    found = run_jobs(lambda each: posterior.mode(*each), priors, progress=progress, label="prior")
    modes, evidences, gradients = zip(*found)
    near = np.arange(len(modes)) >= len(_AROUND_ZERO)
    log_odds = np.array(evidences) + near * np.log(_ODDS)
    shares, mode = softmax(log_odds), softmax(log_odds[near]) @ np.array(modes)[near]
    # The data say nothing of a constant column, so it keeps the earlier coefficient.
    beta = np.where(covariates.constant, centre, mode / scale)
    covariance = np.tensordot(shares, [covariance for _, covariance in priors], 1)
    precision = np.linalg.inv(covariance) * np.outer(scale, scale) / power
    kkt = float(shares @ gradients / (power * loss.weights.sum()))
    return Average(beta, float(shares[near].sum()), precision, kkt, posterior.converged)


class _Posterior:
    """Newton's method on standardised columns. Each prior starts from the last one's mode."""

    def __init__(self, loss: Loss, offset: Floats, covariates: DesignMatrix, power: float) -> None:
        self._loss, self._offset, self._covariates, self._power = loss, offset, covariates, power
        self._factor = np.where(covariates.constant, 0, 1 / covariates.scale)
        self.converged = True
        self._move(np.zeros(len(self._factor)), -np.inf)

    def mode(self, mean: Floats, covariance: Floats) -> tuple[Floats, float, float]:
        """The mode, the log evidence, and the largest gradient left."""
        precision = np.linalg.inv(covariance)

        def log_prior(b: Floats) -> float:
            return float(-(b - mean) @ precision @ (b - mean) / 2)

        for _ in range(_MOST_STEPS):
            gradient = self._score - precision @ (self._b - mean)
            hessian, height = self._information + precision, self._loglik + log_prior(self._b)
            step = np.linalg.solve(hessian, gradient)
            if gradient @ step < _SETTLED + 1e-14 * abs(height):
                break
            trials = (self._b + step / 2**halvings for halvings in range(_MOST_HALVINGS))
            if not any(self._move(b, height - log_prior(b)) for b in trials):
                self.converged = False
                break
        else:
            self.converged = False
        evidence = height - np.linalg.slogdet(hessian @ covariance)[1] / 2
        return self._b + step, evidence, float(np.abs(gradient).max())

    def _move(self, b: Floats, least: float) -> bool:
        """Go to `b` if its log-likelihood is at `least` so high."""
        covariates, beta = self._covariates, b * self._factor
        at = self._loss.at(covariates.times(beta[None])[0] - covariates.mean @ beta + self._offset)
        if not self._power * at.loglik >= least:
            return False
        factor = self._power * self._factor
        self._b, self._loglik = b, self._power * at.loglik
        self._score = -covariates.transposed_times(at.gradient[None])[0] * factor
        self._information = covariates.hessian(at) * np.outer(factor, self._factor)
        return True
