"""The sections of a report that every regression has."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from arcsurv.base import Results, without_dropped_rows
from arcsurv.curves import read_times
from arcsurv.documents import Picture, Section, section
from arcsurv.effects.table import Labels
from arcsurv.metrics.calibrate import Calibration

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import ArrayLike

    from arcsurv.arrays import Floats
    from arcsurv.effects import Effects
    from arcsurv.regression.results import RegressionResults
    from arcsurv.tables import Summary

Words: TypeAlias = Mapping[str, str] | None

_MOST_TABULATED = 200  # columns, beyond which a table is too long for a page
_MOST_CURVES = 8


def sections(fit: RegressionResults[Any], times: ArrayLike | None, labels: Words) -> list[Section]:
    """A part that this fit cannot give says why, in its place."""
    predictions = prediction_sections(fit, times, ci=not fit.penalty)
    return [
        section("Summary", lambda: brief(fit.summary(), fit)),
        *coefficient_sections(fit, labels),
        *predictions,
    ]


def brief(summary: Summary, fit: Effects) -> Summary:
    """The summary, without its coefficients if a spline's columns are among them."""
    if not fit.layout.basis_columns:
        return summary
    notes = [note for note in summary.notes if not note.startswith("Shrunk to zero")]
    return replace(summary, tables=(), notes=notes)


def coefficient_sections(fit: RegressionResults[Any], labels: Words = None) -> list[Section]:
    """The effects of the variables, and what there is to say of a penalty."""
    made = effect_sections(fit, labels)
    if cv := fit.cv:
        about = "The cross-validated score at each lambda, with its standard error."
        made.append(section("Choice of lambda", about, lambda: Picture.of(cv.plot(), "Scores")))
    if fit.penalty and len(fit.beta) <= _MOST_TABULATED:
        about = "The estimates with their shrinkage undone, so that they have valid intervals."
        made.append(section("De-biased estimates", about, lambda: fit.debiased().table(labels)))
    return made


def effect_sections(fit: Effects, labels: Words = None) -> list[Section]:
    """The table and forest plot of the effects, the curves of splines, and tests by variable."""
    words, layout, short = Labels(labels), fit.layout, len(fit.active) <= _MOST_TABULATED
    if fit.variables is None:
        return [section(f"{fit.ratio.label}s", fit.tidy(), Picture.of(fit.plot(), "Forest plot"))]
    made = [
        section(
            f"{fit.ratio.label}s",
            *([lambda: replace(fit.table(labels), title="", facts=())] if short else []),
            lambda: Picture.of(fit.plot(effects=True, labels=labels), "Forest plot"),
        )
    ]
    curved = [
        name
        for name in fit.shown_variables
        if name not in layout.plain and fit.described()[name].quantiles
        if len(layout.nodes[name]) > 1 or set(layout.columns[name]) & set(layout.basis_columns)
    ]
    if curved:
        curves = [partial(_effect_curve, fit, name, labels) for name in curved[:_MOST_CURVES]]
        made.append(section("Curves of the effects", *curves))
    if short and not fit.penalty:
        about = "Wald tests. A variable's row covers all its terms, with their interactions."
        made.append(section("Tests by variable", about, lambda: _tests(fit, words)))
    return made


def _effect_curve(fit: Effects, name: str, labels: Words) -> Picture:
    by = next(iter(fit.layout.partners(name)), None)
    return Picture.of(fit.plot_effect(name, by, labels=labels), f"The effect of {name}")


def _tests(fit: Effects, words: Labels) -> pd.DataFrame:
    names = {":".join(own): " x ".join(map(words.variable, own)) for own in fit.layout.interactions}
    for name in fit.layout.columns:
        names |= {name + end: words.variable(name) + end for end in ("", " (nonlinear)")}
    return fit.anova().rename(index=names).round({"statistic": 2})


def validation_sections(fit: Results[Any], newdata: Any, times: ArrayLike | None) -> list[Section]:
    """The scores, calibration and decision curve on new patients, if there are any."""
    if newdata is None:
        return []
    horizons = _horizons(fit, times)
    assessment = fit.assess(newdata, horizons)
    return [
        section(
            "New patients",
            assessment.summary,
            lambda: Picture.of(assessment.plot(), "Calibration"),
            lambda: Picture.of(assessment.plot_decision_curve(horizons[-1]), "Decision curve"),
        )
    ]


def prediction_sections(fit: Results[Any], times: ArrayLike | None, ci: bool) -> list[Section]:
    """Typical curves, and the scores on the fitted rows."""
    horizons = _horizons(fit, times)
    curves = section(
        "Predicted curves",
        "The curves of the rows at the 10th, 50th and 90th percentile of predicted risk.",
        lambda: Picture.of(_typical_curves(fit, ci), "Predicted curves"),
    )
    if fit.model.frame.y.kind == "interval":  # no score takes such an outcome
        return [curves]
    scores = section(
        "Fit to these rows",
        "Scores on the rows that were fitted are optimistic: validate() corrects them.",
        lambda: _apparent_scores(fit, horizons),
        lambda: Picture.of(_calibration(fit, horizons[len(horizons) // 2]), "Calibration"),
    )
    return [curves, scores]


def _horizons(fit: Results[Any], times: ArrayLike | None) -> Floats:
    """The user's, or the roundest time between the first and third quartiles of the event times."""
    if times is not None:
        return np.unique(read_times(times))
    y = fit.model.frame.y
    y = y if fit.cause is None else y.for_cause(fit.cause)
    low, middle, high = np.quantile(y.stop[y.event], [0.25, 0.5, 0.75])
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
    return np.array([next(time for time in rounded if low <= time <= high)])


def _typical_curves(fit: Results[Any], ci: bool) -> Axes:
    order = np.argsort(fit.risk_of(fit.model.frame))
    rows = order[(np.array([0.1, 0.5, 0.9]) * (len(order) - 1)).astype(np.int64)]
    frame, strata = without_dropped_rows(fit.model.frame.take(rows)), fit.design.strata_labels
    labels = ["Low risk", "Median risk", "High risk"]
    if strata:
        labels = [f"{label} ({strata[code]})" for label, code in zip(labels, frame.strata)]
    return fit.curves_of(replace(frame, source_index=pd.Index(labels))).plot(ci=ci)


def _apparent_scores(fit: Results[Any], horizons: Floats) -> pd.DataFrame:
    scores = {f"by time {time:g}": fit.evaluate(None, [time]) for time in horizons}
    return pd.DataFrame(scores).drop(index="rmse").round(3)


def _calibration(fit: Results[Any], time: float) -> Axes:
    sample = fit.sample_of(fit.model.frame)
    return Calibration(sample, sample.horizon(time)).plot()
