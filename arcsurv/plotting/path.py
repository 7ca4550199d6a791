"""Coefficients and held-out scores against lambda."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from arcsurv.plotting.style import GUIDE, axes, line_style, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NAMED = 10


def plot_path(coefficients: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    """Draw each column that is ever non-zero against the index, naming the largest."""
    from matplotlib.collections import LineCollection

    ax = axes(ax, (7.2, 4.2))
    table = coefficients[coefficients.index > 0].sort_index()
    lams, values = table.index.to_numpy(), table.to_numpy()
    sizes = abs(values).max(axis=0, initial=0)
    ranked = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    others = [np.column_stack([lams, values[:, j]]) for j in ranked[_NAMED:]]
    ax.add_collection(LineCollection(others, colors="0.8", linewidths=0.6, zorder=1))
    for number, j in enumerate(ranked[:_NAMED]):
        ax.plot(lams, values[:, j], label=literal(table.columns[j]), **line_style(number))
    ax.axhline(0, **GUIDE)
    _label_axes(ax, lams, "Standardised coefficient")
    if len(ranked):
        ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def plot_cross_validation(
    table: pd.DataFrame, scoring: str, lam_min: float, lam_1se: float, ax: "Axes | None" = None
) -> "Axes":
    """Draw the mean score with its standard error, and the model's size along the top."""
    ax = axes(ax)
    lams, mean, se = (table[column].to_numpy() for column in ("lam", "mean", "se"))
    (line,) = ax.plot(lams, mean, marker="o", markersize=2.5, linewidth=1)
    ax.fill_between(lams, mean - se, mean + se, color=line.get_color(), alpha=0.2, linewidth=0)
    ax.axvline(lam_min, **GUIDE, label=f"best: {lam_min:.3g}")
    style: dict[str, Any] = GUIDE | {"linestyle": ":"}
    ax.axvline(lam_1se, **style, label=f"within 1 se: {lam_1se:.3g}")
    _label_axes(ax, lams, f"Held-out {scoring}")
    ax.legend(frameon=False)
    marked = np.unique(np.linspace(0, len(lams) - 1, 8).round().astype(int))
    top = ax.secondary_xaxis("top")
    top.set_xticks(lams[marked], labels=table["nonzero"].to_numpy()[marked])
    top.set_xticks([], minor=True)
    top.set_xlabel("Non-zero coefficients")
    return ax


def _label_axes(ax: "Axes", lams: pd.Index, ylabel: str) -> None:
    from matplotlib.ticker import LogLocator, NullFormatter

    ax.set(xscale="log", xlabel=r"$\lambda$", ylabel=ylabel)
    short = len(lams) and lams.max() < 300 * lams.min()
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if short else (1,)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
