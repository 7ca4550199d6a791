"""The sweep operator on a symmetric table (Goodnight, 1979, The American Statistician 33, 149-158).

Pivots on the columns of A turn [[A, B], [B', D]] into [[-inv(A), inv(A) B], [., D - B' inv(A) B]].
A second pivot on a column undoes the first.
"""

import numpy as np

from arcsurv.arrays import Ints, Reals
from arcsurv.compiled.jit import compiled, inlined
from arcsurv.compiled.lanes import RUN_BYTES, transpose_square
from arcsurv.linalg.thin import add_to_upper

_PANEL = 24  # pivots that share one pass over the table


def pivot(table: Reals, first: int, count: int, sign: int) -> bool:
    """Pivot on `count` columns in a row. False means that a diagonal entry had not this `sign`."""
    stop = first + count
    if len(table) <= 2 * _PANEL:
        return bool(_pivot_rows(table, 0, first, stop, sign))
    for top in range(first, stop, _PANEL):
        panel = slice(top, min(top + _PANEL, stop))
        rows = np.empty((panel.stop - top, len(table)), table.dtype)
        _read_upper(table, top, rows)
        before = np.multiply(rows.T, -sign, order="C")
        if not _pivot_rows(rows, top, top, panel.stop, sign):
            return False
        add_to_upper(before, rows, table)
        table[:top, panel], table[panel] = rows.T[:top], rows
    if count:
        _mirror(table)
    return True


@compiled
def _read_upper(table: Reals, top: int, rows: Reals) -> None:
    """Some rows of a table of which only the upper triangle is kept."""
    for at in range(len(rows)):
        row = np.uint64(top + at)
        for j in range(row):
            rows[at, j] = table[j, row]
        for j in range(row, np.uint64(len(table))):
            rows[at, j] = table[row, j]


@compiled
def _mirror(table: Reals) -> None:
    """Copy the upper triangle to the lower."""
    lanes = RUN_BYTES // table.itemsize
    for top in range(0, len(table), lanes):
        whole = top if top + lanes <= len(table) else 0
        for left in range(0, whole, lanes):
            transpose_square(table, left, top, table)
        for i in range(top, min(top + lanes, len(table))):
            for j in range(whole, i):
                table[i, j] = table[j, i]


@compiled
def _pivot_rows(rows: Reals, top: int, first: int, stop: int, sign: int) -> bool:
    """The pivots' effect on the table's `rows` from `top` on, among which are their own.

    Only a pivot's row is read: rounding leaves a table asymmetric, and pivots would magnify that.
    """
    pivots = np.empty(rows.shape[1], rows.dtype)
    for at in range(first, stop):
        diagonal = rows[at - top, at]
        if not sign * diagonal > 0:
            return False
        for j in range(len(pivots)):
            pivots[j] = rows[at - top, j]
        for i in range(len(rows)):
            factor = pivots[top + i] / diagonal
            for j in range(len(pivots)):
                rows[i, j] -= factor * pivots[j]
            rows[i, at] = pivots[top + i] / abs(diagonal)
        for j in range(len(pivots)):
            rows[at - top, j] = pivots[j] / abs(diagonal)
        rows[at - top, at] = -1 / diagonal
    return True


@inlined
def swap(table: Reals, order: Ints, a: int, b: int) -> None:
    """Let two columns change places, with their rows and their entries of `order`."""
    order[a], order[b] = order[b], order[a]
    for i in range(len(table)):
        table[a, i], table[b, i] = table[b, i], table[a, i]
    for i in range(len(table)):
        table[i, a], table[i, b] = table[i, b], table[i, a]
