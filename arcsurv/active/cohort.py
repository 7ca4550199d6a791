"""The user's side of a study: ids, tables and the outcome's columns, turned into rows and back."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from arcsurv.active.events import Answers
from arcsurv.arrays import Ints
from arcsurv.columns import shared_index
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.formula import Outcome, as_dataframe, frame_from_arrays, frame_from_formula
from arcsurv.formula.from_arrays import ArrayDesign
from arcsurv.formula.syntax import columns_in, is_call, parse_expression, parse_formula, walk
from arcsurv.formula.table import Table, is_table
from arcsurv.frame import Frame
from arcsurv.surv import Surv, arrange


@dataclass(eq=False)
class Cohort:
    """The rows of a study, encoded once. Rows with a gap in a covariate are not among them."""

    frame: Frame  # has no outcome; its `source_index` is every id, of rows left out too
    outcome: Outcome
    table: pd.DataFrame  # by id, every row; only the outcome, if the covariates are a bare matrix
    asked: list[str]  # the outcome's columns that a label fills in
    proxy: Surv | None
    sources: dict[str, Any]  # the user's values that the study rests on, by name
    proxy_outcome: Outcome | None = None
    id_is_column: bool = False

    def __post_init__(self) -> None:
        self.ids = self.frame.index
        self.known = Answers.unknown(len(self.ids), self.outcome.columns)  # in view or hidden
        if self.outcome.event_code is not None:
            self.known = read_answers(self.outcome, self.table)[self.frame.positions]

    @classmethod
    def from_formula(
        cls, formula: str, data: Any, id: Any, proxy: Any, exclude: Iterable[str] = ()
    ) -> "Cohort":
        """Read a table. "." leaves out the id, the outcome, the proxy and `exclude`."""
        table, stand_in, taken = by_id(data, id), None, [] if id is None else [str(id)]
        if proxy is not None:
            if not isinstance(proxy, str):
                raise ArcsurvError(
                    'proxy must name columns, as in "Surv(coded_time, coded_event)".'
                )
            stand_in = Outcome.from_text(proxy).settled_by(table)
            proxy = stand_in.read(table)
        coded = [] if stand_in is None else stand_in.columns
        frame = frame_from_formula(
            formula, table, exclude=[*taken, *coded, *exclude], outcome=False
        )
        outcome, covariates = frame.design.outcome, frame.design.columns
        asked = _asked(outcome, covariates, table)
        used = [*covariates, *_clusters(formula), *coded]
        used += [n for n in outcome.columns if n not in asked or outcome.event_code is not None]
        sources = {name: table[name] for name in used}
        proxy = _checked_proxy(proxy, frame)
        return cls(frame, outcome, table, asked, proxy, sources, stand_in, id is not None)

    @classmethod
    def from_arrays(
        cls, y: Surv | None, X: Any, ids: Any = None, proxy: Surv | None = None, **beside: Any
    ) -> "Cohort":
        """Read a matrix, which is not copied. Its labels have the columns time and status."""
        frame = frame_from_arrays(None, X, **beside)
        index = _checked_ids(frame.source_index if ids is None else ids)
        _check_rows("ids", index, frame)
        names = ["time", "status"]
        table, event_code = pd.DataFrame(index=index), None
        if y is not None:
            _check_outcome("y", y, frame)
            shared_index({"y": y}, frame.source_index if is_table(X) else None)
            names = names if y.start is None else ["start", "stop", "status"]
            table = outcome_table(y, names, y.event_code).set_axis(index)
            event_code = None if y.missing.all() else y.event_code
        outcome = Outcome.from_text(f"Surv({', '.join(names)})")
        outcome.event_code = event_code
        frame, proxy = replace(frame, source_index=index), _checked_proxy(proxy, frame)
        sources = {"X": frame.X, "y": table} | {
            name: getattr(frame, name) for name in beside if beside[name] is not None
        }
        if proxy is not None:
            sources["proxy"] = outcome_table(proxy, ["start", "stop", "status"], 1).astype(float)
        if is_table(X):
            covariates = by_id(X, None).set_axis(index).drop(columns=names, errors="ignore")
            table = pd.concat([covariates, table], axis=1)
        cohort = cls(frame, outcome, table, names, proxy, sources)
        cohort._share_coding()
        return cohort

    @property
    def id_name(self) -> str:
        """The heading of the ids in a sheet."""
        if self.ids.name is not None:
            return str(self.ids.name)
        return "arcsurv_id" if "id" in self.table else "id"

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
        if self.frame.design.formula is None and not self.frame.design.columns:
            X = self.frame.X[rows]
            values = X.toarray() if sparse.issparse(X) else X
            return pd.DataFrame(values, self.ids[rows], self.frame.design.names)
        hidden = [*self.asked, *([self.id_name] if self.id_is_column else [])]
        return self.table.take(self.frame.positions[rows]).drop(columns=hidden, errors="ignore")

    def read_labels(self, labels: Any, pending: Ints) -> tuple[Ints, Answers]:
        """The rows that `labels` names, and their outcomes; a blank row's is not `known`."""
        if isinstance(labels, Surv) and self.frame.design.formula is None:
            labels = self._labels_of(labels, pending)
        if not is_table(labels):
            raise ArcsurvError(
                f"The labels must be a DataFrame indexed by id, with the columns "
                f"{', '.join(self.asked)}; not {type(labels).__name__}."
            )
        table = as_dataframe(labels).rename(columns=str)
        if self.ids.name is not None and self.id_name in table:
            table = table.set_index(self.id_name)
        rows = self.rows_of(table.index)
        if not len(rows):
            return rows, Answers.unknown(0, self.outcome.columns)
        if given := [n for n in self.outcome.columns if n not in self.asked and n not in table]:
            held = self.table[given].take(self.frame.positions[rows])
            table = pd.concat([table, held.set_axis(table.index)], axis=1)
        Table(table).require(self.asked)
        filled = table[self.asked].notna().to_numpy().any(axis=1)
        if not filled.any():
            return rows, Answers.unknown(len(rows), self.outcome.columns)
        answers = read_answers(self.outcome.settled_by(table), table)
        if len(halves := table.index[filled & ~answers.known]):
            raise ArcsurvError(
                f"The labels of {first_few(halves)} are half an outcome. Give all of "
                f"{', '.join(self.asked)}, or leave the row blank, or skip() it."
            )
        return rows, answers

    def settle(self, answers: Answers) -> None:
        """Let the first labels settle the coding of the status, if the data had no outcome."""
        if self.outcome.event_code is None and len(answers.values):
            self.outcome = self.outcome.settled_by(answers.fields)
            self.frame.design.notes += self.outcome.notes
            self._share_coding()

    def _share_coding(self) -> None:
        """The results read new data as the study reads its labels."""
        design = self.frame.design
        if isinstance(design, ArrayDesign):
            design.event_code = self.outcome.event_code or 1
        else:
            design.outcome = self.outcome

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


def by_id(data: Any, id: Any) -> pd.DataFrame:
    """The user's table with its ids as the index, and text for the names of its columns."""
    table = as_dataframe(data).rename(columns=str)
    if id is not None and str(id) not in table and table.index.name == id:
        id = None
    if id is not None:
        Table(table).require([str(id)])
    table.index = _checked_ids(table.index if id is None else table[str(id)])
    return table


def _asked(outcome: Outcome, covariates: list[str], table: pd.DataFrame) -> list[str]:
    """The outcome's columns, less a time such as the entry's that is known for every row."""
    call: Any = parse_expression(outcome.text)
    stop = arrange(
        call.args, {key: part for key, part in dict(call.named).items() if key != "type"}
    )[-2]
    if outcome.status_column in covariates or set(columns_in(stop)) <= set(covariates):
        raise ArcsurvError(
            f"The right side of the formula uses the outcome, {outcome.text}, and so would give "
            "away what is not labelled yet. Leave its columns out."
        )
    lacking = [name for name in columns_in(stop) if name not in table or table[name].hasnans]
    complete = [name for name in outcome.time_columns if name in table and not table[name].hasnans]
    given = [*covariates, *(complete if lacking else [])]
    return [name for name in outcome.columns if name not in given]


def _clusters(formula: str) -> list[str]:
    return columns_in(
        *(node for node in walk(parse_formula(formula)[1]) if is_call(node, "cluster"))
    )


def read_answers(outcome: Outcome, table: pd.DataFrame) -> Answers:
    """The outcomes of a table's rows, each read apart from the others."""
    y = outcome.read(table).unmerged()
    start = np.full(len(y), np.nan) if y.start is None else y.start
    fields = {name: table[name].array.copy() for name in outcome.columns}
    return Answers(np.column_stack([start, y.stop, y.event]), fields)


def outcome_table(y: Surv, names: list[str], event_code: int) -> pd.DataFrame:
    """A Surv as columns, with gaps where it has no outcome."""
    y = y.unmerged()
    status = np.where(y.missing, np.nan, y.event + event_code - 1)
    return pd.DataFrame(dict(zip(names[::-1], [status, y.stop, y.start])))[names]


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
    spelled = ids.map(str) if ids.inferred_type.startswith("mixed") else ids  # 7 and "7"
    if not spelled.is_unique:
        repeated = first_few(spelled[spelled.duplicated()].unique())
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
            f"{name} must be arcsurv.Surv(time, status), not {type(y).__name__}. For a formula "
            "and a table, use from_formula."
        )
    _check_rows(name, y, frame)


def _checked_proxy(proxy: Any, frame: Frame) -> Surv | None:
    if proxy is None:
        return None
    _check_outcome("proxy", proxy, frame)
    return proxy[frame.positions]
