"""What every model's curves can do."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.checks import check_flag, check_number, check_size
from arcsurv.curves.marks import marked
from arcsurv.curves.pieces import Pieces
from arcsurv.curves.times import reach, read_time, read_times
from arcsurv.exceptions import ArcsurvError
from arcsurv.linalg.chunks import IN_MEMORY, chunks
from arcsurv.numerics import ROUNDING, critical_value
from arcsurv.plotting.curves import MOST_LABELLED, MOST_LINES, plot_curves
from arcsurv.plotting.style import literal
from arcsurv.progress import Clocked

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_HALF = (-np.log(0.5 + ROUNDING), -np.log(0.5 - ROUNDING))  # cumulative hazards either side of 1/2
_PLOT_POINTS = 1000
_BISECTIONS = 60
_PRECISE_CUMHAZ = 14  # survival above exp(-14) can be divided by, with ten digits left


class Curves(Clocked, ABC):
    """Survival curves, one a row, computed on demand.

    Every method answers on the index of the table that the curves were asked for, with NaN in
    the place of a row that had a missing value.

    Attributes
    ----------
    index : pandas.Index
        The table's rows, or Kaplan-Meier's groups.
    positions : ndarray
        Where in `index` the complete rows are.
    follow_up : ndarray
        For each complete row, the last time to which the fitted data followed its stratum.
    cause : object
        None, or the competing cause whose cumulative incidence these curves show.

    Examples
    --------
    >>> from arcsurv import KaplanMeier, Surv
    >>> curves = KaplanMeier(Surv([1, 2, 3, 4], [1, 1, 1, 1])).fit().curves
    >>> curves.at([0.5, 1, 1.5, 2, 5])
    time  0.5   1.0   1.5  2.0  5.0
    all   1.0  0.75  0.75  0.5  NaN
    >>> curves.median().item(), curves.rmst(4).item()
    (2.5, 2.5)
    """

    stepwise = True
    cause: object = None  # with one, `cumhaz_of` is -log(1 - its cumulative incidence)
    quantity = "Survival probability"

    def __init__(self, index: pd.Index, positions: Ints, follow_up: Floats | float) -> None:
        self.index = index
        self.positions = positions
        self.follow_up = np.broadcast_to(np.asarray(follow_up, np.float64), positions.shape)

    # What a model gives. These see the complete rows only, and ignore the end of follow-up.

    @abstractmethod
    def cumhaz_of(self, rows: Ints, times: Floats) -> Floats:
        """The cumulative hazards of `rows`, at common `times` (1, m) or their own (rows, 1)."""

    @abstractmethod
    def _knots(self, rows: Ints) -> Floats:
        """The times at which the curves of `rows` jump or bend."""

    def _first_reaching(self, cumhaz: float) -> Floats:
        """When each row's cumulative hazard first reaches a level, or NaN; here by bisection."""
        low, high = np.zeros(len(self.positions)), self.follow_up
        reaches = self.cumhaz_of(self._rows, high[:, None])[:, 0] >= cumhaz
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            there = self.cumhaz_of(self._rows, middle[:, None])[:, 0] >= cumhaz
            low, high = np.where(there, low, middle), np.where(there, middle, high)
        if self.stepwise:
            knots = np.append(np.unique(self._knots(self._rows)), np.inf)
            high = knots[np.searchsorted(knots, low)]
        return np.where(reaches, high, np.nan)

    @abstractmethod
    def _rmst(self, tau: float) -> Floats:
        """The area under each row's curve up to `tau`."""

    def _bounds(self, rows: Ints, times: Floats, alpha: float) -> tuple[Floats, Floats]:
        """Lower and upper limits of what `at` shows, (rows, m), at `times` (m,)."""
        variance = np.empty((len(rows), len(times)))
        parameters = self.variance_terms(rows[:1], times[None, :1])[1].shape[2]
        for block in chunks(len(times), len(rows) * parameters, IN_MEMORY):
            own, gradient = self.variance_terms(rows, times[None, block])
            variance[:, block] = own + np.einsum("ijk,ijk->ij", gradient, gradient)
        se = np.sqrt(np.maximum(variance, 0))
        return log_interval(self.cumhaz_of(rows, times[None]), se, alpha)

    def variance_terms(self, rows: Ints, times: Floats) -> tuple[Floats, Floats]:
        """`own` (rows, m) and `gradient` (rows, m, k), at the `times` that `cumhaz_of` takes.

        The variance of H(b) - H(a) is own(b) - own(a) + |gradient(b) - gradient(a)|^2: the first
        part comes from the baseline's independent steps, and the second from the parameters.
        """
        raise ArcsurvError(
            "These curves have no confidence intervals. Those of Kaplan-Meier and of unpenalised "
            "regressions have them; for a penalised fit, use bootstrap()."
        )

    def _given(self, time: float) -> "Curves":
        """The curves of rows that are free of events at `time`."""
        if self.cause is not None:
            raise ArcsurvError(
                f"The risk after time {time:g} depends on every cause, and this model has only "
                f"cause {self.cause!r}. Use CauseSpecificModel."
            )
        return _Conditional(self, time)

    def _shown(self, cumhaz: Floats) -> Floats:
        return np.exp(-cumhaz) if self.cause is None else -np.expm1(-cumhaz)

    @property
    def proportional(self) -> bool:
        """Whether these are the curves of a model whose hazards are proportional within strata."""
        return False

    @property
    def risk_strata(self) -> Ints | None:
        """The strata within which the model's risk scores can be compared, if it has any."""
        return None

    def log_risk(self, rows: Ints, time: float) -> Floats:
        """The prediction at `time` on the scale of a Cox model's linear predictor."""
        return log_cumhaz(self.cumhaz_of(rows, np.array([[time]]))[:, 0])

    # What a user calls.

    def at(self, times: ArrayLike, extend: bool = False) -> pd.DataFrame:
        """Survival, one row a subject and one column a time.

        Curves are right-continuous. Past the last follow-up they are NaN, or with `extend` they
        keep their last value.
        """
        grid = self._grid(times)
        return self._table(self._shown(self.cumhaz_of(self._rows, grid[None])), grid, extend)

    def cumhaz(self, times: ArrayLike, extend: bool = False) -> pd.DataFrame:
        """The cumulative hazard, -log of `at`."""
        grid = self._grid(times)
        return self._table(self.cumhaz_of(self._rows, grid[None]), grid, extend, "cumhaz")

    def conf_int(
        self, times: ArrayLike, alpha: float = 0.05, extend: bool = False
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The lower and the upper pointwise confidence limits of `at`."""
        grid = self._grid(times)
        lower, upper = self._bounds(
            self._rows, grid, check_number("alpha", alpha, 0, 1, strict=True)
        )
        return self._table(lower, grid, extend), self._table(upper, grid, extend)

    def given(self, time: float) -> "Curves":
        """The curves of those who are free of events at `time`: S(t) / S(time), and 1 before.

        Times keep their origin. A row that cannot survive to `time` gives NaN.
        """
        return self._given(read_time(time, "given"))

    def median(self) -> pd.Series:
        """The time at which each curve reaches 1/2, or NaN if it never does.

        A curve that rests exactly on 1/2 has the midpoint of that step as its median, as in R.
        """
        return pd.Series(self.expand(self._median(self._first_reaching)), self.index, name="median")

    def rmst(self, tau: float, extend: bool = False) -> pd.Series:
        """The restricted mean survival time: the area under each curve from 0 to `tau`.

        It is NaN for a curve that is still above 0 when its follow-up ends before `tau`, unless
        `extend` carries the last value on, as R does.
        """
        end = read_time(tau, "tau")
        area = self._rmst(end)
        if not check_flag("extend", extend):
            short = np.flatnonzero(self._past_follow_up(self._rows, np.array([end]))[:, 0])
            area[short[np.isfinite(self.cumhaz_of(short, np.array([[end]]))[:, 0])]] = np.nan
        return pd.Series(self.expand(area), self.index, name="rmst")

    def plot(self, ax: "Axes | None" = None, *, ci: bool = False, alpha: float = 0.05) -> "Axes":
        """Draw the curves, with their confidence bands if `ci`.

        Up to 10 rows get a legend. More are shaded by risk, and of more than 100 rows, 100 that
        are evenly spaced in risk stand for the rest.
        """
        rows = self._rows
        if not len(rows):
            raise ArcsurvError("There is no curve to plot: no row of the data is complete.")
        if len(rows) > MOST_LABELLED:
            middle = float(np.median(np.append(self._knots(rows), self.follow_up.max())))
            by_risk = np.argsort(self.cumhaz_of(rows, np.array([[middle]]))[:, 0], kind="stable")
            shown = np.linspace(0, len(rows) - 1, min(len(rows), MOST_LINES))
            rows = by_risk[shown.round().astype(np.int64)]
        times = self._plot_times(rows)
        unseen = self._past_follow_up(rows, times)
        lines = [self._shown(self.cumhaz_of(rows, times[None]))]
        if check_flag("ci", ci):
            lines += self._bounds(rows, times, check_number("alpha", alpha, 0, 1, strict=True))
        survival, *band = (np.where(unseen, np.nan, line) for line in lines)
        labels = self.index[self.positions[rows]]
        total, rising = len(self.positions), self.cause is not None
        ax = plot_curves(times, survival, band, labels, total, self.stepwise, ax, rising)
        ax.set_ylabel(literal(self.quantity))
        return ax

    def expand(self, values: Floats) -> Floats:
        """Put the complete rows' values in their places, with NaN for the other rows."""
        full = np.full((len(self.index), *values.shape[1:]), np.nan)
        full[self.positions] = values
        return full

    def __len__(self) -> int:
        return len(self.index)

    def __repr__(self) -> str:
        return f"<Curves of {len(self):,} rows: at(), cumhaz(), median(), rmst(), plot()>"

    @property
    def _rows(self) -> Ints:
        return np.arange(len(self.positions))

    def _grid(self, times: ArrayLike) -> Floats:
        grid = read_times(times)
        check_size("A table of curves", len(self), len(grid), "Ask for fewer rows or times.")
        return grid

    def _median(self, first_reaching: Callable[[float], Floats]) -> Floats:
        reaches, leaves = map(first_reaching, _HALF)
        return (reaches + np.fmin(leaves, self.follow_up)) / 2

    def _past_follow_up(self, rows: Ints, times: Floats) -> Bools:
        return times > self.follow_up[rows, None] * (1 + ROUNDING)

    def _table(self, values: Floats, times: Floats, extend: bool, shows: str = "") -> pd.DataFrame:
        if not check_flag("extend", extend):
            values[self._past_follow_up(self._rows, times)] = np.nan
        columns = pd.Index(times, name="time")
        table = pd.DataFrame(self.expand(values), self.index, columns, copy=False)
        shows = shows or ("survival" if self.cause is None else "risk")
        return marked(table, shows, self.cause, self.proportional, self._first_hazard())

    def _first_hazard(self) -> float:
        """The time before which no curve has left its start."""
        if not (self.stepwise and len(self.positions)):
            return 0.0
        return float(self._knots(self._rows).min(initial=self.follow_up.max()))

    def _plot_times(self, rows: Ints) -> Floats:
        """Every step, or a grid as fine as the eye can see; and where each curve ends."""
        ends, knots = self.follow_up[rows], self._knots(rows)
        if not self.stepwise or len(knots) > _PLOT_POINTS:
            knots = np.linspace(0, ends.max(), _PLOT_POINTS)
        return np.unique(np.concatenate([[0], knots[knots <= ends.max()], ends]))


class JoinedCurves(Curves):
    """Curves whose hazard is joined from pieces of those of `source`."""

    def __init__(
        self, index: pd.Index, positions: Ints, follow_up: Floats, source: Curves, pieces: Pieces
    ) -> None:
        super().__init__(index, positions, follow_up)
        self.stepwise, self._source, self._pieces = source.stepwise, source, pieces

    def cumhaz_of(self, rows: Ints, times: Floats) -> Floats:
        return self._pieces.cumhaz(rows, times)

    def variance_terms(self, rows: Ints, times: Floats) -> tuple[Floats, Floats]:
        return self._pieces.variance_terms(rows, times)

    def _knots(self, rows: Ints) -> Floats:
        pieces = self._pieces
        knots = self._source._knots(pieces.rows[np.isin(pieces.owner, rows)])
        return knots[knots > reach(pieces.start.min(initial=np.inf))]

    def _first_hazard(self) -> float:
        after_start = np.nextafter(self._pieces.start.min(initial=np.inf), np.inf)
        return max(super()._first_hazard(), float(after_start))

    def _rmst(self, tau: float) -> Floats:
        return self._areas(self._rows, tau)

    def _areas(self, rows: Ints, tau: float) -> Floats:
        """Sums over the steps, or for smooth curves an adaptive quadrature."""
        from scipy.integrate import quad_vec

        def survival(some: Ints, times: Floats) -> Floats:
            return np.exp(-self.cumhaz_of(some, np.atleast_2d(times)))

        knots = np.unique(self._knots(rows))
        edges = np.concatenate([[0], knots[knots < tau], [tau]])
        if not self.stepwise and len(rows):
            area = quad_vec(partial(survival, rows), 0, tau, norm="max", limit=200, points=edges)
            return area[0][:, 0]
        size = len(edges) * len(self._pieces.rows) // max(len(self.positions), 1)
        parts = (
            survival(rows[b], edges[:-1]) @ np.diff(edges)
            for b in chunks(len(rows), size, IN_MEMORY)
        )
        return np.concatenate([np.empty(0), *parts])


class _Conditional(JoinedCurves):
    """Each row has one piece, from `time` on."""

    def __init__(self, source: Curves, time: float) -> None:
        before = source.cumhaz_of(source._rows, np.array([[time]]))[:, 0]
        rows = np.flatnonzero(np.isfinite(before))
        start, stop = np.full(len(rows), time), np.full(len(rows), np.inf)
        pieces = Pieces(source, rows, np.arange(len(rows)), start, stop)
        positions, follow_up = source.positions[rows], source.follow_up[rows]
        super().__init__(source.index, positions, follow_up, source, pieces)
        self._time, self._before = time, before[rows]

    @property
    def proportional(self) -> bool:
        return self._source.proportional

    @property
    def risk_strata(self) -> Ints | None:
        strata = self._source.risk_strata
        return None if strata is None else strata[self._pieces.rows]

    def _rmst(self, tau: float) -> Floats:
        source, survived = self._source, min(self._time, tau)
        later = (source._rmst(tau) - source._rmst(survived))[self._pieces.rows]
        area = survived + later * np.exp(np.minimum(self._before, _PRECISE_CUMHAZ))
        unlikely = np.flatnonzero(self._before > _PRECISE_CUMHAZ)
        area[unlikely] = self._areas(unlikely, tau)
        return area


def log_interval(cumhaz: Floats, se: Floats, alpha: float) -> tuple[Floats, Floats]:
    """R's default interval for survival: symmetric in log S, capped at 1, and NaN where S is 0."""
    margin = np.where(np.isinf(cumhaz), np.nan, critical_value(alpha) * se)
    return np.exp(-cumhaz - margin), np.exp(np.minimum(margin - cumhaz, 0))


def log_cumhaz(cumhaz: Floats) -> Floats:
    """Logs, with a certain survival or event put just beyond the other predictions."""
    known = cumhaz[(cumhaz > 0) & np.isfinite(cumhaz)]
    if not len(known):
        return (cumhaz > 0).astype(np.float64)
    with np.errstate(divide="ignore"):
        return np.log(cumhaz).clip(np.log(known.min()) - np.log(2), np.log(known.max()) + np.log(2))
