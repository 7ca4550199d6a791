"""The forest plot: ratios on a log axis, with their figures beside them."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from arcsurv.plotting.style import COLORS, GUIDE, axes, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ROWS = 40
_WIDEST = np.log(1000)  # what lies beyond is drawn at the edge, as an arrowhead
_LONGEST_NAME = 45


def plot_forest(
    coefficients: pd.Series,
    limits: pd.DataFrame | None,
    ax: "Axes | None",
    label: str,
    heading: str,
) -> "Axes":
    """Draw exp(coefficients) in their order, or the `MOST_ROWS` that are largest in size."""
    from matplotlib import ticker

    rows = np.sort(np.argsort(-coefficients.abs().to_numpy(), kind="stable")[:MOST_ROWS])
    logs = coefficients.to_numpy()[rows, None]
    if limits is not None:
        logs = np.hstack([logs, limits.to_numpy()[rows]])
    names = [str(name) for name in coefficients.index[rows]]
    names = [n if len(n) <= _LONGEST_NAME else n[: _LONGEST_NAME - 3] + "..." for n in names]
    width = 6 + 0.08 * max(map(len, names), default=0)
    ax, height = axes(ax, (width, 1.3 + 0.28 * len(rows))), np.arange(len(rows))

    drawn, beyond = np.exp(logs.clip(-_WIDEST, _WIDEST)), np.abs(logs) > _WIDEST
    ax.axvline(1, **GUIDE)
    if limits is not None:
        ax.hlines(height, drawn[:, 1], drawn[:, 2], color=COLORS[0], linewidth=1.4)
    ax.plot(np.where(beyond, np.nan, drawn)[:, 0], height, "s", color=COLORS[0], markersize=5)
    for marker, side in (("<", logs < 0), (">", logs > 0)):
        cut = np.nonzero(beyond & side)
        ax.plot(drawn[cut], cut[0], marker, color=COLORS[0], markersize=5)

    ax.set(xscale="log", xlabel=label, ylim=(max(len(rows), 1) - 0.4, -0.6))
    low, high = ax.get_xlim()
    if high / low < 4:
        ax.xaxis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
    else:
        ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high / low < 300 else (1,)))
    ax.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    ax.xaxis.set_minor_locator(ticker.NullLocator())
    ax.set_yticks(height, [literal(name) for name in names])
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)

    beside: Any = {"xytext": (8, 0), "textcoords": "offset points", "annotation_clip": False}
    at_row = ax.get_yaxis_transform()
    for row, values in enumerate(logs):
        ax.annotate(_figures(values), (1, row), xycoords=at_row, va="center", **beside)
    ax.annotate(heading, (1, 1), xycoords="axes fraction", va="bottom", weight="bold", **beside)
    if len(rows) < len(coefficients):
        ax.set_title(f"The {len(rows)} largest of {len(coefficients):,}", loc="left", size=10)
    elif not len(rows):
        ax.set_title("The model has no coefficient", loc="left", size=10)
    return ax


def _figures(logs: np.ndarray) -> str:
    """A ratio and its limits, with the decimals that it takes to tell them from 1."""
    if np.isnan(logs[0]):
        return "aliased"
    size = np.nanmax(np.abs(logs))
    decimals = int(np.clip(1 - np.floor(np.log10(size)), 2, 6)) if size > 0 else 2
    with np.errstate(over="ignore"):
        ratio, *limits = (
            f"{value:.{decimals}f}" if 0.01 <= value < 1e4 else f"{value:.2g}"
            for value in np.exp(logs)
        )
    return f"{ratio} ({limits[0]} to {limits[1]})" if limits else ratio
