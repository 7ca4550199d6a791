"""Fitted Kaplan-Meier curves: their tables, test and plot."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats
from arcsurv.base import Model, Results, counts_of
from arcsurv.checks import check_number, check_size
from arcsurv.curves import Steps, last_times, log_interval, read_time, read_times
from arcsurv.curves.product_limit import KaplanMeierCurves, ProductLimit
from arcsurv.curves.times import reach
from arcsurv.exceptions import ArcsurvError
from arcsurv.frame import Frame
from arcsurv.kaplan_meier.logrank import LogRank, logrank
from arcsurv.numerics import critical_value
from arcsurv.plotting.curves import MOST_LABELLED
from arcsurv.plotting.kaplan_meier import add_numbers_at_risk, mark_censoring, time_ticks
from arcsurv.plotting.style import axes
from arcsurv.risk.riskset import RiskSets
from arcsurv.tables import Summary, format_p

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_TESTED = 50  # groups whose log-rank test comes unasked


class KaplanMeierResults(Results):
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
    saved: ClassVar[dict[str, type]] = {
        "_steps": dict,
        "_groups": dict,
        "_overall_test": LogRank,
        "_facts": list,
        "_notes": list,
    }

    def __init__(self, model: Model, options: dict[str, Any]) -> None:
        super().__init__(model, options)
        frame, size = model.frame, len(self._labels)
        estimate, sets = self._estimate, self._estimate.sets
        self._steps: dict[str, Any] = {
            "group": sets.stratum,
            "time": sets.time,
            "at_risk": estimate.at_risk,
            "events": sets.dead_weight,
            "cumhaz": estimate.cumhaz,
            "se": estimate.se,
        }
        self._groups: dict[str, Any] = {
            "rows": np.bincount(frame.strata, minlength=size),
            "deaths": np.bincount(frame.strata[frame.y.event], minlength=size),
            "n": np.bincount(frame.strata, frame.weights, size),
            "follow_up": last_times(frame.y.stop, frame.strata, size),
        }
        self._facts, self._notes = counts_of(frame), list(frame.design.notes)
        if estimate.units is not None:
            self._notes.append("Variances are robust, for the clusters or sampling weights.")

    @property
    def nobs(self) -> int:
        return int(self._groups["rows"].sum())

    @property
    def n_events(self) -> int:
        return int(self._groups["deaths"].sum())

    @cached_property
    def curves(self) -> KaplanMeierCurves:
        each = np.arange(len(self._labels))
        return KaplanMeierCurves(self._labels, each, self._baseline, each, self._steps["se"])

    def curves_of(self, frame: Frame) -> KaplanMeierCurves:
        index, se = frame.source_index, self._steps["se"]
        return KaplanMeierCurves(index, frame.positions, self._baseline, frame.strata, se)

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
                "n": _counts(self._groups["n"]),
                "events": _counts(np.bincount(steps["group"], steps["events"], size)),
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

    def table(self, times: Any = None, alpha: float = 0.05) -> pd.DataFrame:
        """The life table: a row for each event time of each group, or for each of `times`.

        Its columns are `group`, `time`, `at_risk`, `events` (since the row before), `survival`,
        `se`, `lower` and `upper`. As in R, a time past a group's follow-up has no row.
        """
        steps = self._steps if times is None else self._steps_at(np.unique(read_times(times)))
        survival = np.exp(-steps["cumhaz"])
        lower, upper = log_interval(steps["cumhaz"], steps["se"], alpha)
        return pd.DataFrame(
            {
                "group": pd.Categorical.from_codes(steps["group"], self._labels),
                "time": steps["time"],
                "at_risk": _counts(steps["at_risk"]),
                "events": _counts(steps["events"]),
                "survival": survival,
                "se": np.where(survival > 0, survival * steps["se"], np.nan),
                "lower": lower,
                "upper": upper,
            }
        )

    def at_risk(self, times: Any) -> pd.DataFrame:
        """The number under observation, one row a group and one column a time."""
        frame, grid, size = self.model.frame, read_times(times), len(self._labels)
        check_size("A table of numbers at risk", size, len(grid), "Ask for fewer times.")
        ordered, place = np.unique(grid, return_inverse=True)
        width = len(ordered) + 1

        def still_to_pass(ends: Floats) -> Floats:
            cells = frame.strata * width + np.searchsorted(ordered, reach(ends), side="right")
            sums = np.bincount(cells, frame.weights, size * width).reshape(size, width)
            return sums[:, :0:-1].cumsum(axis=1)[:, ::-1]

        counts = still_to_pass(frame.y.stop)
        if frame.y.start is not None:  # those who start at 0 are there at 0, as in a trial's table
            counts = counts - still_to_pass(np.where(frame.y.start > 0, frame.y.start, -1))
        return pd.DataFrame(_counts(counts[:, place]), self._labels, pd.Index(grid, name="time"))

    def logrank(self, *, rho: float = 0, strata: Any = None) -> LogRank:
        """Test whether the groups' curves differ.

        Parameters
        ----------
        rho : float
            Each event time weighs S(t-)^rho: 0 is the log-rank test, and 1 Peto and Peto's.
        strata : array-like, optional
            One value for each row of the data. Groups are compared only within a stratum, as
            they are under ``strata()`` in the formula.
        """
        if len(self._labels) < 2:
            raise ArcsurvError(
                "The log-rank test needs two groups or more, and there is one. Name a grouping "
                "on the right of the formula, as in Surv(time, status) ~ trt."
            )
        rho = check_number("rho", rho)
        if rho == 0 and strata is None and self._overall_test:
            return self._overall_test
        return logrank(self.model.frame, rho, strata)

    def summary(self, alpha: float = 0.05, *, tau: float | None = None) -> Summary:
        """`tidy` and the log-rank test, laid out as R prints them."""
        table, level, test = self.tidy(alpha, tau=tau), f"{1 - alpha:g}", self._overall_test
        names = {"median_lower": f"{level}LCL", "median_upper": f"{level}UCL"}
        return Summary(
            "Kaplan-Meier estimate" + (f": {self.design.formula}" if self.design.formula else ""),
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
        times: Any = None,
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
        size = len(self._labels)
        detailed = self._model is not None and size <= MOST_LABELLED
        ax = axes(ax, (6.4, 4.2 + (0.3 + 0.2 * size) * (at_risk and detailed)))
        drawn = len(ax.get_lines())
        self.curves.plot(ax, ci=ci and size <= MOST_LABELLED, alpha=alpha)
        colors = [line.get_color() for line in ax.get_lines()[drawn:]]
        end = self._groups["follow_up"].max()
        ticks = time_ticks(end) if times is None else np.unique(read_times(times))
        ax.set(xticks=ticks, xlim=(0, 1.02 * ticks.max(initial=end) or 1))
        if (test := self._overall_test) and (legend := ax.get_legend()):
            p = "< 0.001" if test.pvalue < 0.001 else f"= {format_p(test.pvalue, 2)}"
            legend.set_title(f"Log-rank p {p}")
        if censored and detailed:
            frame = self.model.frame
            groups, when = frame.strata[~frame.y.event], frame.y.stop[~frame.y.event]
            heights = np.exp(-self.curves.cumhaz_of(groups, when[:, None])[:, 0])
            mark_censoring(ax, when, heights, groups, colors)
        if at_risk and detailed:
            add_numbers_at_risk(ax, self.at_risk(ticks), colors)
        return ax

    def __repr__(self) -> str:
        return self.summary().as_text()

    @cached_property
    def _labels(self) -> pd.Index:
        return pd.Index(self.design.strata_labels or ["all"])

    @cached_property
    def _estimate(self) -> ProductLimit:
        frame = self.model.frame
        return ProductLimit(RiskSets(frame.y, frame.strata, frame.weights), frame.cluster)

    @cached_property
    def _baseline(self) -> Steps:
        steps = self._steps
        log_cumhaz = np.log(steps["cumhaz"])
        return Steps(steps["time"], steps["group"], log_cumhaz, self._groups["follow_up"])

    @cached_property
    def _overall_test(self) -> LogRank | None:
        comparison = self.design.comparison
        arms = len(self._labels) if comparison is None else comparison[0].max() + 1
        return logrank(self.model.frame) if 2 <= arms <= _MOST_TESTED else None

    def _steps_at(self, times: Floats) -> dict[str, Any]:
        """The steps' columns, read at other times."""
        at_risk, steps, groups = self.at_risk(times), self._steps, np.arange(len(self._labels))
        since = np.searchsorted(reach(times), steps["time"])
        events = np.zeros((len(groups), len(times) + 1))
        np.add.at(events, (steps["group"], since), steps["events"])
        cumhaz = self.curves.cumhaz(times).to_numpy()
        columns = {
            "group": groups[:, None],
            "time": times,
            "at_risk": at_risk.to_numpy(),
            "events": events[:, :-1],
            "cumhaz": cumhaz,
            "se": self.curves.se_at(groups, times),
        }
        return {k: np.broadcast_to(v, cumhaz.shape)[~np.isnan(cumhaz)] for k, v in columns.items()}


def _counts(weights: Any) -> Any:
    """Sums of weights, as integers if they all are."""
    whole = np.round(weights)
    return whole.astype(np.int64) if np.allclose(weights, whole, 1e-12, 1e-9) else weights
