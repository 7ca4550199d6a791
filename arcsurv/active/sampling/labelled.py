"""What is known, at one moment of a study, about the rows that can be labelled."""

from dataclasses import dataclass

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.surv import Surv

FEWEST_EVENTS = 5
# Beside chosen rows, a few drawn ones would each represent hundreds, and dominate the fit.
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
        for a chosen row, and 0 for a patient added since the last draw. NaN where it is not
        known, as after a greedy sampler's batch.
    available
        The rows that may be drawn now.
    unanswerable
        The rows that were drawn and have no answer: unanswerable, or deferred and not yet
        answered (these may be available too). Their weight goes to similar answered rows.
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
    def answered(self) -> Ints:
        """The labelled rows, and then the ineligible."""
        return np.concatenate([self.rows, np.flatnonzero(self.ineligible)])

    @property
    def complete(self) -> bool:
        """Whether every row is labelled or skipped."""
        skipped = np.count_nonzero((self.unanswerable & ~self.available) | self.ineligible)
        return bool(len(self.rows) + skipped == len(self.available))

    def enough(self, event: Bools) -> bool:
        """Whether there are enough events to fit; `event` marks the labels that count as one."""
        events = int(np.count_nonzero(event))
        if self.complete:
            return events >= 2
        drawn = ~self.chosen[self.rows]
        return events >= FEWEST_EVENTS and bool(
            drawn.all()
            or np.count_nonzero(event[drawn]) >= FEWEST_DRAWN_EVENTS
            or np.count_nonzero(drawn) >= FEWEST_DRAWN_ROWS
        )
