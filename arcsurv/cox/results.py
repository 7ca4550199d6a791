"""The results of a Cox fit."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import pandas as pd

from arcsurv.arrays import Floats
from arcsurv.checks import check_flag
from arcsurv.cox import prediction, residuals
from arcsurv.cox.baseline import Baseline, CoxCurves, Uncertainty
from arcsurv.cox.bootstrap import Bootstrap
from arcsurv.cox.debiased import Debiased
from arcsurv.cox.hazards import ProportionalHazards
from arcsurv.cox.proportionality import ProportionalityTest
from arcsurv.distributed.inputs import remote_rows
from arcsurv.documents import Picture, Section, section
from arcsurv.exceptions import ArcsurvError
from arcsurv.inference.chisquare import chi_square
from arcsurv.inference.wald import HazardRatios
from arcsurv.plotting.style import Panels
from arcsurv.regression import RegressionResults

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from arcsurv.cox.model import RegCoxModel  # noqa: F401  (named in the bases)
    from arcsurv.frame import Frame
    from arcsurv.io import PathLike
    from arcsurv.risk.likelihood import PartialLikelihood


class CoxResults(
    RegressionResults["RegCoxModel"], ProportionalHazards["RegCoxModel"], HazardRatios
):
    """A fitted Cox model, with or without a penalty. Everything is computed when first read.

    Attributes
    ----------
    lam : float
        The penalty's weight; 0 for none.
    converged, kkt : bool, float
        Whether the fit reached its optimum, and the largest violation of the conditions for one.
    cv : CrossValidation or None
        How `lam` was chosen.

    Examples
    --------
    >>> from arcsurv import RegCoxModel, datasets
    >>> lung = datasets.load_lung()
    >>> res = RegCoxModel.from_formula("Surv(time, status) ~ age + sex", lung).fit(lam=0)
    >>> res.params.round(6).tolist(), res.n_events
    ([0.017045, -0.513219], 165)
    """

    kind, name = "cox", "Cox"
    saved: ClassVar[dict[str, type]] = RegressionResults.saved | {
        "ties": str,
        "baseline": Baseline,
        "uncertainty": Uncertainty,
    }
    robust_note = (
        "The likelihood ratio and score tests take the rows as independent and the weights as "
        "counts; the Wald and robust score tests do not."
    )
    likelihood: PartialLikelihood
    null_likelihood: PartialLikelihood

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The results that `save` wrote, if their arrays fit together."""
        fit = super().from_state(state)
        base, sets = fit.baseline, len(fit.baseline.time)
        shapes: list[Any] = [(base.follow_up, len(fit.design.strata_labels) or 1)]
        shapes += [(base.time, sets), (base.stratum, sets), (base.log_hazard, sets)]
        if fit.uncertainty is not None:
            shapes += [
                (fit.uncertainty.log_hazard_variance, sets),
                (fit.uncertainty.means, sets, len(fit.active)),
            ]
        if any(array.shape != tuple(shape) for array, *shape in shapes):
            raise ValueError("its arrays do not fit together")
        return fit

    @cached_property
    def ties(self) -> str:
        """The rule for tied event times."""
        return self.model.ties

    @property
    def title(self) -> str:
        """The first line of the summary."""
        return f"Cox proportional hazards model ({self.ties.capitalize()} ties)"

    def score_residuals_of(self, x: Floats) -> Floats:
        """Each row's share of the score of these centred columns, before its weight."""
        return self.likelihood.score_residuals(x)

    def overall_statistics(self) -> dict[str, float]:
        """`lr`, `wald` and `score`, and `robust_score` if the covariance is robust."""
        null, active = self.null_likelihood, self.active
        statistics, score = super().overall_statistics(), self.score_of(null, active)
        statistics["score"] = chi_square(score, self.information_of(null, active))[0]
        if self.robust:
            statistics["robust_score"] = chi_square(score, self.score_variance_of(null))[0]
        return statistics

    def score_variance_of(self, likelihood: PartialLikelihood) -> Floats:
        """The middle of the sandwich, for the score of this likelihood."""
        return self.score_variance_from(partial(self.by_blocks, likelihood.score_residuals))

    def frame_of(self, newdata: Any, **needs: bool) -> Frame:
        """As `Results.frame_of`. Rows that are on Dask's workers stay there."""
        rows = remote_rows(newdata, self.design, scored=needs.get("outcome", False))
        return super().frame_of(rows, **needs)

    def sample_facts(self) -> dict[str, object]:
        """What two fits must share if their likelihoods are to be compared."""
        return {"ties": self.ties} | super().sample_facts()

    @cached_property
    def uncertainty(self) -> Uncertainty | None:
        """What the limits of curves need; None if a saved model left it out."""
        means = self.by_blocks(self.likelihood.means, self.active)
        return Uncertainty(self.likelihood.log_hazard_variance, means)

    def curves_of(self, frame: Frame) -> CoxCurves:
        """exp(-H(t) exp(x'beta + offset)), with each row's covariates held fixed over time."""
        return CoxCurves(frame, self.baseline, self.eta_of(frame), self._inference)

    def _inference(self, frame: Frame) -> tuple[Uncertainty, Floats, Floats]:
        covariance = self.covariance()
        if self.uncertainty is None:
            raise ArcsurvError(
                "The limits of curves need the training rows, which a saved model does not hold. "
                "Fit the model again, or use save(path, intervals=True), whose file gives away "
                "patients' covariates."
            )
        return self.uncertainty, covariance, self.centred(self.active, frame.verified().X)

    def predict(self, newdata: Any = None, which: str = "lp") -> pd.Series | pd.DataFrame:
        """Predict for each row; higher is worse.

        Parameters
        ----------
        newdata : DataFrame or array, optional
            The fitted rows by default. A row with a missing value gives NaN.
        which : {"lp", "risk", "expected", "terms"}
            x'beta + offset; the hazard relative to the mean row's; the expected number of events
            in the row's own follow-up; or a DataFrame of each term's part of log(risk).
        """
        return prediction.predict(self, newdata, which)

    def baseline_hazard(
        self, times: ArrayLike | None = None, centered: bool = False
    ) -> pd.DataFrame:
        """The baseline: `time`, `hazard` (its jump there), `cumhaz`, `survival` and any `stratum`.

        Parameters
        ----------
        times : array-like, optional
            By default each stratum's event times.
        centered : bool
            For the mean row, and not for covariates and offset zero.
        """
        at_zero = -float(self.center @ self.beta + self.mean_offset)
        log_ratio = 0 if check_flag("centered", centered) else at_zero
        return self.baseline.table(times, log_ratio, self.design.strata_labels)

    def residuals(self, kind: str = "martingale") -> pd.Series | pd.DataFrame:
        """Residuals on the fitted rows' index.

        Parameters
        ----------
        kind : str
            "martingale" and "deviance" give a Series, "score" and "dfbeta" a column a term.
            "schoenfeld" and "scaled_schoenfeld" have a row an event, by stratum and then time.
        """
        return residuals.residuals(self, kind)

    def plot_residuals(
        self, kind: str = "deviance", terms: str | list[str] | None = None, ax: Panels = None
    ) -> Any:
        """Plot residuals: the Axes of one panel, or the Figure of several.

        Parameters
        ----------
        kind : str
            As for `residuals`. Those with a column a term are drawn against time or row number.
        terms : str or list of str, optional
            Which to draw. Martingale and deviance residuals are drawn against these, which shows
            whether they need transforming, and by default against the linear predictor.
        ax : Axes or list of Axes, optional
            One for each panel.
        """
        return residuals.plot_residuals(self, kind, terms, ax)

    def test_ph(self, transform: str = "km") -> ProportionalityTest:
        """Test proportional hazards as R's cox.zph does; gives `table` and `plot()`.

        Parameters
        ----------
        transform : {"km", "rank", "identity", "log"}
            The scale of time on which an effect may drift.
        """
        return ProportionalityTest(self, transform)

    def bootstrap(
        self, reps: int = 200, seed: int = 0, n_jobs: int = 1, progress: bool | None = None
    ) -> Bootstrap:
        """Repeat the whole fit on `reps` resamples of the rows, or of the clusters."""
        return Bootstrap(self, reps, seed, n_jobs, progress)

    def debiased(self) -> Debiased:
        """The estimate with its shrinkage undone, which has standard errors and tests."""
        return Debiased(self)

    def diagnostic_sections(self, labels: Mapping[str, str] | None = None) -> list[Section]:
        """The report's checks: proportional hazards and the residuals."""
        proportionality = cache(self.test_ph)
        return [
            section(
                "Proportional hazards",
                "A line that stays level shows an effect that is constant over time.",
                lambda: proportionality().summary(labels),
                lambda: Picture.of(proportionality().plot(labels=labels), "Coefficients over time"),
            ),
            section(
                "Residuals",
                "A deviance residual beyond about 3 marks an event that came much sooner (above) "
                "or later (below) than predicted.",
                lambda: Picture.of(self.plot_residuals(), "Deviance residuals"),
            ),
        ]

    def save(self, path: PathLike, *, intervals: bool = False) -> None:
        """Write the results as JSON, without the training rows, for `arcsurv.load`.

        Parameters
        ----------
        path : str or path
            A file that is already there is replaced only once the new one is whole.
        intervals : bool
            Also keep what the confidence limits of an unpenalised model's curves need: the mean
            covariates of each risk set. Patients' rows can be worked out from those, so guard
            such a file as you would the data.
        """
        if check_flag("intervals", intervals) and not self.penalty:
            self._write(path)
        else:
            self._write(path, uncertainty=None)
