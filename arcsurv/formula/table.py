"""The user's table, read by column name."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from datetime import tzinfo
from difflib import get_close_matches
from functools import cached_property, partial
from itertools import chain
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from arcsurv.arrays import Bools, Ints, Reals
from arcsurv.checks import on_client, refuse_dask
from arcsurv.columns import (
    Column,
    from_arrow,
    from_arrow_table,
    is_arrow,
    read_column,
    shared_index,
)
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.formula.missing import MissingValues
from arcsurv.formula.syntax import Node
from arcsurv.linalg.chunks import IN_CACHE, chunks
from arcsurv.linalg.remote import RemoteArray

Tile: TypeAlias = tuple[int, Ints, Reals]  # its first row, its places among the names, its values

_SMALL_CELLS = 2**15
_TILE_CELLS = 2**19
_TILE_COLUMNS = 256
_LONG_COLUMN = 2**13  # rows; to fetch so long a column by itself costs less than to copy it
_SNAPSHOT_CELLS = 2**18
_SNAPSHOT_COLUMNS = 500


def is_table(data: Any) -> bool:
    """Whether the data is a DataFrame or a dict, whose columns have names."""
    return isinstance(data, pd.DataFrame | Mapping | RemoteTable) or _is_arrow_table(data)


def _is_arrow_table(data: object) -> bool:
    return is_arrow(data) and hasattr(data, "to_pandas") and hasattr(data, "columns")


def as_dataframe(data: Any) -> pd.DataFrame:
    """A pandas, polars or Arrow table, a dict of columns, or one row as a dict or a Series."""
    if isinstance(data, pd.DataFrame):
        return data
    refuse_dask(data)
    if isinstance(data, pd.Series):
        return data.to_frame().T
    if _is_arrow_table(data):
        return from_arrow_table(data)
    if isinstance(data, Mapping):
        one_row = not any(map(pd.api.types.is_list_like, data.values()))
        columns = {name: from_arrow(v) if is_arrow(v) else v for name, v in data.items()}
        try:
            return pd.DataFrame([data] if one_row else columns)
        except ValueError as error:
            raise ArcsurvError(f"The data's columns do not make a table: {error}.") from None
    raise ArcsurvError(
        f"The data must be a pandas, polars or Arrow DataFrame, or a dict of columns, "
        f"not {type(data).__name__}."
    )


def as_table(data: Any) -> "Table":
    """The user's data as a `Table`, which it may already be."""
    return data if isinstance(data, Table) else Table(data)


class Table:
    """Reads each column once, and many numeric ones together: pandas is slow column by column."""

    def __init__(self, data: Any) -> None:
        self.data = as_dataframe(data)
        self.index = self.data.index
        self._labels = self.data.columns.tolist()
        self.places = dict(zip(map(str, self._labels), range(len(self._labels))))
        self._columns: dict[str, Column] = {}

    def __len__(self) -> int:
        return len(self.index)

    def require(self, names: Iterable[str]) -> None:
        """Refuse names that no column has, or that several have."""
        names = list(names)
        if absent := [name for name in names if name not in self.places]:
            close = get_close_matches(absent[0], self.places, n=1)
            raise ArcsurvError(
                f"The data has no column {first_few(map(repr, dict.fromkeys(absent)))}"
                f"{f' (did you mean {close[0]!r}?)' if close else ''}. Its columns are "
                f"{first_few(self.places, 20)}. A formula reads columns only, never variables."
            )
        if len(self.places) < len(self._labels):
            counts = Counter(map(str, self._labels))
            if repeated := [name for name in dict.fromkeys(names) if counts[name] > 1]:
                raise ArcsurvError(
                    f"Several columns are named {first_few(map(repr, repeated))}. Rename them."
                )

    def __getitem__(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = read_column(self.series(name), name)
        return self._columns[name]

    def series(self, name: str) -> pd.Series:
        """One column as the user gave it."""
        return self.data[self.label_of(name)]

    def scan(self, names: list[str], missing: MissingValues) -> list[Tile]:
        """Record the missing values of numeric columns. Gives their tiles, if those are kept."""
        for top, some, block in (tiles := self.tiles(names)):
            missing.scan(block, partial(_name_at, names, some), top)
        return tiles if isinstance(tiles, list) else []

    def variables(
        self, nodes: Iterable[Node], value_of: Callable[[Node], Any]
    ) -> Mapping[Node, Any]:
        """The values of a formula's variables."""
        return {node: value_of(node) for node in nodes}

    def has(self, name: str | None) -> bool:
        """Whether a column, or a level of the index, has this name."""
        return name is not None and (name in self.places or name in self.index.names)

    def named_or_given(self, values: Any, name: str) -> tuple[Any, str]:
        """The column or index that `values` names, or values given beside it; and their name."""
        if isinstance(values, str):
            if values not in self.places and values in self.index.names:
                return self.index.get_level_values(values), values
            self.require([values])
            return self.series(values), values
        shared_index({name: (values := on_client(values))}, self.index)
        return values, name

    def holds(self, name: str, values: Any) -> bool:
        """Whether `values` are the column of this name."""
        return name in self.places and self.series(name).equals(values)

    def snapshot(self, used: list[str], plain: list[str], hidden: Iterable[str] = ()) -> Any:
        """A copy that the user's edits cannot reach.

        A large table's lacks the `plain` columns, which the design matrix holds as they are, and
        a very wide one's also those that are not `used`.
        """
        omitted = set(hidden)
        if self.data.size > _SNAPSHOT_CELLS or len(self._labels) > _SNAPSHOT_COLUMNS:
            omitted.update(plain)
        names = [name for name in self.places if name not in omitted]
        if len(names) > _SNAPSHOT_COLUMNS:
            names = [name for name in dict.fromkeys(used) if name not in omitted]
        if len(names) == len(self._labels):
            return self.data.copy()
        columns = {self.label_of(name): self.data.iloc[:, self.places[name]] for name in names}
        return pd.DataFrame(columns, self.index, copy=True)

    def zone_of(self, name: str) -> tzinfo | None:
        """The time zone of a column of dates, if it has one."""
        return getattr(next(iter(self.series(name).dropna().head(1)), None), "tzinfo", None)

    def label_of(self, name: str) -> Any:
        """The column's label in the DataFrame, which may not be a string."""
        return self._labels[self.places[name]]

    @cached_property
    def _dtypes(self) -> list[Any]:
        return self.data.dtypes.tolist()

    def numeric(self, names: list[str]) -> list[str]:
        """Those of the columns whose dtype is a number's or a boolean's."""
        return [name for name in names if self._dtypes[self.places[name]].kind in "biuf"]

    def narrow(self, names: list[str]) -> Bools:
        """Which numeric columns are of a narrow type, such as int8 or float32."""
        kinds = {id(d) for d in self._distinct_dtypes if d.kind in "biuf" and _is_narrow(d)}
        if not kinds:
            return np.zeros(len(names), bool)
        return np.array([id(self._dtypes[self.places[name]]) in kinds for name in names], bool)

    def type_of(self, names: Iterable[str]) -> np.dtype:
        """The narrowest type that holds these numeric columns, and any missing value as NaN."""
        types = {id(d := self._dtypes[self.places[name]]): d for name in names}.values()
        if not all(map(_is_narrow, types)):
            return np.dtype(float)
        numbers = (d if isinstance(d, np.dtype) and d.kind != "f" else np.float32 for d in types)
        common = np.result_type(np.int8, *numbers)
        return common if _is_narrow(common) else np.dtype(np.float32)

    def tiles(self, names: list[str]) -> Iterable[Tile]:
        """Numeric columns in pieces of a few megabytes: a list, if it is best to keep them.

        In a large table, narrow columns come apart from the others, and stay narrow.
        """
        if not names or not len(self):
            return []
        if len(self) * len(names) <= IN_CACHE:
            return self._tiles(names, np.arange(len(names)), np.dtype(float))
        narrow, parts = self.narrow(names), []
        for some in filter(len, map(np.flatnonzero, (~narrow, narrow))):
            own = [names[place] for place in some]
            parts.append(self._tiles(own, some, self.type_of(own)))
        return list(chain(*parts)) if all(isinstance(p, list) for p in parts) else chain(*parts)

    def _tiles(self, names: list[str], numbers: Ints, dtype: np.dtype) -> Iterable[Tile]:
        places, n = list(map(self.places.__getitem__, names)), len(self)
        strips = list(chunks(len(places), n, _TILE_CELLS, least=_TILE_COLUMNS))
        if n * len(places) <= _TILE_CELLS or self._is_scattered(places):
            block = self._gather(places, dtype)
            return [(0, numbers[strip], block[:, strip]) for strip in strips]
        if n >= _LONG_COLUMN and all(map(self._is_contiguous, names)):
            columns = (self.series(name).to_numpy(dtype) for name in names)
            return ((0, numbers[j : j + 1], column[:, None]) for j, column in enumerate(columns))
        return (
            (rows.start, numbers[strip], self._values(band.iloc[:, _chooser(places[strip])], dtype))
            for rows in chunks(n, strips[0].stop, _TILE_CELLS)
            for band in [self.data.iloc[rows]]
            for strip in strips
        )

    def view(self, names: list[str]) -> Reals | None:
        """The columns as a matrix in the table's own memory, if no edit of the table can reach it.

        Under copy-on-write, pandas copies before an edit while another DataFrame shares the
        values. Without it, `reset_index` copies at once, and there is no view.
        """
        places = [self.places[name] for name in names]
        types = {self._dtypes[place] for place in places}
        if len(types) != 1 or types.pop() not in ("float64", "float32", "int8"):
            return None
        chosen = _chooser(places)
        row = self.data.iloc[:1]  # a trial, which costs little if pandas copies
        trial = row.iloc[:, chosen].reset_index(drop=True)
        if not np.may_share_memory(trial.to_numpy(), row.iloc[:, places[0]].to_numpy()):
            return None
        part = self.data.iloc[:, chosen].reset_index(drop=True)
        values = part.to_numpy()
        # As the array's base, this keeps `part` alive as long as any view, and is not pickled.
        base = SimpleNamespace(__array_interface__=values.__array_interface__, held=(part, values))
        return np.asarray(base) if values.flags.forc else None

    def _is_contiguous(self, name: str) -> bool:
        values = self.series(name).values
        return isinstance(values, np.ndarray) and values.flags.c_contiguous

    def _is_scattered(self, places: list[int]) -> bool:
        """Whether a wide table holds each column apart, as after `read_csv`.

        pandas is then so slow to choose columns that a passing copy of them all is the lesser cost.
        """
        if len(places) < len(self):
            return False
        pair, first = self.data.iloc[:, places[0] : places[0] + 2], self.data.iloc[:, places[0]]
        return not np.may_share_memory(pair.to_numpy(), first.to_numpy())

    def _gather(self, places: list[int], dtype: np.dtype) -> Reals:
        mostly_wanted = self.data.size <= _SMALL_CELLS or 2 * len(places) >= len(self._dtypes)
        numeric = all(own.kind in "biuf" for own in self._distinct_dtypes)
        if mostly_wanted and numeric and dtype.itemsize == 8:
            return self._values(self.data, dtype)[:, _chooser(places)]  # NumPy chooses more quickly
        return self._values(self.data.iloc[:, _chooser(places)], dtype)

    def _values(self, part: pd.DataFrame, dtype: np.dtype) -> Reals:
        nullable = any(
            d.kind in "biuf" and not isinstance(d, np.dtype) for d in self._distinct_dtypes
        )
        if nullable and dtype.kind == "f":
            return part.to_numpy(dtype, na_value=np.nan)
        return part.to_numpy(dtype)  # a view, where pandas holds them in one block

    @cached_property
    def _distinct_dtypes(self) -> list[Any]:
        return list(dict(zip(map(id, self._dtypes), self._dtypes)).values())


class RemoteTable(Table, ABC):
    """A table that is held on other machines, as `arcsurv.distributed` gives it."""

    @abstractmethod
    def coded(self, covariates: Any, rows: Ints, dtype: np.dtype) -> RemoteArray:
        """The design matrix of these rows, which stays there too."""


def _is_narrow(dtype: Any) -> bool:
    """Whether float32 holds every number of this type."""
    return bool(dtype.itemsize <= (4 if dtype.kind == "f" else 2))


def _name_at(names: list[str], places: Ints, column: int) -> str:
    return names[places[column]]


def _chooser(places: list[int]) -> slice | list[int]:
    adjacent = places == list(range(places[0], places[0] + len(places)))
    return slice(places[0], places[-1] + 1) if adjacent else places
