"""The study's report: its flow, its reviewers' agreement and its model."""

from collections import Counter
from contextlib import suppress
from functools import cache

import numpy as np
import pandas as pd

from arcsurv import __version__
from arcsurv.active.sampling.samplers import sampler_name
from arcsurv.active.study.agreement import UNNAMED, agreement, disagreements, independent_pairs
from arcsurv.active.study.events import FINAL, FIRST, SECOND
from arcsurv.active.study.ledger import INELIGIBLE, STATES
from arcsurv.active.study.study import Study
from arcsurv.active.summary import rounds_table, scores_note
from arcsurv.documents import Picture, Section, section
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.plotting.learning import plot_learning_curve
from arcsurv.regression.report import effect_sections


def report_sections(study: Study) -> list[Section]:
    """A part that the study cannot give yet says why, in its place."""
    plain, rounds = cache(lambda: study.fit(lam=0)), rounds_table(study)
    cause = study.settings.cause
    made = [
        section("Methods", *_methods(study)),
        section("Flow of the study", _flow(study)),
        section("Agreement between reviewers", *_agreement(study)),
    ]
    if len(amendments := _amendments(study)):
        made.append(section("Amendments", amendments))
    made += [
        section(
            "Rounds",
            rounds,
            *scores_note(study, rounds),
            lambda: Picture.of(plot_learning_curve(study.history.table()), "Learning curve"),
        ),
        section(
            "Final model",
            "The fit on the labels alone, without a penalty.",
            lambda: plain().summary(),
            *[f"The effects below are on the hazard of cause {cause}."] * (cause is not None),
        ),
    ]
    with suppress(ArcsurvError):  # the section above says why there is no fit
        made += effect_sections(study.learner.regression(plain()))
    if study.settings.lam != 0:
        about = "The session's results, which guided the sampling. Its estimates are shrunken."
        made.append(section("Model for prediction", about, lambda: study.fit().summary()))
    return made


def _methods(study: Study) -> list[str]:
    cohort, settings, ledger = study.cohort, study.settings, study.ledger
    first, last = (event.time[:10] for event in (ledger.events[0], ledger.events[-1]))
    dates = f"on {first}" if first == last else f"from {first} to {last}"
    sampling = [
        f"The outcome was {cohort.outcome.text}.",
        ""
        if settings.cause is None
        else f"Sampling, events and scores concern cause {settings.cause}.",
        f"Time was measured in {settings.unit}." if settings.unit else "",
        f"Follow-up was counted from {settings.origin}." if settings.origin else "",
        "The review was simulated: outcomes were hidden until they were asked for."
        if ledger.is_simulation
        else "",
        f"{np.count_nonzero(ledger.asked_in > 0):,} of {len(cohort.ids):,} rows were drawn for "
        f"review in {ledger.round:,} rounds, {dates}, by the {sampler_name(study.learner.sampler)} "
        f"sampler of arcsurv {__version__} with seed {settings.seed}.",
    ]
    if cohort.proxies:
        names = [getattr(term, "text", term) for term in cohort.proxy_terms] or [
            len(cohort.proxies)
        ]
        sampling.append(f"Proxies, which never replaced a label: {first_few(names, 20)}.")
    if study.learner.prior is not None:
        sampling.append(
            "An earlier model's coefficients were the prior of the model for prediction."
        )
    if settings.double:
        sampling.append(f"A random {settings.double:.0%} of each batch was drawn to be read twice.")
    weights = study.learner.weights(study.labels)
    weighting = study.learner.notes(study.labels)
    if len(weights) and np.ptp(weights):
        weighting.insert(
            0,
            "Each label was weighted by the inverse of its chance of being drawn, and the standard "
            f"errors allow for that. With a mean of 1, the weights ran from {weights.min():.2f} to "
            f"{weights.max():.2f}.",
        )
    return [" ".join(filter(None, sentences)) for sentences in (sampling, weighting) if sentences]


def _flow(study: Study) -> pd.DataFrame:
    """Each row is counted once among those that came with an outcome, were drawn, or were not."""
    frame, ledger = study.cohort.frame, study.ledger
    drawn, undrawn = ledger.asked_in > 0, ledger.asked_in < 0
    states = Counter(STATES[state] for state in ledger.state[drawn].tolist())
    always = {
        "In the data": len(frame.source_index),
        "Left out: a missing covariate": frame.n_dropped,
    }
    always["In the study"] = len(frame)
    counts = {
        "Of these, added by amendment": len(frame) - len(ledger.restarted().state),
        "Came with an outcome": np.count_nonzero(ledger.asked_in == 0),
        "Came with an outcome, and ineligible": np.count_nonzero(
            (ledger.asked_in == 0) & (ledger.state == INELIGIBLE)
        ),
        "Not drawn": np.count_nonzero(undrawn & (ledger.state != INELIGIBLE)),
        "Ineligible, and not drawn": np.count_nonzero(undrawn & (ledger.state == INELIGIBLE)),
        "Drawn for review": np.count_nonzero(drawn),
        **{f"Drawn, and {state}": states[state] for state in ("labelled", *STATES[3:], "pending")},
        "Labels set aside for testing": np.count_nonzero(ledger.labelled & ledger.is_test),
    }
    fitted = {"Labels in the fit": ledger.n_labelled, "Events in the fit": ledger.n_events}
    rows = always | {name: count for name, count in counts.items() if count} | fitted
    return pd.DataFrame({"rows": rows}, dtype=np.int64)


def _agreement(study: Study) -> list[str | pd.DataFrame]:
    readings, parts = study.readings, list[str | pd.DataFrame]()
    pairs, twice = independent_pairs(readings), readings.read_twice()
    if not pairs:
        parts.append("No row was read twice.")
    else:
        differing = [row for row, (a, b) in zip(twice, pairs) if not a.answer.agrees(b.answer)]
        settled = sum(
            reading.role == FINAL for reading in filter(None, map(readings.standing, differing))
        )
        parts.append(
            f"{len(pairs):,} rows were read twice, and the two readings differed in "
            f"{len(differing):,}. Adjudication settled {settled:,} of them, and "
            f"{len(disagreements(study.cohort, readings)):,} disagreements remain, in which the "
            "first reading is used."
        )
    if any(a.answer.kind == b.answer.kind == "label" for a, b in pairs):
        figures = agreement(readings)
        limits = f" (95% limits {figures.kappa_lower:.2f} to {figures.kappa_upper:.2f})"
        kappa = "undefined" if np.isnan(figures.kappa) else f"{figures.kappa:.2f}{limits}"
        parts.append(
            f"In the {figures.n:,.0f} rows where both gave an outcome, they agreed on the status "
            f"in {figures.status_agreement:.1%}, and Cohen's kappa was {kappa}. They agreed on the "
            f"time in {figures.time_agreement:.1%}. The times differed by "
            f"{figures.mean_time_difference:,.4g} on average, and by "
            f"{figures.max_time_difference:,.6g} at most."
        )
    if len(awaited := readings.due()):
        parts.append(f"{len(awaited):,} rows still await their second reading.")
    return [*parts, *_by_reviewer(study)]


def _by_reviewer(study: Study) -> list[pd.DataFrame]:
    """The rows that each reviewer read, in each role; nothing if no reviewer has a name."""
    roles = {FIRST: "first readings", SECOND: "second readings", FINAL: "final answers"}
    read: dict[str, dict[str, set[int]]] = {}
    for event in study.ledger.events:
        if event.role and event.kind != "start":
            own = read.setdefault(
                event.reviewer or UNNAMED, {name: set() for name in roles.values()}
            )
            own[roles[event.role]].update(event.rows.tolist())
    table = pd.DataFrame.from_dict(read, orient="index").map(len).rename_axis("reviewer")
    return [table] if read.keys() - {UNNAMED} else []


def _amendments(study: Study) -> pd.DataFrame:
    amendments = [event for event in study.ledger.events if event.kind == "amend"]
    return pd.DataFrame(
        {
            "rows added": [len(event.rows) for event in amendments],
            "rows corrected": [len(event.detail["corrected_ids"]) for event in amendments],
            "in columns": [first_few(event.detail["corrected_columns"]) for event in amendments],
        },
        pd.Index([event.time[:10] for event in amendments], name="date"),
    )
