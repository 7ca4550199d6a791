"""What is known, at one moment of a study, about the rows that can be labelled."""

from dataclasses import dataclass

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.surv import Surv

FEWEST_EVENTS = 5
# Beside chosen rows, a few drawn ones would each stand for hundreds and swamp the fit.
FEWEST_DRAWN_EVENTS = 15
FEWEST_DRAWN_ROWS = 200


@dataclass(frozen=True)
class Labels:
    """The labels so far. Each mask, and `probability`, has an entry for all N rows.

    Attributes
    ----------
    rows, y
        The labelled rows, and their outcomes in the same order.
    probability
        Each row's chance P of having been drawn so far: n0 / N after a random first batch, and 1
        for a chosen row. NaN where it is not known, as after a greedy sampler's batch.
    available
        The rows that may be drawn now.
    unanswerable
        The rows that were drawn and have no answer: unanswerable, or deferred and not yet
        answered (these may be available too). Answered rows like them stand in for them.
    ineligible
        The rows that proved not to belong in the study. One that was never drawn has P = 1.
    chosen
        The rows that came with outcomes under ``prelabelled="chosen"``.
    """

    rows: Ints
    y: Surv
    probability: Floats
    available: Bools
    unanswerable: Bools
    ineligible: Bools
    chosen: Bools

    @property
    def complete(self) -> bool:
        """Whether every row is labelled or skipped."""
        skipped = np.count_nonzero((self.unanswerable & ~self.available) | self.ineligible)
        return bool(len(self.rows) + skipped == len(self.available))

    @property
    def enough(self) -> bool:
        """Whether the labels hold enough events to fit."""
        events = int(self.y.event.sum())
        if self.complete:
            return events >= 2
        drawn = ~self.chosen[self.rows]
        return events >= FEWEST_EVENTS and bool(
            drawn.all()
            or np.count_nonzero(self.y.event[drawn]) >= FEWEST_DRAWN_EVENTS
            or np.count_nonzero(drawn) >= FEWEST_DRAWN_ROWS
        )
