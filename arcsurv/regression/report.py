"""The sections of a report that every regression has."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from arcsurv.base import Results, without_gaps
from arcsurv.curves import read_times
from arcsurv.documents import Picture, Section, section
from arcsurv.metrics import calibration

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from arcsurv.arrays import Floats
    from arcsurv.regression.results import RegressionResults

_MOST_DEBIASED = 200  # columns, beyond which the table is too long for a page


def sections(fit: RegressionResults[Any], times: Any) -> list[Section]:
    """A part that this fit cannot give says why, in its place."""
    predictions = prediction_sections(fit, times, ci=not fit.penalty)
    return [section("Summary", fit.summary), *coefficient_sections(fit), *predictions]


def coefficient_sections(fit: RegressionResults[Any]) -> list[Section]:
    """The forest plot, and what there is to say of a penalty."""
    made = [section(f"{fit.ratio.label}s", lambda: Picture.of(fit.plot(), "Forest plot"))]
    if cv := fit.cv:
        about = "The cross-validated score at each lambda, with its standard error."
        made.append(section("Choice of lambda", about, lambda: Picture.of(cv.plot(), "Scores")))
    if fit.penalty and len(fit.beta) <= _MOST_DEBIASED:
        about = "The estimates with their shrinkage undone, so that they have valid intervals."
        columns = ["coef", "se", "coef_lower", "coef_upper", "pvalue"]
        made.append(section("De-biased estimates", about, lambda: fit.debiased().tidy()[columns]))
    return made


def prediction_sections(fit: Results[Any], times: Any, ci: bool) -> list[Section]:
    """Typical curves, and the scores on the fitted rows."""
    horizons = _round_horizon(fit) if times is None else np.unique(read_times(times))
    return [
        section(
            "Predicted curves",
            "The curves of the rows at the 10th, 50th and 90th percentile of predicted risk.",
            lambda: Picture.of(_typical_curves(fit, ci), "Predicted curves"),
        ),
        section(
            "Fit to these rows",
            "Scores on the rows that were fitted are optimistic: validate() corrects them.",
            lambda: _apparent_scores(fit, horizons),
            lambda: Picture.of(_calibration(fit, horizons[len(horizons) // 2]), "Calibration"),
        ),
    ]


def _round_horizon(fit: Results[Any]) -> Floats:
    """The roundest time between the first and third quartiles of the event times."""
    y = fit.model.frame.y
    y = y if fit.cause is None else y.for_cause(fit.cause)
    low, middle, high = np.quantile(y.stop[y.event], [0.25, 0.5, 0.75])
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
    return np.array([next(time for time in rounded if low <= time <= high)])


def _typical_curves(fit: Results[Any], ci: bool) -> Axes:
    order = np.argsort(fit.risk_of(fit.model.frame))
    rows = order[(np.array([0.1, 0.5, 0.9]) * (len(order) - 1)).astype(np.int64)]
    frame, strata = without_gaps(fit.model.frame.take(rows)), fit.design.strata_labels
    labels = ["Low risk", "Median risk", "High risk"]
    if strata:
        labels = [f"{label} ({strata[code]})" for label, code in zip(labels, frame.strata)]
    return fit.curves_of(replace(frame, source_index=pd.Index(labels))).plot(ci=ci)


def _apparent_scores(fit: Results[Any], horizons: Floats) -> pd.DataFrame:
    return pd.DataFrame({f"by time {time:g}": fit.evaluate(None, [time]) for time in horizons})


def _calibration(fit: Results[Any], time: float) -> Axes:
    frame = fit.model.frame
    return calibration(
        frame.y, fit.curves_of(fit.frame_of(None)), time, weights=frame.weights
    ).plot()
