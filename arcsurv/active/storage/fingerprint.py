"""A digest of the data that ignores rounding, and tells which rows and columns have changed.

Each value becomes asinh(value / its column's typical size), whose rounding error is about 1e-16
however large the value is. The digest is a sum of these with fixed random weights along each row,
and another down each column.
"""

import base64
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from arcsurv.active.storage.records import packed, unpacked
from arcsurv.arrays import Bools, Floats, Matrix
from arcsurv.columns import Factor, read_column
from arcsurv.linalg.chunks import chunks

# A text file keeps 15 digits of a double. Single precision has 7.
_TOLERANCE, _FLOAT32_TOLERANCE = 1e-11, 1e-6
_MISSING, _INFINITE = -np.pi, 1000.0


class Changes(NamedTuple):
    """Where data differs from its fingerprint."""

    rows: Bools
    columns: list[str]


def fingerprint(sources: dict[str, Any], n_rows: int) -> dict[str, Any]:
    """The digest of some columns and matrices of one length, as JSON can hold it."""
    matrices = {name: _as_matrix(values, name) for name, values in sources.items()}
    columns = {
        name: {
            "size": _typical_size(matrix),
            "width": matrix.shape[1],
            "tolerance": _FLOAT32_TOLERANCE if matrix.dtype == np.float32 else _TOLERANCE,
        }
        for name, matrix in matrices.items()
    }
    rows, totals = _sums(matrices, columns, n_rows)
    return {
        "columns": {name: column | {"total": totals[name]} for name, column in columns.items()},
        "rows": base64.b64encode(packed(rows)).decode(),
    }


def changes(saved: dict[str, Any], sources: dict[str, Any]) -> Changes:
    """Compare the sources, which have the rows of those that were `saved`."""
    columns, then = saved["columns"], unpacked(base64.b64decode(saved["rows"]))
    matrices = {name: _as_matrix(sources[name], name) for name in columns if name in sources}
    if reshaped := [n for n in matrices if matrices[n].shape[1] != columns[n]["width"]]:
        return Changes(np.ones(len(then), bool), reshaped)
    rows, totals = _sums(matrices, columns, len(then))
    # Under weights of random sign, the errors of rounding add as their squares.
    allowed = {name: c["tolerance"] * np.sqrt(c["width"]) for name, c in columns.items()}
    changed = np.abs(rows - then) > np.linalg.norm(list(allowed.values()))
    excess = {name: abs(totals[name] - columns[name]["total"]) / allowed[name] for name in totals}
    names = [name for name in totals if excess[name] > np.sqrt(len(rows))]
    if changed.any() and not names and len(totals) == len(columns):
        names = [max(excess, key=excess.__getitem__)]
    return Changes(changed, names)


def _as_matrix(values: Any, name: str) -> Matrix:
    if np.ndim(values) == 2:
        return values.to_numpy(np.float64) if isinstance(values, pd.DataFrame) else values
    column = read_column(values, name)
    if isinstance(column, Factor):
        numbers = [_number_for(level) for level in column.levels]
        return column.spread(numbers).astype(np.float64)[:, None]
    if column.dtype.kind in "mM":
        column = (column - np.zeros((), column.dtype)) / np.timedelta64(1, "s")
    return (column if column.dtype == np.float32 else np.asarray(column, np.float64))[:, None]


def _number_for(level: Any) -> float:
    return zlib.crc32(ascii(level).encode()) if isinstance(level, str) else float(level)


def _typical_size(matrix: Matrix) -> float:
    values = matrix.data if sparse.issparse(matrix) else next(_chunks(matrix))[1]
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    middle = len(sizes) // 2
    return float(np.partition(sizes, middle)[middle]) if len(sizes) else 1.0


def _chunks(matrix: Matrix) -> Iterator[tuple[slice, Any]]:
    if sparse.issparse(matrix):
        yield slice(None), matrix
        return
    for rows in chunks(len(matrix), matrix.shape[1]):
        yield rows, matrix[rows]


def _sums(
    matrices: dict[str, Matrix], columns: dict[str, Any], n_rows: int
) -> tuple[Floats, dict[str, float]]:
    """The sum along each row, and each source's over all of its rows."""
    sums, totals = np.zeros(n_rows), {}
    across = _weights(sum(column["width"] for column in columns.values()), seed=1)
    down = _weights(n_rows, seed=2)
    for name, column in columns.items():
        own, across = across[: column["width"]], across[column["width"] :]
        if name not in matrices:
            continue
        part = np.empty(n_rows)
        for rows, values in _chunks(matrices[name]):
            values = values.astype(np.float64)
            cells = values.data if sparse.issparse(values) else values
            np.arcsinh(cells / column["size"], out=cells)
            if not np.isfinite(cells).all():
                np.nan_to_num(cells, copy=False, nan=_MISSING, posinf=_INFINITE, neginf=-_INFINITE)
            part[rows] = values.dot(own)
        sums += part
        totals[name] = float((part * down).sum())
    return sums, totals


def _weights(size: int, seed: int) -> Floats:
    """Numbers of either sign, from 1 to 2 in size. NumPy never changes RandomState's stream."""
    uniform = np.random.RandomState(seed).uniform(-1, 1, size)
    return uniform + np.sign(uniform)
