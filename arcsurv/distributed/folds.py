"""Two ways to fit the folds of a cross-validation, chosen by the room that there is.

If a worker has room for the whole design, each fits whole folds on a copy of its own. Otherwise the
client steers several folds in step, and they share each pass.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle
from math import ceil
from operator import call
from typing import Any

import numpy as np

from arcsurv.arrays import Floats, Reals
from arcsurv.distributed.in_step import in_step
from arcsurv.distributed.matrix import DaskMatrix
from arcsurv.distributed.tasks import Lazy, compute, keep, shared, task, workers
from arcsurv.linalg.chunks import chunks
from arcsurv.linalg.in_memory import InMemoryMatrix
from arcsurv.parallel import Answer, Task

_MOST_COPIED = 2**31  # bytes
_WORKER_SHARE = 0.6  # of its memory; beyond this Dask spills
_COPIES = 3  # of the design, on a worker: its own blocks, the others', the whole; and one a thread
_CLIENT_SHARE = 1 / 7  # of the design, for the folds that are in step
_BY_ROW, _BY_COLUMN = 320, 400  # bytes that such a fold holds, beside its working set
_SPARE_COLUMNS = 300  # in a working set, beside twice the active ones


class Folds:
    """Runs the folds of one cross-validation, round after round."""

    def __init__(self, X: DaskMatrix) -> None:
        self._X = X
        self._copies: dict[str, Lazy] = {}  # by worker

    def run(
        self,
        fit: Callable[[Any, Task], Answer],
        folds: Sequence[Task],
        active: int,
        advance: Callable[[], object],
    ) -> list[Answer]:
        """``fit(matrix, fold)`` for each fold, in which about so many columns will be `active`."""
        answers, roomy = [], self._roomy_workers()
        stream = self._on_copies(fit, folds, roomy) if roomy else self._in_step(fit, folds, active)
        for answer in stream:
            answers.append(answer)
            advance()
        return answers

    def _on_copies(
        self, fit: Callable[[Any, Task], Answer], folds: Sequence[Task], addresses: list[str]
    ) -> Iterator[Answer]:
        sent = shared(fit)
        calls = [
            _on(worker, "fold", call, sent, self._copy_on(worker), fold)
            for worker, fold in zip(cycle(addresses), folds)
        ]
        return (compute([answer])[0] for answer in keep(calls))

    def _in_step(
        self, fit: Callable[[Any, Task], Answer], folds: Sequence[Task], active: int
    ) -> Iterator[Answer]:
        """In even groups, of as many folds as the client has room for."""
        X, working = self._X, 2 * active + _SPARE_COLUMNS
        each = _BY_ROW * X.shape[0] + _BY_COLUMN * X.shape[1] + X.fetched.bytes_of(working)
        groups = ceil(len(folds) / max(_CLIENT_SHARE * X.X.whole_bytes // each, 1))
        for some in chunks(len(folds), 1, ceil(len(folds) / groups)):
            count = len(folds[some])
            most = X.fetched.room // count + working * X.fetched.has_room_for(working)
            vectors = max(X.vectors_at_once // count, 2)
            matrix = replace(X, vectors_at_once=vectors, fetched=X.fetched.limited(most))
            yield from in_step([partial(fit, matrix, fold) for fold in folds[some]])

    def _roomy_workers(self) -> list[str]:
        """The addresses of the workers that have room for a copy of the design."""
        size = self._X.X.whole_bytes
        return [
            worker.address
            for worker in workers()
            if size <= min(_WORKER_SHARE * worker.memory / (_COPIES + worker.threads), _MOST_COPIED)
            and not worker.address.startswith("inproc")  # its memory is the client's
        ]

    def _copy_on(self, worker: str) -> Lazy:
        if worker not in self._copies:
            X = self._X
            copy = _on(worker, "copy", _in_memory, X.X.grid, X.mean, X.scale, X.constant, X.unit)
            (self._copies[worker],) = keep([copy])
        return self._copies[worker]


def _on(worker: str, name: str, function: Callable[..., Any], *args: Any) -> Lazy:
    """A task for one worker, or for any other if that is lost or busy."""
    from dask import annotate

    with annotate(workers=[worker], allow_other_workers=True):
        return task(name, function, *args)


def _in_memory(grid: list[list[Reals]], *moments: Floats) -> InMemoryMatrix:
    return InMemoryMatrix(np.block(grid), *moments)  # type: ignore[arg-type]
