"""Refitting and scoring every model on every fold."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Bools, Floats
from arcsurv.base import Results, without_gaps
from arcsurv.checks import check_choice, check_count, check_number
from arcsurv.comparison.results import ModelComparison
from arcsurv.comparison.rows import common_rows, joint_clusters
from arcsurv.curves import read_times
from arcsurv.exceptions import ArcsurvError, warn
from arcsurv.frame import Frame
from arcsurv.metrics import evaluate
from arcsurv.metrics.evaluation import SCORES
from arcsurv.parallel import run_jobs
from arcsurv.selection import make_folds


def compare_models(
    fits: Mapping[Any, Results],
    data: Any = None,
    cv: Any = 5,
    *,
    repeats: int = 1,
    scores: Sequence[str] = ("concordance", "brier"),
    times: Any = None,
    alpha: float = 0.05,
    seed: int = 0,
    n_jobs: int = 1,
    progress: bool | None = None,
) -> ModelComparison:
    """Refit each model without each fold, its tuning included, and score it on that fold.

    Only rows that every model can use take part. Folds keep any model's clusters whole, and every
    score uses the first model's weights.

    Parameters
    ----------
    fits : dict
        Fitted models by name. The first is the one that the others are compared with.
    data : DataFrame, optional
        By default, the rows that the models were fitted on.
    cv : int or array-like
        A number of folds, or a fold label for each row.
    repeats : int
        How many times the rows are dealt into folds.
    scores : list of str
        Any of those that `evaluate` gives.
    times : array-like, optional
        As in `evaluate`. By default, the deciles of the event times that every fold reaches.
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
    frames = common_rows(fits, data)
    first = next(iter(frames.values()))

    rng = np.random.default_rng(check_count("seed", seed, 0))
    if check_count("repeats", repeats) > 1 and np.ndim(cv):
        raise ArcsurvError("Given folds cannot be dealt again. Leave repeats at 1.")
    clustered = replace(first, cluster=joint_clusters(list(frames.values())))
    dealt = [make_folds(clustered, cv, rng) for _ in range(repeats)]
    held_out = {(r, int(k)): folds == k for r, folds in enumerate(dealt) for k in np.unique(folds)}
    grid = (
        _reachable_deciles(first, list(held_out.values())) if times is None else read_times(times)
    )

    keys = [(name, *split) for name in fits for split in held_out]
    same_strata = all(np.array_equal(frame.strata, first.strata) for frame in frames.values())
    answers = run_jobs(
        partial(_score, scores=scores, times=grid, weights=first.weights, stratified=same_strata),
        [(key[0], fits[key[0]], frames[key[0]], held_out[key[1:]]) for key in keys],
        n_jobs=n_jobs,
        progress=progress,
        label="Comparing models",
    )
    if unscored := np.isnan(answers).any(axis=1).sum():
        warn(
            f"{unscored} of {len(keys)} held-out folds cannot give every score, and are left out "
            "of those means. If the folds are small, use fewer."
        )
    index = pd.MultiIndex.from_tuples(keys, names=["model", "repeat", "fold"])
    return ModelComparison(pd.DataFrame(answers, index, scores), len(first), grid, alpha)


def _reachable_deciles(frame: Frame, held_out: list[Bools]) -> Floats:
    latest = min(frame.y.stop[rows].max() for rows in held_out)
    return np.unique(
        np.quantile(frame.y.stop[frame.y.event], np.arange(1, 10) / 10).clip(max=latest)
    )


def _score(
    task: tuple[Any, Results, Frame, Bools],
    *,
    scores: list[str],
    times: Floats,
    weights: Floats,
    stratified: bool,
) -> Floats:
    name, fit, frame, held_out = task
    test = without_gaps(frame.take(held_out))
    try:
        refitted = fit.refit(frame.take(~held_out))
        curves, risk, strata = refitted.curves_of(test), refitted.risk_of(test), test.strata
        if not stratified:  # all rank the same pairs, so a stratum's baseline must count as risk
            strata = np.zeros(len(test), np.int64)
            if curves.risk_strata is not None and test.design.strata_labels:
                risk = -curves.rmst(times.max(), extend=True).to_numpy()
        return evaluate(
            test.y,
            risk,
            curves,
            times=times,
            weights=weights[held_out],
            strata=strata,
            scores=scores,
        ).to_numpy()
    except ArcsurvError as error:
        raise ArcsurvError(f"Refitting or scoring {name!r} on a fold failed. {error}") from error
