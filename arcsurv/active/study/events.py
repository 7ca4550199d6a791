"""What happens in a study. A session is nothing but the replay of these events."""

import datetime
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from arcsurv.active.cohort.outcomes import Answers
from arcsurv.arrays import Floats, Ints

SKIP_REASONS = ("deferred", "unanswerable", "ineligible")
VERDICTS = SKIP_REASONS[1:]  # what a reviewer may answer in place of an outcome
KINDS = ("start", "query", "label", *SKIP_REASONS, "export", "amend")
FIRST, SECOND, FINAL = "first", "second", "final"  # the roles of an answer
SIMULATION = "simulation"  # the source of labels that come from hidden outcomes
# Each use of the seed has a stream of its own, so that none depends on what was drawn before.
SPLIT, BATCH, SHEET, DOUBLE, AMENDMENT = range(5)


class Chances(NamedTuple):
    """P, the chance of having been drawn so far, of rows outside the test set after a draw.

    Each array is in the rows' order, or is one number that all of them share. A round's fit needs
    only the first two. The third is for the next draw, so it is kept for the latest alone.
    """

    asked: Floats  # of the rows asked for so far, this batch included
    batch_before: Floats  # of this batch's rows, before it was drawn
    all_rows: Floats | None


def _now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")


@dataclass(frozen=True, eq=False)
class Event:
    """One step of a study, of one of the `KINDS`.

    "start" has the outcomes that came with the data, and "amend" the rows that were added. A
    reviewer's answers, be they labels or verdicts, have a `role`: a `FIRST` reading gives the row
    its label, a `SECOND` is only set beside it, and a `FINAL` one settles the row.
    """

    kind: str
    rows: Ints
    answers: Answers | None = None
    chances: Chances | None = None
    source: str = ""
    reviewer: str = ""
    role: str = ""
    detail: dict[str, Any] = field(default_factory=dict)
    time: str = field(default_factory=_now)
