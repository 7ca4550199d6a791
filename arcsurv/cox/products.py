"""Products of a design with many vectors at once, a row a lane.

Dense ones are BLAS's. scipy's sparse ones do not use vector instructions, so these take eight
lanes at a time, at about the cost of one.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from arcsurv.arrays import Matrix
from arcsurv.jit import kernel

LANES = 8


def times(X: Matrix, betas: Any) -> Any:
    """``betas @ X.T``, in the precision of `X`."""
    if isinstance(X, np.ndarray):
        return betas.astype(X.dtype, copy=False) @ X.T
    return _by_eights(_scatter if X.format == "csc" else _gather, X, betas, X.shape[0])


def transposed_times(X: Matrix, slopes: Any) -> Any:
    """``slopes @ X``, in the precision of `X`."""
    if isinstance(X, np.ndarray):
        return slopes.astype(X.dtype, copy=False) @ X
    return _by_eights(_gather if X.format == "csc" else _scatter, X, slopes, X.shape[1])


def _by_eights(product: Any, X: Matrix, vectors: Any, length: int) -> Any:
    answer = np.empty((len(vectors), length), X.dtype)
    given = np.zeros((vectors.shape[1], LANES), X.dtype)
    starts, indices = (index.view(f"u{index.itemsize}") for index in (X.indptr, X.indices))
    for begin in range(0, len(vectors), LANES):
        some, sums = vectors[begin : begin + LANES], np.zeros((length, LANES), X.dtype)
        given[:, : len(some)] = some.T
        product(starts, indices, X.data, given, sums)
        answer[begin : begin + LANES] = sums.T[: len(some)]
    return answer


def _vector_add(typing_context: Any, sums: Any, to: Any, factor: Any, given: Any, at: Any) -> Any:
    """``sums[to] += factor * given[at]`` on rows of eight, in one vector instruction."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(context.get_value_type(factor), LANES)

        def address(table: int, row: int) -> Any:
            array = context.make_array(signature.args[table])(context, builder, arguments[table])
            index = context.cast(builder, arguments[row], signature.args[row], types.intp)
            return builder.gep(builder.bitcast(array.data, vector.as_pointer()), [index])

        into, out_of = address(0, 1), address(3, 4)
        spread = ir.Constant(vector, ir.Undefined)
        for lane in range(LANES):
            spread = builder.insert_element(spread, arguments[2], ir.IntType(32)(lane))
        term = builder.fmul(spread, builder.load(out_of, align=4))
        builder.store(builder.fadd(builder.load(into, align=4), term), into, align=4)

    return types.void(sums, to, factor, given, at), generate


_add_lanes: Any = intrinsic(_vector_add)


@kernel
def _gather(starts: Any, indices: Any, values: Any, given: Any, sums: Any) -> None:
    for j in range(len(sums)):
        for at in range(starts[j], starts[j + 1]):
            _add_lanes(sums, j, values[at], given, indices[at])


@kernel
def _scatter(starts: Any, indices: Any, values: Any, given: Any, sums: Any) -> None:
    for j in range(len(given)):
        for at in range(starts[j], starts[j + 1]):
            _add_lanes(sums, indices[at], values[at], given, j)
