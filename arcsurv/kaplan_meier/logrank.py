"""The log-rank test of equal survival in all groups."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from arcsurv.arrays import Floats, Ints
from arcsurv.checks import check_size
from arcsurv.columns import as_factor, name_rows, read_column, shared_index
from arcsurv.curves.product_limit import ProductLimit
from arcsurv.exceptions import ArcsurvError
from arcsurv.frame import Frame
from arcsurv.linalg.products import cluster_sums
from arcsurv.risk.riskset import RiskSets
from arcsurv.tables import Summary, format_p


@dataclass(frozen=True, eq=False, repr=False)
class LogRank:
    """A log-rank test.

    Attributes
    ----------
    statistic, df, pvalue : float, int, float
        The chi-squared test. With no two groups at risk together, `df` is 0 and `pvalue` is 1.
        If each group is all one cluster, `statistic` and `pvalue` are NaN.
    table : DataFrame
        Each group's `observed` and `expected` events, weighted as the test weighs them.
    """

    title: ClassVar[str] = "Log-rank test"

    statistic: float
    df: int
    pvalue: float
    table: pd.DataFrame

    @property
    def line(self) -> str:
        """The test in one line."""
        statistic = "NA" if np.isnan(self.statistic) else f"{self.statistic:.2f}"
        return f"{statistic}  on {self.df} df,   p={format_p(self.pvalue, 2)}"

    def summary(self) -> Summary:
        """The table and the test, laid out for reading."""
        return Summary(self.title, tables=[self.table], footer=[f"Chisq= {self.line}"])

    def __repr__(self) -> str:
        return self.summary().as_text()


def logrank(frame: Frame, rho: float = 0, strata: ArrayLike | None = None) -> LogRank:
    """Compare a frame's groups, within the formula's ``strata()`` and the `strata` given."""
    groups, labels, blocks = arms_and_blocks(frame, strata)
    pooled = ProductLimit(RiskSets(frame.y, blocks, frame.weights), frame.cluster)
    test = _compare(pooled, groups, labels, rho)
    if frame.cluster is not None and pd.Series(frame.cluster).groupby(groups).nunique().max() == 1:
        return replace(test, statistic=np.nan, pvalue=np.nan)  # nothing shows how clusters vary
    return test


def arms_and_blocks(frame: Frame, strata: ArrayLike | None) -> tuple[Ints, pd.Index, Ints]:
    """Each row's group in a test, the groups' names, and the stratum in which it is compared."""
    groups, labels, blocks = frame.strata, frame.design.strata_labels, 0 * frame.strata
    if frame.design.comparison is not None:
        arms, sites = frame.design.comparison
        groups, blocks = arms[frame.strata], sites[frame.strata]
        labels = pd.Series(labels).groupby(arms).agg(_in_common).tolist()
    if strata is not None:
        blocks = pd.factorize(blocks + len(frame) * _read_strata(frame, strata))[0]
    return groups, pd.Index(labels), blocks


def _in_common(labels: Iterable[str]) -> str:
    """An arm's name: "trt=1" for the curves "trt=1, site=a" and "trt=1, site=b"."""
    first, *others = (text.split(", ") for text in labels)
    return ", ".join(part for part in first if all(part in other for other in others))


def _read_strata(frame: Frame, strata: ArrayLike) -> Ints:
    shared_index({"strata": strata}, frame.source_index)
    codes = as_factor(read_column(strata, "strata")).codes
    if len(codes) != len(frame.source_index):
        raise ArcsurvError(
            f"strata has {len(codes):,} values for {len(frame.source_index):,} rows of data."
        )
    if (missing := codes[frame.positions] < 0).any():
        raise ArcsurvError(
            f"strata is missing in {name_rows(missing, frame.index)}. Fill it in, or drop the rows."
        )
    return codes[frame.positions]


def _compare(pooled: ProductLimit, groups: Ints, labels: pd.Index, rho: float) -> LogRank:
    """Compare `groups` within the strata of `pooled`, weighing each event time by S(t-)^rho."""
    sets, size = pooled.sets, len(labels)
    check_size("The log-rank test's table", len(sets.event), 4 * size, "Compare fewer groups.")
    member = groups[:, None] == np.arange(size)
    shares = sets.at_risk(member * sets.weights[:, None]) / pooled.at_risk[:, None]
    emphasis = pooled.before**rho
    counted = sets.weights * sets.event * np.append(0, emphasis)[sets.last]
    observed = np.bincount(groups, counted, size)
    expected = (emphasis * sets.dead_weight) @ shares

    if pooled.units is None:  # hypergeometric, at each time
        survivors = (pooled.at_risk - sets.dead_weight) / np.maximum(pooled.at_risk - 1, 1)
        spread = shares * (emphasis**2 * sets.dead_weight * survivors)[:, None]
        variance = np.diag(spread.sum(axis=0)) - spread.T @ shares
    else:
        scores = member * pooled.influence(emphasis)[:, None]
        scores -= np.column_stack([pooled.influence(emphasis * share) for share in shares.T])
        by_unit = cluster_sums(pooled.units) @ scores
        variance = by_unit.T @ by_unit
    table = pd.DataFrame({"observed": observed, "expected": expected}, labels)
    return LogRank(*chi_squared(observed - expected, variance, sets.weights.mean()), table)


def chi_squared(excess: Floats, variance: Floats, scale: float) -> tuple[float, int, float]:
    """The statistic, its degrees of freedom and its p-value. `scale` is a typical weight.

    The excesses always sum to 0, so the quadratic form is over the directions that vary.
    """
    values, vectors = np.linalg.eigh(variance)
    varies = values > 1e-11 * max(values[-1], min(scale, scale**2))
    statistic = float(((excess @ vectors[:, varies]) ** 2 / values[varies]).sum())
    df = int(varies.sum())
    return statistic, df, float(chdtrc(df, statistic)) if df else 1.0
