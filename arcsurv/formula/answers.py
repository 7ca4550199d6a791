"""From a status as a person gives it, in a sheet or to `teach`, to the data's own value for it."""

import re
import unicodedata
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.columns import Level, spell
from arcsurv.exceptions import first_few
from arcsurv.formula.outcome import Outcome
from arcsurv.status import plain

_YES, _NO = ("yes", "y", "true", "t"), ("no", "n", "false", "f")
_DEAD, _ALIVE = ("dead", "deceased", "died"), ("alive", "living")


class Unreadable(Exception):
    """An answer that has no meaning, or two. The message says what to type."""


def tidy(cell: object) -> str:
    """The cell's text without case, odd spaces or invisible marks."""
    text = unicodedata.normalize("NFKC", "" if cell is None else str(cell)).casefold()
    if not text.isascii():
        text = "".join(letter for letter in text if unicodedata.category(letter) != "Cf")
    return text.replace("\N{MINUS SIGN}", "-").strip().removeprefix("'")


class StatusReader:
    """Reads answers under an outcome's coding, and refuses what it would have to guess.

    "event" and "censored" name the outcome. Every other answer is a value of the status column,
    which the formula then reads as it reads the data: under ``Surv(time, !alive)``, yes is a
    censoring. Only where the column cannot hold a yes or a no does yes mean an event.

    Attributes
    ----------
    choices : list of str
        The answers to offer in a sheet.

    Examples
    --------
    >>> reader = StatusReader(Outcome.from_text("Surv(time, !alive)"))
    >>> reader.read("TRUE"), reader.read("event")
    (1, 0)
    """

    def __init__(self, outcome: Outcome) -> None:
        self.column, self._has_causes = outcome.status_column, outcome.kind == "causes"
        censored = outcome.status_value(False)
        self._is_text = isinstance(censored, str)
        self._takes_digits = self._has_causes or outcome.is_zero_one
        known = [*outcome.words, *outcome.written, *(outcome.causes or ())]
        own = {tidy(value): value for value in known if isinstance(value, str) and self._is_text}
        own = {word: value for word, value in own.items() if outcome.is_event(value) is not None}
        self._words: dict[str, Level] = {"censored": censored}
        if self._has_causes:
            causes = [spell(value) for value in known if outcome.is_event(value)]
            self.choices = [*dict.fromkeys(causes), "censored"]
        else:
            self.choices = ["event", "censored"]
            self._words["event"] = outcome.status_value(True)
            self._words |= _synonyms(outcome, own)
        self._new_words = {w for w, value in self._words.items() if w == value} - {
            *self.choices,
            *own,
        }
        self._words |= own

    def read(self, answer: Any, typed: bool = False) -> Level | None:
        """The status column's value for an answer, or None for a blank one.

        A number that was `typed` in a sheet counts only where the reviewer cannot mistake its
        meaning: under the 0/1 coding, or as a cause.
        """
        if (pd.api.types.is_scalar(answer) and pd.isna(answer)) or not (text := tidy(answer)):
            return None
        for word in (text, text.removesuffix(".")):
            if word in self._new_words:  # the column has no word for this yet, and takes this one
                return str(answer).strip().removesuffix(".")
            if word in self._words:
                return self._words[word]
        is_number = isinstance(answer, Real) and not isinstance(answer, bool | np.bool_)
        if is_number and not typed and not self._is_text:
            return plain(answer)
        digits = re.fullmatch(r"(\d{1,3})([.,]0*)?", text, re.ASCII)
        takes_digits = self._takes_digits and not self._is_text
        if digits and takes_digits and (self._has_causes or int(digits[1]) <= 1):
            return (
                int(digits[1])
                if self._has_causes
                else self._words[self.choices[1 - int(digits[1])]]
            )
        *others, last = self.choices
        remedy = f"type {first_few(others, 20) or 'the cause'} or {last}"
        if (digits and not takes_digits) or text in (*_YES, *_NO, "event"):
            raise Unreadable(f"is ambiguous under this study's coding: {remedy}")
        raise Unreadable(f"is not understood: {remedy}")


def _synonyms(outcome: Outcome, own: dict[str, str]) -> dict[str, Level]:
    """The column's value for each word for yes or no, and for the opposite of a known word."""
    censored, event = outcome.status_value(False), outcome.status_value(True)
    if {censored, event} == {0, 1}:
        no, yes = sorted([censored, event])
        return dict.fromkeys(_YES, yes) | dict.fromkeys(_NO, no)
    # A lone T or F is too easily a slip, unless the column itself is spelled that way.
    words: dict[str, Level] = dict.fromkeys(_YES[:-1], event) | dict.fromkeys(_NO[:-1], censored)
    for side, opposite in ((_YES, _NO), (_NO, _YES), (_DEAD, _ALIVE), (_ALIVE, _DEAD)):
        for value in [own[word] for word in side if word in own]:
            if side in (_YES, _NO):
                words |= dict.fromkeys(side, value)
            if own.keys().isdisjoint(opposite):
                other = censored if outcome.is_event(value) else event
                is_made_up = other in ("censored", "event") and other not in own
                words |= {word: word if is_made_up else other for word in opposite}
    return words
