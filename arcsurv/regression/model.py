"""A regression: a loss of the linear predictor, fitted with or without a penalty."""

from __future__ import annotations

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import cache, cached_property, partial
from numbers import Number
from typing import Any, Generic

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.base import Model
from arcsurv.checks import (
    check_choice,
    check_count,
    check_flag,
    check_number,
    check_running,
    check_size,
)
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.linalg.in_memory import InMemoryMatrix
from arcsurv.metrics.harrell import harrell_c
from arcsurv.penalties.choices import as_penalty, candidates
from arcsurv.progress import progress_bar
from arcsurv.regression.borrowing import Tuned, borrow, centred
from arcsurv.regression.crossval import SCORINGS, cross_validate
from arcsurv.regression.estimate import WarmStart
from arcsurv.regression.job import Job, checked_lams
from arcsurv.regression.path import Path, ResultsT
from arcsurv.regression.pooled.fitting import Imputations
from arcsurv.selection import fold_labels, make_folds
from arcsurv.solver.loss import Derivatives, Loss
from arcsurv.solver.penalty import PenaltyFactory
from arcsurv.solver.steps import CURVATURES
from arcsurv.transfer import Prior

_MOST_DIGITS = 140


class RegressionModel(Model, Generic[ResultsT]):
    """A model whose likelihood depends on the covariates through x'beta.

    A subclass gives `loss` and `results_class`. One with an intercept or a scale to report also
    gives `reported`, `loglike`, `score` and `hessian`.
    """

    results_class: type[ResultsT]
    path_class: type[Path[ResultsT]] = Path
    matrix_class: Any = InMemoryMatrix
    penalised_by_default = False
    can_impute = True
    reads_information = True  # whether the loss's own information gives the standard errors
    takes_copies = False  # whether a row with `Frame.copies` is fitted exactly as if repeated
    warm_start: WarmStart | None = None

    @cached_property
    def loss(self) -> Loss:
        """Minus the log-likelihood, as a function of the linear predictor."""
        raise NotImplementedError

    @cached_property
    def offset(self) -> Floats:
        """What the solver adds to x'beta."""
        return self.frame.offset - np.average(self.frame.offset, weights=self.frame.weights)

    def reported(self, beta: Floats) -> tuple[Floats, dict[str, float]]:
        """From the loss's coefficients to those that are shown, and the ancillary parameters.

        Of these, one named "Intercept" comes first in `params`.
        """
        return beta, {}

    def absorbs(self, values: np.ndarray) -> bool:
        """Whether a baseline would absorb any effect of a variable with these values by row."""
        return False

    def folds(self, cv: Any, rng: np.random.Generator) -> Ints:
        """Each row's fold, for one repeat of cross-validation."""
        return make_folds(self.frame, cv, rng)

    def held_out_concordance(self, rows: Bools, etas: Floats) -> Floats:
        """Harrell's C on a fold's `rows`, for each column of their linear predictors."""
        frame = self.frame
        return harrell_c(frame.y[rows], etas, frame.weights[rows], frame.strata[rows])

    def loglike(self, params: ArrayLike) -> float:
        """The log-likelihood at `params`, without any penalty. A NaN counts as 0."""
        return float(self._likelihood(params).loglik)

    def score(self, params: ArrayLike) -> Floats:
        """The gradient of `loglike`."""
        covariates, gradient = self.covariates, self._likelihood(params).gradient
        return -covariates.transposed_times(gradient[None])[0] * covariates.unit

    def hessian(self, params: ArrayLike) -> Floats:
        """The Hessian of `loglike`."""
        covariates = self.covariates
        check_size("A Hessian", len(covariates.mean), len(covariates.mean), "Use fewer columns.")
        information = covariates.hessian(self._likelihood(params))
        return -covariates.unit[:, None] * information * covariates.unit

    def _likelihood(self, params: ArrayLike) -> Derivatives:
        self.frame.verified()
        covariates = self.covariates
        beta = read_params(params, self.frame.design.names) * covariates.unit
        return self.loss.at(covariates.times(beta[None])[0] - covariates.mean @ beta + self.offset)

    @cached_property
    def covariates(self) -> InMemoryMatrix:
        """The design with its means and standard deviations."""
        covariates: InMemoryMatrix = self.matrix_class.of(self.frame.X, self.frame.weights)
        if covariates.X is not self.frame.X:
            extreme = np.flatnonzero(abs(np.log10(covariates.unit)) > _MOST_DIGITS)
            if len(extreme):
                names = self.frame.design.names
                raise ArcsurvError(
                    f"The range of {first_few(names[j] for j in extreme)} is beyond "
                    f"1e-{_MOST_DIGITS} to 1e{_MOST_DIGITS}, so a variance would not fit in a "
                    "floating-point number. Change the unit."
                )
        return covariates

    def fit(
        self,
        penalty: str | PenaltyFactory | None = None,
        lam: str | float | None = None,
        *,
        prior: object = None,
        cv: Any = 10,
        repeats: int = 1,
        rule: str = "min",
        scoring: str = "deviance",
        lams: ArrayLike | None = None,
        standardize: bool = True,
        curvature: str = "local",
        tol: float = 1e-6,
        seed: int = 0,
        n_jobs: int = 1,
        progress: bool | None = None,
    ) -> ResultsT:
        """Fit at one lambda, given or chosen by cross-validation.

        With no `penalty`, `lam` or `prior`, `RegCoxModel` fits the elastic net, and every other
        model gives its unpenalised fit.

        Parameters
        ----------
        penalty : {"enet", "lasso", "ridge", "ken", "group", "adaptive", "oscar"}
            By default "enet", which has `l1_ratio` 0.5. For other settings give an `ElasticNet`,
            `KernelElasticNet`, `GroupLasso`, `AdaptiveLasso` or `OSCAR`.
        lam : "cv" or float
            The penalty's strength, on glmnet's scale; by default "cv". 0 is no penalty.
        prior : results or Series, optional
            An earlier model, loaded or not, or published coefficients on the data's scale. Terms
            are matched by name. The data decide how far to trust it: see `prior_weight`.
        cv : int or array-like
            A number of folds, or a fold label for each row.
        repeats : int
            How many times the folds are drawn; the scores are averaged.
        rule : {"min", "1se"}
            The best lambda, or the largest within one standard error of it.
        scoring : {"deviance", "concordance"}
            The held-out score.
        lams : array-like, optional
            The lambdas to choose from. By default 100, and more if the smallest is the best.
        standardize : bool
            Whether the penalty is on the coefficients of standardised columns.
        curvature : {"local", "global"}
            "global" is the ARC paper's bound: the same optimum, reached much more slowly.
        tol : float
            The largest violation of the optimality conditions, on standardised columns.
        seed : int
            Draws the folds, and any imputations.
        n_jobs : int
            How many folds are fitted at once. It does not change the result.
        progress : bool, optional
            By default a bar appears on a terminal or in a notebook after two seconds.

        Examples
        --------
        >>> from arcsurv import RegCoxModel, datasets
        >>> res = RegCoxModel.from_formula("Surv(time, status) ~ .", datasets.load_pbc()).fit()
        >>> res.lam == res.cv.lam_min
        True
        """
        if lam is None:
            asked = penalty is not None or prior is not None
            lam = "cv" if self.penalised_by_default or asked else 0
        job = self._job("enet" if penalty is None else penalty, standardize, curvature, tol)
        check_choice("rule", rule, ["min", "1se"])
        check_choice("scoring", scoring, SCORINGS)
        if isinstance(lam, str):
            check_choice("lam, if it is not a number,", lam, ["cv"])
        else:
            check_number("lam", lam)
        if isinstance(cv, Number | str | None):
            check_count("cv, if it is not a fold label for each row,", cv, least=2)
        else:
            cv = fold_labels(self.frame, cv)
            if check_count("repeats", repeats) != 1:
                raise ArcsurvError("Given folds cannot be drawn again. Leave repeats at 1.")
        lams = None if lams is None else checked_lams(lams)
        check_count("repeats", repeats)
        check_count("seed", seed, least=0)
        check_running(n_jobs, progress)
        earlier = None if prior is None else Prior.for_fit(prior, self.frame, lam)
        options: dict[str, Any] = {"penalty": deepcopy(penalty), "lam": lam, "prior": earlier}
        options |= {"cv": cv, "repeats": repeats, "rule": rule}
        options |= {"scoring": scoring, "lams": lams, "standardize": standardize, "tol": tol}
        options |= {"curvature": curvature, "seed": seed, "n_jobs": n_jobs, "progress": progress}
        results: Callable[..., ResultsT] = partial(self.results_class, self)
        if self.frame.incomplete is not None:
            imputations = Imputations(self, seed, n_jobs, progress)
            if lam == 0 or not self.frame.X.shape[1]:
                return imputations.unpenalised(options)
            job, results = imputations.job(job), imputations.results
        near = self.warm_start
        if (lam != "cv" and earlier is None) or not self.frame.X.shape[1]:
            with progress_bar(1, "fit", progress):
                start = None if near is None else near.beta * job.covariates.unit
                wanted = self.reads_information and start is None
                estimate = job.estimate(0 if lam == "cv" else float(lam), start, wanted)
            return results(estimate, options)

        rng = np.random.default_rng(seed)
        folds = cache(lambda: [self.folds(cv, rng) for _ in range(repeats)])
        lams = lams if lam == "cv" else np.array([float(lam)])
        if near is not None and earlier is None and len(candidates(job.penalty)) == 1:
            job = replace(job, likely_lam=near.lam)

        def tune(centre: Floats | None = None) -> Tuned:
            tried = []
            for candidate in candidates(job.penalty):
                own = replace(job, penalty=centred(candidate, centre))
                choice = cross_validate(own, lams, folds(), scoring, n_jobs, progress)
                tried.append((choice, own, candidate))
            choice, own, best = min(tried, key=lambda trial: trial[0].best_loss)
            estimate = own.estimate(
                choice.lam_min if rule == "min" else choice.lam_1se, choice.starts[rule]
            )
            return replace(estimate, penalty=best), choice

        if earlier is None:
            estimate, choice = tune()
        else:
            centre = earlier.centre(self.frame.design.names, lambda beta: self.reported(beta)[0])
            estimate, choice = borrow(job, earlier, centre, tune, progress)
        return results(estimate, options, choice if lam == "cv" else None)

    def fit_path(
        self,
        penalty: str | PenaltyFactory = "enet",
        *,
        lams: ArrayLike | None = None,
        n_lams: int = 100,
        lam_min_ratio: float | None = None,
        standardize: bool = True,
        curvature: str = "local",
        tol: float = 1e-6,
        progress: bool | None = None,
    ) -> Path[ResultsT]:
        """Fit at each of many lambdas.

        Parameters
        ----------
        penalty, standardize, curvature, tol, progress
            As in `fit`.
        lams : array-like, optional
            The lambdas, in any order. By default they start where every coefficient is zero.
        n_lams : int
            How many default lambdas.
        lam_min_ratio : float, optional
            The smallest default lambda over the largest: 1e-3, or 1e-2 where there are no more
            events than columns.

        Examples
        --------
        >>> from arcsurv import RegCoxModel, datasets
        >>> model = RegCoxModel.from_formula("Surv(time, status) ~ .", datasets.load_gbsg())
        >>> path = model.fit_path("lasso")
        >>> path.params.shape, bool(path.converged.all())
        ((100, 8), True)
        """
        job = self._job(penalty, standardize, curvature, tol)
        check_running(1, progress)
        if lams is not None:
            lams = checked_lams(lams)
        count = check_count("n_lams", n_lams) if lams is None else len(lams)
        check_size("A path", count, self.frame.X.shape[1] + 1, "Ask for fewer lambdas.")
        if lam_min_ratio is not None:
            check_number("lam_min_ratio", lam_min_ratio, 0, 1, strict=True)
        if self.frame.incomplete is not None:
            job = Imputations(self, 0, 1, progress).job(job)
        solver = job.solver(n_lams=count)
        lams = job.grid(solver, count, lam_min_ratio) if lams is None else lams
        return self.path_class(self, job, solver, lams, progress)

    def _job(
        self, penalty: str | PenaltyFactory, standardize: bool, curvature: str, tol: float
    ) -> Job:
        if not self.loss.event.any():
            raise ArcsurvError("These rows hold no event, so there is nothing to fit.")
        return Job(
            self.frame.verified(),
            self.loss,
            self.offset,
            self.covariates,
            self.held_out_concordance,
            as_penalty(penalty),
            check_flag("standardize", standardize),
            check_choice("curvature", curvature, CURVATURES),
            check_number("tol", tol, strict=True),
        )


def read_params(params: ArrayLike, names: list[str]) -> Floats:
    """A user's coefficients, in the order of `names`. NaN, as for an aliased column, becomes 0."""
    if isinstance(params, pd.Series) and set(params.index) == set(names):
        params = params[names]
    try:
        values = np.array(params, float, ndmin=1)
    except (TypeError, ValueError):
        values = np.array(np.inf)
    if values.shape != (len(names),) or np.isinf(values).any():
        raise ArcsurvError(f"params must be {len(names):,} finite numbers: {first_few(names)}.")
    return np.nan_to_num(values)
