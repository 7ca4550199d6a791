"""Session files of format 1, read as today's events. They hold no checksum of their own."""

import hashlib
import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any
from warnings import catch_warnings

import numpy as np
import pandas as pd
from scipy import sparse

from arcsurv.active.cohort.cohort import Cohort
from arcsurv.active.storage.column_types import blank_text
from arcsurv.active.storage.records import Entry, Step, event_of, fields_of, unpacked
from arcsurv.active.study.events import FIRST, SKIP_REASONS
from arcsurv.active.study.ledger import Ledger
from arcsurv.columns import Factor, read_column
from arcsurv.linalg.chunks import chunks


def replay(database: sqlite3.Connection, study: dict[str, Any], ledger: Ledger) -> None:
    """Apply the file's events to the ledger. Each of its draws holds the chances of all rows."""
    ids = np.delete(np.array(study["ids"], object), study["left_out"])
    steps = database.execute("SELECT * FROM events ORDER BY number")
    for expected, (number, time, kind, round, source, blob) in enumerate(steps, 1):
        if number != expected or kind not in ("start", "query", "label", *SKIP_REASONS):
            raise ValueError(f"step {expected} is missing or of an unknown kind")
        rows = database.execute("SELECT * FROM entries WHERE event = ? ORDER BY row", [number])
        entries = list(map(_entry, rows))
        if any(entry.id != ids[entry.row] for entry in entries) or not (entries or number == 1):
            raise ValueError(f"the rows of step {number} are not the study's")
        role = FIRST if kind in ("start", "label") else ""
        step = Step(number, time, kind, round, source, "", role, "{}", None, None)
        event = event_of(step, entries, study["outcome"], b"")
        if kind in ("start", "query"):
            probability = np.zeros(len(ledger.learning)) + unpacked(blob)
            event = replace(event, chances=ledger.chances(event.rows, probability))
        ledger.apply(event)
        if (ledger.after[ledger.asked_in[ledger.learning] >= 0] <= 0).any():
            raise ValueError(f"a row of step {number} had no chance of being drawn")
    last = database.execute("SELECT max(event) FROM entries").fetchone()[0]
    if (last or 0) > len(ledger.events):
        raise ValueError("its last steps are missing")


def _entry(row: tuple[Any, ...]) -> Entry:
    event, number, id, test, start, stop, status, outcome = row
    return Entry(event, number, id, test, start, stop, status, None, outcome, 0, 1)


def salvaged_entry(row: tuple[Any, ...]) -> Entry:
    """An entry of a damaged file. It raises if the entry makes no sense."""
    entry = _entry(row)
    if entry.stop is not None:
        fields_of(entry)
    return entry._replace(event=int(entry.event), row=int(entry.row))


def description(study: dict[str, Any]) -> dict[str, Any]:
    """The study's description in today's terms, but for the `checksums` of its data."""
    fields, proxy = study["settings"]["penalty"], study.pop("proxy")
    kind = "KernelElasticNet" if "sigma" in fields else "ElasticNet"
    if fields.keys() - {"l1_ratio", "factor", "sigma", "coupling", "kernel"}:
        kind, fields = "a subclass", None
    settings = study["settings"] | {"penalty": {"kind": kind, "fields": fields}}
    id_column = study["id_name"] if study["id_is_column"] else None
    today = {"settings": settings, "proxies": [proxy] if proxy else [], "id_column": id_column}
    return study | today | {"asked": [], "has_subjects": False}


def upgraded(today: dict[str, Any], study: dict[str, Any], is_amended: bool) -> dict[str, Any]:
    """The description that the file gets when it is next written to."""
    kept = ["token", "test", "columns", "design", "blank_is_level"]
    if is_amended:  # the amendment describes the data, and the first rows stay on record
        kept += ["ids", "left_out"]
        today = {name: today[name] for name in today if name not in ("fingerprint", "types")}
    return today | {name: study[name] for name in kept if name in study}


def array_sources(cohort: Cohort, n_ids: int, n_rows: int) -> dict[str, Any]:
    """What the checksums of a study of arrays were taken of."""
    frame, outcome = cohort.frame, cohort.asked if "y" in cohort.sources else []
    sources = {n: getattr(frame, n, v)[:n_rows] for n, v in cohort.sources.items() if n != "y"}
    return sources | {"y": cohort.table[outcome].iloc[:n_ids]}


def changed_columns(checksums: dict[str, str], sources: dict[str, Any]) -> list[str]:
    """The sources that do not have their checksums, in any unit if they are dates or durations."""
    return [
        name
        for name, values in sources.items()
        if name in checksums and checksums[name] not in map(checksum, _in_each_unit(values))
    ]


def restored(column: pd.Series, digest: str, levels: list[Any]) -> pd.Series:
    """The column as it was before a text file or rounding, if its checksum proves a guess right."""
    guesses: list[Callable[[], pd.Series]] = [lambda: column]
    if column.dtype.kind == "f":
        guesses += [
            lambda: column.astype(np.float32),
            lambda: column.map(lambda value: float(f"{value:.12g}")),
        ]
    elif column.dtype.kind == "O":
        guesses += [
            lambda: pd.to_datetime(column, format="ISO8601"),
            lambda: pd.to_timedelta(column),
        ]
    if levels and column.dropna().isin(levels).all():
        guesses.append(lambda: column.astype(object).astype(pd.CategoricalDtype(levels)))
    for guess in guesses:
        with suppress(ValueError, TypeError, OverflowError), catch_warnings(action="ignore"):
            if digest in map(checksum, _in_each_unit(values := guess())):
                return values
    return column


def _in_each_unit(values: Any) -> Iterator[Any]:
    yield values
    if isinstance(values, pd.Series) and values.dtype.kind in "mM":
        for unit in ("s", "ms", "us", "ns"):
            with suppress(ValueError):
                yield values.dt.as_unit(unit, round_ok=False)


def checksum(values: Any) -> str:
    """SHA-256 of a column or a matrix, the same for any dtype that holds the same values."""
    digest = hashlib.sha256()
    for part in _canonical(values):
        digest.update(part)
    return digest.hexdigest()


def _canonical(values: Any) -> Iterator[bytes]:
    if sparse.issparse(values):
        for part in (values.indptr, values.indices, values.data):
            yield from _canonical(part[:, None])
        return
    if isinstance(values, pd.DataFrame):
        values = values.to_numpy()
    if np.ndim(values) == 2:
        values = np.asarray(values)
        for rows in chunks(len(values), values.shape[1]):
            yield from _canonical(values[rows].ravel())
        return
    column = read_column(values, str(getattr(values, "name", "A column")))
    if blank_text(values).any():  # format 1 took it for a level, and not for a missing value
        factor = pd.Categorical(values)
        column = Factor(factor.codes.astype(np.int64), factor.categories.tolist())
    if isinstance(column, Factor):
        column = column.with_levels(column.present())
        yield json.dumps(column.levels).encode()
        column = column.codes
    elif column.dtype.kind in "mM":
        origin = np.zeros((), column.dtype)
        column = (column - origin) / np.timedelta64(1, "s")
    numbers = column.astype(np.float64) + 0.0  # no negative zero
    numbers[np.isnan(numbers)] = np.nan  # and one kind of NaN
    yield numbers.astype("<f8", copy=False).tobytes()
