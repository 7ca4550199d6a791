"""The standard errors that a study can expect once it has more labels.

The labels' own score residuals give an estimate that needs no model, but is noisy. The covariates
of the whole pool give a steady one that trusts the model. Each coefficient gets a mixture.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from arcsurv.active.sampling.incidence import STEADY_EVENTS, Incidence
from arcsurv.active.sampling.labelled import Labels
from arcsurv.active.sampling.pilots import light_ridge
from arcsurv.active.sampling.samplers.chances import chances
from arcsurv.active.sampling.samplers.importance import expected_information
from arcsurv.active.sampling.state import State
from arcsurv.active.sampling.weights import SamplingWeights
from arcsurv.arrays import Floats
from arcsurv.checks import check_count
from arcsurv.exceptions import ArcsurvError
from arcsurv.regression import AnyResults

_HALF_TRUSTED = 30  # with so many effective labels, a coefficient's own estimate counts half
_RIDGE = 10  # of the pilot fit: standardised coefficients are expected to be about 0.3
_MODEL_VOTES = 3  # how many fully trusted coefficients it takes to outweigh the model's level


def checked_sizes(sizes: object, labels: Labels) -> list[int]:
    """A user's numbers of labels, none beyond what the study can reach."""
    given = list(sizes) if pd.api.types.is_list_like(sizes) else [sizes]  # type: ignore[call-overload]
    counts = [check_count("Each of labels", size) for size in given or [sizes]]
    if max(counts) > (most := len(labels.rows) + int(labels.available.sum())):
        raise ArcsurvError(
            f"labels={max(counts):,} is more than the study can reach: {most:,} rows outside the "
            f"test set have a label or can get one. Ask for {most:,} at most."
        )
    return counts


def project(
    fit: AnyResults,
    state: State,
    labels: Labels,
    weights: SamplingWeights | None,
    target: Floats | None,
    sizes: Sequence[int],
) -> pd.DataFrame:
    """A row for each of `sizes`, and a column for each coefficient of the unpenalised `fit`.

    `weights` is None if the later fit will be unweighted, and `target`, the chances that the
    sampler aims at, is None if it is greedy.
    """
    n, k = len(labels.rows), len(fit.active)
    growth = np.array(sizes) / n
    if target is None:
        variances = np.diag(fit.covariance()) / growth[:, None]
    else:
        P = np.array([_later_chances(labels, target, size) for size in sizes])
        own, effective = _from_labels(fit, labels, weights, P, growth)
        trust = effective[:, :k] / (effective[:, :k] + _HALF_TRUSTED)
        finite = ~np.isin(fit.active, fit.unbounded)
        log_ratio = np.log(own[:, :k] / _from_model(fit, state, labels, weights, P))
        trust *= finite
        level = (trust * log_ratio).sum(axis=1, keepdims=True)
        level /= trust.sum(axis=1, keepdims=True) + _MODEL_VOTES
        # Today's labels will be part of the later fit, and with them their share of the noise.
        new = np.where(finite, np.maximum(1 - 1 / growth, 0)[:, None], 1)
        variances = own
        variances[:, :k] *= np.exp(-new * (1 - trust) * (log_ratio - level))
    names = [*(fit.design.names[j] for j in fit.active), *fit.ancillary]
    table = pd.DataFrame(np.sqrt(variances), pd.Index(sizes, name="labels"), names)
    return table.reindex(columns=fit.params.index)


def _later_chances(labels: Labels, target: Floats, size: int) -> Floats:
    """Each row's P when there are `size` labels, if as many rows are skipped as so far."""
    n, P = len(labels.rows), labels.probability
    if size <= n:
        return P * size / n
    more = round((size - n) / _answered_share(labels))
    return P + (1 - P) * chances(target, P, labels.available, more)


def _answered_share(labels: Labels) -> float:
    return len(labels.rows) / max(len(labels.rows), int(np.count_nonzero(~labels.available)))


def _from_labels(
    fit: AnyResults, labels: Labels, weights: SamplingWeights | None, P: Floats, growth: Floats
) -> tuple[Floats, Floats]:
    """The variances under each row of `P`, and the effective number of labels behind each."""
    changes = fit.influence() / fit.model.frame.weights[:, None]
    if weights is None:
        variances = np.diag(fit.covariance()) / growth[:, None]
        return variances, np.tile(_effective_count(changes**2), (len(P), 1))
    v, w, n, rows = weights.raked, weights.inverse_probability, len(changes), labels.answered
    unexplained = weights.unexplained(changes) ** 2 * (v**2 / w)[:, None]
    today = np.diag(weights.score_variance(changes, fit.model.frame.cluster))
    totals, counts = [], []
    for later in w * labels.probability[rows] / P[:, rows]:
        totals.append(today + (later - w) @ unexplained / v[:n].mean() ** 2)
        terms = (later[:n, None] - 1) * unexplained[:n] + v[:n, None] * changes**2
        counts.append(_effective_count(terms))
    return np.maximum(totals, 1e-300), np.array(counts)


def _effective_count(terms: Floats) -> Floats:
    terms = terms / (terms.max(axis=0) + 1e-300)
    return np.asarray(terms.sum(axis=0) ** 2 / ((terms**2).sum(axis=0) + 1e-300))


def _from_model(
    fit: AnyResults, state: State, labels: Labels, weights: SamplingWeights | None, P: Floats
) -> Floats:
    """The variances under each row of `P`, were each row to inform as its covariates suggest."""
    Z, strata, proxy = state.Z.take(fit.active), state.strata, state.proxy
    rows, offset = state.rows, state.offset
    beta = light_ridge(
        state.y,
        Z.standardised(rows),
        strata[rows],
        offset[rows],
        state.label_weights,
        state.ties,
        _RIDGE,
    )
    # A flag with no labelled event yet will have some.
    beta = np.where(np.isin(fit.active, fit.unbounded), 0, beta)
    pi, unexplained = Incidence(state.baseline(STEADY_EVENTS, Z.combine(beta) + offset)).chance, 1.0
    if proxy is not None and weights is not None and weights.calibrated:
        pi, unexplained = proxy.chance, 1 - proxy.agreement**2
    information, means = expected_information(Z, pi, strata)
    inverse = np.linalg.pinv(information, hermitian=True)
    inflation = 1 + unexplained * (1 / np.maximum(P * _answered_share(labels), 1e-12) - 1)
    variances = np.zeros((len(P), Z.shape[1]))
    for some, values in Z.chunks():
        variances += (inflation[:, some] * pi[some]) @ (
            (values - means[strata[some]]) @ inverse
        ) ** 2
    # The labels give the unit of the coefficients, which are on log time in some models.
    labelled = pi * np.bincount(state.rows, fit.model.frame.weights, len(pi))
    expected = np.diag(np.linalg.pinv(expected_information(Z, labelled, strata)[0], hermitian=True))
    unit = np.diag(fit.bread)[: Z.shape[1]] * Z.scale**2 / expected
    return np.median(unit) * variances / Z.scale**2
