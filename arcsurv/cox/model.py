"""The penalised Cox model."""

from functools import cached_property
from numbers import Number
from typing import Any

import numpy as np

from arcsurv.base import Model
from arcsurv.checks import check_choice, check_count, check_number, check_size
from arcsurv.cox.crossval import SCORINGS, cross_validate
from arcsurv.cox.job import Job, checked_lams
from arcsurv.cox.path import CoxPath
from arcsurv.cox.results import CoxResults
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.linalg.in_memory import InMemoryMatrix
from arcsurv.penalties.elastic_net import as_penalty
from arcsurv.risk.cox import CoxLoss
from arcsurv.risk.riskset import TIES, RiskSets
from arcsurv.selection import fold_labels, make_folds
from arcsurv.solver.majorisers import CURVATURES
from arcsurv.solver.penalty import PenaltyFactory

_MOST_DIGITS = 140


class RegCoxModel(Model):
    """Cox's proportional-hazards model, with or without a penalty.

    Parameters
    ----------
    y : Surv
        The outcome.
    X : array, DataFrame or scipy.sparse matrix
        The covariates, one row a subject.
    strata, offset, weights, cluster : array-like, optional
        One value a row.
    ties : {"efron", "breslow"}
        The rule for tied event times.
    missing : {"drop", "raise"}
        What to do with rows that have a gap.

    Examples
    --------
    >>> from arcsurv import RegCoxModel, datasets
    >>> model = RegCoxModel.from_formula("Surv(time, status) ~ age + sex", datasets.load_lung())
    >>> model.fit(lam=0).params.round(6).tolist()
    [0.017045, -0.513219]
    """

    def configure(self, ties: str = "efron", **unknown: Any) -> None:
        """Keep the rule for ties."""
        super().configure(**unknown)
        self.ties = check_choice("ties", ties, TIES)

    @cached_property
    def risk_sets(self) -> RiskSets:
        """Who is at risk at each event time."""
        frame = self.frame
        return RiskSets(frame.y, frame.strata, frame.weights, self.ties == "efron")

    @cached_property
    def covariates(self) -> InMemoryMatrix:
        """The design with its means and standard deviations."""
        covariates = InMemoryMatrix.of(self.frame.X, self.frame.weights)
        if covariates.X is not self.frame.X:
            extreme = np.flatnonzero(abs(np.log10(covariates.unit)) > _MOST_DIGITS)
            if len(extreme):
                raise ArcsurvError(
                    f"The range of {first_few(self.exog_names[j] for j in extreme)} is beyond "
                    f"1e-{_MOST_DIGITS} to 1e{_MOST_DIGITS}, so a variance would not fit in a "
                    "floating-point number. Change the unit."
                )
        return covariates

    def fit(
        self,
        penalty: str | PenaltyFactory = "enet",
        lam: str | float = "cv",
        *,
        cv: Any = 10,
        repeats: int = 1,
        rule: str = "min",
        scoring: str = "deviance",
        lams: Any = None,
        standardize: bool = True,
        curvature: str = "local",
        tol: float = 1e-6,
        seed: int = 0,
        n_jobs: int = 1,
        progress: bool | None = None,
    ) -> CoxResults:
        """Fit at one lambda, given or chosen by cross-validation.

        Parameters
        ----------
        penalty : {"enet", "lasso", "ridge", "ken"}, ElasticNet or KernelElasticNet
            "enet" has `l1_ratio` 0.5.
        lam : "cv" or float
            The penalty's strength, on glmnet's scale. 0 gives the fit of R's coxph.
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
            Draws the folds.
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
        job = self._job(penalty, standardize, curvature, tol)
        check_choice("rule", rule, ["min", "1se"])
        check_choice("scoring", scoring, SCORINGS)
        if isinstance(lam, str):
            check_choice("lam, if it is not a number,", lam, ["cv"])
        if not isinstance(cv, Number | str | None):
            cv = fold_labels(self.frame, cv)
            if repeats != 1:
                raise ArcsurvError("Given folds cannot be drawn again. Leave repeats at 1.")
        options = {"penalty": penalty, "lam": lam, "cv": cv, "repeats": repeats, "rule": rule}
        options |= {"scoring": scoring, "lams": lams, "standardize": standardize, "tol": tol}
        options |= {"curvature": curvature, "seed": seed, "n_jobs": n_jobs, "progress": progress}
        if lam != "cv" or not self.frame.X.shape[1]:
            given = 0 if lam == "cv" else check_number("lam", lam)
            return CoxResults(self, job.estimate(given), options, None)

        rng = np.random.default_rng(check_count("seed", seed, least=0))
        folds = [make_folds(self.frame, cv, rng) for _ in range(check_count("repeats", repeats))]
        choice = cross_validate(job, lams, folds, scoring, n_jobs=n_jobs, progress=progress)
        chosen = choice.lam_min if rule == "min" else choice.lam_1se
        return CoxResults(self, job.estimate(chosen), options, choice)

    def fit_path(
        self,
        penalty: str | PenaltyFactory = "enet",
        *,
        lams: Any = None,
        n_lams: int = 100,
        lam_min_ratio: float | None = None,
        standardize: bool = True,
        curvature: str = "local",
        tol: float = 1e-6,
        progress: bool | None = None,
    ) -> CoxPath:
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
        if lams is not None:
            lams = checked_lams(lams)
        count = check_count("n_lams", n_lams) if lams is None else len(lams)
        check_size("A path", count, self.frame.X.shape[1] + 1, "Ask for fewer lambdas.")
        if lam_min_ratio is not None:
            check_number("lam_min_ratio", lam_min_ratio, 0, 1, strict=True)
        solver = job.solver(n_lams=count)
        lams = job.grid(solver, count, lam_min_ratio) if lams is None else lams
        return CoxPath(self, job, solver, lams, progress)

    def _job(self, penalty: Any, standardize: bool, curvature: str, tol: float) -> Job:
        if not self.frame.y.event.any():
            raise ArcsurvError("These rows hold no event, so there is nothing to fit.")
        return Job(
            self.frame,
            CoxLoss(self.risk_sets),
            self.frame.offset - self.frame.offset.mean(),
            self.covariates,
            as_penalty(penalty),
            bool(standardize),
            check_choice("curvature", curvature, CURVATURES),
            check_number("tol", tol, strict=True),
        )
