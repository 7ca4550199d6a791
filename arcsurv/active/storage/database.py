"""The tables of a session file, and a connection to it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from urllib.parse import quote

from arcsurv.exceptions import ArcsurvError

APPLICATION_ID = int.from_bytes(b"arcs", "big")
VERSION = 2
BUSY_SECONDS = 10.0

_LOGGED = ("study", "events", "entries")
SCHEMA = [
    "CREATE TABLE study (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    """CREATE TABLE events (
    number INTEGER PRIMARY KEY, time TEXT NOT NULL, kind TEXT NOT NULL, round INTEGER NOT NULL,
    source TEXT NOT NULL, reviewer TEXT NOT NULL, role TEXT NOT NULL, detail TEXT NOT NULL,
    probability BLOB, probability_before BLOB, checksum TEXT NOT NULL
)""",
    """CREATE TABLE entries (
    event INTEGER NOT NULL REFERENCES events, row INTEGER NOT NULL, id NOT NULL,
    test INTEGER NOT NULL, start REAL, stop REAL, status INTEGER, cause, outcome TEXT,
    round INTEGER NOT NULL, decides INTEGER NOT NULL, checksum INTEGER NOT NULL,
    PRIMARY KEY (event, row)
) WITHOUT ROWID""",
    "CREATE TABLE latest (event INTEGER NOT NULL)",
    "CREATE TABLE pool (probability BLOB NOT NULL)",
    """CREATE VIEW labels AS
    SELECT id, start, stop, status, outcome, round, test, cause
    FROM entries
    JOIN (SELECT row, max(event) AS event FROM entries WHERE decides GROUP BY row)
    USING (row, event)
    WHERE stop IS NOT NULL""",
    *(
        f"CREATE TRIGGER no_{change.lower()}_of_{table} BEFORE {change} ON {table} "
        "BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END"
        for table in _LOGGED
        for change in ("UPDATE", "DELETE")
    ),
]


def make_tables(database: sqlite3.Connection) -> None:
    """Put empty tables of today's format in place of any earlier ones, within a transaction."""
    database.execute("DROP VIEW IF EXISTS labels")
    for table in reversed(_LOGGED):
        database.execute(f"DROP TABLE IF EXISTS {table}")
    database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    database.execute(f"PRAGMA user_version = {VERSION}")
    for statement in SCHEMA:
        database.execute(statement)
    database.execute("INSERT INTO latest VALUES (0)")
    database.execute("INSERT INTO pool VALUES (x'')")


def format_version(database: sqlite3.Connection) -> int:
    """The version that the file's header states."""
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def address(path: PurePath) -> str:
    r"""The URI that opens a file but never creates it.

    SQLite refuses a host's name in a URI, which is where `Path.as_uri` puts that of a share.

    >>> from pathlib import PureWindowsPath
    >>> address(PureWindowsPath(r"\\server\share\review #1.db"))
    'file:////server/share/review%20%231.db?mode=rw'
    """
    text = path.as_posix()
    rooted = text if text.startswith("/") else f"/{text}"
    return f"file://{quote(rooted, '/:', errors='surrogateescape')}?mode=rw"


@contextmanager
def connected(path: Path, failure: str, comfort: str) -> Iterator[sqlite3.Connection]:
    """Closing rolls back what was not committed. Readers too may have to undo a killed write."""
    try:
        with closing(
            sqlite3.connect(address(path), uri=True, timeout=BUSY_SECONDS, isolation_level=None)
        ) as database:
            yield database
    except sqlite3.Error as error:
        raise ArcsurvError(f"{failure}: {error}. {comfort}") from error
