"""Where a study stands, and whether more labels still pay."""

import math

import numpy as np

from arcsurv.active.sampling.samplers import sampler_name
from arcsurv.active.study.cohort import Cohort
from arcsurv.active.study.events import SKIP_REASONS
from arcsurv.active.study.history import History
from arcsurv.active.study.ledger import STATES
from arcsurv.cox.results import CoxResults
from arcsurv.tables import Summary

WORTHWHILE_GAIN = 0.005  # in concordance
FEWEST_FOR_ADVICE = 150  # labels; with fewer, the estimate of the gain can be far out
_ROUNDS_SHOWN = 8


def summarise(cohort: Cohort, history: History) -> Summary:
    """The counts, the learning curve in figures, and the advice."""
    ledger, learner = history.ledger, history.learner
    counts = dict(zip(STATES, np.bincount(ledger.state, minlength=len(STATES)).tolist()))
    pool = np.count_nonzero(ledger.waiting & ~ledger.is_test)
    facts = {
        "Formula": cohort.frame.design.formula,
        "Sampler": sampler_name(learner.sampler),
        "Round": str(ledger.round),
        "Labelled": f"{ledger.n_labelled:,} training rows, with {ledger.n_events:,} events",
        "Pending": f"{counts['pending']:,}",
        "Pool": f"{pool:,}",
        "Skipped": ", ".join(f"{counts[why]:,} {why}" for why in SKIP_REASONS if counts[why]),
    }
    if n_test := np.count_nonzero(ledger.is_test):
        answered = np.count_nonzero(ledger.is_test & ledger.labelled)
        facts["Test rows"] = f"{n_test:,}, of which {answered:,} have an outcome"
    table = history.table()
    shown = np.unique(np.linspace(0, len(table) - 1, _ROUNDS_SHOWN).round().astype(int))
    left = pool + np.count_nonzero(~ledger.is_test[ledger.pending])
    notes = [_advice(history.latest, int(left)), *learner.notes(ledger.labels())]
    if dropped := cohort.frame.n_dropped:
        notes.append(f"Rows left out of the study for gaps in a covariate: {dropped:,}.")
    return Summary(
        "Active learning",
        {name: fact for name, fact in facts.items() if fact},
        [table.iloc[shown].dropna(axis=1, how="all")],
        notes=[*notes, *cohort.frame.design.notes],
    )


def _advice(fit: CoxResults | None, left: int) -> str:
    if left == 0:
        return "The pool is empty: there are no more labels to be had, so the study can stop."
    if fit is None:
        return "The labels hold too few events to fit. Go on: batches are random until they do."
    if fit.nobs < FEWEST_FOR_ADVICE:
        return (
            f"With under {FEWEST_FOR_ADVICE} labels the gain from more cannot be estimated well, "
            "but at this size more labels usually pay. When to stop is your decision."
        )
    more = min(left, int(fit.nobs))
    gain = _expected_gain(fit, 1 + more / fit.nobs)
    if gain is None:
        return "The fit shows no clear signal yet, so it is too early to stop: more labels may pay."
    verdict = (
        "More labels still pay"
        if gain >= WORTHWHILE_GAIN
        else "More labels now pay little for ranking patients, though they still narrow intervals"
    )
    return (
        f"{verdict}: another {more:,} would raise the concordance by roughly {gain:.3f}. "
        "When to stop is your decision."
    )


def _expected_gain(fit: CoxResults, growth: float) -> float | None:
    """The rise in concordance from `growth` times the labels, or None without a clear signal.

    The likelihood ratio is signal, which grows with the labels, plus noise, which does not. The
    scores' correlation with the true ones is the root of the signal's share.
    """
    df = fit.aic / 2 + fit.llf
    if df < 0.5:
        return None
    noise = df * (1 + math.log(max(1.0, len(fit.beta) / df)))  # choosing columns adds to it
    noise *= np.mean(fit.model.frame.weights**2)  # and so do unequal weights
    signal = 2 * (fit.llf - fit.llnull) - noise
    if signal < 2 * math.sqrt(2 * noise):
        return None
    now, then = (math.sqrt(k * signal / (k * signal + noise)) for k in (1, growth))
    return (fit.concordance - 0.5) * now * (then - now)
