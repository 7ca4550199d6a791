"""The one printer of summaries: text, HTML and LaTeX, with all the escaping."""

from arcsurv.tables.cells import Grid, format_numbers, format_p, format_ratio
from arcsurv.tables.summary import ShownAsSummary, Summary, as_lines, html_table

__all__ = [
    "Grid",
    "ShownAsSummary",
    "Summary",
    "as_lines",
    "format_numbers",
    "format_p",
    "format_ratio",
    "html_table",
]
