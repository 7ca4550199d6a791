"""How the inner loops are compiled."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from numba import njit
from numba.core import event

from arcsurv.compiled.cache import MachineCodeCache

# Reordered sums let loops use vector instructions; NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_njit = partial(njit, error_model="numpy", no_cfunc_wrapper=True)


def compiled(function: Callable[..., Any]) -> Any:
    """Compile `function` on first use, releasing the GIL, and cache it where that is possible."""
    dispatcher: Any = _njit(nogil=True, fastmath=_FAST_MATH)(function)
    dispatcher._cache = MachineCodeCache(function)  # as `cache=True` sets numba's own
    return dispatcher


# For what only compiled loops call, and Python never may. Its sums stay in the order written.
inlined = _njit(fastmath={"contract"}, forceinline=True, no_cpython_wrapper=True)


def _is_ours(compilation: event.Event) -> bool:
    return (compilation.data["dispatcher"].py_func.__module__ or "").startswith("arcsurv.")


class _CompilationNotice(event.Listener):
    """Explains the pause before the first fit."""

    shown = False

    def on_start(self, started: event.Event) -> None:
        if not self.shown and _is_ours(started):
            self.shown = True
            print("arcsurv: compiling inner loops, which are cached if possible.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        """Required by numba's listener interface."""


class _LostInterrupts(event.Listener):
    """Raises again a Ctrl-C that came in one of LLVM's callbacks, where Python drops exceptions."""

    def __init__(self) -> None:
        self._hooks: list[Callable[[Any], object]] = []  # compilations nest
        self._lost = False

    def on_start(self, started: event.Event) -> None:
        if _is_ours(started):
            self._hooks.append(sys.unraisablehook)
            sys.unraisablehook = self._note

    def _note(self, dropped: Any) -> None:
        if dropped.exc_type is KeyboardInterrupt:
            self._lost = True
        else:
            self._hooks[0](dropped)

    def on_end(self, ended: event.Event) -> None:
        if _is_ours(ended):
            sys.unraisablehook, lost, self._lost = self._hooks.pop(), self._lost, False
            if lost:
                raise KeyboardInterrupt


event.register("numba:compile", _CompilationNotice())
event.register("numba:compile", _LostInterrupts())
