"""The session file: an append-only SQLite log of a study's events."""

import datetime
import json
import secrets
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.active.study.events import SKIP_REASONS, Answers, Event
from arcsurv.active.study.ids import plain_ids
from arcsurv.active.study.ledger import Ledger
from arcsurv.arrays import Bools, Floats
from arcsurv.exceptions import ArcsurvError
from arcsurv.io import PathLike, as_path, replacing

APPLICATION_ID = int.from_bytes(b"arcs", "big")
VERSION = 1
BUSY_SECONDS = 10.0

_SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};
CREATE TABLE study (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE events (
    number INTEGER PRIMARY KEY, time TEXT NOT NULL, kind TEXT NOT NULL, round INTEGER NOT NULL,
    source TEXT NOT NULL, probability BLOB
);
CREATE TABLE entries (
    event INTEGER NOT NULL REFERENCES events, row INTEGER NOT NULL, id NOT NULL,
    test INTEGER NOT NULL, start REAL, stop REAL, status INTEGER, outcome TEXT,
    PRIMARY KEY (event, row)
) WITHOUT ROWID;
CREATE VIEW labels AS
    SELECT id, start, stop, status, outcome, round, test
    FROM entries
    JOIN (SELECT row, max(event) AS event, max(round * (kind = 'query')) AS round
          FROM entries JOIN events ON number = event GROUP BY row) USING (row, event)
    WHERE stop IS NOT NULL;
""" + "".join(
    f"CREATE TRIGGER no_{change.lower()}_of_{table} BEFORE {change} ON {table} "
    "BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;"
    for table in ("study", "events", "entries")
    for change in ("UPDATE", "DELETE")
)


@dataclass(frozen=True)
class Log:
    """A session file. No connection outlives a call, so the file can be copied between calls."""

    path: Path
    token: str  # tells this study from another that has taken its path

    @classmethod
    def create(cls, path: PathLike, study: dict[str, Any], ledger: Ledger, ids: pd.Index) -> "Log":
        """Write a new file, whole or not at all, with the ledger's first event."""
        log = cls(_new_path(path), secrets.token_hex(16))
        study = study | {"token": log.token, "test": np.flatnonzero(ledger.is_test).tolist()}
        with replacing(log.path) as draft:
            with _connected(draft, f"Cannot write {path}", "Nothing was created.") as database:
                database.executescript(_SCHEMA)
                database.execute("BEGIN")
                values = [(name, json.dumps(study[name], default=_to_json)) for name in study]
                database.executemany("INSERT INTO study VALUES (?, ?)", values)
                _insert(database, 1, 0, ledger.events[0], ledger.is_test, ids)
                database.execute("COMMIT")
            log.path.touch(exist_ok=False)  # only one of two racing processes gets the name
            # SQLite would play the journal of an earlier, deleted file back into this one.
            Path(f"{log.path}-journal").unlink(missing_ok=True)
        return log

    def append(self, event: Event, ledger: Ledger, ids: pd.Index) -> None:
        """Commit the event that comes after the ledger's, or raise and change nothing."""
        kept = "This step was not recorded, and every earlier one is safe; try it again."
        with _connected(self.path, f"Cannot write to {self.path}", kept) as database:
            database.execute("BEGIN IMMEDIATE")
            token, last = database.execute(
                "SELECT value, (SELECT max(number) FROM events) FROM study WHERE name = 'token'"
            ).fetchone()
            if json.loads(token) != self.token:
                raise ArcsurvError(
                    f"{self.path} now holds another study. Put this one's file back."
                )
            if last != len(ledger.events):
                raise ArcsurvError(
                    f"{self.path} was changed by another session or process: it has {last} steps "
                    f"and this session knows {len(ledger.events)}. Nothing was written. Call "
                    "ActiveSession.open again, and repeat this step."
                )
            number = ledger.round + (event.kind == "query")
            _insert(database, last + 1, number, event, ledger.is_test, ids)
            database.execute("COMMIT")

    @classmethod
    def read(cls, path: PathLike) -> tuple["Log", dict[str, Any], Ledger]:
        """The file, the study's description, and the ledger that its events give."""
        target = as_path(path).resolve()
        if not target.is_file():
            raise ArcsurvError(f"There is no session file {path}. Start a study with path=.")
        with _connected(target, f"Cannot read {path}", "It was left as it is.") as database:
            database.execute("BEGIN")
            _check_format(database, path)
            try:
                study = {n: json.loads(v) for n, v in database.execute("SELECT * FROM study")}
                is_test = np.zeros(len(study["ids"]) - len(study["left_out"]), bool)
                is_test[study["test"]] = True
                ledger = Ledger(is_test, study["settings"]["prelabelled"] == "chosen")
                for event in _events(database, study["outcome"], len(ledger.learning)):
                    ledger.apply(event)
                if not ledger.milestones:
                    raise ValueError("it has no first step")
                return cls(target, study["token"]), study, ledger
            except (ValueError, LookupError, TypeError) as error:
                raise ArcsurvError(
                    f"{path} is damaged ({error!r}). Restore a copy, or take the labels from its "
                    "SQL view `labels`."
                ) from error


def read_labels(path: PathLike) -> pd.DataFrame:
    """The labels in a session file, without the data and without a fit.

    Parameters
    ----------
    path : str or path
        The file that was given to `ActiveSession` as ``path=``.

    Returns
    -------
    DataFrame
        By id, the latest label of each row: the outcome's columns, `round` and `probability`.

    Examples
    --------
    >>> import tempfile
    >>> from arcsurv import ActiveSession, datasets
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     session = ActiveSession.from_formula(
    ...         "Surv(time, status) ~ age", datasets.load_lung(), initial=30, path=f"{folder}/a.db"
    ...     )
    ...     read_labels(f"{folder}/a.db").shape
    (30, 4)
    """
    _, study, ledger = Log.read(path)
    ids = pd.Index(study["ids"], name=study["id_name"]).delete(study["left_out"])
    return ledger.table(ids, study["outcome"])


def _new_path(path: PathLike) -> Path:
    """The full path of a file that does not exist yet."""
    target = as_path(path).resolve()
    if target.exists():
        raise ArcsurvError(
            f"{path} exists already, and is never overwritten. Resume its study with "
            "ActiveSession.open(path, data), or choose another path."
        )
    return target


@contextmanager
def _connected(path: Path, failure: str, comfort: str) -> Iterator[sqlite3.Connection]:
    """Closing rolls back what was not committed. Readers too may have to undo a killed write."""
    address = f"{path.as_uri()}?mode=rw"
    try:
        with closing(
            sqlite3.connect(address, uri=True, timeout=BUSY_SECONDS, isolation_level=None)
        ) as database:
            database.execute("PRAGMA synchronous = EXTRA")
            yield database
    except sqlite3.Error as error:
        raise ArcsurvError(f"{failure}: {error}. {comfort}") from error


def _check_format(database: sqlite3.Connection, path: PathLike) -> None:
    if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise ArcsurvError(f"{path} is not an arcsurv session file. Start a study with path=.")
    version = database.execute("PRAGMA user_version").fetchone()[0]
    if version != VERSION:
        raise ArcsurvError(
            f"{path} has format version {version}, and this arcsurv reads version {VERSION}. "
            "Upgrade arcsurv."
        )


def _insert(
    database: sqlite3.Connection,
    number: int,
    round: int,
    event: Event,
    is_test: Bools,
    ids: pd.Index,
) -> None:
    now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    blob = None if event.probability is None else _packed(event.probability)
    database.execute(
        "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)",
        (number, now, event.kind, round, event.source, blob),
    )
    rows = event.rows
    outcomes: list[tuple[Any, ...]] = [(None, None, None, None)] * len(rows)
    if event.answers is not None:
        fields = {name: column.tolist() for name, column in event.answers.fields.items()}
        spelled = [
            json.dumps(
                {n: None if pd.isna(v) else v for n, v in zip(fields, row)}, default=_to_json
            )
            for row in zip(*fields.values())
        ]
        outcomes = [(*values, text) for values, text in zip(event.answers.values.tolist(), spelled)]
    entries = zip(rows.tolist(), plain_ids(ids[rows]), is_test[rows].tolist(), outcomes)
    database.executemany(
        "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        ((number, row, key, test, *outcome) for row, key, test, outcome in entries),
    )


def _packed(probability: Floats) -> bytes:
    """One number stands for all if they are the same."""
    alike = (probability == probability[0]).all() or np.isnan(probability).all()
    return probability[: 1 if alike else None].astype("<f8").tobytes()


def _events(database: sqlite3.Connection, columns: Sequence[str], N: int) -> Iterator[Event]:
    steps = database.execute("SELECT number, kind, source, probability FROM events ORDER BY number")
    for expected, (number, kind, source, blob) in enumerate(steps, 1):
        if number != expected or kind not in ("start", "query", "label", *SKIP_REASONS):
            raise ValueError(f"step {expected} is missing or of an unknown kind")
        entries = database.execute(
            "SELECT row, start, stop, status, outcome FROM entries WHERE event = ? ORDER BY row",
            (number,),
        ).fetchall()
        answers = None
        if kind in ("start", "label"):
            spelled = [json.loads(entry[4]) for entry in entries]
            answers = Answers(
                np.array([entry[1:4] for entry in entries], np.float64).reshape(-1, 3),
                {n: np.array([_from_json(row[n]) for row in spelled], object) for n in columns},
            )
        probability = None if blob is None else np.zeros(N) + np.frombuffer(blob, "<f8")
        rows = np.array([entry[0] for entry in entries], np.int64)
        yield Event(kind, rows, answers, probability, source)


def _to_json(value: Any) -> Any:
    if isinstance(value, datetime.date):
        return {"date": value.isoformat()}
    if isinstance(value, datetime.timedelta):
        return {"duration": pd.Timedelta(value).isoformat()}
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else float(value)


def _from_json(value: Any) -> Any:
    match value:
        case {"date": text}:
            return pd.Timestamp(text)
        case {"duration": text}:
            return pd.Timedelta(text)
    return value
