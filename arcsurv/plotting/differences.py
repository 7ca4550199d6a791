"""Paired differences between models."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats
from arcsurv.plotting.style import COLORS, GUIDE, axes, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_differences(
    differences: pd.DataFrame, intervals: Floats, score: str, level: float, ax: "Axes | None"
) -> "Axes":
    """A line a model: each split's difference from the first model, and (mean, lower, upper)."""
    names = [literal(name) for name in differences.columns]
    ax = axes(ax, (6.4, 1.4 + 0.5 * len(names)))
    lines, (mean, lower, upper) = np.arange(len(names)), intervals.T
    folds = differences.to_numpy()[:, 1:]
    ax.axvline(0, **GUIDE)
    if len(folds) > 1:  # frozen models have no folds
        heights = np.broadcast_to(lines[1:] + 0.2, folds.shape)
        ax.scatter(folds, heights, s=12, color="0.6", label="One fold")
    ax.errorbar(
        mean,
        lines,
        xerr=[mean - lower, upper - mean],
        fmt="o",
        color=COLORS[0],
        label=f"{'Mean' if len(folds) > 1 else 'Difference'}, with {100 * level:g}% interval",
    )
    ax.set_yticks(lines, names)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.set_xlabel(f"Held-out {score.replace('_', ' ')}, less that of {names[0]}")
    ax.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    return ax
