"""What each column of the outcome holds, and the reading of dates that `teach` and sheets share."""

import datetime
import re

import pandas as pd

from arcsurv.active.cohort.cohort import Cohort
from arcsurv.formula.answers import Unreadable, tidy


def kind_of(cohort: Cohort, name: str) -> str:
    """What a column of the outcome holds: "status", "date", "days" or "number"."""
    if name == cohort.outcome.status_column:
        return "status"
    table = cohort.table
    for column in (name, *cohort.outcome.time_columns):  # an empty one is like its fellows
        if column in table and (table[column].dtype.kind in "mM" or table[column].count()):
            held = pd.api.types.infer_dtype(table[column])
            return "date" if "date" in held else "days" if "timedelta" in held else "number"
    return "number"


def read_date(cell: object) -> pd.Timestamp:
    """A date, or text with the year first: 01/02/2024 has two meanings."""
    try:
        if not isinstance(cell, datetime.date):
            if not re.match(r"\d{4}-\d\d-\d\d", tidy(cell)):
                raise ValueError
            cell = datetime.datetime.fromisoformat(tidy(cell).upper())
    except ValueError:
        raise Unreadable("is not a clear date: type it as YYYY-MM-DD") from None
    if cell.year <= pd.Timestamp.min.year:
        raise Unreadable("is centuries ago: correct the year")
    if cell.year >= pd.Timestamp.max.year:
        raise Unreadable("is after today: correct the year")
    return pd.Timestamp(cell)
