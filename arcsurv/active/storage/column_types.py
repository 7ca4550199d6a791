"""What a text file forgets of a table: the types of its columns, and how numerals were spelled."""

from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Bools
from arcsurv.columns import Factor, as_factor, counts_days, is_duration, read_column


def type_of(values: pd.Series) -> dict[str, Any]:
    """What `with_type` needs to undo a passage through CSV; nothing for most columns."""
    column = read_column(values, str(values.name))
    if isinstance(column, Factor):
        if column.declared:
            return {"levels": column.levels, "ordered": bool(getattr(values.dtype, "ordered", 0))}
        is_text = all(isinstance(level, str) for level in column.levels)
        numerals = is_text and all(_is_parsed(level) for level in column.levels)
        return {"words": column.levels} if numerals else {}
    if is_duration(column):
        return {"duration": True}
    if counts_days(column):
        zone = getattr(values.dtype, "tz", None)
        return {"zone": None if zone is None else str(zone)}
    return {"float32": True} if column.dtype == np.float32 else {}


def with_type(values: pd.Series, saved: dict[str, Any]) -> pd.Series:
    """The column with the type that it had, if its values allow that."""
    with suppress(ValueError, TypeError, LookupError):  # it then counts as changed
        match saved:
            case {"levels": levels, "ordered": ordered}:
                return _with_levels(values, levels, ordered)
            case {"words": words}:
                return _with_levels(values, words, False).cat.rename_categories(str).astype(object)
            case {"duration": True} if values.dtype.kind not in "iuf":
                return pd.to_timedelta(values)
            case {"zone": zone} if pd.api.types.infer_dtype(values) == "string":
                dates = pd.to_datetime(values, format="ISO8601", utc=zone is not None)
                return dates if zone is None else dates.dt.tz_convert(zone)
            case {"float32": True}:
                return values.astype(np.float32)
    return values


def _with_levels(values: pd.Series, levels: list[Any], ordered: bool) -> pd.Series:
    factor = as_factor(read_column(values, str(values.name)))
    spelled = respelled(factor.levels, levels)
    categories = list(dict.fromkeys([*levels, *spelled]))
    codes = Factor(factor.codes, spelled).with_levels(categories).codes
    return pd.Series(pd.Categorical.from_codes(codes, categories, ordered), values.index)


def blank_text(values: Any) -> Bools:
    """Which values are text with nothing but spaces in it."""
    if values.dtype.kind != "O":
        return np.zeros(len(values), bool)
    return np.array([isinstance(value, str) and not value.strip() for value in values], bool)


def respelled(values: Iterable[Any], known: list[Any]) -> list[Any]:
    """Each value as the `known` one that it stands for: 7 for "007", if no other reads as 7."""
    exact, by_meaning = {(type(value), value) for value in known}, {}
    for value in known:
        by_meaning[_meaning(value)] = None if _meaning(value) in by_meaning else value
    return [
        value
        if (type(value), value) in exact or (same := by_meaning.get(_meaning(value))) is None
        else same
        for value in values
    ]


def _meaning(value: Any) -> Decimal | str:
    """The number that a value spells, or else its text; TRUE and True are one."""
    text = str(value)
    with suppress(InvalidOperation):
        if (number := Decimal(text)).is_finite():
            return number
    return text.title() if text.title() in ("True", "False") else text


def _is_parsed(word: str) -> bool:
    """Whether a reader of CSV takes the word for a number or a truth value."""
    return _meaning(word) in ("True", "False") or isinstance(_meaning(word), Decimal)
