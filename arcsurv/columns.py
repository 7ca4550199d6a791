"""One column of the user's, of whatever dtype, as a NumPy array or a factor."""

from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.checks import on_client
from arcsurv.exceptions import ArcsurvError, first_few

_NUMBERS = (Real, Decimal, np.bool_)
_EXACT_INTEGERS = 2**53

Level: TypeAlias = bool | int | float | str


@dataclass(frozen=True)
class Factor:
    """Each row's place in `levels`, or -1 if missing. Text was never `declared` a factor."""

    codes: Ints
    levels: list[Any]
    declared: bool = True

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Factor":
        return Factor(self.codes[rows], self.levels, self.declared)

    def counts(self) -> Ints:
        """The number of rows at each level."""
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]

    def present(self) -> list[Any]:
        """The levels that some row has."""
        return [level for level, count in zip(self.levels, self.counts().tolist()) if count]

    def spread(self, by_level: Any, missing: Any = np.nan) -> Any:
        """Give each row its level's value."""
        return np.array([*by_level, missing])[self.codes]

    def with_levels(self, levels: list[Any]) -> "Factor":
        """The same values under other levels; a value outside them becomes missing."""
        place = {level: code for code, level in enumerate(levels)}
        codes = self.spread([place.get(level, -1) for level in self.levels], -1)
        return Factor(codes, levels, self.declared)


# An array holds numbers, booleans, durations or dates, with NaN or NaT for a missing value.
Column: TypeAlias = np.ndarray | Factor


def read_column(values: Any, name: str) -> Column:
    """Read a list, an array, or a pandas, polars or Arrow column."""
    values = on_client(values)
    dtype = getattr(values, "dtype", None)
    if is_arrow(values) or (isinstance(dtype, pd.ArrowDtype) and "dictionary<" in dtype.name):
        values = from_arrow(values)
    is_list = hasattr(values, "ndim") or isinstance(values, list | tuple | range)
    if not is_list or getattr(values, "ndim", 1) != 1:
        raise ArcsurvError(f"{name} must be one column of values, with one value for each row.")
    if type(values) is not np.ndarray and not isinstance(values, pd.Series):
        values = pd.Series(values)
    dtype = values.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biufmM":
        return values if isinstance(values, np.ndarray) else values.to_numpy()
    if isinstance(dtype, pd.CategoricalDtype):
        levels = [_plain(level) for level in dtype.categories.tolist()]
        return _without_blanks(Factor(values.array.codes.astype(np.int64), levels))
    if dtype.kind == "f":
        return values.to_numpy(np.float64, na_value=np.nan)
    try:
        codes, distinct = pd.factorize(np.asarray(values) if dtype == np.object_ else values)
    except (TypeError, ValueError, NotImplementedError):
        raise ArcsurvError(f"{name} must hold one number or one word in each row.") from None
    return _from_objects(codes.astype(np.int64), np.asarray(distinct, dtype=object), name)


def _from_objects(codes: Ints, distinct: np.ndarray, name: str) -> Column:
    kind = pd.api.types.infer_dtype(distinct)
    if kind.startswith("mixed") or kind == "string":
        filled = np.array([not isinstance(value, str) or bool(value.strip()) for value in distinct])
        if not filled.all():  # numbers or dates with blanks among them, as a spreadsheet has
            places = np.append(np.where(filled, filled.cumsum() - 1, -1), -1)
            return _from_objects(places[codes], distinct[filled], name)
    raw = Factor(codes, distinct.tolist())
    if kind == "boolean":
        return logical(raw.spread(raw.levels, False), codes < 0)
    if kind == "integer" and codes.min() >= 0:
        exact = np.array(raw.levels)
        if exact.dtype != object:
            return exact[codes]
    if kind.startswith("timedelta"):
        return pd.to_timedelta([*distinct, None]).to_numpy()[codes]
    if kind.startswith("date"):
        zoned = raw.spread([getattr(date, "tzinfo", None) is not None for date in distinct], False)
        if zoned.any() and (plain := ~zoned & (codes >= 0)).any():
            raise ArcsurvError(
                f"{name} has no time zone in {name_rows(plain, None)}, but has one in others. "
                "Give every row a zone, or none."
            )
        return pd.to_datetime([*distinct, None], utc=True).tz_localize(None).to_numpy()[codes]
    long_ids = (
        kind == "integer" and max(map(abs, raw.levels)) > _EXACT_INTEGERS
    )  # floats merge them
    if not long_ids and all(isinstance(level, _NUMBERS) for level in raw.levels):
        return raw.spread(distinct.astype(np.float64))
    if kind == "complex":
        raise ArcsurvError(f"{name} holds complex numbers. Give real ones.")
    words = list(map(_text, raw.levels))
    return Factor(codes, words, declared=False).with_levels(sorted(set(filter(str.strip, words))))


def _text(value: object) -> str:
    """pandas.read_sas gives bytes for text, unless it is told the encoding."""
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _without_blanks(factor: Factor) -> Factor:
    """Blank text is how Stata and SAS give a missing string."""
    kept = [level for level in factor.levels if not isinstance(level, str) or level.strip()]
    return factor if len(kept) == len(factor.levels) else factor.with_levels(kept)


def _plain(level: object) -> Level:
    """A level as JSON can hold it: intervals, dates and the like go by their text."""
    if isinstance(level, np.generic) and level.dtype.kind in "biuf":
        return level.item()
    return level if isinstance(level, bool | int | float) else _text(level)


def is_arrow(data: object) -> bool:
    """Whether the data is polars' or pyarrow's."""
    return type(data).__module__.partition(".")[0] in ("polars", "pyarrow")


def from_arrow(column: Any) -> pd.Series:
    """A polars or Arrow column as pandas would hold it."""
    import pyarrow as pa

    if isinstance(getattr(column, "dtype", None), pd.ArrowDtype):
        column = pa.array(pd.Series(column).array)
    elif hasattr(column, "columns") or not hasattr(column, "to_pandas"):
        raise ArcsurvError(f"Expected one column, not a {type(column).__name__}.")
    if hasattr(column, "to_arrow"):
        kind = type(column.dtype).__name__
        if kind == "Object":
            return column.to_pandas()
        # Only an Enum's levels have an order of their own: a Categorical's are as they were met.
        column = (column.cast(str) if kind == "Categorical" else column).to_arrow()
    exact = pa.types.is_integer(column.type) and column.null_count  # floats would merge long ids
    return column.to_pandas(date_as_object=False, types_mapper=pd.ArrowDtype if exact else None)


def from_arrow_table(table: Any) -> pd.DataFrame:
    """A polars or Arrow table for pandas, with its columns as `from_arrow` gives them."""
    data = table.to_pandas(date_as_object=False)
    for name, dtype, lacks in zip(data.columns, data.dtypes, data.isna().any()):
        if isinstance(dtype, pd.CategoricalDtype) or (lacks and dtype == np.float64):
            data[name] = from_arrow(table[name]).array
    return data


def is_column(value: object) -> bool:
    """Whether a value has rows, unlike a constant or a list."""
    return isinstance(value, Factor | np.ndarray)


def is_missing(column: Column) -> Bools:
    """Which rows have no value."""
    return column.codes < 0 if isinstance(column, Factor) else np.isnan(column)


def counts_days(column: Column) -> bool:
    """Whether the column holds durations or dates."""
    return not isinstance(column, Factor) and column.dtype.kind in "mM"


def is_duration(column: Column) -> bool:
    """Whether the column holds timedeltas."""
    return not isinstance(column, Factor) and column.dtype.kind == "m"


def logical(truth: Bools, missing: Bools) -> Column:
    """Truth values. NumPy's cannot be missing, so if one is they make an undeclared factor."""
    return Factor(np.where(missing, -1, truth), [False, True], False) if missing.any() else truth


def is_logical(column: Column) -> bool:
    """Whether the column holds truth values, of which some may be missing."""
    if isinstance(column, Factor):
        return not column.declared and column.levels == [False, True]
    return column.dtype.kind == "b"


def is_text(column: Column) -> bool:
    """Whether some row holds text."""
    return isinstance(column, Factor) and any(isinstance(level, str) for level in column.present())


def as_numbers(column: Column, name: str, index: pd.Index | None = None) -> Floats:
    """The column as float64, durations in days. It may share the user's memory."""
    if isinstance(column, Factor):
        if is_text(column):
            raise ArcsurvError(f"{name} must be numbers, but {describe_text(column, index)}.")
        return column.spread(numbers_in(column.levels))
    if column.dtype.kind == "m":
        return column / np.timedelta64(1, "D")
    if column.dtype.kind == "M":
        raise ArcsurvError(
            f"{name} holds dates. Subtract a date from it, to give a duration, or leave it out."
        )
    return column.astype(np.float64, copy=False)


def as_factor(column: Column) -> Factor:
    """The column as a factor, with its values in rising order as the levels."""
    if isinstance(column, Factor):
        return Factor(column.codes, column.levels)
    codes, distinct = pd.factorize(column, sort=True)
    levels = pd.Index(distinct).astype(str) if counts_days(column) else distinct
    return Factor(codes.astype(np.int64), levels.tolist())


def numbers_in(levels: list[Level]) -> Floats:
    """The number that each level spells, or NaN."""
    return np.asarray(pd.to_numeric(np.array(levels, dtype=object), errors="coerce"), np.float64)


def spell(level: object) -> str:
    """A level as R writes it: 2.0 is "2"."""
    if isinstance(level, float) and level.is_integer() and abs(level) < 1e15:
        return str(int(level))
    return str(level)


def count_values(column: Column) -> str:
    """The first few values, each with its number of rows, for a message."""
    factor = as_factor(column)
    counts = (
        f"{format(level, 'g') if isinstance(level, float) else repr(level)}: {count:,}"
        for level, count in zip(factor.levels, factor.counts().tolist())
        if count
    )
    return first_few(counts, 8)


def describe_text(column: Factor, index: pd.Index | None) -> str:
    """Say which values keep a text column from being numbers."""
    stray = column.spread(np.isnan(numbers_in(column.levels)), False)
    if not stray.any():
        shown = first_few(map(repr, column.present()))
        return f"holds numbers stored as text ({shown}): convert it with pandas.to_numeric"
    shown = first_few(map(repr, column[stray].present()))
    return f"holds the text {shown} in {name_rows(stray, index)}: correct it, or make it missing"


def name_rows(at_fault: Bools, index: pd.Index | None) -> str:
    """The first few rows at fault, by their labels where they have any."""
    rows = np.flatnonzero(at_fault)
    shown = first_few(rows[:6] if index is None else index[rows[:6]])
    return f"row {shown}" if len(rows) == 1 else f"{len(rows):,} rows ({shown})"


def shared_index(named: dict[str, Any], index: pd.Index | None = None) -> pd.Index | None:
    """The index of those values that have one. Rows are paired by position, so all must agree."""
    for name, values in named.items():
        own = getattr(values, "index", None)
        if not isinstance(own, pd.Index):
            continue
        if index is not None and own is not index and not own.equals(index):
            raise ArcsurvError(
                f"The index of {name} ({len(own):,} rows: {first_few(own)}) does not match that of "
                f"the other data ({len(index):,} rows: {first_few(index)}).{_parting(own, index)} "
                "Align it with .loc or .reindex, or give .to_numpy() to pair the rows by position."
            )
        index = own
    return index


def _parting(own: pd.Index, other: pd.Index) -> str:
    """Where two indexes that begin alike first differ, as when Dask's restarts in a partition."""
    pairs = enumerate(zip(own, other), 1)
    row, (mine, theirs) = next(((i, p) for i, p in pairs if str(p[0]) != str(p[1])), (0, (0, 0)))
    return f" They first differ in row {row:,}, as {mine} and {theirs}." if row > 1 else ""
