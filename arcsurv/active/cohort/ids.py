"""The ids of a study's rows: checked when it begins, and spelled for its file."""

from typing import Any

import numpy as np
import pandas as pd

from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.formula import Outcome, as_dataframe
from arcsurv.formula.syntax import parse_formula
from arcsurv.formula.table import Table


def by_id(data: Any, id: Any, subjects: bool = False) -> pd.DataFrame:
    """The user's table with its rows' ids as the index, and text for the names of its columns.

    If `id` names `subjects` it becomes a column, and the index or else their order names the rows.
    """
    table = as_dataframe(data).rename(columns=str)
    if subjects:
        table, id = table.reset_index() if str(id) not in table else table, None
    if id is not None and str(id) not in table and table.index.name == id:
        id = None
    if id is not None:
        Table(table).require([str(id)])
    table.index = checked_ids(table.index if id is None else table[str(id)])
    return table


def names_subjects(formula: str, data: Any, id: Any) -> bool:
    """Whether `id` repeats over (start, stop] rows."""
    if id is None or len(Outcome(parse_formula(formula)[0]).parts) < 3:
        return False
    table = as_dataframe(data).rename(columns=str)
    ids = table.get(str(id), table.index if table.index.name == id else pd.Index([]))
    return bool(ids.dropna().duplicated().any())


def checked_ids(values: Any) -> pd.Index:
    """A private copy: pandas builds an index's hash table lazily, which threads cannot share."""
    ids = (values if isinstance(values, pd.Index) else pd.Index(values)).copy(deep=True)
    remedy = "Name a column that identifies each row with id=, or reset the index."
    if isinstance(ids, pd.MultiIndex):
        raise ArcsurvError(f"The index has several levels, and an id must be one value. {remedy}")
    if isinstance(ids, pd.CategoricalIndex):
        ids = pd.Index(ids.to_numpy(), name=ids.name)
    if ids.hasnans:
        rows = first_few(np.flatnonzero(ids.isna()))
        raise ArcsurvError(f"The id is missing at positions {rows}. {remedy}")
    spelled = ids.map(str) if ids.inferred_type.startswith("mixed") else ids  # 7 and "7"
    if not spelled.is_unique:
        repeated = first_few(spelled[spelled.duplicated()].unique())
        raise ArcsurvError(f"The ids {repeated} belong to more than one row each. {remedy}")
    return ids


def as_list(given: Any) -> list[Any]:
    """Several ids or names as a list, or a single one in a list."""
    return list(given) if pd.api.types.is_list_like(given) else [given]


def as_ids(given: Any) -> pd.Index:
    """One id, a list of them or a table's index, with none repeated."""
    ids = given.index if isinstance(given, pd.DataFrame) else given
    if not isinstance(ids, pd.Index):
        ids = pd.Index(as_list(ids), tupleize_cols=False)
    if ids.has_duplicates:
        repeated = first_few(ids[ids.duplicated()].unique())
        raise ArcsurvError(f"The ids {repeated} are given more than once. Give each once.")
    return ids


def plain_ids(ids: pd.Index) -> list[Any]:
    """Ids as the file holds them: numbers that SQLite can hold as they are, the rest as text."""
    if ids.dtype.kind == "i":
        return ids.tolist()
    return [
        key if type(key) in (int, float) and abs(key) < 2**63 else str(key) for key in ids.tolist()
    ]
