"""What a worker does with one block of a design, which may be of any real type.

`columns` are those of the block that are wanted, or None for all.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import DTypeLike

from arcsurv.arrays import Bools, Floats, Ints, Reals
from arcsurv.linalg import products
from arcsurv.linalg.chunks import chunks
from arcsurv.linalg.extremes import extremes as block_extremes
from arcsurv.linalg.in_memory import FEW_COLUMNS
from arcsurv.linalg.moments import moments as block_moments
from arcsurv.risk.sums import add_rows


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


def times(block: Reals, columns: Ints | None, betas: Floats) -> Floats:
    """``betas @ block.T``."""
    if columns is not None and _are_few(columns, block):
        block = select(block, columns)
    elif columns is not None:
        betas, own = np.zeros((len(betas), block.shape[1])), betas
        betas[:, columns] = own
    return products.times(block, betas, float)


def transposed_times(block: Reals, columns: Ints | None, *vectors: Reals) -> Floats:
    """``vectors @ block`` in the vectors' precision, for vectors that come in groups."""
    stacked = vectors[0] if len(vectors) == 1 else np.vstack(vectors)
    if columns is not None and _are_few(columns, block):
        block, columns = select(block, columns), None
    sums = products.transposed_times(block, stacked, stacked.dtype.type)
    return select(sums.astype(stacked.dtype, copy=False), columns)


def row_products(block: Reals, columns: Ints | None, betas: Floats, origin: Floats) -> Floats:
    """``betas @ (block - origin).T`` without BLAS, whose rounding depends on a row's place."""
    parts = _centred(block, columns, origin)
    return np.hstack([np.einsum("ij,kj->ki", part, betas) for _, part in parts])


def gram(block: Reals, centre: Floats, weights: Floats) -> Floats:
    """``Z.T @ diag(weights) @ Z`` for Z = block - centre."""
    return gram_and_sums(block, centre, weights, np.empty((0, 0)), np.empty(0, np.int64), 0)


def gram_and_sums(
    block: Reals, centre: Floats, weights: Reals, vectors: Reals, groups: Ints, count: int
) -> Floats:
    """`gram` in the precision of `weights`; below it, ``vectors @ Z`` in each of `count` groups."""
    width = len(centre)
    sums = np.zeros((width + len(vectors) * count, width))
    square = np.empty((width, width), weights.dtype)
    for rows, part in _centred(block, None, centre, weights.dtype, least=width):
        for vector, into in zip(vectors, sums[width:].reshape(len(vectors), count, width)):
            add_rows(groups[rows], vector[rows].astype(float), part, into)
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
    with np.errstate(all="ignore"):
        suspects = np.flatnonzero(~np.isfinite(block @ np.ones(block.shape[1], block.dtype)))
    absent, infinite = np.isnan(block[suspects]), np.isinf(block[suspects])
    first = infinite.any(axis=0).argmax()
    rows = suspects[infinite[:, first]]
    cells = rows, np.full(len(rows), first), block[rows, first].astype(float)
    return suspects[absent.any(axis=1)], absent.sum(axis=0), cells


def _are_few(columns: Ints, block: Reals) -> bool:
    return len(columns) <= FEW_COLUMNS * block.shape[1]


def _centred(
    block: Reals, columns: Ints | None, centre: Floats, dtype: DTypeLike = float, least: int = 1
) -> Iterator[tuple[slice, Reals]]:
    """Some rows at a time, less the `centre`, in one buffer: new memory is slow on the workers."""
    spans = list(chunks(len(block), len(centre), least=least))
    buffer = np.empty((spans[0].stop, len(centre)), dtype)
    for rows in spans:
        part = block[rows] if columns is None else block[rows, columns]
        yield rows, np.subtract(part, centre, out=buffer[: len(part)], casting="same_kind")
