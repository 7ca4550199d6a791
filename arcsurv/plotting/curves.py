"""Survival curves: a legend for a few, shades of risk for many."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats
from arcsurv.plotting.style import axes, line_style, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_LABELLED = 10
MOST_LINES = 100


def plot_curves(
    times: Floats,
    survival: Floats,
    band: Sequence[Floats],
    labels: pd.Index,
    total: int,
    stepwise: bool,
    ax: "Axes | None",
) -> "Axes":
    """Draw a line for each row of `survival`; they stand for `total` curves.

    `band` is empty, or the lower and upper limits. Rows too many to label come in order of risk.
    """
    from matplotlib import colormaps

    ax = axes(ax)
    labelled = len(survival) <= MOST_LABELLED
    shades = colormaps["viridis"](np.linspace(0.9, 0, len(survival)))
    drawn = len(ax.get_lines())  # a second call on the same axes takes new colours
    for row, label in enumerate(labels):
        if labelled:
            style = {**line_style(drawn + row), "label": literal(label), "linewidth": 1.6}
        else:
            style = {"color": shades[row], "linewidth": 0.7}
        ax.plot(times, survival[row], drawstyle="steps-post" if stepwise else "default", **style)
        if band:
            ax.fill_between(
                times,
                band[0][row],
                band[1][row],
                step="post" if stepwise else None,
                color=style["color"],
                alpha=0.15 if labelled else 0.03,
                linewidth=0,
            )
    if not labelled:
        which = f"{len(survival)} of {total:,}" if total > len(survival) else f"{total}"
        ax.set_title(f"{which} curves, from lowest risk (light) to highest", loc="left", size=10)
    elif drawn + total > 1:
        ax.legend(title=labels.name and literal(labels.name), frameon=False)
    ax.set(xlabel="Time", ylabel="Survival probability", ylim=(0, 1.02))
    ax.set_xlim(left=0)
    return ax
