"""A document as a Word file, written by python-docx."""

import io
import re
from collections.abc import Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING

import pandas as pd

from arcsurv import __version__
from arcsurv.documents.parts import Part, Picture, Section
from arcsurv.exceptions import ArcsurvError
from arcsurv.io import PathLike, replacing
from arcsurv.tables import Grid, Summary, as_lines

if TYPE_CHECKING:
    from docx.document import Document

_TEXT_INCHES = 6.3  # fits A4 and US Letter
_LETTER_INCHES = 0.075  # about the width of a letter in a table
_ROWS_ON_A_PAGE = 35  # a table with no more is not split
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_RULE = '<w:{} w:val="single" w:sz="6" w:color="000000"/>'


def write_word(path: PathLike, title: str, sections: Sequence[Section]) -> None:
    """Write the file with Word's own styles and tables, so that it can be edited."""
    if find_spec("docx") is None:
        raise ArcsurvError("A Word file needs python-docx: pip install 'arcsurv[word]'.")
    import docx
    from docx.shared import Inches, Pt

    document = docx.Document()
    page, about = document.sections[0], document.core_properties
    page.left_margin = page.right_margin = Inches((8.5 - _TEXT_INCHES) / 2)
    about.author, about.comments = "", f"Made with arcsurv {__version__}."
    document.styles["Normal"].font.name = "Calibri"
    small = document.styles.add_style("Table Text", document.styles["Normal"].type)
    small.base_style, small.font.size = document.styles["Normal"], Pt(9.5)
    small.paragraph_format.space_before = small.paragraph_format.space_after = Pt(1)
    small.paragraph_format.line_spacing = 1
    if title:
        document.add_heading(_plain(title), 0)
    for section in sections:
        if section.heading:
            document.add_heading(_plain(section.heading), 1)
        for part in section.parts:
            _add(document, part)
    with replacing(path) as draft:
        document.save(str(draft))


def _add(document: "Document", part: Part) -> None:
    from docx.shared import Inches

    if isinstance(part, Picture):
        width = Inches(min(part.inches, _TEXT_INCHES))
        shape = document.add_picture(io.BytesIO(part.png), width=width)
        shape._inline.docPr.set("descr", _plain(part.description))
    elif isinstance(part, str):
        document.add_paragraph(_plain(part)).paragraph_format.keep_with_next = True
    else:
        _add_summary(document, Summary("", (), [part]) if isinstance(part, pd.DataFrame) else part)


def _add_summary(document: "Document", summary: Summary) -> None:
    def add(lines: Sequence[str], style: str = "Normal", *, heads: bool = False) -> None:
        if any(lines):
            paragraph = document.add_paragraph(style=style)
            paragraph.add_run(_plain("\n".join(lines))).bold = heads or None
            paragraph.paragraph_format.keep_with_next = heads or None

    add([summary.title], heads=True)
    add(as_lines(summary.facts))
    for caption, grid, legend in summary.grids():
        add(caption, heads=True)
        _add_table(document, grid)
        document.add_paragraph("".join(legend), "Table Text")  # Word joins tables that touch
    add(as_lines(summary.footer))
    add(summary.notes, "Table Text")


def _add_table(document: "Document", grid: Grid) -> None:
    """A journal's table: rules above and below the heading, which repeats, and at the foot."""
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.oxml import parse_xml
    from docx.oxml.ns import nsdecls
    from docx.shared import Inches

    table, style = document.add_table(0, len(grid[0])), document.styles["Table Text"].style_id
    widths = [min(max(map(len, cells)), 45) * _LETTER_INCHES + 0.2 for cells in zip(*grid)]
    for column, width in zip(table.columns, widths):
        column.width = Inches(width * min(1, _TEXT_INCHES / sum(widths)))
    for number, texts in enumerate(grid):
        row = table.add_row()
        sides = ["top", "bottom"] if number == 0 else ["bottom"] * (number == len(grid) - 1)
        for place, (cell, text) in enumerate(zip(row.cells, texts)):
            paragraph = cell.paragraphs[0]
            paragraph._p.style = style  # by its id: a style's name is searched for each time
            paragraph.add_run(_plain(text.strip())).bold = number == 0 or None
            if len(grid) <= _ROWS_ON_A_PAGE:
                paragraph.paragraph_format.keep_with_next = True
            if place:
                paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
            elif text.startswith(" "):
                paragraph.paragraph_format.left_indent = Inches(0.15)
            if sides:
                rules = "".join(map(_RULE.format, sides))
                cell._tc.tcPr.append(
                    parse_xml(f"<w:tcBorders {nsdecls('w')}>{rules}</w:tcBorders>")
                )
        if number == 0:
            row._tr.get_or_add_trPr().append(parse_xml(f"<w:tblHeader {nsdecls('w')}/>"))


def _plain(text: str) -> str:
    return _NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", text)
