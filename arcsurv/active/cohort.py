"""The user's side of a study: ids, tables and the outcome's columns, turned into rows and back."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from arcsurv.active.events import Answers
from arcsurv.arrays import Ints
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.formula import Outcome, as_dataframe, frame_from_arrays, frame_from_formula
from arcsurv.formula.table import Table, is_table
from arcsurv.frame import Frame
from arcsurv.surv import Surv


@dataclass(eq=False)
class Cohort:
    """The rows of a study, encoded once. Rows with a gap in a covariate are not among them."""

    frame: Frame  # has no outcome; its `source_index` is every id, of rows left out too
    outcome: Outcome
    table: pd.DataFrame | None  # by id, without the outcome; None for a bare matrix
    known: Answers  # the outcomes that came with the data, whether in view or hidden
    proxy: Surv | None

    def __post_init__(self) -> None:
        self.ids = self.frame.index

    @classmethod
    def from_formula(cls, formula: str, data: Any, id: str | None, proxy: Any) -> "Cohort":
        """Read a table. "." leaves out the id, the outcome and the proxy."""
        table = as_dataframe(data)
        if id is not None:
            Table(table).require([str(id)])
        table = table.set_axis(_checked_ids(table.index if id is None else table[id]))
        table = table.rename(columns=str)
        taken = [] if id is None else [str(id)]
        if isinstance(proxy, str):
            stand_in = Outcome.from_text(proxy.strip().removesuffix("~"))
            taken += stand_in.columns
            proxy = stand_in.settled_by(table).read(table)
        frame = frame_from_formula(formula, table, exclude=taken, outcome=False)
        outcome, design = frame.design.outcome, frame.design
        asked = [name for name in outcome.columns if name not in design.columns]
        if outcome.status_column not in asked or len(asked) < 2:
            raise ArcsurvError(
                f"The right side of the formula uses the outcome {outcome.text}, which would give "
                "away the outcomes that are not labelled yet. Leave its columns out."
            )
        if all(name in table for name in outcome.columns):
            known = read_answers(outcome, table)[frame.positions]
        else:
            known = Answers.unknown(len(frame), outcome.columns)
        shown = table.drop(columns=[*asked, *taken[: id is not None]], errors="ignore")
        return cls(frame, outcome, shown, known, _checked_proxy(proxy, frame))

    @classmethod
    def from_arrays(cls, y: Surv | None, X: Any, ids: Any, proxy: Any, **beside: Any) -> "Cohort":
        """Read a matrix, which is not copied. Its labels have the columns time and status."""
        frame = frame_from_arrays(None, X, **beside)
        index = _checked_ids(frame.source_index if ids is None else ids)
        _check_rows("ids", index, frame)
        if y is not None:
            _check_outcome("y", y, frame)
        frame = replace(frame, source_index=index)
        names = ["time", "status"] if y is None or y.start is None else ["start", "stop", "status"]
        outcome = Outcome.from_text(f"Surv({', '.join(names)})")
        known = Answers.unknown(len(frame), names)
        if y is not None:
            given = outcome_table(y, names, y.event_code).set_axis(index)
            if not y.missing.all():
                outcome.event_code = frame.design.event_code = y.event_code  # type: ignore[attr-defined]
            known = read_answers(outcome, given)[frame.positions]
        table = as_dataframe(X).set_axis(index).rename(columns=str) if is_table(X) else None
        return cls(frame, outcome, table, known, _checked_proxy(proxy, frame))

    def rows_of(self, ids: Any) -> Ints:
        """The rows with these ids."""
        if isinstance(ids, pd.DataFrame):
            ids = ids.index
        wanted = ids if isinstance(ids, pd.Index) else pd.Index(_as_list(ids), tupleize_cols=False)
        if wanted.has_duplicates:
            repeated = first_few(wanted[wanted.duplicated()].unique())
            raise ArcsurvError(f"The ids {repeated} are given more than once. Give each once.")
        rows = self.ids.get_indexer(wanted)
        if len(absent := wanted[rows < 0]):
            left_out = absent.isin(self.frame.source_index).all()
            raise ArcsurvError(
                f"The study has no row with the id {first_few(map(repr, absent))}. "
                + (
                    "Rows with a gap in a covariate are left out of it."
                    if left_out
                    else f"Its ids are {first_few(map(repr, self.ids[:4]), 3)}"
                )
            )
        return rows.astype(np.int64)

    def show(self, rows: Ints) -> pd.DataFrame:
        """The rows as the user gave them, by id and without their outcomes."""
        if self.table is not None:
            return self.table.take(self.frame.positions[rows])
        X = self.frame.X[rows]
        values = X.toarray() if sparse.issparse(X) else X
        return pd.DataFrame(values, self.ids[rows], self.frame.design.names)

    def read_labels(self, labels: Any, pending: Ints) -> tuple[Ints, Answers]:
        """The rows that `labels` answers and their outcomes. Blank rows are passed over."""
        names = self.outcome.columns
        if isinstance(labels, Surv) and self.frame.design.formula is None:
            labels = self._labels_of(labels, pending)
        table = as_dataframe(labels)
        if self.ids.name is not None and self.ids.name in table:
            table = table.set_index(self.ids.name)
        rows, table = self.rows_of(table.index), table.rename(columns=str)
        given = [name for name in names if self.table is not None and name in self.table]
        if absent := [name for name in given if name not in table]:
            table = table.join(self.show(rows)[absent].set_axis(table.index))
        answers = read_answers(self.outcome.settled_by(table), table)
        if not answers.known.all():
            blank = table[[name for name in names if name not in given]].isna().all(axis=1)
            if len(halves := table.index[~answers.known & ~blank.to_numpy()]):
                raise ArcsurvError(
                    f"The labels of {first_few(halves)} are half an outcome. Give all of "
                    f"{', '.join(names)}, or leave the row blank, or skip() it."
                )
        return rows[answers.known], answers[answers.known]

    def settle(self, answers: Answers) -> None:
        """Let the first outcomes settle the coding of the status, if the data had none."""
        if self.outcome.event_code is None and len(answers.values):
            self.outcome = self.outcome.settled_by(answers.fields)
            if self.frame.design.formula is not None:
                self.frame.design.outcome = self.outcome
                self.frame.design.notes += self.outcome.notes

    def _labels_of(self, y: Surv, pending: Ints) -> pd.DataFrame:
        """A Surv is matched by its index, or else to the pending rows in their order."""
        names, code = self.outcome.columns, self.outcome.event_code or y.event_code
        if (y.index is None and len(y) != len(pending)) or len(names) != 3 - (y.start is None):
            raise ArcsurvError(
                f"The labels must be {self.outcome.text} for each of the {len(pending):,} pending "
                "rows in their order, or a DataFrame indexed by id with those columns."
            )
        table = outcome_table(y.under_one_two() if code == 2 else y, names, code)
        return table.set_axis(self.ids[pending] if y.index is None else y.index)


def read_answers(outcome: Outcome, table: pd.DataFrame) -> Answers:
    """The outcomes of a table's rows, each read apart from the others."""
    y = outcome.read(table).unmerged()
    start = np.full(len(y), np.nan) if y.start is None else y.start
    fields = {name: _own_copy(table[name]) for name in outcome.columns}
    return Answers(np.column_stack([start, y.stop, y.event]), fields)


def outcome_table(y: Surv, names: list[str], event_code: int) -> pd.DataFrame:
    """A Surv as columns, with gaps where it has no outcome."""
    y = y.unmerged()
    status = np.where(y.missing, np.nan, y.event + event_code - 1)
    return pd.DataFrame(dict(zip(names[::-1], [status, y.stop, y.start])))[names]


def _own_copy(column: pd.Series) -> np.ndarray:
    plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"
    return column.to_numpy(None if plain else object, copy=True)


def _as_list(ids: Any) -> list[Any]:
    return list(ids) if pd.api.types.is_list_like(ids) else [ids]


def _checked_ids(values: Any) -> pd.Index:
    ids = values if isinstance(values, pd.Index) else pd.Index(values)
    remedy = "Name a column that identifies each row with id=, or reset the index."
    if isinstance(ids, pd.MultiIndex):
        raise ArcsurvError(f"The index has several levels, and an id must be one value. {remedy}")
    if isinstance(ids, pd.CategoricalIndex):
        ids = pd.Index(ids.to_numpy(), name=ids.name)
    if ids.hasnans:
        rows = first_few(np.flatnonzero(ids.isna()))
        raise ArcsurvError(f"The id has gaps, at positions {rows}. {remedy}")
    if not ids.is_unique:
        repeated = first_few(ids[ids.duplicated()].unique())
        raise ArcsurvError(f"The ids {repeated} belong to more than one row each. {remedy}")
    return ids


def _check_rows(name: str, values: Any, frame: Frame) -> None:
    if len(values) != len(frame.source_index):
        raise ArcsurvError(
            f"{name} has {len(values):,} rows and the data {len(frame.source_index):,}. "
            "Give one for each row."
        )


def _check_outcome(name: str, y: Any, frame: Frame) -> None:
    if not isinstance(y, Surv):
        raise ArcsurvError(
            f"{name} must be arcsurv.Surv(time, status), not {type(y).__name__}. For a table, use "
            'from_formula, which also takes a proxy as text: "Surv(coded_time, coded_status)".'
        )
    _check_rows(name, y, frame)


def _checked_proxy(proxy: Any, frame: Frame) -> Surv | None:
    if proxy is None:
        return None
    _check_outcome("proxy", proxy, frame)
    return proxy[frame.positions]
