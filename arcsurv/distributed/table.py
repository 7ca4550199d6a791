"""A Dask DataFrame, read through a formula.

The client reads one variable at a time, in all rows, and so settles levels and knots as it does in
memory. The workers then code their own partitions, as they would new data.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from arcsurv.arrays import Bools, Ints, Reals, dense
from arcsurv.checks import on_client
from arcsurv.columns import Column, read_column
from arcsurv.distributed.blocks import Blocks
from arcsurv.distributed.tasks import Lazy, compute, keep, on_cluster, shared, task
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.formula.covariates import Covariates
from arcsurv.formula.missing import MissingValues
from arcsurv.formula.syntax import Node
from arcsurv.formula.table import RemoteTable, Table, Tile
from arcsurv.linalg.remote import refuse_remote

_COLUMNS_HELD, _CELLS_HELD = 4, 2**21  # on the client, whichever is more
_COLUMNS_HASHED = 8


class DaskTable(RemoteTable):
    """A table whose `data` has no rows. Only the columns that are `needed` are ever read."""

    def __init__(self, data: Any, needed: Callable[[str], bool]) -> None:
        from dask.dataframe.utils import clear_known_categories

        super().__init__(clear_known_categories(data._meta))
        labels = [label for label in dict.fromkeys(self._labels) if needed(str(label))]
        self._sources = [task("table", _marked, part) for part in data[labels].to_delayed()]
        self._parts = keep(self._sources) if on_cluster() else self._sources
        indexes, self._marks = zip(*compute([task("index", _index, p) for p in self._parts]))
        self.index = indexes[0].append(list(indexes[1:]))
        self._tops = np.cumsum([0, *map(len, indexes)])
        self._room = max(_COLUMNS_HELD, _CELLS_HELD // max(len(self), 1))

    def series(self, name: str) -> pd.Series:
        """One column, in all rows."""
        from dask.dataframe.dispatch import concat

        parts = compute(self._each("column", _values, self.label_of(name)))
        parts = [part for part in parts if len(part)] or parts
        return _in_order(concat(parts), parts).set_axis(self.index)

    def __getitem__(self, name: str) -> Column:
        if name not in self._columns:
            if len(self._columns) >= self._room:
                del self._columns[next(iter(self._columns))]
            self._columns[name] = read_column(self.series(name), name)
        return self._columns[name]

    def holds(self, name: str, values: Any) -> bool:
        """Whether `values` are the column of this name."""
        return name in self.places and self.series(name).array.equals(
            pd.Series(on_client(values)).array
        )

    def snapshot(self, used: list[str], plain: list[str], hidden: Iterable[str] = ()) -> Self:
        """The table as it is read from its source, so that the workers need not hold it."""
        table = copy(self)
        table._parts, table._columns = self._sources, {}
        return table

    def scan(self, names: list[str], missing: MissingValues) -> list[Tile]:
        """Record the missing values of numeric columns. None of the columns is fetched."""
        if names:
            scans = compute(self._each("scan", _scan, names))
            missing.rows |= np.concatenate([rows for rows, _ in scans])
            for _, counts in scans:
                missing.counts.update(counts)
        return []

    def variables(self, nodes: Iterable[Node], value_of: Callable[[Node], Any]) -> "_OneAtATime":
        """Compute each variable, for what that settles and records, and keep none of them."""
        values = _OneAtATime(list(nodes), value_of)
        for node in values:
            value_of(node)
        return values

    def coded(self, covariates: Covariates, rows: Ints, dtype: np.dtype) -> Blocks:
        """The design matrix of these rows, a block for each partition that has any."""
        if covariates.time:
            refuse_remote("tt() terms")
        if own := covariates.evaluator.own:
            raise ArcsurvError(
                f"Your own function {first_few(own)} cannot run on Dask, where it would see one "
                "partition at a time. Compute that term as a column of the data."
            )
        sent, ends, bands = shared(covariates), rows.searchsorted(self._tops), []
        for number, (first, last) in enumerate(pairwise(ends)):
            if last > first:
                used = np.zeros(self._tops[number + 1] - self._tops[number], bool)
                used[rows[first:last] - self._tops[number]] = True
                bands.append(self._on(number, "code", _coded, sent, used, dtype))
        X = Blocks.of_bands(bands, np.unique(ends), covariates.width, dtype)
        if dtype.itemsize < 8 and bands:  # a partition may have needed a wider type
            types = compute([task("type", np.result_type, block) for (block,) in X.grid])
            X = replace(X, dtype=np.result_type(*set(types)))
        return X

    def _each(self, name: str, function: Callable[..., Any], *args: Any) -> list[Lazy]:
        return [self._on(number, name, function, *args) for number in range(len(self._parts))]

    def _on(self, number: int, name: str, function: Callable[..., Any], *args: Any) -> Lazy:
        return task(name, _if_unchanged, self._parts[number], self._marks[number], function, *args)


@dataclass(eq=False)
class _OneAtATime(Mapping[Node, Any]):
    """Variables that are computed each time they are read."""

    nodes: Collection[Node]
    value_of: Callable[[Node], Any]

    def __getitem__(self, node: Node) -> Any:
        return self.value_of(node)

    def __iter__(self) -> Iterator[Node]:
        return iter(self.nodes)

    def __len__(self) -> int:
        return len(self.nodes)


def _in_order(whole: pd.Series, parts: list[pd.Series]) -> pd.Series:
    """Categories that each partition found for itself are sorted, as in one pandas table."""
    if not isinstance(whole.dtype, pd.CategoricalDtype):
        return whole
    if all(part.cat.categories.is_monotonic_increasing for part in parts):
        return whole.cat.reorder_categories(whole.cat.categories.sort_values())
    return whole


def _marked(part: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """The partition, and a number that changes with the order of its rows."""
    some = part.iloc[:, :: max(1, part.shape[1] // _COLUMNS_HASHED)]
    hashes = pd.util.hash_pandas_object(some).to_numpy()
    return part, int((hashes * np.arange(1, len(part) + 1, dtype=np.uint64)).sum())


def _index(marked: tuple[pd.DataFrame, int]) -> tuple[pd.Index, int]:
    return marked[0].index, marked[1]


def _if_unchanged(
    marked: tuple[pd.DataFrame, int], mark: int, function: Callable[..., Any], *args: Any
) -> Any:
    """Covariates and outcomes are read apart, and are paired by position."""
    if marked[1] != mark:
        raise ArcsurvError(
            "The Dask DataFrame gave other rows, or another order, when it was read again, as one "
            "that is shuffled or merged may. Write it with to_parquet, and read it back."
        )
    return function(marked[0], *args)


def _values(part: pd.DataFrame, label: Any) -> pd.Series:
    return part[label].reset_index(drop=True).copy()


def _scan(part: pd.DataFrame, names: list[str]) -> tuple[Bools, dict[str, int]]:
    Table(part).scan(names, missing := MissingValues(part.index))
    return missing.rows, dict(missing.counts)


def _coded(part: pd.DataFrame, covariates: Covariates, used: Bools, dtype: np.dtype) -> Reals:
    try:
        reading = covariates.read(Table(part), MissingValues(part.index))
        X = covariates.matrix(reading, np.flatnonzero(used), dtype)
    except ArcsurvError as error:
        raise ArcsurvError(f"In one partition, and perhaps in others too: {error}") from None
    return X if isinstance(X, np.ndarray) else dense(X)
