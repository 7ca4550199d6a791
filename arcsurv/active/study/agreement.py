"""How far the reviewers of the rows that were read twice agree."""

import numpy as np
import pandas as pd

from arcsurv.active.cohort.cohort import Cohort
from arcsurv.active.study.readings import Reading, Readings
from arcsurv.exceptions import ArcsurvError

UNNAMED = "(no name)"


def disagreements(cohort: Cohort, readings: Readings) -> pd.DataFrame:
    """By id, the first reviewer's answer and the first that differs, until a row is settled."""
    rows, cells = [], []
    for row in readings.read_twice():
        first, *others = (own[-1] for own in readings.by_reviewer(row).values())
        other = next((r for r in others if not r.answer.agrees(first.answer)), None)
        if other is not None and not readings.is_settled(row):
            rows.append(row)
            cells.append([*_cells(cohort, first), *_cells(cohort, other)])
    names = [f"{place}_{n}" for place in ("first", "second") for n in ("reviewer", *cohort.asked)]
    return pd.DataFrame(cells, cohort.ids[rows], names)


def _cells(cohort: Cohort, reading: Reading) -> list[object]:
    given = reading.answer.given or {cohort.outcome.status_column: reading.answer.kind}
    return [reading.reviewer or UNNAMED, *map(given.get, cohort.asked)]


def independent_pairs(readings: Readings) -> list[list[Reading]]:
    """Each row's first two readings, as they stood when the second came, by reviewer's name.

    What either reviewer changes later may follow a discussion, so it is no independent reading.
    """
    pairs = []
    for row in readings.read_twice():
        first, (second, *_), *_ = readings.by_reviewer(row).values()
        earlier = [reading for reading in first if reading.step < second.step]
        pairs.append(sorted([earlier[-1], second], key=lambda reading: reading.reviewer))
    return pairs


def agreement(readings: Readings) -> pd.Series:
    """Cohen's kappa for the status, and the times' agreement, where both gave an outcome."""
    from statsmodels.stats.inter_rater import cohens_kappa

    pairs = [[reading.answer for reading in pair] for pair in independent_pairs(readings)]
    both = [(a, b) for a, b in pairs if a.kind == b.kind == "label"]
    if not both:
        raise ArcsurvError(
            "No row has an outcome from two reviewers yet. Give a second reviewer's answers to "
            "teach or import_labels with reviewer=; double= draws the rows to be read twice."
        )
    codes, statuses = pd.factorize(np.array([a.status for pair in both for a in pair], object))
    table = np.zeros((len(statuses), len(statuses)))
    np.add.at(table, (codes[::2], codes[1::2]), 1)
    with np.errstate(divide="ignore", invalid="ignore"):  # with one status, kappa is undefined
        kappa = cohens_kappa(table)
    ends = pd.DataFrame([(a.times[-1], b.times[-1]) for a, b in both])
    apart = (ends[0] - ends[1]).abs()
    return pd.Series(
        {
            "n": len(both),
            "status_agreement": np.trace(table) / len(both),
            "kappa": kappa.kappa,
            "kappa_lower": np.clip(kappa.kappa_low, -1, 1),
            "kappa_upper": np.clip(kappa.kappa_upp, -1, 1),
            "time_agreement": np.mean([a.has_times_of(b) for a, b in both]),
            "mean_time_difference": apart.mean(),
            "max_time_difference": apart.max(),
        },
        name="agreement",
    )
