"""What the results of every competing-risks model share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd

from arcsurv.base import ModelT, Results, by_row
from arcsurv.checks import check_choice
from arcsurv.columns import Level, spell
from arcsurv.exceptions import ArcsurvError, first_few

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from arcsurv.arrays import Floats
    from arcsurv.curves import Curves
    from arcsurv.frame import Frame
    from arcsurv.io import PathLike
    from arcsurv.surv import Surv
    from arcsurv.tables import Summary

CurvesT = TypeVar("CurvesT", bound="Curves")
PartsT = TypeVar("PartsT")


def causes_in(y: Surv) -> tuple[Level, ...]:
    """The causes that some row ends in."""
    return tuple(cause for code, cause in enumerate(y.causes or (), 1) if np.any(y.cause == code))


def name_of(cause: Level, word: str = "cause") -> str:
    """A cause in a title: text names itself, and a number is "cause 1"."""
    return cause if isinstance(cause, str) else f"{word} {spell(cause)}"


def find_cause(cause: object, causes: tuple[Level, ...]) -> Level:
    """The one of `causes` that the user means. It need not be named if there is no other."""
    if cause is None and len(causes) == 1:
        return causes[0]
    for value in causes:
        if cause is not None and spell(value) == spell(cause):
            return value
    known = first_few(map(repr, causes), 20) or "none"
    if cause is None:
        raise ArcsurvError(f"Say which cause is meant, with cause=. The causes are {known}.")
    raise ArcsurvError(
        f"The cause {cause!r} does not occur in the fitted rows, whose causes are {known}. Give "
        "one of these."
    )


def if_saved(parts: PartsT | None) -> PartsT:
    """What the limits of curves need, unless it was left out of a saved model."""
    if parts is None:
        raise ArcsurvError(
            "This saved model has no limits for its curves. Fit it again, or save it with "
            "intervals=True, and then guard the file: patients' rows can be worked out from it."
        )
    return parts


def as_incidence(curves: CurvesT, cause: Level) -> CurvesT:
    """Make curves show one minus their survival, as the risk of `cause`."""
    curves.cause, curves.quantity = cause, f"Cumulative incidence of {name_of(cause)}"
    return curves


class AllCauses(Results[ModelT]):
    """Results that give the risk of each cause, and the survival that is free of them all.

    Attributes
    ----------
    causes : tuple
        The values of the status that are causes.
    """

    causes: tuple[Level, ...]

    @abstractmethod
    def incidence_of(self, frame: Frame, cause: Level) -> Curves:
        """The cumulative incidence of one of `causes`, for an encoded frame's rows."""

    def for_cause(self, cause: object = None) -> OneCause:
        """These results as a model of one cause's risk, such as `compare_models` takes."""
        return OneCause(self, find_cause(cause, self.causes))

    def risk_of(self, frame: Frame) -> Floats:
        return self.for_cause().risk_of(frame)

    def predict(self, newdata: Any = None, which: str = "lp", cause: object = None) -> Any:
        """One risk score a row: the time that it can expect to lose to a cause.

        That is the area under its cumulative incidence, to the end of follow-up. Without
        `cause`, it gives a DataFrame with a column for each.
        """
        check_choice("which", which, ["lp"])
        frame = self.frame_of(newdata)
        if cause is not None:
            return by_row(frame, self.for_cause(cause).risk_of(frame), which)
        scores = np.column_stack([self.for_cause(each).risk_of(frame) for each in self.causes])
        columns = pd.Index(self.causes, name="cause")
        return pd.DataFrame(frame.expand(scores), frame.source_index, columns)

    def evaluate(
        self, newdata: Any, times: ArrayLike | None = None, cause: object = None
    ) -> pd.Series:
        """`Results.evaluate` for one cause; without one, a row for each cause and score."""
        return self._for_each(partial(super().evaluate, newdata, times), cause)

    def validate(self, *args: Any, cause: object = None, **options: Any) -> pd.DataFrame:
        """`Results.validate` for one cause; without one, a row for each cause and score."""
        return self._for_each(partial(super().validate, *args, **options), cause)

    def _for_each(self, score: Callable[..., Any], cause: object) -> Any:
        if cause is not None or len(self.causes) < 2:
            return score(cause=cause)
        parts, notes = {each: score(cause=each) for each in self.causes}, []
        for each, part in parts.items():
            notes += [f"{name_of(each, 'Cause')}: {note}" for note in part.attrs["notes"]]
            part.attrs = {}
        table = pd.concat(parts, names=["cause", "score"])
        table.attrs["notes"] = notes
        return table

    @property
    @abstractmethod
    def end_of_follow_up(self) -> float:
        """The last time in the fitted rows."""


class OneCause(Results[Any]):
    """One cause's risk under a model of all the causes, in the form that scores read."""

    cause: Level

    def __init__(self, whole: AllCauses[Any], cause: Level) -> None:
        self.whole, self.cause, self.causes = whole, cause, whole.causes
        self._model, self.design, self.options = whole._model, whole.design, whole.options

    def for_cause(self, cause: object = None) -> OneCause:
        return self if cause is None else self.whole.for_cause(cause)

    @property
    def converged(self) -> bool:
        """Whether the whole model's fit reached a finite optimum."""
        return getattr(self.whole, "converged", True)

    @property
    def takes_copies(self) -> bool:
        return self.whole.takes_copies

    def curves_of(self, frame: Frame) -> Curves:
        return self.whole.incidence_of(frame, self.cause)

    def risk_of(self, frame: Frame) -> Floats:
        curves, end = self.curves_of(frame), self.whole.end_of_follow_up
        return end - curves.rmst(end, extend=True).to_numpy()[curves.positions]

    def refit(self, frame: Frame, **changes: Any) -> OneCause:
        return self.whole.refit(frame, **changes).for_cause(self.cause)

    def summary(self) -> Summary:
        return self.whole.summary()

    def save(self, path: PathLike) -> None:
        self.whole.save(path)

    def __repr__(self) -> str:
        return f"<Cause {self.cause!r} of {type(self.whole).__name__}>"
