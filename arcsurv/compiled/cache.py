"""Where machine code is kept between runs.

numba's own cache lies inside the package, where it outlives an uninstall, and notices a change
only in a function's own file. This one lies in the user's cache folder, under a digest of all
compiled source.
"""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Self

from numba.core import caching
from numba.core.runtime import rtsys
from platformdirs import user_cache_path

_PACKAGE = Path(__file__).parents[1]


@cache
def cache_folder() -> Path:
    """The folder for this version of the compiled source."""
    sources = (file.read_bytes() for file in sorted(_PACKAGE.rglob("*.py")))
    compiled = (text for text in sources if b"numba" in text or b"@compiled" in text)
    digest = hashlib.sha256(b"".join(compiled))
    root = os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("arcsurv")
    return Path(root) / digest.hexdigest()[:16]


class _Locator(caching._CacheLocator):
    def __init__(self, function: Callable[..., Any], file: str) -> None:
        self._function, self._py_file = function, file

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> Self:
        return cls(function, file)

    def get_cache_path(self) -> str:
        return str(cache_folder())

    def get_source_stamp(self) -> str:
        return cache_folder().name

    def get_disambiguator(self) -> str:
        return self._function.__module__


class _Storage(caching.CompileResultCacheImpl):
    _locator_classes: Any = (_Locator,)


class MachineCodeCache(caching.FunctionCache):
    """One function's cache. Whatever goes wrong with it costs a compilation, and never a fit."""

    _impl_class = _Storage

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            # numba's own method first readies the whole compiler, a fifth of a second's work.
            # Machine code needs only the runtime.
            rtsys.initialize(target_context)
            return self._load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)
