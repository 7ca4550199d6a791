"""Who gave which answer for each row, and which answer is the row's label."""

import datetime
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from arcsurv.active.cohort.outcomes import Answers
from arcsurv.active.study.events import FIRST, SECOND, SKIP_REASONS, Event
from arcsurv.arrays import Ints

EXCLUDED = "excluded"  # the role of skip(ids, "ineligible"), which no sheet undoes
_DAY = pd.Timedelta(days=1)


class Answer(NamedTuple):
    """What a reviewer says of one row."""

    kind: str  # "label", or a verdict such as "unanswerable"
    status: Any  # "censored", "event", a cause or the verdict
    times: tuple[Any, ...] = ()  # those asked for, as numbers; dates and durations in days
    given: dict[str, Any] | None = None  # the outcome's columns

    @classmethod
    def each(cls, answers: Answers, time_columns: list[str]) -> Iterator["Answer"]:
        """The answer in each row."""
        columns = {name: column.tolist() for name, column in answers.fields.items()}
        for event, cause, *cells in zip(answers.values[:, 2], answers.cause, *columns.values()):
            given = dict(zip(columns, cells))
            status = cause if cause is not None else "event" if event else "censored"
            yield cls("label", status, tuple(_as_number(given[n]) for n in time_columns), given)

    def has_times_of(self, other: "Answer") -> bool:
        """Whether the times agree to the 15 digits that a spreadsheet keeps."""
        return all(
            a == b or (isinstance(a, float) and math.isclose(a, b, rel_tol=1e-14))
            for a, b in zip(self.times, other.times)
        )

    def agrees(self, other: "Answer") -> bool:
        """Whether two answers say the same."""
        return self[:2] == other[:2] and self.has_times_of(other)


class Reading(NamedTuple):
    """An answer as the log has it."""

    answer: Answer
    reviewer: str
    role: str
    source: str
    step: int  # the event's place in the log


class Readings:
    """The readings of each row, in the order in which they came.

    `events` is the ledger's own list. It is read only when asked, which a simulation never does.
    """

    def __init__(self, events: list[Event], time_columns: list[str]) -> None:
        self.time_columns, self._events, self._read = time_columns, events, 0
        self._by_row: dict[int, list[Reading]] = defaultdict(list)
        self._doubled: set[int] = set()

    def of(self, row: int) -> list[Reading]:
        """One row's readings."""
        self._catch_up()
        return self._by_row.get(row, [])

    def standing(self, row: int) -> Reading | None:
        """The reading that gives the row its label or its verdict."""
        return next((r for r in reversed(self.of(row)) if r.role != SECOND), None)

    def is_settled(self, row: int) -> bool:
        """Whether the row has a final answer, or was taken out of the study."""
        standing = self.standing(row)
        return standing is not None and standing.role != FIRST

    def by_reviewer(self, row: int) -> dict[str, list[Reading]]:
        """Each reviewer's own readings of a row, the first reviewer's first."""
        own = defaultdict(list)
        for reading in self.of(row):
            if reading.role in (FIRST, SECOND):
                own[reading.reviewer].append(reading)
        return dict(own)

    def read_twice(self) -> list[int]:
        """The rows that two or more reviewers have read."""
        self._catch_up()
        several = [row for row, readings in self._by_row.items() if len(readings) > 1]
        return sorted(row for row in several if len(self.by_reviewer(row)) > 1)

    def needs_two(self, row: int) -> bool:
        """Whether the row was drawn for double reading, and still lacks a reading."""
        lacking = len(self.by_reviewer(row)) < 2
        return lacking and row in self._doubled and not self.is_settled(row)

    def due(self, reviewer: str | None = None) -> Ints:
        """The rows that `needs_two`, less those that this reviewer has read."""
        self._catch_up()
        rows = filter(self.needs_two, sorted(self._doubled))
        return np.array([row for row in rows if reviewer not in self.by_reviewer(row)], np.int64)

    def _catch_up(self) -> None:
        for step in range(self._read, len(self._events)):
            self._take(self._events[step], step)
        self._read = len(self._events)

    def _take(self, event: Event, step: int) -> None:
        rows, role = event.rows.tolist(), event.role
        self._doubled.update(event.detail.get("double", ()))
        if not role and event.kind in SKIP_REASONS:
            if event.kind == "ineligible":
                role = EXCLUDED
            else:  # the next answer is a first reading again
                self._doubled.difference_update(rows)
                self._by_row.update((row, []) for row in rows)
        if not role:
            return
        answers: Any = [Answer(event.kind, event.kind)] * len(rows)
        if event.answers is not None:
            answers = Answer.each(event.answers, self.time_columns)
        for row, answer in zip(rows, answers):
            self._by_row[row].append(Reading(answer, event.reviewer, role, event.source, step))


def _as_number(time: Any) -> Any:
    if isinstance(time, datetime.date):
        time = pd.Timestamp(time).tz_localize(None) - pd.Timestamp(0)
    if isinstance(time, datetime.timedelta):
        return time / _DAY
    return time if isinstance(time, str) else float(time)
