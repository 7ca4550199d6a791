"""The sheet that goes to the expert: ids, the columns asked for, and nothing of the model's."""

import datetime
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.active.cohort.cohort import Cohort
from arcsurv.active.cohort.ids import as_list
from arcsurv.active.sheets.alignment import CHECK, check_codes
from arcsurv.active.sheets.files import is_workbook, write_csv, write_workbook
from arcsurv.active.sheets.instructions import NOTES, Instructions
from arcsurv.active.sheets.replacing import check_replaceable
from arcsurv.active.study.events import SHEET, Event
from arcsurv.active.study.study import Study
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.io import PathLike, as_path


def export_sheet(
    study: Study, path: PathLike, columns: Sequence[str] | None, reviewer: str | None, second: bool
) -> None:
    """Write the pending rows, drawing a batch only once the arguments have proved sound."""
    cohort, workbook = study.cohort, is_workbook(path)
    shown = _shown(cohort, [] if columns is None else list(map(str, as_list(columns))))
    instructions = Instructions(cohort, study.settings)
    check_replaceable(path, study)
    if not len(pending := study.ask(None, reviewer, second)):
        lack = "No row awaits a second reading" if second else "The pool is empty"
        raise ArcsurvError(f"{lack}, so there is no batch to export.")
    rng = np.random.default_rng([study.settings.seed, SHEET, study.ledger.round])
    batch = cohort.show(rng.permutation(pending))
    given = {name: list(map(_cell, batch[name].tolist())) for name in shown}
    # The sheet's own columns come last, so that a program can fill the others by position.
    own: dict[str, list[str]] = {}
    if len(batch) > 1 and all(len(set(column)) == 1 for column in given.values()):
        own[CHECK] = check_codes(batch.index)  # nothing else would show ids sorted alone
    if not workbook:
        own[NOTES] = [instructions.in_brief()] * len(batch)
    header = [cohort.id_name, *given, *cohort.asked, *own]
    blanks = [[None] * len(batch)] * len(cohort.asked)
    cells = zip(map(str, batch.index), *given.values(), *blanks, *own.values())
    rows: list[list[Any]] = [header, *map(list, cells)]
    name, detail = as_path(path).name, {"header": header}
    study.record(Event("export", pending, source=name, reviewer=reviewer or "", detail=detail))
    if workbook:
        rules = dict(enumerate(instructions.rules(), 1 + len(given)))
        write_workbook(path, str(instructions), rows, rules)
    else:
        write_csv(path, rows)


def _shown(cohort: Cohort, columns: list[str]) -> list[str]:
    """The columns between the id and the empty ones. Those of the outcome are there anyway."""
    present = list(cohort.show(np.empty(0, np.int64)))
    if absent := [n for n in columns if n not in (*present, *cohort.asked, cohort.id_name)]:
        raise ArcsurvError(
            f"The data has no column {first_few(map(repr, absent))}. Its columns are "
            f"{first_few(present, 20)}."
        )
    names = dict.fromkeys(
        [*filter(None, [cohort.subject_column]), *columns, *cohort.outcome.columns]
    )
    return [name for name in names if name not in (cohort.id_name, *cohort.asked)]


def _cell(value: Any) -> Any:
    """A number or a date as it is, where a spreadsheet can hold it; anything else as text."""
    if pd.isna(value) is True:
        return None
    if isinstance(value, datetime.datetime):
        moment = pd.Timestamp(value).tz_localize(None)
        return moment.date() if moment == moment.normalize() else str(moment)
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    return value if isinstance(value, int) and abs(value) < 10**15 else str(value)
