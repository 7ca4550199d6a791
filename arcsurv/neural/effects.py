"""A covariate's effect: the same rows, with that covariate set to one value after another."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.arrays import dense
from arcsurv.checks import check_choice
from arcsurv.exceptions import ArcsurvError
from arcsurv.formula import Design, as_dataframe
from arcsurv.formula.table import Table, is_table
from arcsurv.frame import Frame

_MOST_ROWS = 2000  # their mean is as good as that of all, to the eye
_MOST_LEVELS = 10
_POINTS = 40


def counterfactuals(design: Design, variable: str, data: Any) -> Iterator[tuple[Any, Frame]]:
    """Each value of the variable, with a frame in which every complete row has that value."""
    frame = design.encode(data)
    if not len(frame):
        raise ArcsurvError("No row of the data is complete, so there is nothing to average over.")
    if is_table(data) and design.columns:
        return _in_table(design, variable, as_dataframe(data).iloc[frame.positions])
    return _in_matrix(frame, variable)


def _in_table(design: Design, variable: str, data: pd.DataFrame) -> Iterator[tuple[Any, Frame]]:
    label = Table(data).label_of(check_choice("variable", str(variable), design.columns))
    rows = data.iloc[_some(len(data))].copy()
    for value in _values(data[label]):
        rows[label] = value
        yield value, design.encode(rows)


def _in_matrix(frame: Frame, variable: str) -> Iterator[tuple[Any, Frame]]:
    column, *others = frame.design.columns_of(variable)
    if others:
        raise ArcsurvError(f"{variable} has several columns. Pass the data as a DataFrame.")
    rows = frame.take(_some(len(frame)))
    for value in _values(pd.Series(dense(frame.X[:, [column]])[:, 0])):
        X = np.array(dense(rows.X))
        X[:, column] = value
        yield value, replace(rows, X=X)


def _some(rows: int) -> Any:
    return np.random.default_rng(0).permutation(rows)[:_MOST_ROWS]


def _values(column: pd.Series) -> list[Any]:
    """Every level; or, of many numbers, some that occur in the middle 95%, evenly spaced."""
    levels = column.drop_duplicates().sort_values()
    if len(levels) <= _MOST_LEVELS or not pd.api.types.is_numeric_dtype(column):
        return levels.tolist()
    # Only values that occur will do if the formula makes a factor of them.
    low, high = np.quantile(column.to_numpy(float), [0.025, 0.975])
    wanted = np.linspace(low, high, _POINTS)
    places = np.searchsorted(levels.to_numpy(float), wanted).clip(max=len(levels) - 1)
    return levels.iloc[np.unique(places)].tolist()
