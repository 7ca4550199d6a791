"""Harrell's and Uno's concordance."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from arcsurv.arrays import Floats
from arcsurv.checks import check_choice
from arcsurv.curves.product_limit import ProductLimit
from arcsurv.curves.times import reach, read_time
from arcsurv.metrics.estimate import Estimate
from arcsurv.metrics.harrell import Pairs
from arcsurv.metrics.reading import read_sample
from arcsurv.metrics.sample import Sample
from arcsurv.numerics import critical_value
from arcsurv.progress import clocked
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
        self.kind, self.tau, self._cluster = kind, tau, sample.cluster
        self._score = concordance_of(sample, kind, tau)
        self.estimate, self._left_out = self._score.value, sample.left_out.lines()

    @cached_property
    def se(self) -> float:
        return self._score.se(self._cluster)

    def conf_int(self, alpha: float = 0.05) -> tuple[float, float]:
        """The normal interval, kept within 0 and 1."""
        margin = critical_value(alpha) * self.se
        return max(self.estimate - margin, 0.0), min(self.estimate + margin, 1.0)

    def __float__(self) -> float:
        return self.estimate

    def __repr__(self) -> str:
        until = "" if self.tau is None else f", up to time {self.tau:g}"
        line = f"{self.kind.title()}'s C = {self.estimate:.4f} (se = {self.se:.4f}){until}"
        return "\n".join([line, *self._left_out])


@clocked
def concordance(
    y: Surv,
    risk: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    kind: str = "harrell",
    cluster: ArrayLike | None = None,
    tau: float | None = None,
    cause: object = None,
) -> Concordance:
    """The chance that, of two rows, the one with the earlier event has the higher risk.

    An event is compared with every row that is at risk at its time and does not have an event
    then. Tied risks count 1/2. Rows with a missing value are left out.

    Parameters
    ----------
    y : Surv
        The outcomes, right-censored or (start, stop].
    risk : array-like
        One prediction a row; higher is worse. A column from `at()` is read as survival.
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
    cause : optional
        For an outcome with competing risks, the cause that `risk` predicts. Its events are also
        compared with the rows that had a competing event before them.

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
    columns = {"weights": weights, "strata": strata, "cluster": cluster}
    sample = read_sample(y, risk, "risk", risk=risk, cause=cause, efron=False, **columns)
    return Concordance(sample, kind, None if tau is None else read_time(tau, "tau"))


def concordance_of(sample: Sample, kind: str, tau: float | None = None) -> Estimate:
    """Harrell's or Uno's concordance of the sample's `risk`, for the events up to `tau`."""
    outcomes, risk = sample.outcomes, sample.risk
    assert risk is not None
    if kind == "harrell" and tau is None:
        return sample.pairs.concordance(risk, sample.risk_order)
    sets = sample.risk_sets
    time_weights = _inverse_observation(sample, sets) if kind == "uno" else np.ones(len(sets))
    if tau is not None:
        time_weights[sets.time > reach(np.array(tau))] = 0
    return Pairs(sets, time_weights, outcomes.case).concordance(risk, sample.risk_order)


def _inverse_observation(sample: Sample, sets: RiskSets) -> Floats:
    """1 / G(t-) within each stratum, since the number at risk is n S(t-) G(t-)."""
    estimate = ProductLimit(sets)
    strata = np.zeros(len(sample), np.int64) if sample.strata is None else sample.strata
    sizes = np.bincount(strata, sets.weights)
    # If the curve has dropped to 0 before these rows entered, they cannot be weighted.
    before = np.where(estimate.before > 0, estimate.before, np.nan)
    return sizes[sets.stratum] * before / estimate.at_risk
