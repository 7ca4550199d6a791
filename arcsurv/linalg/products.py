"""Products of a design with many vectors at once, a row a lane.

Dense ones are BLAS's. scipy's sparse ones do not use vector instructions, so these take eight
lanes at a time, at about the cost of one.
"""

from typing import Any

import numpy as np

from arcsurv.arrays import Matrix
from arcsurv.compiled.jit import compiled
from arcsurv.compiled.lanes import LANES, add_scaled, load, store

_SHORT = 2**13  # rows that may be summed in single precision


def times(X: Matrix, betas: Any) -> Any:
    """``betas @ X.T``, in the precision of `X`."""
    if isinstance(X, np.ndarray):
        return betas.astype(X.dtype, copy=False) @ X.T
    return _by_eights(_scatter, X, betas, np.empty((X.shape[0], LANES), X.dtype))


def transposed_times(X: Matrix, slopes: Any) -> Any:
    """``slopes @ X``, in the precision of `X`; but long sums are gathered in double."""
    if not isinstance(X, np.ndarray):
        return _by_eights(_gather, X, slopes, np.empty((X.shape[1], LANES)))
    return slopes @ X if X.itemsize == 8 else _in_short_sums(X, slopes.astype(X.dtype, copy=False))


def entries(X: Matrix) -> tuple[Any, Any, Any]:
    """Where each sparse column starts, and its entries' rows and values, as kernels read them."""
    starts, rows = (index.view(f"u{index.itemsize}") for index in (X.indptr, X.indices))
    return starts, rows, X.data


def _in_short_sums(X: Any, slopes: Any) -> Any:
    if len(slopes) == 1:  # BLAS sums a vector's product straight through, and a matrix's in panels
        return _in_short_sums(X, slopes.repeat(2, axis=0))[:1]
    if len(X) <= _SHORT:
        return slopes @ X
    parts = [slopes[:, at : at + _SHORT] @ X[at : at + _SHORT] for at in range(0, len(X), _SHORT)]
    return np.sum(parts, axis=0, dtype=float).astype(X.dtype)


def _by_eights(product: Any, X: Matrix, vectors: Any, sums: Any) -> Any:
    answer = np.empty((len(vectors), len(sums)), X.dtype)
    given = np.zeros((vectors.shape[1], LANES), X.dtype)
    for begin in range(0, len(vectors), LANES):
        some = vectors[begin : begin + LANES]
        given[:, : len(some)], sums[:] = some.T, 0
        product(*entries(X), given, sums)
        answer[begin : begin + LANES] = sums.T[: len(some)]
    return answer


@compiled
def _gather(starts: Any, rows: Any, values: Any, given: Any, sums: Any) -> None:
    for j in range(len(sums)):
        total = load(sums, j)
        for at in range(starts[j], starts[j + 1]):
            total = add_scaled(total, values[at], load(given, rows[at]))
        store(sums, j, total)


@compiled
def _scatter(starts: Any, rows: Any, values: Any, given: Any, sums: Any) -> None:
    for j in range(len(given)):
        moves, lanes = False, load(given, j)
        for lane in range(LANES):
            moves |= given[j, lane] != 0
        if moves:
            for at in range(starts[j], starts[j + 1]):
                store(sums, rows[at], add_scaled(load(sums, rows[at]), values[at], lanes))
