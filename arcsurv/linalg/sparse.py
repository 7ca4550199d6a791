"""Products of a sparse matrix with many vectors, one a row.

SciPy's do not use vector instructions. These take a vector in each lane, at about the cost of one.
"""

import numpy as np

from arcsurv.arrays import Indices, Matrix, Reals
from arcsurv.compiled.jit import compiled
from arcsurv.compiled.lanes import (
    any_above,
    empty_table,
    load,
    store,
    widened,
    zeros,
)
from arcsurv.linalg.transpose import transpose


def entries(X: Matrix) -> tuple[Indices, Indices, Reals]:
    """Where each sparse column starts, and its entries' rows and values, for compiled loops."""
    starts, rows = (index.view(f"u{index.itemsize}") for index in (X.indptr, X.indices))
    return starts, rows, X.data


def sparse_product(vectors: Reals, X: Matrix, transposed: bool) -> Reals:
    """``vectors @ X``, or ``vectors @ X.T``, in the precision of `X`."""
    products = np.empty((len(vectors), X.shape[0 if transposed else 1]), X.dtype)
    _multiply(np.require(vectors, X.dtype, ["C", "W"]), *entries(X), transposed, products)
    return products


@compiled
def _multiply(
    vectors: Reals, starts: Indices, rows: Indices, values: Reals, transposed: bool, products: Reals
) -> None:
    given, sums = empty_table(vectors.shape[1], values), empty_table(products.shape[1], values)
    for first in range(0, len(vectors), given.shape[1]):
        transpose(vectors[first:], given)
        if transposed:
            for i in range(len(sums)):
                store(sums, i, 0, zeros(sums))
            for j in range(len(given)):
                run = load(given, j, 0)
                if any_above(run, zeros(sums)) or any_above(zeros(sums), run):
                    for at in range(starts[j], starts[j + 1]):
                        store(sums, rows[at], 0, load(sums, rows[at], 0) + values[at] * run)
        else:
            for j in range(len(sums)):
                total = widened(zeros(sums))
                for at in range(starts[j], starts[j + 1]):
                    total = total + values[at] * widened(load(given, rows[at], 0))
                store(sums, j, 0, total)
        transpose(sums, products[first:])
