"""Fine and Gray's model: proportional hazards for one cause's cumulative incidence."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

import numpy as np
import pandas as pd

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.checks import check_choice, check_flag
from arcsurv.columns import Level, name_rows
from arcsurv.competing.cause_hazard import censor_others
from arcsurv.competing.causes import as_incidence, find_cause, if_saved, name_of
from arcsurv.competing.fine_gray_curves import CurveVariance, FineGrayCurves, curve_variance
from arcsurv.competing.loss import FineGrayLikelihood, FineGrayLoss
from arcsurv.cox.baseline import Baseline
from arcsurv.cox.hazards import ProportionalHazards
from arcsurv.exceptions import ArcsurvError
from arcsurv.inference.wald import HazardRatios
from arcsurv.linalg.square import matmul
from arcsurv.metrics.harrell import Pairs
from arcsurv.regression import RegressionModel, RegressionResults
from arcsurv.risk.riskset import RiskSets
from arcsurv.selection import make_folds

if TYPE_CHECKING:
    from arcsurv.curves import Curves
    from arcsurv.frame import Frame
    from arcsurv.io import PathLike


class FineGrayResults(
    RegressionResults["FineGrayModel"], ProportionalHazards["FineGrayModel"], HazardRatios
):
    """A fitted Fine-Gray model. It has the tables, tests and plots of any regression.

    Its `hazard_ratios` are those of the subdistribution hazard, and its covariance is always the
    sandwich.

    Attributes
    ----------
    cause
        The value of the status whose incidence is modelled.
    n_events : int
        The rows that end in that cause.
    """

    kind, name, ties = "fine_gray", "Fine-Gray", "breslow"
    saved: ClassVar[dict[str, type]] = RegressionResults.saved | {
        "cause": object,
        "baseline": Baseline,
        "curve_variance": CurveVariance,
    }
    robust_note = (
        "exp(coef) is a ratio of subdistribution hazards: above 1, the cumulative incidence is "
        "higher. Standard errors are robust, and allow for the estimated censoring weights."
    )
    likelihood: FineGrayLikelihood  # type: ignore[assignment]

    @cached_property
    def cause(self) -> Level:
        return self.model.cause

    @property
    def causes(self) -> tuple[Level, ...]:
        """The values of the status that are causes."""
        return self.design.causes or ()

    def for_cause(self, cause: object = None) -> FineGrayResults:
        """These results, if `cause` is theirs."""
        if cause is not None and find_cause(cause, self.causes) != self.cause:
            raise ArcsurvError(
                f"This Fine-Gray model is of cause {self.cause!r}, and says nothing of {cause!r}. "
                f"Fit one with cause={cause!r}, or use CauseSpecificModel for all causes at once."
            )
        return self

    def incidence_curves(self, newdata: Any = None, cause: object = None) -> Curves:
        """The absolute risk of the model's cause over time, one curve a row.

        Parameters
        ----------
        newdata : DataFrame or array, optional
            The fitted rows by default. A row with a missing value gives NaN.
        cause : optional
            The model's own.
        """
        return self.for_cause(cause).curves_of(self.frame_of(newdata))

    def predict(self, newdata: Any = None, which: str = "lp", cause: object = None) -> pd.Series:
        """x'beta + offset for each row; higher is a higher risk of the model's cause."""
        self.for_cause(cause)
        return super().predict(newdata, which)

    def survival_curves(self, *args: Any, **options: Any) -> NoReturn:
        """Refused: survival depends on every cause."""
        raise ArcsurvError(
            f"A Fine-Gray model has no survival curves, since it is of cause {self.cause!r} alone. "
            "Use incidence_curves() for that cause's risk, or CauseSpecificModel for survival."
        )

    def curves_of(self, frame: Frame) -> Curves:
        """1 - exp(-H(t) exp(x'beta + offset))."""
        curves = FineGrayCurves(frame, self.baseline.steps, self.eta_of(frame), self._log_variance)
        return as_incidence(curves, self.cause)

    def _log_variance(self, frame: Frame, rows: Ints, step: Ints) -> Floats:
        covariance, parts = self.covariance(), if_saved(self.curve_variance)
        return parts.at(self.centred(self.active, frame.verified().X[rows]), step, covariance)

    @cached_property
    def curve_variance(self) -> CurveVariance | None:
        """What the limits of curves need; None if a saved model left it out."""
        frame, rows = self.model.frame, np.arange(self.nobs)
        units = rows if frame.cluster is None else frame.cluster
        weights = np.sqrt(frame.weights) if self.weights_are_counts else frame.weights
        x, dfbeta = self.centred(self.active), self.influence() / frame.weights[:, None]
        return curve_variance(self.likelihood, self.eta, x, dfbeta, units, weights)

    @cached_property
    def n_events(self) -> int:
        return int(self.model.loss.event.sum())

    @cached_property
    def robust(self) -> bool:
        return True

    @property
    def weights_are_counts(self) -> bool:
        """Whether each row stands for as many independent subjects as its weight."""
        frame = self.model.frame
        whole = (frame.weights == np.round(frame.weights)).all()
        return bool(whole and frame.cluster is None and self.custom_score_variance is None)

    def score_residuals_of(self, x: Floats) -> Floats:
        """Each row's influence on the score, in place of this copy of the centred columns."""
        return self.likelihood.to_score_residuals(x)

    def score_variance(self, residuals: Floats) -> Floats:
        if not self.weights_are_counts:
            return super().score_variance(residuals)
        weights = self.model.frame.weights
        rooted = residuals if (weights == 1).all() else residuals * np.sqrt(weights)[:, None]
        return matmul(rooted.T, rooted)

    def overall_statistics(self) -> dict[str, float]:
        """The Wald statistic alone: twice this log-likelihood ratio is not chi-squared."""
        return {"wald": super().overall_statistics()["wald"]}

    def compare_lr_test(self, restricted: object) -> NoReturn:
        """Refused: the weighted likelihood's ratio has no known distribution."""
        raise ArcsurvError(
            "A Fine-Gray model has no likelihood-ratio test, since its likelihood is weighted. "
            "Use wald_test() or anova()."
        )

    def residuals(self, *args: object, **options: object) -> NoReturn:
        """Refused, as are `plot_residuals` and `test_ph`: Cox's do not allow for the weights."""
        raise ArcsurvError(
            "A Fine-Gray model has no residuals or test of proportional hazards. To check one, "
            "set its incidence_curves() beside AalenJohansen's by group, or use assess() at "
            "an early and a late time. Each cause of a CauseSpecificModel has both."
        )

    plot_residuals = test_ph = residuals

    @property
    def title(self) -> str:
        return f"Fine-Gray model for the cumulative incidence of {name_of(self.cause)}"

    @cached_property
    def facts(self) -> list[str]:
        others = int(self.model.frame.y.event.sum()) - self.n_events
        own = f"{self.n_events} events are of {name_of(self.cause)}, and {others} compete"
        return [*super().facts, own]

    def coefficient_tables(self, alpha: float) -> list[pd.DataFrame]:
        tests, limits = super().coefficient_tables(alpha)
        return [tests.drop(columns="se(coef)").rename(columns={"robust se": "se(coef)"}), limits]

    def save(self, path: PathLike, *, intervals: bool = False) -> None:
        """Write the results as JSON; `intervals` is as for `CoxResults.save`."""
        if check_flag("intervals", intervals) and not self.penalty:
            self._write(path)
        else:
            self._write(path, curve_variance=None)


class FineGrayModel(RegressionModel[FineGrayResults]):
    """Fine and Gray's regression for the cumulative incidence of one cause.

    `fit()` is R's crr; with a penalty, `fit` and `fit_path` work as for `RegCoxModel`.

    Parameters
    ----------
    y : Surv
        An outcome with causes, such as ``Surv(time, status, censored=0)``, with no delayed entry.
    X : array, DataFrame or scipy.sparse matrix
        The covariates, one row a subject.
    cause
        The value of the status whose incidence is modelled.
    strata : array-like, optional
        Each stratum has its own baseline, and its own distribution of censoring.
    offset, weights, cluster, id, missing
        As for `RegCoxModel`.
    ties : {"breslow"}
        The rule for tied event times, as in crr.

    Examples
    --------
    >>> from arcsurv import datasets
    >>> formula = "Surv(time, status, censored=0) ~ age + sex"
    >>> res = FineGrayModel.from_formula(formula, datasets.load_mgus2(), cause=1).fit()
    >>> res.params.round(5).tolist(), res.bse.round(5).tolist()
    ([-0.01734, -0.26004], [0.00574, 0.18568])
    """

    outcomes = ("causes",)
    results_class = FineGrayResults
    takes_copies = True

    def configure(self, cause: Level | None = None, ties: str = "breslow", **unknown: Any) -> None:
        """Keep the cause, and refuse delayed entry."""
        super().configure(**unknown)
        y, self.ties = self.frame.y, check_choice("ties of a Fine-Gray model", ties, ["breslow"])
        causes = y.causes or ()
        self.cause = causes[y.code_of(find_cause(None, causes) if cause is None else cause) - 1]
        if y.start is not None and (late := y.start > 0).any():
            raise ArcsurvError(
                f"FineGrayModel cannot allow for delayed entry or (start, stop] rows, as in "
                f"{name_rows(late, self.frame.index)}: it cannot know who had a competing event "
                "before entry. Use CauseSpecificModel, which can."
            )

    @cached_property
    def loss(self) -> FineGrayLoss:
        """Minus the log of the weighted partial likelihood."""
        frame = self.frame
        return FineGrayLoss.of(frame.y, self.cause, frame.strata, frame.weights)

    def folds(self, cv: Any, rng: np.random.Generator) -> Ints:
        """Folds that share out the events of the cause, so that every fit has some."""
        return make_folds(censor_others(self.frame, self.cause), cv, rng)

    def held_out_concordance(self, rows: Bools, etas: Floats) -> Floats:
        """Harrell's C for the cause, in which a row with a competing event stays at risk."""
        frame = self.frame
        sets = RiskSets(frame.y[rows], frame.strata[rows], frame.weights[rows])
        return Pairs(sets, case=self.loss.event[rows]).concordances(etas)
