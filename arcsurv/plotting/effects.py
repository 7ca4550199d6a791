"""A ratio against the values of one variable."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from arcsurv.plotting.forest import mark_ratios
from arcsurv.plotting.style import GUIDE, axes, line_style, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WIDEST = 1000


def plot_effect(
    curves: Mapping[str, pd.DataFrame], by: str | None, label: str, ax: "Axes | None"
) -> "Axes":
    """Draw each table's `ratio` with its limits: a band over numbers, and bars over levels."""
    ax = axes(ax)
    for number, (group, table) in enumerate(curves.items()):
        ratio, lower, upper = table.clip(1 / _WIDEST, _WIDEST).to_numpy().T
        style = {**line_style(number), "label": literal(group)}
        if table.index.dtype.kind in "fM":
            ax.plot(table.index, ratio, linewidth=1.6, **style)
            ax.fill_between(table.index, lower, upper, color=style["color"], alpha=0.15, lw=0)
            ax.margins(x=0)
        else:
            places = np.arange(len(table))
            shifted = places + 0.3 * (number - (len(curves) - 1) / 2) / len(curves)
            ax.plot(shifted, ratio, "s", color=style["color"], label=style["label"])
            ax.vlines(shifted, lower, upper, color=style["color"])
            ax.set_xticks(places, list(map(literal, table.index)))
            ax.set_xlim(-0.5, len(table) - 0.5)
    ax.axhline(1, **GUIDE)
    ax.set(xlabel=literal(table.index.name), ylabel=literal(label), yscale="log")
    mark_ratios(ax.yaxis, *ax.get_ylim())
    if by is not None:
        ax.legend(title=literal(by), frameon=False)
    return ax
