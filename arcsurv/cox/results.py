"""The results of a Cox fit."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from arcsurv.cox import inference, prediction, residuals, summary
from arcsurv.cox.baseline import Baseline, Uncertainty
from arcsurv.cox.crossval import CrossValidation
from arcsurv.cox.fitted import FittedCox, ScoreVariance
from arcsurv.cox.proportionality import ProportionalityTest
from arcsurv.inference.wald import WaldInference
from arcsurv.metrics import concordance
from arcsurv.plotting.forest import plot_forest
from arcsurv.risk.likelihood import PartialLikelihood

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from arcsurv.cox.bootstrap import Bootstrap
    from arcsurv.cox.debiased import Debiased
    from arcsurv.io import PathLike
    from arcsurv.tables import Summary


class CoxResults(FittedCox, WaldInference):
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

    kind = "cox"
    saved: ClassVar[dict[str, type]] = {
        **dict.fromkeys(["beta", "center", "bread", "sandwich"], np.ndarray),
        **dict.fromkeys(["active", "aliased", "unbounded"], np.ndarray),
        **dict.fromkeys(["lam", "kkt", "llf", "llnull", "df_model", "mean_offset"], float),
        **dict.fromkeys(["concordance", "concordance_se"], float),
        **dict.fromkeys(["nobs", "n_events"], int),
        **dict.fromkeys(["ties", "penalty", "outcome_signature"], str),
        **dict.fromkeys(["converged", "robust"], bool),
        **dict.fromkeys(["facts", "notes"], list),
        "overall_tests": pd.DataFrame,
        "cv": CrossValidation,
        "baseline": Baseline,
        "uncertainty": Uncertainty,
    }

    added_notes: Sequence[str] = ()

    @cached_property
    def nobs(self) -> int:
        """The number of rows used."""
        return len(self.model.frame)

    @cached_property
    def n_events(self) -> int:
        """The number of events, unweighted."""
        return int(self.model.frame.y.event.sum())

    @cached_property
    def facts(self) -> list[str]:
        """The lines of the summary that say what was fitted."""
        return summary.facts(self)

    @cached_property
    def llf(self) -> float:
        """The log partial likelihood at the estimate, without the penalty."""
        return self.likelihood.loglik

    @cached_property
    def llnull(self) -> float:
        """The log partial likelihood with every coefficient zero."""
        return self.null_likelihood.loglik

    @cached_property
    def df_model(self) -> float:
        """The number of coefficients; under a penalty, the effective number."""
        return inference.effective_df(self)

    @property
    def aic(self) -> float:
        """-2 llf + 2 df_model."""
        return -2 * self.llf + 2 * self.df_model

    @property
    def bic(self) -> float:
        """-2 llf + log(n_events) df_model, as in R."""
        return float(-2 * self.llf + np.log(self.n_events) * self.df_model)

    @cached_property
    def concordance(self) -> float:
        """Harrell's C on the fitted rows, within strata."""
        return float(self._ranking.estimate)

    @cached_property
    def concordance_se(self) -> float:
        """The standard error of `concordance`, by cluster if there is one."""
        return float(self._ranking.se)

    @cached_property
    def _ranking(self) -> Any:
        frame = self.model.frame
        return concordance(
            frame.y, self.eta, weights=frame.weights, strata=frame.strata, cluster=frame.cluster
        )

    @property
    def tests(self) -> pd.DataFrame:
        """The `lr`, `wald` and `score` tests of all coefficients, and `robust_score` if robust."""
        self.refuse_penalty()
        return self.overall_tests.copy()

    @cached_property
    def overall_tests(self) -> pd.DataFrame:
        """What `tests` gives a copy of."""
        return inference.overall_tests(self)

    @cached_property
    def outcome_signature(self) -> str:
        """Equal for fits whose likelihoods can be compared: the likelihood with no predictor."""
        return f"{PartialLikelihood(self.model.risk_sets, np.zeros(self.nobs)).loglik:.10g}"

    def compare_lr_test(self, restricted: CoxResults) -> inference.LikelihoodRatio:
        """Test a smaller model of the same rows against this one: (statistic, p-value, df)."""
        return inference.compare_nested(self, restricted)

    @cached_property
    def notes(self) -> list[str]:
        """What the summary says about the data and the fit."""
        return summary.notes_on(self)

    def summary(self, alpha: float = 0.05) -> Summary:
        """The fit as R would print it, with `as_text()`, `as_html()` and `as_latex()`."""
        return summary.summarise(self, alpha)

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """A row a term: `coef` and `hazard_ratio`; without a penalty, tests and limits too."""
        if self.penalty:
            return pd.concat([self.params, self.hazard_ratios], axis=1).rename_axis("term")
        return super().tidy(alpha)

    def plot(self, ax: Axes | None = None, *, alpha: float = 0.05) -> Axes:
        """A forest plot of the hazard ratios; under a penalty, of those kept, without intervals."""
        if self.penalty:
            return plot_forest(self.params.iloc[self.active], None, alpha, ax)
        return super().plot(ax, alpha=alpha)

    def predict(self, newdata: Any = None, which: str = "lp") -> Any:
        """Predict for each row; higher is worse.

        Parameters
        ----------
        newdata : DataFrame or array, optional
            The fitted rows by default. A row with a gap gives NaN.
        which : {"lp", "risk", "expected", "terms"}
            x'beta + offset; the hazard relative to the mean row's; the expected number of events
            in the row's own follow-up; or a DataFrame of each term's part of log(risk).
        """
        return prediction.predict(self, newdata, which)

    def baseline_hazard(self, times: Any = None, centered: bool = False) -> pd.DataFrame:
        """The baseline: `time`, `hazard` (its jump there), `cumhaz`, `survival` and any `stratum`.

        Parameters
        ----------
        times : array-like, optional
            By default each stratum's event times.
        centered : bool
            For the mean row, and not for covariates and offset zero.
        """
        log_ratio = 0 if centered else -float(self.center @ self.beta + self.mean_offset)
        return self.baseline.table(times, log_ratio, self.design.strata_labels)

    def residuals(self, kind: str = "martingale") -> Any:
        """Residuals on the fitted rows' index.

        Parameters
        ----------
        kind : str
            "martingale" and "deviance" give a Series, "score" and "dfbeta" a column a term.
            "schoenfeld" and "scaled_schoenfeld" have a row an event, by stratum and then time.
        """
        return residuals.residuals(self, kind)

    def plot_residuals(self, kind: str = "deviance", terms: Any = None, ax: Any = None) -> Any:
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
        from arcsurv.cox.bootstrap import Bootstrap

        return Bootstrap(self, reps, seed, n_jobs, progress)

    def debiased(self) -> Debiased:
        """The estimate with its shrinkage undone, which has standard errors and tests."""
        from arcsurv.cox.debiased import Debiased

        return Debiased(self)

    def report(self, path: PathLike) -> None:
        """Write one self-contained HTML page of the summary, diagnostics and plots."""
        from arcsurv.cox.report import write_report

        write_report(self, path)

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
        if self.penalty:
            self._write(path, bread=None, sandwich=None, overall_tests=None, uncertainty=None)
        elif intervals:
            self._write(path)
        else:
            self._write(path, uncertainty=None)

    def adjusted(
        self, score_variance: ScoreVariance | None = None, notes: Sequence[str] = ()
    ) -> Self:
        """A copy for rows that were sampled by a design of their own.

        Parameters
        ----------
        score_variance : callable, optional
            From the unweighted score residuals (rows, k) to the variance of the weighted score
            (k, k): the middle of the sandwich, which then becomes the default covariance.
        notes : list of str
            Sentences for the summary. Both survive `save`.
        """
        results = copy.copy(self)
        for stale in ("robust", "sandwich", "overall_tests", "notes"):
            vars(results).pop(stale, None)
        results.custom_score_variance = score_variance or self.custom_score_variance
        results.added_notes = [*self.added_notes, *notes]
        return results

    def __repr__(self) -> str:
        terms = f"{len(self.active)} of {len(self.beta)} coefficients"
        return (
            f"<CoxResults: {self.nobs} rows, {self.n_events} events, {terms}, lam={self.lam:.4g}>"
        )
