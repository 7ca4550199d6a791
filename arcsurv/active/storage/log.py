"""Writing to the session file, an append-only SQLite log of a study's events."""

import json
import secrets
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.active.storage import records
from arcsurv.active.storage.database import VERSION, connected, format_version, make_tables
from arcsurv.active.study.events import Event
from arcsurv.active.study.ledger import Ledger
from arcsurv.arrays import Bools, Ints
from arcsurv.exceptions import ArcsurvError
from arcsurv.io import PathLike, as_path, replacing


@dataclass(frozen=True)
class Log:
    """A session file. No connection outlives a call, so the file can be copied between calls."""

    path: Path
    study: dict[str, Any]  # its description, whose token tells it from another at the same path
    ids: pd.Index

    @classmethod
    def create(cls, path: PathLike, study: dict[str, Any], ledger: Ledger, ids: pd.Index) -> "Log":
        """Write a new file, whole or not at all, with the ledger's first event."""
        log = cls(_new_path(path), study | {"token": secrets.token_hex(16)}, ids)
        with replacing(log.path) as draft:
            with _transaction(draft, f"Cannot write {path}", "Nothing was created.") as database:
                log._write_all(database, ledger)
            log.path.touch(exist_ok=False)  # only one of two racing processes gets the name
            # SQLite would play the journal of an earlier, deleted file back into this one.
            Path(f"{log.path}-journal").unlink(missing_ok=True)
        return log

    def append(self, events: Sequence[Event], ledger: Ledger) -> None:
        """Commit all the events that come after the ledger's, or raise and change nothing.

        A file of an earlier format is written anew, in the same transaction.
        """
        kept = "This step was not recorded, and every earlier one is safe; try it again."
        with _transaction(self.path, f"Cannot write to {self.path}", kept) as database:
            self._check_in_step(database, len(ledger.events))
            if format_version(database) < VERSION:
                self._write_all(database, ledger)
            last = "SELECT number, round, checksum FROM events ORDER BY number DESC LIMIT 1"
            place = database.execute(last).fetchone()
            self._insert(database, events, place, ledger.is_test, ledger.asked_in)

    def _check_in_step(self, database: sqlite3.Connection, known: int) -> None:
        token, last = database.execute(
            "SELECT value, (SELECT max(number) FROM events) FROM study WHERE name = 'token'"
        ).fetchone()
        if json.loads(token) != self.study["token"]:
            raise ArcsurvError(f"{self.path} now holds another study. Put this one's file back.")
        if last != known:
            raise ArcsurvError(
                f"{self.path} was changed by another session or process: it has {last} steps "
                f"and this session knows {known}. Nothing was written. Call "
                "ActiveSession.open again, and repeat this step."
            )

    def _write_all(self, database: sqlite3.Connection, ledger: Ledger) -> None:
        make_tables(database)
        rows = [(name, records.to_json(value)) for name, value in self.study.items()]
        database.executemany("INSERT INTO study VALUES (?, ?)", rows)
        place, empty = (0, 0, records.study_checksum(rows)), ledger.restarted()
        self._insert(database, ledger.events, place, empty.is_test, empty.asked_in)

    def _insert(
        self,
        database: sqlite3.Connection,
        events: Sequence[Event],
        after: tuple[int, int, str],
        is_test: Bools,
        asked_in: Ints,
    ) -> None:
        """`after` is the last step's number, round and checksum; the arrays are as it left them."""
        (number, round, checksum), rounds = after, asked_in.clip(0)
        for event in events:
            number += 1
            if event.kind == "query":
                round += 1
                rounds[event.rows] = round
            if event.kind == "amend":
                is_test = np.append(is_test, np.isin(event.rows, event.detail["test"]))
                rounds = np.append(rounds, np.zeros_like(event.rows))
            step = records.step_of(event, number, round)
            entries = records.entries_of(event, number, self.ids, is_test, rounds)
            spelled = [entry.spelled() for entry in entries]
            checksum = records.chained(checksum, step, spelled)
            database.execute(f"INSERT INTO events VALUES (?{', ?' * len(step)})", (*step, checksum))
            database.executemany(
                f"INSERT INTO entries VALUES (?{', ?' * len(records.Entry._fields)})",
                ((*entry, records.entry_checksum(text)) for entry, text in zip(entries, spelled)),
            )
            if event.chances is not None and event.chances.all_rows is not None:
                pool = records.packed(event.chances.all_rows)
                database.execute("UPDATE pool SET probability = ?", [pool])
        database.execute("UPDATE latest SET event = ?", [number])


@contextmanager
def _transaction(path: Path, failure: str, comfort: str) -> Iterator[sqlite3.Connection]:
    with connected(path, failure, comfort) as database:
        database.execute("PRAGMA synchronous = EXTRA")
        database.execute("BEGIN IMMEDIATE")
        yield database
        database.execute("COMMIT")


def _new_path(path: PathLike) -> Path:
    """The full path of a file that does not exist yet."""
    target = as_path(path).resolve()
    if target.exists():
        raise ArcsurvError(
            f"{path} exists already, and is never overwritten. Resume its study with "
            "ActiveSession.open(path, data), or choose another path."
        )
    return target
