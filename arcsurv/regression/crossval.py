"""The choice of lambda by cross-validation."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.exceptions import ArcsurvError, ConvergenceWarning, warn
from arcsurv.linalg.chunks import chunks
from arcsurv.parallel import run_jobs
from arcsurv.regression.job import Job
from arcsurv.regression.outliers import mixed_columns, restrain
from arcsurv.solver.solver import Solver

SCORINGS = {"deviance": 1, "concordance": -1}  # the sign that makes lower better
_MOST_EXTENSIONS = 8
_NEGLIGIBLE_SHRINKAGE = 1e-3  # in a standardised coefficient


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """The held-out score of each lambda.

    Attributes
    ----------
    table : DataFrame
        `lam`, the score's `mean` and `se`, and how many coefficients are `nonzero`.
    lam_min : float
        The largest lambda with the best score.
    lam_1se : float
        The largest lambda within one standard error of that.
    scoring : str
    n_folds, repeats : int
    """

    columns: dict[str, Any]
    scoring: str
    n_folds: int
    repeats: int

    @property
    def table(self) -> pd.DataFrame:
        """One row a lambda."""
        return pd.DataFrame(self.columns)

    @property
    def lam_min(self) -> float:
        """The largest lambda with the best score."""
        return float(self.columns["lam"][self.position("min")])

    @property
    def lam_1se(self) -> float:
        """The largest lambda within one standard error of the best score."""
        return float(self.columns["lam"][self.position("1se")])

    @property
    def best_loss(self) -> float:
        """The best mean score, with the sign that makes lower better."""
        return float(np.min(SCORINGS[self.scoring] * np.asarray(self.columns["mean"])))

    def position(self, rule: str) -> int:
        """The row of the table that `rule` chooses."""
        loss = SCORINGS[self.scoring] * np.asarray(self.columns["mean"])
        best = loss.argmin()
        slack = self.columns["se"][best] if rule == "1se" else 0
        return int((loss <= loss[best] + slack + 1e-12).argmax())

    def plot(self, ax: Any = None) -> Any:
        """Draw the score against lambda, with both choices marked."""
        from arcsurv.plotting.path import plot_cross_validation

        return plot_cross_validation(self.table, self.scoring, self.lam_min, self.lam_1se, ax)

    def to_dict(self) -> dict[str, Any]:
        """The saved form."""
        columns = {name: np.asarray(values).tolist() for name, values in self.columns.items()}
        sizes = {"n_folds": self.n_folds, "repeats": self.repeats}
        return {"columns": columns, "scoring": self.scoring, **sizes}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "CrossValidation":
        """The inverse of `to_dict`."""
        return cls(**saved)


def cross_validate(
    job: Job, lams: Any, folds: list[Ints], scoring: str, **running: Any
) -> CrossValidation:
    """Score `lams` on each repeat's `folds`.

    The default grid goes on downwards for as long as its last lambda is the best.
    """
    extend = lams is None
    lams = None if extend else np.unique(lams)[::-1].copy()
    if not extend and lams[-1] == 0:
        raise ArcsurvError("lams holds 0, which no fold may be able to fit. Use 1e-6 in its place.")
    solver = job.solver(n_lams=100 if extend else len(lams))
    lams = job.grid(solver, 100, None) if extend else lams
    tasks = [(fold, k) for fold in folds for k in range(fold.max() + 1)]
    sizes = np.array([job.frame.weights[fold == k].sum() for fold, k in tasks])
    nonzero, scores, new = np.empty(0, np.int64), np.empty((len(tasks), 0)), lams
    for _ in range(_MOST_EXTENSIONS + 1):
        counts, spent, guide = _on_all_rows(job, solver, new)
        score = partial(_score_fold, job, new, guide, scoring)
        answers = run_jobs(score, tasks, label="cross-validation", prefer="threads", **running)
        scores = np.hstack([scores, [values for values, _ in answers]])
        if (worst := max(kkt for _, kkt in answers)) > job.tol:
            warn(f"A fold's fit stopped at a violation of {worst:.2g}.", ConvergenceWarning)
        mean, se = _pool(scores, sizes, len(folds))
        nonzero = np.concatenate([nonzero, counts])
        columns = {"lam": lams, "mean": mean, "se": se, "nonzero": nonzero}
        result = CrossValidation(columns, scoring, len(tasks) // len(folds), len(folds))
        if not extend or result.position("min") < len(lams) - 1 or spent:
            break
        new = lams[-1] * (lams[-1] / lams[-2]) ** np.arange(1, 34)
        lams = np.concatenate([lams, new])
    return result


def _on_all_rows(job: Job, solver: Solver, lams: Floats) -> tuple[Ints, bool, Floats | None]:
    """The counts of non-zero coefficients; whether the path is spent; and a guide for the folds.

    It is spent if, continued straight to lambda = 0, it would hardly move. On wide data a fold's
    path is too unlike it to be guided.
    """
    betas, covariates = solver.solve(lams).betas, job.covariates
    ahead = np.diff(betas[-2:], axis=0) * covariates.scale * lams[-1] / np.diff(lams[-2:])[:, None]
    spent = bool((abs(ahead) < _NEGLIGIBLE_SHRINKAGE).all())
    n, p = covariates.shape
    return np.count_nonzero(betas, axis=1), spent, betas if p < n else None


def _pool(scores: Floats, sizes: Floats, repeats: int) -> tuple[Floats, Floats]:
    """The weighted mean over folds, and the standard error of one repeat's mean."""
    scored = ~np.isnan(scores[:, 0])
    if (n_folds := scored.sum() / repeats) < 2:
        raise ArcsurvError(
            f"Only {n_folds:g} of {len(sizes) // repeats} folds hold a pair of rows that can be "
            "compared. Use fewer folds, or scoring='deviance'."
        )
    shares, scores = sizes[scored] / sizes[scored].sum(), scores[scored]
    mean = shares @ scores
    return mean, np.sqrt(shares @ (scores - mean) ** 2 / (n_folds - 1))


def _score_fold(
    job: Job, lams: Floats, guide: Floats | None, scoring: str, task: tuple[Ints, int]
) -> tuple[Floats, float]:
    """One fold's score at each lambda, and its fit's worst violation."""
    held_out = task[0] == task[1]
    solver = job.solver(~held_out, len(lams))
    betas, logliks, kkt = solver.solve(lams, guide=guide)
    used = np.flatnonzero(betas.any(axis=0))
    covariates, mixed = job.covariates, mixed_columns(solver.problem.penalty, betas.shape[1])
    if 8 * len(used) < betas.shape[1]:
        covariates, betas, mixed = covariates.take(used), betas[:, used], mixed[used]
    if scoring == "concordance":
        return _concordance(job, held_out, covariates.X, betas), kkt.max()
    training, deviance = solver.problem.loss, np.empty(len(lams))
    for some in chunks(len(lams), len(held_out), solver.problem.batch * len(held_out)):
        etas = covariates.times(betas[some])
        restrain(etas, covariates.X, betas[some], training.weights, job.loss.event, mixed)
        etas += job.offset
        deviance[some] = job.loss.held_out_deviance(training, etas, logliks[some])
    return deviance / job.frame.weights[held_out].sum(), kkt.max()


def _concordance(job: Job, held_out: Bools, X: Any, betas: Floats) -> Floats:
    # A sparse product sums each row in the same order, so identical rows stay tied.
    return job.concordance(held_out, csr_array(X[held_out]) @ betas.T + job.offset[held_out, None])
