"""Cumulative incidence by group, with no model for the hazards."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from arcsurv.arrays import Floats, Ints
from arcsurv.base import Model
from arcsurv.checks import check_number
from arcsurv.columns import Level
from arcsurv.competing.causes import AllCauses, as_incidence, causes_in, find_cause, name_of
from arcsurv.competing.gray import GrayTest, gray_test, obstacle
from arcsurv.curves import Curves, Steps, read_times
from arcsurv.curves.aalen_johansen import AalenJohansenCurves, CumulativeIncidence, as_cumhaz
from arcsurv.curves.jackknife import running_sums
from arcsurv.curves.limits import risk_limits
from arcsurv.curves.times import reach
from arcsurv.frame import Frame
from arcsurv.kaplan_meier.differences import check_comparable
from arcsurv.kaplan_meier.groups import MOST_TESTED, GroupResults, as_counts
from arcsurv.kaplan_meier.model import GroupModel
from arcsurv.tables import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class AalenJohansenResults(GroupResults, AllCauses[Any]):
    """The cumulative incidence of each cause, in each group.

    Attributes
    ----------
    causes : tuple
        The values of the status that are causes.
    curves : Curves
        Survival free of every cause, a row a group.
    nobs, n_events : int
        The rows used and their events of any cause, unweighted.
    """

    kind = "aalen_johansen"
    saved: ClassVar[dict[str, type]] = GroupResults.saved | {
        "causes": tuple,
        "_by_cause": list,
        "_tests": list,
        "_round_table": dict,
    }

    def __init__(self, model: Model, options: dict[str, Any]) -> None:
        super().__init__(model, options)
        self.causes = causes_in(model.frame.y)

    def incidence_curves(self, newdata: Any = None, cause: object = None) -> Curves:
        """The risk of a cause over time: a row a group, or a row of `newdata` if given."""
        cause = find_cause(cause, self.causes)
        if newdata is not None:
            return self.incidence_of(self.frame_of(newdata), cause)
        each = np.arange(len(self._labels))
        return self._incidence_curves(self._labels, each, each, cause)

    def incidence_of(self, frame: Frame, cause: Level) -> Curves:
        return self._incidence_curves(frame.source_index, frame.positions, frame.strata, cause)

    @property
    def end_of_follow_up(self) -> float:
        return float(self._groups["follow_up"].max())

    def table(self, times: ArrayLike | None = None, alpha: float = 0.05) -> pd.DataFrame:
        """The life table: for each cause and group, a row for each event time or each of `times`.

        Its columns are `cause`, `group`, `time`, `at_risk`, `events` (of that cause, since the row
        before), `risk`, `se`, `lower` and `upper`. A time past a group's follow-up has no row.
        """
        parts = [self._life_table(times, **steps) for steps in self._by_cause]
        if not parts:  # no event, and so no cause: a table with no row
            empty = self._steps["time"]
            parts = [self._life_table(None, empty, risk=empty, se=empty)]
        table = pd.concat(parts, ignore_index=True)
        table.insert(0, "cause", pd.Index(self.causes).repeat(len(parts[0])))
        return self._with_limits(table, alpha)

    def tidy(self, alpha: float = 0.05, *, times: ArrayLike | None = None) -> pd.DataFrame:
        """`table` at some `times`; by default, at a few round ones within the follow-up."""
        if times is not None:
            return self.table(times, alpha)
        table = pd.DataFrame(self._round_table).astype({"group": pd.CategoricalDtype(self._labels)})
        return self._with_limits(table, alpha)

    def difference(
        self, times: ArrayLike, cause: object = None, alpha: float = 0.05
    ) -> pd.DataFrame:
        """Each later group's risk of a cause minus the first's.

        Returns
        -------
        DataFrame
            A row for each group and time: `estimate`, `lower`, `upper` and `pvalue`.
        """
        cause, grid = find_cause(cause, self.causes), read_times(times)
        each = np.arange(len(self._labels))
        curves = self._incidence_curves(self._labels, each, each, cause)
        table = curves.at(grid)

        def influences() -> Iterator[Floats]:
            incidence, sets = self._incidence(cause), self._estimate.sets
            for time, risk in zip(reach(grid), np.nan_to_num(table.to_numpy()).T):
                yield incidence.influence(sets.time <= time, risk[sets.stratum])

        return self._differences(table, curves.se_at(each, grid), influences, alpha)

    def gray_test(
        self, cause: object = None, *, rho: float = 0, strata: ArrayLike | None = None
    ) -> GrayTest:
        """Test whether the groups' cumulative incidence of a cause differs, as R's cuminc does.

        Parameters
        ----------
        cause
            One of `causes`.
        rho : float
            Each event time weighs (1 - F(t-))^rho, F being the groups' common incidence.
        strata : array-like, optional
            One value for each row of the data. Groups are compared only within a stratum, as
            they are under ``strata()`` in the formula.
        """
        cause, rho = find_cause(cause, self.causes), check_number("rho", rho)
        check_comparable(self._labels)
        if self._model is None and rho == 0 and strata is None and self._tests:
            return GrayTest(**self._tests[self.causes.index(cause)])
        frame = self.model.frame
        return gray_test(frame, frame.y.for_cause(cause).event, rho, strata)

    def summary(self, alpha: float = 0.05, *, times: ArrayLike | None = None) -> Summary:
        """Each group's events, `tidy` for each cause, and Gray's tests."""
        steps, size, level = self._steps, len(self._labels), f"{1 - alpha:g}"
        counts = pd.DataFrame({"n": as_counts(self._groups["n"])}, self._labels)
        tables = {"Events": counts}
        risks = self.tidy(alpha, times=times).set_index("group").rename_axis(None)
        risks = risks.rename(columns={"lower": f"{level}LCL", "upper": f"{level}UCL"})
        for cause, own in zip(self.causes, self._by_cause):
            name = name_of(cause)
            counts[name] = as_counts(np.bincount(steps["group"], own["events"], size))
            tables[f"Risk of {name}"] = risks[risks["cause"] == cause].drop(columns="cause")
        tests = [
            f"Gray's test, {name_of(cause)}= {GrayTest(**test).line}"
            for cause, test in zip(self.causes, self._tests)
        ]
        return Summary(
            self._title("Aalen-Johansen estimate"), self._facts, tables, tests, self._notes
        )

    def plot(
        self,
        ax: Axes | None = None,
        *,
        cause: object = None,
        ci: bool = True,
        alpha: float = 0.05,
        at_risk: bool = True,
        censored: bool = False,
        times: ArrayLike | None = None,
    ) -> Axes:
        """Draw the risk of a cause, with Gray's p-value and a table of numbers at risk.

        Without `cause`, every cause is drawn: a colour a group, and a dash a cause. The other
        options are those of `KaplanMeierResults.plot`.
        """
        causes = self.causes if cause is None and self.causes else [find_cause(cause, self.causes)]
        curves = {name_of(each): self.incidence_curves(cause=each) for each in causes}
        test = None
        if len(causes) == 1 and self._tests:
            test = ("Gray's", self._tests[self.causes.index(causes[0])]["pvalue"])
        return self._plot(curves, test, ax, ci, alpha, at_risk, censored, times)

    def _clusters(self, frame: Frame) -> Ints | None:
        """As in R's multi-state survfit, no weight is a count of rows."""
        weighted = frame.cluster is None and (frame.weights != 1).any()
        return np.arange(len(frame)) if weighted else frame.cluster

    def _incidence(self, cause: Level) -> CumulativeIncidence:
        return CumulativeIncidence(self._estimate, self.model.frame.y.for_cause(cause).event)

    @cached_property
    def _by_cause(self) -> list[dict[str, Floats]]:
        estimates = map(self._incidence, self.causes)
        return [{"events": each.events, "risk": each.risk, "se": each.se} for each in estimates]

    @cached_property
    def _tests(self) -> list[dict[str, Any]]:
        frame = self.model.frame
        if not 2 <= self._n_arms <= MOST_TESTED or obstacle(frame) or (frame.weights != 1).any():
            return []
        return [vars(self.gray_test(cause)) for cause in self.causes]

    def _incidence_curves(
        self, index: pd.Index, positions: Ints, groups: Ints, cause: Level
    ) -> AalenJohansenCurves:
        own, after = self._by_cause[self.causes.index(cause)], partial(self._risk_after, cause)
        steps = self._as_steps(as_cumhaz(own["risk"]))
        curves = AalenJohansenCurves(
            index, positions, steps, groups, own["se"], self.conf_type, after
        )
        return as_incidence(curves, cause)

    def _risk_after(self, cause: Level, time: float) -> tuple[Steps, Floats | None]:
        later, cumhaz = self._cumhaz_after(time)
        group, own = self._steps["group"][later], self._by_cause[self.causes.index(cause)]
        before = np.where(np.diff(group, prepend=-1), 1, np.exp(-np.roll(cumhaz, 1)))
        risk = running_sums(before * (own["events"] / self._steps["at_risk"])[later], group)
        se = None
        if self._model is not None:
            events = self.model.frame.y.for_cause(cause).event
            se = CumulativeIncidence(self._estimate.after(time), events).se
        return self._as_steps(as_cumhaz(risk), later), se

    def _with_limits(self, table: pd.DataFrame, alpha: float) -> pd.DataFrame:
        risk, se = table["risk"].to_numpy(), table["se"].to_numpy()
        lower, upper = risk_limits(risk, se, alpha, self.conf_type)
        return table.assign(lower=lower, upper=upper)

    @cached_property
    def _round_table(self) -> dict[str, list[Any]]:
        return self.table(self._round_times()).to_dict("list")

    def _round_times(self) -> Floats:
        end = self.end_of_follow_up
        unit = 10 ** np.floor(np.log10(end / 3)) if end else 1
        step = unit * max(size for size in (1, 2, 5) if size == 1 or 3 * size * unit <= end)
        return step * np.arange(1, end // step + 1) if end else np.zeros(1)


class AalenJohansen(GroupModel[AalenJohansenResults]):
    """The cumulative incidence of competing causes in each group, with no model for the hazards.

    Parameters
    ----------
    y : Surv
        An outcome with causes, such as ``Surv(time, status, censored=0)``. Delayed entry counts.
    groups, cluster, id, missing, conf_type
        As for `KaplanMeier`.
    weights : array-like, optional
        Sampling weights, whole or not, as in R's multi-state survfit.

    Examples
    --------
    >>> from arcsurv import datasets
    >>> formula = "Surv(time, status, censored=0) ~ sex"
    >>> aj = AalenJohansen.from_formula(formula, datasets.load_mgus2()).fit()
    >>> aj.incidence_curves(cause=1).at([120, 360]).round(3)
    time   120.0  360.0
    sex=F  0.074  0.157
    sex=M  0.055  0.104
    >>> round(aj.gray_test(cause=2).statistic, 2)
    11.65
    """

    outcomes = ("causes",)
    results_class = AalenJohansenResults
