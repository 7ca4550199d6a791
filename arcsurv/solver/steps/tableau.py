"""Coordinate descent on a quadratic, with part of it solved exactly.

Sweeps are slow on correlated columns. So the columns whose sign is known are eliminated by pivots,
and move exactly with each update of the others. One that reaches zero has its elimination undone.
"""

from typing import Any

import numpy as np

from arcsurv.arrays import Bools, Floats, Indices, Ints, Reals
from arcsurv.compiled.jit import compiled, inlined
from arcsurv.compiled.lanes import any_above, empty_table, larger, load, store, sum_of, zeros
from arcsurv.solver import tuning
from arcsurv.solver.steps.coordinates import Start, Tables, best_move, make_tables, set_targets
from arcsurv.solver.steps.pivots import pivot, swap

_DIVERGING = 1e4  # times the first sweep's gain: rounding has made the table indefinite
_SWEEPS_TO_A_CHECK = 3  # the sweeps between two checks leave out the columns that have not moved


class Tableau:
    """The Hessian [[A, B], [B', D]], overwritten by [[-inv(A), inv(A) B], [., D - B' inv(A) B]].

    It is on the design's `columns`, the `eliminated` ones first, and is standardised: the Hessian
    is ``units * matrix * units + diag(diagonal)``.

    Attributes
    ----------
    least_curvature : float
        The least that any column has beyond the eliminated ones. It is positive if the tableau can
        be used.
    sweeps : int
        How many the last step took.
    """

    def __init__(
        self,
        matrix: Floats,
        columns: Ints,
        eliminated: Bools,
        units: Floats,
        diagonal: Floats,
        float32: bool,
    ) -> None:
        places = (~eliminated).argsort(kind="stable")
        self._table: Reals = np.empty(matrix.shape, np.float32 if float32 else float)
        self._order, self._count = columns[places], 0
        _arrange(matrix, places, units[self._order], diagonal[self._order], self._table)
        self.sweeps = 0
        self._eliminate_next(int(np.count_nonzero(eliminated)))

    def eliminate(self, columns: Bools) -> None:
        """Eliminate more of the design's `columns`."""
        self._eliminate_next(_bring_forward(self._table, self._order, self._count, columns))

    def extend(self, new: Ints, rows: Reals, units: Floats, diagonal: Floats, least: float) -> None:
        """Take in `new` columns, given the matrix's `rows` for them and their `least` curvature."""
        count, old, order = self._count, len(self._order), np.concatenate([self._order, new])
        table = np.empty((len(order), len(order)), self._table.dtype)
        border = table[old:]
        np.multiply(rows.take(order, axis=1), units[order], out=border, casting="same_kind")
        border *= units[new, None]
        explained = border[:, :count] @ self._table[:count]
        border[:, old:] += explained[:, :count] @ border[:, :count].T
        border[:, :count] = 0
        border[:, :old] -= explained
        table[:old, :old], table[:old, old:] = self._table, border.T[:old]
        corner = table[old:, old:]
        np.fill_diagonal(corner, np.maximum(corner.diagonal() + diagonal[new], least))
        self._table, self._order = table, order

    def minimise(self, start: Start, signs: Floats, targets: Floats) -> bool:
        """Fill `targets`. False means that the table has proved indefinite, and must be rebuilt.

        `signs` are those of the eliminated coefficients, or 0 for one that has no L1 penalty.
        """
        done = 0
        while done < len(targets):
            table = (self._table, self._order, self._count)
            limits = (tuning.MOST_SWEEPS, done)
            done, crossed, self.sweeps = _minimise(*table, signs, *limits, targets, *start)
            self._count -= crossed
            if done < 0 or (crossed and not pivot(self._table, self._count, crossed, -1)):
                return False
        return True

    def _eliminate_next(self, count: int) -> None:
        definite, self._count = pivot(self._table, self._count, count, 1), self._count + count
        self.least_curvature: float = definite and _least_curvature(self._table, self._count)


@compiled
def _arrange(matrix: Floats, places: Ints, units: Floats, diagonal: Floats, table: Reals) -> None:
    for at in range(len(places)):
        row, entries = matrix[places[at]], table[at]
        for other in range(len(places)):
            entries[other] = row[np.uint32(places[other])] * units[at] * units[other]
        entries[at] += diagonal[at]


@compiled
def _bring_forward(table: Reals, order: Ints, count: int, chosen: Bools) -> int:
    """Let the `chosen` columns follow the first `count`, and give how many those are."""
    brought = 0
    for at in range(count, len(order)):
        if chosen[order[at]]:
            swap(table, order, at, count + brought)
            brought += 1
    return brought


@compiled
def _least_curvature(table: Reals, count: int) -> float:
    least = 1.0
    for at in range(len(table)):
        left = -1 / table[at, at] if at < count else table[at, at]
        least = min(least, left) if left > 0 else 0.0
    return least


@compiled
def _minimise(
    table: Reals,
    order: Ints,
    count: int,
    signs: Floats,
    most_sweeps: int,
    first: int,
    targets: Floats,
    *fields: Any,
) -> tuple[int, int, int]:
    """Fill `targets` from the `first` on, until a sign fails. The `fields` are a `Start`'s.

    Gives how many are filled, or -1 if the sweeps diverge; how many signs failed, whose columns are
    made the last of the eliminated ones; and the last lanes' number of sweeps.
    """
    start, moving = Start(*fields), np.empty(len(order), np.uint32)
    fall, sweeps = empty_table(len(order), table), 0
    while first < len(targets):
        tables = make_tables(start, first, order, table)
        move, zero = tables.move, zeros(table)
        for at in range(count):
            known = tables.positive if signs[order[at]] > 0 else tables.negative
            store(move, at, 0, load(known, at, 0))
        # For an eliminated column this is its move; for another, the fall in its gradient.
        _set_product(table, count, move, fall)
        moved, sweeps = _sweep(table, count, tables, fall, moving, most_sweeps)
        if moved < 0:
            return -1, 0, 0
        for at in range(count):
            followed = _row_times(table, np.uint32(at), moving, moved, move)
            store(move, at, 0, load(fall, at, 0) - followed)
        set_targets(start, first, order, tables, targets)

        held = count
        for at in range(count - 1, -1, -1):
            past_zero = (load(tables.to_zero, at, 0) - load(move, at, 0)) * signs[order[at]]
            if any_above(past_zero, zero):
                held -= 1
                swap(table, order, at, held)
        if held < count:
            return first, count - held, sweeps
        first += move.shape[1]
    return first, 0, sweeps


@inlined
def _set_product(table: Reals, count: int, x: Reals, product: Reals) -> None:
    """``product[:] = table[:, :count] @ x[:count]``, four rows at a time."""
    last = len(table) - 1
    for a in range(0, len(table), 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        of_a = of_b = of_c = of_d = zeros(x)
        for k in range(count):
            lanes = load(x, k, 0)
            of_a, of_b = of_a + table[a, k] * lanes, of_b + table[b, k] * lanes
            of_c, of_d = of_c + table[c, k] * lanes, of_d + table[d, k] * lanes
        for row, total in ((a, of_a), (b, of_b), (c, of_c), (d, of_d)):
            store(product, row, 0, total)


@inlined
def _row_times(table: Reals, row: Any, columns: Indices, count: int, x: Reals) -> Any:
    """A row of the table times `x`, on the first `count` of some `columns`."""
    a = b = c = d = zeros(x)
    for four in range(count // 4):
        i, j = columns[4 * four], columns[4 * four + 1]
        k, m = columns[4 * four + 2], columns[4 * four + 3]
        a, b = a + table[row, i] * load(x, i, 0), b + table[row, j] * load(x, j, 0)
        c, d = c + table[row, k] * load(x, k, 0), d + table[row, m] * load(x, m, 0)
    for at in range(count // 4 * 4, count):
        a = a + table[row, columns[at]] * load(x, columns[at], 0)
    return (a + b) + (c + d)


@inlined
def _sweep(
    table: Reals, count: int, tables: Tables, fall: Reals, moving: Indices, most: int
) -> tuple[int, int]:
    """Coordinate descent on the columns after the first `count`.

    Those that move are listed in `moving`. Gives their number, or -1 if the descent diverges, and
    the number of sweeps.
    """
    first_gain, zero, listed = 0.0, zeros(table), np.zeros(len(table), np.bool_)
    moved: Any = np.int64(0)  # for a literal 0, numba would compile `_row_times` once more
    for sweep in range(most):
        worst, gains, everyone = zero, zero, sweep % _SWEEPS_TO_A_CHECK == 0
        for place in range(len(table) - count if everyone else moved):
            at: Any = np.uint32(count + place if everyone else moving[place])
            curvature, old = table[at, at], load(tables.move, at, 0)
            if not curvature > 0:
                return -1, sweep
            rise = _row_times(table, at, moving, moved, tables.move) - load(fall, at, 0)
            new = best_move(tables, at, rise, curvature)
            store(tables.move, at, 0, new)
            length = larger(new - old, old - new)
            worst, gains = larger(worst, length * curvature), gains + length * length * curvature
            if not listed[at] and any_above(length, zero):
                listed[at], moving[moved], moved = True, at, moved + 1
        first_gain = first_gain if sweep else sum_of(gains)
        if not sum_of(gains) <= _DIVERGING * first_gain:
            return -1, sweep
        if not any_above(worst, load(tables.goal, 0, 0)):
            return moved, sweep + 1
    return moved, most
