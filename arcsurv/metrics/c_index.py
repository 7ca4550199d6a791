"""Harrell's and Uno's concordance."""

from functools import cached_property
from typing import Any

import numpy as np

from arcsurv.arrays import Floats
from arcsurv.checks import check_choice
from arcsurv.curves.product_limit import ProductLimit
from arcsurv.curves.times import reach, read_time
from arcsurv.exceptions import ArcsurvError
from arcsurv.metrics.harrell import Pairs
from arcsurv.metrics.reading import read_sample
from arcsurv.metrics.sample import Sample
from arcsurv.numerics import critical_value
from arcsurv.risk.riskset import RiskSets
from arcsurv.surv import Surv


class Concordance:
    """A concordance and its standard error.

    Attributes
    ----------
    estimate : float
        NaN if no pair of rows can be compared.
    se : float
        The infinitesimal jackknife's, by cluster if there is one.
    """

    def __init__(self, sample: Sample, kind: str, tau: float | None = None) -> None:
        if sample.values.shape[1] != 1:
            raise ArcsurvError("risk must be one number a row, such as a model's predict().")
        sets = RiskSets(sample.y, sample.strata, sample.weights)
        time_weights = _uno_weights(sample, sets) if kind == "uno" else np.ones(len(sets.time))
        if tau is not None:
            time_weights[sets.time > reach(np.array(tau))] = 0
        self.kind = kind
        self._pairs, self._cluster = Pairs(sets, time_weights), sample.cluster
        self._risk = sample.values[:, 0].copy()
        self.estimate = self._pairs.concordance(self._risk)

    @cached_property
    def se(self) -> float:
        influence: Any = self._pairs.influence(self._risk)
        if self._cluster is not None:
            influence = np.bincount(self._cluster, influence)
        return float(np.sqrt(influence @ influence))

    def conf_int(self, alpha: float = 0.05) -> tuple[float, float]:
        """The normal interval, kept within 0 and 1."""
        margin = critical_value(alpha) * self.se
        return max(self.estimate - margin, 0.0), min(self.estimate + margin, 1.0)

    def __float__(self) -> float:
        return self.estimate

    def __repr__(self) -> str:
        return f"{self.kind.title()}'s C = {self.estimate:.4f} (se = {self.se:.4f})"


def concordance(
    y: Surv,
    risk: Any,
    *,
    weights: Any = None,
    strata: Any = None,
    kind: str = "harrell",
    cluster: Any = None,
    tau: float | None = None,
) -> Concordance:
    """The chance that, of two rows, the one with the earlier event has the higher risk.

    An event is compared with every row that is at risk at its time and does not have an event
    then. Tied risks count 1/2. Rows with a gap are left out.

    Parameters
    ----------
    y : Surv
        The outcomes, right-censored or (start, stop].
    risk : array-like
        One prediction a row; higher is worse.
    weights : array-like, optional
        A pair weighs the product of its rows' weights.
    strata : array-like, optional
        Rows are compared only within a stratum.
    kind : {"harrell", "uno"}
        Uno's weighs a pair by 1 / G(t-)^2, G being the chance of still being observed.
    cluster : array-like, optional
        Rows that the standard error must not take as independent.
    tau : float, optional
        Only events up to this time are compared.

    Returns
    -------
    Concordance
        With `estimate`, `se` and `conf_int()`. They are NaN if no pair can be compared.

    Examples
    --------
    >>> from arcsurv import Surv
    >>> y = Surv([1, 1, 2, 3], [1, 0, 1, 1])
    >>> concordance(y, [2, 3, 1, 1]).estimate
    0.625
    >>> round(concordance(y, [2, 3, 1, 1], kind="uno").estimate, 6)
    0.595238
    """
    check_choice("kind", kind, ("harrell", "uno"))
    sample = read_sample(y, values=risk, weights=weights, strata=strata, cluster=cluster)
    return Concordance(sample, kind, None if tau is None else read_time(tau, "tau"))


def _uno_weights(sample: Sample, sets: RiskSets) -> Floats:
    """1 / G(t-)^2 within each stratum, since the number at risk is n S(t-) G(t-)."""
    estimate = ProductLimit(sets)
    strata = np.zeros(len(sample.y), np.int64) if sample.strata is None else sample.strata
    sizes = np.bincount(strata, sample.weights)
    # If the curve has dropped to 0 before these rows entered, they cannot be weighted.
    before = np.where(estimate.before > 0, estimate.before, np.nan)
    return (sizes[sets.stratum] * before / estimate.at_risk) ** 2
