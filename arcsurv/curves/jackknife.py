"""The infinitesimal jackknife's variance of a curve, at all its steps at once, in n log n."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from arcsurv.arrays import Floats, Ints
from arcsurv.compiled.jit import compiled


class Term(NamedTuple):
    """A part of a unit's influence: the sum of its changes so far, times a factor."""

    changes: Floats
    factor: Floats | float  # by step


def squared_influence(units: Ints, steps: Ints, terms: Sequence[Term], stratum: Ints) -> Floats:
    """The sum over units of their squared influence, at every step.

    Each change happens to one of `units` at one of `steps`, and lasts to the end of that step's
    `stratum`. The sums over units of the terms' products change only then too.
    """
    size = len(stratum)
    keys = units * size + steps
    order = slice(None) if (keys[1:] >= keys[:-1]).all() else np.argsort(keys, kind="stable")
    steps = steps[order]
    runs = (
        units[order] * (stratum.max(initial=0) + 1)
        + stratum.astype(np.min_scalar_type(stratum.max(initial=0)))[steps]
    )
    changes = [term.changes[order] for term in terms]
    values = [running_sums(change, runs) for change in changes]
    variance = np.zeros(size)
    for a, b in combinations_with_replacement(range(len(terms)), 2):
        _add_changes(steps, values[a], changes[a], values[b], changes[b], sums := np.zeros(size))
        products = running_sums(sums, stratum)
        variance += (1 if a == b else 2) * terms[a].factor * terms[b].factor * products
    return np.maximum(variance, 0)


def running_sums(values: ArrayLike, runs: Ints) -> Floats:
    """Cumulative sums down the first axis, which start again wherever `runs` changes."""
    sums = np.array(values, np.float64, order="C")
    if sums.size:
        _accumulate(sums.reshape(len(sums), -1), np.array(runs, np.int64))
    return sums


@compiled
def _add_changes(
    steps: Ints, a: Floats, of_a: Floats, b: Floats, of_b: Floats, sums: Floats
) -> None:
    """Add to each step's sum how a x b changes there, given the new values and their changes."""
    for i in range(len(steps)):
        sums[steps[i]] += a[i] * of_b[i] + (b[i] - of_b[i]) * of_a[i]


@compiled
def _accumulate(sums: Floats, runs: Ints) -> None:
    for i in range(1, len(sums)):
        if runs[i] == runs[i - 1]:
            for j in range(sums.shape[1]):
                sums[i, j] += sums[i - 1, j]
