"""From the status that an expert gives to the value that the data would hold for it."""

import re
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.active.sheets.cells import Unreadable, tidy
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.formula import Outcome

_PLAIN_WORDS = {"event": True, "censored": False}
_YES_OR_NO = dict.fromkeys(["yes", "y", "true"], True) | dict.fromkeys(["no", "n", "false"], False)


class Coding:
    """The data's own values for a censoring and an event, and the words that mean each."""

    def __init__(self, outcome: Outcome) -> None:
        self.column, self.is_zero_one = outcome.status_column, outcome.is_zero_one
        self.codes = {event: outcome.status_value(event) for event in (False, True)}
        own = {tidy(code): event for event, code in self.codes.items() if isinstance(code, str)}
        self.is_text = bool(own)
        self.words = _PLAIN_WORDS | _YES_OR_NO | own
        if any(_YES_OR_NO.get(word, event) != event for word, event in own.items()):
            self.words = _PLAIN_WORDS  # yes has two meanings under `alive == "no"`

    def read_cell(self, cell: Any) -> Any:
        """The value for a sheet's cell, where a digit counts only under the 0/1 coding."""
        text = tidy(cell)
        if self.is_zero_one and re.fullmatch(r"[01]([.,]0*)?", text):
            return self.codes[text[0] == "1"]
        if (event := self.words.get(text, self.words.get(text.removesuffix(".")))) is not None:
            return self.codes[event]
        if text in _YES_OR_NO or (not self.is_zero_one and re.fullmatch(r"\d([.,]0*)?", text)):
            raise Unreadable("is ambiguous under this study's coding: type event or censored")
        raise Unreadable("is not understood: type event or censored")

    def own_values(self, labels: pd.DataFrame) -> pd.Series:
        """The status of taught labels, which may be in words or in the data's own coding.

        Left alone, words under ``status == 2`` and numbers under ``status == "dead"`` would all
        be read as censored.
        """
        status = labels[self.column]
        if status.dtype.kind in "iuf" and not self.is_text:
            return status
        status = pd.Series([self._own_value(value) for value in status], status.index)
        is_text = np.array([isinstance(value, str) for value in status], bool)
        if len(foreign := status[status.notna() & (is_text != self.is_text)]):
            raise ArcsurvError(
                f"{self.column} is {first_few(map(repr, foreign.unique().tolist()))} for the ids "
                f"{first_few(foreign.index)}. Give {self.codes[True]!r} or 'event' for an event, "
                f"and {self.codes[False]!r} or 'censored' for a censoring."
            )
        return status

    def _own_value(self, value: Any) -> Any:
        if isinstance(value, bool | np.bool_) and set(self.codes.values()) == {0, 1}:
            return value  # True is a 1, whichever that means
        event = self.words.get(tidy(value))
        return value if event is None else self.codes[event]
