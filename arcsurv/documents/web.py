"""A document as one self-contained HTML page."""

import base64
from collections.abc import Sequence
from html import escape

import pandas as pd

from arcsurv import __version__
from arcsurv.documents.parts import Part, Picture, Section
from arcsurv.io import PathLike, write_text
from arcsurv.tables import Summary, html_table

_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
body {{ font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: white;
       max-width: 54em; margin: 2em auto; padding: 0 1em; }}
h1 {{ font-size: 1.6em; }}
h2 {{ font-size: 1.2em; margin-top: 2em; border-bottom: 1px solid #ccd3dc; }}
section {{ overflow-x: auto; break-inside: avoid; }}
table {{ margin: 1em 0; }}
img {{ display: block; max-width: 100%; margin: 1em 0; }}
footer {{ color: #566170; margin-top: 3em; font-size: 0.85em; }}
</style>
</head>
<body>
{sections}
<footer>Made with arcsurv {version}.</footer>
</body>
</html>
"""
_PIXELS_PER_INCH = 96


def write_page(path: PathLike, title: str, sections: Sequence[Section]) -> None:
    """Write the page, with its pictures inside it."""
    body = "\n".join([f"<h1>{escape(title)}</h1>" if title else "", *map(_section, sections)])
    write_text(
        path, _PAGE.format(title=escape(title or "Table"), sections=body, version=__version__)
    )


def _section(section: Section) -> str:
    heading = [f"<h2>{escape(section.heading)}</h2>"] if section.heading else []
    return "\n".join(["<section>", *heading, *map(_part, section.parts), "</section>"])


def _part(part: Part) -> str:
    if isinstance(part, Picture):
        source = "data:image/png;base64," + base64.b64encode(part.png).decode()
        width = _PIXELS_PER_INCH * part.inches
        return f'<img alt="{escape(part.description)}" width="{width:.0f}" src="{source}">'
    if isinstance(part, Summary):
        return part.as_html()
    return html_table(part) if isinstance(part, pd.DataFrame) else f"<p>{escape(part)}</p>"
