"""An event as rows of the file's tables, with their checksums; and back."""

import datetime
import hashlib
import json
import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from arcsurv.active.cohort.ids import plain_ids
from arcsurv.active.cohort.outcomes import Answers
from arcsurv.active.study.events import SECOND, Chances, Event
from arcsurv.arrays import Bools, Floats, Ints


class Step(NamedTuple):
    """A row of the table `events`, less its checksum."""

    number: int
    time: str
    kind: str
    round: int
    source: str
    reviewer: str
    role: str
    detail: str
    probability: bytes | None
    probability_before: bytes | None


class Entry(NamedTuple):
    """A row of the table `entries`, less its checksum. Each says enough to be read alone."""

    event: int
    row: int
    id: Any
    test: int
    start: float | None
    stop: float | None
    status: int | None
    cause: Any
    outcome: str | None
    round: int  # in which the row was last asked for
    decides: int  # whether it changes the row's state

    def spelled(self) -> bytes:
        """What its checksums are taken of."""
        return ascii(tuple(self)).encode()


def entry_checksum(spelled: bytes) -> int:
    """CRC-32, by which a whole entry is told from a damaged one."""
    return zlib.crc32(spelled)


def chained(previous: str, step: Step, entries: Iterable[bytes]) -> str:
    """SHA-256 of a step with its spelled entries, and of all that came before it."""
    digest = hashlib.sha256(previous.encode())
    for part in step:
        digest.update(part if isinstance(part, bytes) else ascii(part).encode())
    digest.update(b"[%b]" % b", ".join(entries))
    return digest.hexdigest()


def study_checksum(rows: Iterable[tuple[str, str]]) -> str:
    """SHA-256 of the table `study`, with which the chain begins."""
    return hashlib.sha256(ascii(sorted(rows)).encode()).hexdigest()


def step_of(event: Event, number: int, round: int) -> Step:
    """The event's row. A draw's holds the checksum of the pool's chances, which are kept apart."""
    detail, asked, before = event.detail, None, None
    if (chances := event.chances) is not None:
        asked, before = packed(chances.asked), packed(chances.batch_before)
        if chances.all_rows is not None:
            detail = detail | {"pool": hashlib.sha256(packed(chances.all_rows)).hexdigest()}
    who = event.source, event.reviewer, event.role
    return Step(number, event.time, event.kind, round, *who, to_json(detail), asked, before)


def entries_of(
    event: Event, number: int, ids: pd.Index, is_test: Bools, rounds: Ints
) -> list[Entry]:
    """The event's entries by row, each value as SQLite will give it back."""
    rows = event.rows
    outcomes: Iterable[tuple[Any, ...]] = [(None,) * 5] * len(rows)
    if event.answers is not None:
        outcomes = _outcomes(event.answers)
    decides = int(event.role != SECOND and event.kind != "export")
    about = zip(rows.tolist(), plain_ids(ids[rows]), is_test[rows].astype(int).tolist())
    entries = zip(about, outcomes, rounds[rows].tolist())
    return sorted(
        Entry._make((number, *row, *outcome, round, decides)) for row, outcome, round in entries
    )


def _outcomes(answers: Answers) -> Iterator[tuple[Any, ...]]:
    objects = (np.asarray(column, object) for column in answers.fields.values())
    columns = [np.where(pd.isna(column), np.array(None), column).tolist() for column in objects]
    for (start, stop, status), cause, *cells in zip(
        answers.values.tolist(), answers.cause, *columns
    ):
        given = dict(zip(answers.fields, cells))
        cause = int(cause) if isinstance(cause, bool) else cause
        yield None if math.isnan(start) else start, stop, int(status), cause, to_json(given)


def event_of(step: Step, entries: Sequence[Entry], columns: Sequence[str], pool: bytes) -> Event:
    """The event that these rows record. `pool` is the file's, if this draw is the latest."""
    answers = chances = None
    if step.kind in ("start", "label"):
        given = json.loads(f"[{','.join(entry.outcome or 'null' for entry in entries)}]")
        answers = Answers(
            np.array([(e.start, e.stop, e.status) for e in entries], np.float64).reshape(-1, 3),
            np.array([entry.cause for entry in entries], object),
            {name: np.array([_from_json(row[name]) for row in given], object) for name in columns},
        )
    detail = json.loads(step.detail)
    if step.probability is not None and step.probability_before is not None:
        if pool and detail["pool"] != hashlib.sha256(pool).hexdigest():
            raise ValueError("the pool's chances do not match their checksum")
        asked, before = unpacked(step.probability), unpacked(step.probability_before)
        chances = Chances(asked, before, unpacked(pool) if pool else None)
    rows = np.array([entry.row for entry in entries], np.int64)
    who = step.source, step.reviewer, step.role
    return Event(step.kind, rows, answers, chances, *who, detail, step.time)


def fields_of(entry: Entry) -> dict[str, Any]:
    """The outcome's columns, as they were given."""
    return {name: _from_json(value) for name, value in json.loads(entry.outcome or "").items()}


def packed(numbers: Floats) -> bytes:
    """Little-endian doubles."""
    return numbers.astype("<f8").tobytes()


def unpacked(blob: bytes) -> Floats:
    """What `packed` was given."""
    return np.frombuffer(blob, "<f8")


def to_json(value: Any) -> str:
    """JSON, with dates, durations and NumPy's types spelled out."""
    return _ENCODER.encode(value)


def _spelled(value: Any) -> Any:
    if isinstance(value, datetime.date):
        return {"date": value.isoformat()}
    if isinstance(value, datetime.timedelta):
        return {"duration": pd.Timedelta(value).isoformat()}
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else float(value)


_ENCODER = json.JSONEncoder(default=_spelled)


def _from_json(value: Any) -> Any:
    match value:
        case {"date": text}:
            return pd.Timestamp(text)
        case {"duration": text}:
            return pd.Timedelta(text)
    return value
