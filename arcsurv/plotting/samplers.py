"""Learning curves of several samplers."""

from typing import TYPE_CHECKING

import pandas as pd

from arcsurv.plotting.style import GUIDE, axes, line_style, literal, panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

TITLES = {
    "concordance": "Concordance on test rows",
    "error": "Error against the all-labels fit",
    "risk_ratio": "Mean risk / the all-labels fit's",
    "rmse": "rMSE on test rows",
}


def plot_learning_curves(curves: pd.DataFrame, measure: str, ax: "Axes | None" = None) -> "Axes":
    """One measure against the number of labels, a line and a band for each sampler.

    `curves` has the columns `sampler`, `measure`, `n_labelled`, `mean`, `lower` and `upper`.
    """
    ax = axes(ax)
    groups = curves[curves["measure"] == measure].groupby("sampler", sort=False)
    for number, (sampler, curve) in enumerate(groups):
        style, labels = line_style(number), curve["n_labelled"]
        ax.plot(labels, curve["mean"], label=literal(sampler), marker="o", markersize=3, **style)
        ax.fill_between(
            labels, curve["lower"], curve["upper"], color=style["color"], alpha=0.15, linewidth=0
        )
    if measure == "risk_ratio":
        ax.axhline(1, **GUIDE)
    if measure == "error":
        ax.set_ylim(bottom=0)
    ax.set(xlabel="Labels", ylabel=TITLES[measure])
    ax.legend(frameon=False)
    return ax


def plot_learning_panels(curves: pd.DataFrame) -> "Figure":
    """Discrimination, error and bias side by side."""
    figure, row = panels(1, 3, (11, 3.6))
    for measure, ax in zip(TITLES, row):
        plot_learning_curves(curves, measure, ax)
    for ax in row[::2]:
        ax.legend().remove()
    return figure
