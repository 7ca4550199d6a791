"""Survival curves: a legend for a few, shades of risk for many."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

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
    rising: bool = False,
) -> "Axes":
    """Draw a line for each row of `survival`; they stand for `total` curves.

    `band` is empty, or the lower and upper limits. Rows too many to label come in order of risk.
    `rising` curves are risks, whose axis ends a little above the highest.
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
        seen = ~np.isnan(survival[row])
        drawstyle = "steps-post" if stepwise else "default"
        (line,) = ax.plot(times[seen], survival[row, seen], drawstyle=drawstyle, **style)
        line.sticky_edges.x.append(0)
        if band:
            # Limits are NaN where survival drops to 0, yet the step before must reach that time.
            lower, upper = (np.where(np.isnan(b[row]), np.roll(b[row], 1), b[row]) for b in band)
            ax.fill_between(
                times[seen],
                lower[seen],
                upper[seen],
                step="post" if stepwise else None,
                color=style["color"],
                alpha=0.15 if labelled else 0.03,
                linewidth=0,
            )
    if not labelled:
        which = f"{len(survival)} of {total:,}" if total > len(survival) else f"{total}"
        ax.set_title(f"{which} curves, from lowest risk (light) to highest", loc="left", size=10)
    elif drawn + total > 1:
        title = None if labels.name is None else literal(labels.name)
        corner: Any = "upper left" if rising else _free_corner(times, survival)
        ax.legend(title=title, frameon=False, loc=corner)
    top = min(1.25 * ax.dataLim.y1, 1.02) if rising and ax.dataLim.y1 > 0 else 1.02
    ax.set(xlabel="Time", ylabel="Survival probability", ylim=(0, top))
    return ax


def _free_corner(times: Floats, survival: Floats) -> Any:
    """Where falling curves leave room for a legend."""
    if not (survival[:, times >= 0.6 * times[-1]] > 0.65).any():
        return "upper right"
    return "best" if (survival[:, times <= 0.4 * times[-1]] < 0.35).any() else "lower left"
