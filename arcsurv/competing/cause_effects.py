"""The effects of variables on each cause's hazard."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from arcsurv.columns import Level, spell
from arcsurv.competing.causes import name_of
from arcsurv.effects.table import JournalTable, Labels
from arcsurv.progress import Clocked

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from arcsurv.competing.cause_hazard import CauseHazardResults
    from arcsurv.cox.proportionality import ProportionalityTest
    from arcsurv.effects.contrasts import Setting
    from arcsurv.effects.subgroups import Subgroups


def labelled(cause: Level, labels: Mapping[str, str] | None) -> str:
    """A cause in a heading: its label, under a name such as "cause=1", or else its own name."""
    return Labels(labels).variable(f"cause={spell(cause)}", name_of(cause, "Cause"))


class CauseEffects(Clocked):
    """With `cause=`, these are the methods of that cause's `CoxResults`, and take their options.

    Without it, tables hold every cause.
    """

    causes: tuple[Level, ...]

    @abstractmethod
    def __getitem__(self, cause: Any) -> CauseHazardResults: ...

    def contrast(
        self, setting: Setting, reference: Setting, *args: Any, cause: object = None, **options: Any
    ) -> pd.Series | pd.DataFrame:
        """The hazard ratio between two settings; without `cause`, a row a cause."""
        ratios = self._each(cause, lambda fit: fit.contrast(setting, reference, *args, **options))
        return ratios.unstack(sort=False) if cause is None else ratios

    def effects(self, *args: Any, cause: object = None, **options: Any) -> pd.DataFrame:
        """Each variable's hazard ratio; without `cause`, a row for each cause and variable."""
        return self._each(cause, lambda fit: fit.effects(*args, **options))

    def effect_curve(
        self, variable: str, by: str | None = None, *, cause: object = None, **options: Any
    ) -> pd.DataFrame:
        """The hazard ratio at each value of a variable; without `cause`, for each in turn."""
        return self._each(cause, lambda fit: fit.effect_curve(variable, by, **options))

    def anova(self, *, cause: object = None) -> pd.DataFrame:
        """Wald tests by variable; without `cause`, a row for each cause and test."""
        return self._each(cause, lambda fit: fit.anova())

    def table(
        self, labels: Mapping[str, str] | None = None, *, cause: object = None, **options: Any
    ) -> JournalTable:
        """A journal's table; without `cause`, a part for each, labelled by such as "cause=1"."""
        if cause is not None:
            return self[cause].table(labels, **options)
        parts = {}
        notes: list[str] = []
        for each in self.causes:
            own = self[each].table(labels, **options)
            parts[f"{labelled(each, labels)}: {self[each].n_events:,} events"] = own.table
            notes += own.notes
        facts = [f"{self[self.causes[0]].nobs:,} rows"]
        return JournalTable(self.title, facts, parts, (), list(dict.fromkeys(notes)))

    def plot_effect(self, variable: str, *args: Any, cause: object = None, **options: Any) -> Axes:
        """Draw one cause's `effect_curve`."""
        return self[cause].plot_effect(variable, *args, **options)

    def subgroups(
        self, variable: str, by: str | Sequence[str], alpha: float = 0.05, *, cause: object = None
    ) -> Subgroups:
        """A variable's effect on one cause's hazard, in each subgroup."""
        return self[cause].subgroups(variable, by, alpha)

    def test_ph(self, transform: str = "km", *, cause: object = None) -> ProportionalityTest:
        """Test that one cause's hazards are proportional."""
        return self[cause].test_ph(transform)

    @property
    def title(self) -> str:
        """The first line of the summary."""
        return f"Cause-specific Cox models ({self[self.causes[0]].ties.capitalize()} ties)"

    def _each(self, cause: object, table_of: Callable[[CauseHazardResults], Any]) -> Any:
        if cause is not None:
            return table_of(self[cause])
        return self._by_cause([table_of(self[each]) for each in self.causes])

    def _by_cause(self, parts: list[Any], axis: int = 0) -> pd.DataFrame:
        return pd.concat(parts, axis=axis, keys=list(self.causes), names=["cause"])
