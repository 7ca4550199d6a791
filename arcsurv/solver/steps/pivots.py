"""The sweep operator on a symmetric table (Goodnight, 1979, The American Statistician 33, 149-158).

Pivots on the columns of A turn [[A, B], [B', D]] into [[-inv(A), inv(A) B], [., D - B' inv(A) B]].
A second pivot on a column undoes the first.
"""

import numpy as np

from arcsurv.arrays import Ints, Reals
from arcsurv.compiled.jit import compiled, inlined
from arcsurv.linalg.thin import add_product

_PANEL = 32  # pivots that share one pass over the table


def pivot(table: Reals, first: int, count: int, sign: int) -> bool:
    """Pivot on `count` columns in a row. False means that a diagonal entry had not this `sign`."""
    stop = first + count
    if len(table) <= 2 * _PANEL:
        return bool(_pivot_rows(table, 0, first, stop, sign))
    for top in range(first, stop, _PANEL):
        panel = slice(top, min(top + _PANEL, stop))
        rows = table[panel].copy()
        before = np.multiply(rows.T, -sign, order="C")
        if not _pivot_rows(rows, top, top, panel.stop, sign):
            return False
        add_product(before, rows, table)
        table[:, panel], table[panel] = rows.T, rows
    return True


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
