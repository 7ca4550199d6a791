"""A parametric model's smooth curves over the steps that were observed."""

from collections.abc import Mapping, Sequence
from typing import Any

from arcsurv.arrays import Floats
from arcsurv.plotting.residuals import panel_grid
from arcsurv.plotting.style import Panels, line_style, literal

Line = tuple[Floats, Floats]  # times, and the survival at each


def plot_fitted_curves(
    observed: Mapping[str, Line], fitted: Mapping[str, Sequence[Line]], estimator: str, ax: Panels
) -> Any:
    """A panel for each title in `fitted`, whose lines go with the `observed` ones in order."""
    figure, grid = panel_grid(len(fitted), ax)
    for own, (title, lines) in zip(grid, fitted.items()):
        for number, ((label, steps), line) in enumerate(zip(observed.items(), lines)):
            color = line_style(number)["color"]
            own.step(*steps, where="post", color=color, linewidth=1, alpha=0.6)
            own.plot(*line, color=color, linewidth=1.8, label=literal(label))
        own.set(xlabel="Time", ylabel="Survival probability", xlim=(0, None), ylim=(0, 1.02))
        own.set_title(title, loc="left", size=10)
    key = f"Steps: {estimator}\nSmooth: the model"
    handles = grid[0].get_legend_handles_labels()
    grid[0].legend(*handles, title=key, title_fontsize=8, fontsize=8, frameon=False)
    return grid[0] if len(grid) == 1 else figure
