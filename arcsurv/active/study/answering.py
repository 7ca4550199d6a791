"""What a table of answers does to a study: labels, corrections, second readings, or nothing."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from arcsurv.active.cohort.cohort import Cohort
from arcsurv.active.study.events import FINAL, FIRST, SECOND, Event
from arcsurv.active.study.ledger import Ledger
from arcsurv.active.study.readings import EXCLUDED, Answer, Reading, Readings
from arcsurv.active.study.replies import Replies
from arcsurv.active.study.steps import refuse_rows
from arcsurv.arrays import Ints
from arcsurv.exceptions import ArcsurvError, first_few


@dataclass(frozen=True, repr=False)
class LabelCounts:
    """What became of the rows of a sheet or a table.

    Attributes
    ----------
    new, corrected, unchanged, blank : int
        The rows that got their first label, got another, stay as they were, or had no answer.
    skipped : int
        The rows whose first answer is "unanswerable" or "ineligible".
    second : int
        The rows of which this is a second reading, or its correction.
    changed : list
        The ids whose label or verdict was set or changed, corrections first.
    not_applied : list
        The ids whose answer differs from the label, which stays: the answer is an old one that
        was corrected since, or another reviewer's, or the row is settled.
    """

    new: int = 0
    corrected: int = 0
    unchanged: int = 0
    blank: int = 0
    skipped: int = 0
    second: int = 0
    changed: list[Any] = field(default_factory=list, compare=False)
    not_applied: list[Any] = field(default_factory=list, compare=False)

    def __repr__(self) -> str:
        shown = [
            f"{name}=[{first_few(map(repr, value), 10)}]"
            if isinstance(value, list)
            else f"{name}={value}"
            for place, (name, value) in enumerate(vars(self).items())
            if value or place < 4
        ]
        return f"LabelCounts({', '.join(shown)})"


class Sender(NamedTuple):
    """Where answers come from."""

    reviewer: str = ""
    final: bool = False
    sheet: str = ""  # the file's name; empty for `teach`


def checked_reviewer(reviewer: Any) -> str | None:
    """A reviewer's name, without the spaces that would make two reviewers of one."""
    if reviewer is not None and not (isinstance(reviewer, str) and reviewer.strip()):
        raise ArcsurvError(f'reviewer must be a name, such as "A", not {reviewer!r}.')
    return reviewer and reviewer.strip()


def check_spelling(reviewer: str | None, ledger: Ledger) -> None:
    """Refuse a name that would make two reviewers of one, and so inflate their agreement."""
    for known in {event.reviewer for event in ledger.events} if reviewer else ():
        if known != reviewer and known.casefold() == str(reviewer).casefold():
            raise ArcsurvError(
                f"reviewer={reviewer!r} differs only in case from {known!r}. Use that spelling, "
                "or another name for another person."
            )


def signed(sender: Sender, ledger: Ledger, rows: Ints) -> Sender:
    """A sheet that was exported for a reviewer holds that reviewer's answers."""
    check_spelling(sender.reviewer, ledger)
    if sender.final or not sender.sheet:
        return sender
    owners = {
        event.reviewer
        for event in ledger.events
        if event.kind == "export" and event.source == sender.sheet
        if np.isin(rows, event.rows).all()
    }
    if len(owners) != 1 or not (owner := owners.pop()):
        return sender
    if sender.reviewer not in ("", owner):
        raise ArcsurvError(
            f"{sender.sheet} was exported for reviewer {owner!r}, not {sender.reviewer!r}. Nothing "
            f"was recorded. If {sender.reviewer} did read these charts, rename the file."
        )
    return sender._replace(reviewer=owner)


class NeedsReviewer(Exception):
    """An answer without a name, which may be a correction or a second reading."""


def answer(
    ledger: Ledger, readings: Readings, cohort: Cohort, replies: Replies, sender: Sender
) -> tuple[list[Event], LabelCounts]:
    """The events that record what is new in the replies, and what they will change."""
    rows = replies.rows
    refuse_rows(
        cohort,
        rows[replies.answered & (ledger.asked_in[rows] < 0)],
        "were never asked for, and rows picked by hand would bias the fit. Label the rows that "
        "query() gives, under its ids",
    )
    groups: dict[tuple[str, str], list[int]] = defaultdict(list)  # by kind and role
    effects: dict[str, list[int]] = defaultdict(list)
    unnamed, not_applied = [], []
    for place, row, given in replies.each(readings.time_columns):
        try:
            role = _role(readings, row, given, sender)
        except NeedsReviewer:
            unnamed.append(row)
            continue
        standing = readings.standing(row)
        if role is not None:
            groups[given.kind, role].append(place)
        if standing is None:
            effects["new" if given.kind == "label" else "skipped"].append(row)
            continue
        differs = not given.agrees(standing.answer)
        if differs and role in (FIRST, FINAL):
            effects["new" if standing.role == EXCLUDED else "corrected"].append(row)
            continue
        is_second = role == SECOND and standing.role != EXCLUDED
        effects["second" if is_second else "unchanged"].append(row)
        not_applied += [row] * differs
    refuse_rows(
        cohort,
        np.array(unnamed, np.int64),
        "have an answer already, and this one may be a correction or a second reading. Say whose "
        "it is with reviewer=, or settle the rows with final=True",
    )
    events = [
        Event(
            kind,
            rows[places],
            replies.answers[np.array(places)] if kind == "label" else None,
            source=sender.sheet,
            reviewer=sender.reviewer,
            role=role,
        )
        for (kind, role), places in groups.items()
    ]
    counts = Counter({effect: len(its_rows) for effect, its_rows in effects.items()})
    changed = [*effects["corrected"], *effects["new"], *effects["skipped"]]
    return events, LabelCounts(
        **counts,
        blank=int(np.count_nonzero(~replies.answered)),
        changed=cohort.ids[changed].tolist(),
        not_applied=cohort.ids[not_applied].tolist(),
    )


def _role(readings: Readings, row: int, given: Answer, sender: Sender) -> str | None:
    """The role in which an answer is recorded, or None if it is no news."""
    standing = readings.standing(row)
    if standing is None:
        return FINAL if sender.final else FIRST
    is_same, reviewers = given.agrees(standing.answer), readings.by_reviewer(row)
    if sender.final:
        own = [reading for reading in readings.of(row) if reading.role == FINAL]
        is_old = (is_same and standing.role == FINAL) or _is_old(given, own, sender.sheet)
        return None if is_old else FINAL
    own = reviewers.get(sender.reviewer, [])
    if not sender.reviewer:
        if standing.role == EXCLUDED and not sender.sheet:
            return None if is_same else FIRST
        if readings.needs_two(row) and not (own and is_same and sender.sheet):
            raise NeedsReviewer
        if is_same or _is_old(given, readings.of(row), sender.sheet):
            return None
        if standing.role == FINAL or (standing.reviewer and standing.role == FIRST):
            raise NeedsReviewer
    elif (own and given.agrees(own[-1].answer)) or _is_old(given, own, sender.sheet):
        return None
    return FIRST if (standing.role, standing.reviewer) == (FIRST, sender.reviewer) else SECOND


def _is_old(given: Answer, earlier: list[Reading], sheet: str) -> bool:
    """Whether a sheet repeats an answer that was given before, and may since have been corrected.

    It does not if that correction came from this very sheet, which has now been edited back.
    """
    if not sheet or not any(given.agrees(reading.answer) for reading in earlier):
        return False
    return earlier[-1].source != sheet or given.agrees(earlier[-1].answer)
