"""Handing tasks to whichever scheduler the user has chosen."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias
from uuid import uuid4

Lazy: TypeAlias = Any  # a dask.delayed value

_FAN_IN = 4  # terms that one task adds


def task(name: str, function: Callable[..., Any], *args: Any) -> Lazy:
    """`function` of lazy values and plain ones. Dask's dashboard shows the `name`."""
    from dask import delayed

    return delayed(function, name=name, pure=False)(*args, dask_key_name=f"{name}-{uuid4().hex}")


def shared(value: object) -> Lazy:
    """A value that is sent once to each worker. Unlike scattered data, it outlives its worker."""
    from dask import delayed

    return keep([delayed(value, name=f"shared-{uuid4().hex}", traverse=False)])[0]


def total(terms: Sequence[Lazy]) -> Lazy:
    """The sum, in an order that does not depend on the scheduler."""
    while len(terms) > 1:
        groups = (terms[first : first + _FAN_IN] for first in range(0, len(terms), _FAN_IN))
        terms = [task("add", _add, *group) for group in groups]
    return terms[0]


def compute(values: Sequence[Lazy]) -> list[Any]:
    """Bring the values to the client."""
    import dask

    with _sending_vectors():
        return list(dask.compute(*values, optimize_graph=False))


def keep(values: Sequence[Lazy]) -> list[Lazy]:
    """Compute the values once, and leave them where they were computed."""
    import dask

    with _sending_vectors():
        return list(dask.persist(*values, optimize_graph=False))


def on_cluster() -> bool:
    """Whether there are workers. Under a local scheduler, what is kept is kept on the client."""
    from dask.base import get_scheduler

    return hasattr(getattr(get_scheduler(), "__self__", None), "scheduler_info")


def _add(first: Any, *rest: Any) -> Any:
    return sum(rest, first)


@contextmanager
def _sending_vectors() -> Iterator[None]:
    # Dask advises scattering them, but it cannot recover scattered data when a worker is lost.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield
