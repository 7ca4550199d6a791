"""The forest plot: ratios on a log axis, with their figures beside them."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from arcsurv.plotting.style import COLORS, GUIDE, axes, literal
from arcsurv.tables import format_ratio

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

MOST_ROWS = 40
_WIDEST = np.log(1000)  # what lies beyond is drawn at the edge, as an arrowhead
_LONGEST_NAME = 45


def plot_forest(
    coefficients: pd.Series,
    limits: pd.DataFrame | None,
    ax: "Axes | None",
    label: str,
    heading: str,
    beside: pd.DataFrame | None = None,
) -> "Axes":
    """Draw exp(coefficients) in their order, with their figures under `heading`.

    `beside` has further columns of text. Without it, only the `MOST_ROWS` largest are drawn.
    """
    most = MOST_ROWS if beside is None else len(coefficients)
    rows = np.sort(np.argsort(-coefficients.abs().to_numpy(), kind="stable")[:most])
    logs = coefficients.to_numpy()[rows, None]
    if limits is not None:
        logs = np.hstack([logs, limits.to_numpy()[rows]])
    names = [str(name) for name in coefficients.index[rows]]
    names = [shortened(name, _LONGEST_NAME) for name in names]
    texts = {heading: list(map(format_ratio, logs))}
    texts |= {} if beside is None else {str(name): list(own) for name, own in beside.items()}
    points = [14 + 6.3 * max(map(len, [name, *own])) for name, own in texts.items()]
    width = 4 + sum(points) / 72 + 0.08 * max(map(len, names), default=0)
    ax, height = axes(ax, (width, 1.3 + 0.28 * len(rows))), np.arange(len(rows))

    drawn, beyond = np.exp(logs.clip(-_WIDEST, _WIDEST)), np.abs(logs) > _WIDEST
    ax.axvline(1, **GUIDE)
    if limits is not None:
        ax.hlines(height, drawn[:, 1], drawn[:, 2], color=COLORS[0], linewidth=1.4)
    ax.plot(np.where(beyond, np.nan, drawn)[:, 0], height, "s", color=COLORS[0], markersize=5)
    for marker, side in (("<", logs < 0), (">", logs > 0)):
        cut = np.nonzero(beyond & side)
        ax.plot(drawn[cut], cut[0], marker, color=COLORS[0], markersize=5)

    ax.set(xscale="log", xlabel=literal(label), ylim=(max(len(rows), 1) - 0.4, -0.6))
    mark_ratios(ax.xaxis, *ax.get_xlim())
    ax.set_yticks(height, [literal(name) for name in names])
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)

    at_row = ax.get_yaxis_transform()
    for left, (name, own) in zip(8 + np.cumsum([0, *points]), texts.items()):
        place: Any = {"xytext": (left, 0), "textcoords": "offset points", "annotation_clip": False}
        for row, text in enumerate(own):
            ax.annotate(text, (1, row), xycoords=at_row, va="center", **place)
        ax.annotate(
            f"{name}  ", (1, 1), xycoords="axes fraction", va="bottom", weight="bold", **place
        )
    if len(rows) < len(coefficients):
        ax.set_title(f"The {len(rows)} largest of {len(coefficients):,}", loc="left", size=10)
    elif not len(rows):
        ax.set_title("The model has no coefficient", loc="left", size=10)
    return ax


def mark_ratios(axis: "Axis", low: float, high: float) -> None:
    """Put plain numbers on a log axis that runs from `low` to `high`."""
    from matplotlib import ticker

    if high / low < 4:
        axis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
    else:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high / low < 300 else (1,)))
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axis.set_minor_locator(ticker.NullLocator())


def shortened(name: str, most: int) -> str:
    """A long name without its middle, since names often differ only at their ends."""
    return name if len(name) <= most else f"{name[: most - most // 3 - 3]}...{name[-(most // 3) :]}"
