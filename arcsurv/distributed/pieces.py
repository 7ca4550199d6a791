"""What a worker does with one block of a design, which may be of any real type.

`columns` are those of the block that are wanted, or None for all.
"""

from collections.abc import Iterator

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints, Reals
from arcsurv.linalg import products
from arcsurv.linalg.chunks import IN_CACHE, chunks, tiles
from arcsurv.linalg.extremes import extremes as block_extremes
from arcsurv.linalg.in_memory import FEW_COLUMNS
from arcsurv.linalg.moments import moments as block_moments


def tidy(block: Reals) -> Reals:
    """The block in one piece of memory, with a masked entry as NaN and in a type of numba's."""
    if isinstance(block, np.ma.MaskedArray):
        return np.ma.filled(block.astype(float), np.nan)
    block = block.astype(stored_type(block.dtype), copy=False)
    return block if block.flags.forc else block.copy()


def stored_type(dtype: np.dtype) -> np.dtype:
    """The type that `tidy` gives."""
    if dtype.kind == "f":
        return np.dtype(np.float32 if dtype.itemsize <= 4 else float)
    return np.dtype(np.int8) if dtype.kind == "b" else dtype.newbyteorder("=")


def select(block: Reals, columns: Ints | None) -> Reals:
    """The wanted columns."""
    return block if columns is None else products.columns_of(block, columns)


def join(*blocks: Reals) -> Reals:
    """The blocks side by side."""
    return blocks[0] if len(blocks) == 1 else np.hstack(blocks)


def times(block: Reals, columns: Ints | None, betas: Floats) -> Floats:
    """``betas @ block.T``."""
    if columns is None or _are_few(columns, block):
        return products.times(select(block, columns), betas, float)
    padded = np.zeros((len(betas), block.shape[1]))
    padded[:, columns] = betas
    return products.times(block, padded, float)


def transposed_times(block: Reals, columns: Ints | None, *vectors: Reals) -> Floats:
    """``vectors @ block``, for vectors that come in groups."""
    stacked = vectors[0] if len(vectors) == 1 else np.vstack(vectors)
    if columns is None or _are_few(columns, block):
        return _by_tiles(select(block, columns), stacked)
    return _by_tiles(block, stacked)[:, columns]


def _by_tiles(block: Reals, vectors: Reals) -> Reals:
    """``vectors @ block`` in the vectors' precision. One buffer takes each tile in turn."""
    if block.dtype == vectors.dtype:
        return products.transposed_times(block, vectors)
    sums, buffer = np.zeros((len(vectors), block.shape[1])), np.empty(IN_CACHE, vectors.dtype)
    for rows, columns in tiles(block.shape):
        stored = block[rows, columns]
        np.copyto(tile := buffer[: stored.size].reshape(stored.shape), stored)
        sums[:, columns] += vectors[:, rows] @ tile
    return sums.astype(vectors.dtype, copy=False)


def row_products(block: Reals, columns: Ints | None, betas: Floats, origin: Floats) -> Floats:
    """``betas @ (block - origin).T`` without BLAS, whose rounding depends on a row's place."""
    parts = _centred(block, columns, origin)
    return np.hstack([np.einsum("ij,kj->ki", part, betas) for _, part in parts])


def gram(block: Reals, centre: Floats, weights: Floats, vectors: Floats) -> Floats:
    """For Z = block - centre, ``Z.T @ diag(weights) @ Z`` and below it ``vectors @ Z``."""
    width = len(centre)
    sums, square = np.zeros((width + len(vectors), width)), np.empty((width, width))
    for rows, part in _centred(block, None, centre, least=width):
        sums[width:] += vectors[:, rows] @ part
        part *= np.sqrt(weights[rows, None])
        sums[:width] += np.matmul(part.T, part, out=square)
    return sums


def moments(block: Reals, columns: Ints | None, weights: Floats) -> Floats:
    """The means and the standard deviations, a row each."""
    with np.errstate(all="ignore"):
        return np.array(block_moments(select(block, columns), weights))


def extremes(block: Reals, columns: Ints | None, weights: Floats) -> Floats:
    """The least and the greatest values among the rows of positive weight, a row each."""
    return np.array(block_extremes(select(block, columns), weights))


def outside(block: Reals, columns: Ints | None, low: Floats, high: Floats) -> Bools:
    """Which entries are beyond their column's bounds."""
    block = select(block, columns)
    return (block < low) | (block > high)


def not_finite(block: Reals) -> tuple[Ints, Ints, tuple[Ints, Ints, Floats]]:
    """The rows with a NaN; the NaNs in each column; and the first infinite column's such cells."""
    absent, infinite = np.isnan(block), np.isinf(block)
    first = infinite.any(axis=0).argmax()
    rows = np.flatnonzero(infinite[:, first])
    cells = rows, np.full(len(rows), first), block[rows, first].astype(float)
    return np.flatnonzero(absent.any(axis=1)), absent.sum(axis=0), cells


def _are_few(columns: Ints, block: Reals) -> bool:
    return len(columns) <= FEW_COLUMNS * block.shape[1]


def _centred(
    block: Reals, columns: Ints | None, centre: Floats, least: int = 1
) -> Iterator[tuple[slice, Floats]]:
    """Some rows at a time, in one buffer: Dask's workers give freed memory back, and it is slow."""
    spans = list(chunks(len(block), len(centre), least=least))
    buffer = np.empty((spans[0].stop, len(centre)))
    for rows in spans:
        part = block[rows] if columns is None else block[rows, columns]
        yield rows, np.subtract(part, centre, out=buffer[: len(part)])
