"""Hazards over time, and a covariate's effect."""

from typing import TYPE_CHECKING

import pandas as pd

from arcsurv.arrays import Floats
from arcsurv.plotting.style import axes, line_style, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_MARKED = 10


def plot_hazards(edges: Floats, rates: Floats, labels: pd.Index, ax: "Axes | None") -> "Axes":
    """Draw each row of `rates` as steps between the `edges`."""
    ax = axes(ax)
    for number, (label, row) in enumerate(zip(labels, rates)):
        style = {**line_style(number), "linewidth": 1.6, "label": literal(label)}
        ax.stairs(row, edges, baseline=None, **style)
    ax.set(xlabel="Time", ylabel="Hazard per unit of time", yscale="log")
    _legend(ax, labels.name and literal(labels.name))
    return ax


def plot_effect(risks: pd.DataFrame, ax: "Axes | None") -> "Axes":
    """Draw a line for each column (a time) over the index (a covariate's values)."""
    ax, values = axes(ax), risks.index
    numeric = values.dtype.kind in "iuf"
    places = values.to_numpy() if numeric else range(len(values))
    marked = not numeric or len(values) <= _MOST_MARKED
    for number, (time, risk) in enumerate(risks.items()):
        style = line_style(number)
        if not numeric:
            style["linestyle"] = "none"
        ax.plot(places, risk.to_numpy(), marker="o" if marked else "", label=f"{time:g}", **style)
    if marked:
        ax.set_xticks(places, [f"{value:g}" if numeric else literal(value) for value in values])
        ax.margins(x=0.15)
    ax.set(xlabel=literal(values.name), ylabel="Mean predicted risk of the event")
    ax.set_ylim(bottom=0)
    _legend(ax, "By time")
    return ax


def _legend(ax: "Axes", title: str | None) -> None:
    """Beside the axes, which the lines tend to fill."""
    ax.legend(title=title, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
