"""What a document is made of, whatever its format. Every text in it is plain text."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import pandas as pd

from arcsurv.exceptions import ArcsurvError
from arcsurv.tables import Summary

_DOTS_PER_INCH = 144


@dataclass(frozen=True)
class Picture:
    """A plot as a PNG image, with words for those who cannot see it."""

    png: bytes
    inches: float  # its width
    description: str

    @classmethod
    def of(cls, plot: Any, description: str) -> Self:
        """Draw a Figure, or the figure of an Axes, and close it."""
        from matplotlib import pyplot

        figure, png = plot.figure, io.BytesIO()
        figure.savefig(png, format="png", dpi=_DOTS_PER_INCH, metadata={"Software": None})
        pyplot.close(figure)
        return cls(png.getvalue(), figure.get_figwidth(), description)


Part: TypeAlias = str | pd.DataFrame | Summary | Picture


@dataclass(frozen=True)
class Section:
    """A heading, which may be empty, above paragraphs, tables, summaries and pictures."""

    heading: str
    parts: Sequence[Part]


def section(heading: str, *parts: Part | Callable[[], Part]) -> Section:
    """A section whose parts may be functions. If one of them is refused, the section says why."""
    try:
        return Section(heading, [part() if callable(part) else part for part in parts])
    except ArcsurvError as error:
        return Section(heading, [f"Not available. {error}"])
