"""Files: atomic writing, and the strict JSON of saved models."""

import dataclasses
import hashlib
import json
import math
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from arcsurv.exceptions import ArcsurvError

PathLike: TypeAlias = str | os.PathLike[str]

FORMAT = "arcsurv-model"
VERSION = 2  # version 1 lacks some entries, and whatever reads one of them has its default
MAX_FILE_BYTES = 256 * 2**20

_SQLITE = b"SQLite format 3\0"  # how every such file begins
_DTYPES = {"f": "float64", "i": "int64", "u": "int64", "b": "bool"}


def as_path(path: PathLike) -> Path:
    """The user's path, with `~` expanded."""
    if not isinstance(path, str | os.PathLike):
        raise ArcsurvError(f"path must be the name of a file, not {type(path).__name__}.")
    return Path(path).expanduser()


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Give a file to write, which takes the place of `path` only once it is whole and on disk."""
    target = as_path(path).resolve()
    draft = target.parent / f".{secrets.token_hex(8)}{target.suffix}"
    try:
        _refuse_database(target)
        draft.touch(target.stat().st_mode & 0o777 if target.is_file() else 0o666, exist_ok=False)
        try:
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise ArcsurvError(
            f"Cannot write {path}: {error.strerror or error}. Nothing there was changed."
        ) from error


def _refuse_database(target: Path) -> None:
    """A session's labels cannot be made again, so nothing takes the place of its file."""
    if target.is_file():
        with target.open("rb") as file:
            if file.read(len(_SQLITE)) == _SQLITE:
                raise ArcsurvError(
                    f"{target} is a session file or another database, so it was not overwritten. "
                    "Choose another path."
                )


def write_text(path: PathLike, text: str) -> None:
    """Write `text` as UTF-8, all of it or none."""
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_model(path: PathLike, content: dict[str, Any]) -> None:
    """Write `content`, which may hold arrays, DataFrames and dataclasses, as a saved model."""
    model = _to_json(content)
    document = {"format": FORMAT, "version": VERSION, "sha256": _checksum(model), "model": model}
    text = json.dumps(document, allow_nan=False, separators=(",", ":")) + "\n"
    _check_length(path, len(text))
    write_text(path, text)


def read_model(path: PathLike) -> dict[str, Any]:
    """Read what `write_model` wrote. A dataclass comes back as a dict of its fields."""
    try:
        _check_length(path, size := as_path(path).stat().st_size)
        with as_path(path).open("rb") as file:
            raw = file.read(size)
    except OSError as error:
        raise ArcsurvError(f"Cannot read {path}: {error.strerror or error}.") from error
    with refusing_damage(path):
        document = json.loads(raw)
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise ArcsurvError(f"{path} is not a saved arcsurv model. Write one with save().")
        if document["version"] > VERSION:
            raise ArcsurvError(
                f"{path} has format version {document['version']}, newer than the version "
                f"{VERSION} that this arcsurv reads. Upgrade arcsurv."
            )
        if document["version"] not in range(1, VERSION + 1):
            raise ValueError(f"there is no format version {document['version']}")
        if document["sha256"] != _checksum(document["model"]):
            raise ValueError("its contents do not match their checksum")
        return _from_json(document["model"])


@contextmanager
def refusing_damage(path: PathLike) -> Iterator[None]:
    """Turn whatever a malformed file causes into one error."""
    try:
        yield
    except ArcsurvError:
        raise
    except Exception as error:
        raise ArcsurvError(
            f"{path} is damaged, cut short or not a saved arcsurv model "
            f"({type(error).__name__}: {str(error)[:200]}). Save the model again."
        ) from error


def _check_length(path: PathLike, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise ArcsurvError(
            f"{path} takes {size:,} bytes, and the limit for a saved model is "
            f"{MAX_FILE_BYTES:,} (arcsurv.io.MAX_FILE_BYTES). Use pickle for a model this large."
        )


def _checksum(model: Any) -> str:
    return hashlib.sha256(json.dumps(model, allow_nan=False).encode()).hexdigest()


def _to_json(value: Any) -> Any:
    """What JSON lacks becomes an object with one key, which starts with `$`."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_to_json(item) for item in value]
    if isinstance(value, np.ndarray):
        flat = value.ravel().tolist()
        for place in np.flatnonzero(~np.isfinite(value)):
            flat[place] = str(flat[place])
        return {"$array": [_DTYPES[value.dtype.kind], list(value.shape), flat]}
    if isinstance(value, pd.DataFrame):
        columns = {name: column.tolist() for name, column in value.items()}
        return {"$table": _to_json([value.index.name, value.index.tolist(), columns])}
    if isinstance(value, dict):
        fields = {key: _to_json(item) for key, item in value.items()}
        plain = all(isinstance(key, str) and not key.startswith("$") for key in fields)
        return fields if plain else {"$pairs": [[_to_json(key), fields[key]] for key in fields]}
    if hasattr(value, "to_dict"):
        return _to_json(value.to_dict())
    return {f.name: _to_json(getattr(value, f.name)) for f in dataclasses.fields(value)}


def _from_json(value: Any) -> Any:
    match value:
        case list():
            return [_from_json(item) for item in value]
        case {"$float": text}:
            return float(text)
        case {"$array": [dtype, shape, flat]} if dtype in _DTYPES.values():
            return np.array(flat, dtype=dtype).reshape(shape)
        case {"$table": parts}:
            name, index, columns = _from_json(parts)
            return pd.DataFrame(columns, index=pd.Index(index, name=name))
        case {"$pairs": pairs}:
            return dict(_from_json(pairs))
        case dict():
            return {key: _from_json(item) for key, item in value.items()}
    return value
