"""The results of an accelerated failure time model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from arcsurv.aft import checking, residuals, summary
from arcsurv.aft.bootstrap import AFTBootstrap
from arcsurv.aft.curves import AFTCurves
from arcsurv.aft.derivatives import FullLikelihood, shifting
from arcsurv.aft.distributions import DISTRIBUTIONS, Distribution
from arcsurv.arrays import Floats, Ints, Matrix
from arcsurv.checks import check_number, check_size
from arcsurv.curves import last_times
from arcsurv.documents import Picture, Section, section
from arcsurv.inference.chisquare import inverse, square_root
from arcsurv.inference.wald import INTERCEPT, Ratio, WaldInference
from arcsurv.linalg.square import matmul
from arcsurv.metrics import concordance
from arcsurv.numerics import critical_value, exponential
from arcsurv.plotting.style import Panels
from arcsurv.regression.debiased import Debiased
from arcsurv.regression.predictor import product
from arcsurv.regression.results import RegressionResults

if TYPE_CHECKING:
    from arcsurv.aft.model import AFTModel  # noqa: F401
    from arcsurv.frame import Frame
    from arcsurv.io import PathLike


class TimeRatios(WaldInference):
    """Coefficients whose exponentials are time ratios."""

    ratio = Ratio("time_ratio", "Time ratio", "TR")

    @property
    def time_ratios(self) -> pd.Series:
        """How many times longer survival is for each unit, exp(coef), without the intercept."""
        return self.ratios


class AFTDebiased(Debiased, TimeRatios):
    """The de-biased estimate of an accelerated failure time fit."""


class AFTResults(RegressionResults["AFTModel"], TimeRatios):
    """A fitted accelerated failure time model, with or without a penalty.

    `params` are on log time, so a positive one lengthens survival. `predict` is minus the linear
    predictor, so that higher is worse. Tests, intervals and validation are as for a Cox fit.

    Attributes
    ----------
    dist : str
    lam : float
        The penalty's weight; 0 for none.

    Examples
    --------
    >>> from arcsurv import AFTModel, datasets
    >>> lung = datasets.load_lung()
    >>> res = AFTModel.from_formula("Surv(time, status) ~ sex", lung).fit()
    >>> res.time_ratios.round(2).item(), res.quantile({"sex": [1, 2]}).round().tolist()
    (1.49, [272.0, 405.0])
    """

    kind, name = "aft", "AFT"
    saved: ClassVar[dict[str, type]] = RegressionResults.saved | {
        "dist": str,
        "follow_up": np.ndarray,
        "centred_covariance": np.ndarray,
    }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The results that `save` wrote, if their arrays fit together."""
        fit = super().from_state(state)
        strata, covariance = len(fit.design.strata_labels) or 1, fit.centred_covariance
        if not fit.follow_up.shape == fit.scales.shape == (strata,) or not (
            covariance is None or covariance.shape == (len(fit.estimates),) * 2
        ):
            raise ValueError("its arrays do not fit together")
        return fit

    @cached_property
    def dist(self) -> str:
        """The distribution's name, as `AFTModel` takes it."""
        return self.model.dist

    @property
    def distribution(self) -> Distribution:
        """The distribution's functions."""
        return DISTRIBUTIONS[self.dist]

    @property
    def title(self) -> str:
        return f"{self.distribution.title} accelerated failure time model"

    @property
    def scale(self) -> float | pd.Series:
        """The scale of log time; with strata, a Series of one for each."""
        if len(self.scales) == 1:
            return float(self.scales[0])
        return pd.Series(self.scales, self.design.strata_labels, name="scale")

    @property
    def scales(self) -> Floats:
        """One for each stratum."""
        return np.exp(list(self.ancillary.values())[1:] or [0.0])

    def location_of(self, frame: Frame) -> Floats:
        """Intercept + x'b + offset: survreg's linear predictor."""
        X = frame.verified().X
        return self._intercept_at_mean + product(X, self.beta, self.center) + frame.offset

    def risk_of(self, frame: Frame) -> Floats:
        """Minus the location of log time."""
        return -self.location_of(frame)

    @cached_property
    def follow_up(self) -> Floats:
        """The last time seen in each stratum."""
        frame = self.model.frame
        return last_times(frame.y.stop, frame.strata, frame.n_strata)

    def curves_of(self, frame: Frame) -> AFTCurves:
        """The distribution of each row, with its covariates held fixed over time."""
        return AFTCurves(
            frame.source_index,
            frame.positions,
            self.follow_up[frame.strata],
            self.distribution,
            self.location_of(frame),
            self.scales[frame.strata],
            partial(self._errors, frame),
        )

    def quantile(self, newdata: Any = None, q: ArrayLike = 0.5) -> Any:
        """The time by which each row has had the event with probability `q`.

        It follows the distribution, also past the end of follow-up.

        Parameters
        ----------
        newdata : DataFrame or array, optional
            The fitted rows by default. A row with a missing value gives NaN.
        q : float or list of float
            One gives a Series, and a list a DataFrame with a column for each.
        """
        curves = self.curves_of(self.frame_of(newdata))
        return _labelled(curves, curves.log_quantiles(_cumhaz_at(q, len(curves))), q)

    def quantile_conf_int(
        self, newdata: Any = None, q: ArrayLike = 0.5, alpha: float = 0.05
    ) -> tuple[Any, Any]:
        """The lower and the upper confidence limits of `quantile`, symmetric on log time."""
        curves = self.curves_of(self.frame_of(newdata))
        cumhaz = _cumhaz_at(q, len(curves))
        logs = curves.log_quantiles(cumhaz)
        margin = critical_value(alpha) * curves.log_quantile_errors(cumhaz)
        return _labelled(curves, logs - margin, q), _labelled(curves, logs + margin, q)

    def residuals(self, kind: str = "martingale") -> Any:
        """Residuals on the fitted rows' index.

        Parameters
        ----------
        kind : str
            "martingale", "deviance", "cox_snell", "standardized" and "response" give a Series.
            "score" and "dfbeta" give a column for each of `params`, and for each log scale.
        """
        return residuals.residuals(self, kind)

    def plot_residuals(
        self, kind: str = "deviance", terms: str | list[str] | None = None, ax: Panels = None
    ) -> Any:
        """Plot residuals, as for a Cox fit: the Axes of one panel, or the Figure of several."""
        return residuals.plot_residuals(self, kind, terms, ax)

    def compare_distributions(self) -> pd.DataFrame:
        """Repeat the fit under each distribution: `llf`, `df`, `aic` and `bic`, best AIC first."""
        return checking.compare_distributions(self)

    def plot_fit(
        self, by: str | None = None, dist: str | Sequence[str] | None = None, ax: Panels = None
    ) -> Any:
        """Draw the rows' mean fitted curve over their Kaplan-Meier curve.

        Left- and interval-censored times have Turnbull's curve in its place.

        Parameters
        ----------
        by : str, optional
            A variable of the data, each of whose levels gets a pair of curves. A number with many
            values is cut into thirds. By default the strata, if there are any.
        dist : str, list of str or "all", optional
            Repeat the fit under these distributions, with a panel and the AIC for each.
        ax : Axes or list of Axes, optional
            One for each panel.

        Returns
        -------
        Axes or Figure
            The Axes of one panel, or the Figure of several.
        """
        return checking.plot_fit(self, by, dist, ax)

    def debiased(self) -> AFTDebiased:
        """The estimate with its shrinkage undone, which has standard errors and tests."""
        return AFTDebiased(self)

    def bootstrap(
        self, reps: int = 200, seed: int = 0, n_jobs: int = 1, progress: bool | None = None
    ) -> AFTBootstrap:
        """Repeat the whole fit on `reps` resamples of the rows, or of the clusters."""
        return AFTBootstrap(self, reps, seed, n_jobs, progress)

    # The likelihood by the reported parameters. A column far from zero makes the intercept nearly
    # collinear with its coefficient, so matrices are inverted with the intercept at the mean row.

    @cached_property
    def full_likelihood(self) -> FullLikelihood:
        """The likelihood at the estimate, by the coefficients, the intercept and the log scales."""
        self.model.frame.verified()
        covariates, own = self.model.covariates, self.beta * self.model.covariates.unit
        location = covariates.times(own[None])[0] + (
            self._intercept_at_mean - covariates.mean @ own
        )
        return FullLikelihood(self.model.loss, location, self.scales)

    @cached_property
    def llf(self) -> float:
        """The log-likelihood of the times, without the penalty."""
        return self.full_likelihood.loglik

    def score_on(self, columns: Ints) -> Floats:
        return self.full_likelihood.score(*self._columns(columns)) @ self._shifting(columns)

    def information_on(self, columns: Ints) -> Floats:
        shift = self._shifting(columns)
        return shift.T @ self.full_likelihood.information(*self._columns(columns)) @ shift

    def score_residuals_on(self, columns: Ints) -> Floats:
        return matmul(self._centred_scores(columns), self._shifting(columns))

    @cached_property
    def bread(self) -> Floats:
        return super().bread if self.penalty else self._uncentred(self._centred_bread)

    @cached_property
    def sandwich(self) -> Floats:
        return self._uncentred(self._centred_sandwich)

    def influence(self) -> Floats:
        self.refuse_penalty()
        scores = self._centred_scores(self.active)
        changes = matmul(scores, matmul(self._centred_bread, self._shifting(self.active, -1).T))
        return changes * self.model.frame.weights[:, None]

    @cached_property
    def centred_covariance(self) -> Floats:
        """`covariance()` with the intercept of the mean row in place of the intercept."""
        return self._centred_sandwich if self.robust else self._centred_bread

    @cached_property
    def _centred_bread(self) -> Floats:
        return inverse(self.full_likelihood.information(*self._columns(self.active)))

    @cached_property
    def _centred_sandwich(self) -> Floats:
        middle = self.score_variance_from(self._centred_scores)
        return matmul(self._centred_bread, middle, self._centred_bread)

    def _centred_scores(self, columns: Ints) -> Floats:
        return self.full_likelihood.score_residuals(self.centred(columns))

    @property
    def _intercept_at_mean(self) -> float:
        return self.ancillary[INTERCEPT] + float(self.center @ self.beta)

    def _columns(self, columns: Ints) -> tuple[Matrix, Floats]:
        X = self.model.frame.verified().X
        return X if len(columns) == X.shape[1] else X[:, columns], self.center[columns]

    def _shifting(self, columns: Ints, sign: int = 1) -> Floats:
        size = len(columns) + len(self.ancillary)
        check_size("An information matrix", size, size, "Use a model with fewer columns.")
        return shifting(sign * self.center[columns], size)

    def _uncentred(self, covariance: Floats) -> Floats:
        back = self._shifting(self.active, -1)
        return back @ covariance @ back.T

    def _errors(self, frame: Frame) -> tuple[Floats, Floats]:
        """The errors of some rows' locations and log scales, as `AFTCurves` takes them."""
        self.covariance()  # a fit that has none says why
        root, k = square_root(self.centred_covariance), len(self.active)
        check_size("The curves' errors", len(frame), len(root), "Ask for fewer rows.")
        X, strata = frame.verified().X[:, self.active], frame.strata
        location = X @ root[:k] + (root[k] - self.center[self.active] @ root[:k])
        return location, root[k + 1 + strata] if self.distribution.has_scale else 0 * location

    # What the summary, the report and the saved file show.

    @cached_property
    def _concordance(self) -> tuple[float, float]:
        frame = self.model.frame
        if frame.y.kind == "interval":
            return np.nan, np.nan
        c = concordance(frame.y, self.risk_of(frame), weights=frame.weights, cluster=frame.cluster)
        return float(c.estimate), float(c.se)

    @cached_property
    def outcome_signature(self) -> str:
        """Equal for fits to the same times and weights, whatever their strata and offsets."""
        y, weights = self.model.frame.y, self.model.frame.weights
        times = [*y.bounds(), np.zeros(len(y)) if y.start is None else y.start]
        sums = (weights @ np.log1p(np.where(np.isinf(time), 0, time)) for time in times)
        return " ".join(f"{total:.10g}" for total in sums)

    def sample_facts(self) -> dict[str, object]:
        # The exponential is the Weibull with its scale fixed, so the two can be compared.
        return super().sample_facts() | {"distribution": self.distribution.family}

    @cached_property
    def facts(self) -> list[str]:
        lines, counted = super().facts, 1 + bool(self.design.formula)
        return [*lines[:counted], *summary.kinds_of_censoring(self.model.frame.y), *lines[counted:]]

    def overall_statistics(self) -> dict[str, float]:
        return super().overall_statistics() if len(self.active) else {}

    @cached_property
    def notes(self) -> list[str]:
        return [*super().notes, *summary.note_on_exact_fit(self)]

    def coefficient_tables(self, alpha: float) -> list[pd.DataFrame]:
        return summary.coefficient_tables(self, alpha)

    def measures(self) -> list[str]:
        return summary.measures(self) + ([] if np.isnan(self.concordance) else super().measures())

    def diagnostic_sections(self, labels: Mapping[str, str] | None = None) -> list[Section]:
        """The report's checks: the distribution's fit, and the residuals."""
        return [
            section(
                "The distribution",
                "A distribution that suits the data follows the steps of the observed curve.",
                lambda: Picture.of(self.plot_fit(), "Fitted and observed survival"),
            ),
            section(
                "Residuals",
                "A deviance residual beyond about 3 marks an event that came much later (above) "
                "or sooner (below) than predicted.",
                lambda: Picture.of(self.plot_residuals(), "Deviance residuals"),
            ),
        ]

    def _write(self, path: PathLike, **instead: Any) -> None:
        super()._write(path, **instead, **({"centred_covariance": None} if self.penalty else {}))


def _cumhaz_at(q: Any, rows: int) -> Floats:
    levels = [check_number("q", level, 0, 1, strict=True) for level in np.ravel(q).tolist()]
    check_size("A table of quantiles", rows, len(levels), "Ask for fewer rows or quantiles.")
    return -np.log1p(-np.array(levels))


def _labelled(curves: AFTCurves, log_times: Floats, q: ArrayLike) -> pd.Series | pd.DataFrame:
    levels = pd.Index(np.ravel(q), name="q")
    table = pd.DataFrame(curves.expand(exponential(log_times)), curves.index, levels)
    return table if np.ndim(q) else table.iloc[:, 0]
