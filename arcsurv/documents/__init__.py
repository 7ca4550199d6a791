"""Reports and tables as files: a web page, or a Word document."""

from collections.abc import Callable, Sequence

from arcsurv.documents.parts import Picture, Section, section
from arcsurv.documents.web import write_page
from arcsurv.documents.word import write_word
from arcsurv.exceptions import ArcsurvError
from arcsurv.io import PathLike, as_path
from arcsurv.progress import progress_bar

__all__ = ["Picture", "Section", "section", "write_document"]

_WRITERS = {"": write_page, ".htm": write_page, ".html": write_page, ".docx": write_word}


def write_document(
    path: PathLike, title: str, sections: Callable[[], Sequence[Section]], or_else: str = ""
) -> None:
    """Write in the format that the name asks for, which is checked before `sections` is called."""
    if (writer := _WRITERS.get(as_path(path).suffix.lower())) is None:
        endings = " or ".join(filter(None, [".html", ".docx", or_else]))
        raise ArcsurvError(f"Cannot write {path} in that format. End its name in {endings}.")
    with progress_bar(1, "Writing", None):
        writer(path, title, sections())
