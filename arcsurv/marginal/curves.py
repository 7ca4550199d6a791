"""Means of a model's curves over a population, one for each value of a variable."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from arcsurv.arrays import Floats, Ints
from arcsurv.curves import Curves, read_time
from arcsurv.exceptions import ArcsurvError
from arcsurv.frame import Frame
from arcsurv.kaplan_meier.differences import difference_table
from arcsurv.linalg.chunks import IN_MEMORY, chunks
from arcsurv.marginal.influence import Errors, MeanInfluence
from arcsurv.numerics import critical_value
from arcsurv.progress import progress_bar

_PLOT_CELLS = 10**7  # subjects x times, past which a plot is drawn on a coarser grid
_FEWEST_PLOT_TIMES = 50


class Population(NamedTuple):
    """The fitted rows over which curves are averaged, and how all fitted rows form units."""

    rows: Ints
    shares: Floats
    cluster: Ints | None
    copies: Floats  # by fitted row: how many independent subjects it stands for

    @classmethod
    def of(cls, frame: Frame, rows: Ints) -> Self:
        """Whole weights count as repeated rows, and a subject's rows are one unit."""
        weights = frame.weights
        cluster = frame.subject if frame.cluster is None else frame.cluster
        counts = frame.cluster is None and (weights == np.round(weights)).all()
        copies = weights if counts else np.ones(len(frame))
        return cls(rows, weights[rows] / weights[rows].sum(), cluster, copies)

    def errors(self, values: Floats, model: Errors) -> Floats:
        """The independent parts of the error of the mean of the subjects' `values`."""
        by_row = np.zeros(len(self.copies)) + model.by_row
        by_row += np.bincount(self.rows, self.shares * (values - self.shares @ values), len(by_row))
        by_row /= np.sqrt(self.copies)
        by_unit = by_row if self.cluster is None else np.bincount(self.cluster, by_row)
        return np.concatenate([by_unit, model.others])


@dataclass
class Arm:
    """The subjects' curves under one value. `make_influence` is called only for intervals."""

    curves: Curves
    make_influence: Callable[[], MeanInfluence]

    @cached_property
    def influence(self) -> MeanInfluence:
        return self.make_influence()

    def at(self, times: Floats) -> Floats:
        """exp(-H), a row a subject."""
        return np.exp(-self.curves.cumhaz_of(self.curves._rows, times[None]))


class MarginalCurves(Curves):
    """The mean curve of the fitted subjects if all had one value of a variable: a row a value.

    It has the methods of any `Curves`. Intervals allow for the estimation of the model and for
    the sampling of the subjects, and are symmetric on the scale of the curve.

    Examples
    --------
    >>> from arcsurv import RegCoxModel, datasets
    >>> model = RegCoxModel.from_formula("Surv(time, status) ~ age + sex", datasets.load_lung())
    >>> curves = model.fit(lam=0).marginal_curves("sex")
    >>> curves.at(365).round(3)
    time   365.0
    sex=1  0.340
    sex=2  0.523
    >>> list(curves.difference(365))
    ['estimate', 'lower', 'upper', 'pvalue']
    """

    def __init__(
        self, labels: pd.Index, arms: list[Arm], population: Population, intervals: bool
    ) -> None:
        follow_up = np.array([arm.curves.follow_up.min() for arm in arms])
        super().__init__(labels, np.arange(len(arms)), follow_up)
        self._arms, self._population, self._intervals = arms, population, intervals
        like = arms[0].curves
        self.stepwise, self.cause, self.quantity = like.stepwise, like.cause, like.quantity

    def difference(
        self, times: ArrayLike, alpha: float = 0.05, extend: bool = False
    ) -> pd.DataFrame:
        """Each later value's survival, or its risk of the cause, minus the first's.

        Returns
        -------
        DataFrame
            A row for each value and time: `estimate`, `lower`, `upper` and `pvalue`. After a
            penalty there is only the estimate, and the rest is NaN.
        """
        self._check_comparable()
        table = self.at(times, extend)
        se = np.full((len(self) - 1, table.shape[1]), np.nan)
        if self._intervals:
            se = self._standard_errors(self._rows, table.columns.to_numpy(), differences=True)
        return difference_table(self.index, table.columns, table.to_numpy(), se, alpha)

    def rmst_difference(
        self, tau: float, alpha: float = 0.05, extend: bool = False
    ) -> pd.DataFrame:
        """Each later value's restricted mean up to `tau` minus the first's; see `difference`.

        For a cause, the mean is the time that is not lost to it.
        """
        self._check_comparable()
        end, se = read_time(tau, "tau"), np.full(len(self) - 1, np.nan)
        if self._intervals:
            errors = np.array(
                [
                    self._population.errors(arm.curves._rmst(end), arm.influence.area(end))
                    for arm in self._arms
                ]
            )
            se = np.linalg.norm(errors[1:] - errors[0], axis=1)
        means = self.rmst(end, extend).to_numpy()[:, None]
        return difference_table(self.index, pd.Index([end], name="tau"), means, se, alpha)

    def cumhaz_of(self, rows: Ints, times: Floats) -> Floats:
        times, shares = np.broadcast_to(times, (len(rows), times.shape[1])), self._population.shares
        means = np.empty(times.shape)
        for place, row in enumerate(rows):
            for block in self._blocks(times.shape[1]):
                means[place, block] = 1 - shares @ (1 - self._arms[row].at(times[place, block]))
        with np.errstate(divide="ignore"):
            return -np.log(means.clip(0, 1))

    def _knots(self, rows: Ints) -> Floats:
        each = (self._arms[row].curves for row in rows)
        return np.unique(np.concatenate([own._knots(own._rows) for own in each]))

    def _rmst(self, tau: float) -> Floats:
        return np.array([self._population.shares @ arm.curves._rmst(tau) for arm in self._arms])

    def _bounds(self, rows: Ints, times: Floats, alpha: float) -> tuple[Floats, Floats]:
        margin = critical_value(alpha) * self._standard_errors(rows, times, differences=False)
        shown = self._shown(self.cumhaz_of(rows, times[None]))
        return np.maximum(shown - margin, 0), np.minimum(shown + margin, 1)

    def _standard_errors(self, rows: Ints, times: Floats, differences: bool) -> Floats:
        arms, se = [self._arms[row] for row in rows], []
        with progress_bar(len(times), "Intervals", None) as bar:
            for block in self._blocks(len(times)):
                values = [arm.at(times[block]) for arm in arms]
                for column, time in enumerate(times[block]):
                    errors = np.array(
                        [
                            self._population.errors(own[:, column], arm.influence.at(time))
                            for arm, own in zip(arms, values)
                        ]
                    )
                    se.append(
                        np.linalg.norm(errors[1:] - errors[0] if differences else errors, axis=1)
                    )
                    bar.update(1)
        return np.reshape(se, (len(times), len(rows) - differences)).T

    def _blocks(self, times: int) -> list[slice]:
        return list(chunks(times, len(self._population.rows) // 4, IN_MEMORY))

    def _plot_times(self, rows: Ints) -> Floats:
        times = super()._plot_times(rows)
        most = max(_PLOT_CELLS // len(self._population.rows), _FEWEST_PLOT_TIMES)
        if len(times) <= most:
            return times
        return np.union1d(np.linspace(0, times[-1], most), self.follow_up[rows])

    def _check_comparable(self) -> None:
        if len(self) < 2:
            raise ArcsurvError("A difference needs two curves or more. Give more values=.")
