"""The survival curve of interval-censored times (Turnbull, 1976, JRSS B 38, 290-295)."""

import numpy as np

from arcsurv.arrays import Floats

_MOST_TIMES = 400  # as fine as a plot can show
_MOST_STEPS = 3000
_SETTLED = 1e-7


def turnbull(low: Floats, high: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Times and the survival at each, for events in (low, high]; Kaplan-Meier's if none is vague.

    Among many distinct times, the intervals are widened to a grid of their quantiles.
    """
    ends = np.concatenate([low[low > 0], high[np.isfinite(high)]])
    if len(times := np.unique(ends)) > _MOST_TIMES:
        times = np.unique(np.quantile(ends, np.linspace(0, 1, _MOST_TIMES), method="nearest"))
    # Cell j ends at times[j], and the last is unbounded. A row covers the cells first to last.
    last, cells = times.searchsorted(high), len(times) + 1
    first = np.minimum(times.searchsorted(low, side="right"), last)
    spans, row_span = np.unique(first * cells + last, return_inverse=True)
    (first, last), shares = np.divmod(spans, cells), np.bincount(row_span, weights) / weights.sum()

    cdf = np.linspace(0, 1, cells + 1)
    for _ in range(_MOST_STEPS):  # each row shares its weight among its cells, by their masses
        rates = shares / (cdf[last + 1] - cdf[first])
        changes = np.bincount(first, rates, cells + 1) - np.bincount(last + 1, rates, cells + 1)
        before, cdf = cdf, np.append(0, np.cumsum(np.diff(cdf) * changes.cumsum()[:-1]))
        if abs(cdf - before).max() < _SETTLED:
            break
    return times, 1 - cdf[1:-1]
