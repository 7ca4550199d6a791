"""Scoring every model on the same rows: refitted without each fold, or as it stands."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.base import Results
from arcsurv.checks import check_choice, check_count, check_flag, check_number
from arcsurv.comparison.results import ModelComparison
from arcsurv.comparison.rows import CommonRows
from arcsurv.exceptions import ArcsurvError, warn
from arcsurv.metrics.estimate import by_cluster
from arcsurv.metrics.evaluation import SCORES, Plan
from arcsurv.metrics.sample import SPLIT_ROWS, Sample
from arcsurv.parallel import run_jobs
from arcsurv.progress import clocked
from arcsurv.selection import make_folds

_LEVELS = ["model", "repeat", "fold"]


@clocked
def compare_models(
    fits: Mapping[Any, Results],
    data: Any = None,
    cv: int | ArrayLike = 5,
    *,
    refit: bool = True,
    repeats: int = 1,
    scores: Sequence[str] = ("concordance", "brier"),
    times: ArrayLike | None = None,
    cause: object = None,
    alpha: float = 0.05,
    seed: int = 0,
    n_jobs: int = 1,
    progress: bool | None = None,
) -> ModelComparison:
    """Score models on the same rows, and give their paired differences from the first.

    By default each model is refitted without each fold, its tuning included, and scored on that
    fold. Only rows that every model can use take part. Folds keep any model's subjects and
    clusters whole, and every score uses the first model's weights.

    Parameters
    ----------
    fits : dict
        Fitted models by name. The first is the one that the others are compared with.
    data : DataFrame, optional
        By default, the rows that the models were fitted on.
    cv : int or array-like
        A number of folds, or a fold label for each row.
    refit : bool
        False scores the models as they stand, loaded ones too, on all of `data`, which should be
        new to them. There are then no folds.
    repeats : int
        How many times the rows are dealt into folds.
    scores : list of str
        Any of those that `evaluate` gives.
    times : array-like, optional
        As in `evaluate`. By default, the deciles of the event times that every fold reaches.
    cause : optional
        For models of competing risks, the cause that is scored.
    alpha : float
        The intervals have level 1 - alpha.
    seed, n_jobs, progress
        The answer depends on the seed alone, not on the number of workers.

    Examples
    --------
    >>> from arcsurv import RegCoxModel, datasets
    >>> data = datasets.load_veteran()
    >>> fits = {
    ...     x: RegCoxModel.from_formula(f"Surv(time, status) ~ {x}", data).fit(lam=0)
    ...     for x in ("age", "karno")
    ... }
    >>> bool(compare_models(fits, data, cv=5).table.loc["karno", "concordance_diff"] > 0.1)
    True
    """
    if (
        not isinstance(fits, Mapping)
        or not fits
        or not all(isinstance(f, Results) for f in fits.values())
    ):
        raise ArcsurvError('fits must be a dict of fitted models, such as {"cox": model.fit()}.')
    scores = [
        check_choice("A score", name, SCORES)
        for name in dict.fromkeys(np.atleast_1d(scores).tolist())
    ]
    if not scores:
        raise ArcsurvError(f"scores is empty. Name any of {', '.join(SCORES)}.")
    alpha = check_number("alpha", alpha, 0, 1, strict=True)
    if not check_flag("refit", refit) and data is None:
        raise ArcsurvError(
            "With refit=False, give new data: on its own rows, the larger model always wins."
        )
    fits = {name: fit.for_cause(cause) for name, fit in fits.items()}
    rows = CommonRows.of(fits, data, refit)
    running = {"n_jobs": n_jobs, "progress": progress, "label": "Comparing models"}
    if refit:
        rng = np.random.default_rng(check_count("seed", seed, 0))
        if check_count("repeats", repeats) > 1 and np.ndim(cv):
            raise ArcsurvError("Given folds cannot be dealt again. Leave repeats at 1.")
        dealt = [make_folds(rows.grouped, cv, rng) for _ in range(repeats)]
        return _compare_refitted(fits, rows, dealt, scores, times, alpha, running)
    return _compare_frozen(fits, rows, scores, times, alpha, running)


def _compare_frozen(
    fits: dict[Hashable, Results],
    rows: CommonRows,
    scores: list[str],
    times: ArrayLike | None,
    alpha: float,
    running: dict[str, Any],
) -> ModelComparison:
    samples = [rows.sample(name, fit) for name, fit in fits.items()]
    if any(sample.split for sample in samples):
        raise ArcsurvError(SPLIT_ROWS)
    plan = Plan.for_sample(min(samples, key=lambda sample: sample.latest), times, scores)
    answers = run_jobs(partial(_with_influence, plan), samples, **running)
    values = np.array([values for values, _ in answers])
    errors = [np.linalg.norm(influence - answers[0][1], axis=1) for _, influence in answers]
    index = pd.MultiIndex.from_tuples([(name, 0, 0) for name in fits], names=_LEVELS)
    return ModelComparison(
        pd.DataFrame(values, index, scores),
        len(samples[0]),
        plan.times,
        alpha,
        samples[0].facts(),
        [*plan.notes(samples[0]), *samples[0].note_on_clusters()],
        pd.DataFrame(errors, index.unique("model"), scores),
    )


def _with_influence(plan: Plan, sample: Sample) -> tuple[Floats, Floats]:
    estimates = plan.estimates(sample)
    influence = [by_cluster(score.influence(), sample.cluster) for score in estimates]
    return np.array([score.value for score in estimates]), np.array(influence)


def _compare_refitted(
    fits: dict[Hashable, Results],
    rows: CommonRows,
    dealt: list[Ints],
    scores: list[str],
    times: ArrayLike | None,
    alpha: float,
    running: dict[str, Any],
) -> ModelComparison:
    whole = rows.sample(*next(iter(fits.items())))
    if whole.split and whole.cluster is None:
        raise ArcsurvError(SPLIT_ROWS)
    held_out = {(r, int(k)): folds == k for r, folds in enumerate(dealt) for k in np.unique(folds)}
    if times is None:  # the deciles, as far as every fold reaches
        y = whole.outcomes.y
        latest = min(y.stop[rows.scored(fold)].max(initial=0) for fold in held_out.values())
        deciles = np.quantile(y.stop[whole.outcomes.case], np.arange(1, 10) / 10)
        plan = Plan(scores, np.unique(deciles.clip(max=latest)), chosen=False)
    else:
        plan = Plan.for_sample(whole, times, scores)
    keys = [(name, *split) for name in fits for split in held_out]
    tasks = [(key[0], fits[key[0]], held_out[key[1:]]) for key in keys]
    answers = run_jobs(partial(_score_fold, rows, plan), tasks, **running)
    if unscored := np.isnan(answers).any(axis=1).sum():
        warn(
            f"{unscored} of {len(keys)} held-out folds cannot give every score, and are left out "
            "of those means. If the folds are small, use fewer."
        )
    table = pd.DataFrame(answers, pd.MultiIndex.from_tuples(keys, names=_LEVELS), scores)
    return ModelComparison(table, len(whole), plan.times, alpha, whole.facts(), plan.notes(whole))


def _score_fold(rows: CommonRows, plan: Plan, task: tuple[Hashable, Results, Bools]) -> Floats:
    name, fit, held_out = task
    try:
        refitted = fit.refit(rows.frames[name].take(~held_out))
        return plan.values(rows.sample(name, refitted, rows.scored(held_out)))
    except ArcsurvError as error:
        raise ArcsurvError(f"Refitting or scoring {name!r} on a fold failed. {error}") from error
