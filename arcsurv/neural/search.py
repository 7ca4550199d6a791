"""Choosing the number of hidden units and the decay."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.base import without_gaps
from arcsurv.frame import Frame
from arcsurv.neural.hazards import NetworkCurves
from arcsurv.neural.training import Fit, Recipe, Trainer
from arcsurv.selection import make_folds

CRITERIA = {"evidence": -1, "bic": 1, "nic": 1, "mse": 1}  # the sign under which less is better
_TENTHS_HELD_OUT = 3


def search(
    trainer: Trainer,
    recipes: Sequence[Recipe],
    criterion: str,
    calibrate: bool,
    run: Callable[..., list[Any]],
) -> tuple[Fit, pd.DataFrame]:
    """Train each recipe once. Evidence picks each size's decay, and `criterion` the size.

    `run` is `run_jobs` with its workers set.
    """
    fits, criteria = zip(*run(partial(_train_and_assess, trainer), recipes, label="networks"))
    table = tabulate(fits, criteria)
    finalists = table.groupby("hidden")["evidence"].idxmax().to_numpy()
    if criterion == "mse":
        train, test = _split(trainer.frame, recipes[0].seed)
        job = partial(_held_out_scores, trainer.on(train), test, calibrate)
        scores = run(job, [recipes[row] for row in finalists], label="held-out fits")
        table = table.join(pd.DataFrame(scores, finalists))
    best = finalists[np.argmin(CRITERIA[criterion] * table[criterion].to_numpy()[finalists])]
    return fits[best], table.assign(chosen=table.index == best)


def tabulate(fits: Sequence[Fit], criteria: Sequence[dict[str, float]]) -> pd.DataFrame:
    """One row a network."""
    sizes = [
        {"hidden": fit.recipe.hidden, "decay": fit.recipe.decay, "weights": len(fit.network.theta)}
        for fit in fits
    ]
    return pd.DataFrame([size | scores for size, scores in zip(sizes, criteria)])


def _train_and_assess(trainer: Trainer, recipe: Recipe) -> tuple[Fit, dict[str, float]]:
    fit = trainer.train(recipe)
    return fit, trainer.criteria(fit)


def _split(frame: Frame, seed: int) -> tuple[Frame, Frame]:
    """The paper's 70% and 30%, by whole clusters."""
    folds = make_folds(frame, 10, np.random.default_rng(seed))
    held_out = 10 * folds < _TENTHS_HELD_OUT * (folds.max() + 1)
    return frame.take(~held_out), without_gaps(frame.take(held_out))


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
