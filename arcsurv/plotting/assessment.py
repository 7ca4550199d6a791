"""Smooth calibration curves and decision curves."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from arcsurv.plotting.style import GUIDE, axes, line_style

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_smooth_calibration(curves: Mapping[float, pd.DataFrame], ax: "Axes | None") -> "Axes":
    """A line and a band for each horizon's curve."""
    ax = axes(ax, (4.8, 4.8))
    drawn = len(ax.collections)  # a second call on the same axes takes new colours
    for number, (time, curve) in enumerate(curves.items(), drawn):
        style, predicted = line_style(number), curve["predicted"]
        marker = "o" if len(curve) == 1 else None  # one prediction for all
        ax.plot(predicted, curve["observed"], label=f"By time {time:g}", marker=marker, **style)
        band = (curve["lower"], curve["upper"])
        ax.fill_between(predicted, *band, color=style["color"], alpha=0.15, linewidth=0)
    top = min(1.0, 1.05 * np.max(ax.dataLim.max))  # rare events get axes of their own size
    ax.axline((0, 0), slope=1, **GUIDE)
    limits = (0, top if top > 0 else 1)
    ax.set(xlim=limits, ylim=limits, aspect="equal")
    ax.set(xlabel="Predicted risk", ylabel="Observed risk")
    ax.legend(frameon=False, loc="upper left", fontsize="small")
    return ax


def plot_decision_curve(table: pd.DataFrame, time: float, ax: "Axes | None") -> "Axes":
    """The net benefit of each policy, down to a little below that of treating nobody."""
    ax = axes(ax)
    ax.plot(table["model"], label="Treat by the model", **line_style(0), linewidth=1.8, zorder=3)
    ax.plot(table["treat_all"], label="Treat all", **line_style(1))
    ax.plot(table["treat_none"], label="Treat none", color="0.3", linewidth=1)
    top = table.max(axis=None) or 0.01
    ax.set(ylim=(-0.15 * top, 1.08 * top), ylabel="Net benefit")
    ax.set(xlim=(0, None), xlabel=f"Threshold of risk by time {time:g}")
    ax.legend(frameon=False, loc="upper right")
    return ax
