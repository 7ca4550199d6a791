"""A matrix as a grid of blocks on the workers, and the passes over it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from operator import getitem
from typing import Any, NamedTuple

import numpy as np

from arcsurv.arrays import Floats, Ints, Reals
from arcsurv.distributed import pieces
from arcsurv.distributed.tasks import Lazy, compute, keep, on_cluster, read, task, total, workers
from arcsurv.exceptions import ArcsurvError
from arcsurv.linalg.remote import GATHER_IT, RemoteArray

READ = "read_block"
_BLOCK_BYTES = 2**26  # smaller blocks are merged, since each task costs two milliseconds
_FEWEST_BY_THREAD, _FEWEST_IN_MEMORY = 2, 32  # blocks that merging leaves


class Strip(NamedTuple):
    """The wanted columns in one column of the grid."""

    number: int
    columns: Ints | None  # within its blocks, if not all
    places: Ints  # among the wanted columns


@dataclass(frozen=True, eq=False, repr=False)
class Blocks(RemoteArray):
    """A grid of lazy blocks, or some of its columns."""

    grid: list[list[Lazy]]
    tops: Ints  # where each row of blocks begins, and then the number of rows
    lefts: Ints  # the same for columns
    dtype: np.dtype
    columns: Ints | None = None
    reading: str = READ  # the name of the tasks that read these blocks

    @classmethod
    def of(cls, array: Any) -> "Blocks":
        """The blocks of a Dask array. A cluster keeps them, and spills what it has no room for."""
        array = array[:, None] if array.ndim == 1 else array
        if array.ndim != 2:
            raise ArcsurvError("X must be a matrix, with a row for each subject.")
        if array.dtype.kind not in "biuf":
            raise ArcsurvError(f"A Dask array must hold real numbers, not {array.dtype}.")
        if not isinstance(array._meta, np.ndarray):
            raise ArcsurvError(
                f"A Dask array's blocks must be NumPy arrays, not {type(array._meta).__name__}. "
                f"Make each block dense with map_blocks. {GATHER_IT}"
            )
        if np.isnan(array.shape).any():
            array = array.copy().compute_chunk_sizes()
        masked = isinstance(array._meta, np.ma.MaskedArray)
        dtype = np.dtype(float) if masked else pieces.stored_type(array.dtype)
        if not array.shape[1]:
            raise ArcsurvError("The Dask array has no column.")
        if not array.size:
            return cls([], np.array([0, len(array)]), np.array([0, array.shape[1]]), dtype)
        array = array.rechunk(_merged_chunks(array), method="tasks")
        grid = [[task("block", pieces.tidy, block) for block in row] for row in array.to_delayed()]
        tops, lefts = (np.cumsum([0, *sizes]) for sizes in array.chunks)
        return cls(grid, tops, lefts, dtype).kept()

    @classmethod
    def of_bands(cls, bands: list[Lazy], tops: Ints, width: int, dtype: np.dtype) -> "Blocks":
        """The blocks of lazy bands of whole rows, with small neighbours merged."""
        row = max(width, 1) * dtype.itemsize
        heights = _merged(np.diff(tops).tolist(), _most_bytes(int(tops[-1]) * row) / row)
        merged = np.cumsum([0, *heights])
        spans = pairwise(tops.searchsorted(merged))
        grid = [[task("block", _stacked, *bands[first:last])] for first, last in spans]
        return cls(grid, merged, np.array([0, width]), dtype).kept()

    def kept(self) -> "Blocks":
        """The same, computed once if there is a cluster to hold it."""
        if not on_cluster():
            return self
        held = iter(keep([block for row in self.grid for block in row]))
        return replace(self, grid=[[next(held) for _ in row] for row in self.grid])

    @cached_property
    def shape(self) -> tuple[int, int]:  # type: ignore[override]
        """The numbers of rows and of wanted columns."""
        width = int(self.lefts[-1]) if self.columns is None else len(self.columns)
        return int(self.tops[-1]), width

    @property
    def whole_bytes(self) -> int:
        """The size of the grid, with the columns that are not wanted."""
        return int(self.tops[-1]) * int(self.lefts[-1]) * self.dtype.itemsize

    @cached_property
    def bands(self) -> list[slice]:
        """The rows of each row of blocks."""
        return [slice(*ends) for ends in pairwise(self.tops.tolist())][: len(self.grid)]

    @cached_property
    def strips(self) -> list[Strip]:
        """Where the wanted columns are."""
        wanted = np.arange(self.shape[1]) if self.columns is None else self.columns
        numbers = self.lefts.searchsorted(wanted, "right") - 1
        order, strips = numbers.argsort(kind="stable"), []
        for places in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
            if len(places):
                left, right = self.lefts[(number := numbers[places[0]]) : number + 2]
                own = wanted[places] - left
                whole = np.array_equal(own, np.arange(right - left))
                strips.append(Strip(number, None if whole else own, places))
        return strips

    @cached_property
    def places(self) -> Ints:
        """The wanted columns' places, in the order in which the strips hold them."""
        return np.concatenate([strip.places for strip in self.strips])

    def __repr__(self) -> str:
        return f"<Dask design of {self.shape[0]:,} rows and {self.shape[1]:,} columns>"

    def __getitem__(self, key: Any) -> "Blocks":
        if isinstance(key, tuple):
            if not (isinstance(key[0], slice) and key[0] == slice(None)):
                self._refuse()
            wanted = np.arange(self.shape[1]) if self.columns is None else self.columns
            return replace(self, columns=np.atleast_1d(wanted[key[1]]))
        return self._rows(np.atleast_1d(np.arange(self.shape[0])[key])).kept()

    def _rows(self, rows: Ints) -> "Blocks":
        """Some rising rows, which are taken from their blocks whenever they are read."""
        if (np.diff(rows) <= 0).any():
            self._refuse()
        ends = rows.searchsorted(self.tops)
        own = [rows[a:b] - top for top, (a, b) in zip(self.tops, pairwise(ends))]
        reads = [
            (getitem, block, some)
            for row, some in zip(self.grid, own)
            for block in row
            if len(some)
        ]
        grid = _in_rows(read(self.reading, reads), len(self.lefts) - 1)
        return replace(self, grid=grid, tops=np.unique(ends))

    def standardised(self, shift: Floats, unit: Floats) -> "Blocks":
        """``(X - shift) / unit``, on all the grid's columns."""
        sides = [slice(*ends) for ends in pairwise(self.lefts)]
        grid = [
            [
                task(self.reading, _standardised, block, shift[s], unit[s])
                for block, s in zip(row, sides)
            ]
            for row in self.grid
        ]
        return replace(self, grid=grid, dtype=np.dtype(float)).kept()

    def copied(self) -> "Blocks":
        """A copy of the wanted columns on the workers, so that later passes read no others."""
        grid = self._read(pieces.select)
        lefts = np.cumsum([0, *(len(strip.places) for strip in self.strips)])
        order = self.places.argsort()
        return Blocks(grid, self.tops, lefts, self.dtype, order, "read_working_set").kept()

    def on_bands(
        self, name: str, function: Callable[..., Any], by_band: Sequence[tuple[Any, ...]]
    ) -> list[Lazy]:
        """`function` of each band and its arguments. The columns are in the order of `places`."""
        if len(self.strips) == 1:
            calls = [(function, *own) for own in by_band]
            return [value for (value,) in self._read(_on_columns, by_band=calls)]
        return [
            task(name, _on_joined, parts, function, *own)
            for parts, own in zip(self._read(pieces.select), by_band)
        ]

    def lazy_columns(self) -> list[list[Lazy]]:
        """The wanted columns of each block, in the order of `places`."""
        return self._read(pieces.select)

    def lazy_times(self, betas: Floats) -> list[Lazy]:
        """``betas @ X.T``, a band of rows at a time."""
        return list(map(total, self._read(pieces.times, betas)))

    def transposed_times(self, vectors: Sequence[Sequence[Any]], *also: Lazy) -> list[Any]:
        """``vectors @ X``, and `also`. Each band's part of the vectors comes in groups."""
        sums = list(map(total, zip(*self._read(pieces.transposed_times, by_band=vectors))))
        answers = compute([*sums, *also])
        return [self._in_order(answers[: len(sums)]), *answers[len(sums) :]]

    def fetch(self) -> Reals:
        """The wanted columns, on the client. The caller sees to it that they are few."""
        return self._gathered(pieces.select, self.dtype)

    def row_products(self, betas: Floats, origin: Floats) -> Floats:
        """``betas @ (X - origin).T``, with equal answers for equal rows."""
        if not all(self.shape):
            return np.zeros((len(betas), self.shape[0]))
        return np.hstack(compute(list(map(total, self._read(pieces.row_products, betas, origin)))))

    def rows_times(self, rows: Ints, betas: Floats) -> Floats:
        """``betas @ X[rows].T`` for rising `rows`, with equal answers for equal rows."""
        return self._rows(rows).row_products(betas, np.zeros(self.shape[1]))

    def outside(self, rows: Ints, low: Floats, high: Floats) -> Reals:
        """Whether each entry of some rising `rows` is beyond its column's bounds."""
        return self._rows(rows)._gathered(pieces.outside, np.dtype(bool), low, high)

    def extremes(self, weights: Floats) -> tuple[Floats, Floats]:
        """Each column's least and greatest value among the rows of positive weight."""
        low, high = self._by_band(pieces.extremes, weights)[1]
        return low.min(axis=0), high.max(axis=0)

    def moments(self, weights: Floats) -> tuple[Floats, Floats]:
        """The columns' means and standard deviations, pooled from those of the bands."""
        shares, (means, sds) = self._by_band(pieces.moments, weights)
        with np.errstate(all="ignore"):
            mean = means[0] + shares @ (means - means[0])  # exact for a constant column
            return mean, np.sqrt(shares @ (sds**2 + (means - mean) ** 2))

    def not_finite(self) -> tuple[Ints, Ints, tuple[Ints, Ints, Floats]]:
        """The rows with a NaN; the NaNs in each column; and the cells of an infinite column."""
        none = np.empty(0, np.int64)
        rows, counts, cells = [none], np.zeros(self.shape[1], np.int64), [(none, none, np.empty(0))]
        if self.dtype.kind == "f":
            scans = [(pieces.not_finite, block) for row in self.grid for block in row]
            found = iter(compute(read(self.reading, scans)))
            for band in self.bands:
                for left, (own, absent, (row, column, values)) in zip(self.lefts[:-1], found):
                    rows.append(band.start + own)
                    counts[left : left + len(absent)] += absent
                    cells.append((band.start + row, left + column, values))
        row, column, values = map(np.concatenate, zip(*cells))
        return np.concatenate(rows), counts, (row, column, values)

    def _read(
        self,
        function: Callable[..., Any],
        *by_column: Floats,
        by_band: Sequence[Sequence[Any]] | None = None,
    ) -> list[list[Lazy]]:
        """`function` of each block, its wanted columns, and its parts of the other arguments."""
        by_strip = [[values[..., strip.places] for values in by_column] for strip in self.strips]
        reads = [
            (function, row[strip.number], strip.columns, *own, *more)
            for row, more in zip(self.grid, by_band or [()] * len(self.grid))
            for strip, own in zip(self.strips, by_strip)
        ]
        return _in_rows(read(self.reading, reads), len(self.strips))

    def _gathered(self, function: Callable[..., Any], dtype: np.dtype, *by_column: Floats) -> Reals:
        parts = iter(compute([part for band in self._read(function, *by_column) for part in band]))
        whole = np.empty(self.shape, dtype, order="F")
        for band in self.bands:
            for strip in self.strips:
                whole[band, strip.places] = next(parts)
        return whole

    def _by_band(self, function: Callable[..., Floats], weights: Floats) -> tuple[Floats, Floats]:
        """The bands that have weight: their shares, and two statistics of each one's columns."""
        if not self.strips:
            return np.ones(1), np.empty((2, 1, 0))
        shares = np.array([weights[band].sum() for band in self.bands]) / weights.sum()
        grid = self._read(function, by_band=[(weights[band],) for band in self.bands])
        answers = compute([part for row, share in zip(grid, shares) if share for part in row])
        table = [self._in_order(row) for row in _in_rows(answers, len(self.strips))]
        return shares[shares > 0], np.stack(table, axis=1)

    def _in_order(self, by_strip: Sequence[Floats]) -> Floats:
        whole = np.empty((len(by_strip[0]), self.shape[1]))
        for strip, part in zip(self.strips, by_strip):
            whole[:, strip.places] = part
        return whole


def _in_rows(values: list[Any], width: int) -> list[list[Any]]:
    return [values[first : first + width] for first in range(0, len(values), max(width, 1))]


def _on_columns(
    block: Reals, columns: Ints | None, function: Callable[..., Any], *args: Any
) -> Any:
    return function(pieces.select(block, columns), *args)


def _on_joined(parts: list[Reals], function: Callable[..., Any], *args: Any) -> Any:
    return function(np.hstack(parts), *args)


def _standardised(block: Reals, shift: Floats, unit: Floats) -> Floats:
    return (block - shift) / unit


def _stacked(*blocks: Reals) -> Reals:
    shape = sum(map(len, blocks)), blocks[0].shape[1]
    return np.concatenate(blocks, out=np.empty(shape, np.result_type(*blocks)))


def _most_bytes(whole: int) -> float:
    """How large merging may make a block."""
    most = whole / _FEWEST_IN_MEMORY
    if cluster := workers():
        most = whole / _FEWEST_BY_THREAD / sum(worker.threads for worker in cluster)
        most = min(most, *(worker.memory / _FEWEST_IN_MEMORY for worker in cluster))
    return min(1.1 * most, _BLOCK_BYTES)  # uneven neighbours may be a little over


def _merged_chunks(array: Any) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The array's chunks, with small neighbours merged: side by side first, then downwards."""
    cells = _most_bytes(array.nbytes) / array.dtype.itemsize
    widths = _merged(array.chunks[1], cells / max(array.chunks[0]))
    return _merged(array.chunks[0], cells / max(widths)), widths


def _merged(sizes: Sequence[int], enough: float) -> tuple[int, ...]:
    merged: list[int] = []
    for size in filter(None, sizes):
        if merged and merged[-1] + size <= enough:
            merged[-1] += size
        else:
            merged.append(size)
    return tuple(merged)
