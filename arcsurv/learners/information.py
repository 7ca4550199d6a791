"""The information of one column at a time, of which a step of CoxBoost needs several."""

from collections.abc import Callable

import numpy as np

from arcsurv.arrays import Floats, Ints, Matrix
from arcsurv.compiled.jit import compiled
from arcsurv.linalg.in_memory import InMemoryMatrix
from arcsurv.risk.likelihood import PartialLikelihood


def column_information(
    columns: InMemoryMatrix, likelihood: PartialLikelihood
) -> Callable[[int], float]:
    """The information of a standardised column, given its number. A sparse one stays sparse."""
    if (terms := likelihood.mean_terms()) is None:
        return lambda j: likelihood.information(columns.column(j)[:, None]).item()
    X: Matrix = columns.X
    every_row = np.arange(X.shape[0])

    def information(j: int) -> float:
        if isinstance(X, np.ndarray):
            rows, values = every_row, columns.column(j)
        else:
            own = slice(X.indptr[j], X.indptr[j + 1])
            rows, values = X.indices[own].astype(np.int64), X.data[own] * columns.inverse_scale[j]
        return float(_information(rows, values, likelihood.diagonal, *terms))

    return information


@compiled
def _information(
    rows: Ints, x: Floats, expected: Floats, sets: Ints, risk: Floats, carry: Floats, by: Floats
) -> float:
    """The expected squares, less the squares that `MeanTerms` describes."""
    count, total = len(carry), 0.0
    sums, tied = np.zeros(count + 1), np.zeros(count + 1)
    for at, i in enumerate(rows):
        total += expected[i] * x[at] ** 2
        sums[min(sets[0, i], count)] += risk[i] * x[at]
        if sets[1, i] < count:
            sums[sets[1, i]] -= risk[i] * x[at]
        if sets[2, i] < count:
            tied[sets[2, i]] += risk[i] * x[at]
    running = 0.0
    for k in range(count - 1, -1, -1):
        running = sums[k] + carry[k] * running
        total -= (by[0, k] * running + by[1, k] * tied[k]) ** 2 + (by[2, k] * tied[k]) ** 2
    return total
