"""Hazard ratios that change over time."""

from typing import Any

import pandas as pd

from arcsurv.plotting.residuals import panel_grid
from arcsurv.plotting.style import COLORS, GUIDE, literal


def plot_time_effects(effects: dict[str, pd.DataFrame], ax: Any) -> Any:
    """A panel for each table of `hazard_ratio` by time, with a band if it has limits."""
    from matplotlib.ticker import MaxNLocator, NullLocator, StrMethodFormatter

    figure, grid = panel_grid(len(effects), ax)
    for own, (name, table) in zip(grid, effects.items()):
        own.axhline(1, **GUIDE)
        own.plot(table["hazard_ratio"], color=COLORS[0], linewidth=1.6)
        if "lower" in table:
            band = table.index, table["lower"], table["upper"]
            own.fill_between(*band, color=COLORS[0], alpha=0.2, linewidth=0)
        own.set(xlabel="Time", ylabel="Hazard ratio", yscale="log")
        own.set_title(literal(name), loc="left", size=10)
        low, high = own.get_ylim()
        if high < 20 * low:  # too narrow for powers of ten
            own.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        own.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        own.yaxis.set_minor_locator(NullLocator())
    return grid[0] if len(grid) == 1 else figure
