"""The named columns of a table of records, and errors that point to its rows."""

from typing import Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Bools
from arcsurv.columns import Factor, as_factor, name_rows, read_column
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.formula import as_dataframe

FILL_OR_DROP = "Fill it in, or leave the rows out."


def column_of(table: Any, name: Any, what: str) -> pd.Series:
    """The column, or the level of the index, that `name` names in the table called `what`."""
    table = as_dataframe(table)
    if pd.api.types.is_hashable(name) and name is not None:
        if name in table.columns:
            if table[name].ndim > 1:
                raise ArcsurvError(f"{what} has several columns called {name!r}. Keep one.")
            return table[name]
        if name in table.index.names:
            return table.index.get_level_values(name).to_series(index=table.index)
    shown = repr(name) if pd.api.types.is_scalar(name) else f"given as a {type(name).__name__}"
    raise ArcsurvError(
        f"{what} has no column {shown}. Name one of {first_few(map(repr, table.columns), 20)}."
    )


def read_labels(column: pd.Series) -> Factor:
    """Ids or test names, in rising order. Padding is ignored, and blank text is missing."""
    factor = as_factor(read_column(column, str(column.name)))
    trimmed = [(x.strip() or None) if isinstance(x, str) else x for x in factor.levels]
    codes, levels = pd.factorize(np.array(trimmed, dtype=object), sort=True)
    return Factor(np.append(codes, -1)[factor.codes], levels.tolist())


def refuse(at_fault: Bools, column: pd.Series, fault: str, remedy: str) -> None:
    """If any row is at fault, raise an error that names the column, the rows and their values."""
    if at_fault.any():
        values = first_few(column.iloc[np.flatnonzero(at_fault)[:6]].dropna())
        raise ArcsurvError(
            f"{column.name} {fault} in {name_rows(at_fault, column.index)}"
            f"{': ' if values else ''}{values}. {remedy}"
        )
