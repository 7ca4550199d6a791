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
_MOST_INSIDE = 4  # entries of a legend; more would lie over the curves
_DASHES = ((), (4, 1.5), (1, 1), (5, 1.5, 1, 1.5))
_TABLE_TOP, _ROW_HEIGHT = 44, 13  # points


def time_ticks(end: float) -> Floats:
    """Round times from 0 to `end`."""
    from matplotlib.ticker import MaxNLocator

    ticks = np.asarray(MaxNLocator(7, steps=[1, 2, 2.5, 5, 10]).tick_values(0, end or 1))
    return ticks[(ticks >= 0) & (ticks <= end)]


def dash_by_cause(ax: "Axes", first: int, causes: list[str], groups: list[str]) -> None:
    """Give the lines from the `first` on a colour for each group and a dash for each cause.

    They were drawn cause by cause. A single group has a colour for each cause instead.
    """
    lines = ax.get_lines()[first:]
    bands = ax.collections[-len(lines) :] if len(ax.collections) >= len(lines) else []
    for number, line in enumerate(lines):
        cause, group = divmod(number, len(groups))
        line.set_label(literal(causes[cause]))
        if len(groups) > 1:
            line.set(color=lines[group].get_color(), linestyle=(0, _DASHES[cause % len(_DASHES)]))
            line.set_label(literal(f"{groups[group]}, {causes[cause]}"))
    for band, line in zip(bands, lines):
        band.set_color(line.get_color())
    ax.set_ylabel("Cumulative incidence")
    beside = (1, 1) if len(lines) > _MOST_INSIDE else None
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=beside)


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
