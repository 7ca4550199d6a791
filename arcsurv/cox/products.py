"""Products of a design with many vectors at once, a row a lane.

Dense ones are BLAS's. scipy's sparse ones do not use vector instructions, so these take eight
lanes at a time, at about the cost of one.
"""

from typing import Any

import numpy as np

from arcsurv.arrays import Matrix
from arcsurv.jit import kernel
from arcsurv.lanes import LANES, add_scaled, load, store


def times(X: Matrix, betas: Any) -> Any:
    """``betas @ X.T``, in the precision of `X`."""
    if isinstance(X, np.ndarray):
        return betas.astype(X.dtype, copy=False) @ X.T
    return _by_eights(_scatter, X, betas, np.empty((X.shape[0], LANES), X.dtype))


def transposed_times(X: Matrix, slopes: Any) -> Any:
    """``slopes @ X``, in the precision of `X`."""
    if isinstance(X, np.ndarray):
        return slopes.astype(X.dtype, copy=False) @ X
    # A long sum of like terms is rounded with a bias, so it is kept in double precision.
    return _by_eights(_gather, X, slopes, np.empty((X.shape[1], LANES)))


def entries(X: Matrix) -> tuple[Any, Any, Any]:
    """Where each sparse column starts, and its entries' rows and values, as kernels read them."""
    starts, rows = (index.view(f"u{index.itemsize}") for index in (X.indptr, X.indices))
    return starts, rows, X.data


def _by_eights(product: Any, X: Matrix, vectors: Any, sums: Any) -> Any:
    answer = np.empty((len(vectors), len(sums)), X.dtype)
    given = np.zeros((vectors.shape[1], LANES), X.dtype)
    for begin in range(0, len(vectors), LANES):
        some = vectors[begin : begin + LANES]
        given[:, : len(some)], sums[:] = some.T, 0
        product(*entries(X), given, sums)
        answer[begin : begin + LANES] = sums.T[: len(some)]
    return answer


@kernel
def _gather(starts: Any, rows: Any, values: Any, given: Any, sums: Any) -> None:
    for j in range(len(sums)):
        total = load(sums, j)
        for at in range(starts[j], starts[j + 1]):
            total = add_scaled(total, values[at], load(given, rows[at]))
        store(sums, j, total)


@kernel
def _scatter(starts: Any, rows: Any, values: Any, given: Any, sums: Any) -> None:
    for j in range(len(given)):
        moves, lanes = False, load(given, j)
        for lane in range(LANES):
            moves |= given[j, lane] != 0
        if moves:
            for at in range(starts[j], starts[j + 1]):
                store(sums, rows[at], add_scaled(load(sums, rows[at]), values[at], lanes))
