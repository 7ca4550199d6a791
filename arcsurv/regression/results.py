"""The results of any regression."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse

from arcsurv.arrays import Bools, Floats
from arcsurv.documents import Section, write_document
from arcsurv.effects import Effects
from arcsurv.effects.variables import Variables
from arcsurv.inference.chisquare import chi_square, table_of_tests
from arcsurv.marginal import MarginalCurves, standardise
from arcsurv.metrics import concordance
from arcsurv.penalties import OSCAR, ElasticNet, GroupLasso
from arcsurv.regression import report, summary
from arcsurv.regression.bootstrap import Bootstrap
from arcsurv.regression.crossval import CrossValidation
from arcsurv.regression.debiased import Debiased
from arcsurv.regression.estimate import WarmStart
from arcsurv.regression.fitted import Fitted, RegressionT, ScoreVariance
from arcsurv.regression.likelihood_tests import LikelihoodRatio, compare_nested, effective_df

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from arcsurv.frame import Frame
    from arcsurv.io import PathLike
    from arcsurv.tables import Summary

_MOST_DESCRIBED = 500  # columns; the quartiles of more would take longer than the rest of saving


class RegressionResults(Fitted[RegressionT], Effects):
    """A fitted regression, with or without a penalty. Everything is computed when first read.

    A subclass gives `name`, `ratio` and `curves_of`; to be saved, also `kind`, and in `saved`
    whatever its curves read.
    """

    name: str  # as in "the Cox model"
    saved: ClassVar[dict[str, type]] = {
        **dict.fromkeys(["beta", "center", "bread", "sandwich"], np.ndarray),
        **dict.fromkeys(["active", "aliased", "unbounded"], np.ndarray),
        **dict.fromkeys(["lam", "kkt", "llf", "llnull", "df_model", "mean_offset"], float),
        **dict.fromkeys(["concordance", "concordance_se"], float),
        **dict.fromkeys(["nobs", "n_events", "n_clusters"], int),
        **dict.fromkeys(["penalty", "outcome_signature"], str),
        **dict.fromkeys(["converged", "robust"], bool),
        **dict.fromkeys(["facts", "notes"], list),
        "ancillary": dict,
        "variables": Variables,
        "prior_weight": float,
        "prior_beta": np.ndarray,
        "overall_tests": pd.DataFrame,
        "cv": CrossValidation,
    }
    robust_note = (
        "The likelihood ratio test takes the rows as independent and the weights as counts; the "
        "Wald test does not."
    )
    added_notes: Sequence[str] = ()

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The results that `save` wrote, if their arrays fit together."""
        not_in_format_1 = dict.fromkeys(["n_clusters", "prior_weight", "prior_beta", "variables"])
        fit = super().from_state({"ancillary": {}, **not_in_format_1} | state)
        if not fit.beta.shape == fit.center.shape == (len(fit.design.names),):
            raise ValueError("its arrays do not fit together")
        return fit

    @cached_property
    def prior_weight(self) -> float | None:
        """How far the fit trusted its `prior`, from 0 (the data reject it) to 1."""
        borrowed = self.estimate.borrowed
        return None if borrowed is None else borrowed.weight

    @cached_property
    def prior_beta(self) -> Floats | None:
        """The prior's coefficients, on our columns and of the same kind as `beta`."""
        borrowed = self.estimate.borrowed
        return None if borrowed is None else self.model.reported(borrowed.centre)[0]

    @cached_property
    def llf(self) -> float:
        """The log-likelihood at the estimate, without the penalty."""
        return float(self.likelihood.loglik)

    @cached_property
    def llnull(self) -> float:
        """The log-likelihood with every column's coefficient zero."""
        return float(self.null_likelihood.loglik)

    @cached_property
    def df_model(self) -> float:
        """The number of columns' coefficients; under a penalty, the effective number."""
        return effective_df(self)

    @property
    def aic(self) -> float:
        """-2 llf + 2 parameters, which are `df_model` and any intercept and scales."""
        return -2 * self.llf + 2 * (self.df_model + len(self.ancillary))

    @property
    def bic(self) -> float:
        """-2 llf + log(n_events) parameters, as in R."""
        return float(-2 * self.llf + np.log(self.n_events) * (self.df_model + len(self.ancillary)))

    @cached_property
    def concordance(self) -> float:
        """Harrell's C on the fitted rows, within strata."""
        return self._concordance[0]

    @cached_property
    def concordance_se(self) -> float:
        """The standard error of `concordance`, by cluster if there is one."""
        return np.nan if self.n_clusters == 1 else self._concordance[1]

    @cached_property
    def _concordance(self) -> tuple[float, float]:
        frame = self.model.frame
        c = concordance(
            frame.y,
            self.eta,
            weights=frame.weights,
            strata=frame.strata,
            cluster=frame.cluster,
            cause=self.cause,
        )
        return float(c.estimate), float(c.se)

    @property
    def tests(self) -> pd.DataFrame:
        """Tests that every column's coefficient is zero, such as `lr` and `wald`."""
        self.covariance()  # a fit that has none says why
        return self.overall_tests.copy()

    @cached_property
    def overall_tests(self) -> pd.DataFrame:
        """What `tests` gives a copy of."""
        statistics = self.overall_statistics().items()
        return table_of_tests([(name, value, len(self.active)) for name, value in statistics])

    def overall_statistics(self) -> dict[str, float]:
        """The chi-square statistics of `tests`."""
        k = len(self.active)
        wald = chi_square(self.beta[self.active], self.covariance()[:k, :k])[0]
        return {"lr": 2 * (self.llf - self.llnull), "wald": wald}

    @cached_property
    def outcome_signature(self) -> str:
        """Equal for fits whose likelihoods can be compared: the likelihood with no predictor."""
        return f"{self.model.loss.at(np.zeros(self.nobs)).loglik:.10g}"

    def sample_facts(self) -> dict[str, object]:
        """What two fits must share if their likelihoods are to be compared."""
        signature = {"event times, strata or weights": self.outcome_signature}
        return {"rows": self.nobs, "events": self.n_events, **signature}

    def compare_lr_test(self, restricted: Self) -> LikelihoodRatio:
        """Test a smaller model of the same rows against this one: (statistic, p-value, df)."""
        return compare_nested(self, restricted)

    @property
    def title(self) -> str:
        """The first line of the summary."""
        return f"{self.name} model"

    @cached_property
    def facts(self) -> list[str]:
        """The lines of the summary that say what was fitted."""
        return summary.facts(self)

    def coefficient_tables(self, alpha: float) -> list[pd.DataFrame]:
        """The tables of an unpenalised fit's summary."""
        return summary.wald_tables(self, self.robust, alpha)

    def measures(self) -> list[str]:
        """The lines of the summary that say how well the model fits."""
        return [f"Concordance= {self.concordance:.3f}  (se = {self.concordance_se:.3f} )"]

    @cached_property
    def notes(self) -> list[str]:
        """What the summary says about the data and the fit."""
        return summary.notes_on(self)

    def summary(self, alpha: float = 0.05) -> Summary:
        """The fit as R would print it, with `as_text()`, `as_html()` and `as_latex()`."""
        return summary.summarise(self, alpha)

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """A row a term: `coef` and its ratio; without a penalty, tests and limits too."""
        if not self.penalty:
            return super().tidy(alpha)
        table = pd.concat([self.params, self.ratios], axis=1)
        return table.rename_axis(
            index="term", columns=f"shrunken by a penalty (lambda {self.lam:.3g})"
        )

    @property
    def has_rows(self) -> bool:
        """Whether the training rows are here, which they are not in a saved model."""
        return self._model is not None

    def _model_on(self, frame: Frame) -> RegressionT:
        return self.warmed(super()._model_on(frame))

    def warmed(self, model: RegressionT) -> RegressionT:
        """A model of other rows of this design, set to start from these results."""
        if model.frame.design is self.model.frame.design and not len(self.unbounded):
            model.warm_start = WarmStart(np.nan_to_num(self.estimate.beta), self.lam)
        return model

    @property
    def takes_copies(self) -> bool:
        """Not with a prior, or with a penalty that may count the rows, as the adaptive one does."""
        by_weights = isinstance(self.estimate.penalty, ElasticNet | GroupLasso | OSCAR | None)
        return self.model.takes_copies and by_weights and self.estimate.borrowed is None

    def refitted(self, change: Callable[[Frame], Frame], kept: Bools) -> Self:
        """The unpenalised fit to the `kept` rows, after a `change` of the frame's columns."""
        frame = change(self.model.frame.verified()).take(kept)
        fit = type(self.model).from_frame(frame, **self.model.settings).fit(lam=0)
        if (variance := self.custom_score_variance) is None:
            return fit
        placing = sparse.eye_array(len(kept), format="csc")[:, np.flatnonzero(kept)]
        return fit.adjusted(lambda residuals: variance(placing @ residuals))

    def bootstrap(
        self, reps: int = 200, seed: int = 0, n_jobs: int = 1, progress: bool | None = None
    ) -> Bootstrap:
        """Repeat the whole fit on `reps` resamples of the rows, or of the clusters."""
        return Bootstrap(self, reps, seed, n_jobs, progress)

    def marginal_curves(
        self, variable: str, values: ArrayLike | None = None, *, cause: object = None
    ) -> MarginalCurves:
        """The mean curve of the fitted subjects, had they all the same value of a variable.

        Parameters
        ----------
        variable : str
            A column of the data that the model uses, usually the treatment.
        values : list, optional
            A curve for each, the first being the reference. By default the variable's levels.
        cause : optional
            For a model of competing risks.

        Returns
        -------
        MarginalCurves
            Curves with a row a value, which also have `difference` and `rmst_difference`.
        """
        fit = self.for_cause(cause)
        return standardise(fit, variable, values, self.mean_influence, bool(self.penalty))

    def debiased(self) -> Debiased:
        """The estimate with its shrinkage undone, which has standard errors and tests."""
        return Debiased(self)

    def report(
        self,
        path: PathLike,
        times: ArrayLike | None = None,
        *,
        labels: Mapping[str, str] | None = None,
        newdata: Any = None,
    ) -> None:
        """Write the summary, effects, diagnostics and plots as one web page, or one Word file.

        Parameters
        ----------
        path : str or path
            Ends in .html, or in .docx, which needs `arcsurv[word]`.
        times : array-like, optional
            The horizons of the scores and of calibration. By default, one round time near the
            median event time.
        labels : dict, optional
            Words for variables and levels, as in `table`.
        newdata : DataFrame, optional
            New patients, on whom the model is assessed in a last section.
        """

        def sections() -> list[Section]:
            external = report.validation_sections(self, newdata, times)
            return [*self.report_sections(times, labels), *external]

        write_document(path, f"{self.name} model of {self.model.endog_names}", sections)

    def report_sections(
        self, times: ArrayLike | None = None, labels: Mapping[str, str] | None = None
    ) -> list[Section]:
        """The sections of the report on the fitted rows."""
        return [*report.sections(self, times, labels), *self.diagnostic_sections(labels)]

    def diagnostic_sections(self, labels: Mapping[str, str] | None = None) -> list[Section]:
        """The report's checks of this kind of model."""
        return []

    def _state(self, **instead: Any) -> dict[str, Any]:
        if len(self.active) > _MOST_DESCRIBED:
            instead |= {"variables": None}
        if self.penalty:
            instead |= {"bread": None, "sandwich": None, "overall_tests": None}
        elif self.n_clusters is not None and self.n_clusters <= len(self.bread):
            instead |= {"sandwich": None, "overall_tests": None}
        return super()._state(**instead)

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
        results = type(self)(self.model, self.estimate, self.options, self.cv)
        results.custom_score_variance = score_variance or self.custom_score_variance
        results.added_notes = [*self.added_notes, *notes]
        return results

    def __repr__(self) -> str:
        sizes = f"{self.nobs} rows, {self.n_events} events"
        terms = f"{len(self.active)} of {len(self.beta)} coefficients"
        return f"<{type(self).__name__}: {sizes}, {terms}, lam={self.lam:.4g}>"
