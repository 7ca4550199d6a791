"""Observed against predicted risk."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from arcsurv.plotting.style import GUIDE, axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_calibration(
    table: pd.DataFrame, time: float, slope: float, ratio: float, ax: "Axes | None"
) -> "Axes":
    """Draw a point and an interval for each row of a calibration's table."""
    ax = axes(ax, (4.8, 4.8))
    predicted, observed = table["predicted"], table["observed"]
    label = f"Slope {slope:.2f}, predicted / observed {ratio:.2f}"
    (points,) = ax.plot(predicted, observed, "o-", markersize=5, linewidth=0.8, label=label)
    ax.vlines(predicted, table["lower"], table["upper"], color=points.get_color(), linewidth=1.2)
    ax.axline((0, 0), slope=1, **GUIDE)
    # Rare events get axes of their own size; an earlier model's points stay in view.
    top = min(1.02, 1.08 * np.max(ax.dataLim.max)) or 1
    ax.set(xlim=(0, top), ylim=(0, top), aspect="equal")
    ax.set(xlabel=f"Predicted risk by time {time:g}", ylabel="Observed risk (Kaplan-Meier)")
    ax.legend(frameon=False, loc="upper left", fontsize="small")
    return ax
