"""A status column: which of its values mean a censoring, an event, or an event of some cause."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats
from arcsurv.columns import (
    Column,
    Factor,
    Level,
    as_factor,
    as_numbers,
    count_values,
    counts_days,
    is_logical,
    is_text,
    name_rows,
    spell,
)
from arcsurv.exceptions import ArcsurvError, first_few, warn

MAX_CAUSES = 100
_NAMES_OF_NO_EVENT = ("censored", "is_censored", "alive", "is_alive", "living", "survived")
_SAS_ZERO = 1e-70  # pandas.read_sas gives 5.4e-79 for a zero in a transport file


@dataclass(frozen=True)
class Coding:
    """How a status is coded. What is None is not settled yet, and is taken from the column."""

    event_code: int | None = None  # 2 under the 1/2 coding, else 1
    censored: Level | None = None  # given only where every other value is a cause
    causes: tuple[Level, ...] | None = None

    def notes(self, name: str) -> tuple[str, ...]:
        """What a summary should say of this coding."""
        if self.causes is not None:
            causes = first_few(map(repr, self.causes), 10)
            causes = f"The causes are {causes}." if causes else "No row has an event."
            return (f"{name} is {self.censored!r} for a censoring. {causes}",)
        if self.event_code == 2:
            return (f"{name} is coded 1/2: 2 is an event and 1 is censored.",)
        return ()


def read_status(
    column: Column, name: str, index: pd.Index | None, coding: Coding
) -> tuple[Floats, Coding]:
    """Each row's outcome (0 censored, k the k-th cause, NaN missing), and the settled coding."""
    check_zeros(column, name, index)
    if coding == Coding():
        coding = Coding(censored=censoring_level(column))
    if coding.censored is not None:
        return _read_causes(column, name, index, coding)
    if is_text(column):
        raise _unreadable(column, name)
    status, code = as_numbers(column, name, index), coding.event_code
    event = 1 if is_logical(column) else code or (2 if (status == 2).any() else 1)
    if (wrong := (status != event) & (status != event - 1) & ~np.isnan(status)).any():
        if code is None:
            raise _unreadable(column, name)
        raise ArcsurvError(
            f"{name} was settled as {code - 1} for censored and {code} for an event, but is "
            f"{first_few(f'{value:g}' for value in np.unique(status[wrong]))} in "
            f"{name_rows(wrong, index)}. Use that coding, or begin again with a formula that "
            f"names the event, such as `{name} == 2`."
        )
    return status - (event - 1), Coding(event)


def censoring_level(column: Column, put_first: bool = False) -> Level | None:
    """A factor's first level, where it is known to be the censoring and the others are causes.

    A level that comes first by the alphabet alone shows nothing. 0/1 and 1/2 have no causes.
    """
    if not isinstance(column, Factor) or not column.declared or not column.levels:
        return None
    first = column.levels[0]
    if column.levels in ([0, 1], [1, 2]) or (
        not put_first and column.present() in ([0, 1], [0], [1])
    ):
        return None
    is_named = spell(first).casefold() in ("0", "censor", "censored")
    return first if put_first or is_named else None


def check_status_name(name: str) -> None:
    """Refuse CDISC's censoring flag, whose 0 is the event, and question others like it."""
    if name.casefold() == "cnsr":
        raise ArcsurvError(
            f"In CDISC's tables {name} is 0 for an event and above 0 for a censoring, which is the "
            f"reverse of a status. Write `{name} == 0`."
        )
    if name.casefold() in _NAMES_OF_NO_EVENT:
        warn(
            f"The status is called {name}, but its true or higher value is taken as the event. If "
            f"that is the reverse of what it means, name the event's value, as in `{name} == 0`."
        )


def check_zeros(column: Column, name: str, index: pd.Index | None) -> None:
    """Refuse zeros that were spoilt when a SAS file was read: no comparison with 0 finds them."""
    if isinstance(column, Factor) or column.dtype != np.float64:
        return
    if (spoilt := (column != 0) & (np.abs(column) < _SAS_ZERO)).any():
        raise ArcsurvError(
            f"{name} is nearly but not exactly 0 in {name_rows(spoilt, index)}, as pandas.read_sas "
            f"reads a zero. The rows of each value are {count_values(column)}. Round the column."
        )


def _read_causes(
    column: Column, name: str, index: pd.Index | None, coding: Coding
) -> tuple[Floats, Coding]:
    factor = as_factor(column)
    if coding.causes is None:
        coding = _find_causes(factor, name, coding)
        if counts_days(column) or len(coding.causes or ()) > MAX_CAUSES:
            raise ArcsurvError(
                f"{name} does not look like a status: the rows of each value are "
                f"{count_values(column)}. Give a column of at most {MAX_CAUSES} causes."
            )
    known = [coding.censored, *(coding.causes or ())]
    codes = {spell(value): code for code, value in enumerate(known)}
    outcome = factor.spread([codes.get(spell(level), -1.0) for level in factor.levels])
    if (unseen := outcome < 0).any():
        raise ArcsurvError(
            f"{name} has {first_few(map(repr, factor[unseen].present()))} in "
            f"{name_rows(unseen, index)}, but the model knows only {coding.censored!r} for a "
            f"censoring and the causes {first_few(map(repr, known[1:]), 20)}. Correct those rows, "
            "or leave them out."
        )
    return outcome, coding


def _find_causes(factor: Factor, name: str, coding: Coding) -> Coding:
    censored = spell(coding.censored)
    if factor.present() and censored not in map(spell, factor.levels):
        raise ArcsurvError(
            f"No row of {name} has the censoring value {coding.censored!r}: the rows of each value "
            f"are {count_values(factor)}. Give one of these as censored=. If no row is censored, "
            f"make {name} a factor whose first level is {coding.censored!r}."
        )
    causes = tuple(plain(level) for level in factor.present() if spell(level) != censored)
    return replace(coding, event_code=1, censored=plain(coding.censored), causes=causes)


def plain(value: Level | None) -> Level:
    """A status's value as the user would type it: a missing value makes a column's 1 a 1.0."""
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, bool | int | float | str):
        raise ArcsurvError(f"A status's value must be one number or one word, not {value!r}.")
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _unreadable(column: Column, name: str) -> ArcsurvError:
    problem = f"{name} must be 0/1, boolean or 1/2, but"
    if name.startswith("C("):
        problem = f"The first level of {name} is not plainly a censoring:"
        remedy = "Put the censoring level first, as in `factor(status, levels = c(...))`."
    else:
        example = "'...'" if is_text(column) else "2"
        remedy = f"Say which value is the event, as in `{name} == {example}`."
    if len(as_factor(column).present()) > 2:
        remedy += (
            " If the values are competing risks, name the censoring value, as in "
            "`Surv(time, status, censored=...)`, and use AalenJohansen, CauseSpecificModel or "
            "FineGrayModel."
        )
    return ArcsurvError(f"{problem} the rows of each value are {count_values(column)}. {remedy}")
