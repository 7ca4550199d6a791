"""What happens in a study. A session is nothing but the replay of these events."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.surv import Surv, merge_close

SKIP_REASONS = ("deferred", "unanswerable", "ineligible")
SIMULATION = "simulation"  # the source of labels that come from hidden outcomes
# Each use of the seed has a stream of its own, so that none depends on what was drawn before.
SPLIT, BATCH, SHEET = range(3)


@dataclass(frozen=True, eq=False)
class Answers:
    """The outcomes of some rows.

    `values` has the columns start (NaN without delayed entry), stop (NaN for no outcome) and event
    (0 or 1). Near-equal times are not yet merged, or a hidden time could move one that is in view.
    `fields` holds the same outcomes as the data spells them, by column.
    """

    values: Floats
    fields: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def unknown(cls, size: int, columns: list[str]) -> "Answers":
        """Rows without an outcome."""
        gaps = np.full((size, 3), np.nan)
        return cls(gaps, dict.fromkeys(columns, gaps[:, 0]))

    def __getitem__(self, rows: Ints | Bools) -> "Answers":
        fields = {name: column[rows] for name, column in self.fields.items()}
        return Answers(self.values[rows], fields)

    @property
    def known(self) -> Bools:
        """Which rows have a whole outcome."""
        return ~np.isnan(self.values[:, 1])

    def as_surv(self) -> Surv:
        """The outcomes for a fit, with ties merged among these rows alone."""
        start, stop, event = np.ascontiguousarray(self.values.T)
        if np.isnan(start).all():
            return Surv.from_clean(merge_close([stop])[0], event == 1)
        start, stop = merge_close([start, stop])
        return Surv.from_clean(stop, event == 1, start)


@dataclass(frozen=True, eq=False)
class Event:
    """One step of a study.

    `kind` is "start" (the outcomes in view at first), "query", "label" or a reason for skipping.
    The first two carry the `probability` of every row outside the test set, and "start" and
    "label" carry `answers`.
    """

    kind: str
    rows: Ints
    answers: Answers | None = None
    probability: Floats | None = None
    source: str = ""
