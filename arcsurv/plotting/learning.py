"""A study's learning curve."""

from typing import TYPE_CHECKING

import pandas as pd

from arcsurv.plotting.style import COLORS, axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_learning_curve(history: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    """Concordance and its 95% band against the labels used; with no test rows, the events."""
    ax, scored = axes(ax), history["concordance"].notna().any()
    history = history.sort_values("n_labelled", kind="stable")  # ineligible rows lower the count
    heights = history["concordance" if scored else "n_events"]
    ax.plot(history["n_labelled"], heights, marker="o", markersize=4, color=COLORS[0])
    if scored:
        limits = history["concordance_lower"], history["concordance_upper"]
        ax.fill_between(history["n_labelled"], *limits, color=COLORS[0], alpha=0.15, linewidth=0)
    ax.set_xlabel("Labelled training rows")
    ax.set_ylabel(
        "Test rows' concordance, with 95% limits" if scored else "Events among the labels"
    )
    ax.locator_params(axis="x" if scored else "both", integer=True)
    return ax
