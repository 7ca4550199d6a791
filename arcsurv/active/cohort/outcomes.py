"""Outcomes as a study holds them, and their passage from a table and to a `Surv`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.columns import Level, spell
from arcsurv.exceptions import ArcsurvError
from arcsurv.formula import Outcome
from arcsurv.surv import Surv, merge_close


@dataclass(frozen=True, eq=False)
class Answers:
    """The outcomes of some rows.

    `values` has the columns start (NaN without delayed entry), stop (NaN for no outcome) and event
    (0 or 1). Near-equal times are not yet merged, or a hidden time could move one that is in view.
    `cause` names each competing event's cause, and is None elsewhere. `fields` holds the same
    outcomes as the data spells them, by column.
    """

    values: Floats
    cause: np.ndarray
    fields: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def unknown(cls, size: int, columns: list[str]) -> "Answers":
        """Rows without an outcome."""
        missing = np.full((size, 3), np.nan)
        return cls(missing, np.full(size, None), dict.fromkeys(columns, missing[:, 0]))

    def __getitem__(self, rows: Ints | Bools) -> "Answers":
        fields = {name: column[rows] for name, column in self.fields.items()}
        return Answers(self.values[rows], self.cause[rows], fields)

    @property
    def known(self) -> Bools:
        """Which rows have a whole outcome."""
        return ~np.isnan(self.values[:, 1])

    def are_events(self, cause: Level | None) -> Bools:
        """Which rows have an event; among competing causes, of this one."""
        if cause is None:
            return self.values[:, 2] == 1
        return np.array(
            [own is not None and spell(own) == spell(cause) for own in self.cause], bool
        )

    def as_surv(self, outcome: Outcome) -> Surv:
        """The outcomes for a fit. Near-equal times are merged among these rows alone."""
        start, stop, event = np.ascontiguousarray(self.values.T)
        times = merge_close([stop] if np.isnan(start).all() else [start, stop])
        y = Surv.from_clean(times[-1], event == 1, *times[:-1])
        if outcome.kind == "causes":
            y.causes = outcome.causes or ()
            y.cause = pd.Index(y.causes, dtype=object).get_indexer(self.cause).astype(np.int64) + 1
            y.censored = outcome.censored
        return y


def read_answers(outcome: Outcome, table: pd.DataFrame) -> Answers:
    """The outcomes of a table's rows, each read apart from the others."""
    y = outcome.read(table).unmerged()
    start = np.full(len(y), np.nan) if y.start is None else y.start
    causes = np.array([None, *(y.causes or ())], object)
    cause = causes[np.zeros(len(y), np.int64) if y.cause is None else y.cause]
    fields = {name: table[name].array.copy() for name in outcome.columns}
    return Answers(np.column_stack([start, y.stop, y.event]), cause, fields)


def array_outcome(y: Surv | None, has_causes: bool) -> Outcome:
    """How a study of arrays reads its labels: by the columns time and status, in y's coding."""
    names = "time" if y is None or y.start is None else "start, stop"
    censored = y.censored if y is not None else 0 if has_causes else None
    if y is not None and has_causes:
        y.require(["causes"], "cause=")
    elif censored is not None and not has_causes:
        raise ArcsurvError(
            "y has competing causes. Say with cause= which the sampling is to serve."
        )
    competing = "" if censored is None else f", censored={censored!r}"
    outcome = Outcome.from_text(f"Surv({names}, status{competing})")
    if y is not None and not (y.missing.all() and y.event_code == 1):
        outcome.event_code, outcome.causes = y.event_code, y.causes
    return outcome


def outcome_table(y: Surv, names: list[str], event_code: int) -> pd.DataFrame:
    """A Surv as columns, with missing values where it has no outcome."""
    y = y.unmerged()
    status = pd.Series(y.event + event_code - 1.0)
    if y.cause is not None:
        status = pd.Series([y.censored, *(y.causes or ())]).take(y.cause).reset_index(drop=True)
    return pd.DataFrame(dict(zip(names[::-1], [status.mask(y.missing), y.stop, y.start])))[names]
