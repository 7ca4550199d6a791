"""The results of a Cox model for each cause."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from arcsurv.arrays import Bools
from arcsurv.base import Model, counts_of
from arcsurv.checks import check_flag
from arcsurv.columns import Level
from arcsurv.competing.cause_effects import CauseEffects, labelled
from arcsurv.competing.cause_hazard import CauseHazardResults
from arcsurv.competing.cause_specific_curves import AbsoluteRiskCurves
from arcsurv.competing.causes import AllCauses, as_incidence, find_cause, name_of
from arcsurv.curves.absolute_risk import Hazards
from arcsurv.documents import Section, section, write_document
from arcsurv.exceptions import first_few
from arcsurv.marginal import MarginalCurves, standardise
from arcsurv.marginal.influence import HazardInfluence
from arcsurv.plotting.style import literal, panels
from arcsurv.regression import report
from arcsurv.tables import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from arcsurv.curves import Curves
    from arcsurv.frame import Frame
    from arcsurv.io import PathLike
    from arcsurv.regression.fitted import ScoreVariance


class CauseSpecificResults(AllCauses[Any], CauseEffects):
    """A fitted Cox model for each cause: ``res[1]`` is the `CoxResults` of cause 1.

    `incidence_curves` gives a cause's absolute risk, and `survival_curves` the chance of being
    free of all causes. Together they sum to 1. Scores take `cause=`.

    Attributes
    ----------
    causes : tuple
        The values of the status that are causes.
    nobs, n_events : int
        The rows used and their events of any cause, unweighted.
    """

    kind = "cause_specific"
    saved: ClassVar[dict[str, type]] = {"causes": tuple, "_fits": list, "_facts": list}

    def __init__(self, model: Model, options: dict[str, Any], fits: dict[Level, Any]) -> None:
        super().__init__(model, options)
        self.causes = tuple(fits)
        self._fits: list[CauseHazardResults] = list(fits.values())
        self._facts = [self.design.formula] if self.design.formula else []
        self._facts += counts_of(model.frame)

    @property
    def takes_copies(self) -> bool:
        return all(fit.takes_copies for fit in self._fits)

    def _model_on(self, frame: Frame) -> Any:
        model = super()._model_on(frame)
        for cause, fit in zip(self.causes, self._fits):
            if frame.incomplete is None and cause in model.models:
                fit.warmed(model.models[cause])
        return model

    def __getitem__(self, cause: Level) -> CauseHazardResults:
        return self._fits[self.causes.index(find_cause(cause, self.causes))]

    def __iter__(self) -> Iterator[Level]:
        return iter(self.causes)

    @property
    def nobs(self) -> int:
        return self._fits[0].nobs

    @property
    def n_events(self) -> int:
        return sum(fit.n_events for fit in self._fits)

    @property
    def converged(self) -> bool:
        """Whether every cause's fit reached its optimum, and that is finite."""
        return all(fit.converged and not len(fit.unbounded) for fit in self._fits)

    @property
    def llf(self) -> float:
        """The sum of the causes' log partial likelihoods."""
        return sum(fit.llf for fit in self._fits)

    @property
    def params(self) -> pd.DataFrame:
        """The coefficients, a column a cause."""
        return self._by_cause([fit.params for fit in self._fits], axis=1)

    @property
    def hazard_ratios(self) -> pd.DataFrame:
        """The cause-specific hazard ratios, a column a cause."""
        return self._by_cause([fit.hazard_ratios for fit in self._fits], axis=1)

    @property
    def bse(self) -> pd.DataFrame:
        """The standard errors, a column a cause."""
        return self._by_cause([fit.bse for fit in self._fits], axis=1)

    @property
    def pvalues(self) -> pd.DataFrame:
        """The Wald tests' p-values, a column a cause."""
        return self._by_cause([fit.pvalues for fit in self._fits], axis=1)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """The coefficients' confidence limits, a row for each cause and term."""
        return self._by_cause([fit.conf_int(alpha) for fit in self._fits])

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """`CoxResults.tidy`, a row for each cause and term."""
        return self._by_cause([fit.tidy(alpha) for fit in self._fits])

    def __getattr__(self, name: str) -> NoReturn:
        own = not name.startswith("_") and hasattr(CauseHazardResults, name)
        hint = f" Each cause has its own: res[cause].{name}." if own else ""
        raise AttributeError(f"CauseSpecificResults has no attribute {name!r}.{hint}")

    def incidence_curves(
        self, newdata: Any = None, cause: object = None, *, given: float | None = None
    ) -> Curves:
        """The absolute risk of a cause over time, one curve a row.

        Parameters
        ----------
        newdata : DataFrame or array, optional
            The fitted rows by default. A row with a missing value gives NaN.
        cause
            One of `causes`.
        given : float, optional
            A time by which there has been no event. The curves are the risk after it.
        """
        curves = self.for_cause(cause).curves_of(self.frame_of(newdata))
        return curves if given is None else curves.given(given)

    def incidence_of(self, frame: Frame, cause: Level) -> Curves:
        curves = AbsoluteRiskCurves(frame, self._fits, self._hazards, self._wanted(cause))
        return as_incidence(curves, cause)

    def curves_of(self, frame: Frame) -> Curves:
        """Survival free of every cause."""
        return AbsoluteRiskCurves(frame, self._fits, self._hazards, self._wanted(None))

    def marginal_curves(
        self, variable: str, values: ArrayLike | None = None, *, cause: object = None
    ) -> MarginalCurves:
        """A cause's risk, or without one the survival free of all, standardised over the rows.

        See `CoxResults.marginal_curves`.
        """
        fit = self if cause is None else self.for_cause(cause)
        influence = partial(HazardInfluence, self._fits, self._wanted(fit.cause))
        return standardise(fit, variable, values, influence, self._penalised)

    @property
    def end_of_follow_up(self) -> float:
        return float(self._hazards.steps.follow_up.max())

    def summary(self, alpha: float = 0.05) -> Summary:
        """Each cause's coefficients and measures of fit."""
        facts, footer, notes = list(self._facts), [], []
        tables: dict[str, pd.DataFrame] = {}
        summaries = [fit.summary(alpha) for fit in self._fits]
        for name, fit, own in zip(self._names, self._fits, summaries):
            facts.append(f"{name}: {fit.n_events} events")
            counted = [line for line in own.facts if not line.startswith("n= ")]
            facts += [f"{name}: {line}" for line in counted if line not in self._facts]
            tables |= dict(zip([name, f"{name}, hazard ratios"], list(own.tables)))
            footer += [f"{name}: {line}" for line in own.footer]
            for note in own.notes:
                shared = all(note in other.notes for other in summaries)
                notes.append(note if shared else f"{name}: {note}")
        if absent := [repr(each) for each in self.design.causes or () if each not in self.causes]:
            notes.append(f"No fitted row has the cause {first_few(absent)}, so it has no model.")
        return Summary(self.title, facts, tables, footer, list(dict.fromkeys(notes)))

    def plot(self, **options: Any) -> Figure:
        """A forest plot of each cause's hazard ratios, with the options of `CoxResults.plot`."""
        heights = [1.3 + 0.28 * min(len(fit.active), 40) for fit in self._fits]
        figure, axes = panels(len(heights), 1, (7, sum(heights)), height_ratios=heights)
        for ax, cause, fit in zip(axes, self.causes, self._fits):
            name = labelled(cause, options.get("labels"))
            fit.plot(ax, **options).set_title(literal(name), loc="left")
        return figure

    def report(
        self,
        path: PathLike,
        times: ArrayLike | None = None,
        *,
        labels: Mapping[str, str] | None = None,
        newdata: Any = None,
    ) -> None:
        """Write the summary, and each cause's plots and diagnostics; see `CoxResults.report`."""
        sections = partial(self.report_sections, times, labels, newdata)
        write_document(path, "Cause-specific model report", sections)

    def report_sections(
        self,
        times: ArrayLike | None = None,
        labels: Mapping[str, str] | None = None,
        newdata: Any = None,
    ) -> list[Section]:
        """The report's sections. Curves and scores are those of absolute risk."""
        sections = [section("Summary", lambda: report.brief(self.summary(), self._fits[0]))]
        for cause, fit in zip(self.causes, self._fits):
            name, own = labelled(cause, labels), report.coefficient_sections(fit, labels)
            own += report.prediction_sections(self.for_cause(cause), times, ci=not self._penalised)
            own.append(section("Proportional hazards", partial(_proportionality, fit, labels)))
            own += report.validation_sections(self.for_cause(cause), newdata, times)
            sections += [replace(part, heading=f"{name}: {part.heading}") for part in own]
        return sections

    def adjusted(
        self, score_variance: ScoreVariance | None = None, notes: Sequence[str] = ()
    ) -> Self:
        """A copy in which each cause's fit is `CoxResults.adjusted`."""
        fits = {cause: self[cause].adjusted(score_variance, notes) for cause in self.causes}
        return type(self)(self.model, self.options, fits)

    def save(self, path: PathLike, *, intervals: bool = False) -> None:
        """Write the results as JSON; `intervals` is as for `CoxResults.save`."""
        kept = check_flag("intervals", intervals) and not self._penalised
        left_out = {"design": None} if kept else {"design": None, "uncertainty": None}
        self._write(path, _fits=[fit._state(**left_out) for fit in self._fits])

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The results that `save` wrote. The causes' fits share one design."""
        results = super().from_state(state)
        design = {"design": results.design}
        results._fits = [cls._restore_fit(own | design) for own in state["_fits"]]
        if tuple(fit.event for fit in results._fits) != results.causes:
            raise ValueError("its causes and its fits do not match")
        return results

    @classmethod
    def _restore_fit(cls, state: dict[str, Any]) -> Any:
        return CauseHazardResults.from_state(state)

    def __repr__(self) -> str:
        causes = first_few(map(repr, self.causes))
        return f"<CauseSpecificResults: {self.nobs} rows, {self.n_events} events, causes {causes}>"

    @cached_property
    def _hazards(self) -> Hazards:
        return Hazards([fit.baseline for fit in self._fits])

    def _wanted(self, cause: Level | None) -> Bools:
        return np.array([cause is None or each == cause for each in self.causes])

    @property
    def _penalised(self) -> bool:
        return any(fit.penalty for fit in self._fits)

    @property
    def _names(self) -> list[str]:
        return [name_of(cause, "Cause") for cause in self.causes]


def _proportionality(fit: CauseHazardResults, labels: Mapping[str, str] | None) -> Summary:
    return fit.test_ph().summary(labels)
