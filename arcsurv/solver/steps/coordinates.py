"""Coordinate descent for many lambdas at once, one in each lane of a vector register.

Its tables have a row for each column that is swept. They hold moves from where the step starts, and
gradients net of the threshold, so single precision rounds only what is small.
"""

from typing import Any, NamedTuple

import numpy as np

from arcsurv.arrays import Floats, Ints, Reals
from arcsurv.compiled.jit import inlined
from arcsurv.compiled.lanes import larger, load, smaller, zero_table


class Start(NamedTuple):
    """Where a step starts. The first four fields have a row for each point of the block.

    Python passes the fields one by one, which numba takes faster than a named tuple.
    """

    lams: Floats
    betas: Floats
    gradients: Floats
    goals: Floats  # the violation at which to stop
    l1: Floats
    live: Ints  # the points that take the step
    scales: Floats  # a row for each of those: what standardises and stretches each coefficient


class Tables(NamedTuple):
    """The state of as many live points as there are lanes."""

    positive: Reals  # the gradient at the start, were the coefficient positive
    negative: Reals
    to_zero: Reals  # the move that ends at zero
    move: Reals
    goal: Reals  # in its first row


@inlined
def make_tables(start: Start, first: int, columns: Ints, like: Reals) -> Tables:
    """For the live points from the `first` on, in the precision of `like`."""
    size = len(columns)
    positive, negative = zero_table(size, like), zero_table(size, like)
    to_zero, move, goal = zero_table(size, like), zero_table(size, like), zero_table(size + 1, like)
    for lane in range(min(move.shape[1], len(start.live) - first)):
        point = start.live[first + lane]
        goal[0, lane] = start.goals[point]
        for at in range(size):
            j = np.uint32(columns[at])
            scale, threshold = start.scales[first + lane, j], start.lams[point] * start.l1[j]
            positive[at, lane] = (start.gradients[point, j] + threshold) / scale
            negative[at, lane] = (start.gradients[point, j] - threshold) / scale
            to_zero[at, lane] = -start.betas[point, j] * scale
    return Tables(positive, negative, to_zero, move, goal)


@inlined
def best_move(tables: Tables, at: int, rise: Any, curvature: float) -> Any:
    """The soft threshold for one column, whose gradient the moves so far have raised by `rise`."""
    move, inverse = load(tables.move, at, 0), 1 / curvature
    if_positive = move - (rise + load(tables.positive, at, 0)) * inverse
    if_negative = move - (rise + load(tables.negative, at, 0)) * inverse
    return smaller(larger(load(tables.to_zero, at, 0), if_positive), if_negative)


@inlined
def set_targets(start: Start, first: int, columns: Ints, tables: Tables, targets: Floats) -> None:
    """Write where the moves end. `targets` has a row for each live point."""
    for lane in range(min(tables.move.shape[1], len(start.live) - first)):
        row, point = np.uint32(first + lane), start.live[first + lane]
        for at in range(len(columns)):
            j, move = np.uint32(columns[at]), tables.move[at, lane]
            target = start.betas[point, j] + move / start.scales[row, j]
            targets[row, j] = 0.0 if move == tables.to_zero[at, lane] else target
