"""The look that every plot shares. The user's rcParams are never changed."""

from typing import TYPE_CHECKING, Any, TypeAlias

from arcsurv.exceptions import ArcsurvError

if TYPE_CHECKING:
    from collections.abc import Sequence

    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from numpy import ndarray

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
Panels: TypeAlias = "Axes | Sequence[Axes] | ndarray | None"  # the user's axes, one a panel
GUIDE: dict[str, Any] = {"color": "0.55", "linewidth": 0.8, "linestyle": "--", "zorder": 1}
_DASHES = ("-", "--", ":", "-.")


def axes(ax: "Axes | None" = None, size: tuple[float, float] = (6.4, 4.2)) -> "Axes":
    """The user's own axes, untouched, or new ones of `size` inches in the package's style."""
    from matplotlib.axes import Axes

    if ax is None:
        return panels(1, 1, size)[1][0]
    if not isinstance(ax, Axes):
        raise ArcsurvError(f"ax must be one matplotlib Axes or None, not {type(ax).__name__}.")
    return ax


def panels(
    rows: int, columns: int, size: tuple[float, float], **options: Any
) -> "tuple[Figure, list[Axes]]":
    """A figure of `size` inches and its axes, row by row; `options` go to `pyplot.subplots`."""
    from matplotlib import pyplot

    figure, grid = pyplot.subplots(
        rows, columns, figsize=size, layout="constrained", squeeze=False, **options
    )
    for ax in grid.flat:
        ax.spines[["top", "right"]].set_visible(False)
        ax.set_prop_cycle(color=COLORS)
    return figure, list(grid.flat)


def line_style(number: int) -> dict[str, Any]:
    """The colour of a plot's n-th line, with a new dash each time that the colours run out."""
    lap, color = divmod(number, len(COLORS))
    return {"color": COLORS[color], "linestyle": _DASHES[lap % len(_DASHES)]}


def literal(text: object) -> str:
    r"""Keep the user's text as it is in a label or legend.

    matplotlib reads what is between dollar signs as mathematics, and leaves a label that starts
    with an underscore out of the legend.

    >>> print(literal("$5 to $9"))
    \$5 to \$9
    """
    escaped = str(text).replace("$", r"\$")
    return "\N{ZERO WIDTH SPACE}" + escaped if escaped.startswith("_") else escaped
