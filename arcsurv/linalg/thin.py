"""Products of a few vectors with a dense matrix.

BLAS first copies the matrix into a layout of its own, which for a dozen vectors takes longer than
the arithmetic. These loops read it where it lies. Each keeps twelve sums in registers, for four
vectors and three runs of the matrix (Goto and van de Geijn, 2008, ACM TOMS 34, article 12).
"""

from typing import Any

import numpy as np

from arcsurv.arrays import Reals, read_only
from arcsurv.compiled.jit import compiled, inlined
from arcsurv.compiled.lanes import (
    RUN_BYTES,
    empty_table,
    load,
    store,
    sum_of,
    without_first,
    zeros,
)
from arcsurv.parallel import blas_has_threads

_SMALLEST = 2**17  # bytes; below, BLAS is as fast
_WORTH_THREADS = 2**25  # and above, its threads make it faster
_MOST_VECTORS = 64
# A piece of the matrix is read again for each four vectors, so it must stay in the cache.
_ROWS_AT_ONCE, _RUNS_AT_ONCE = 48, 64


def product(vectors: Reals, matrix: Reals) -> Reals:
    """``vectors @ matrix``, in the matrix's precision."""
    vectors = np.ascontiguousarray(vectors, matrix.dtype)
    if not is_thin(vectors, matrix):
        return vectors @ matrix
    sums = np.zeros((len(vectors), matrix.shape[1]), matrix.dtype)
    if matrix.flags.c_contiguous:
        _add_combinations(vectors, read_only(matrix), sums, False)
    else:
        _add_inner_products(vectors, read_only(matrix.T), sums)
    return sums


def is_thin(vectors: Reals, matrix: Reals) -> bool:
    """Whether `product` uses these loops, which add up at most a thousand terms at a time."""
    return (
        1 < len(vectors) <= _MOST_VECTORS
        and matrix.nbytes >= _SMALLEST
        and matrix.flags.forc
        and matrix.shape[matrix.flags.c_contiguous] * matrix.itemsize >= 3 * RUN_BYTES
        and (matrix.nbytes <= _WORTH_THREADS or not blas_has_threads())
    )


def add_to_upper(left: Reals, right: Reals, sums: Reals) -> None:
    """``sums += left @ right`` on and above the diagonal; what is below becomes undefined.

    The arrays are C-ordered and of one precision, and `sums` has at least 48 columns.
    """
    _add_combinations(left, read_only(right), sums, True)


@compiled
def _add_combinations(vectors: Reals, matrix: Reals, sums: Reals, upper: bool) -> None:
    """``sums += vectors @ matrix``, perhaps only in the `upper` triangle."""
    run, width, last = RUN_BYTES // matrix.itemsize, matrix.shape[1], len(vectors) - 1
    pieces = (len(matrix) + _ROWS_AT_ONCE - 1) // _ROWS_AT_ONCE
    rows = np.empty(_ROWS_AT_ONCE, np.uint32)
    for piece in range(pieces * (last // _MOST_VECTORS + 1)):
        first, top = piece // pieces * _MOST_VECTORS, piece % pieces * _ROWS_AT_ONCE
        count = 0
        for i in range(top, min(top + _ROWS_AT_ONCE, len(matrix))):  # many coefficients are zero
            needed = False
            for a in range(first, min(first + _MOST_VECTORS, len(vectors))):
                needed = vectors[a, i] != 0
                if needed:
                    break
            rows[count], count = i, count + needed
        for left in range(first if upper else 0, width if count else 0, 3 * run):
            j = min(left, width - 3 * run)  # the last strip overlaps the one before it
            stop = min(first + _MOST_VECTORS, j + 3 * run if upper else last + 1, last + 1)
            for a in range(first, stop, 4):
                b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
                of_a = of_b = of_c = of_d = (zeros(matrix), zeros(matrix), zeros(matrix))
                for place in range(count):
                    i = rows[place]
                    x = _load_three(matrix, (i, i, i), (j, j + run, j + 2 * run))
                    of_a, of_b = _add(of_a, vectors[a, i], x), _add(of_b, vectors[b, i], x)
                    of_c, of_d = _add(of_c, vectors[c, i], x), _add(of_d, vectors[d, i], x)
                for row, three in ((a, of_a), (a + 1, of_b), (a + 2, of_c), (a + 3, of_d)):
                    for at in range(3 if row <= last else 0):
                        k = j + at * run
                        new = without_first(three[at], left - k)
                        store(sums, row, k, load(sums, row, k) + new)


@compiled
def _add_inner_products(vectors: Reals, matrix: Reals, sums: Reals) -> None:
    """``sums += vectors @ matrix.T``."""
    run, width, bottom = RUN_BYTES // matrix.itemsize, matrix.shape[1], len(matrix) - 1
    fours = (len(vectors) + 3) // 4
    packed = empty_table(4 * fours * _RUNS_AT_ONCE, matrix)
    for left in range(0, width, _RUNS_AT_ONCE * run):
        runs = min((width - left + run - 1) // run, _RUNS_AT_ONCE)
        for a in range(4 * fours):
            for at in range(runs):
                j = min(left + at * run, width - run)  # the last run overlaps the one before it
                new = load(vectors, min(a, len(vectors) - 1), j)
                new = without_first(new, left + at * run - j)
                store(packed, 4 * (a // 4 * runs + at) + a % 4, 0, new)
        for top in range(0, len(matrix), _ROWS_AT_ONCE):
            for four in range(fours):
                for i in range(top, min(top + _ROWS_AT_ONCE, len(matrix)), 3):
                    rows = (i, min(i + 1, bottom), min(i + 2, bottom))
                    twelve = _inner_products(packed, 4 * four * runs, runs, matrix, rows, left)
                    for a in range(4):
                        row = 4 * four + a
                        for at in range(3):
                            if row < len(sums) and i + at <= bottom:
                                sums[np.uint64(row), np.uint64(i + at)] += sum_of(twelve[a][at])


@inlined
def _inner_products(
    packed: Reals, first: int, runs: int, matrix: Reals, rows: Any, left: int
) -> Any:
    """Of four packed vectors with three rows, from the column `left` on, lane by lane."""
    run = RUN_BYTES // matrix.itemsize
    of_a = of_b = of_c = of_d = (zeros(matrix), zeros(matrix), zeros(matrix))
    for at in range(runs):
        j = min(left + at * run, matrix.shape[1] - run)
        x = _load_three(matrix, rows, (j, j, j))
        of_a = _add(of_a, load(packed, first, 4 * at * run), x)
        of_b = _add(of_b, load(packed, first, (4 * at + 1) * run), x)
        of_c = _add(of_c, load(packed, first, (4 * at + 2) * run), x)
        of_d = _add(of_d, load(packed, first, (4 * at + 3) * run), x)
    return of_a, of_b, of_c, of_d


@inlined
def _load_three(matrix: Reals, rows: Any, columns: Any) -> Any:
    return (
        load(matrix, rows[0], columns[0]),
        load(matrix, rows[1], columns[1]),
        load(matrix, rows[2], columns[2]),
    )


@inlined
def _add(sums: Any, factor: Any, runs: Any) -> Any:
    return sums[0] + factor * runs[0], sums[1] + factor * runs[1], sums[2] + factor * runs[2]
