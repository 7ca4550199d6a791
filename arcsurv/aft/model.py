"""The accelerated failure time model."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from arcsurv.aft.derivatives import FullLikelihood, shifting
from arcsurv.aft.distributions import DISTRIBUTIONS
from arcsurv.aft.loss import AFTLoss
from arcsurv.aft.results import AFTResults
from arcsurv.arrays import Bools, Floats, Matrix
from arcsurv.checks import check_choice, check_size
from arcsurv.columns import name_rows
from arcsurv.exceptions import ArcsurvError
from arcsurv.frame import Frame
from arcsurv.inference.wald import INTERCEPT
from arcsurv.linalg.products import column_sums
from arcsurv.metrics.harrell import harrell_c
from arcsurv.regression.model import RegressionModel, read_params
from arcsurv.regression.predictor import product

MOST_STRATA = 200


class AFTModel(RegressionModel[AFTResults]):
    """log T = Intercept + x'b + offset + scale z, where z has a standard distribution.

    `fit()` is R's survreg; `fit("lasso")` and `fit_path()` penalise b / scale.

    Parameters
    ----------
    y : Surv
        Right-, left- or interval-censored times, or (start, stop] rows.
    X, offset, weights, cluster, id, missing
        As for every model. `from_formula` takes a formula and a table instead.
    strata : array-like, optional
        Each stratum has a scale of its own, and all share the intercept.
    dist : {"weibull", "lognormal", "loglogistic", "exponential"}
        The distribution of T.

    Examples
    --------
    >>> from arcsurv import AFTModel, datasets
    >>> res = AFTModel.from_formula("Surv(time, status) ~ age + sex", datasets.load_lung()).fit()
    >>> res.params.round(4).to_dict(), round(res.scale, 4)
    ({'Intercept': 6.2749, 'age': -0.0123, 'sex': 0.3821}, 0.7541)
    """

    outcomes = ("single", "interval")
    results_class = AFTResults
    reads_information, takes_copies = False, True

    def configure(self, dist: str = "weibull", **unknown: Any) -> None:
        """Keep the distribution, and refuse rows and strata that it cannot take."""
        super().configure(**unknown)
        self.dist, frame = check_choice("dist", dist, DISTRIBUTIONS), self.frame
        if (zero := frame.y.stop == 0).any():
            raise ArcsurvError(
                f"The time is 0 in {name_rows(zero, frame.index)}, and an accelerated failure time "
                "model takes its logarithm. Leave out a row that was censored at 0. Give an event "
                "half of the first unit of time, or left-censor it there with type='left'."
            )
        if frame.n_strata > 1 and not DISTRIBUTIONS[dist].has_scale:
            raise ArcsurvError(
                "strata() gives each stratum a scale, but the exponential's is fixed at 1. Use "
                "dist='weibull', or enter the variable as a term."
            )
        if frame.n_strata > MOST_STRATA:
            raise ArcsurvError(
                f"Each of the {frame.n_strata:,} strata would have a scale of its own, and the "
                f"limit is {MOST_STRATA}. Merge strata, or use cluster() for small groups."
            )
        check_size("The scales' derivatives", len(frame), frame.n_strata, "Use fewer strata.")
        check_intercept(frame)
        if INTERCEPT in frame.design.names:
            raise ArcsurvError(f"The model has its own {INTERCEPT}. Drop or rename that column.")

    @cached_property
    def loss(self) -> AFTLoss:
        """Minus the log-likelihood, maximised over the intercept and the scales."""
        return AFTLoss(DISTRIBUTIONS[self.dist], self.frame, self.frame.weights)

    @cached_property
    def offset(self) -> Floats:
        """None is left for the solver: the loss takes the offset off the log times."""
        return np.zeros(len(self.frame))

    @property
    def exog(self) -> Matrix:
        """A copy of the design matrix with a column for each of `params`, the intercept's first."""
        X, ones = super().exog, np.ones((len(self.frame), 1))
        return (
            np.hstack([ones, X])
            if isinstance(X, np.ndarray)
            else sparse.hstack([ones, X], X.format)
        )

    @property
    def exog_names(self) -> list[str]:
        """The names of the columns of `exog`."""
        return [INTERCEPT, *super().exog_names]

    @property
    def scale_names(self) -> list[str]:
        """The names of the log scales that are estimated."""
        if self.frame.n_strata == 1:
            return ["Log(scale)"] * DISTRIBUTIONS[self.dist].has_scale
        return [f"Log(scale)[{label}]" for label in self.frame.design.strata_labels]

    def reported(self, beta: Floats) -> tuple[Floats, dict[str, float]]:
        """From the loss's coefficients, -b / scale, to b, the intercept and the log scales."""
        covariates, own = self.covariates, beta * self.covariates.unit
        (best,) = self.loss.nuisances(covariates.times(own[None]) - covariates.mean @ own)
        b = -best.scale * beta
        log_scales = dict(zip(self.scale_names, np.log(best.scales).tolist()))
        return b, {INTERCEPT: float(best.intercept - self._center @ b), **log_scales}

    def held_out_concordance(self, rows: Bools, etas: Floats) -> Floats:
        """Harrell's C on a fold's `rows`, across strata, for each column of their predictors."""
        frame = self.frame
        if frame.y.kind == "interval" or np.ptp(frame.offset):
            raise ArcsurvError(
                "With an offset, or with left- or interval-censored times, an accelerated failure "
                "time model chooses lambda by scoring='deviance' only."
            )
        return harrell_c(frame.y[rows], etas, frame.weights[rows], 0 * frame.strata[rows])

    def loglike(self, params: ArrayLike) -> float:
        """The log-likelihood, without any penalty.

        `params` are the intercept and the coefficients, and then optionally the log scales. If
        those are left out, the likelihood is maximised over them, in `score` and `hessian` too.
        """
        return self._full_likelihood(params).loglik

    def score(self, params: ArrayLike) -> Floats:
        """The gradient of `loglike`."""
        score = self._full_likelihood(params).score(self.frame.X, self._center)
        return (score @ self._from_params)[: np.size(params)]

    def hessian(self, params: ArrayLike) -> Floats:
        """The Hessian of `loglike`."""
        given, p = np.size(params), len(self._center)
        check_size("A Hessian", p, p, "Use fewer columns.")
        information = self._full_likelihood(params).information(self.frame.X, self._center)
        whole = -self._from_params.T @ information @ self._from_params
        edge = whole[given:, :given]
        return whole[:given, :given] - edge.T @ np.linalg.solve(whole[given:, given:], edge)

    @cached_property
    def _center(self) -> Floats:
        return column_sums(self.frame.X, self.frame.weights) / self.frame.weights.sum()

    @property
    def _from_params(self) -> Floats:
        """From parameters with the intercept first to those of `FullLikelihood`."""
        p, size = len(self._center), len(self._center) + 1 + len(self.scale_names)
        return shifting(self._center, size)[:, np.r_[p, :p, p + 1 : size]]

    def _full_likelihood(self, params: ArrayLike) -> FullLikelihood:
        names, p = self.exog_names, len(self.frame.design.names)
        values = read_params(params, names + self.scale_names * (np.size(params) > len(names)))
        location = values[0] + product(self.frame.verified().X, values[1 : p + 1], np.zeros(p))
        if len(values) > len(names):
            return FullLikelihood(self.loss, location, np.exp(values[p + 1 :]))
        return FullLikelihood.at_best_scales(self.loss, location, np.ones(self.frame.n_strata))


def check_intercept(frame: Frame) -> None:
    """Refuse a formula that asks for no intercept."""
    if not frame.design.intercept:
        raise ArcsurvError(
            "AFTModel always has an intercept, without which its fit would depend on the unit "
            "of time. Take the 0 or the - 1 out of the formula."
        )
