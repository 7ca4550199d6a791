"""The errors and warnings that arcsurv raises."""

import inspect
import warnings
from collections.abc import Iterable
from itertools import islice


class ArcsurvError(ValueError):
    """Input that arcsurv refuses. The message names the cause and the remedy."""


class ArcsurvWarning(UserWarning):
    """The base of every warning from arcsurv."""


class ConvergenceWarning(ArcsurvWarning):
    """A fit stopped short of its optimum, or has no finite one."""


def warn(message: str, category: type[ArcsurvWarning] = ArcsurvWarning) -> None:
    """Warn at the user's own line, however deep in the package the cause lies."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("arcsurv."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def first_few(items: Iterable[object], most: int = 5) -> str:
    """List the first few rows, columns or values for a message.

    >>> first_few(range(9))
    '0, 1, 2, 3, 4, ...'
    """
    shown = [str(item) for item in islice(items, most + 1)]
    return ", ".join([*shown[:most], "..."] if len(shown) > most else shown)
