"""One self-contained HTML page about a Cox fit."""

from __future__ import annotations

import base64
import html
import io
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from arcsurv import __version__
from arcsurv.base import without_gaps
from arcsurv.exceptions import ArcsurvError
from arcsurv.io import PathLike, write_text
from arcsurv.metrics import calibration
from arcsurv.tables import html_table

if TYPE_CHECKING:
    from arcsurv.cox.results import CoxResults

_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
body {{ font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: white;
       max-width: 54em; margin: 2em auto; padding: 0 1em; }}
h1 {{ font-size: 1.6em; }}
h2 {{ font-size: 1.2em; margin-top: 2em; border-bottom: 1px solid #ccd3dc; }}
section {{ overflow-x: auto; break-inside: avoid; }}
table {{ margin: 1em 0; }}
img {{ display: block; max-width: 100%; margin: 1em 0; }}
footer, .about {{ color: #566170; }}
footer {{ margin-top: 3em; font-size: 0.85em; }}
</style>
</head>
<body>
<h1>Cox model report</h1>
{sections}
<footer>Made with arcsurv {version}.</footer>
</body>
</html>
"""
_DOTS_PER_PIXEL = 1.5
_MOST_DEBIASED = 200  # columns, beyond which the table is too long for a page


def write_report(fit: CoxResults, path: PathLike) -> None:
    """Write the page. A part that this fit cannot give says why, in its place."""
    title = f"Cox model: {fit.model.frame.design.formula or 'report'}"
    proportionality = cache(fit.test_ph)
    sections = [
        _section("Summary", "", lambda: fit.summary().as_html()),
        _section("Hazard ratios", "", lambda: _image(fit.plot(), "Forest plot")),
    ]
    if cv := fit.cv:
        about = "The cross-validated score at each lambda, with its standard error."
        sections.append(_section("Choice of lambda", about, lambda: _image(cv.plot(), "Scores")))
    if fit.penalty and len(fit.beta) <= _MOST_DEBIASED:
        about = "The estimates with their shrinkage undone, so that they have valid intervals."
        sections.append(_section("De-biased estimates", about, lambda: _debiased(fit)))
    sections += [
        _section(
            "Predicted survival",
            "The curves of the rows at the 10th, 50th and 90th percentile of predicted risk.",
            lambda: _image(_typical_curves(fit), "Survival curves"),
        ),
        _section(
            "Fit to these rows",
            "Scores on the rows that were fitted are optimistic: validate() corrects them.",
            lambda: _apparent_scores(fit),
        ),
        _section(
            "Proportional hazards",
            "A line that stays level shows an effect that is constant over time.",
            lambda: proportionality().summary().as_html(),
            lambda: _image(proportionality().plot(), "Coefficients over time"),
        ),
        _section(
            "Residuals",
            "A deviance residual beyond about 3 marks an event that came much sooner (above) or "
            "later (below) than predicted.",
            lambda: _image(fit.plot_residuals(), "Deviance residuals"),
        ),
    ]
    page = _PAGE.format(title=html.escape(title), sections="\n".join(sections), version=__version__)
    write_text(path, page)


def _section(heading: str, about: str, *parts: Callable[[], str]) -> str:
    body = [f'<p class="about">{about}</p>'] if about else []
    try:
        body += [part() for part in parts]
    except ArcsurvError as error:
        body = [f"<p>Not available. {html.escape(str(error))}</p>"]
    return "\n".join([f"<section>\n<h2>{heading}</h2>", *body, "</section>"])


def _image(plot: Any, description: str) -> str:
    from matplotlib import pyplot

    figure, png = plot.figure, io.BytesIO()
    figure.savefig(png, format="png", dpi=96 * _DOTS_PER_PIXEL, metadata={"Software": None})
    pyplot.close(figure)
    source = "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
    return f'<img alt="{description}" width="{96 * figure.get_figwidth():.0f}" src="{source}">'


def _debiased(fit: CoxResults) -> str:
    debiased = fit.debiased()
    return html_table(debiased.tidy()[["coef", "se", "coef_lower", "coef_upper", "pvalue"]])


def _typical_curves(fit: CoxResults) -> Any:
    rows = np.argsort(fit.eta)[(np.array([0.1, 0.5, 0.9]) * (fit.nobs - 1)).astype(np.int64)]
    frame, strata = without_gaps(fit.model.frame.take(rows)), fit.design.strata_labels
    labels = ["Low risk", "Median risk", "High risk"]
    if strata:
        labels = [f"{label} ({strata[code]})" for label, code in zip(labels, frame.strata)]
    return fit.curves_of(replace(frame, source_index=pd.Index(labels))).plot(ci=not fit.penalty)


def _apparent_scores(fit: CoxResults) -> str:
    frame, scores = fit.model.frame, fit.evaluate(None)
    time = scores.attrs["horizon"]
    plot = calibration(frame.y, fit.survival_curves(), time, weights=frame.weights).plot()
    horizon = f"<p>Scores that need a horizon are at time {time:.4g}.</p>"
    return html_table(scores.to_frame("apparent")) + horizon + _image(plot, "Calibration")
