"""Choosing the number of hidden units and the decay."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from arcsurv.base import without_dropped_rows
from arcsurv.exceptions import ArcsurvError
from arcsurv.frame import Frame
from arcsurv.neural.hazards import NetworkCurves
from arcsurv.neural.training import Fit, Recipe, Trainer
from arcsurv.selection import make_folds

CRITERIA = {"evidence": -1, "bic": 1, "nic": 1, "mse": 1}  # the sign under which less is better
_TENTHS_HELD_OUT = 3
_STRONG = 3.0  # a difference in log evidence: odds of 20 to 1
_DECISIVE = 20.0  # the lead after which no smaller decay is worth its training
_FLAT = 0.2  # the standard deviation of log odds that hardly tell rows apart


class Trial(NamedTuple):
    fit: Fit
    criteria: dict[str, float]

    @property
    def evidence(self) -> float:
        return self.criteria["evidence"]


def search(
    trainer: Trainer,
    recipes: Sequence[Recipe],
    run: Callable[..., list[Any]],
    *,
    criterion: str,
    adapt: bool,
    calibrate: bool,
) -> tuple[Fit, pd.DataFrame]:
    """Train the recipes. Evidence picks each size's decay, and `criterion` the size.

    `run` is `run_jobs` with its workers set. With `adapt`, decays that cannot win are left out,
    and larger ones may be tried.
    """
    assess = partial(run, partial(_train_and_assess, trainer), label="networks")
    if adapt:
        by_size = _promising(assess, recipes)
        trials = list(chain(*run(partial(_with_larger_decays, trainer), by_size, label="decays")))
    else:
        trials = assess(recipes)
    table = tabulate(trials)
    finalists = table.groupby("hidden")["evidence"].idxmax().to_numpy()
    if criterion == "mse":
        train, test = _split(trainer.frame, recipes[0].seed)
        job = partial(_held_out_scores, trainer.on(train), test, calibrate)
        scores = run(job, [trials[row].fit.recipe for row in finalists], label="held-out fits")
        table = table.join(pd.DataFrame(scores, finalists))
    best = finalists[np.argmin(CRITERIA[criterion] * table[criterion].to_numpy()[finalists])]
    return trials[best].fit, table.assign(chosen=table.index == best)


def tabulate(trials: Sequence[Trial]) -> pd.DataFrame:
    """One row a network."""
    return pd.DataFrame(
        {"hidden": fit.recipe.hidden, "decay": fit.recipe.decay, "weights": len(fit.network.theta)}
        | criteria
        for fit, criteria in trials
    )


def _train_and_assess(trainer: Trainer, recipe: Recipe) -> Trial:
    fit = trainer.train(recipe)
    return Trial(fit, trainer.criteria(fit))


def _promising(
    assess: Callable[[list[Recipe]], list[Trial]], recipes: Sequence[Recipe]
) -> list[list[Trial]]:
    """Each size's trials, which begin with its two largest decays.

    With many columns, where a trial is costly, the largest is so far ahead that no other is tried.
    """
    by_size = [list(own) for _, own in groupby(recipes, lambda recipe: recipe.hidden)]
    largest = [recipe for own in by_size for recipe in own[-2:]]
    trials, smaller = dict(zip(largest, assess(largest))), []
    for *others, second, first in by_size:
        if not trials[first].evidence > trials[second].evidence + _DECISIVE:
            smaller += others
    trials |= dict(zip(smaller, assess(smaller)))
    return [[trials[recipe] for recipe in own if recipe in trials] for own in by_size]


def _with_larger_decays(trainer: Trainer, trials: list[Trial]) -> list[Trial]:
    """Double the decay while the largest is by far the best, as it is with many columns.

    Laplace's approximation flatters a network that has shrunk to a constant, so stop short of it.
    """
    while trials[-1].evidence > max(trial.evidence for trial in trials[:-1]) + _STRONG:
        recipe = trials[-1].fit.recipe
        fit = trainer.train(replace(recipe, decay=2 * recipe.decay))
        if fit.network.logits(trainer.likelihood.X, np.zeros(1)).std() < _FLAT:
            break
        trials = [*trials, Trial(fit, trainer.criteria(fit))]
    return trials


def _split(frame: Frame, seed: int) -> tuple[Frame, Frame]:
    """The paper's 70% and 30%, by whole clusters."""
    try:
        folds = make_folds(frame, 10, np.random.default_rng(seed))
    except ArcsurvError:
        raise ArcsurvError(
            'criterion="mse" needs events in at least 2 subjects or clusters. Use "bic" instead.'
        ) from None
    held_out = 10 * folds < _TENTHS_HELD_OUT * (folds.max() + 1)
    return frame.take(~held_out), without_dropped_rows(frame.take(held_out))


def _held_out_scores(
    trainer: Trainer, test: Frame, calibrate: bool, recipe: Recipe
) -> dict[str, float]:
    """The Brier score and the classification accuracy at the held-out median event time."""
    from arcsurv.metrics import brier_score, classification_accuracy

    curves = NetworkCurves(trainer.hazards([trainer.train(recipe)], calibrate), test)
    time = float(np.median(test.y.stop[test.y.event]))
    survival = curves.at([time], extend=True).to_numpy()
    return {
        "mse": float(brier_score(test.y, survival, time, weights=test.weights)),
        "accuracy": classification_accuracy(test.y, survival, time, weights=test.weights),
    }
