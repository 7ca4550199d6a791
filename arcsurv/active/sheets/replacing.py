"""Which files an export may replace: only its own, with nothing in them left to import."""

from arcsurv.active.sheets.importing import labels_in
from arcsurv.active.sheets.lines import Sheet, key
from arcsurv.active.study.readings import Answer
from arcsurv.active.study.replies import read_replies
from arcsurv.active.study.study import Study
from arcsurv.exceptions import ArcsurvError
from arcsurv.formula.answers import Unreadable, tidy
from arcsurv.io import PathLike, as_path


def check_replaceable(path: PathLike, study: Study) -> None:
    """Refuse to write over anything that the study could not give back."""
    if not as_path(path).is_file() or as_path(path).stat().st_size == 0:
        return
    fault = "is not a sheet as this study exported it, and may hold answers that were not imported"
    try:
        sheet = Sheet(path, study)
        if (exported := _last_export(sheet, study, as_path(path).name)) is not None:
            fault = "holds answers that were not imported"
            if _is_imported(sheet, study, path, exported):
                return
    except (ArcsurvError, Unreadable):
        pass
    raise ArcsurvError(
        f"{path} {fault}, so it was not overwritten. Import it, move it or choose another path."
    )


def _last_export(sheet: Sheet, study: Study, name: str) -> int | None:
    """The step that last exported this header and these rows, if the file holds nothing else."""
    filled = [row for grid in sheet.grids for row in grid.rows if any(map(tidy, row))]
    start = next(place for place, row in enumerate(filled) if sheet.is_header(row))
    header = [key(cell) for cell in filled[start] if tidy(cell)]
    instructions = 0 if sheet.grids[0].delimiter else 1  # a workbook's first row
    has_more = start > instructions or len(filled) != start + 1 + len(sheet.lines)
    if has_more or any(tidy(cell) for row in filled for cell in row[len(header) :]):
        return None
    rows = sorted(sheet.matcher.row_of(line.id) for line in sheet.lines)
    steps = [
        step
        for step, event in enumerate(study.ledger.events)
        if event.kind == "export" and event.rows.tolist() == rows
        if list(map(key, event.detail["header"])) == header
    ]
    return max(
        steps, key=lambda step: (study.ledger.events[step].source == name, step), default=None
    )


def _is_imported(sheet: Sheet, study: Study, path: PathLike, exported: int) -> bool:
    readings, name = study.readings, as_path(path).name
    reviewer = study.ledger.events[exported].reviewer

    def is_on_record(row: int, answer: Answer) -> bool:
        same = [reading for reading in readings.of(row) if answer.agrees(reading.answer)]
        if reviewer in readings.by_reviewer(row) and reviewer:
            return any(reading.reviewer == reviewer for reading in same)
        if reviewer or readings.needs_two(row):  # it may be the second reading, and agree
            return any(reading.source == name and reading.step > exported for reading in same)
        return any(reading.step > exported for reading in same)

    replies = read_replies(
        study.cohort, labels_in(sheet, study.cohort, path, None), study.pending()
    )
    return all(is_on_record(row, answer) for _, row, answer in replies.each(readings.time_columns))
