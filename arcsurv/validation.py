"""Repeating a whole fit on resamples or folds, and the correction of its scores for optimism."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import methodcaller
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from arcsurv.arrays import Bools, Floats
from arcsurv.checks import check_count
from arcsurv.exceptions import ArcsurvError, ArcsurvWarning, warn
from arcsurv.frame import Frame
from arcsurv.metrics.evaluation import Plan
from arcsurv.metrics.notes import NotedFrame
from arcsurv.metrics.predictions import FromTable
from arcsurv.metrics.sample import SPLIT_ROWS, Sample
from arcsurv.metrics.subjects import forecast_rows
from arcsurv.parallel import run_jobs
from arcsurv.selection import counted_resample, make_folds, resample

SCORES = ("concordance", "calibration_slope", "brier")

Task = tuple[Callable[[Frame], Frame], Callable[[Any], Any]]  # choose rows; measure their fit

_FOLDS = 10


class Fit(Protocol):
    """What is needed here of `Results`."""

    @property
    def model(self) -> Any: ...

    @property
    def takes_copies(self) -> bool: ...

    def refit(self, frame: Frame) -> Self: ...

    def sample_of(self, frame: Frame) -> Sample: ...


@dataclass(frozen=True)
class Refits:
    """What was measured on each resample that could be fitted, and how the others fared."""

    answers: list[Any]
    failed: int
    unconverged: int


def refit_resamples(
    results: Fit,
    measure: Callable[[Any], Any],
    reps: int,
    seed: int,
    n_jobs: int,
    progress: bool | None,
) -> Refits:
    """Apply `measure` to the fit on each resample. Failures are counted and warned of."""
    if np.ptp(results.model.frame.groups) == 0:
        raise ArcsurvError(
            "The rows are all one cluster or subject, so every resample would be the data itself. "
            "Fit the model without cluster() or id=, or name smaller groups."
        )
    seeds = np.random.SeedSequence(check_count("seed", seed, 0)).spawn(check_count("reps", reps))
    draw = counted_resample if results.takes_copies else resample
    tasks = [(partial(draw, rng=np.random.default_rng(one)), measure) for one in seeds]
    return _refit_all(results, tasks, "resamples", n_jobs, progress)


def validate(
    results: Fit, reps: int, seed: int, n_jobs: int, progress: bool | None, times: ArrayLike | None
) -> pd.DataFrame:
    """See `Results.validate`."""
    frame = _unguarded(results.model.frame)
    sample = results.sample_of(frame)
    if sample.split and frame.cluster is None:
        raise ArcsurvError(SPLIT_ROWS)
    plan = Plan.for_sample(sample, times, SCORES)
    apparent = plan.values(sample)
    # A resample's fit has seen 63% of the rows. With so many columns it learns them by heart.
    wide = frame.X.shape[1] > sample.n_events
    if wide:
        held_out, refits, how = _cross_validate(results, sample, plan, reps, seed, n_jobs, progress)
        optimisms = pd.DataFrame(apparent - held_out, columns=plan.scores)
        corrected = pd.DataFrame(held_out, columns=plan.scores).mean()
    else:
        measure = _Optimism(frame, sample, plan)
        refits = refit_resamples(results, measure, reps, seed, n_jobs, progress)
        how = f"Corrected by the bootstrap, with {reps} resamples."
        optimisms = pd.DataFrame(refits.answers, columns=plan.scores)
        corrected = apparent - optimisms.mean()
    table = NotedFrame({"apparent": apparent, "optimism": optimisms.mean(), "corrected": corrected})
    table.attrs = plan.attrs(sample) | {
        "method": "nested cross-validation" if wide else "bootstrap",
        "reps": reps,
        "failed": refits.failed,
        "unconverged": refits.unconverged,
        "used": optimisms.count().to_dict(),
    }
    table.attrs["notes"].append(how)
    return table


class _Optimism:
    """How much better a resample's fit scores on that resample than on the data."""

    def __init__(self, frame: Frame, sample: Sample, plan: Plan) -> None:
        self._frame, self._sample, self._plan = frame, sample, plan
        self._scored = forecast_rows(frame).positions
        # Unless it is imputed anew, a resample's rows are the data's, and are predicted with them.
        self._shares_rows = frame.incomplete is None and np.bincount(frame.positions).max() == 1

    def __call__(self, fit: Fit) -> Floats:
        drawn = fit.model.frame
        on_data = self._sample.predicted_as(fit.sample_of(self._frame), self._plan.times)
        if self._shares_rows:
            copies = np.bincount(
                drawn.positions.repeat(drawn.counts), None, len(drawn.source_index)
            )
            on_resample = on_data.counted(copies[self._scored])
        else:
            on_resample = fit.sample_of(drawn)
        return self._plan.values(on_resample) - self._plan.values(on_data)


def _cross_validate(
    results: Fit,
    sample: Sample,
    plan: Plan,
    reps: int,
    seed: int,
    n_jobs: int,
    progress: bool | None,
) -> tuple[Floats, Refits, str]:
    """Each repeat's scores of the held-out predictions of all folds together.

    A fold is too small to have a slope or a late horizon of its own. Rows are compared only
    within their fold, since each fold's fit has its own scale.
    """
    frame = _unguarded(results.model.frame)
    rng = np.random.default_rng(check_count("seed", seed, 0))
    repeats = max(check_count("reps", reps) // _FOLDS, 1)
    dealt = np.array([make_folds(frame, _FOLDS, rng) for _ in range(repeats)])
    place = np.zeros(len(frame.source_index), np.int64)
    place[frame.positions] = np.arange(len(frame))
    scored = dealt[:, place[forecast_rows(frame).positions]]
    tasks = [
        (methodcaller("take", dealt[r] != k), partial(_held_out, frame, plan, r, scored[r] == k))
        for r in range(repeats)
        for k in np.unique(dealt[r])
    ]
    refits = _refit_all(results, tasks, "folds", n_jobs, progress)
    predicted = np.full((repeats, len(sample), 1 + len(plan.times)), np.nan)
    for repeat, rows, values in refits.answers:
        predicted[repeat, rows] = values
    strata = scored if sample.strata is None else scored + _FOLDS * sample.strata
    held_out = np.full((repeats, len(plan.scores)), np.nan)
    for repeat in np.flatnonzero(~np.isnan(predicted).any(axis=(1, 2))):
        risk, cumhaz = predicted[repeat, :, 0].copy(), predicted[repeat, :, 1:]
        table = FromTable(np.exp(-cumhaz), times=plan.times, proportional=sample.proportional)
        pooled = replace(sample, predictions=table, risk=risk, strata=strata[repeat])
        held_out[repeat] = plan.values(pooled)
    how = (
        f"Corrected by nested cross-validation ({repeats} x {dealt.max() + 1} folds), since the "
        f"{frame.X.shape[1]:,} columns outnumber the {sample.n_events:,} events."
    )
    return held_out, refits, how


def _held_out(
    frame: Frame, plan: Plan, repeat: int, rows: Bools, fit: Fit
) -> tuple[int, Bools, Floats]:
    """The risk scores and cumulative hazards of the rows that a fit has not seen."""
    sample = fit.sample_of(frame)
    assert sample.risk is not None
    return repeat, rows, np.column_stack([sample.risk, sample.predictions.cumhaz(plan.times)])[rows]


def _refit_all(
    results: Fit, tasks: Sequence[Task], label: str, n_jobs: int, progress: bool | None
) -> Refits:
    with warnings.catch_warnings():  # threads can leave one another's filters behind
        job = partial(_refit_one, results, _unguarded(results.model.frame))
        outcomes = run_jobs(job, tasks, n_jobs=n_jobs, progress=progress, label=label)
    results.model.frame.verified()
    errors = [answer for answer, converged in outcomes if converged is None]
    unconverged = sum(converged is False for _, converged in outcomes)
    of_all = f"of {len(tasks)} {label}"
    if len(errors) == len(tasks):
        raise ArcsurvError(f"All {len(tasks)} {label} failed. The first said: {errors[0]}")
    if errors:
        warn(f"{len(errors)} {of_all} failed and are left out. One said: {errors[0]}")
    if unconverged:
        warn(
            f"{unconverged} {of_all} did not converge or had no finite maximum, and are kept as "
            "they stood. Rare levels or too few events do this; a penalty helps."
        )
    answers = [answer for answer, converged in outcomes if converged is not None]
    return Refits(answers, len(errors), unconverged)


def _unguarded(frame: Frame) -> Frame:
    """The frame for all of one call's refits, which look for an edit of X once and not each."""
    return replace(frame.verified(), fingerprint=None)


def _refit_one(results: Fit, frame: Frame, task: Task) -> tuple[Any, bool | None]:
    """The measurement and whether its fit converged, or the reason for a failure and None."""
    choose_rows, measure = task
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ArcsurvWarning)
        try:
            fit = results.refit(choose_rows(frame))
            settled = getattr(fit, "converged", True) and not len(getattr(fit, "unbounded", ()))
            return measure(fit), bool(settled)
        except ArcsurvError as error:
            return str(error), None
