"""Reading a session file: whole and checked, or what is left of a damaged one."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from arcsurv.active.storage import format_1, records
from arcsurv.active.storage.database import (
    APPLICATION_ID,
    SCHEMA,
    VERSION,
    connected,
    format_version,
)
from arcsurv.active.storage.records import Entry, Step
from arcsurv.active.study.events import Event
from arcsurv.active.study.ledger import Ledger
from arcsurv.checks import check_flag
from arcsurv.exceptions import ArcsurvError, warn
from arcsurv.io import PathLike, as_path
from arcsurv.progress import clocked

_UNREADABLE = (sqlite3.Error, ValueError, LookupError, TypeError, AttributeError, MemoryError)
# What keeps SQLite from a file that may be whole.
_NO_ACCESS = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_CANTOPEN", "SQLITE_IOERR", "SQLITE_READONLY")


class Contents(NamedTuple):
    """A file's full path, the description of its study, and the ledger that its events give."""

    path: Path
    study: dict[str, Any]
    ledger: Ledger

    @property
    def data(self) -> dict[str, Any]:
        """The description, with what the latest amendment says of the data."""
        amendments = [event for event in self.ledger.events if event.kind == "amend"]
        return self.study | (amendments[-1].detail["data"] if amendments else {})


def read_file(path: PathLike) -> Contents:
    """All that a session file holds, if it passes SQLite's check and our own."""
    with _opened(path) as database:
        try:
            database.execute("BEGIN")
            return Contents(as_path(path).resolve(), *_replayed(database, path))
        except ArcsurvError:
            raise
        except _UNREADABLE as error:
            if getattr(error, "sqlite_errorname", "").startswith(_NO_ACCESS):
                raise
            fault = error
    found, offer = len(_salvaged(path)), "No label can be read from it."
    if found:
        offer = f"arcsurv.active.read_labels(path, salvage=True) can still read {found:,} labels."
    raise ArcsurvError(
        f"Cannot read {path}: it is damaged, or not a session file ({str(fault)[:200]}). It was "
        f"left as it is. Restore a copy. {offer}"
    ) from fault


@clocked
def read_labels(path: PathLike, *, salvage: bool = False) -> pd.DataFrame:
    """The labels in a session file, without the data and without a fit.

    Parameters
    ----------
    path : str or path
        The file that was given to `ActiveSession` as ``path=``.
    salvage : bool
        For a damaged file: give the outcomes that can still be read, with a warning.

    Returns
    -------
    DataFrame
        By id, the label of each row: the outcome's columns, `round` and `probability`.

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
    if check_flag("salvage", salvage):
        labels = _salvaged(path)
        warn(
            f"{len(labels):,} labels were salvaged from {path}. Others may be lost, and so may a "
            "later correction of one of these: check them against the sheets."
        )
        return labels
    contents = read_file(path)
    data = contents.data
    ids = pd.Index(data["ids"], name=data["id_name"]).delete(data["left_out"])
    return contents.ledger.table(ids, data["outcome"])


def _opened(path: PathLike) -> AbstractContextManager[sqlite3.Connection]:
    if not (target := as_path(path).resolve()).is_file():
        raise ArcsurvError(f"There is no session file {path}. Start a study with path=.")
    return connected(target, f"Cannot read {path}", "It was left as it is.")


def _replayed(database: sqlite3.Connection, path: PathLike) -> tuple[dict[str, Any], Ledger]:
    if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise ArcsurvError(
            f"{path} is not an arcsurv session file, or its header is damaged. Start a study with "
            "path=, or try arcsurv.active.read_labels(path, salvage=True)."
        )
    if (version := format_version(database)) > VERSION:
        raise ArcsurvError(
            f"{path} has format version {version}, and this arcsurv reads up to version "
            f"{VERSION}. Upgrade arcsurv."
        )
    if (verdict := database.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        raise ValueError(" ".join(verdict.split()))
    rows = database.execute("SELECT name, value FROM study").fetchall()
    study = {name: json.loads(value) for name, value in rows}
    is_test = np.zeros(len(study["ids"]) - len(study["left_out"]), bool)
    is_test[study["test"]] = True
    settings = study["settings"]
    ledger = Ledger(is_test, settings["prelabelled"] == "chosen", settings.get("cause"))
    if version == 1:
        format_1.replay(database, study, ledger)
        study = format_1.description(study)
    elif version == VERSION:
        for event in _events(database, study["outcome"], records.study_checksum(rows)):
            ledger.apply(event)
    if not ledger.milestones:
        raise ValueError("it has no first step")
    return study, ledger


def _events(database: sqlite3.Connection, columns: list[str], checksum: str) -> Iterator[Event]:
    if not {sql for (sql,) in database.execute("SELECT sql FROM sqlite_master")} >= set(SCHEMA):
        raise ValueError("its tables are not those of its format")
    steps = database.execute("SELECT * FROM events ORDER BY number").fetchall()
    [(count, pool)] = database.execute("SELECT event, probability FROM latest, pool").fetchall()
    if count != len(steps) or not pool:
        raise ValueError("its last steps are missing")
    latest_draw = max(step[0] for step in steps if Step(*step[:-1]).probability is not None)
    for *fields, stored in steps:
        step = Step(*fields)
        rows = database.execute("SELECT * FROM entries WHERE event = ? ORDER BY row", [step.number])
        entries = [Entry._make(row[:-1]) for row in rows]
        if (checksum := records.chained(checksum, step, map(Entry.spelled, entries))) != stored:
            raise ValueError(f"step {step.number} does not match its checksum")
        yield records.event_of(step, entries, columns, pool if step.number == latest_draw else b"")


def _salvaged(path: PathLike) -> pd.DataFrame:
    """The label in each row's last entry that is whole."""
    with _opened(path) as database:
        database.text_factory = lambda text: text.decode(errors="replace")
        with suppress(*_UNREADABLE):  # lets SQLite read a file that is cut short
            database.execute("PRAGMA writable_schema = ON")
        entries = sorted(set(_whole_entries(database)), key=lambda entry: entry[:2])
    latest = {entry.row: entry for entry in entries if entry.decides}
    labelled = [latest[row] for row in sorted(latest) if latest[row].stop is not None]
    return pd.DataFrame(map(records.fields_of, labelled), [entry.id for entry in labelled])


def _whole_entries(database: sqlite3.Connection) -> Iterator[Entry]:
    """A scan ends at a bad page, so each event is read by itself, from both of its ends."""
    numbers, version = {1}, VERSION
    with suppress(*_UNREADABLE):
        version = format_version(database)
    for query in ("SELECT number FROM events", "SELECT DISTINCT event FROM entries"):
        numbers.update(number for (number,) in _until_damage(database, query))
    for number in numbers:
        for order in ("ASC", "DESC"):
            query = f"SELECT * FROM entries WHERE event = ? ORDER BY row {order}"
            for row in _until_damage(database, query, number):
                with suppress(*_UNREADABLE):
                    if version == 1:
                        yield format_1.salvaged_entry(row)
                    elif records.entry_checksum((entry := Entry(*row[:-1])).spelled()) == row[-1]:
                        yield entry


def _until_damage(database: sqlite3.Connection, query: str, *values: Any) -> Iterator[Any]:
    with suppress(*_UNREADABLE):
        yield from database.execute(query, values)
