"""Sampling weights: 1 / P, allowing for skipped rows, raked on the proxy; and their variance."""

from dataclasses import dataclass

import numpy as np

from arcsurv.active.sampling.columns import largest
from arcsurv.active.sampling.labelled import Labels
from arcsurv.active.sampling.proxy import Proxy
from arcsurv.arrays import Floats, Ints
from arcsurv.linalg.in_memory import InMemoryMatrix
from arcsurv.linalg.products import cluster_sums

_HIGHEST_LEVERAGE = 0.9
_NEWTON_STEPS = 100


@dataclass(frozen=True, eq=False)
class SamplingWeights:
    """The weights of the answered rows: first the `n_labelled`, then the ineligible.

    An ineligible row represents similar ones that were not drawn, so it takes part in the
    raking, whose totals count them. It takes no part in the fit.
    """

    n_labelled: int
    inverse_probability: Floats  # w
    raked: Floats  # v, which sums to the number of rows represented
    auxiliaries: Floats  # a, a row an answered row
    ridge: Floats  # K's diagonal
    explained: float = 0.0  # the share of the drawing's variance that the raking takes away

    @property
    def normalised(self) -> Floats:
        """The labelled rows' weights, with a mean of 1."""
        v = self.raked[: self.n_labelled]
        return v / v.mean()

    @property
    def effective_size(self) -> float:
        """Kish's effective sample size."""
        return float(self.n_labelled / np.mean(self.normalised**2))

    @property
    def calibrated(self) -> bool:
        """Whether the proxy was used."""
        return self.auxiliaries.shape[1] > 1

    @property
    def precision_gain(self) -> float:
        """About how many times more precise the raking makes a weighted sum."""
        drawn = self.n_labelled / self.raked[: self.n_labelled].sum()
        return float(1 / (1 - min(self.explained, 0.9) * max(1 - drawn, 0)))

    def score_variance(self, U: Floats, cluster: Ints | None = None) -> Floats:
        """The variance of the weighted score, on the scale of the `normalised` weights.

        It is the sum of two parts: that of drawing the labels from the N rows, less what the
        raking explains, and that of the N rows themselves. `U` holds the score residuals.
        """
        v, n = self.raked, self.n_labelled
        E = self.unexplained(U)
        drawing = (E.T * (v**2 * (1 - 1 / self.inverse_probability))) @ E
        return (drawing + _cohort_variance(U, v[:n], cluster)) / v[:n].mean() ** 2

    def unexplained(self, U: Floats) -> Floats:
        """E / (1 - h), a row an answered row: the labels' `U` less what the raking explains."""
        v, a = self.raked, self.auxiliaries
        padded = np.vstack([U, np.zeros((len(v) - len(U), U.shape[1]))])
        aG = np.linalg.solve((a.T * v) @ a + np.diag(self.ridge), a.T).T
        h = np.minimum(_HIGHEST_LEVERAGE, v * np.einsum("ij,ij->i", aG, a))
        return (padded - aG @ ((a.T * v) @ padded)) / (1 - h[:, None])


def _cohort_variance(U: Floats, v: Floats, cluster: Ints | None) -> Floats:
    """An estimate of the sum of U U' over all N rows, or over their clusters."""
    if cluster is None:
        return (U.T * v) @ U
    # A pair of rows is drawn with chance 1 / (v_i v_j), but a row with itself with 1 / v_i.
    totals = cluster_sums(cluster, v) @ U
    values, vectors = np.linalg.eigh(totals.T @ totals - (U.T * (v**2 - v)) @ U)
    return (vectors * np.maximum(values, 0)) @ vectors.T


def weigh(labels: Labels, Z: InMemoryMatrix, proxy: Proxy | None) -> SamplingWeights:
    """Weights under which the labels represent all eligible rows that could have been drawn."""
    cohort, answered = labels.probability > 0, labels.answered
    N, n = np.count_nonzero(cohort), len(labels.rows)
    w = 1 / labels.probability[answered]
    if labels.unanswerable.any():
        drawn = ~labels.chosen[answered]
        w[drawn] += _nonresponse_weights(answered[drawn], labels, Z, proxy)
    if proxy is not None and proxy.explained > 0:
        values, totals = proxy.auxiliaries(answered, cohort)
        a, ridge = _with_intercept(values, N / len(answered))
        v = rake(w, a, np.append(N, totals), ridge)
        return SamplingWeights(n, w, v, a, ridge, proxy.explained)
    return SamplingWeights(n, w, w * N / w.sum(), np.ones((len(w), 1)), np.zeros(1))


def _nonresponse_weights(
    answered: Ints, labels: Labels, Z: InMemoryMatrix, proxy: Proxy | None
) -> Floats:
    """Share the unanswered rows' weight among the `answered` rows that resemble them.

    This fits a logistic model of answering, on the covariates and the proxy, by calibration.
    """
    if not len(answered):
        return np.empty(0)
    rows = np.concatenate([answered, np.flatnonzero(labels.unanswerable)])
    w, lost, n = 1 / labels.probability[rows], labels.unanswerable[rows], len(answered)
    values = largest(Z, Z.correlate(w * (lost - np.average(lost, weights=w)), rows)).standardised(
        rows
    )
    if proxy is not None:
        values = np.column_stack([values, proxy.auxiliaries(rows, labels.unanswerable)[0][:, 0]])
    # The more columns, the smaller the effect that each is expected to have.
    a, ridge = _with_intercept(values, w.mean() * max(1, values.shape[1] / 4))
    return rake(w[:n], a[:n], w[n:] @ a[n:], ridge)


def _with_intercept(values: Floats, ridge: float) -> tuple[Floats, Floats]:
    """Put a column of ones first; its total alone is to be met exactly."""
    a = np.column_stack([np.ones(len(values)), values])
    return a, np.append(0, np.full(values.shape[1], ridge))


def rake(w: Floats, a: Floats, totals: Floats, ridge: Floats) -> Floats:
    """Tilt the weights `w` so that their sums of `a` come near `totals`. a's first column is 1.

    Minimises sum w exp(a'y) - y'totals + y'Ky / 2 by damped Newton, and gives w exp(a'y).
    """
    v, y = w * totals[0] / w.sum(), np.zeros(len(totals))
    for _ in range(_NEWTON_STEPS):
        gradient = v @ a - totals + ridge * y
        step = -np.linalg.solve((a.T * v) @ a + np.diag(ridge), gradient)
        tilt = a @ step
        if np.abs(tilt).max() < 1e-10:
            break
        # While no weight grows more than e-fold, exp(t) <= 1 + t + 0.72 t^2: the step descends.
        damping = 1 / max(1.0, tilt.max())
        v, y = v * np.exp(damping * tilt), y + damping * step
    return np.maximum(v, 1e-12 * v.max())
