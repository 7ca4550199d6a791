"""A status as a reviewer gives it: the one reading that `teach` and sheets share."""

from typing import Any

from arcsurv.active.cohort.cohort import Cohort
from arcsurv.active.study.events import VERDICTS
from arcsurv.columns import Level
from arcsurv.formula.answers import StatusReader, Unreadable, tidy

# Words that may mean a censoring or a doubt, and are never taken for a new cause.
_NO_CAUSES = {"event", "yes", "y", "true", "no", "n", "false", "none", "alive", "living", "lost"}
_NO_CAUSES |= {"unknown", "unsure", "unclear", "missing", "na", "n/a", "deferred"}


class Statuses:
    """Reads one table's statuses: the outcome's own values, verdicts and new causes."""

    def __init__(self, cohort: Cohort) -> None:
        outcome = cohort.outcome
        self._reader = StatusReader(outcome, cohort.status_values)
        self._verdicts = set(VERDICTS) - set(map(tidy, [*outcome.words, *outcome.written]))
        self._has_named_causes = isinstance(outcome.censored, str)
        self._new_causes: dict[str, str] = {}

    def verdict(self, cell: Any) -> str:
        """The verdict that a cell spells, if any, unless the data's own status has that word."""
        word = tidy(cell).removesuffix(".")
        return word if word in self._verdicts else ""

    def read(self, cell: Any, typed: bool = False) -> Level | None:
        """The status column's value for a cell that is no verdict; None for a blank one."""
        try:
            return self._reader.read(cell, typed)
        except Unreadable as error:
            word = tidy(cell)
            is_name = isinstance(cell, str) and word[:1].isalpha() and word not in _NO_CAUSES
            if self._has_named_causes and is_name:
                return self._new_causes.setdefault(word, cell.strip())
            raise Unreadable(f"{error}; or {' or '.join(VERDICTS)}") from None
