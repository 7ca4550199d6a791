"""The choice of lambda by cross-validation."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.exceptions import ArcsurvError, ConvergenceWarning, warn
from arcsurv.progress import progress_bar
from arcsurv.regression.job import Job
from arcsurv.regression.outliers import mixed_columns, restrained_deviance
from arcsurv.solver.solver import Solver

SCORINGS = {"deviance": 1, "concordance": -1}  # the sign that makes lower better
RULES = ("min", "1se")
_GRID, _LONGEST_GRID = 100, 364  # lambdas
_FIRST_ROUND = 100  # active columns; up to so many, a lambda costs too little to be worth skipping
_ROUND = 8  # lambdas, at least
_PATIENCE = 5  # lambdas past the best, before the score may be said to have turned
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
    starts: dict[str, Floats] = field(default_factory=dict, repr=False)  # by rule; never saved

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
    job: Job,
    lams: Floats | None,
    folds: list[Ints],
    scoring: str,
    n_jobs: int,
    progress: bool | None,
) -> CrossValidation:
    """Score `lams` on each repeat's `folds`.

    The default grid is followed in rounds, each with twice as many active columns. It stops
    once the score has clearly turned, and goes on downwards for as long as its last lambda is best.
    """
    given = lams is not None
    if lams is not None and (lams := np.unique(lams)[::-1].copy())[-1] == 0:
        raise ArcsurvError("lams holds 0, which no fold may be able to fit. Use 1e-6 in its place.")
    count = _GRID if lams is None else len(lams)
    solver = job.solver(n_lams=count)
    grid = job.grid(solver, count, None) if lams is None else lams
    tasks = [_Fold(fold == k) for fold in folds for k in range(fold.max() + 1)]
    sizes = np.array([job.frame.weights[task.held_out].sum() for task in tasks])
    scores, path, best = np.empty((len(tasks), 0)), _AllRows(solver), 0
    with progress_bar(count * len(tasks), "cross-validation", progress) as bar:
        while (done := scores.shape[1]) < len(grid):
            end, whole = (
                (None, True) if given else _likely_end(job, grid, path.nonzero[:done], best)
            )
            new = grid[done : path.end_of_round(grid[:end], done, whole)]
            score = partial(_score_fold, new, count, scoring)
            advance = partial(bar.update, len(new))
            answers = job.on_folds(score, tasks, path.nonzero.max(), n_jobs, advance)
            tasks = [task for _, task in answers]
            scores = np.hstack([scores, [values for values, _ in answers]])
            mean, se = _pool(scores, sizes, len(folds))
            columns = {
                "lam": grid[: len(mean)],
                "mean": mean,
                "se": se,
                "nonzero": path.nonzero[: len(mean)],
            }
            result = CrossValidation(columns, scoring, len(tasks) // len(folds), len(folds))
            best = result.position("min")
            if len(mean) < len(grid):
                if _has_turned(SCORINGS[scoring] * scores, best, sizes, len(folds)):
                    break
            elif (
                not given
                and best == len(grid) - 1 < _LONGEST_GRID - 1
                and _moves_on(job, grid, path)
            ):
                grid = np.append(grid, grid[-1] * (grid[1] / grid[0]) ** np.arange(1, 34))
    if (worst := max(task.violation for task in tasks)) > job.tol:
        warn(f"A fold's fit stopped at a violation of {worst:.2g}.", ConvergenceWarning)
    return replace(result, starts={rule: path[result.position(rule)] for rule in RULES})


class _AllRows:
    """The path on all rows, which runs ahead of the folds' and shows what a round will cost."""

    def __init__(self, solver: Solver) -> None:
        self._varying = np.count_nonzero(~solver.problem.covariates.constant)
        self._solver, self.nonzero = solver, np.empty(0, np.int64)
        self._rows: list[tuple[Bools, Floats]] = []  # the columns in use, and their coefficients

    def __getitem__(self, position: int) -> Floats:
        used, values = self._rows[position]
        (beta := np.zeros(len(used)))[used] = values
        return beta

    def end_of_round(self, grid: Floats, first: int, whole: bool) -> int:
        """Where a round ends that starts at the `first` lambda. The path is solved that far."""
        end = len(grid)
        if 0 < self.nonzero[:first].max(initial=0) < self._varying:  # late lambdas cost the most
            end = min(first + 2 * _ROUND, end)
        while True:
            most = max(_FIRST_ROUND, 2 * self.nonzero[: max(first, 1)].max(initial=0))
            if not whole and len(crowded := np.flatnonzero(self.nonzero[first:] > most)):
                end = min(first + max(int(crowded[0]) + 1, _ROUND), end)
            if end <= len(self._rows):
                return end
            lams = grid[len(self._rows) : end]
            betas = self._solver.solve(lams, most_active=np.inf if whole else most).betas
            used = np.count_nonzero(betas, axis=0) > 0
            self._rows += [(used, row) for row in betas[:, used]]
            self.nonzero = np.append(self.nonzero, np.count_nonzero(betas, axis=1))


class _Fold(NamedTuple):
    """A fold's rows, and what its earlier rounds have left."""

    held_out: Bools
    latest: tuple[Floats, Floats] | None = None  # the last lambdas, and their solutions
    violation: float = 0
    of_kernel: object = None


def _likely_end(job: Job, grid: Floats, nonzero: Ints, best: int) -> tuple[int, bool]:
    """Where the score will probably have turned, and whether to go there however many are active.

    `nonzero` and `best` are of the lambdas scored so far. Late rounds are short if they are costly.
    """
    if not job.likely_lam or (len(nonzero) and nonzero[-1] <= _FIRST_ROUND):
        return len(grid), False
    if len(nonzero):
        return max(best + 2, len(nonzero)) + _PATIENCE, False
    frame, likely = job.frame, int(np.count_nonzero(grid > job.likely_lam))
    # A fold's best lambda is near the data's, while a resample's is often much larger.
    if frame.X.shape[1] > _FIRST_ROUND and np.bincount(frame.positions, frame.counts).max() == 1:
        return likely + 2 + _PATIENCE, True
    return likely + 2 * _PATIENCE, False


def _has_turned(losses: Floats, best: int, sizes: Floats, repeats: int) -> bool:
    """Whether the score has grown worse for many lambdas, or clearly worse for a few."""
    rises, se = _pool(losses[:, best:] - losses[:, best, None], sizes, repeats)
    patience = _PATIENCE if rises[-1] > 2 * se[-1] else 2 * _PATIENCE
    return len(rises) > patience and rises[-1] == rises.max()


def _moves_on(job: Job, lams: Floats, path: _AllRows) -> bool:
    """Whether the path, continued straight to lambda = 0, would still move noticeably."""
    ahead = (path[-1] - path[-2]) * job.covariates.scale * lams[-1] / (lams[-2] - lams[-1])
    return bool((abs(ahead) >= _NEGLIGIBLE_SHRINKAGE).any())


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
    lams: Floats, n_lams: int, scoring: str, job: Job, fold: _Fold
) -> tuple[Floats, _Fold]:
    """A fold's score at each of a round's `lams`, and the fold as the next round needs it."""
    held_out, solver = fold.held_out, job.solver(~fold.held_out, n_lams)
    if fold.latest is not None:
        if solver.coupling is not None:
            solver.coupling.found = fold.of_kernel
        solver.start_from(*fold.latest)
    betas, logliks, kkt = solver.solve(lams)
    last = [max(len(lams) - 4, 0), -1]
    found = None if solver.coupling is None else solver.coupling.found
    fold = _Fold(held_out, (lams[last], betas[last]), max(fold.violation, kkt.max()), found)
    training, logliks = job.training(~held_out, solver, betas, logliks)
    used = np.flatnonzero(betas.any(axis=0))
    covariates, mixed = job.covariates, mixed_columns(solver.problem.penalty, betas.shape[1])
    if 8 * len(used) < betas.shape[1]:
        covariates, betas, mixed = covariates.take(used), betas[:, used], mixed[used]
    if scoring == "concordance":
        etas = covariates.rows_times(np.flatnonzero(held_out), betas) + job.offset[held_out]
        return job.concordance(held_out, etas.T), fold
    deviance = restrained_deviance(
        covariates, job.loss, training, job.offset, betas, logliks, mixed, job.frame.copies
    )
    return deviance / job.frame.weights[held_out].sum(), fold
