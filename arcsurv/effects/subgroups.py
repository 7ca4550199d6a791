"""One variable's effect within subgroups, from a model with its interaction with each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse

from arcsurv.columns import Factor, spell
from arcsurv.effects import contrasts
from arcsurv.effects.grouping import Grouping
from arcsurv.effects.table import JournalTable, Labels, heading, journal_p, ratio_cells
from arcsurv.effects.variables import Reader
from arcsurv.exceptions import ArcsurvError
from arcsurv.io import PathLike
from arcsurv.plotting.forest import plot_forest
from arcsurv.progress import progress_bar
from arcsurv.tables import ShownAsSummary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from arcsurv.effects.results import Effects

_OVERALL = "All"


class Subgroups(ShownAsSummary):
    """A variable's effect in each subgroup, and the tests that it is the same in all.

    Attributes
    ----------
    variable : str
    """

    def __init__(self, fit: Effects, variable: str, by: Sequence[str], alpha: float) -> None:
        self.variable, self._fit, self._alpha = variable, fit, alpha
        if fit.design.reference_time is not None:
            raise ArcsurvError("Subgroups cannot take a model with tt(). Use split_follow_up.")
        self._own = [j for names, own in fit.layout.terms if names == [variable] for j in own]
        if not self._own:
            raise ArcsurvError(f"Subgroups need {variable} as a term by itself. Add it.")
        reader, parts = Reader(fit.model.frame), []
        groupings = [Grouping.of(reader, name, variable) for name in by]
        self._compared = contrasts.comparisons(fit, names=[variable])
        changes = [_changes_by_row(fit, compared, reader) for compared in self._compared]
        with progress_bar(len(groupings) + 1, "subgroups", None) as bar:
            for grouping in [*groupings, None]:
                parts.append(self._within(grouping, changes, reader))
                bar.update(1)
        self._logs = pd.concat(parts)

    def _within(
        self, grouping: Grouping | None, changes: list[sparse.csr_array], reader: Reader
    ) -> pd.DataFrame:
        """The log ratios in a grouping's subgroups, or in all rows: each is the mean over rows."""
        fit, own = self._fit, self._own
        name, groups = _OVERALL, Factor(np.zeros(fit.nobs, np.int64), [_OVERALL])
        if grouping is not None:
            name, groups = grouping.name, grouping.groups(reader)
            fit = fit.refitted(partial(grouping.interacting, own), groups.codes >= 0)
        count = len(groups.levels)
        members = groups.codes == np.arange(count)[:, None]
        shares = members * reader.frame.weights / (members @ reader.frame.weights)[:, None]
        about = pd.DataFrame(
            [reader.counts(rows, self._fit.event_rows) for rows in members], columns=["n", "events"]
        ).assign(by=name, subgroup=list(map(spell, groups.levels)))
        tables, tested = [], []
        for compared, change in zip(self._compared, changes):
            means = shares @ change
            added = (np.eye(count)[:, 1:, None] * means[:, None, own]).reshape(count, -1)
            differences = sparse.csr_array(np.hstack([means, np.zeros((count, count - 1)), added]))
            logs = contrasts.estimate(fit, differences, self._alpha, strictly=count > 1)
            R = contrasts.on_estimates(fit, differences)[logs["ratio"].notna()]
            tested.append(R[1:] - R[:1])
            tables.append(about.join(logs).assign(effect=compared.row))
        return pd.concat(tables).assign(interaction_pvalue=fit.joint_test(np.vstack(tested))[2])

    @property
    def table(self) -> pd.DataFrame:
        """A row a subgroup, and last `All`; with over two levels of the variable, one for each.

        The columns are `n`, `events`, `ratio`, `lower`, `upper`, `pvalue` and `interaction_pvalue`.
        """
        index = ["by", "subgroup", "effect"][: 2 + (len(self._compared) > 1)]
        table = self._logs.set_index(index).drop(columns="effect", errors="ignore")
        ratios = ["ratio", "lower", "upper", "pvalue"]
        table[ratios] = contrasts.as_ratios(table[ratios]).to_numpy()
        return table

    def summary(self, labels: Mapping[str, str] | None = None) -> JournalTable:
        """The table as a journal would print it; `labels` are as for a fit's `table`."""
        words, logs = Labels(labels), self._logs
        cells = ratio_cells(self._fit, logs[["ratio", "lower", "upper", "pvalue"]])
        table = self._beside().assign(
            **{heading(self._fit, self._alpha): [ratio for ratio, _ in cells]}
        )
        table = table.iloc[:, [0, 1, 3, 2]].set_axis(pd.Index(self._names(words), name="Subgroup"))
        note = "Each row is from the model with that grouping and its interaction added."
        return JournalTable(self._title(words), (), [table], (), [note])

    def save(self, path: PathLike, labels: Mapping[str, str] | None = None) -> None:
        """Write the `summary` as .docx, .html or .tex."""
        self.summary(labels).save(path)

    def plot(self, ax: Axes | None = None, *, labels: Mapping[str, str] | None = None) -> Axes:
        """A forest plot, with each subgroup's size and the tests of interaction."""
        words, fit = Labels(labels), self._fit
        logs = self._logs.set_axis(self._names(words))
        across = f"{fit.ratio.label}: {self._title(words)}"
        limits, beside = logs[["lower", "upper"]], self._beside()
        return plot_forest(logs["ratio"], limits, ax, across, heading(fit, self._alpha), beside)

    def _title(self, words: Labels) -> str:
        several = len(self._compared) > 1
        return words.variable(self.variable) if several else words.comparison(self._compared[0])

    def _names(self, words: Labels) -> list[str]:
        levels = {
            each.row: f" ({' vs '.join(words.level(self.variable, part) for part in each.words)})"
            for each in self._compared
        }
        return [
            (
                group
                if by == group == _OVERALL
                else f"{words.variable(by)}: {words.level(by, group)}"
            )
            + levels[effect] * (len(levels) > 1)
            for by, group, effect in self._logs[["by", "subgroup", "effect"]].to_numpy()
        ]

    def _beside(self) -> pd.DataFrame:
        logs = self._logs.reset_index(drop=True)
        tests = logs["interaction_pvalue"].mask(logs["by"].duplicated()).map(journal_p)
        sizes = logs[["n", "events"]].map("{:,}".format).set_axis(["N", "Events"], axis=1)
        return sizes.assign(**{"Interaction p": tests})


def _changes_by_row(
    fit: Effects, compared: contrasts.Comparison, reader: Reader
) -> sparse.csr_array:
    """The comparison's change in each fitted row. Rows differ only where it already interacts."""
    name, partners = compared.variable, fit.layout.partners(compared.variable)
    if not partners:
        return contrasts.differences_of(fit, [compared], {})[np.zeros(fit.nobs, np.int64)]
    layout = fit.layout
    others = (other for other in layout.columns if other not in layout.plain)
    table = {other: reader.values(other) for other in others}
    at_value, at_reference = (
        layout.rows(table | {name: [value] * fit.nobs}, fit.nobs)
        for value in (compared.value, compared.reference)
    )
    return at_value - at_reference
