"""The likelihood-ratio test of nested models, and a model's effective degrees of freedom."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from arcsurv.arrays import Floats
from arcsurv.exceptions import ArcsurvError, warn
from arcsurv.inference.chisquare import upper_tail
from arcsurv.regression.fitted import MOST_INVERTED, Fitted

if TYPE_CHECKING:
    from arcsurv.regression.results import RegressionResults


class LikelihoodRatio(NamedTuple):
    """A test of nested models, which unpacks as statsmodels' does."""

    statistic: float
    pvalue: float
    df_diff: int


def compare_nested(
    full: RegressionResults[Any], smaller: RegressionResults[Any]
) -> LikelihoodRatio:
    """The likelihood-ratio test of `smaller` within `full`."""
    if not isinstance(smaller, Fitted) or getattr(smaller, "name", None) != full.name:
        raise ArcsurvError(
            f"compare_lr_test takes the results of a smaller {full.name} model's fit(lam=0)."
        )
    full.refuse_penalty()
    smaller.refuse_penalty()
    theirs = smaller.sample_facts()
    for name, fact in full.sample_facts().items():
        if fact != theirs[name]:
            raise ArcsurvError(
                f"The two models differ in their {name}, so their likelihoods cannot be compared. "
                "Fit both to the same rows (first drop those with a missing value in either "
                "model), with the same outcome, strata, weights and settings."
            )
    statistic, df = 2 * (full.llf - smaller.llf), len(full.estimates) - len(smaller.estimates)
    if df <= 0 or statistic < -1e-8 * abs(full.llf):
        raise ArcsurvError(
            f"The other model ({len(smaller.active)} coefficients) is not nested in this one "
            f"({len(full.active)}). Call larger.compare_lr_test(smaller), or compare their aic."
        )
    if full.robust or smaller.robust:
        warn(
            "The likelihood-ratio test takes the rows as independent and unweighted by design. "
            "With clusters or sampling weights, use wald_test()."
        )
    return LikelihoodRatio(statistic, upper_tail(statistic, df), df)


def effective_df(fit: Fitted[Any]) -> float:
    """tr(inverse(I + P) I) on the active columns; NaN where both rows and columns are too many."""
    rows, columns = fit.nobs, len(fit.active)
    if not fit.penalty or not (hessian := fit.estimate.penalty_hessian(fit.active)).any():
        return float(columns)
    if hessian.ndim == 1 and rows < columns and rows <= MOST_INVERTED:
        return _df_through_rows(fit, hessian)
    return float(np.sum(fit.bread * fit.loss_information)) if columns <= MOST_INVERTED else np.nan


def _df_through_rows(fit: Fitted[Any], ridge: Floats) -> float:
    """The same trace from rows x rows matrices, by Woodbury's identity.

    With I = X'HX, an unpenalised column counts 1. Once those are projected out, the others count
    e / (1 + e) for each eigenvalue e of sqrt(H) X inverse(P) X' sqrt(H).
    """
    from scipy.linalg import orth

    values, vectors = np.linalg.eigh(fit.likelihood.hessian_times(np.eye(fit.nobs)))
    root = (vectors * np.sqrt(values.clip(0))).T
    free = fit.centred(fit.active[ridge == 0])
    basis = orth(root @ (free / np.linalg.norm(free, axis=0)))
    root -= basis @ (basis.T @ root)
    gram = fit.row_gram(fit.active[ridge != 0], np.sqrt(ridge[ridge != 0]))
    e = np.linalg.eigvalsh(root @ gram @ root.T).clip(0)
    return float(basis.shape[1] + (e / (1 + e)).sum())
