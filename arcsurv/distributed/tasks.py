"""Handing tasks to whichever scheduler the user has chosen."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from operator import getitem
from typing import Any, NamedTuple, TypeAlias
from uuid import uuid4

from arcsurv.distributed.in_step import ask

Lazy: TypeAlias = Any  # a dask.delayed value
Read: TypeAlias = tuple[Any, ...]  # a function, the block that it reads, and its other arguments

_FAN_IN = 4  # terms that one task adds


class Worker(NamedTuple):
    """One of a cluster's processes."""

    address: str
    threads: int
    memory: float  # its limit, in bytes


def task(name: str, function: Callable[..., Any], *args: Any) -> Lazy:
    """`function` of lazy values and plain ones. Dask's dashboard shows the `name`."""
    from dask import delayed

    return delayed(function, name=name, pure=False)(*args, dask_key_name=f"{name}-{uuid4().hex}")


def read(name: str, reads: Iterable[Read]) -> list[Lazy]:
    """The value of each read. One task does all that the folds in step ask of a block."""
    return ask(_read_together, (name, list(reads)), waits=False)


def shared(value: object) -> Lazy:
    """A value that is sent once to each worker. Unlike scattered data, it outlives its worker."""
    import dask

    lazy = dask.delayed(value, name=f"shared-{uuid4().hex}", traverse=False)
    with _sending_vectors():
        return lazy.persist(optimize_graph=False) if on_cluster() else lazy


def total(terms: Sequence[Lazy]) -> Lazy:
    """The sum, in a fixed order: a tree for a cluster, else a chain, which holds fewer terms."""
    if len(terms) > _FAN_IN and not on_cluster():
        running = terms[0]
        for first in range(1, len(terms), _FAN_IN - 1):
            running = task("add", _add, running, *terms[first : first + _FAN_IN - 1])
        return running
    while len(terms) > 1:
        groups = (terms[first : first + _FAN_IN] for first in range(0, len(terms), _FAN_IN))
        terms = [task("add", _add, *group) for group in groups]
    return terms[0]


def compute(values: Sequence[Lazy]) -> list[Any]:
    """Bring the values to the client."""
    return ask(_run_together, (values, True), waits=True)


def keep(values: Sequence[Lazy]) -> list[Lazy]:
    """Compute the values once, and leave them where they were computed."""
    return ask(_run_together, (values, False), waits=True)


def on_cluster() -> bool:
    """Whether there are workers. Under a local scheduler, what is kept is kept on the client."""
    return _client() is not None


def workers() -> list[Worker]:
    """The cluster's workers at this moment; none under a local scheduler."""
    if (client := _client()) is None:
        return []
    described = client.scheduler_info(n_workers=-1)["workers"]
    return [
        Worker(address, own["nthreads"], own["memory_limit"] or float("inf"))
        for address, own in described.items()
    ]


def _client() -> Any:
    from dask.base import get_scheduler

    client = getattr(get_scheduler(), "__self__", None)
    return client if hasattr(client, "scheduler_info") else None


def _read_together(requests: list[tuple[str, list[Read]]]) -> list[list[Lazy]]:
    values: list[list[Lazy]] = [[None] * len(reads) for _, reads in requests]
    by_block = defaultdict(list)
    for own, (name, reads) in zip(values, requests):
        for place, (function, block, *args) in enumerate(reads):
            by_block[block.key].append((own, place, name, block, function, args))
    for (own, place, name, block, function, args), *others in by_block.values():
        if not others:
            own[place] = task(name, function, block, *args)
            continue
        readers = by_block[block.key]
        answers = task(name, _call_each, block, [reader[-2:] for reader in readers])
        for number, (own, place, *_) in enumerate(readers):
            own[place] = task("share", getitem, answers, number)
    return values


def _call_each(block: Any, calls: list[tuple[Callable[..., Any], list[Any]]]) -> list[Any]:
    return [function(block, *args) for function, args in calls]


def _run_together(requests: list[tuple[Sequence[Lazy], bool]]) -> list[list[Any]]:
    """Each request's values, brought to the client if it says so, and otherwise kept."""
    import dask

    values = [value for own, _ in requests for value in own]
    brought = [i for i, wanted in enumerate(w for own, w in requests for _ in own) if wanted]
    with _sending_vectors():
        if len(brought) < len(values):
            values = list(dask.persist(*values, optimize_graph=False))
        for i, value in zip(
            brought, dask.compute(*(values[i] for i in brought), optimize_graph=False)
        ):
            values[i] = value
    answers = iter(values)
    return [[next(answers) for _ in own] for own, _ in requests]


def _add(first: Any, *rest: Any) -> Any:
    return sum(rest, first)


@contextmanager
def _sending_vectors() -> Iterator[None]:
    # Dask advises scattering them, but it cannot recover scattered data when a worker is lost.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield
