"""Fitted Kaplan-Meier curves: their tables, test and plot."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from arcsurv.arrays import Floats
from arcsurv.checks import check_number
from arcsurv.curves import read_time, read_times
from arcsurv.curves.jackknife import running_sums
from arcsurv.curves.limits import positive_limits, survival_limits
from arcsurv.curves.times import reach
from arcsurv.frame import Frame
from arcsurv.kaplan_meier.differences import check_comparable
from arcsurv.kaplan_meier.groups import MOST_TESTED, GroupResults, as_counts
from arcsurv.kaplan_meier.logrank import LogRank, logrank
from arcsurv.numerics import critical_value
from arcsurv.tables import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class KaplanMeierResults(GroupResults):
    """Kaplan-Meier curves, one a group.

    As a model, it predicts each row's group's curve, and minus the area under it as the risk.

    Attributes
    ----------
    curves : Curves
        One row a group.
    nobs, n_events : int
        The rows used and their events, unweighted.

    Examples
    --------
    >>> from arcsurv import KaplanMeier, datasets
    >>> km = KaplanMeier.from_formula("Surv(time, status) ~ sex", datasets.load_lung()).fit()
    >>> km.tidy()["median"].tolist(), round(km.logrank().statistic, 2)
    ([270.0, 426.0], 10.33)
    """

    kind = "kaplan_meier"
    saved: ClassVar[dict[str, type]] = GroupResults.saved | {"_overall_test": LogRank}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return super().from_state({"conf_type": "log", **state})  # format 1 had no other

    def risk_of(self, frame: Frame) -> Floats:
        end = self._groups["follow_up"].max()
        return -self.curves.rmst(end, extend=True).to_numpy()[frame.strata]

    def tidy(self, alpha: float = 0.05, *, tau: float | None = None) -> pd.DataFrame:
        """One row a group: `n`, `events`, `median`, `median_lower` and `median_upper`.

        `n` and `events` are sums of weights. With `tau`, the restricted mean up to that time
        follows as `rmst`, with its standard error `rmst_se`.
        """
        steps, size = self._steps, len(self._labels)
        lower, upper = self.curves.median_limits(alpha)
        table = pd.DataFrame(
            {
                "n": as_counts(self._groups["n"]),
                "events": as_counts(np.bincount(steps["group"], steps["events"], size)),
                "median": self.curves.median(),
                "median_lower": lower,
                "median_upper": upper,
            }
        )
        return table if tau is None else table.join(self.rmst(tau)[["rmst", "rmst_se"]])

    def rmst(self, tau: float, alpha: float = 0.05, extend: bool = False) -> pd.DataFrame:
        """Each group's mean survival up to `tau`: `rmst`, `rmst_se`, `lower` and `upper`.

        They are NaN for a group whose curve ends above 0 before `tau`, unless `extend`.
        """
        mean = self.curves.rmst(tau, extend)
        se = self._estimate.rmst_se(read_time(tau, "tau"), len(mean))
        se = np.where(mean.isna(), np.nan, se)
        margin = critical_value(alpha) * se
        return pd.DataFrame(
            {"rmst": mean, "rmst_se": se, "lower": mean - margin, "upper": mean + margin}
        )

    def table(self, times: ArrayLike | None = None, alpha: float = 0.05) -> pd.DataFrame:
        """The life table: a row for each event time of each group, or for each of `times`.

        Its columns are `group`, `time`, `at_risk`, `events` (since the row before), `survival`,
        `se`, `lower` and `upper`. As in R, a time past a group's follow-up has no row.
        """
        steps = self._steps
        table = self._life_table(times, steps["events"], survival=steps["cumhaz"], se=steps["se"])
        cumhaz, se = table["survival"].to_numpy(), table["se"].to_numpy()
        survival = np.exp(-cumhaz)
        lower, upper = survival_limits(cumhaz, se, alpha, self.conf_type)
        se = np.where(survival > 0, survival * se, np.nan)
        return table.assign(survival=survival, se=se, lower=lower, upper=upper)

    def nelson_aalen(self, times: ArrayLike, extend: bool = False) -> pd.DataFrame:
        """The Nelson-Aalen cumulative hazard, one row a group and one column a time.

        For subjects (`id=`) whose (start, stop] rows go on after an event, it is the mean number
        of events a subject. Past a group's follow-up it is NaN, unless `extend`.

        Examples
        --------
        >>> from arcsurv import KaplanMeier, Surv
        >>> KaplanMeier(Surv([1, 2, 3, 4], [1, 0, 1, 1])).fit().nelson_aalen([1, 3])
        time   1.0   3.0
        all   0.25  0.75
        """
        survival = self.curves.at(times, extend)
        step = self._baseline.locate(np.arange(len(survival)), survival.columns.to_numpy()[None])
        cumhaz = np.where(survival.isna(), np.nan, np.append(self._nelson_aalen, 0)[step])
        return pd.DataFrame(cumhaz, survival.index, survival.columns)

    def nelson_aalen_table(
        self, times: ArrayLike | None = None, alpha: float = 0.05
    ) -> pd.DataFrame:
        """As `table`, with `cumhaz` in place of `survival`. Its limits are symmetric in its log."""
        events, se = self._steps["events"], self._estimate.nelson_aalen_se
        table = self._life_table(times, events, cumhaz=self._nelson_aalen, se=se)
        lower, upper = positive_limits(table["cumhaz"].to_numpy(), table["se"].to_numpy(), alpha)
        return table.assign(lower=lower, upper=upper)

    def difference(self, times: ArrayLike, alpha: float = 0.05) -> pd.DataFrame:
        """Each later group's survival minus the first's.

        Returns
        -------
        DataFrame
            A row for each group and time: `estimate`, `lower`, `upper` and `pvalue`.

        Examples
        --------
        >>> from arcsurv import KaplanMeier, datasets
        >>> km = KaplanMeier.from_formula("Surv(time, status) ~ sex", datasets.load_lung()).fit()
        >>> km.difference(365).round(3).to_numpy().tolist()
        [[0.19, 0.046, 0.335, 0.01]]
        """
        grid, table = read_times(times), self.curves.at(times)
        survival = table.to_numpy()

        def influences() -> Iterator[Floats]:
            estimate, groups = self._estimate, self._estimate.sets.stratum
            for time, at_time in zip(reach(grid), np.nan_to_num(survival).T):
                derivatives = at_time[groups] * (estimate.sets.time <= time) * estimate.per_survivor
                yield estimate.influence(derivatives)

        se = survival * self.curves.se_at(np.arange(len(table)), grid)
        return self._differences(table, se, influences, alpha)

    def rmst_difference(self, tau: float, alpha: float = 0.05) -> pd.DataFrame:
        """Each later group's restricted mean up to `tau` minus the first's; see `difference`."""
        end, means, estimate = read_time(tau, "tau"), self.rmst(tau), self._estimate
        return self._differences(
            means[["rmst"]].set_axis(pd.Index([end], name="tau"), axis=1),
            means[["rmst_se"]].to_numpy(),
            lambda: [estimate.influence(estimate.area_after(end) * estimate.per_survivor)],
            alpha,
        )

    def logrank(self, *, rho: float = 0, strata: ArrayLike | None = None) -> LogRank:
        """Test whether the groups' curves differ.

        Parameters
        ----------
        rho : float
            Each event time weighs S(t-)^rho: 0 is the log-rank test, and 1 Peto and Peto's.
        strata : array-like, optional
            One value for each row of the data. Groups are compared only within a stratum, as
            they are under ``strata()`` in the formula.
        """
        check_comparable(self._labels)
        rho = check_number("rho", rho)
        if rho == 0 and strata is None and self._overall_test:
            return self._overall_test
        return logrank(self.model.frame, rho, strata)

    def summary(self, alpha: float = 0.05, *, tau: float | None = None) -> Summary:
        """`tidy` and the log-rank test, laid out as R prints them."""
        table, level, test = self.tidy(alpha, tau=tau), f"{1 - alpha:g}", self._overall_test
        names = {"median_lower": f"{level}LCL", "median_upper": f"{level}UCL"}
        return Summary(
            self._title("Kaplan-Meier estimate"),
            self._facts,
            [table.rename(columns={**names, "rmst_se": "se(rmst)"})],
            [f"Log-rank test= {test.line}"] if test else [],
            self._notes + ([] if tau is None else [f"The mean is restricted to time {tau}."]),
        )

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        ci: bool = True,
        alpha: float = 0.05,
        at_risk: bool = True,
        censored: bool = True,
        times: ArrayLike | None = None,
    ) -> "Axes":
        """Draw the curves, with the log-rank test's p-value and a table of numbers at risk.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. The table goes below it.
        ci, alpha
            Whether to shade pointwise confidence bands, and their level.
        at_risk, censored : bool
            Whether to add the table, and a tick at each censoring. Both need the training rows
            and at most 10 groups, and are left out otherwise.
        times : array-like, optional
            The times of the table and of the axis's ticks.
        """
        test = ("Log-rank", self._overall_test.pvalue) if self._overall_test else None
        return self._plot({"survival": self.curves}, test, ax, ci, alpha, at_risk, censored, times)

    @cached_property
    def _overall_test(self) -> LogRank | None:
        return logrank(self.model.frame) if 2 <= self._n_arms <= MOST_TESTED else None

    @property
    def _nelson_aalen(self) -> Floats:
        return running_sums(self._steps["events"] / self._steps["at_risk"], self._steps["group"])
