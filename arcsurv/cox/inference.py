"""Tests of the whole model, and its effective degrees of freedom."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats
from arcsurv.cox.fitted import MOST_INVERTED, FittedCox
from arcsurv.exceptions import ArcsurvError, warn
from arcsurv.inference.chisquare import chi_square, table_of_tests, upper_tail


class LikelihoodRatio(NamedTuple):
    """A test of nested models, which unpacks as statsmodels' does."""

    statistic: float
    pvalue: float
    df_diff: int


def overall_tests(fit: FittedCox) -> pd.DataFrame:
    """The tests that every coefficient is zero."""
    null, active = fit.null_likelihood, fit.active
    score = fit.by_blocks(null.score, active)
    statistics = {
        "lr": 2 * (fit.likelihood.loglik - null.loglik),
        "wald": chi_square(fit.beta[active], fit.covariance())[0],
        "score": chi_square(score, fit.information_of(null, active))[0],
    }
    if fit.robust:
        statistics["robust_score"] = chi_square(score, fit.score_variance(null, active))[0]
    return table_of_tests([(name, value, len(active)) for name, value in statistics.items()])


def compare_nested(full: Any, restricted: Any) -> LikelihoodRatio:
    """The likelihood-ratio test of `restricted` within `full`."""
    if not isinstance(restricted, FittedCox):
        raise ArcsurvError("compare_lr_test takes the results of a smaller Cox model's fit(lam=0).")
    full.refuse_penalty()
    restricted.refuse_penalty()
    _check_comparable(full, restricted)
    smaller: Any = restricted
    statistic, df = 2 * (full.llf - smaller.llf), len(full.active) - len(smaller.active)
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


def _check_comparable(one: Any, other: Any) -> None:
    facts = {
        "rows": lambda fit: fit.nobs,
        "events": lambda fit: fit.n_events,
        "ties": lambda fit: fit.ties,
        "event times, strata or weights": lambda fit: fit.outcome_signature,
    }
    for name, fact in facts.items():
        if fact(one) != fact(other):
            raise ArcsurvError(
                f"The two models differ in their {name}, so their likelihoods cannot be compared. "
                "Fit both to the same rows (drop those with a gap in either model first), with "
                "the same outcome, strata, weights and ties."
            )


def effective_df(fit: FittedCox) -> float:
    """tr(inverse(I + P) I) on the active columns; NaN where both rows and columns are too many."""
    rows, columns = len(fit.model.frame), len(fit.active)
    if not fit.penalty or not (hessian := fit.estimate.penalty_hessian(fit.active)).any():
        return float(columns)
    if hessian.ndim == 1 and rows < columns and rows <= MOST_INVERTED:
        return _df_through_rows(fit, hessian)
    return float(np.sum(fit.bread * fit.information)) if columns <= MOST_INVERTED else np.nan


def _df_through_rows(fit: FittedCox, ridge: Floats) -> float:
    """The same trace from rows x rows matrices, by Woodbury's identity.

    With I = X'HX, an unpenalised column counts 1. Once those are projected out, the others count
    e / (1 + e) for each eigenvalue e of sqrt(H) X inverse(P) X' sqrt(H).
    """
    from scipy.linalg import orth

    values, vectors = np.linalg.eigh(fit.likelihood.hessian_times(np.eye(len(fit.model.frame))))
    root = (vectors * np.sqrt(values.clip(0))).T
    free = fit.centred(fit.active[ridge == 0])
    basis = orth(root @ (free / np.linalg.norm(free, axis=0)))
    root -= basis @ (basis.T @ root)
    gram, shrunk = np.zeros(root.shape), np.flatnonzero(ridge)
    for some in np.array_split(shrunk, 1 + len(shrunk) // 1000):
        x = fit.centred(fit.active[some]) / np.sqrt(ridge[some])
        gram += x @ x.T
    e = np.linalg.eigvalsh(root @ gram @ root.T).clip(0)
    return float(basis.shape[1] + (e / (1 + e)).sum())
