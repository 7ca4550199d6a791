"""A study's learning curve."""

from typing import TYPE_CHECKING

import pandas as pd

from arcsurv.plotting.style import COLORS, axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_learning_curve(history: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    """Concordance against the labels used; where no test row gives one, the events found."""
    ax, scored = axes(ax), history["concordance"].notna().any()
    heights = history["concordance" if scored else "n_events"]
    ax.plot(history["n_labelled"], heights, marker="o", markersize=4, color=COLORS[0])
    ax.set_xlabel("Labelled training rows")
    ax.set_ylabel("Concordance on the test rows" if scored else "Events among the labels")
    ax.locator_params(axis="x" if scored else "both", integer=True)
    return ax
