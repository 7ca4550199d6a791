"""A Series and a DataFrame of scores that print what they are scores of."""

import pandas as pd

from arcsurv.tables import Summary


class NotedSeries(pd.Series):
    """A Series that prints `attrs["notes"]` below its values, also once it is rounded."""

    @property
    def _constructor(self) -> type:
        return NotedSeries

    def __repr__(self) -> str:
        return _with_notes(super().__repr__(), self.attrs.get("notes", ()))


class NotedFrame(pd.DataFrame):
    """A DataFrame that prints `attrs["notes"]` below its values, also once it is rounded."""

    @property
    def _constructor(self) -> type:
        return NotedFrame

    def __repr__(self) -> str:
        return _with_notes(super().__repr__(), self.attrs.get("notes", ()))

    def _repr_html_(self) -> str | None:
        table = super()._repr_html_()
        return table and table + Summary("", notes=self.attrs.get("notes", ())).as_html()


def _with_notes(text: str, notes: list[str]) -> str:
    return Summary(text, notes=notes).as_text()
