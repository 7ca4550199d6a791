"""Residuals with a smooth line through them, a panel for each column."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats
from arcsurv.exceptions import ArcsurvError
from arcsurv.numerics import critical_value
from arcsurv.plotting.forest import shortened
from arcsurv.plotting.style import COLORS, GUIDE, Panels, axes, literal, panels
from arcsurv.tables import format_p

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PANELS = 12
_MOST_POINTS = 3000
_PANEL_LETTERS = 30


def plot_scatters(
    scatters: Sequence[tuple[Floats, Floats, str, str, str]], ax: Panels, smooth: bool = True
) -> Any:
    """A panel for each (x, y, x label, y label, title). One panel gives its Axes."""
    figure, grid = panel_grid(len(scatters), ax)
    for own, (x, y, across, up, title) in zip(grid, scatters):
        _draw(own, x, y, 0, smooth)
        own.set(xlabel=_wrapped(across), ylabel=up)
        _set_title(own, title)
    return grid[0] if len(grid) == 1 else figure


def plot_effects_over_time(
    g: Floats, time: Floats, scaled: Floats, effects: pd.DataFrame, ax: Panels
) -> Any:
    """Scaled Schoenfeld residuals against transformed time `g`, on an axis marked in `time`.

    `effects` has a row for each column of `scaled`: its `beta`, `variance` and `pvalue`.
    """
    figure, grid = panel_grid(len(effects), ax)
    order = np.argsort(time)
    marks = np.interp(np.linspace(0.05, 0.95, 5), g[order], time[order])
    marks = np.unique([float(f"{mark:.2g}") for mark in marks])
    marks = marks[(marks >= time.min()) & (marks <= time.max())]
    for own, y, (name, effect) in zip(grid, scaled.T, effects.iterrows()):
        _draw(own, g, y, effect["beta"], True, effect["variance"])
        own.set_xticks(np.interp(marks, time[order], g[order]), [f"{mark:g}" for mark in marks])
        own.set(xlabel="Time", ylabel="Coefficient")
        p = format_p(effect["pvalue"], 2)
        _set_title(own, str(name), f" (p {'' if p[0] == '<' else '= '}{p})")
    return grid[0] if ax is not None and len(grid) == 1 else figure


def _set_title(ax: "Axes", name: str, ending: str = "") -> None:
    ax.set_title(_wrapped(name, ending), loc="left", size=10)


def _wrapped(name: str, ending: str = "") -> str:
    """A name on a few lines, none wider than a panel."""
    *lines, last = textwrap.wrap(shortened(name, 2 * _PANEL_LETTERS), _PANEL_LETTERS) or [""]
    fits = len(last + ending) <= _PANEL_LETTERS
    return literal("\n".join([*lines, last + ending] if fits else [*lines, last, ending.strip()]))


def panel_grid(count: int, ax: Panels) -> tuple[Any, list["Axes"]]:
    """A figure and `count` axes: the user's, or new ones."""
    if not 0 < count <= 4 * MOST_PANELS:
        raise ArcsurvError(f"Choose terms= with 1 to {4 * MOST_PANELS} columns, not {count}.")
    if ax is not None:
        grid = [axes(own) for own in np.array(ax, object).flat]
        if len(grid) < count:
            raise ArcsurvError(
                f"This plot has {count} panels. Give as many axes, or choose one with terms=."
            )
        return grid[0].figure, grid[:count]
    columns = 2 if count == 4 else min(count, 3)
    rows = -(-count // columns)
    figure, grid = panels(rows, columns, (6.4, 4.2) if count == 1 else (3.4 * columns, 2.7 * rows))
    for spare in grid[count:]:
        spare.remove()
    return figure, grid[:count]


def _draw(
    ax: "Axes", x: Floats, y: Floats, level: float, smooth: bool, variance: float | None = None
) -> None:
    x, y = x[np.isfinite(y)], y[np.isfinite(y)]
    shown: Any = slice(None)
    if len(y) > _MOST_POINTS:  # an even sample, and the extremes that a reader looks for
        by_size = np.argsort(y)
        shown = np.r_[by_size[:20], by_size[20 : -20 : len(y) // _MOST_POINTS], by_size[-20:]]
    size = 6 if len(y) < 500 else 4
    ax.plot(x[shown], y[shown], ".", color="0.3", alpha=0.5, markersize=size, markeredgewidth=0)
    ax.axhline(level, **GUIDE)
    if smooth and len(y) and np.ptp(x) > 0:
        grid, line, leverage = _spline(x, y)
        ax.plot(grid, line, color=COLORS[0], linewidth=1.6)
        if variance is not None:
            margin = critical_value(0.05) * np.sqrt(variance * leverage)
            ax.fill_between(grid, line - margin, line + margin, color=COLORS[0], alpha=0.2, lw=0)


def _spline(x: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
    """A natural spline of 4 degrees of freedom: a grid, its values, their variance / y's."""
    from scipy.interpolate import CubicSpline

    knots = np.unique(np.quantile(x, np.linspace(0, 1, 4), method="nearest"))
    basis = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    grid = np.linspace(knots[0], knots[-1], 100)
    at_rows, at_grid = basis(x), basis(grid)
    spread = at_grid @ np.linalg.pinv(at_rows.T @ at_rows)
    return grid, spread @ (y @ at_rows), (spread * at_grid).sum(axis=1)
