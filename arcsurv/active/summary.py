"""Where a study stands: its counts, its learning curve in figures, and the advice."""

import numpy as np
import pandas as pd

from arcsurv.active.advice import advice
from arcsurv.active.sampling.samplers import sampler_name
from arcsurv.active.study.agreement import disagreements
from arcsurv.active.study.events import SKIP_REASONS
from arcsurv.active.study.ledger import STATES
from arcsurv.active.study.study import Study
from arcsurv.tables import Summary

_ROUNDS_SHOWN = 8


def summarise(study: Study) -> Summary:
    """The study's summary."""
    frame, history, ledger = study.cohort.frame, study.history, study.ledger
    left = int(np.count_nonzero(ledger.unsettled & ~ledger.is_test))
    table = rounds_table(study)
    fit = None if history.latest is None else study.learner.regression(history.latest)
    notes = [advice(fit, left, history.recent_gain()), *scores_note(study, table)]
    notes += study.learner.notes(study.labels)
    if frame.n_dropped:
        notes.append(f"Rows left out of the study for a missing covariate: {frame.n_dropped:,}.")
    return Summary("Active learning", _facts(study), [table], notes=[*notes, *frame.design.notes])


def rounds_table(study: Study) -> pd.DataFrame:
    """Some rounds from the first to the last. `rmse` is left out, as it is no proper score."""
    table = study.history.table()
    shown = np.unique(np.linspace(0, len(table) - 1, _ROUNDS_SHOWN).round().astype(int))
    table = table.rename(columns={"concordance_lower": "lower", "concordance_upper": "upper"})
    scores = table[["concordance", "lower", "upper", "brier"]].round(3)
    return (
        table[["n_labelled", "n_events", "lam"]].join(scores).iloc[shown].dropna(axis=1, how="all")
    )


def scores_note(study: Study, table: pd.DataFrame) -> list[str]:
    """What the scores in a `rounds_table` are, if it has any."""
    if "concordance" not in table:
        return []
    horizon = study.history.scorer.horizon
    brier = f", and the Brier score at time {horizon:g} (lower is better)" * ("brier" in table)
    return [f"The scores are on the test rows: the concordance with its 95% limits{brier}."]


def _facts(study: Study) -> dict[str, str]:
    ledger, readings = study.ledger, study.readings
    counts = dict(zip(STATES, np.bincount(ledger.state, minlength=len(STATES)).tolist()))
    facts = {
        "Formula": study.cohort.frame.design.formula,
        "Model": "" if study.settings.model == "cox" else study.settings.model,
        "Cause": "" if study.settings.cause is None else str(study.settings.cause),
        "Sampler": sampler_name(study.learner.sampler),
        "Round": str(ledger.round),
        "Labelled": f"{ledger.n_labelled:,} training rows, with {ledger.n_events:,} events",
        "Pending": f"{len(study.pending()):,}",
        "Pool": f"{np.count_nonzero(ledger.waiting & ~ledger.is_test):,}",
        "Skipped": ", ".join(f"{counts[why]:,} {why}" for why in SKIP_REASONS if counts[why]),
    }
    if n_test := np.count_nonzero(ledger.is_test):
        answered = np.count_nonzero(ledger.is_test & ledger.labelled)
        facts["Test rows"] = f"{n_test:,}, of which {answered:,} have an outcome"
    if any(event.reviewer for event in ledger.events) and (twice := len(readings.read_twice())):
        unsettled = len(disagreements(study.cohort, readings))
        facts["Read twice"] = f"{twice:,}, with {unsettled:,} disagreements to settle"
    if amendments := [event for event in ledger.events if event.kind == "amend"]:
        added = sum(len(event.rows) for event in amendments)
        facts["Amendments"] = f"{len(amendments):,}, which added {added:,} rows"
    return {name: fact for name, fact in facts.items() if fact}
