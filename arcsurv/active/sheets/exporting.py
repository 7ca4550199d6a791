"""The sheet that goes to the expert: ids, the columns asked for, and nothing of the model's."""

import datetime
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.active.sheets.files import is_workbook, write_csv, write_workbook
from arcsurv.active.sheets.importing import NoLabelSheet, kind_of, read_sheet
from arcsurv.active.study import steps
from arcsurv.active.study.cohort import Cohort
from arcsurv.active.study.events import SHEET
from arcsurv.active.study.ids import as_list
from arcsurv.active.study.ledger import Ledger
from arcsurv.active.study.study import Study
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.io import PathLike, as_path

_AT_LEAST_ZERO = {"operator": "greaterThanOrEqual", "formula1": "0"}
_HINTS = {
    "status": "event or censored",
    "date": "a date (YYYY-MM-DD)",
    "days": "a number of days",
    "number": "a number, 0 or more",
}
_RULES = {
    "status": {"type": "list", "formula1": '"event,censored"'},
    "date": {"type": "date", **_AT_LEAST_ZERO},
    "days": {"type": "decimal", **_AT_LEAST_ZERO},
    "number": {"type": "decimal", **_AT_LEAST_ZERO},
}


def export_sheet(study: Study, path: PathLike, columns: Sequence[str] | None) -> None:
    """Write the pending batch, drawing one only once the arguments have proved sound."""
    cohort, ledger = study.cohort, study.ledger
    workbook, kinds = is_workbook(path), [kind_of(cohort, name) for name in cohort.asked]
    shown = _shown(cohort, [] if columns is None else list(map(str, as_list(columns))))
    _keep_answers(path, cohort, ledger)
    pending = study.ask(None)
    rng = np.random.default_rng([study.settings.seed, SHEET, ledger.round])
    batch = cohort.show(rng.permutation(pending))
    if not len(batch):
        raise ArcsurvError("The pool is empty, so there is no batch to export.")
    header = [cohort.id_name, *shown, *cohort.asked]
    cells = zip(map(str, batch.index), *(map(_cell, batch[name].tolist()) for name in shown))
    rows: list[list[Any]] = [header, *([*row, *[None] * len(kinds)] for row in cells)]
    if not workbook:
        write_csv(path, rows)
        return
    wanted = "; ".join(f"{name}: {_HINTS[kind]}" for name, kind in zip(cohort.asked, kinds))
    instructions = (
        f"Fill in the shaded cells. {wanted}. Censored means that follow-up ended without the "
        "event. Leave a row blank if you cannot answer it, and do not change the first column."
    )
    rules = {
        place: {**_RULES[kind], "error": f"Type {_HINTS[kind]}."}
        for place, kind in enumerate(kinds, 1 + len(shown))
    }
    write_workbook(path, instructions, rows, rules)


def _shown(cohort: Cohort, columns: list[str]) -> list[str]:
    """The columns between the id and the empty ones. Those of the outcome are there anyway."""
    present = list(cohort.show(np.empty(0, np.int64)))
    if absent := [n for n in columns if n not in (*present, *cohort.asked, cohort.id_name)]:
        raise ArcsurvError(
            f"The data has no column {first_few(map(repr, absent))}. Its columns are "
            f"{first_few(present, 20)}."
        )
    names = dict.fromkeys([*columns, *cohort.outcome.columns])
    return [name for name in names if name not in (cohort.id_name, *cohort.asked)]


def _keep_answers(path: PathLike, cohort: Cohort, ledger: Ledger) -> None:
    """Refuse to write over an expert's work that the study does not hold."""
    if not as_path(path).is_file() or as_path(path).stat().st_size == 0:
        return
    try:
        labels = read_sheet(path, cohort, ledger, None, None)
        counts = steps.label(ledger, cohort, labels, as_path(path).name)[1]
        if counts.new + counts.corrected == 0:
            return
    except NoLabelSheet:
        return
    except ArcsurvError:
        pass
    raise ArcsurvError(
        f"{path} may hold answers that were not imported, so it was not overwritten. Import it, "
        "delete it, or choose another path."
    )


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
