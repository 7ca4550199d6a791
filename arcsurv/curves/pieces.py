"""Hazards that are joined from pieces of other curves, each over its own (start, stop]."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.curves.times import reach


class Source(Protocol):
    """The curves that the pieces are cut from; `Curves` describes the methods."""

    def cumhaz_of(self, rows: Ints, times: Floats) -> Floats: ...

    def variance_terms(self, rows: Ints, times: Floats) -> tuple[Floats, Floats]: ...


@dataclass(frozen=True, eq=False)
class Pieces:
    """Piece j adds the hazard of the source's row `rows[j]` to the joined curve `owner[j]`.

    They are in order of owner and then of time, and every owner has at least one.
    """

    source: Source
    rows: Ints
    owner: Ints
    start: Floats
    stop: Floats  # finite, or infinite for all

    def cumhaz(self, owners: Ints, times: Floats) -> Floats:
        """The joined cumulative hazards, at common `times` (1, m) or each owner's (owners, 1)."""
        pieces, firsts, times = self._of(owners, times)
        before, after = (end[pieces, None] for end in self._cumhaz_at_ends)
        reached = np.minimum(self.source.cumhaz_of(self.rows[pieces], times), after)
        gained = reached - np.where(np.isinf(before), 0, before)
        gained[np.broadcast_to(times <= reach(self.start[pieces, None]), gained.shape)] = 0
        return np.add.reduceat(np.maximum(gained, 0), firsts)

    def variance_terms(self, owners: Ints, times: Floats) -> tuple[Floats, Floats]:
        """The two parts of the joined hazards' variance, each summed over the pieces."""
        pieces, firsts, times = self._of(owners, times)
        rows, start, stop = self.rows[pieces], self.start[pieces, None], self.stop[pieces, None]
        own, gradient = self.source.variance_terms(rows, times)
        if np.isfinite(stop).all():
            ended, at_stop = times > stop, self.source.variance_terms(rows, stop)
            own = np.where(ended, at_stop[0], own)
            gradient = np.where(ended[..., None], at_stop[1], gradient)
        begun, at_start = times > start, self.source.variance_terms(rows, start)
        own = np.where(begun, own - at_start[0], 0)
        gradient = np.where(begun[..., None], gradient - at_start[1], 0)
        return np.add.reduceat(own, firsts), np.add.reduceat(gradient, firsts)

    @cached_property
    def _cumhaz_at_ends(self) -> tuple[Floats, Floats]:
        before = self.source.cumhaz_of(self.rows, self.start[:, None])[:, 0]
        if np.isinf(self.stop).any():
            return before, self.stop
        return before, self.source.cumhaz_of(self.rows, self.stop[:, None])[:, 0]

    def _of(self, owners: Ints, times: Floats) -> tuple[Ints, Ints, Floats]:
        """The owners' pieces, where each owner's begin among them, and the times by piece."""
        first = np.searchsorted(self.owner, owners)
        counts = np.searchsorted(self.owner, owners, side="right") - first
        firsts = np.cumsum(counts) - counts
        pieces = np.arange(counts.sum()) + np.repeat(first - firsts, counts)
        return pieces, firsts, times if len(times) == 1 else np.repeat(times, counts, axis=0)
