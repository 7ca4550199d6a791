"""How the inner loops are compiled."""

import sys
from collections.abc import Callable
from typing import Any

from numba import njit
from numba.core import event

from arcsurv.compiled.cache import MachineCodeCache

# Reordered sums let loops use vector instructions; NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


def compiled(function: Callable[..., Any]) -> Any:
    """Compile `function` on first use, releasing the GIL, and cache it where that is possible."""
    dispatcher: Any = njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    dispatcher._cache = MachineCodeCache(function)  # as `cache=True` sets numba's own
    return dispatcher


# For a few lines that only compiled loops call. Their sums stay in the order written.
inlined = njit(fastmath={"contract"}, error_model="numpy", forceinline=True)


class _CompilationNotice(event.Listener):
    """Explains the pause before the first fit."""

    shown = False

    def on_start(self, started: event.Event) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if not self.shown and module.startswith("arcsurv."):
            self.shown = True
            print("arcsurv: compiling inner loops, which are cached if possible.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        """Required by numba's listener interface."""


event.register("numba:compile", _CompilationNotice())
