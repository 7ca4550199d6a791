"""The user's side of a study: ids, tables and the outcome's columns, turned into rows and back."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.active.study.coding import Coding
from arcsurv.active.study.events import Answers
from arcsurv.active.study.ids import as_ids, by_id, checked_ids
from arcsurv.arrays import Ints, dense
from arcsurv.columns import shared_index
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.formula import Outcome, as_dataframe, frame_from_arrays, frame_from_formula
from arcsurv.formula.from_arrays import ArrayDesign
from arcsurv.formula.syntax import columns_in, is_call, parse_expression, parse_formula, walk
from arcsurv.formula.table import is_table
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
    known: Answers  # the outcomes that came with the data, in view or hidden
    sources: dict[str, Any]  # the user's values that the study rests on, by name
    proxy_outcome: Outcome | None = None
    id_is_column: bool = False

    def __post_init__(self) -> None:
        self.ids = self.frame.index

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
        known = _known(outcome, table, frame)
        if outcome.event_code is None and _has_twos(outcome, table):
            outcome.event_code = 2
            frame.design.notes.append(f"{outcome.status_column} came coded 1/2: 2 is an event.")
            used.append(outcome.status_column)
        sources = {name: table[name] for name in used}
        proxy = _checked_proxy(proxy, frame)
        return cls(frame, outcome, table, asked, proxy, known, sources, stand_in, id is not None)

    @classmethod
    def from_arrays(
        cls, y: Surv | None, X: Any, ids: Any = None, proxy: Surv | None = None, **beside: Any
    ) -> "Cohort":
        """Read a matrix, which is not copied. Its labels have the columns time and status."""
        frame = frame_from_arrays(None, X, **beside)
        index = checked_ids(frame.source_index if ids is None else ids)
        _check_rows("ids", index, frame)
        names = ["time", "status"]
        table, event_code = pd.DataFrame(index=index), None
        if y is not None:
            _check_outcome("y", y, frame)
            shared_index({"y": y}, frame.source_index if is_table(X) else None)
            names = names if y.start is None else ["start", "stop", "status"]
            table = _outcome_table(y, names, y.event_code).set_axis(index)
            event_code = None if y.missing.all() and y.event_code == 1 else y.event_code
        outcome = Outcome.from_text(f"Surv({', '.join(names)})")
        outcome.event_code = event_code
        frame, proxy = replace(frame, source_index=index), _checked_proxy(proxy, frame)
        sources = {"X": frame.X, "y": table} | {
            name: getattr(frame, name) for name in beside if beside[name] is not None
        }
        if proxy is not None:
            sources["proxy"] = _outcome_table(proxy, ["start", "stop", "status"], 1).astype(float)
        if is_table(X):
            covariates = by_id(X, None).set_axis(index).drop(columns=names, errors="ignore")
            table = pd.concat([covariates, table], axis=1)
        cohort = cls(frame, outcome, table, names, proxy, _known(outcome, table, frame), sources)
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
        wanted = as_ids(ids)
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
            values = dense(X)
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
        if absent := [name for name in self.asked if name not in table]:
            raise ArcsurvError(
                f"The labels have no column {first_few(map(repr, absent))}. Give all of "
                f"{', '.join(self.asked)}."
            )
        filled = table[self.asked].notna().to_numpy().any(axis=1)
        if not filled.any():
            return rows, Answers.unknown(len(rows), self.outcome.columns)
        table = table.assign(**{self.outcome.status_column: Coding(self.outcome).own_values(table)})
        answers = _read_answers(self.outcome.settled_by(table), table)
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
        table = _outcome_table(y.under_one_two() if code == 2 else y, names, code)
        return table.set_axis(self.ids[pending] if y.index is None else y.index)


def _parts(outcome: Outcome) -> list[Any]:
    """The expressions for the times, then the status."""
    call: Any = parse_expression(outcome.text)
    return arrange(
        call.args, {key: part for key, part in dict(call.named).items() if key != "type"}
    )


def _known(outcome: Outcome, table: pd.DataFrame, frame: Frame) -> Answers:
    if outcome.event_code is None:
        return Answers.unknown(len(frame), outcome.columns)
    return _read_answers(outcome, table)[frame.positions]


def _has_twos(outcome: Outcome, table: pd.DataFrame) -> bool:
    """Whether the status shows the 1/2 coding, as it can before any time is known."""
    status = _parts(outcome)[-1]
    return isinstance(status, str) and status in table and bool(table[status].isin([2]).any())


def _asked(outcome: Outcome, covariates: list[str], table: pd.DataFrame) -> list[str]:
    """The outcome's columns, less a time such as the entry's that is known for every row."""
    stop = _parts(outcome)[-2]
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


def _read_answers(outcome: Outcome, table: pd.DataFrame) -> Answers:
    """The outcomes of a table's rows, each read apart from the others."""
    y = outcome.read(table).unmerged()
    start = np.full(len(y), np.nan) if y.start is None else y.start
    fields = {name: table[name].array.copy() for name in outcome.columns}
    return Answers(np.column_stack([start, y.stop, y.event]), fields)


def _outcome_table(y: Surv, names: list[str], event_code: int) -> pd.DataFrame:
    """A Surv as columns, with gaps where it has no outcome."""
    y = y.unmerged()
    status = np.where(y.missing, np.nan, y.event + event_code - 1)
    return pd.DataFrame(dict(zip(names[::-1], [status, y.stop, y.start])))[names]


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
