"""The results of a Cox fit with tt() terms."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

import numpy as np
import pandas as pd

from arcsurv.base import by_row, without_dropped_rows
from arcsurv.checks import check_choice
from arcsurv.cox.baseline import Baseline
from arcsurv.cox.time_varying.curves import TimeVaryingCurves
from arcsurv.curves import last_times, read_times
from arcsurv.documents import Picture, Section, section
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.inference.chisquare import chi_square
from arcsurv.inference.wald import HazardRatios, reach
from arcsurv.numerics import exponential
from arcsurv.plotting.effects import plot_effect
from arcsurv.plotting.residuals import MOST_PANELS, panel_grid
from arcsurv.plotting.style import Panels, literal
from arcsurv.regression import RegressionResults, report
from arcsurv.risk.likelihood import PartialLikelihood

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from arcsurv.arrays import Floats, Ints
    from arcsurv.frame import Frame

_PLOTTED_TIMES = 400


class TimeVaryingCoxResults(RegressionResults[Any], HazardRatios):
    """A fitted Cox model in which some effects change over time.

    Tables, tests, curves, scores and `save` are as for `CoxResults`. Whatever needs one linear
    predictor for a row, such as `predict` and `effects`, takes it at the median event time.

    Examples
    --------
    >>> from arcsurv import RegCoxModel, datasets
    >>> formula = "Surv(time, status) ~ karno + tt(karno, log(t + 20))"
    >>> res = RegCoxModel.from_formula(formula, datasets.load_veteran()).fit(lam=0)
    >>> res.time_effects([10, 300])["hazard_ratio"].round(2).tolist()
    [0.95, 1.0]
    """

    kind, name = "cox_time_varying", "Cox"
    saved: ClassVar[dict[str, type]] = RegressionResults.saved | {
        "ties": str,
        "baseline": Baseline,
        "untimed_center": np.ndarray,
    }

    @cached_property
    def ties(self) -> str:
        """The rule for tied event times."""
        return self.model.ties

    @property
    def title(self) -> str:
        """The first line of the summary."""
        return f"Cox model with effects that change over time ({self.ties.capitalize()} ties)"

    @cached_property
    def untimed_center(self) -> Floats:
        """The mean row, before any column is multiplied by its function of time."""
        return self.model.untimed_center

    @cached_property
    def eta(self) -> Floats:
        """The linear predictor as the loss takes it."""
        return self.model.loss.stand_in.X @ self.beta

    def score_of(self, likelihood: Any, columns: Ints) -> Floats:
        """The gradient of a log-likelihood on some columns."""
        return likelihood.score[columns]

    def information_of(self, likelihood: Any, columns: Ints, **options: Any) -> Floats:
        """Minus its Hessian."""
        return likelihood.hessian[np.ix_(columns, columns)]

    def score_residuals_on(self, columns: Ints) -> Floats:
        """Each row's share of the score, summed over its risk sets, before its weight."""
        return self._residuals[1][:, columns]

    @cached_property
    def _residuals(self) -> tuple[Floats, Floats]:
        return self.model.loss.likelihood.residuals(self.beta)

    @cached_property
    def _concordance(self) -> tuple[float, float]:
        estimate = self.model.loss.likelihood.concordance(self.beta)
        return estimate.value, estimate.se(self.model.frame.cluster)

    def overall_statistics(self) -> dict[str, float]:
        """`lr`, `wald` and `score`."""
        null, active = self.null_likelihood, self.active
        score = chi_square(self.score_of(null, active), self.information_of(null, active))[0]
        return super().overall_statistics() | {"score": score}

    @cached_property
    def outcome_signature(self) -> str:
        """That of a Cox fit without tt(), with which this one can be compared."""
        return f"{PartialLikelihood(self.model.risk_sets, np.zeros(self.nobs)).loglik:.10g}"

    def sample_facts(self) -> dict[str, object]:
        """What two fits must share if their likelihoods are to be compared."""
        return {"ties": self.ties} | super().sample_facts()

    @cached_property
    def baseline(self) -> Baseline:
        """The hazard of the mean row."""
        frame, likelihood = self.model.frame, self.model.loss.likelihood
        follow_up, sets = last_times(frame.y.stop, frame.strata, frame.n_strata), likelihood.sets
        return Baseline(sets.time, sets.stratum, likelihood.log_hazard(self.beta), follow_up)

    @property
    def event_times(self) -> Floats:
        """The distinct times of events, stratum by stratum."""
        return self.baseline.time

    def curves_of(self, frame: Frame) -> TimeVaryingCurves:
        """Each row's covariates are held fixed, and their effects change."""
        effects = self.design.multipliers(self.baseline.time) * self.beta
        x, offset = frame.untimed - self.untimed_center, frame.offset - self.mean_offset
        return TimeVaryingCurves(frame, self.baseline, effects, x, offset)

    def residuals(self, kind: str = "martingale") -> pd.Series | pd.DataFrame:
        """The "martingale", "score" or "dfbeta" residuals, on the fitted rows' index."""
        frame = without_dropped_rows(self.model.frame)
        if (
            check_choice("kind, with tt(),", kind, ["martingale", "score", "dfbeta"])
            == "martingale"
        ):
            return by_row(frame, self._residuals[0], kind)
        values = self.influence() if kind == "dfbeta" else self.score_residuals_on(self.active)
        return pd.DataFrame(values, frame.index, np.array(self.design.names)[self.active])

    def test_ph(self, transform: str = "km") -> NoReturn:
        """Refused, as in R: this model does not assume proportional hazards."""
        raise ArcsurvError(
            "A model with tt() does not assume proportional hazards. The tests of its tt() terms "
            "show whether an effect changes, and plot_time_effects() shows how."
        )

    def time_effects(self, times: ArrayLike, alpha: float = 0.05) -> pd.DataFrame:
        """The hazard ratio of each column in a tt() term, at these times.

        It joins the column's own term with its tt() terms, and leaves interactions out.

        Returns
        -------
        DataFrame
            By `term` and `time`: `coef`, `hazard_ratio` and, without a penalty, `lower`, `upper`.
        """
        grid, bases = read_times(times), self.design.covariates.untimed_names
        terms = list(dict.fromkeys(bases[j] for j in self.design.covariates.timed_columns))
        g = self.design.multipliers(grid)
        R = np.concatenate([g * (np.array(bases) == term) for term in terms])[:, self.active]
        coef = R @ self.estimates
        table = {"coef": coef, "hazard_ratio": exponential(coef)}
        if not self.penalty:
            se = np.sqrt(((R @ self.covariance()) * R).sum(axis=1).clip(0))
            margin = se * reach(alpha, self.degrees_of_freedom(R))
            table |= {"lower": exponential(coef - margin), "upper": exponential(coef + margin)}
        return pd.DataFrame(
            table, pd.MultiIndex.from_product([terms, grid], names=["term", "time"])
        )

    def plot_time_effects(
        self, terms: str | list[str] | None = None, ax: Panels = None, *, alpha: float = 0.05
    ) -> Any:
        """Draw each changing hazard ratio against time, with its band.

        Parameters
        ----------
        terms : str or list of str, optional
            Variables or columns; by default the first 12 columns that change.
        ax : Axes or list of Axes, optional
            One for each panel.

        Returns
        -------
        The Axes of one panel, or the Figure of several
        """
        events = self.event_times
        times = np.unique(np.quantile(events, np.linspace(0, 1, _PLOTTED_TIMES), method="lower"))
        times = np.union1d(times, np.linspace(times[0], times[-1], _PLOTTED_TIMES))
        table = self.time_effects(times, alpha)
        shown = changing = list(table.index.unique("term"))
        if terms is not None:
            bases = self.design.covariates.untimed_names
            asked = [bases[j] for term in np.ravel(terms) for j in self.design.columns_of(term)]
            if not (shown := [name for name in changing if name in asked]):
                raise ArcsurvError(f"{terms} is in no tt() term. These are: {first_few(changing)}.")
        figure, grid = panel_grid(len(shown[:MOST_PANELS]), ax)
        for own, name in zip(grid, shown):
            curve = table.loc[name].reindex(columns=["hazard_ratio", "lower", "upper"])
            plot_effect({"": curve.rename_axis("Time")}, None, "Hazard ratio", own)
            own.set_title(literal(name), loc="left", size=10)
        return grid[0] if len(grid) == 1 else figure

    def report_sections(
        self, times: ArrayLike | None = None, labels: Mapping[str, str] | None = None
    ) -> list[Section]:
        """The report's sections, with the effects over time."""
        over_time = section(
            "Effects over time", lambda: Picture.of(self.plot_time_effects(), "Effects over time")
        )
        return [
            section("Summary", lambda: report.brief(self.summary(), self)),
            *report.coefficient_sections(self, labels),
            over_time,
            *report.prediction_sections(self, times, ci=False),
        ]
