"""From a score's arguments, or a model's frame, to its sample."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.columns import Factor, as_factor, as_numbers, name_rows, read_column, shared_index
from arcsurv.curves import Curves, read_times
from arcsurv.curves.marks import mark_of
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.formula.subjects import check_intervals
from arcsurv.frame import Frame, LeftOut
from arcsurv.metrics.horizon import Outcomes
from arcsurv.metrics.predictions import FromCurves, FromTable
from arcsurv.metrics.sample import Sample
from arcsurv.metrics.subjects import first_rows, looks_split
from arcsurv.surv import Surv

Predicted = Curves | ArrayLike  # a model's curves, or numbers with one column a time

_PARTLY_MISSING = (
    " is missing at some times only, in {}. A table from at() is NaN past the last follow-up: "
    "score earlier horizons, or give the curves themselves."
)
_ONCE = "Each subject is scored once, by the forecast from its first row."


def frame_sample(frame: Frame, risk: Floats, curves: Curves, efron: bool = True) -> Sample:
    """The sample of a frame that `forecast_rows` gave, with a model's predictions for it."""
    if not len(frame):
        raise ArcsurvError(" ".join(["No row can be scored.", *frame.left_out.lines()]))
    outcomes = replace(_outcomes(frame.y, frame.weights, curves.cause), copies=frame.copies)
    clustered = frame.cluster is not None or frame.subject is not None
    return Sample(
        outcomes,
        FromCurves(curves, np.arange(len(frame)), outcomes.origin),
        risk,
        curves.risk_strata,
        frame.groups if clustered else None,
        efron,
        frame.subject is None and looks_split(frame.y, frame.left_out.y),
        frame.left_out,
        _ONCE if frame.subject is not None and frame.y.start is not None else "",
    )


def read_sample(
    y: Surv,
    predicted: Predicted | None,
    name: str,
    *,
    risk: ArrayLike | None = None,
    cause: object = None,
    efron: bool = True,
    **columns: ArrayLike | None,
) -> Sample:
    """Check a score's arguments, and leave out the rows with a missing value or no weight.

    `predicted` is the argument called `name`. `columns` are `weights`, `strata`, `cluster`, `id`.
    """
    if not isinstance(y, Surv):
        raise ArcsurvError(f"y must be a Surv(time, status), not a {type(y).__name__}.")
    if predicted is None:
        raise ArcsurvError(f"{name} must be a model's curves, or one number a row, not None.")
    curves = predicted if isinstance(predicted, Curves) else None
    tables = {} if isinstance(predicted, Curves) else {name: predicted}
    tables |= {} if risk is None else {"risk": risk}
    columns = {key: column for key, column in columns.items() if column is not None}
    index = shared_index({"y": y, **tables, **columns})
    numbers = {key: _read_numbers(table, key, index) for key, table in tables.items()}
    weights = _read_weights(columns.pop("weights", np.ones(len(y))), index)
    factors = {key: as_factor(read_column(column, key)) for key, column in columns.items()}
    codes = {key: factor.codes for key, factor in factors.items()}
    if curves is not None:
        codes["the curves"] = _rows_of(curves, len(y), index)
    for key, column in {"weights": weights, **codes, **numbers}.items():
        if len(column) != len(y):
            raise ArcsurvError(f"y has {len(y):,} rows, but {key} {len(column):,}. Give one each.")

    missing = {"y": y.missing, "weights": np.isnan(weights)}
    missing |= {key: column < 0 for key, column in codes.items()}
    missing |= {key: np.isnan(table.sum(axis=1)) for key, table in numbers.items()}
    left_out = _left_out(y, missing, weights)
    keep = ~np.any(list(missing.values()), axis=0) & (weights > 0)
    split = "id" not in codes and looks_split(y[~y.missing])
    if once := "id" in codes and y.start is not None:
        first, y = _subjects(y, factors["id"], index)
        keep &= first
    if not keep.any():
        raise ArcsurvError(
            "No row has an outcome, a prediction and a weight above 0. A table from at() is NaN "
            "past the last follow-up: give the curves themselves to learn the latest horizon."
        )

    codes = {key: column[keep] for key, column in codes.items()}
    outcomes = _outcomes(y[keep], weights[keep], _cause_of(predicted, cause))
    kept = {key: _table(tables[key], numbers[key][keep], outcomes) for key in tables}
    strata = codes.get("strata")
    if curves is not None and strata is None and curves.risk_strata is not None:
        strata = curves.risk_strata[codes["the curves"]]
    return Sample(
        outcomes,
        kept[name] if curves is None else FromCurves(curves, codes["the curves"], outcomes.origin),
        None if risk is None else _one_column(kept["risk"]),
        strata,
        codes.get("cluster", codes.get("id")),
        efron,
        split,
        left_out,
        _ONCE if once else "",
    )


def by_time(scores: list[float], times: Floats, asked: ArrayLike, name: str) -> float | pd.Series:
    """A number for one time, and a Series for a list of them."""
    if np.ndim(asked) == 0:
        return scores[0]
    return pd.Series(scores, pd.Index(times, name="time"), name=name)


def _outcomes(y: Surv, weights: Floats, cause: object) -> Outcomes:
    if cause is None and y.kind == "causes":
        raise ArcsurvError(
            f"The outcome has the causes {first_few(map(repr, y.causes or ()))}. Give one cause's "
            "incidence_curves(), or say with cause= which one the numbers predict."
        )
    if cause is not None and y.kind == "single":
        raise ArcsurvError(
            f"The predictions are for cause {cause!r}, but the outcome has no causes. To take "
            "competing events for censorings would overstate the observed risk. Give "
            "Surv(time, status, censored=0)."
        )
    if y.kind == "interval":
        raise ArcsurvError(
            "Scores need to know who had an event by each time, and a left- or interval-censored "
            "outcome does not say. Compare such models by their likelihoods, as with aic, or "
            "score their predictions against right-censored times with arcsurv.metrics."
        )
    case = y.event if cause is None else y.for_cause(cause).event  # type: ignore[arg-type]
    return Outcomes(Surv.from_clean(y.stop, y.event, y.start), case, weights, cause)


def _cause_of(predicted: Predicted, asked: object) -> object:
    """The cause that is scored. Curves and their tables know their own."""
    source = predicted if isinstance(predicted, Curves) else mark_of(predicted)
    if source is None:
        return asked
    if asked is not None and asked != source.cause:
        whose = "survival" if source.cause is None else f"the risk of cause {source.cause!r}"
        raise ArcsurvError(
            f"The predictions are {whose}, not the risk of cause {asked!r}. Give the model's "
            f"incidence_curves(newdata, cause={asked!r})."
        )
    return source.cause


def _subjects(y: Surv, ids: Factor, index: pd.Index | None) -> tuple[Bools, Surv]:
    """`first_rows`, among the rows whose outcome and subject are known."""
    subject, known = ids.codes, np.flatnonzero(~y.missing & (ids.codes >= 0))
    rows, index = y[known], pd.RangeIndex(len(y)) if index is None else index
    assert rows.start is not None
    check_intervals(rows.start, rows.stop, subject[known], pd.Index(ids.levels), index[known])
    first, place = np.zeros(len(y), np.bool_), np.zeros(len(y), np.int64)
    first[known], whole = first_rows(rows, subject[known])
    place[known] = np.arange(len(known))
    return first, whole[place] if len(known) else y


def _left_out(y: Surv, missing: dict[str, Bools], weights: Floats) -> LeftOut:
    rows = np.any(list(missing.values()), axis=0)
    counts = {key: int(column.sum()) for key, column in missing.items() if column.any()}
    return LeftOut(
        int(rows.sum()), int(y.event[rows].sum()), counts, int(np.sum(weights[~rows] == 0))
    )


def _table(given: ArrayLike, values: Floats, outcomes: Outcomes) -> FromTable:
    """A table from curves names its columns "time"."""
    mark, times = mark_of(given), None
    if isinstance(given, pd.DataFrame) and given.columns.name == "time":
        times = read_times(given.columns, "The table's columns")
    proportional = mark is None or mark.proportional
    return FromTable(values, outcomes.origin, times, mark, outcomes.cause is not None, proportional)


def _one_column(table: FromTable) -> Floats:
    if table.values.shape[1] != 1:
        raise ArcsurvError("risk must be one number a row, such as a model's predict().")
    return table.scores[:, 0].copy()


def _read_weights(values: ArrayLike | None, index: pd.Index | None) -> Floats:
    weights = as_numbers(read_column(values, "weights"), "weights", index)
    if (wrong := (weights < 0) | np.isinf(weights)).any():
        rows = name_rows(wrong, index)
        raise ArcsurvError(f"weights is negative or infinite in {rows}. Correct it.")
    return weights


def _read_numbers(values: ArrayLike, name: str, index: pd.Index | None) -> Floats:
    try:
        wide = np.ndim(values) == 2
    except ValueError:
        raise ArcsurvError(f"The rows of {name} differ in length.") from None
    columns = np.asarray(values).T if wide else [values]
    numbers = [as_numbers(read_column(column, name), name, index) for column in columns]
    table = np.array(numbers).T if numbers else np.empty(np.shape(values))
    missing = np.isnan(table)
    for problem, wrong in {
        " is infinite in {}. Correct it, or leave the rows out.": np.isinf(table).any(axis=1),
        _PARTLY_MISSING: missing.any(axis=1) & ~missing.all(axis=1),
    }.items():
        if wrong.any():
            raise ArcsurvError(name + problem.format(name_rows(np.asarray(wrong), index)))
    return table


def _rows_of(curves: Curves, size: int, index: pd.Index | None) -> Ints:
    """Which of the curves' complete rows goes with each outcome, or -1."""
    complete = np.arange(len(curves.positions))
    if size == len(complete):
        if index is not None:
            shared_index({"the curves": pd.Series(index=curves.index[curves.positions])}, index)
        return complete
    shared_index({"the curves": curves}, index)
    return np.nan_to_num(curves.expand(complete.astype(np.float64)), nan=-1).astype(np.int64)
