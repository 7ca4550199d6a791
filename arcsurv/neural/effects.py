"""A covariate's effect: the same rows, with that covariate set to one value after another."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.checks import check_choice
from arcsurv.exceptions import ArcsurvError
from arcsurv.formula import Design, as_dataframe
from arcsurv.formula.table import Table, is_table
from arcsurv.frame import Frame
from arcsurv.neural.inputs import dense

_MOST_ROWS = 2000  # their mean is as good as that of all, to the eye
_MOST_LEVELS = 10
_POINTS = 40


def counterfactuals(design: Design, variable: str, data: Any) -> Iterator[tuple[Any, Frame]]:
    """Each value of the variable, with a frame in which every complete row has that value."""
    frame = design.encode(data)
    if not len(frame):
        raise ArcsurvError("No row of the data is complete, so there is nothing to average over.")
    column: Any
    if is_table(data) and design.columns:
        table = Table(data)
        check_choice("variable", str(variable), design.columns)
        label = table.label_of(str(variable))
        rows = as_dataframe(data).iloc[frame.positions]
        column, rows = rows[label], rows.iloc[_some(len(rows))].copy()
        for value in _values(column.dropna()):
            rows[label] = value
            yield value, design.encode(rows)
    else:
        column, *others = design.columns_of(variable)
        if others:
            raise ArcsurvError(f"{variable} has several columns. Pass the data as a DataFrame.")
        values, frame = (
            _values(pd.Series(dense(frame.X[:, [column]])[:, 0])),
            frame.take(_some(len(frame))),
        )
        for value in values:
            X = np.array(dense(frame.X))
            X[:, column] = value
            yield value, replace(frame, X=X)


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
