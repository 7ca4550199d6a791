"""The results of a regression on several imputations."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from arcsurv.base import Model, Results
from arcsurv.checks import check_flag
from arcsurv.curves.pooled import PooledCurves
from arcsurv.effects import Effects
from arcsurv.effects.variables import Variables
from arcsurv.exceptions import ArcsurvError
from arcsurv.inference.rubin import RubinInference, combine_tests
from arcsurv.io import PathLike, write_model
from arcsurv.marginal.pooled import PooledMarginalCurves
from arcsurv.numerics import exponential
from arcsurv.regression.results import RegressionResults
from arcsurv.regression.summary import headed, summarise
from arcsurv.tables import Summary

if TYPE_CHECKING:
    from arcsurv.arrays import Bools, Floats
    from arcsurv.curves import Curves
    from arcsurv.documents import Section
    from arcsurv.frame import Frame

# The same in every imputation.
_SHARED = {"name", "lam", "cv", "ties", "dist", "causes", "n_clusters", "robust", "prior_beta"}
_SHARED |= {"refuse_few_clusters", "refuse_penalty", "event", "event_times", "prior_weight"}
# Methods of some kinds of fit that read only what is pooled.
_BORROWED = {"time_effects", "plot_time_effects"}
_AVERAGED = {"concordance", "llf", "llnull", "df_model", "aic", "bic"}


class PooledEffects(RubinInference, Effects):
    """Pooled estimates, with the contrasts, tests and tables of any regression."""

    def __init__(self, fits: Sequence[Any]) -> None:
        self.pool(fits)

    @property
    def model(self) -> Any:
        """The model of the first imputation."""
        return self.fits[0].model

    @property
    def title(self) -> str:
        """The first line of the summary."""
        return f"{self.fits[0].title}, pooled over {len(self.fits)} imputations"

    def refitted(self, change: Callable[[Frame], Frame], kept: Bools) -> PooledEffects:
        """The unpenalised fits to the `kept` rows, after a `change` of the frame's columns."""
        return PooledEffects([fit.refitted(change, kept) for fit in self.fits])

    def coefficient_tables(self, alpha: float) -> list[pd.DataFrame]:
        """The coefficients with their t tests, and their ratios with limits."""
        tests = {"coef": self.params, "exp(coef)": exponential(self.params), "se(coef)": self.bse}
        tests |= {
            "df": self.df.fillna(0).round().astype(int),
            "t": self.tvalues,
            "Pr(>|t|)": self.pvalues,
        }
        limits = headed(exponential(self.conf_int(alpha)), alpha)
        ratios = pd.DataFrame({"exp(coef)": self.ratios, **limits, "fmi": self.fmi.round(2)})
        return [pd.DataFrame(tests), ratios.loc[self.ratios.index]]

    def summary(self, alpha: float = 0.05) -> Summary:
        """The estimates with their tests and intervals."""
        return replace(
            self.fits[0].summary(alpha), title=self.title, tables=self.coefficient_tables(alpha)
        )


class PooledResults(PooledEffects, Results[Any]):
    """A regression fitted to several imputations, as `missing="impute"` and `pool` give it.

    It has the tables, tests, effects, curves, scores and report of one fit. Without a penalty they
    follow Rubin's rules. With one, all imputations share one set of coefficients.

    Attributes
    ----------
    fits : list
        The results of each imputation, for residuals and other diagnostics.
    df, fmi : Series
        Each coefficient's degrees of freedom, and its fraction of missing information.

    Examples
    --------
    >>> from arcsurv import RegCoxModel, datasets
    >>> formula, lung = "Surv(time, status) ~ age + meal_cal", datasets.load_lung()
    >>> res = RegCoxModel.from_formula(formula, lung, missing="impute").fit(lam=0)
    >>> res.nobs, bool(res.fmi["meal_cal"] > res.fmi["age"])
    (228, True)
    """

    kind = "pooled"
    saved: ClassVar[dict[str, type]] = {"variables": Variables}

    def __init__(
        self, fits: Sequence[Any], model: Model | None = None, options: dict[str, Any] | None = None
    ) -> None:
        self._model, self.options = model or fits[0]._model, options or {}
        self.pool(fits)
        self.penalty, self.cause = fits[0].penalty, fits[0].cause
        self.converged = all(fit.converged for fit in fits)
        self.kkt = max(fit.kkt for fit in fits)
        self.unbounded = np.unique(np.concatenate([fit.unbounded for fit in fits]))

    model = Results.model
    bootstrap: Any = RegressionResults.bootstrap
    report: Any = RegressionResults.report

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or "fits" not in vars(self) or hasattr(type(self), name):
            return object.__getattribute__(self, name)
        first = self.fits[0]
        if name in _SHARED:
            return getattr(first, name)
        if name in _BORROWED and hasattr(type(first), name):
            return partial(getattr(type(first), name), self)
        if name in _AVERAGED:
            return float(np.mean([getattr(fit, name) for fit in self.fits]))
        if name in ("hazard_ratios", "time_ratios") and hasattr(type(first), name):
            return self.ratios
        if name == "scale" and hasattr(type(first), name):
            return np.exp(sum(np.log(fit.scale) for fit in self.fits) / len(self.fits))
        hint = f" Each imputation has its own, as in fits[0].{name}." * hasattr(type(first), name)
        raise AttributeError(f"Pooled results have no {name}.{hint}")

    @property
    def has_rows(self) -> bool:
        """Whether the training rows are here, which they are not in a saved model."""
        return self._model is not None

    def covariance(self, robust: bool | None = None) -> Floats:
        """The total covariance, which a penalised fit does not have."""
        self.refuse_penalty()
        return super().covariance(robust)

    def risk_of(self, frame: Frame) -> Floats:
        """The mean of the imputations' scores, which is the score of the pooled coefficients."""
        return np.mean([fit.risk_of(frame) for fit in self.fits], axis=0)

    def curves_of(self, frame: Frame) -> Curves:
        """The mean of the imputations' curves."""
        return PooledCurves([fit.curves_of(frame) for fit in self.fits])

    def frame_of(self, newdata: Any, **needs: bool) -> Frame:
        """As for one fit. The fitted rows are filled in without their outcomes."""
        return (
            super().frame_of(None) if newdata is None else self.fits[0].frame_of(newdata, **needs)
        )

    def predict(self, newdata: Any = None, which: str = "lp") -> Any:
        """As for one fit, and the mean over the imputations."""
        if which == "lp":
            return super().predict(newdata)
        return sum(fit.predict(newdata, which) for fit in self.fits) / len(self.fits)

    def survival_curves(self, newdata: Any = None, **options: Any) -> Curves:
        """As for one fit."""
        if self.cause is not None:
            return self.fits[0].survival_curves(newdata)  # which says why there are none
        return super().survival_curves(newdata, **options)

    def for_cause(self, cause: object = None) -> Self:
        """These results, if `cause` is theirs."""
        self.fits[0].for_cause(cause)
        return self

    def incidence_curves(self, newdata: Any = None, cause: object = None) -> Curves:
        """For a Fine-Gray model, the absolute risk of its cause."""
        if self.cause is None:
            raise ArcsurvError("This model has one kind of event. Use survival_curves().")
        return self.for_cause(cause).curves_of(self.frame_of(newdata))

    def quantile(self, newdata: Any, q: ArrayLike = 0.5) -> Any:
        """For an AFT model, the geometric mean of the imputations' quantiles."""
        return np.exp(sum(np.log(fit.quantile(newdata, q)) for fit in self.fits) / len(self.fits))

    def refit(self, frame: Frame, **changes: Any) -> Self:
        """Repeat the whole fit on other rows, which are imputed anew."""
        self.require_imputation()
        return super().refit(frame, **changes)

    def require_imputation(self) -> None:
        """Refuse to resample fits whose tables were imputed elsewhere."""
        if self.model.frame.incomplete is None:
            raise ArcsurvError(
                "These tables were imputed elsewhere, so a resample cannot be imputed anew. Fit "
                'with missing="impute", or score new patients with assess().'
            )

    def marginal_curves(self, variable: str, values: Any = None, **options: Any) -> Curves:
        """As for one fit, pooled."""
        each = [fit.marginal_curves(variable, values, **options) for fit in self.fits]
        return PooledMarginalCurves(each)

    def test_ph(self, transform: str = "km") -> Any:
        """The imputations' tests of proportional hazards combined; `plot()` shows the first's."""
        tests = [fit.test_ph(transform) for fit in self.fits]
        tests[0].table = combine_tests([test.table for test in tests])
        return tests[0]

    def debiased(self) -> PooledEffects:
        """Each imputation's estimate with its shrinkage undone, and these pooled."""
        return PooledEffects([fit.debiased() for fit in self.fits])

    @property
    def tests(self) -> pd.DataFrame:
        """The pooled Wald test that every column's coefficient is zero."""
        self.refuse_penalty()
        rows = [self.joint_test(self.selecting(self.active.tolist()))] if len(self.active) else []
        return pd.DataFrame(rows, ["wald"][: len(rows)], ["statistic", "df", "pvalue"])

    @property
    def facts(self) -> list[str]:
        """The lines of the summary that say what was fitted."""
        return self.fits[0].facts

    def measures(self) -> list[str]:
        """The lines of the summary that say how well the model fits."""
        lines = [f"{name}= {value:.4g}" for name, value in self.ancillary.items()][1:]
        return lines + [f"Concordance= {self.concordance:.3f}  (mean of the imputations)"] * (
            not np.isnan(self.concordance)
        )

    @property
    def notes(self) -> list[str]:
        """What the summary says about the data and the fits."""
        notes = list(dict.fromkeys(note for fit in self.fits for note in fit.notes))
        if self.penalty:
            return [*notes, "The imputations were stacked, and share one set of coefficients."]
        notes.append("Pooled by Rubin's rules. fmi is the fraction of missing information.")
        if len(self.params) and (fmi := self.fmi.max()) > len(self.fits) / 50:
            notes.append(
                f"With an fmi of {fmi:.2f}, p-values would be steadier from seed to seed with "
                f"about {np.ceil(10 * fmi) * 10:.0f} imputations."
            )
        return notes

    def summary(self, alpha: float = 0.05) -> Summary:
        """The pooled fit, with `as_text()`, `as_html()` and `as_latex()`."""
        return summarise(self, alpha)  # type: ignore[arg-type]

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """A row a term, as for one fit; without a penalty, also its `df` and `fmi`."""
        if not self.penalty:
            return super().tidy(alpha)
        return sum(fit.tidy(alpha) for fit in self.fits) / len(self.fits)

    def report_sections(
        self, times: ArrayLike | None = None, labels: Mapping[str, str] | None = None
    ) -> list[Section]:
        """The sections that one fit's report has, with the pooled figures."""
        return type(self.fits[0]).report_sections(self, times, labels)

    def diagnostic_sections(self, labels: Mapping[str, str] | None = None) -> list[Section]:
        """The first imputation's checks."""
        own = self.fits[0].diagnostic_sections(labels)
        return [replace(part, heading=f"{part.heading} (first imputation)") for part in own]

    def save(self, path: PathLike, *, intervals: bool = False) -> None:
        """Write the results as JSON; `intervals` is as for `CoxResults.save`."""
        write_model(
            path, {"kind": self.kind, "of": self.fits[0].kind, "state": self.state(intervals)}
        )

    def state(self, intervals: bool) -> dict[str, Any]:
        """What `from_state` reads. The fits share one design."""
        left_out = ["design", "variables", *["centred_covariance"] * bool(self.penalty)]
        if self.penalty or not check_flag("intervals", intervals):
            left_out += ["uncertainty", "curve_variance"]
        fits = [fit._state(**dict.fromkeys(left_out)) for fit in self.fits]
        variables = self.variables if self.has_rows else self.fits[0].variables
        return self._state(variables=variables) | {"fits": fits}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The results that `save` wrote. `state["of"]` is the class of each fit."""
        shared = vars(super().from_state(state))
        shared = {name: shared[name] for name in ("design", "variables")}
        results = cls([state["of"].from_state(own | shared) for own in state["fits"]])
        vars(results).update(shared)
        return results

    def __repr__(self) -> str:
        sizes = f"{self.nobs} rows, {self.n_events} events"
        return f"<PooledResults of {len(self.fits)} {self.name} fits: {sizes}>"
