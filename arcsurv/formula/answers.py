"""From a status as a person gives it, in a sheet or to `teach`, to the data's own value for it."""

import re
import unicodedata
from collections.abc import Iterable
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
    censoring. Only where the column cannot hold a yes or a no does yes mean an event. A number
    must be one that the formula has, or among `held`, the values of the data's status column.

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

    def __init__(self, outcome: Outcome, held: Iterable[Any] = ()) -> None:
        self.column, self._has_causes = outcome.status_column, outcome.kind == "causes"
        censored = outcome.status_value(False)
        self._is_text = isinstance(censored, str)
        self._is_zero_one = not self._has_causes and outcome.is_zero_one
        self._codes = set() if self._is_text or self._has_causes else _codes(outcome, held)
        # The first labels may yet show a 1/2 coding.
        self._possible_codes = (
            {2} if outcome.event_code is None and outcome.is_event(2) is None else set()
        )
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

        A 0 or a 1 that was `typed` in a sheet counts only where the reviewer cannot mistake its
        meaning: under the 0/1 coding, or as a cause.
        """
        if (pd.api.types.is_scalar(answer) and pd.isna(answer)) or not (text := tidy(answer)):
            return None
        for word in (text, text.removesuffix(".")):
            if word in self._new_words:  # the column has no word for this yet, and takes this one
                return str(answer).strip().removesuffix(".")
            if word in self._words:
                return self._words[word]
        is_value = _is_number(answer) and not typed and not self._is_text
        if is_value and (self._has_causes or answer in self._codes | self._possible_codes):
            return plain(answer)
        digits = re.fullmatch(r"(-?\d{1,9})([.,]0*)?", text, re.ASCII)
        number = int(digits[1]) if digits else None
        if number is not None and not self._is_text:
            is_cause = self._has_causes and 0 <= number < 1000
            if is_cause or (number in self._codes and (self._is_zero_one or number not in (0, 1))):
                return number
        *others, last = self.choices
        remedy = f"type {first_few(others, 20) or 'the cause'} or {last}"
        if number in (0, 1) or text in (*_YES, *_NO, "event"):
            raise Unreadable(f"is ambiguous under this study's coding: {remedy}")
        raise Unreadable(f"is not understood: {remedy}")


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool | np.bool_)


def _codes(outcome: Outcome, held: Iterable[Any]) -> set[Any]:
    """The numbers that the status may be. Where the data shows no censoring, 0 or 1 may be it."""
    codes = list(filter(_is_number, held))
    if not any(outcome.is_event(code) is False for code in codes):
        codes += [0, 1]
    codes += [*filter(_is_number, outcome.written), *map(outcome.status_value, (False, True))]
    return {code for code in codes if outcome.is_event(code) is not None}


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
