"""What a sheet tells the expert to type, and what a workbook lets them type."""

import re
from typing import Any

from arcsurv.active.cohort.cohort import Cohort
from arcsurv.active.study.events import VERDICTS
from arcsurv.active.study.kinds import kind_of
from arcsurv.active.study.settings import Settings
from arcsurv.formula.answers import StatusReader

NOTES = "how to fill in"  # the heading of a .csv file's instructions
_AT_LEAST_ZERO = {"operator": "greaterThanOrEqual", "formula1": "0"}
_LONGEST_LIST = 255  # letters in a cell's list of choices, for Excel
_UNITS = ("hours", "days", "weeks", "months", "years")


class Instructions:
    """The wording for the columns that a study asks for."""

    def __init__(self, cohort: Cohort, settings: Settings) -> None:
        self._cohort, self._settings = cohort, settings
        self._kinds = {name: kind_of(cohort, name) for name in cohort.asked}
        self._choices = StatusReader(cohort.outcome).choices
        self._is_open = cohort.outcome.kind == "causes" and not cohort.listed_causes

    @property
    def _wanted(self) -> str:
        return "; ".join(f"{name}: {self._hint(name)}" for name in self._kinds)

    def __str__(self) -> str:
        return (
            f"Fill in the shaded cells. {self._wanted}. Censored means that follow-up ended "
            f"without an event. With no time, {self._cohort.outcome.status_column} may also be "
            "unanswerable, if the chart cannot tell, or ineligible, if the patient does not "
            "belong in the study. A row left blank is asked for again. Do not change the first "
            "column, or sort it alone."
        )

    def in_brief(self) -> str:
        """For a cell of a .csv file, whose first row must be its header."""
        status = self._cohort.outcome.status_column
        return f"{self._wanted}. With no time, {status} may be {' or '.join(VERDICTS)}."

    def rules(self) -> list[dict[str, Any]]:
        """The validation of each column to fill."""
        return [
            self._rule(kind) | {"error": f"Type {self._hint(name)}."[:_LONGEST_LIST]}
            for name, kind in self._kinds.items()
        ]

    def _rule(self, kind: str) -> dict[str, Any]:
        if kind == "date":
            return {"type": "date", "operator": "between", "formula1": "0", "formula2": "TODAY()"}
        if kind != "status":
            return {"type": "decimal", **_AT_LEAST_ZERO}
        choices = [*self._choices, *VERDICTS]
        listed = ",".join(choices).replace('"', '""')
        if self._is_open or len(listed) > _LONGEST_LIST or any("," in choice for choice in choices):
            return {}
        return {"type": "list", "formula1": f'"{listed}"'}

    def _hint(self, name: str) -> str:
        kind, origin = self._kinds[name], self._settings.origin
        if kind == "status":
            *events, censored = self._choices
            return f"{', '.join(events + ['another cause'] * self._is_open)} or {censored}"
        if kind == "date":
            return "a date (YYYY-MM-DD)"
        unit = "days" if kind == "days" else self._settings.unit or self._evident_unit(name)
        counted = f"a number of {unit}" if unit else "a number, in the study's unit of time,"
        start = "the start of follow-up" if len(self._cohort.outcome.parts) == 2 else "time zero"
        return f"{counted} from {origin or start}"

    def _evident_unit(self, name: str) -> str | None:
        """The unit that the column's name gives, or days if the formula divides it by 365."""
        words = re.split(r"[\W_]+", name.casefold())
        in_days = re.search(rf"{re.escape(name)}\s*/\s*365\b", self._cohort.outcome.text)
        return "days" if in_days else next((unit for unit in _UNITS if unit in words), None)
