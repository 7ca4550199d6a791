"""What a table from `at()` remembers, so that a score reads it rightly."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats

_KEY = "curves"
_MOST_VALUES = 1024
_MOST_ROWS = 64


class Mark(NamedTuple):
    """Kept in a table's `attrs`, which pandas hands on to selections and to arithmetic alike."""

    shows: str  # "survival", "risk" (of one cause) or "cumhaz"
    cause: object
    proportional: bool
    first_hazard: float  # before this time, every curve is at its start
    values: tuple[float, ...]  # a few of the table's, which tell it from 1 - table

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        return self  # pandas copies attrs at every step


def marked(
    table: pd.DataFrame, shows: str, cause: object, proportional: bool, first_hazard: float
) -> pd.DataFrame:
    """The table, with its mark."""
    rows = min(len(table), _MOST_ROWS, 1 + _MOST_VALUES // max(table.shape[1], 1))
    values: Floats = table.to_numpy()[np.linspace(0, len(table) - 1, rows).astype(np.int64)]
    telling = values[(values > 0) & (values < 1)]
    table.attrs[_KEY] = Mark(shows, cause, proportional, first_hazard, tuple(telling.tolist()))
    return table


def mark_of(table: object) -> Mark | None:
    """The mark of a table or column that came from curves."""
    mark = table.attrs.get(_KEY) if isinstance(table, pd.DataFrame | pd.Series) else None
    return mark if isinstance(mark, Mark) else None
