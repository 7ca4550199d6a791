"""What Kaplan-Meier and Aalen-Johansen estimates share: groups, numbers at risk and the plot."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.base import Model, Results, counts_of
from arcsurv.checks import check_flag, check_size
from arcsurv.curves import Curves, Steps, last_times, read_times
from arcsurv.curves.jackknife import running_sums
from arcsurv.curves.product_limit import KaplanMeierCurves, ProductLimit
from arcsurv.curves.times import reach
from arcsurv.exceptions import first_few
from arcsurv.frame import Frame, note_on_few_clusters
from arcsurv.kaplan_meier.differences import check_comparable, difference_table
from arcsurv.plotting.curves import MOST_LABELLED
from arcsurv.plotting.kaplan_meier import (
    add_numbers_at_risk,
    dash_by_cause,
    mark_censoring,
    time_ticks,
)
from arcsurv.plotting.style import axes
from arcsurv.risk.riskset import RiskSets
from arcsurv.tables import format_p

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_TESTED = 50  # groups whose test of equal curves comes unasked


class GroupResults(Results):
    """An estimate that steps at each event time of each group.

    Attributes
    ----------
    nobs, n_events : int
        The rows used and their events, unweighted.
    conf_type : str
        The scale on which the confidence limits are symmetric.
    """

    saved: ClassVar[dict[str, type]] = {
        "conf_type": str,
        **dict.fromkeys(["_steps", "_groups"], dict),
        **dict.fromkeys(["_facts", "_notes"], list),
    }

    def __init__(self, model: Model, options: dict[str, Any]) -> None:
        super().__init__(model, options)
        frame, size, sets = model.frame, len(self._labels), self._estimate.sets
        self.conf_type: str = options["conf_type"]
        self._steps: dict[str, Any] = {
            "group": sets.stratum,
            "time": sets.time,
            "at_risk": self._estimate.at_risk,
            "events": sets.dead_weight,
            "cumhaz": self._estimate.cumhaz,
            "se": self._estimate.se,
        }
        self._groups: dict[str, Any] = {
            "rows": np.bincount(frame.strata, minlength=size),
            "deaths": np.bincount(frame.strata[frame.y.event], minlength=size),
            "n": np.bincount(frame.strata, frame.weights, size),
            "follow_up": last_times(frame.y.stop, frame.strata, size),
        }
        self._facts, self._notes = counts_of(frame), list(frame.design.notes)
        if self._estimate.units is not None:
            self._notes.append("Variances are robust, for the clusters or sampling weights.")
        if frame.cluster is not None:
            count = len(np.unique(frame.cluster))
            self._facts.append(f"number of clusters= {count}")
            self._notes += note_on_few_clusters(count, size)
        if len(single := self._labels[self._estimate.single_cluster]):
            self._notes.append(
                f"A group whose rows are all one cluster has no standard errors or limits: "
                f"{first_few(single)}. Leave out cluster(), or name smaller clusters."
            )

    @property
    def nobs(self) -> int:
        return int(self._groups["rows"].sum())

    @property
    def n_events(self) -> int:
        return int(self._groups["deaths"].sum())

    @cached_property
    def curves(self) -> KaplanMeierCurves:
        each = np.arange(len(self._labels))
        return self._curves(self._labels, each, each)

    def curves_of(self, frame: Frame) -> KaplanMeierCurves:
        return self._curves(frame.source_index, frame.positions, frame.strata)

    def at_risk(self, times: ArrayLike) -> pd.DataFrame:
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
        return pd.DataFrame(as_counts(counts[:, place]), self._labels, pd.Index(grid, name="time"))

    def __repr__(self) -> str:
        return self.summary().as_text()

    @cached_property
    def _labels(self) -> pd.Index:
        return pd.Index(self.design.strata_labels or ["all"])

    @cached_property
    def _estimate(self) -> ProductLimit:
        frame = self.model.frame
        return ProductLimit(RiskSets(frame.y, frame.strata, frame.weights), self._clusters(frame))

    def _clusters(self, frame: Frame) -> Ints | None:
        return frame.cluster

    @property
    def _n_arms(self) -> int:
        """How many groups a test compares: those within the formula's ``strata()``."""
        comparison = self.design.comparison
        return len(self._labels) if comparison is None else int(comparison[0].max()) + 1

    def _title(self, name: str) -> str:
        return f"{name}: {self.design.formula}" if self.design.formula else name

    def _life_table(
        self, times: ArrayLike | None, events: Floats, **values: Floats
    ) -> pd.DataFrame:
        """`group`, `time`, `at_risk`, `events` and the `values`, which are 0 before a first step.

        All are given by step. With `times` they are read there, within each group's follow-up.
        """
        group, time, at_risk = (self._steps[name] for name in ("group", "time", "at_risk"))
        if times is not None:
            grid, groups = np.unique(read_times(times)), np.arange(len(self._labels))
            seen = reach(self._groups["follow_up"])[:, None] >= grid
            at_risk = self.at_risk(grid).to_numpy()[seen]
            since = np.zeros((len(groups), len(grid) + 1))
            np.add.at(since, (group, np.searchsorted(reach(grid), time)), events)
            step, events = self._baseline.locate(groups, grid[None])[seen], since[:, :-1][seen]
            values = {name: np.append(value, 0)[step] for name, value in values.items()}
            group, column = seen.nonzero()
            time = grid[column]
        counts = {"at_risk": as_counts(at_risk), "events": as_counts(events)}
        names = pd.Categorical.from_codes(group, self._labels)
        return pd.DataFrame({"group": names, "time": time, **counts, **values})

    @cached_property
    def _baseline(self) -> Steps:
        return self._as_steps(self._steps["cumhaz"])

    def _curves(self, index: pd.Index, positions: Ints, groups: Ints) -> KaplanMeierCurves:
        steps, se = self._baseline, self._steps["se"]
        return KaplanMeierCurves(index, positions, steps, groups, se, self.conf_type, self._after)

    def _after(self, time: float) -> tuple[Steps, Floats | None]:
        later, cumhaz = self._cumhaz_after(time)
        se = None if self._model is None else self._estimate.after(time).se
        return self._as_steps(cumhaz, later), se

    def _as_steps(self, cumhaz: Floats, some: Bools | slice = slice(None)) -> Steps:
        time, group = self._steps["time"][some], self._steps["group"][some]
        with np.errstate(divide="ignore"):
            return Steps(time, group, np.log(cumhaz), self._groups["follow_up"])

    def _cumhaz_after(self, time: float) -> tuple[Bools, Floats]:
        """The steps after `time`, and -log of the product-limit estimate from those alone."""
        steps = self._steps
        later = steps["time"] > reach(np.array(time))
        hazard = np.minimum(steps["events"] / steps["at_risk"], 1)[later]
        with np.errstate(divide="ignore"):
            return later, running_sums(-np.log1p(-hazard), steps["group"][later])

    def _differences(
        self,
        values: pd.DataFrame,
        se: Floats,
        influences: Callable[[], Iterable[Floats]],
        alpha: float,
    ) -> pd.DataFrame:
        """Compare `values`, a row a group. `influences` gives each row's on each of its columns.

        Groups are independent, but for clusters that have rows in two of them.
        """
        check_comparable(self._labels)
        variance = se[1:] ** 2 + se[0] ** 2
        if self._model is None or self.model.frame.cluster is not None:
            groups, cluster = self.model.frame.strata, self.model.frame.cluster
            for column, influence in enumerate(influences()):
                on_first = np.bincount(cluster, influence * (groups == 0))[cluster]
                variance[:, column] -= 2 * np.bincount(groups, influence * on_first)[1:]
        se = np.sqrt(np.maximum(variance, 0))
        return difference_table(self._labels, values.columns, values.to_numpy(), se, alpha)

    def _plot(
        self,
        curves: Mapping[str, Curves],
        test: tuple[str, float] | None,
        ax: "Axes | None",
        ci: bool,
        alpha: float,
        at_risk: bool,
        censored: bool,
        times: ArrayLike | None,
    ) -> "Axes":
        """Draw each named set of curves, with a test's name and p-value as the legend's title."""
        for name, flag in {"ci": ci, "at_risk": at_risk, "censored": censored}.items():
            check_flag(name, flag)
        size = len(self._labels)
        detailed = self._model is not None and size <= MOST_LABELLED
        ax = axes(ax, (6.4, 4.2 + (0.3 + 0.2 * size) * (at_risk and detailed)))
        drawn = len(ax.get_lines())
        for each in curves.values():
            each.plot(ax, ci=ci and size <= MOST_LABELLED, alpha=alpha)
        if len(curves) > 1 and size <= MOST_LABELLED:
            dash_by_cause(ax, drawn, list(curves), list(self._labels))
        colors = [line.get_color() for line in ax.get_lines()[drawn : drawn + size]]
        end = self._groups["follow_up"].max()
        ticks = time_ticks(end) if times is None else np.unique(read_times(times))
        ax.set(xticks=ticks, xlim=(0, 1.02 * ticks.max(initial=end) or 1))
        if test and (legend := ax.get_legend()):
            name, p = test
            legend.set_title(f"{name} p {'< 0.001' if p < 0.001 else f'= {format_p(p, 2)}'}")
        if censored and detailed:
            frame = self.model.frame
            groups, when = frame.strata[~frame.y.event], frame.y.stop[~frame.y.event]
            for each in curves.values():
                heights = each._shown(each.cumhaz_of(groups, when[:, None])[:, 0])
                mark_censoring(ax, when, heights, groups, colors)
        if at_risk and detailed:
            add_numbers_at_risk(ax, self.at_risk(ticks), colors)
        return ax


def as_counts(weights: NDArray[Any]) -> NDArray[Any]:
    """Sums of weights, as integers if they all are."""
    whole = np.round(weights)
    return whole.astype(np.int64) if np.allclose(weights, whole, 1e-12, 1e-9) else weights
