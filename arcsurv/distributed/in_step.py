"""Several folds in step, so that one pass over the design serves them all.

Each fold has a thread, but only one runs at a time, and always in the same order. A fold runs until
it needs the workers. Once all are waiting, their requests are served together.
"""

from collections.abc import Callable, Sequence
from contextvars import ContextVar, copy_context
from queue import SimpleQueue
from threading import Thread
from typing import Any, Generic, NamedTuple

from arcsurv.parallel import Answer, Task


class _Request(NamedTuple):
    serve: Callable[[list[Any]], list[Any]]
    what: Any
    waits: bool


class _Abandoned(BaseException):
    """Ends a fold's thread after Ctrl-C, or after another fold has failed."""


class _Fold(Generic[Answer]):
    """A call that pauses at each request."""

    answer: Answer

    def __init__(self, call: Callable[[], Answer]) -> None:
        self._to_fold: SimpleQueue[Any] = SimpleQueue()
        self._from_fold: SimpleQueue[_Request | BaseException | None] = SimpleQueue()
        Thread(target=copy_context().run, args=(self._run, call), daemon=True).start()

    def resume(self, reply: object) -> _Request | None:
        """Run it up to its next request, or to its end."""
        self._to_fold.put(reply)
        if isinstance(message := self._from_fold.get(), BaseException):
            raise message
        return message

    def abandon(self) -> None:
        """End it at its next request, if it has not ended."""
        self._to_fold.put(_Abandoned)

    def ask(self, request: _Request) -> Any:
        """Pause the fold's own thread until the reply comes."""
        self._from_fold.put(request)
        return self._reply()

    def _reply(self) -> Any:
        if (reply := self._to_fold.get()) is _Abandoned:
            raise _Abandoned
        return reply

    def _run(self, call: Callable[[], Answer]) -> None:
        _CURRENT.set(self)
        try:
            self._reply()
            self.answer = call()
            self._from_fold.put(None)
        except BaseException as error:
            self._from_fold.put(error)


_CURRENT: ContextVar[_Fold[Any] | None] = ContextVar("fold", default=None)


def ask(serve: Callable[[list[Task]], list[Answer]], what: Task, *, waits: bool) -> Answer:
    """``serve([what])[0]``, where the list also holds what other folds ask of `serve`.

    A request that `waits` is served only once every fold has made one.
    """
    fold = _CURRENT.get()
    return serve([what])[0] if fold is None else fold.ask(_Request(serve, what, waits))


def in_step(calls: Sequence[Callable[[], Answer]]) -> list[Answer]:
    """The answer of each call."""
    folds = [_Fold(call) for call in calls]
    waiting: dict[_Fold[Answer], _Request] = {}
    replies: dict[_Fold[Answer], Any] = dict.fromkeys(folds)
    try:
        while True:
            for fold in list(replies):
                if request := fold.resume(replies.pop(fold)):
                    waiting[fold] = request
            if not waiting:
                return [fold.answer for fold in folds]
            serve = min(waiting.values(), key=lambda request: request.waits).serve
            served = [fold for fold in waiting if waiting[fold].serve is serve]
            replies = dict(zip(served, serve([waiting.pop(fold).what for fold in served])))
    finally:
        for fold in folds:
            fold.abandon()
