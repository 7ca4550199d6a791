"""The methods of results that speak of the data's variables, and not of the design's columns."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from arcsurv.checks import check_flag
from arcsurv.effects import contrasts
from arcsurv.effects.anova import anova
from arcsurv.effects.contrasts import Per, Setting
from arcsurv.effects.layout import Layout
from arcsurv.effects.subgroups import Subgroups
from arcsurv.effects.table import JournalTable, Labels, heading, journal_table
from arcsurv.effects.variables import Reader, Variables
from arcsurv.exceptions import ArcsurvError
from arcsurv.inference.wald import WaldInference
from arcsurv.plotting.effects import plot_effect
from arcsurv.plotting.forest import plot_forest

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from arcsurv.arrays import Bools
    from arcsurv.frame import Frame


class Effects(WaldInference):
    """Contrasts, tests and tables by variable. Under a penalty they have no intervals.

    A subclass gives `model`, `title` and `refitted`, beside what `WaldInference` needs.
    """

    model: Any
    title: Any
    penalty: str | None = None
    has_rows: Any = True  # false of a saved model

    def refitted(self, change: Callable[[Frame], Frame], kept: Bools) -> Effects:
        """The unpenalised fit to the `kept` rows, after a `change` of the frame's columns."""
        raise NotImplementedError

    @cached_property
    def layout(self) -> Layout:
        """Which columns each variable has made."""
        return Layout(self.design)

    @property
    def event_rows(self) -> Bools:
        """Which of the fitted rows have the event that is modelled."""
        return self.model.loss.event

    @cached_property
    def shown_variables(self) -> list[str]:
        """The variables that have an effect; under a penalty, those that it kept."""
        crossed = {name for names in self.layout.interactions for name in names}
        variables = (self.variables if crossed else None) or Variables()
        absorbed = {name for name, own in variables.items() if own.absorbed}
        return [name for name in self._kept_variables() if name not in absorbed]

    def _kept_variables(self) -> list[str]:
        layout = self.layout
        kept = self.beta != 0 if self.penalty else np.ones(len(self.beta), bool)
        return [name for name in layout.with_effects if kept[layout.columns[name]].any()]

    @cached_property
    def variables(self) -> Variables | None:
        """Their levels or quartiles in the fitted rows; None if a file left them out."""
        layout, shown = self.layout, set(self._kept_variables())
        names = [name for name in layout.columns if name in shown or name not in layout.plain]
        reader = Reader(self.model.frame)
        if not all(name in reader for name in names):
            return None
        variables = Variables.of(self.model.frame, self.event_rows, layout, names)
        for name in {name for crossed in layout.interactions for name in crossed}:
            if self.model.absorbs(reader.values(name)):
                variables[name] = replace(variables[name], absorbed=True)
        return variables

    def described(self) -> Variables:
        """`variables`, or else an error."""
        if self.variables is None:
            raise ArcsurvError(
                "This needs the quartiles and levels of the training rows, which this model's "
                "file does not hold. Fit the model again; on Dask, call effects() before save()."
            )
        return self.variables

    def contrast(
        self, setting: Setting, reference: Setting, at: Setting | None = None, alpha: float = 0.05
    ) -> pd.Series:
        """The ratio between two settings of the variables, through splines and interactions.

        Parameters
        ----------
        setting, reference : dict
            Values of some of the data's columns.
        at : dict, optional
            Values of the others, where they matter. By default a number is at its median (the
            lower of two values), and a factor at its commonest level.
        alpha : float
            The interval's level is 1 - alpha.

        Returns
        -------
        Series
            `ratio`, `lower`, `upper` and `pvalue`.

        Examples
        --------
        >>> from arcsurv import RegCoxModel, datasets
        >>> model = RegCoxModel.from_formula("Surv(time, status) ~ age + sex", datasets.load_lung())
        >>> model.fit(lam=0).contrast({"age": 70}, {"age": 50}).round(2).tolist()
        [1.41, 0.98, 2.02, 0.06]
        """
        one = contrasts.checked(self, setting, "The setting", effect=True)
        other = contrasts.checked(self, reference, "The reference", effect=True)
        differences = contrasts.between(self, [(one, other)], self._at(at))
        ratios = contrasts.as_ratios(contrasts.estimate(self, differences, alpha))
        return ratios.iloc[0].rename(self._label)

    def effects(
        self, at: Setting | None = None, per: Per = None, alpha: float = 0.05
    ) -> pd.DataFrame:
        """Each number's upper quartile against its lower, and each level against the reference.

        Parameters
        ----------
        at : dict, optional
            As in `contrast`.
        per : float or dict, optional
            A step from the median in place of the quartiles, such as ``{"age": 10}``.
        alpha : float

        Returns
        -------
        DataFrame
            `ratio`, `lower`, `upper` and `pvalue`, and the `comparison` in words.
            Under a penalty, the variables that it dropped have no row.
        """
        compared, at = contrasts.comparisons(self, per), self._at(at)
        logs = contrasts.estimate(self, contrasts.differences_of(self, compared, at), alpha)
        table = contrasts.as_ratios(logs).set_axis([each.row for each in compared])
        table["comparison"] = [" vs ".join(each.words) for each in compared]
        held = contrasts.held(self, self.shown_variables, at)
        remarks = [self.penalty and "Shrunken", held and f"at {held}"]
        return table.rename_axis(columns=" ".join(filter(None, remarks)) or None)

    def effect_curve(
        self,
        variable: str,
        by: str | None = None,
        *,
        reference: Any = None,
        at: Setting | None = None,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The `ratio`, `lower` and `upper` at each value of a variable, in the data's middle 95%.

        Parameters
        ----------
        variable : str
        by : str, optional
            A curve for each of its levels, or at each of its quartiles.
        reference : optional
            The value whose ratio is 1 on every curve: by default the median or reference level.
        at, alpha
            As in `contrast`.
        """
        name = self.layout.require(variable)
        by = None if by is None else self.layout.require(by, effect=False)
        if by == name:
            raise ArcsurvError(f"by must be another variable than {name}.")
        return contrasts.effect_curve(self, name, by, reference, self._at(at), alpha)

    def plot_effect(
        self,
        variable: str,
        by: str | None = None,
        ax: Axes | None = None,
        *,
        labels: Mapping[str, str] | None = None,
        **options: Any,
    ) -> Axes:
        """Draw `effect_curve`, which takes the `options`. `labels` are as in `table`."""
        words, table = Labels(labels), self.effect_curve(variable, by, **options)
        name, reference = str(variable), table.attrs["reference"]
        curves = {"": table} if by is None else dict(list(table.groupby(level=0, sort=False)))
        named = {}
        for group, curve in curves.items():
            index = curve.index.get_level_values(-1)
            if index.dtype == object or isinstance(index.dtype, pd.StringDtype):
                index = pd.Index([words.level(name, level) for level in index])
            named[words.level(str(by), group)] = curve.set_axis(index.rename(words.variable(name)))
        up = f"{self._label} (reference: {words.level(name, reference)})"
        return plot_effect(named, None if by is None else words.variable(str(by)), up, ax)

    def anova(self) -> pd.DataFrame:
        """Wald tests by variable: `statistic`, `df` and `pvalue`.

        The row `age` tests every term that uses age, its interactions too, and `age (nonlinear)`
        that its effect is a straight line. Rows such as `age:sex` and `GLOBAL` follow.

        Examples
        --------
        >>> from arcsurv import RegCoxModel, datasets
        >>> formula = "Surv(time, status) ~ ns(age, df = 3) * sex"
        >>> res = RegCoxModel.from_formula(formula, datasets.load_lung()).fit(lam=0)
        >>> res.anova()["df"].to_dict()
        {'age': 6, 'age (nonlinear)': 4, 'sex': 4, 'age:sex': 3, 'GLOBAL': 7}
        """
        return anova(self)

    def subgroups(self, variable: str, by: str | Sequence[str], alpha: float = 0.05) -> Subgroups:
        """A variable's effect in each subgroup, with tests of interaction and a `plot()`.

        Parameters
        ----------
        variable : str
            Usually the treatment.
        by : str or list of str
            Columns of the data, which need not be in the model. A number with more than ten
            values is split at its median.
        alpha : float
        """
        self.covariance()  # a fit that has none says why
        names = list(dict.fromkeys(map(str, [by] if np.isscalar(by) else by)))
        return Subgroups(self, self.layout.require(variable), names, alpha)

    def table(
        self,
        labels: Mapping[str, str] | None = None,
        *,
        at: Setting | None = None,
        per: Per = None,
        alpha: float = 0.05,
    ) -> JournalTable:
        """`effects` as a journal prints them, with reference rows and events; it has `save()`.

        Parameters
        ----------
        labels : dict, optional
            Words for variables and levels, such as ``{"sex": "Sex", "sex=f": "Women"}``.
        at, per, alpha
            As in `effects`.
        """
        return journal_table(self, Labels(labels), self._at(at), per, alpha)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        alpha: float = 0.05,
        effects: bool | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> Axes:
        """A forest plot of the ratios; under a penalty, of those kept, without intervals.

        Parameters
        ----------
        ax : Axes, optional
        alpha : float
        effects : bool, optional
            Draw `effects()`, or each column's own ratio. The first is the default where there are
            `labels`, or a spline, a power or an interaction, whose columns mean nothing alone.
        labels : dict, optional
            As in `table`.
        """
        names, differences = self.forest_rows(effects, labels)
        logs = contrasts.estimate(self, differences, alpha).set_axis(names)
        limits = None if self.penalty else logs[["lower", "upper"]]
        return plot_forest(logs["ratio"], limits, ax, self.ratio.label, heading(self, alpha))

    def forest_rows(
        self, effects: bool | None, labels: Mapping[str, str] | None
    ) -> tuple[list[str], sparse.csr_array]:
        """The names in a forest plot, and the contrast of the columns that each stands for."""
        if effects is None:
            wanted = labels is not None or not self.layout.is_additive
            effects = wanted and self.variables is not None
        if check_flag("effects", effects):
            words, compared = Labels(labels), contrasts.comparisons(self)
            return list(map(words.comparison, compared)), contrasts.differences_of(
                self, compared, {}
            )
        columns = self.active if self.penalty else np.arange(len(self.beta))
        identity = sparse.eye_array(len(self.beta), format="csr")
        return [self.design.names[j] for j in columns], identity[columns]

    @property
    def _label(self) -> str:
        return f"Shrunken {self.ratio.label.lower()}" if self.penalty else self.ratio.label

    def _at(self, at: Setting | None) -> Setting:
        return contrasts.checked(self, at, "at", effect=False)
