"""Giving a study its file, and resuming or amending the study in one."""

from dataclasses import replace
from typing import Any

import numpy as np

from arcsurv.active.sampling.samplers import Sampler
from arcsurv.active.storage import format_1
from arcsurv.active.storage.description import describe, describe_data, restore_settings
from arcsurv.active.storage.log import Log
from arcsurv.active.storage.reading import read_file
from arcsurv.active.storage.same_data import Comparison
from arcsurv.active.study.amending import amendment
from arcsurv.active.study.study import Study
from arcsurv.io import PathLike


def create(study: Study, path: PathLike) -> None:
    """Write a study that has just begun to a new file, which then takes each of its steps."""
    cohort, ledger = study.cohort, study.ledger
    test = {"test": np.flatnonzero(ledger.is_test).tolist()}
    settings = replace(study.settings, prior=study.learner.prior)  # as matched to the columns
    study.log = Log.create(path, describe(cohort, settings) | test, ledger, cohort.ids)


def resume(
    path: PathLike,
    data: Any,
    arrays: dict[str, Any],
    amend: bool,
    sampler: Sampler | None,
    penalty: Any,
) -> Study:
    """Replay a file on its data. With `amend`, log how the data has changed."""
    contents = read_file(path)
    settings = restore_settings(contents.study, sampler, penalty)
    comparison, ledger = Comparison(contents.data, amend), contents.ledger
    cohort, description = comparison.cohort(data, arrays), contents.study
    is_amended = bool(
        comparison.new_ids or comparison.corrected_columns or len(cohort.ids) > len(ledger.state)
    )
    if "checksums" in description:
        description = format_1.upgraded(describe(cohort, settings), comparison.saved, is_amended)
    log = Log(contents.path, description, cohort.ids)
    if settings.prior and (is_amended or any(event.kind == "amend" for event in ledger.events)):
        settings = replace(settings, prior=settings.prior.matched_to(cohort.frame))
    if not is_amended:
        return Study(cohort, settings, ledger, log)
    detail = {
        "corrected_ids": comparison.corrected_ids,
        "corrected_columns": comparison.corrected_columns,
        "data": describe_data(cohort),
    }
    events, amended = amendment(cohort, ledger, settings, detail), ledger.restarted()
    for event in [*ledger.events, *events]:
        amended.apply(event)
    study = Study(cohort, settings, amended, log)  # may refuse, so nothing is written before it
    log.append(events, ledger)
    return study
