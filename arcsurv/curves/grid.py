"""Curves of any shape on common knots: PLANN and the forest."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import exprel

from arcsurv.arrays import Floats, Ints
from arcsurv.curves.base import Curves
from arcsurv.curves.times import reach
from arcsurv.linalg.chunks import IN_MEMORY, chunks


class GridCurves(Curves):
    """Curves that have their own cumulative hazard at common knots, a block of rows at a time.

    A subclass gives `_at_knots`. With `stepwise` the hazard jumps at the knots. Without, it is
    constant from 0 to the first knot and between knots, so the cumulative hazard is linear there.
    """

    def __init__(
        self, index: pd.Index, positions: Ints, knots: Floats, follow_up: Floats, *, stepwise: bool
    ) -> None:
        super().__init__(index, positions, follow_up)
        self.knots, self.stepwise = knots, stepwise
        self._edges = np.append(0.0, knots)

    @abstractmethod
    def _at_knots(self, rows: Ints) -> Floats:
        """The cumulative hazards of `rows` (never empty) at the knots: (rows, knots)."""

    def cumhaz_of(self, rows: Ints, times: Floats) -> Floats:
        left = np.searchsorted(self.knots, reach(times), side="right")
        right = np.minimum(left + 1, len(self.knots))
        width = self._edges[right] - self._edges[left]
        share = np.maximum(times - self._edges[left], 0) / np.where(width > 0, width, np.inf)

        def read(cumhaz: Floats, block: slice) -> Floats:
            own = block if len(times) > 1 else slice(None)
            low = np.take_along_axis(cumhaz, left[own], axis=1)
            if self.stepwise:
                return low
            return low + share[own] * (np.take_along_axis(cumhaz, right[own], axis=1) - low)

        return self._by_block(rows, read, times.shape[1:])

    def _knots(self, rows: Ints) -> Floats:
        return self.knots

    def _first_reaching(self, cumhaz: float) -> Floats:
        def crossing(levels: Floats, _: slice) -> Floats:
            after = (levels < cumhaz).sum(axis=1)
            time = np.append(self._edges, np.nan)[after]
            if not self.stepwise:
                rows = np.flatnonzero(after < len(self._edges))
                low, high = levels[rows, after[rows] - 1], levels[rows, after[rows]]
                time[rows] -= np.diff(self._edges)[after[rows] - 1] * (high - cumhaz) / (high - low)
            return time

        return self._by_block(self._rows, crossing)

    def _rmst(self, tau: float) -> Floats:
        widths = np.diff(np.minimum(np.append(self._edges, tau), tau))
        whole = np.diff(self._edges)
        share = widths[:-1] / np.where(whole > 0, whole, np.inf)

        def area(cumhaz: Floats, _: slice) -> Floats:
            heights = np.exp(-cumhaz)
            if not self.stepwise:  # the mean of exp(-u) as u goes from 0 to x is exprel(-x)
                heights[:, :-1] *= exprel(-np.diff(cumhaz, axis=1) * share)
            return np.einsum("ik,k->i", heights, widths)  # unlike BLAS, keeps equal rows equal

        return self._by_block(self._rows, area)

    def _by_block(
        self, rows: Ints, read: Callable[[Floats, slice], Floats], shape: tuple[int, ...] = ()
    ) -> Floats:
        """Apply `read` to blocks of the cumulative hazards at time 0 and the knots."""
        answers = np.empty((len(rows), *shape))
        for block in chunks(len(rows), len(self._edges), IN_MEMORY):
            answers[block] = read(np.pad(self._at_knots(rows[block]), ((0, 0), (1, 0))), block)
        return answers
