"""A formula's left side: which columns hold the outcome, and how its status is coded."""

from copy import copy
from typing import Any

from arcsurv.columns import Factor, as_numbers, counts_days, gaps_of, is_duration, read_column
from arcsurv.exceptions import ArcsurvError
from arcsurv.formula.evaluation import Evaluator
from arcsurv.formula.syntax import Call, Literal, Node, columns_in, label, parse_expression, walk
from arcsurv.formula.table import Gaps, Table, not_finite
from arcsurv.surv import Surv, arrange, in_days


class Outcome:
    """Reads the outcome from any table, under a coding that is settled once.

    Attributes
    ----------
    time_columns, columns : list of str
        The data's own columns that the times are made of; and those followed by the status's.
    event_code : int or None
        2 under the 1/2 coding, else 1. None until a status has been seen: it then acts as 0/1.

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
        named = dict(call.named)
        if getattr(named.get("type"), "value", None) in ("right", "counting"):
            del named["type"]
        self.text = call.text
        self._parts: list[Node] = arrange(call.args, named)
        self._evaluator = Evaluator(self._parts, None if saved is None else saved["memory"])
        self.time_columns = columns_in(*self._parts[:-1])
        self.columns = columns_in(*self._parts)
        self.event_code: int | None = None if saved is None else saved["event_code"]
        # Values that the status column was seen to hold for a censoring and an event.
        self._seen: list[Any] = [] if saved is None else list(saved["seen"])
        self.notes: list[str] = []
        if self.event_code not in (None, 1, 2):
            raise ArcsurvError("The saved model's coding of the status is damaged.")

    @classmethod
    def from_text(cls, text: str) -> "Outcome":
        """The outcome written as `text`, such as "Surv(time, status == 2)"."""
        return cls(parse_expression(text))

    def to_dict(self) -> dict[str, Any]:
        """The coding, as JSON can hold it."""
        memory = self._evaluator.to_dict()
        return {"event_code": self.event_code, "seen": self._seen, "memory": memory}

    def read(self, data: Any, gaps: Gaps | None = None) -> Surv:
        """The outcome of every row of a table, gaps included."""
        table = data if isinstance(data, Table) else Table(data)
        return self._read(table, self.event_code or 1, gaps)

    def settled_by(self, data: Any) -> "Outcome":
        """This outcome, with its coding taken from `data` if it has none yet."""
        if self.event_code is not None:
            return self
        outcome, table = copy(self), Table(data)
        if all(name in table.places for name in self.columns):
            outcome.settle(table)
        return outcome

    def settle(self, table: Table, gaps: Gaps | None = None) -> Surv:
        """Read a table, and keep its coding of the status."""
        y = self._read(table, None, gaps)
        if not (known := ~y.missing).any():
            return y
        self.event_code, self.notes = y.event_code, list(y.notes)
        for part in self._parts[:-1]:
            in_time = [name for name in columns_in(part) if counts_days(table[name])]
            if in_time and in_days(label(part)) not in self.notes:
                durations = [name for name in in_time if is_duration(table[name])]
                self.notes += map(in_days, durations or ["A difference of dates"])
        if len(names := columns_in(self._parts[-1])) == 1 and not counts_days(table[names[0]]):
            status = table[names[0]]
            known &= ~gaps_of(status)
            groups = (known & ~y.event, known & y.event)
            self._seen = [_typical(status[rows]) for rows in groups if rows.any()]
        return y

    def _read(self, table: Table, code: int | None, gaps: Gaps | None) -> Surv:
        table.require(self.columns)
        gaps = gaps or Gaps(table.index)
        values = [self._vector(part, table, gaps) for part in self._parts]
        return Surv.from_columns(values, list(map(label, self._parts)), table.index, code)

    def _vector(self, part: Node, table: Table, gaps: Gaps) -> Any:
        if isinstance(part, Literal):  # as in Surv(0, time, status)
            return read_column([part.value] * len(table), part.text)
        value = self._evaluator.vector(part, table, gaps)
        if isinstance(part, Call) and (undefined := gaps_of(value) & ~gaps.rows).any():
            raise not_finite(part.text, undefined, table.index)
        return value

    @property
    def answers(self) -> list[str]:
        """The columns that give the outcome away, as an age at entry does not."""
        time = self.time_columns if len(self._parts) == 2 and len(self.time_columns) == 1 else []
        return [*time, *columns_in(self._parts[-1])]

    @property
    def status_column(self) -> str:
        """The data's own column that holds the status."""
        if len(names := columns_in(self._parts[-1])) != 1 or names[0] in self.time_columns:
            raise ArcsurvError(
                f"To take labels, the status must come from one column of its own, but in "
                f"{self.text} it does not. Compute it as a column of the data."
            )
        return names[0]

    def status_value(self, event: bool) -> Any:
        """What to put in the status column to mean an event, or a censoring."""
        status, code = self._parts[-1], self.event_code or 1
        if isinstance(status, str):
            is_boolean = any(isinstance(value, bool) for value in self._seen)
            return bool(event) if is_boolean else code - 1 + bool(event)
        written = [node.value for node in walk(status) if isinstance(node, Literal)]
        numbers = [value for value in written if isinstance(value, int | float)]
        if any(isinstance(value, str) for value in [*self._seen, *written]):
            others: list[Any] = ["event" if event else "censored"]
        else:
            others = [0, 1, *(value + 1 for value in numbers)]
        for value in [*self._seen, *written, *others]:
            answer = self._evaluator.evaluate(status, Table({self.status_column: [value]}))
            if as_numbers(answer, label(status))[0] == code - 1 + bool(event):
                return value
        raise ArcsurvError(
            f"Cannot tell which value of {self.status_column} makes {label(status)} "
            f"{'an event' if event else 'a censoring'}. Write it with ==."
        )

    @property
    def is_zero_one(self) -> bool:
        """Whether a 0 in the status column means censored and a 1 an event."""
        return (self.status_value(False), self.status_value(True)) == (0, 1)


def _typical(values: Any) -> Any:
    if isinstance(values, Factor):
        return values.levels[values.counts().argmax()]
    least = values.min().item()
    return int(least) if isinstance(least, float) and least.is_integer() else least
