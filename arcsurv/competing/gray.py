"""Gray's test of equal cumulative incidence in all groups (1988, Ann Statist 16, 1141-1154)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.checks import check_size
from arcsurv.columns import name_rows
from arcsurv.curves.jackknife import running_sums
from arcsurv.exceptions import ArcsurvError
from arcsurv.frame import Frame
from arcsurv.kaplan_meier.logrank import LogRank, arms_and_blocks, chi_squared
from arcsurv.risk.riskset import RiskSets


@dataclass(frozen=True, eq=False, repr=False)
class GrayTest(LogRank):
    """Gray's test: a log-rank test in which those with a competing event stay at risk.

    Attributes
    ----------
    statistic, df, pvalue : float, int, float
        The chi-squared test.
    table : DataFrame
        Each group's `observed` and `expected` events of the cause.
    """

    title: ClassVar[str] = "Gray's test"


def obstacle(frame: Frame) -> str | None:
    """Why the test does not hold for these rows, if it does not."""
    y, weights = frame.y, frame.weights
    if y.start is not None and (late := y.start > 0).any():
        return (
            f"Gray's test cannot allow for delayed entry, as in {name_rows(late, frame.index)}. "
            "Compare the groups by difference(times, cause), or with CauseSpecificModel."
        )
    if frame.cluster is not None or (weights != np.round(weights)).any():
        return (
            "Gray's test cannot allow for clusters or sampling weights. Compare the groups by "
            "difference(times, cause), or with FineGrayModel, whose Wald test is robust."
        )
    return None


def gray_test(frame: Frame, own: Bools, rho: float, strata: ArrayLike | None) -> GrayTest:
    """Compare the groups' incidence of the cause in which the rows marked `own` end."""
    if reason := obstacle(frame):
        raise ArcsurvError(reason)
    groups, labels, blocks = arms_and_blocks(frame, strata)
    sets, size = RiskSets(frame.y, blocks, frame.weights), len(labels)
    check_size("The table of Gray's test", len(frame), 12 * size, "Compare fewer groups.")
    runs = sets.stratum

    def count(rows: Bools) -> Floats:
        cells = (sets.last[rows] - 1) * size + groups[rows]
        sums = np.bincount(cells, sets.weights[rows], len(sets) * size)
        return sums.astype(float).reshape(-1, size)

    # A row a time and a column a group. `followed` is how many would be at risk but for events.
    at_risk = sets.at_risk((groups[:, None] == np.arange(size)) * sets.weights[:, None])
    events, others = count(own), count(sets.event & ~own)
    with np.errstate(divide="ignore"):
        survival = np.exp(running_sums(np.log1p(-_ratio(events + others, at_risk)), runs))
    before = _lagged(survival, runs, 1)
    followed = _ratio(at_risk, before)
    free = followed * (1 - _lagged(running_sums(_ratio(events, followed), runs), runs, 0))

    # The incidence that the groups share under the null hypothesis.
    all_events, all_followed = events.sum(axis=1)[:, None], followed.sum(axis=1)[:, None]
    step = all_events / all_followed
    unaffected = 1 - running_sums(step, runs)
    unaffected_before = _lagged(unaffected, runs, 1)
    emphasis = unaffected_before.clip(0) ** rho
    observed = (emphasis * events).sum(axis=0)
    expected = (emphasis * all_events * _ratio(free, free.sum(axis=1)[:, None])).sum(axis=0)

    # Equation 2.10, with the factors for tied events that R's cuminc has.
    own_variance = _ratio(step, followed) * (1 - _tied(all_events, all_followed * before))
    other_variance = _ratio(others, followed**2) * (1 - _tied(others, at_risk))
    leverage, hazard = _ratio(unaffected, survival), _ratio(step, unaffected_before)
    variance = np.zeros((size, size))
    for group, one in enumerate(np.eye(size)):
        column = slice(group, group + 1)
        direct = emphasis * followed[:, column] * (one - followed / all_followed)
        later = running_sums((direct * hazard)[::-1], runs[::-1])[::-1] - direct * hazard
        by_own, by_other = direct + (1 - leverage[:, column]) * later, leverage[:, column] * later
        variance += by_own.T @ (own_variance[:, column] * by_own)
        variance += by_other.T @ (other_variance[:, column] * by_other)
    table = pd.DataFrame({"observed": observed, "expected": expected}, labels)
    return GrayTest(*chi_squared(observed - expected, variance, sets.weights.mean()), table)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    """0 for a group that has no one left."""
    return top / np.where(bottom > 0, bottom, np.inf)


def _tied(events: Floats, at_risk: Floats) -> Floats:
    return _ratio((events - 1).clip(0), at_risk - 1)


def _lagged(values: Floats, runs: Ints, first: float) -> Floats:
    opens = np.diff(runs, prepend=-1) != 0
    return np.where(opens[:, None], first, np.roll(values, 1, axis=0))
