"""The test of proportional hazards: R's cox.zph."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats
from arcsurv.checks import check_choice
from arcsurv.cox.residuals import events_in_order, scaled_schoenfeld
from arcsurv.curves.product_limit import ProductLimit
from arcsurv.effects.table import Labels
from arcsurv.exceptions import ArcsurvError
from arcsurv.inference.chisquare import chi_square, pseudo_inverse, table_of_tests
from arcsurv.linalg.square import matmul
from arcsurv.plotting.residuals import MOST_PANELS, plot_effects_over_time
from arcsurv.plotting.style import Panels
from arcsurv.regression.copied import Copied
from arcsurv.regression.fitted import MOST_INVERTED
from arcsurv.regression.residual_plots import chosen_columns
from arcsurv.risk.riskset import RiskSets
from arcsurv.tables import ShownAsSummary, Summary

if TYPE_CHECKING:
    from arcsurv.cox.results import CoxResults
    from arcsurv.surv import Surv


class ProportionalityTest(ShownAsSummary):
    """Score tests for adding x g(t) to the model, a term at a time and all together.

    Attributes
    ----------
    table : DataFrame
        A row a term and then `GLOBAL`; columns `statistic`, `df` and `pvalue`.
    """

    table = Copied[pd.DataFrame]()

    def __init__(self, fit: CoxResults, transform: str) -> None:
        self.transform = check_choice("transform", transform, ["km", "rank", "identity", "log"])
        sets = fit.model.risk_sets
        if not len(fit.active):
            raise ArcsurvError("The model has no coefficient, so there is no effect to test.")
        most = min(sets.n_deaths.sum() // 2, MOST_INVERTED)
        if fit.penalty and len(fit.active) > most:
            raise ArcsurvError(
                f"With {sets.n_deaths.sum():,} events at most {most:,} coefficients can be tested "
                f"over time, and the penalty kept {len(fit.active):,}. Use one that keeps fewer."
            )
        g = _transformed(fit.model.frame.y, sets.time, transform)
        if np.ptp(g) == 0:
            raise ArcsurvError("All events are at one time, so no effect can be seen to change.")
        self._fit, self._g = fit, (g - g.min()) / np.ptp(g)
        self.table = _tests(fit, self._g)

    def summary(self, labels: Mapping[str, str] | None = None) -> Summary:
        """The table, and what to do about it. `labels` are as in `CoxResults.table`."""
        term = Labels(labels).term
        changing = self.table.iloc[:-1].query("pvalue < 0.05").index
        notes = ["No term shows a change over time at the 5% level."]
        if len(changing):
            notes = [
                f"The effect of {', '.join(map(term, changing))} may change over time. Look at "
                f"plot(); then {self._with_tt(changing)}give each period its own effect with "
                "split_follow_up, or use strata()."
            ]
        if self._fit.penalty:
            notes.append("Only the terms that the penalty kept are tested.")
        if self._fit.robust:
            notes.append("As in R, these tests use the model's own variance, not the robust one.")
        title = f"Test of proportional hazards (time transform: {self.transform})"
        return Summary(title, tables=[self.table.rename(index=term)], notes=notes)

    def _with_tt(self, changing: pd.Index) -> str:
        """That remedy, unless the terms are interactions or the outcome has causes."""
        terms, layout = self._fit.design.terms, self._fit.layout
        alone = [own for variables, own in layout.terms if len(variables) == 1]
        named = [term for term in changing if terms[term] in alone]
        if not named or self._fit.design.causes is not None:
            return ""
        return f"let it change with a term such as tt({named[0]}, log(t + 1)), "

    def plot(
        self,
        ax: Panels = None,
        *,
        terms: str | list[str] | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> Any:
        """Each coefficient over time: scaled Schoenfeld residuals, a spline and its 95% band.

        Parameters
        ----------
        ax : Axes or list of Axes, optional
            One for each panel.
        terms : str or list of str, optional
            Their columns are drawn. By default the first 12 panels are, with one for each spline,
            whose whole curve is taken as a column with the coefficient 1.
        labels : dict, optional
            Words for variables and levels, as in `CoxResults.table`.

        Returns
        -------
        Figure, or the Axes that was given
        """
        fit, sets = self._fit, self._fit.model.risk_sets
        events = events_in_order(fit)
        own, scaled = sets.last[events] - 1, scaled_schoenfeld(fit, events)
        term_of = {j: name for name, members in fit.design.terms.items() for j in members}
        effects = pd.DataFrame(
            {"beta": fit.beta[fit.active], "variance": len(events) * fit.bread.diagonal()},
            [fit.design.names[j] for j in fit.active],
        ).assign(term=[term_of[j] for j in fit.active.tolist()])
        if terms is None and fit.layout.basis_columns:
            effects, scaled = _with_whole_splines(fit, effects, scaled)
        chosen: Any = slice(MOST_PANELS) if terms is None else chosen_columns(fit, terms)
        effects, scaled = effects.iloc[chosen], scaled[:, chosen]
        effects = effects.assign(pvalue=effects["term"].map(self.table["pvalue"].iloc[:-1]))
        effects = effects.rename(index=Labels(labels).term)
        return plot_effects_over_time(self._g[own], sets.time[own], scaled, effects, ax)


def _with_whole_splines(
    fit: CoxResults, effects: pd.DataFrame, scaled: Floats
) -> tuple[pd.DataFrame, Floats]:
    """The same for a model in which each spline's fitted curve is one column, as in cox.zph."""
    in_spline, beta = np.isin(fit.active, fit.layout.basis_columns), effects["beta"].to_numpy()
    panel, names = pd.factorize(np.where(in_spline, effects["term"], effects.index))
    first = np.unique(panel, return_index=True)[1]
    joining = np.eye(len(names))[panel] * np.where(in_spline, beta, 1)[:, None]
    information = pseudo_inverse(fit.bread) @ joining
    covariance = pseudo_inverse(joining.T @ information)
    joined = (
        effects.iloc[first]
        .set_axis(names)
        .assign(
            beta=np.where(in_spline, 1, beta)[first], variance=len(scaled) * covariance.diagonal()
        )
    )
    return joined, joined["beta"].to_numpy() + (scaled - beta) @ information @ covariance


def _transformed(y: Surv, times: Floats, transform: str) -> Floats:
    """g at the event `times`. As in R, it ignores weights and strata."""
    if transform == "km":
        pooled = ProductLimit(RiskSets(y))
        return 1 - pooled.before[pooled.sets.time.searchsorted(times)]
    if transform == "rank":
        ordered = np.sort(y.stop)
        return (ordered.searchsorted(times) + ordered.searchsorted(times, "right")) / 2
    if transform == "log" and times.min() <= 0:
        raise ArcsurvError('An event at time 0 has no log. Use transform="km".')
    return np.log(times) if transform == "log" else times


def _tests(fit: CoxResults, g: Floats) -> pd.DataFrame:
    """The score of x g(t) and its variance, both less what the model's own columns explain."""
    sets, likelihood, active = fit.model.risk_sets, fit.likelihood, fit.active
    weights = np.stack([sets.weights, sets.weights * g[sets.last - 1]])
    own_score, score = fit.by_blocks(lambda x: weights @ likelihood.schoenfeld(x), active)
    cross, square = (
        fit.information_of(likelihood, active, time_weights=g**power) for power in (1, 2)
    )
    explained = matmul(cross, pseudo_inverse(fit.information))
    score, variance = score - explained @ own_score, square - matmul(explained, cross)
    # A column that varies at one event time only has nothing left but rounding error.
    testable = variance.diagonal() > 1e-10 * fit.information.diagonal()

    place = np.full(len(fit.beta), -1)
    place[active] = np.arange(len(active))
    tests = []
    for name, columns in [*fit.design.terms.items(), ("GLOBAL", active.tolist())]:
        own = place[columns][place[columns] >= 0]
        if len(own):
            own = own[testable[own]]
            tests.append((name, *chi_square(score[own], variance[np.ix_(own, own)])))
    return table_of_tests(tests)
