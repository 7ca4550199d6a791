"""The user's side of a study: ids, tables and the outcome's columns, turned into rows and back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.active.cohort.ids import as_ids, by_id, checked_ids, names_subjects
from arcsurv.active.cohort.outcomes import Answers, array_outcome, outcome_table, read_answers
from arcsurv.active.cohort.proxies import ProxyValues, array_proxies, columns_of, proxies_in
from arcsurv.arrays import Floats, Ints, dense
from arcsurv.columns import Level, shared_index, spell
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.formula import Outcome, frame_from_arrays, frame_from_formula
from arcsurv.formula.from_arrays import ArrayDesign
from arcsurv.formula.subjects import check_intervals
from arcsurv.formula.syntax import columns_in, is_call, parse_formula, walk
from arcsurv.formula.table import is_table
from arcsurv.frame import Frame
from arcsurv.status import plain
from arcsurv.surv import Surv


@dataclass(eq=False)
class Cohort:
    """The rows of a study, encoded once. Rows with a missing covariate are not among them."""

    frame: Frame  # has no outcome; its `source_index` is every id, of rows left out too
    outcome: Outcome
    table: pd.DataFrame  # by id, every row; only the outcome, if the covariates are a bare matrix
    asked: list[str]  # the outcome's columns that a label fills in
    proxies: list[ProxyValues]
    known: Answers  # the outcomes that came with the data, in view or hidden
    sources: dict[str, Any]  # the user's values that the study rests on, by name
    proxy_terms: list[Outcome | str] = field(default_factory=list)  # as the formula has them
    id_column: str | None = None  # the rows' ids or, if they repeat, their subjects

    def __post_init__(self) -> None:
        frame = self.frame
        self.ids = frame.index
        self.listed_causes = self.outcome.causes or ()  # those of the data, or that the user names
        if frame.cluster is None:  # sampling weights call for robust errors, summed by subject
            self.frame = replace(frame, cluster=frame.subject)
        self.check_intervals(self.known.values)

    @classmethod
    def from_formula(
        cls, formula: str, data: Any, id: Any, proxy: Any, exclude: Iterable[str] = ()
    ) -> "Cohort":
        """Read a table. "." leaves out the id, the outcome, the proxies and `exclude`."""
        subject = str(id) if names_subjects(formula, data, id) else None
        table = by_id(data, id, subjects=subject is not None)
        id = None if id is None else str(id)
        named = proxies_in(table, proxy)
        terms = [term for term, _ in named]
        coded = [name for term in terms for name in columns_of(term)]
        taken = [*([] if id is None else [id]), *coded, *exclude]
        frame = frame_from_formula(formula, table, id=subject, exclude=taken, outcome=False)
        outcome, covariates = frame.design.outcome, frame.design.columns
        asked = _asked(outcome, covariates, table)
        used = [*covariates, *_clusters(formula), *coded, *([subject] if subject else [])]
        used += [n for n in outcome.columns if n not in asked or outcome.event_code is not None]
        known = _known(outcome, table, frame)
        if outcome.event_code is None and _has_twos(outcome, table):
            outcome.event_code = 2
            frame.design.notes.append(f"{outcome.status_column} came coded 1/2: 2 is an event.")
            used.append(outcome.status_column)
        complete = (
            table[list(dict.fromkeys(used))].iloc[frame.positions] if frame.n_dropped else table
        )
        sources = {name: complete[name] for name in used}
        proxies = [values[frame.positions] for _, values in named]
        return cls(frame, outcome, table, asked, proxies, known, sources, terms, id)

    @classmethod
    def from_arrays(
        cls,
        y: Surv | None,
        X: Any,
        has_causes: bool,
        ids: Any = None,
        proxy: Any = None,
        **beside: Any,
    ) -> "Cohort":
        """Read a matrix. Its labels have the columns time and status."""
        frame = frame_from_arrays(None, X, **beside)
        if not isinstance(X, np.memmap):  # one on disk is not read again at every fit
            frame = frame.guarded()
        index = checked_ids(frame.source_index if ids is None else ids)
        _check_rows("ids", index, frame)
        table = pd.DataFrame(index=index)
        if y is not None:
            _check_outcome(y, frame)
            shared_index({"y": y}, frame.source_index if is_table(X) else None)
        outcome = array_outcome(y, has_causes)
        sources: dict[str, Any] = {"X": frame.X}
        if y is not None:
            table = outcome_table(y, outcome.columns, y.event_code).set_axis(index)
        proxies = array_proxies(proxy)
        for number, values in enumerate(proxies, 1):
            _check_rows("proxy", values, frame)
            proxies[number - 1] = values = values[frame.positions]
            if isinstance(values, Surv):
                values = outcome_table(values, ["start", "stop", "status"], 1).astype(float)
            sources["proxy" if number == 1 else f"proxy {number}"] = values
        frame = replace(frame, source_index=index)
        known = _known(outcome, table, frame)
        if y is not None:
            sources["y"] = known.values
            if y.causes is not None:
                sources["y's causes"] = known.cause
        sources |= _beside(frame, [name for name in beside if beside[name] is not None])
        if is_table(X):
            covariates = by_id(X, None).set_axis(index)
            table = pd.concat(
                [covariates.drop(columns=outcome.columns, errors="ignore"), table], axis=1
            )
        cohort = cls(frame, outcome, table, outcome.columns, proxies, known, sources)
        cohort._share_coding()
        return cohort

    @property
    def id_name(self) -> str:
        """The heading of the ids in a sheet."""
        if self.ids.name is not None:
            return str(self.ids.name)
        return "arcsurv_id" if "id" in self.table else "id"

    @property
    def subject_column(self) -> str | None:
        """The column that names each row's subject, where a subject has several rows."""
        return None if self.frame.subject is None else self.id_column

    @property
    def asked_times(self) -> list[str]:
        """The columns that a label fills in, less the status."""
        return [name for name in self.asked if name in self.outcome.time_columns]

    @cached_property
    def status_values(self) -> list[Any]:
        """The distinct values of the data's status column, if it came with one."""
        name = self.outcome.status_column
        return self.table[name].dropna().unique().tolist() if name in self.table else []

    @property
    def groups(self) -> Ints:
        """Each row's subject or cluster, numbered by first appearance; else the row's number."""
        return pd.factorize(self.frame.groups)[0]

    def rows_of(self, ids: Any) -> Ints:
        """The rows with these ids."""
        wanted = as_ids(ids)
        rows = self.ids.get_indexer(wanted)
        if len(absent := wanted[rows < 0]):
            left_out = absent.isin(self.frame.source_index).all()
            raise ArcsurvError(
                f"The study has no row with the id {first_few(map(repr, absent))}. "
                + (
                    "Rows with a missing covariate are left out of it."
                    if left_out
                    else f"Its ids are {first_few(map(repr, self.ids[:4]), 3)}"
                )
            )
        return rows.astype(np.int64)

    def show(self, rows: Ints) -> pd.DataFrame:
        """The rows as the user gave them, by id and without their outcomes."""
        if self.frame.design.formula is None and not self.frame.design.columns:
            return pd.DataFrame(dense(self.frame.X[rows]), self.ids[rows], self.frame.design.names)
        hidden = [*self.asked, *([self.id_name] if self.id_column == self.id_name else [])]
        if self.subject_column in hidden:
            hidden.remove(self.subject_column)
        return self.table.take(self.frame.positions[rows]).drop(columns=hidden, errors="ignore")

    def check_intervals(self, values: Floats) -> None:
        """Refuse outcomes, one a row or NaN, under which a subject's intervals overlap."""
        subject, labels = self.frame.subject, self.frame.subject_labels
        if subject is not None and labels is not None:
            rows = np.flatnonzero(~np.isnan(values[:, 1]))
            start, stop = values[rows, :2].T
            check_intervals(start, stop, subject[rows], labels, self.ids[rows])

    def expect_causes(self, served: Level | None, causes: Sequence[Level] | None) -> None:
        """Add to the data's causes those that the user names, before any label has them."""
        if served is None or self.outcome.kind != "causes":
            return
        listed = [*self.listed_causes, *map(plain, causes or ())]
        known: dict[str, Level] = {}
        for cause in [*listed, plain(served)]:
            known.setdefault(spell(cause), cause)
        is_unlisted = listed and spell(served) not in map(spell, listed)
        if is_unlisted or spell(self.outcome.censored) in known:
            raise ArcsurvError(
                f"cause={served!r} must be one of the causes, and {self.outcome.censored!r}, the "
                f"censoring, must not. They are {first_few(map(repr, listed or [served]), 20)}; "
                "name others with causes=."
            )
        self.listed_causes, self.outcome.causes = tuple(listed), tuple(known.values())
        self._share_coding()

    def settle(self, answers: Answers | None) -> None:
        """Let labels settle the status's coding if the data had no outcome, and add new causes."""
        is_open = self.outcome.event_code is None
        if answers is not None and len(answers.values):
            self.outcome = self.outcome.settled_by(answers.fields)
            if is_open and self.outcome.kind == "single":
                self.frame.design.notes += self.outcome.notes
            self._share_coding()

    def _share_coding(self) -> None:
        """The results read new data as the study reads its labels."""
        design = self.frame.design
        if isinstance(design, ArrayDesign):
            design.event_code = self.outcome.event_code or 1
            design.censored, design._causes = self.outcome.censored, self.outcome.causes
        else:
            design.outcome = self.outcome


def _known(outcome: Outcome, table: pd.DataFrame, frame: Frame) -> Answers:
    if outcome.event_code is None:
        return Answers.unknown(len(frame), outcome.columns)
    return read_answers(outcome, table)[frame.positions]


def _has_twos(outcome: Outcome, table: pd.DataFrame) -> bool:
    """Whether the status shows the 1/2 coding, as it can before any time is known."""
    status = outcome.parts[-1]
    is_bare = outcome.kind == "single" and isinstance(status, str) and status in table
    return is_bare and bool(table[status].isin([2]).any())


def _asked(outcome: Outcome, covariates: list[str], table: pd.DataFrame) -> list[str]:
    """The outcome's columns, less a time such as the entry's that is known for every row."""
    if outcome.kind == "interval":
        raise ArcsurvError(
            f"A session's labels are a time and a status, and cannot be {outcome.text}. Write "
            "Surv(time, status), or Surv(start, stop, status) for delayed entry."
        )
    stop = outcome.parts[-2]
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


def _beside(frame: Frame, names: list[str]) -> dict[str, Any]:
    """The strata, offset and clusters, in forms that rows added later do not change."""
    forms = {
        "strata": lambda: pd.Categorical.from_codes(frame.strata, frame.design.strata_labels),
        "offset": lambda: frame.offset,
        "cluster": lambda: pd.factorize(frame.cluster)[0],
    }
    return {name: forms[name]() for name in names}


def _check_rows(name: str, values: Any, frame: Frame) -> None:
    if len(values) != len(frame.source_index):
        raise ArcsurvError(
            f"{name} has {len(values):,} rows and the data {len(frame.source_index):,}. "
            "Give one for each row."
        )


def _check_outcome(y: Any, frame: Frame) -> None:
    if not isinstance(y, Surv):
        raise ArcsurvError(
            f"y must be arcsurv.Surv(time, status), not {type(y).__name__}. For a formula "
            "and a table, use from_formula."
        )
    y.require(["single", "causes"], "A session")
    _check_rows("y", y, frame)
