"""Predictions at any horizon, from a model's curves or from a table of numbers."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.checks import check_size
from arcsurv.curves import Curves
from arcsurv.curves.marks import Mark
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.numerics import ROUNDING


@dataclass(frozen=True, eq=False)
class FromCurves:
    """Some of the curves' complete `rows`, given that they are free of events at `origin`."""

    curves: Curves
    rows: Ints
    origin: float
    known: dict[float, Floats] = field(default_factory=dict)  # `cumhaz` at some times

    times = None

    def knowing(self, times: Floats) -> "FromCurves":
        """The same predictions, computed at these times once and for all."""
        columns = np.ascontiguousarray(self.cumhaz(times).T)
        return replace(self, known=dict(zip(times.tolist(), columns)))

    def take(self, rows: Ints, origin: float) -> "FromCurves":
        """Those of some rows, which may have a later origin."""
        known = {time: column[rows] for time, column in self.known.items() if origin == self.origin}
        return FromCurves(self.curves, self.rows[rows], origin, known)

    @property
    def follow_up(self) -> float:
        """The latest time to which the model's own data followed any of these rows."""
        return float(self.curves.follow_up[self.rows].max())

    @property
    def proportional(self) -> bool:
        """Whether the model's hazards are proportional."""
        return self.curves.proportional

    def cumhaz(self, times: Floats) -> Floats:
        """-log of the chance of no event between the origin and each time, (rows, times)."""
        check_size("A table of curves", len(self.rows), len(times), "Score fewer times.")
        if self.known and self.known.keys() >= set(times.tolist()):
            return np.array([self.known[time] for time in times.tolist()]).T
        return self._read(times[None])

    ranking = cumhaz

    def cumhaz_at_entry(self, entry: Floats) -> Floats:
        """The same, at a time of each row's own."""
        return self._read(entry[:, None])[:, 0]

    def linear_predictor(self, time: float) -> Floats | None:
        """That of a model with proportional hazards, which no horizon or origin changes."""
        return self.curves.log_risk(self.rows, time) if self.proportional else None

    @cached_property
    def _given(self) -> tuple[Curves, Ints]:
        """The conditional curves, and each row's place among them: -1 if it could not survive."""
        if not self.origin:
            return self.curves, self.rows
        given, place = self.curves.given(self.origin), np.full(len(self.curves), -1)
        place[given.positions] = np.arange(len(given.positions))
        return given, place[self.curves.positions[self.rows]]

    def _read(self, times: Floats) -> Floats:
        curves, rows = self._given
        if (alive := rows >= 0).all():
            return curves.cumhaz_of(rows, times)
        cumhaz = np.full((len(rows), times.shape[1]), np.inf)
        cumhaz[alive] = curves.cumhaz_of(rows[alive], times if len(times) == 1 else times[alive])
        return cumhaz


@dataclass(frozen=True, eq=False)
class FromTable:
    """Numbers, one column a time. `times` and `mark` are known for a table from `at()`."""

    values: Floats
    origin: float = 0.0
    times: Floats | None = None
    mark: Mark | None = None
    of_cause: bool = False  # probabilities are a cause's risks, and not survival
    proportional: bool = True  # the hazards behind the numbers are taken to be

    follow_up = np.inf

    def cumhaz(self, times: Floats) -> Floats:
        """-log of the chance of no event between the origin and each time, (rows, times)."""
        cumhaz = self._cumhaz(times)
        if self.mark is None or not self.origin or self.origin < self.mark.first_hazard:
            return cumhaz
        if self.of_cause or self.times is None or not _same(self.origin, self.times).any():
            raise ArcsurvError(
                f"The first of these rows enters at time {self.origin:.10g}, but the table's "
                "curves begin earlier. Give the curves themselves, or a table from "
                f"curves.given({self.origin:.10g}).at(times)."
            )
        before = self._cumhaz(np.array([self.origin]))
        return np.maximum(cumhaz - np.where(np.isinf(before), 0, before), 0)

    def ranking(self, times: Floats) -> Floats:
        """Numbers for which higher is worse. A single column with no time serves every time."""
        if self.times is None and self.values.shape[1] == 1:
            return np.broadcast_to(self.scores, (len(self.values), len(times)))
        return self.scores[:, self._columns(times)]

    @cached_property
    def scores(self) -> Floats:
        """The values, turned round if they are survival."""
        return -self.values if self._is_survival() else self.values

    def cumhaz_at_entry(self, entry: Floats) -> Floats:
        """Refused: a table does not have it."""
        raise ArcsurvError(
            "With delayed entry, rmse needs the hazard at each row's entry. "
            "Give the model's survival_curves() in place of a table."
        )

    def linear_predictor(self, time: float) -> None:
        """A table has none."""

    def _cumhaz(self, times: Floats) -> Floats:
        chances = self.values[:, self._columns(times)]
        if (wrong := (chances < 0) | (chances > 1)).any():
            raise ArcsurvError(
                f"survival must hold probabilities, not {first_few(chances[wrong])}. "
                "Give the model's survival_curves(), or their at(times)."
            )
        are_risks = self.of_cause or (self.mark is not None and self._turned is True)
        with np.errstate(divide="ignore"):
            return -np.log1p(-chances) if are_risks else -np.log(chances)

    def _columns(self, times: Floats) -> Ints:
        if self.times is None:
            if self.values.shape[1] != len(times):
                raise ArcsurvError(
                    f"There are {len(times)} times but {self.values.shape[1]} columns of "
                    "predictions. Give one column a time, or the model's survival_curves()."
                )
            return np.arange(len(times))
        same = _same(times[:, None], self.times)
        if (absent := ~same.any(axis=1)).any():
            raise ArcsurvError(
                f"The predictions are for time {first_few(self.times)}, not "
                f"{first_few(times[absent])}. Score at their times, or give the model's "
                "survival_curves()."
            )
        return same.argmax(axis=1)

    def _is_survival(self) -> bool:
        """Whether these are a table of survival from `at()`, as it was."""
        if self._from_survival and self._turned is None:
            raise ArcsurvError(
                "These numbers were made from a table of survival, and it is unclear whether they "
                "are still survival or now risks. Give the curves themselves, or risks as a plain "
                "array, as in (1 - table).to_numpy()."
            )
        return self._from_survival and not self._turned

    @cached_property
    def _from_survival(self) -> bool:
        """Whether these are probabilities with the labels of a table of survival from `at()`."""
        from_at = self.times is not None if self.mark is None else self.mark.shows == "survival"
        return bool(from_at and self.values.min() >= 0 and self.values.max() <= 1)

    @cached_property
    def _turned(self) -> bool | None:
        """Whether they are 1 - that table, which keeps its labels. None if nothing shows which."""
        values, mark = self.values, self.mark
        if not self._from_survival:
            return False
        if self.times is not None:
            change = (values[:, self.times.argmax()] - values[:, self.times.argmin()]).sum()
            if change:
                return bool(change > 0)
        if mark is None:
            return False
        known = np.array(mark.values)
        same, turned = (np.isin(numbers, values).sum() for numbers in (known, 1 - known))
        return bool(turned > same) if same or turned or np.ptp(values) == 0 else None


def _same(one: Floats | float, other: Floats) -> np.ndarray:
    return np.isclose(one, other, rtol=ROUNDING, atol=0)
