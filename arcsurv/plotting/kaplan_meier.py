"""What a journal expects beside Kaplan-Meier curves: censoring ticks and numbers at risk."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats, Ints
from arcsurv.plotting.style import literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_TICKS = 300  # a group's; more would only thicken its line
_TABLE_TOP, _ROW_HEIGHT = 44, 13  # points


def time_ticks(end: float) -> Floats:
    """Round times from 0 to `end`."""
    from matplotlib.ticker import MaxNLocator

    ticks = np.asarray(MaxNLocator(7, steps=[1, 2, 2.5, 5, 10]).tick_values(0, end or 1))
    return ticks[(ticks >= 0) & (ticks <= end)]


def mark_censoring(
    ax: "Axes", times: Floats, heights: Floats, groups: Ints, colors: Sequence[Any]
) -> None:
    """Put a tick on a group's curve at each time that one of its rows is censored."""
    for group, color in enumerate(colors):
        distinct, first = np.unique(times[groups == group], return_index=True)
        if len(distinct) <= _MOST_TICKS:
            level = heights[groups == group][first]
            ax.scatter(distinct, level, s=30, marker="|", color=color, linewidths=0.9)


def add_numbers_at_risk(ax: "Axes", at_risk: pd.DataFrame, colors: Sequence[Any]) -> None:
    """Write the table under the time axis, each column below its own time.

    It is made of the axes' own text, so it follows them into any figure and any layout.
    """

    def write(text: str, time: float, row: float, indent: float = 0, **style: Any) -> None:
        ax.annotate(
            text,
            (time, 0),
            (indent, -_TABLE_TOP - _ROW_HEIGHT * row),
            xycoords=("data", "axes fraction"),
            textcoords="offset points",
            va="center",
            size=9,
            **style,
        )

    write("Number at risk", 0, 0, ha="left", weight="bold")
    clearance = 8 + 3 * len(f"{at_risk.to_numpy().max(initial=0):,.0f}")
    for row, (color, (label, counts)) in enumerate(zip(colors, at_risk.iterrows()), 1):
        if len(at_risk) > 1:
            write(literal(label), 0, row, -clearance, ha="right", color=color)
        for time, count in counts.items():
            write(f"{count:,.0f}", time, row, ha="center")
