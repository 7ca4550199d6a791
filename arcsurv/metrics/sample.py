"""The rows that a score is computed on: outcomes and predictions, checked and without gaps."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.checks import check_size
from arcsurv.columns import as_factor, as_numbers, name_rows, read_column, shared_index
from arcsurv.curves import Curves, read_time
from arcsurv.curves.product_limit import ProductLimit
from arcsurv.curves.times import ROUNDING, reach
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.riskset import RiskSets
from arcsurv.surv import Surv

_PARTIAL_GAPS = (
    " has a gap at some times only, in {}. A table from at() is NaN past the last follow-up: "
    "score earlier horizons, or give the curves themselves."
)


@dataclass(frozen=True, eq=False)
class Sample:
    """Complete rows, with `values` (rows, columns) as predictions or `rows` of some `curves`."""

    y: Surv
    weights: Floats
    strata: Ints | None
    cluster: Ints | None
    values: Floats
    curves: Curves | None
    rows: Ints

    @cached_property
    def delayed(self) -> bool:
        """Whether any row enters after another has left."""
        return self.y.start is not None and bool(self.y.start.max() >= self.y.stop.min())

    @cached_property
    def pooled(self) -> ProductLimit:
        """The Kaplan-Meier estimate of all the rows together."""
        return ProductLimit(RiskSets(self.y, None, self.weights))

    @cached_property
    def latest(self) -> float:
        """The latest horizon that both these rows and the model's own were followed to."""
        ends = [self.y.stop] + ([self.curves.follow_up[self.rows]] if self.curves else [])
        return float(min(end.max() for end in ends))

    @cached_property
    def latest_weighable(self) -> float:
        """Where Kaplan-Meier's curve drops to 0 before other rows enter, if it does."""
        if not self.delayed:
            return np.inf
        emptied = self.pooled.sets.time[self.pooled.survival == 0]
        return float(emptied[emptied < self.y.stop.max()].min(initial=np.inf))

    def horizon(self, time: Any) -> float:
        """The user's horizon; for curves, the median event time by default."""
        if time is not None:
            return read_time(time, "time")
        if not self.y.event.any():
            raise ArcsurvError("There is no event to take a default horizon from. Give a time.")
        return min(float(np.median(self.y.stop[self.y.event])), self.latest)

    def check_horizons(self, times: Floats) -> None:
        """Refuse times past the end of follow-up."""
        if not len(times):
            raise ArcsurvError("times is empty. Give at least one horizon.")
        if (late := times > self.latest * (1 + ROUNDING)).any():
            whose = "these rows" if self.latest == self.y.stop.max() else "the model's own data"
            raise ArcsurvError(
                f"Cannot score at time {first_few(f'{time:.10g}' for time in times[late])}, "
                f"after the follow-up of {whose} has ended. The latest horizon that can be "
                f"scored is {self.latest:.10g}."
            )

    def columns(self, times: Floats) -> Floats:
        """The given predictions, one column a time."""
        if self.values.shape[1] != len(times):
            raise ArcsurvError(
                f"There are {len(times)} times but {self.values.shape[1]} columns of predictions. "
                "Give one column a time, or the model's survival_curves()."
            )
        return self.values

    def cumhaz(self, times: Floats) -> Floats:
        """-log of the predicted survival, (rows, times)."""
        self.check_horizons(times)
        if self.curves:
            check_size("A table of curves", len(self.rows), len(times), "Score fewer times.")
            return self.curves.cumhaz_of(self.rows, times[None])
        survival = self.columns(times)
        if (wrong := (survival < 0) | (survival > 1)).any():
            raise ArcsurvError(
                f"survival must hold probabilities, not {first_few(survival[wrong])}. "
                "Give the model's survival_curves(), or their at(times)."
            )
        with np.errstate(divide="ignore"):
            return -np.log(survival)

    def followed(self, time: float) -> Bools:
        """The rows that are under observation at `time` and have had no event by then."""
        y, time = self.y, min(time, self.latest)
        followed = np.where(y.event, y.stop > reach(np.array(time)), reach(y.stop) >= time)
        return followed if y.start is None else followed & (reach(y.start) < time)

    def outcomes(self, time: float) -> tuple[Floats, Floats]:
        """Each row's weight as an event by `time`, and as a survivor of it; all sum to 1.

        An event weighs its share of Kaplan-Meier's drop, and the survivors share what is left.
        Without delayed entry these are the inverse probability of censoring weights,
        1 / (n G(t-)); with it, they allow for late entry too.
        """
        if time > self.latest_weighable * (1 + ROUNDING):
            raise ArcsurvError(
                f"The latest horizon that can be scored is {self.latest_weighable:.10g}, when "
                "every row then at risk has an event, so that later entrants cannot be weighted. "
                "Leave out the rows that end by then."
            )
        sets = self.pooled.sets
        passed = int(np.searchsorted(sets.time, reach(np.array(time)), side="right"))
        events = self._event_weights * (sets.last <= passed)
        left = self.pooled.survival[passed - 1] if passed else 1.0
        survivors = self.weights * self.followed(time)
        if left > 0 and not survivors.any():
            raise ArcsurvError(
                f"Cannot score at time {time:.10g}, when no row is under observation. Choose a "
                f"horizon within the rows' follow-up; the latest is {self.latest:.10g}."
            )
        return events, survivors * (left and left / survivors.sum())

    @cached_property
    def _event_weights(self) -> Floats:
        pooled = self.pooled
        shares = np.append(0, pooled.before / pooled.at_risk)
        return self.weights * self.y.event * shares[pooled.sets.last]


def read_sample(
    y: Surv,
    *,
    values: Any = None,
    curves: Curves | None = None,
    name: str = "risk",
    weights: Any = None,
    strata: Any = None,
    cluster: Any = None,
) -> Sample:
    """Check a score's arguments, and leave out the rows with a gap or no weight."""
    if not isinstance(y, Surv):
        raise ArcsurvError(f"y must be a Surv(time, status), not a {type(y).__name__}.")
    given = {"y": y, name: values, "weights": weights, "strata": strata, "cluster": cluster}
    index = shared_index(given)
    columns: dict[str, Any] = {"weights": np.ones(len(y))}
    if weights is not None:
        columns["weights"] = as_numbers(read_column(weights, "weights"), "weights", index)
    for key in ("strata", "cluster"):
        if given[key] is not None:
            columns[key] = as_factor(read_column(given[key], key)).codes
    table = np.empty((len(y), 0)) if values is None else _read_table(values, name, index)
    rows = np.arange(len(y)) if curves is None else _rows_of(curves, len(y), index)
    for key, column in {**columns, name: table, "the curves": rows}.items():
        if len(column) != len(y):
            raise ArcsurvError(f"y has {len(y):,} rows, but {key} {len(column):,}. Give one each.")
    w = columns.pop("weights")
    gaps = np.isnan(table)
    for problem, wrong in {
        "weights is negative or infinite in {}. Correct it.": (w < 0) | np.isinf(w),
        name + " is infinite in {}. Correct it, or leave the rows out.": np.isinf(table).any(
            axis=1
        ),
        name + _PARTIAL_GAPS: gaps.any(axis=1) & ~gaps.all(axis=1),
    }.items():
        if wrong.any():
            raise ArcsurvError(problem.format(name_rows(np.asarray(wrong), index)))
    keep = ~y.missing & (w > 0) & ~gaps.any(axis=1) & (rows >= 0)
    for codes in columns.values():
        keep &= codes >= 0
    if not keep.any():
        raise ArcsurvError(
            "No row has an outcome, a prediction and a weight above 0. A table from at() is NaN "
            "past the last follow-up: give the curves themselves to learn the latest horizon."
        )
    kept = Surv.from_clean(y.stop[keep], y.event[keep], None if y.start is None else y.start[keep])
    strata, cluster = (columns[k][keep] if k in columns else None for k in ("strata", "cluster"))
    if strata is None and curves is not None and curves.risk_strata is not None:
        strata = curves.risk_strata[rows[keep]]
    return Sample(kept, w[keep], strata, cluster, table[keep], curves, rows[keep])


def read_predictions(y: Surv, predictions: Any, name: str, **others: Any) -> Sample:
    """A sample whose predictions are a model's curves, or a table of numbers."""
    if predictions is None:
        raise ArcsurvError(f"{name} must be a model's curves, or one prediction a row, not None.")
    if isinstance(predictions, Curves):
        return read_sample(y, curves=predictions, **others)
    return read_sample(y, values=predictions, name=name, **others)


def by_time(scores: Floats, times: Floats, asked: Any, name: str) -> Any:
    """A number for one time, and a Series for a list of them."""
    if np.ndim(asked) == 0:
        return float(scores[0])
    return pd.Series(scores, pd.Index(times, name="time"), name=name)


def _read_table(values: Any, name: str, index: pd.Index | None) -> Floats:
    try:
        wide = np.ndim(values) == 2
    except ValueError:
        raise ArcsurvError(f"The rows of {name} differ in length.") from None
    columns = np.asarray(values).T if wide else [values]
    numbers = [as_numbers(read_column(column, name), name, index) for column in columns]
    return np.array(numbers).T if numbers else np.empty(np.shape(values))


def _rows_of(curves: Curves, size: int, index: pd.Index | None) -> Ints:
    """Which of the curves' complete rows goes with each outcome, or -1."""
    if not isinstance(curves, Curves):
        raise ArcsurvError(f"curves must be a model's survival_curves(), not {type(curves)}.")
    complete = np.arange(len(curves.positions))
    if size == len(complete):
        if index is not None:
            shared_index({"the curves": pd.Series(index=curves.index[curves.positions])}, index)
        return complete
    shared_index({"the curves": curves}, index)
    return np.nan_to_num(curves.expand(complete.astype(np.float64)), nan=-1).astype(np.int64)
