"""Repeating a whole fit on bootstrap resamples, and the correction of its scores for optimism."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats
from arcsurv.checks import check_count
from arcsurv.exceptions import ArcsurvError, ArcsurvWarning, warn
from arcsurv.parallel import run_jobs
from arcsurv.selection import resample

SCORES = ("concordance", "calibration_slope", "brier")


@dataclass(frozen=True)
class Refits:
    """What was measured on each resample that could be fitted, and how the others fared."""

    answers: list[Any]
    failed: int
    unconverged: int


def refit_resamples(
    results: Any,
    measure: Callable[[Any], Any],
    reps: int,
    seed: int,
    n_jobs: int,
    progress: bool | None,
) -> Refits:
    """Apply `measure` to the fit on each resample. Failures are counted and warned of."""
    seeds = np.random.SeedSequence(check_count("seed", seed, 0)).spawn(check_count("reps", reps))
    job = partial(_refit_one, results, results.model.frame, measure)
    with warnings.catch_warnings():  # threads can leave one another's filters behind
        outcomes = run_jobs(job, seeds, n_jobs=n_jobs, progress=progress, label="resamples")
    errors = [answer for answer, converged in outcomes if converged is None]
    unconverged = sum(converged is False for _, converged in outcomes)
    if len(errors) == reps:
        raise ArcsurvError(f"All {reps} resamples failed. The first said: {errors[0]}")
    if errors:
        warn(f"{len(errors)} of {reps} resamples failed and are left out. One said: {errors[0]}")
    if unconverged:
        warn(
            f"{unconverged} of {reps} resamples did not converge or had no finite maximum, and are "
            "kept as they stood. Rare levels or too few events do this; a penalty helps."
        )
    answers = [answer for answer, converged in outcomes if converged is not None]
    return Refits(answers, len(errors), unconverged)


def _refit_one(
    results: Any, frame: Any, measure: Callable[[Any], Any], seed: Any
) -> tuple[Any, bool | None]:
    """The measurement and whether its fit converged, or the reason for a failure and None."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ArcsurvWarning)
        try:
            fit = results.refit(resample(frame, np.random.default_rng(seed)))
            settled = getattr(fit, "converged", True) and not len(getattr(fit, "unbounded", ()))
            return measure(fit), bool(settled)
        except ArcsurvError as error:
            return str(error), None


def validate(
    results: Any, reps: int, seed: int, n_jobs: int, progress: bool | None
) -> pd.DataFrame:
    """Optimism is how much better a resample's fit scores on that resample than on the data."""
    frame = results.model.frame
    apparent = results.scores_on(frame, scores=SCORES)
    times = apparent.attrs["times"]
    refits = refit_resamples(
        results, partial(_optimism, frame, times), reps, seed, n_jobs, progress
    )
    optimisms = pd.DataFrame(refits.answers, columns=list(SCORES))
    table = pd.DataFrame({"apparent": apparent, "optimism": optimisms.mean()})
    table["corrected"] = table["apparent"] - table["optimism"]
    table.attrs = {
        "reps": reps,
        "failed": refits.failed,
        "unconverged": refits.unconverged,
        "used": optimisms.count().to_dict(),
        "times": times,
    }
    return table


def _optimism(frame: Any, times: list[float], fit: Any) -> Floats:
    own, test = (
        fit.scores_on(rows, times=times, scores=SCORES) for rows in (fit.model.frame, frame)
    )
    return own.to_numpy() - test.to_numpy()
