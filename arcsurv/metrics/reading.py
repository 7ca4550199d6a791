"""From a score's arguments to its sample, and back to the shape that was asked for."""

from typing import Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats, Ints
from arcsurv.columns import as_factor, as_numbers, name_rows, read_column, shared_index
from arcsurv.curves import Curves, read_times
from arcsurv.exceptions import ArcsurvError
from arcsurv.metrics.sample import Sample
from arcsurv.surv import Surv

_PARTIAL_GAPS = (
    " has a gap at some times only, in {}. A table from at() is NaN past the last follow-up: "
    "score earlier horizons, or give the curves themselves."
)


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
    infinite = np.isinf(table).any(axis=1)
    for problem, wrong in {
        "weights is negative or infinite in {}. Correct it.": (w < 0) | np.isinf(w),
        name + " is infinite in {}. Correct it, or leave the rows out.": infinite,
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
    return Sample(
        kept, w[keep], strata, cluster, table[keep], _times_of(values), curves, rows[keep]
    )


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


def _times_of(values: Any) -> Floats | None:
    """The times of a table that curves gave, which names its columns "time"."""
    timed = isinstance(values, pd.DataFrame) and values.columns.name == "time"
    return read_times(values.columns, "The table's columns") if timed else None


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
