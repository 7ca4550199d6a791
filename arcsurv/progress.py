"""The one line on which a person sees that a long call is at work."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property, wraps
from inspect import isfunction
from threading import Event, Thread
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")

_QUIET_SECONDS, _TICK_SECONDS = 1.5, 0.25  # so that even a busy machine shows a bar within two


@dataclass(eq=False)
class Bar:
    """What the work tells its progress to. A bar of one step is a mere clock."""

    label: str
    total: int | None
    done: int = 0
    begun: float = field(default_factory=time.time)

    def update(self, n: int = 1) -> None:
        """Count `n` more steps as done."""
        self.done += n

    @property
    def counts(self) -> bool:
        """Whether it has more to say than the time."""
        return bool(self.done) if self.total is None else self.total > 1


# The bars that share the line, the outermost first.
_OPEN: ContextVar[list[Bar] | None] = ContextVar("open bars", default=None)


@contextmanager
def progress_bar(total: int | None, label: str, progress: bool | None) -> Iterator[Bar]:
    """A bar of `total` steps. `None` shows it to a person, once the call has taken two seconds.

    Bars within it that leave `progress` at None share its line, or are hidden with it.
    """
    bar, bars = Bar(label, total), _OPEN.get()
    if progress is None and bars is not None:
        bars.append(bar)
        try:
            yield bar
        finally:
            bars.remove(bar)
        return
    bars, finished, painter = [bar], Event(), None
    enclosing = _OPEN.set(bars)
    try:
        if _is_watched() if progress is None else progress:
            import tqdm  # noqa: F401  (beside busy work, the painter would be slow to import it)

            painter = Thread(target=_paint, args=(bars, finished, bool(progress)), daemon=True)
            painter.start()
        yield bar
    finally:
        _OPEN.reset(enclosing)
        finished.set()
        if painter is not None and painter.is_alive():
            painter.join()


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


def _paint(bars: list[Bar], finished: Event, at_once: bool) -> None:
    """Show the outermost bar that counts. On a thread of its own, the clock runs in a long step."""
    if not at_once and finished.wait(_QUIET_SECONDS):
        return
    from tqdm import tqdm

    def chosen() -> Bar:
        return next((bar for bar in bars.copy() if bar.counts), bars[0])

    while True:
        bar = chosen()
        with tqdm(desc=bar.label, total=bar.total, leave=False) as line:
            line.start_t = bar.begun
            while chosen() is bar:
                line.n = bar.done
                line.refresh()
                if finished.wait(_TICK_SECONDS):
                    return


def clocked(function: Callable[Arguments, Answer], label: str = "") -> Callable[Arguments, Answer]:
    """Give a function a clock, which shows while a user waits for it and no bar counts."""

    @wraps(function)
    def call(*args: Arguments.args, **options: Arguments.kwargs) -> Answer:
        if _OPEN.get() is not None or not _is_watched():
            return function(*args, **options)
        progress = (dict(zip(function.__code__.co_varnames, args)) | options).get("progress")
        # Given True, the function shows its own bars at once, and a clock would be a second line.
        with progress_bar(1, label or function.__name__, None if progress is None else False):
            return function(*args, **options)

    return call


class Clocked:
    """A subclass's constructor, public methods and cached properties are each `clocked`."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name, member in list(vars(cls).items()):
            if name == "__init__":
                setattr(cls, name, clocked(member, cls.__name__))
            elif name.startswith("_"):
                continue
            elif isfunction(member):
                setattr(cls, name, clocked(member))
            elif isinstance(member, classmethod):
                setattr(cls, name, classmethod(clocked(member.__func__)))
            elif isinstance(member, cached_property):
                member.func = clocked(member.func)
