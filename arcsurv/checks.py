"""Checks on the options that users pass, and on the size of what they ask for."""

import math
import re
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from arcsurv.arrays import is_dask
from arcsurv.exceptions import ArcsurvError

MAX_ARRAY_BYTES = 8 * 2**30
# The tasks in the middle of each kind of Dask's shuffles. A persisted table no longer has them.
_SHUFFLING = re.compile(
    "shuffle-partition|group-taskshuffle|(shuffle|join)-transfer|inter-broadcast"
)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Return `value` if it is one of the words in `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ArcsurvError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def check_flag(name: str, value: Any) -> bool:
    """Return `value` if it is True or False, or 1 or 0."""
    if not isinstance(value, Integral | np.bool_) or value not in (0, 1):
        raise ArcsurvError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def check_running(n_jobs: Any, progress: Any) -> None:
    """Refuse a number of workers or a wish for a bar that means nothing."""
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ArcsurvError(f"n_jobs must be a number of workers, or -1 for all, not {n_jobs!r}.")
    if progress is not None:
        check_flag("progress", progress)


def check_count(name: str, value: Any, least: int = 1) -> int:
    """Return `value` if it is a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ArcsurvError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def check_number(
    name: str, value: Any, low: float = 0, high: float = math.inf, *, strict: bool = False
) -> float:
    """Return `value` if it is finite and within the bounds, which `strict` excludes."""
    if isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value):
        number = float(value)
        if low < number < high or (not strict and number in (low, high)):
            return number
    bounds = f"above {low:g}" if strict else f"of at least {low:g}"
    if high < math.inf:
        bounds += f" and below {high:g}" if strict else f" and at most {high:g}"
    raise ArcsurvError(f"{name} must be a number {bounds}, not {value!r}.")


def refuse_dask(data: object, what: str = "This call") -> None:
    """Refuse Dask data where it could only be gathered on the client."""
    if is_dask(data):
        raise ArcsurvError(
            f"{what} cannot take a Dask {type(data).__name__}. RegCoxModel can, to fit and to "
            "predict. If the data fits in memory, call .compute() on it first."
        )


def refuse_shuffled(data: Any) -> None:
    """Refuse Dask data whose rows have no fixed order, where they must be paired by position."""
    if not is_dask(data):
        return
    names = {str(key[0] if isinstance(key, tuple) else key) for key in data.__dask_graph__()}
    if any(map(_SHUFFLING.search, names)):
        raise ArcsurvError(
            f"This Dask {type(data).__name__} comes from a merge, a sort or another shuffle, so "
            "its rows may come in another order each time, and cannot be paired with other "
            "values. Call .persist() on the table first, or write it to Parquet and read it back."
        )


def on_client(values: Any) -> Any:
    """A Dask vector computed, since the client has room for one number a row; else unchanged."""
    if not is_dask(values) or values.ndim != 1:
        return values
    refuse_shuffled(values)
    return values.compute()


def check_size(what: str, rows: int, columns: int, remedy: str, itemsize: int = 8) -> None:
    """Refuse a table of numbers that passes the limit, before any of it is allocated."""
    size = itemsize * int(rows) * int(columns)
    if size > MAX_ARRAY_BYTES:
        raise ArcsurvError(
            f"{what} of {rows:,} x {columns:,} would take {size / 2**30:,.0f} GiB, and the limit "
            f"is {MAX_ARRAY_BYTES / 2**30:g} GiB (arcsurv.checks.MAX_ARRAY_BYTES). {remedy}"
        )
