"""CoxBoost: componentwise likelihood-based boosting (Binder and Schumacher, 2008)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, count, islice
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from arcsurv.arrays import Bools, Floats
from arcsurv.checks import check_choice, check_count, check_number, check_running
from arcsurv.exceptions import ConvergenceWarning, warn
from arcsurv.learners.information import column_information
from arcsurv.learners.linear import BoostingModel, LinearResults
from arcsurv.learners.support import require_covariates
from arcsurv.linalg.in_memory import InMemoryMatrix
from arcsurv.parallel import run_jobs
from arcsurv.progress import progress_bar
from arcsurv.regression.copied import Copied
from arcsurv.regression.outliers import outlying, within_training
from arcsurv.risk.likelihood import PartialLikelihood
from arcsurv.risk.riskset import TIES, RiskSets
from arcsurv.selection import fold_labels, make_folds

_RATES, _STEPS_A_RATE = (0.1, 0.1, 0.2, 0.4, 0.8), 100
_ROUND = 50  # steps that cross-validation takes before it first asks whether to go on
_LONGEST_ROUND = 200
_NEGLIGIBLE = 1.0  # a fall in the whole deviance, at weights of 1, that is not worth more steps


class CoxBoostResults(LinearResults):
    """A CoxBoost fit: `params`, `steps`, and what all results have.

    Attributes
    ----------
    cv : DataFrame or None
        For each number of steps, the cross-validated `deviance` for each row, up to a constant.
    """

    kind = "coxboost"
    title = "CoxBoost"
    saved: ClassVar[dict[str, type]] = LinearResults.saved | {"cv": pd.DataFrame}
    slope = 1.0
    cv = Copied[pd.DataFrame | None]()


class CoxBoostModel(BoostingModel):
    """A Cox model built in small steps, each of which changes one coefficient.

    Weights, offsets, strata and (start, stop] rows are as in `RegCoxModel`, and so is the
    setting `ties`.

    Examples
    --------
    >>> from arcsurv.datasets import load_veteran
    >>> model = CoxBoostModel.from_formula("Surv(time, status) ~ karno + age", load_veteran())
    >>> (model.fit(steps=10).params != 0).to_dict()
    {'karno': True, 'age': False}
    """

    def configure(self, ties: str = "efron", **others: Any) -> None:
        """Check the rule for ties, and find the risk sets."""
        super().configure(**others)
        frame, efron = self.frame, check_choice("ties", ties, TIES) == "efron"
        require_covariates(frame, "CoxBoost")
        self.risk_sets = RiskSets(frame.y, frame.strata, frame.weights, efron)

    def fit(
        self,
        steps: int | str = "cv",
        *,
        learning_rate: float | None = None,
        cv: Any = 10,
        max_steps: int = 10_000,
        seed: int = 0,
        n_jobs: int = 1,
        progress: bool | None = None,
    ) -> CoxBoostResults:
        """Boost from zero. As the steps grow, the fit approaches the unpenalised one.

        Parameters
        ----------
        steps : int or "cv"
            "cv" takes the number with the least cross-validated deviance.
        learning_rate : float, optional
            About the share of a Newton step that each step takes: the penalty is
            events x (1 / learning_rate - 1). By default it is 0.1 for 200 steps, and then doubles
            every 100 up to 0.8, since correlated columns would otherwise take thousands.
        cv : int or array-like
            A number of folds, or a fold label for each row.
        max_steps : int
            Where cross-validation gives up, with a warning, if the deviance is still falling.
        seed, n_jobs, progress
            The folds depend on the seed alone, not on the number of workers.
        """
        options = {key: value for key, value in locals().items() if key != "self"}
        if learning_rate is not None:
            check_number("learning_rate", learning_rate, 0, 1, strict=True)
        check_running(n_jobs, progress)
        booster = _Booster(
            InMemoryMatrix.of(self.frame.verified().X, self.frame.weights),
            self.frame.offset,
            self.risk_sets,
            learning_rate,
        )
        table, how = None, ""
        if isinstance(steps, str):
            check_choice("steps, if not a number,", steps, ["cv"])
            folds = make_folds(self.frame, cv, np.random.default_rng(check_count("seed", seed, 0)))
            if np.ndim(cv):  # in the form that a resample of the rows can read
                options["cv"] = fold_labels(self.frame, cv)
            training = [folds != fold for fold in np.unique(folds)]
            table = _cross_validate(
                booster, training, check_count("max_steps", max_steps), n_jobs, progress
            )
            steps, how = table["deviance"].idxmin(), f"by {len(training)}-fold cross-validation; "
        steps, beta = check_count("steps", steps, 0), np.zeros(booster.columns.shape[1])
        with progress_bar(steps, "CoxBoost", progress) as bar:
            for _ in islice(booster.climb(self.risk_sets, beta, 0), steps):
                bar.update(1)
        rates = dict.fromkeys(f"{booster.rate(step):g}" for step in (0, steps - 1))
        how += f"learning rate {' rising to '.join(rates)}"
        results = CoxBoostResults(self, options, booster.columns.on_data_scale(beta), steps, how)
        results.cv = table
        return results


@dataclass(frozen=True)
class _Booster:
    columns: InMemoryMatrix
    offset: Floats
    sets: RiskSets
    learning_rate: float | None

    def rate(self, taken: int) -> float:
        """The learning rate after so many steps."""
        return self.learning_rate or _RATES[min(max(taken, 0) // _STEPS_A_RATE, len(_RATES) - 1)]

    def climb(self, sets: RiskSets, beta: Floats, taken: int) -> Iterator[tuple[Floats, float]]:
        """Change `beta` a step at a time, giving after each the predictor and log-likelihood."""
        events = sets.dead_weight.sum()
        eta = self.offset + self.columns.combine(beta)
        likelihood, floors = PartialLikelihood(sets, eta), np.zeros(len(beta))
        for rate in map(self.rate, count(taken)):
            j, step = self._best_step(likelihood, events * (1 / rate - 1), floors)
            change = step * self.columns.column(j)
            beta[j] += step
            eta = eta + change
            floors *= np.exp(-np.ptp(change))  # no share of a risk set, so no variance, falls more
            likelihood = PartialLikelihood(sets, eta)
            yield eta, likelihood.loglik

    def _best_step(
        self, likelihood: PartialLikelihood, penalty: float, floors: Floats
    ) -> tuple[int, float]:
        """The column with the largest U^2 / (I + penalty), and its step U / (I + penalty).

        `floors` bound each I from below, so only the columns that could win need theirs anew.
        """
        score = self.columns.correlate(-likelihood.gradient)
        hopes, best = score**2 / (floors + penalty), -1.0
        information = column_information(self.columns, likelihood)
        while hopes[j := int(hopes.argmax())] > best:
            floors[j], hopes[j] = information(j), -1
            step = score[j] / (floors[j] + penalty)
            if step * score[j] > best:
                best, chosen = step * score[j], (j, step)
        return chosen

    def held_out(self, taken: int, steps: int, fold: tuple[Bools, Floats]) -> tuple[Floats, Floats]:
        """Go on from a fold's coefficients: the new ones, and the deviance all along the way.

        The deviance is that of all rows less that of the training rows.
        """
        sets, beta = self.sets.only(fold[0]), fold[1].copy()
        eta = self.offset + self.columns.combine(beta)
        path = chain(
            [(eta, PartialLikelihood(sets, eta).loglik)],
            islice(self.climb(sets, beta, taken), steps),
        )
        held_out = ~fold[0]
        rows, deviances = np.flatnonzero(held_out), []
        wild, checked = np.zeros(len(rows), bool), np.zeros(len(beta), bool)
        for eta, own in path:
            if len(new := np.flatnonzero((beta != 0) & ~checked)):
                wild |= outlying(self.columns.take(new), rows, sets.weights).any(axis=1)
                checked[new] = True
            scored = eta - self.offset
            if wild.any():
                scored[rows[wild]] = within_training(scored, rows[wild], held_out, self.sets.event)
            deviances.append(2 * (own - PartialLikelihood(self.sets, scored + self.offset).loglik))
        return beta, np.array(deviances)


def _cross_validate(
    booster: _Booster, training: list[Bools], max_steps: int, n_jobs: int, progress: bool | None
) -> pd.DataFrame:
    """Take the folds further and further, until the least deviance is well behind them."""
    betas = [np.zeros(booster.columns.shape[1])] * len(training)
    total, taken = np.zeros(1), 0
    negligible = _NEGLIGIBLE * booster.sets.weights.mean()
    with progress_bar(None, "CoxBoost's cross-validation", progress) as bar:
        while taken < max_steps:
            more = min(max(_ROUND, taken // 2), _LONGEST_ROUND, max_steps - taken)
            folds = list(zip(training, betas))
            answers = run_jobs(partial(booster.held_out, taken, more), folds, n_jobs=n_jobs)
            betas = [beta for beta, _ in answers]
            total = np.append(total[:-1], np.sum([path for _, path in answers], axis=0))
            taken += more
            bar.update(more)
            if total[: taken * 2 // 3 + 1].min() - total.min() < negligible:
                break
        else:
            if total.argmin() == taken:
                warn(
                    f"The cross-validated deviance is still falling after {taken} steps. "
                    "Raise max_steps or learning_rate.",
                    ConvergenceWarning,
                )
    return pd.DataFrame({"deviance": total / booster.sets.weights.sum()}).rename_axis("steps")
