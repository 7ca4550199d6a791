"""Efron's rule, averaged over the events of each tie."""

from functools import cached_property

import numpy as np

from arcsurv.arrays import Floats, Indices
from arcsurv.risk.sums import RiskSums


class Ties:
    """The j-th of d tied events sees the `fraction` j / d of their risk gone, and the share `left`
    of the whole set's risk. Its mean row is (the set's - fraction x the tie's part of it) / left.

    Averages have a row for each tied set.
    """

    def __init__(self, sums: RiskSums, risk: Floats, total: Floats) -> None:
        self._sums, starts = sums, sums.tied_starts.astype(np.int64)
        self.sizes = starts[1:] - starts[:-1]  # in pieces
        self._deaths = deaths = sums.tied_deaths.astype(np.int64)
        self._starts = deaths.cumsum() - deaths
        rank = np.arange(deaths.sum()) - self._starts.repeat(deaths)
        dying = np.add.reduceat(risk[sums.tied_pieces], starts[:-1]) / total[sums.tied_sets]
        self._fraction = rank / deaths.repeat(deaths)
        self._left = 1 - self._fraction * dying.repeat(deaths)

    @cached_property
    def of_piece(self) -> Indices:
        """The tie of each piece's event, or a number past the last tie."""
        tie = np.full(len(self._sums.enters), len(self.sizes), np.uint32)
        tie[self._sums.tied_pieces] = np.arange(len(self.sizes)).repeat(self.sizes)
        return tie

    @cached_property
    def moments(self) -> list[Floats]:
        """The averages of 1, fraction and fraction^2, each over left^2."""
        weight, fraction = 1 / (self._left * self._left), self._fraction
        return [self._average(x) for x in (weight, weight * fraction, weight * fraction * fraction)]

    def mixture(self, power: int) -> tuple[Floats, Floats]:
        """The averages of 1 / left and fraction / left, weighted by 1 / left^power."""
        weight = self._left ** -float(power)
        norm, terms = self._average(weight), weight / self._left
        return self._average(terms) / norm, self._average(terms * self._fraction) / norm

    def _average(self, terms: Floats) -> Floats:
        return (np.add.reduceat(terms, self._starts) / self._deaths)[:, None]
