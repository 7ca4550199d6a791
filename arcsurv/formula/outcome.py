"""A formula's left side: which columns hold the outcome, and how its status is coded."""

from copy import copy
from typing import Any

import numpy as np

from arcsurv.columns import (
    Column,
    Factor,
    Level,
    as_factor,
    count_values,
    counts_days,
    is_duration,
    is_missing,
    is_text,
    read_column,
)
from arcsurv.exceptions import ArcsurvError, warn
from arcsurv.formula.evaluation import Evaluator
from arcsurv.formula.missing import MissingValues, not_finite
from arcsurv.formula.syntax import (
    Call,
    Literal,
    Node,
    columns_in,
    is_call,
    label,
    parse_expression,
    walk,
)
from arcsurv.formula.table import Table
from arcsurv.status import (
    MAX_CAUSES,
    Coding,
    censoring_level,
    check_status_name,
    check_zeros,
    plain,
)
from arcsurv.surv import Surv, arrange, in_days

_CONVERSIONS = ("C", "I", "as.logical", "as.numeric", "as.integer")
_UNSETTLED: dict[str, Any] = {
    "event_code": None,
    "censored": None,
    "causes": None,
    "seen": [],
    "words": [],
}


class Outcome:
    """Reads the outcome from any table, under a coding that is settled once.

    Attributes
    ----------
    time_columns, columns : list of str
        The data's own columns that the times are made of; and those followed by the status's.
    event_code : int or None
        2 under the 1/2 coding, else 1. None until a status has been seen: it then acts as 0/1.
    censored, causes
        With competing risks, the status of a censored row, and the causes seen so far.
    words : list of str
        The texts that the status column was seen to hold.

    Examples
    --------
    >>> outcome = Outcome.from_text("Surv(days, dead)")
    >>> outcome = outcome.settled_by({"days": [4, 6], "dead": [1, 2]})
    >>> outcome.read({"days": [3], "dead": [1]}), outcome.status_value(event=True)
    (Surv([3+]), 2)
    """

    def __init__(self, call: Node | None, saved: dict[str, Any] | None = None) -> None:
        if not isinstance(call, Call) or call.name != "Surv":
            raise ArcsurvError(
                "The left side of the formula must be Surv(time, status) or Surv(start, stop, "
                f"status){'' if call is None else f', not {label(call)}'}."
            )
        named, memory = dict(call.named), None if saved is None else saved["memory"]
        saved = _UNSETTLED | (saved or {})
        self.text = call.text
        self.type: str = _constant(named.pop("type", Literal("right", "")), "type")
        written = _constant(named.pop("censored"), "censored") if "censored" in named else None
        self.parts: list[Node] = arrange(call.args, named, self.type, written)
        self._evaluator = Evaluator(self.parts, memory)
        self._times = self.parts if self.type == "interval2" else self.parts[:-1]
        self.time_columns = columns_in(*self._times)
        self.columns = columns_in(*self.parts)
        self.event_code: int | None = saved["event_code"]
        self.censored: Level | None = saved["censored"] if written is None else plain(written)
        self.causes = None if saved["causes"] is None else tuple(map(plain, saved["causes"]))
        self.words = list(map(str, saved["words"]))
        # Values that the status column was seen to hold for a censoring and an event.
        self._seen: list[Level] = list(saved["seen"])
        self.value_counts = ""  # of the status column, for messages
        self.notes: list[str] = []
        if self.event_code not in (None, 1, 2):
            raise ArcsurvError("The saved model's coding of the status is damaged.")

    @classmethod
    def from_text(cls, text: str) -> "Outcome":
        """The outcome written as `text`, such as "Surv(time, status == 2)"."""
        return cls(parse_expression(text))

    def to_dict(self) -> dict[str, Any]:
        """The coding, as JSON can hold it."""
        coding = {"event_code": self.event_code, "censored": self.censored, "causes": self.causes}
        memory = self._evaluator.to_dict()
        return coding | {"seen": self._seen, "words": self.words, "memory": memory}

    @property
    def kind(self) -> str:
        """As `Surv.kind`."""
        if self.type in ("left", "interval2"):
            return "interval"
        return "single" if self.censored is None else "causes"

    def read(self, data: Any, missing: MissingValues | None = None) -> Surv:
        """The outcome of every row of a table, missing ones included."""
        table = data if isinstance(data, Table) else Table(data)
        coding = Coding(self.event_code or 1, self.censored, self.causes)
        return self._read(table, missing, coding)

    def read_times(self, table: Table, missing: MissingValues) -> Surv:
        """The times of a table that need not have a status, with every row censored."""
        table.require(self.time_columns)
        values = [self._vector(part, table, missing) for part in self._times]
        names = [*map(label, self._times), "status"]
        censored = np.zeros(len(table), np.bool_)
        return Surv.from_columns([*values, censored], names, table.index, Coding(), "right")

    def settled_by(self, data: Any) -> "Outcome":
        """This outcome, with its coding taken from `data` if it has none yet.

        The data may hold only some of a study's outcomes, so causes that are new are added.
        """
        if self.event_code is not None and self.censored is None:
            return self
        outcome, table = copy(self), Table(data)
        if all(name in table.places for name in self.columns):
            outcome.settle(table, partial=True)
        return outcome

    def settle(
        self, table: Table, missing: MissingValues | None = None, partial: bool = False
    ) -> Surv:
        """Read a table, and keep its coding of the status."""
        table.require(self.columns)
        if self.type == "interval2":
            y = self._read(table, missing, Coding())
        else:
            self._check_status(table, partial)
            y = self._read(table, missing, self._first_coding(table, partial))
        if y.missing.all():
            return y
        self.event_code, self.censored, self.causes = y.event_code, y.censored, y.causes
        self.notes = list(y.notes)
        for part in self._times:
            in_time = [name for name in columns_in(part) if counts_days(table[name])]
            if in_time and in_days(label(part)) not in self.notes:
                durations = [name for name in in_time if is_duration(table[name])]
                self.notes += map(in_days, durations or ["A difference of dates"])
        if (status := self._status_in(table)) is not None:
            known = ~y.missing & ~is_missing(status)
            groups = (known & ~y.event, known & y.event)
            self._seen = [_typical(status[rows]) for rows in groups if rows.any()]
            self.words = list(dict.fromkeys([*self.words, *_words(status)]))
            name = columns_in(self.parts[-1])[0]
            if not y.event.any():
                self.value_counts = f"The rows of each value of {name} are {count_values(status)}."
            elif not partial and y.kind == "single" and _all_alike(y, status):
                warn(
                    f"{label(self.parts[-1])} makes every row an event, although the rows of each "
                    f"value of {name} are {count_values(status)}. Check which means a censoring."
                )
        return y

    def check_spelling(self, table: Table) -> None:
        """Refuse new data that spells the status otherwise than the fit's data did."""
        table.require(self.columns)
        if (status := self._status_in(table)) is not None:
            self._check_zeros(table)
            if not set(_words(status)) <= {*self.words, *self._seen}:
                self._check_texts(table)

    def _check_status(self, table: Table, partial: bool) -> None:
        node, status = self.parts[-1], self._status_in(table)
        bare = (
            node.args[0]
            if isinstance(node, Call) and node.name in _CONVERSIONS and node.args
            else node
        )
        if isinstance(bare, str) and self.censored is None and not _orders_levels(node):
            check_status_name(str(bare))
        self._check_zeros(table)
        if not partial:
            self._check_texts(table)
        elif status is not None:
            # A study's first few outcomes may all be alike, so one other value shows nothing.
            values = set(as_factor(status).present()) - {"event", "censored"}
            if len(values) > 1 and values.isdisjoint(self.written):
                self._check_texts(table)

    def _check_zeros(self, table: Table) -> None:
        for name in columns_in(self.parts[-1]):
            if name not in self.time_columns:
                check_zeros(table[name], name, table.index)

    def _check_texts(self, table: Table) -> None:
        if absent := next(self._evaluator.absent_texts(self.parts[-1:], table), None):
            raise ArcsurvError(f"{absent}. Write the value as the data spells it.")

    def _first_coding(self, table: Table, partial: bool) -> Coding:
        node, censored = self.parts[-1], self.censored
        if censored is None and not is_call(node, "C", "relevel"):
            return Coding()
        status = self._vector(node, table, MissingValues(table.index))
        if censored is None:
            censored = censoring_level(status, _orders_levels(node))
        if censored is None or not partial:
            return Coding(censored=censored)
        causes = [*(self.causes or ()), *map(plain, as_factor(status).present())]
        return Coding(1, censored, tuple(c for c in dict.fromkeys(causes) if c != censored))

    def _status_in(self, table: Table) -> Column | None:
        """The data's own status column, if there is just one."""
        names = [] if self.type == "interval2" else columns_in(self.parts[-1])
        return table[names[0]] if len(names) == 1 and not counts_days(table[names[0]]) else None

    def _read(self, table: Table, missing: MissingValues | None, coding: Coding) -> Surv:
        table.require(self.columns)
        missing = missing or MissingValues(table.index)
        open_ends = self.type == "interval2"  # one missing end leaves no row out
        found = MissingValues(table.index) if open_ends else missing
        values = [self._vector(part, table, found) for part in self.parts]
        names = list(map(label, self.parts))
        y = Surv.from_columns(values, names, table.index, coding, self.type)
        for name in self.columns if open_ends else []:
            missing.add(name, y.missing)
        return y

    def _vector(self, part: Node, table: Table, missing: MissingValues) -> Column:
        if isinstance(part, Literal):  # as in Surv(0, time, status)
            return read_column([part.value] * len(table), part.text)
        value = self._evaluator.vector(part, table, missing)
        if isinstance(part, Call) and (undefined := is_missing(value) & ~missing.rows).any():
            raise not_finite(part.text, undefined, table.index)
        return value

    @property
    def answers(self) -> list[str]:
        """The columns that give the outcome away, as a date or an age at entry does not."""
        *start, stop = self._times
        if self.type == "interval2":
            return self.columns
        differences = [node for node in walk(stop) if isinstance(node, Call) and node.name == "-"]
        at_entry = columns_in(*start, *(arg for node in differences for arg in node.args[1:]))
        at_exit = [name for name in columns_in(stop) if name not in at_entry]
        return [*at_exit, *columns_in(self.parts[-1])]

    @property
    def status_column(self) -> str:
        """The data's own column that holds the status."""
        if len(names := columns_in(self.parts[-1])) != 1 or names[0] in self.time_columns:
            raise ArcsurvError(
                f"To take labels, the status must come from one column of its own, but in "
                f"{self.text} it does not. Compute it as a column of the data."
            )
        return names[0]

    @property
    def written(self) -> list[Any]:
        """The values that the formula spells out for the status."""
        values = [node.value for node in walk(self.parts[-1]) if isinstance(node, Literal)]
        return values if self.censored is None else [self.censored, *values]

    def is_event(self, value: Level) -> bool | None:
        """Whether this value in the status column means an event; None if it means nothing."""
        table, node = Table({self.status_column: [value]}), self.parts[-1]
        try:
            status = as_factor(self._evaluator.evaluate(node, table)).present()[0]
        except (ArcsurvError, IndexError):
            return None
        if self.censored is not None:
            return bool(status != self.censored)
        code = 1 if isinstance(status, bool) else self.event_code or 1
        return {code: True, code - 1: False}.get(status)

    def status_value(self, event: bool) -> Any:
        """What to put in the status column to mean an event, or a censoring."""
        status, code = self.parts[-1], self.event_code or 1
        if isinstance(status, str) and self.censored is None:
            is_boolean = any(isinstance(value, bool) for value in self._seen)
            return bool(event) if is_boolean else code - 1 + bool(event)
        known = [*self._seen, *self.written]
        if any(isinstance(value, str) for value in known):
            others: list[Any] = ["event" if event else "censored"]
        else:
            others = [0, 1, *(value + 1 for value in self.written if value is not None)]
        for value in [*known, *others]:
            if self.is_event(value) == bool(event):
                return value
        raise ArcsurvError(
            f"Cannot tell which value of {self.status_column} makes {label(status)} "
            f"{'an event' if event else 'a censoring'}. Write it with ==."
        )

    @property
    def is_zero_one(self) -> bool:
        """Whether a 0 in the status column means censored and a 1 an event."""
        return (self.status_value(False), self.status_value(True)) == (0, 1)


def _constant(node: Node, name: str) -> Any:
    if isinstance(node, Literal):
        return node.value
    if columns_in(node):
        raise ArcsurvError(
            f"In Surv(), {name} must be a number or a word in quotes, not {label(node)}."
        )
    return Evaluator([node], {}).evaluate(node, Table({}))


def _orders_levels(node: Node) -> bool:
    """Whether the formula itself says which level of a factor comes first."""
    if not isinstance(node, Call) or node.name not in ("C", "relevel"):
        return False
    return len(node.args) > 1 or any(key != "labels" for key, _ in node.named)


def _words(status: Column) -> list[str]:
    words = as_factor(status).present() if is_text(status) else []
    return list(map(str, words[:MAX_CAUSES]))


def _all_alike(y: Surv, status: Column) -> bool:
    """Whether rows with different values of the status all became events."""
    rows = ~y.missing
    return bool(y.event[rows].all()) and len(as_factor(status[rows]).present()) > 1


def _typical(values: Any) -> Any:
    if isinstance(values, Factor):
        return values.levels[values.counts().argmax()]
    least = values.min().item()
    return int(least) if isinstance(least, float) and least.is_integer() else least
