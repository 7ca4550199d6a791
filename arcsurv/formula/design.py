"""The design: what turns any table into a model frame, as at the fit."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, TypeAlias

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats, Ints
from arcsurv.checks import check_choice
from arcsurv.columns import Column, Level, as_factor, as_numbers, is_missing, name_rows, read_column
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.formula.covariates import Reading
from arcsurv.formula.factors import cross, recode, used_codes
from arcsurv.formula.missing import MissingValues, not_finite
from arcsurv.formula.outcome import Outcome
from arcsurv.formula.subjects import check_intervals, needs_robust_errors, number_subjects
from arcsurv.formula.syntax import is_call, label, parse_expression
from arcsurv.formula.table import Table
from arcsurv.frame import Frame, LeftOut
from arcsurv.surv import Surv

NO_TIME_EFFECTS = (
    "{} cannot take tt(). Use RegCoxModel, or give each period its own effect with split_follow_up."
)


@dataclass
class Inputs:
    """Everything read for a model, in every row. From here on, formulas and arrays are alike."""

    covariates: Any  # what the design's `covariates.read` gave
    missing: MissingValues
    y: Surv | None = None
    strata: dict[str, Column] = field(default_factory=dict)
    offset: Floats | None = None
    weights: Floats | None = None
    cluster: Column | None = None
    subject: Column | None = None

    def read(self, values: Any, name: str) -> Column:
        """Read values that were given beside the table, and record their missing values."""
        column = read_column(values, name)
        self.check_length(len(column), name)
        self.missing.add(name, is_missing(column))
        return column

    def check_length(self, length: int, name: str) -> None:
        """Refuse values that are not one a row."""
        if length != len(self.missing.index):
            raise ArcsurvError(
                f"{name} has {length:,} values, but the data has {len(self.missing.index):,} rows."
            )

    def set_weights(self, values: Any, name: str) -> None:
        """Read and check the case weights."""
        index = self.missing.index
        self.weights = weights = as_numbers(self.read(values, name), name, index)
        if (wrong := (weights < 0) | (weights == np.inf)).any():
            raise ArcsurvError(
                f"The weights ({name}) are negative or infinite in {name_rows(wrong, index)}. "
                "Correct them; a weight of 0 leaves a row out."
            )

    def usable_rows(self) -> Ints:
        """The rows that are complete and have some weight."""
        usable = (
            ~self.missing.rows if self.weights is None else ~self.missing.rows & (self.weights > 0)
        )
        return usable.nonzero()[0]

    def left_out(self, usable: Ints, labels: pd.Index | None) -> LeftOut:
        """Describe the other rows. `labels` are the ids of the usable rows' subjects."""
        missing = self.missing.rows
        rows = int(np.count_nonzero(missing))
        weightless, columns = len(missing) - rows - len(usable), self.missing.counts.most_common()
        if self.y is None or not rows:
            return LeftOut(rows, 0, dict(columns), weightless)
        known, subject = missing & ~self.y.missing, None
        if self.subject is not None and labels is not None:
            known &= ~is_missing(self.subject)
            codes, ids = number_subjects(self.subject[known])
            subject = labels.append(ids).unique().get_indexer(ids)[codes]
        events = int(np.count_nonzero(self.y.event & missing))
        return LeftOut(
            rows,
            events,
            dict(columns),
            weightless,
            self.y.bare()[known],
            subject,
            int(self.y.event.sum()),
        )


# "drop", "raise", or what makes a frame that keeps its incomplete rows.
Missing: TypeAlias = str | Callable[["Design", Inputs], Frame]


class Design(ABC):
    """Turns any table into a `Frame`, with the levels, knots and status coding of the fit.

    Attributes
    ----------
    formula : str or None
        The formula as typed; None for a model made from arrays.
    outcome : Outcome or None
        How the outcome is read from a table; None for a model made from arrays.
    strata_labels : list of str
        The strata, such as "sex=1", in R's order.
    notes : list of str
        How the input was read, for the summary.
    comparison : (ndarray, ndarray) or None
        For groups written `~ arm + strata(site)`: the arm and the site of each, as codes.
    """

    formula: str | None = None
    outcome: Outcome = None  # type: ignore[assignment]
    comparison: tuple[Ints, Ints] | None = None

    _by_source: ClassVar[dict[str, type["Design"]]] = {}

    def __init_subclass__(cls, source: str | None = None) -> None:
        """Register the class that restores a design made from a "formula", or from "arrays"."""
        if source is not None:
            Design._by_source[source] = cls

    def __init__(self, covariates: Any) -> None:
        self.covariates = covariates
        self.strata_labels: list[str] = []
        self.notes: list[str] = []

    @property
    def names(self) -> list[str]:
        """The name of each column of the design matrix."""
        return self.covariates.names

    @property
    def intercept(self) -> bool:
        """False if the formula asks for none, with ``+ 0`` or ``- 1``."""
        return self.formula is None or bool(self.covariates.side.intercept)

    @property
    def terms(self) -> dict[str, list[int]]:
        """The columns of each term."""
        return self.covariates.terms

    @property
    def columns(self) -> list[str]:
        """The data's own columns that new rows need; none for a bare matrix."""
        return self.covariates.columns

    @property
    @abstractmethod
    def causes(self) -> tuple[Level, ...] | None:
        """With competing risks, the values of the status that are causes."""

    @property
    def sampling_columns(self) -> list[str]:
        """The data's columns that hold the weights and the ids."""
        return []

    @property
    def factor_columns(self) -> list[str]:
        """The data's columns that the formula makes factors or strata of."""
        return []

    @property
    def learned(self) -> dict[str, Any]:
        """The knots, breaks, scales and contrasts that were taken from the data, by call."""
        return {}

    @cached_property
    def variables(self) -> dict[str, list[str]]:
        """The data's own columns that each term is made from."""
        return self.covariates.variables if self.columns else {name: [name] for name in self.terms}

    @cached_property
    def _made_from(self) -> dict[str, list[int]]:
        alone: dict[str, list[int]] = {}
        for term, names in self.variables.items():
            if len(names) == 1:
                alone.setdefault(names[0], []).extend(self.terms[term])
        return alone

    @property
    def reference_time(self) -> float | None:
        """With tt() terms, the time at which the design matrix holds them."""
        return None

    def multipliers(self, times: Floats) -> Floats:
        """With tt() terms, what each column of `Frame.untimed` is multiplied by: a row a time."""
        return self.covariates.multipliers(times)

    def columns_of(self, name: str) -> list[int]:
        """The columns of a term, in R's spelling or Python's, or the one column of that name.

        A variable's name means every term made from that variable alone, such as its spline.
        """
        if (name := str(name)) in self._made_from:
            return self._made_from[name]
        if name in self.terms:
            return self.terms[name]
        if name in self.names:
            return [self.names.index(name)]
        try:
            node: Any = parse_expression(name)
        except ArcsurvError:
            node = name
        variables = ":".join(map(label, node.args if is_call(node, ":") else [node]))
        for term, columns in self.terms.items():
            if sorted(term.split(":")) == sorted(variables.split(":")):
                return columns
        raise ArcsurvError(
            f"The model has no term {name!r}. Its terms are {first_few(self.terms, 20)}."
        )

    def encode(self, newdata: Any, *, outcome: bool = False, need_strata: bool = True) -> Frame:
        """The frame of new rows, less those with a missing value.

        With `outcome`, their outcome is read too, and their weights, clusters and ids if they
        have any. Without `need_strata`, a model made from arrays does not insist on the strata.
        """
        inputs = self._read_new(newdata, outcome, need_strata)
        return self._frame(inputs, inputs.usable_rows())

    def encode_paths(self, newdata: Any, id: Any) -> Frame:
        """The frame of subjects' (start, stop] rows, which need no status.

        `id` is a column's name, or one value a row. A subject with no complete row keeps its label.
        """
        inputs = self._read_paths(newdata, id)
        if inputs.y is None or inputs.y.start is None:
            raise ArcsurvError(
                "To follow a subject along its rows, the outcome must be Surv(start, stop, "
                "status). split_follow_up and merge_visits make such rows."
            )
        assert inputs.subject is not None
        every = number_subjects(inputs.subject[~is_missing(inputs.subject)])[1]
        rows = inputs.usable_rows()
        frame = self._frame(inputs, rows)
        subject = every.get_indexer(frame.subject_labels)[frame.subject]
        left_out = inputs.left_out(rows, every)
        return replace(frame, subject=subject, subject_labels=every, left_out=left_out)

    def read_again(self, inputs: Inputs, table: Table) -> Inputs:
        """The inputs, with their covariates read from another table of the same rows."""
        missing = MissingValues(table.index)
        source = table if self.columns else table.data.to_numpy(np.float64)
        return replace(inputs, covariates=self.covariates.read(source, missing))

    def recoded(self, frame: Frame, table: Table) -> Frame:
        """The frame, with other values of its rows' `columns`: one complete row for each."""
        blank = Inputs(None, MissingValues(table.index))
        inputs = self.read_again(blank, table)
        new = self._frame(inputs, np.arange(len(table)))
        strata, offset = (
            (new if inputs.strata else frame),
            (frame if inputs.offset is None else new),
        )
        return replace(
            frame, X=new.X, untimed=new.untimed, strata=strata.strata, offset=offset.offset
        )

    def fit(self, inputs: Inputs, missing: Missing) -> Frame:
        """Settle the levels and the strata on the usable rows, and give their frame."""
        if callable(missing):
            return missing(self, inputs)
        check_choice("missing", missing, ("drop", "raise"))
        found, rows = inputs.missing, inputs.usable_rows()
        if found.counts and missing == "raise":
            raise ArcsurvError(f'{found}. Fill them, or drop those rows with missing="drop".')
        if len(rows) == 0:
            cause = "The data has no row" + ("" if inputs.weights is None else " of weight above 0")
            cause = str(found) if found.counts and found.rows.all() else cause
            raise ArcsurvError(f"No rows are left to fit. {cause}. Check the data and the terms.")
        self._learn(inputs, rows)
        frame = self._frame(inputs, rows, learn_strata=True)
        return replace(frame, table=self._snapshot(inputs))

    def _learn(self, inputs: Inputs, rows: Ints) -> None:
        self.notes += self.covariates.learn(inputs.covariates, rows)

    def _snapshot(self, inputs: Inputs) -> pd.DataFrame | None:
        """A private copy of the table. A pool's outcomes may be hidden, so they are left out."""
        reading = inputs.covariates
        if not isinstance(reading, Reading):
            return None
        outcome = [] if self.outcome is None else self.outcome.columns
        if inputs.y is None:
            return reading.table.snapshot(self.columns, reading.plain, hidden=outcome)
        return reading.table.snapshot([*self.columns, *outcome], reading.plain)

    def _frame(self, inputs: Inputs, rows: Ints, learn_strata: bool = False) -> Frame:
        index, n = inputs.missing.index, len(rows)
        strata = np.zeros(n, dtype=np.int64)
        if inputs.strata:
            crossed = cross({name: column[rows] for name, column in inputs.strata.items()})
            if (undefined := crossed.codes < 0).any():
                raise not_finite(f"strata({', '.join(inputs.strata)})", undefined, index[rows])
            if learn_strata:
                self.strata_labels = crossed.present()
            strata = recode(crossed, self.strata_labels, "The stratum", index[rows]).codes
        offset = np.zeros(n) if inputs.offset is None else inputs.offset[rows]
        if inputs.offset is not None and not np.isfinite(offset).all():
            raise not_finite("The offset", ~np.isfinite(offset), index[rows])
        cluster = None
        if inputs.cluster is not None:
            clusters = as_factor(inputs.cluster[rows])
            if (undefined := clusters.codes < 0).any():
                raise not_finite("The cluster", undefined, index[rows])
            cluster = used_codes(clusters)
        y: Any = inputs.y
        if y is not None:
            y = y.bare() if n == len(index) else y.bare()[rows]
        weights = np.ones(n) if inputs.weights is None else inputs.weights[rows]
        subject = labels = None
        if inputs.subject is not None:
            subject, labels = number_subjects(inputs.subject[rows])
            if y is not None and y.start is not None:
                check_intervals(y.start, y.stop, subject, labels, index[rows])
            if cluster is None and y is not None and needs_robust_errors(y, subject, weights):
                cluster = subject
        X, untimed = self.covariates.matrix(inputs.covariates, rows), None
        if self.reference_time is not None:
            X, untimed = X * self.multipliers(np.array([self.reference_time])), X
        return Frame(
            y=y,
            X=X,
            untimed=untimed,
            weights=weights,
            offset=offset,
            strata=strata,
            cluster=cluster,
            positions=rows,
            source_index=index,
            design=self,
            subject=subject,
            subject_labels=labels,
            left_out=inputs.left_out(rows, labels),
        )

    def to_dict(self) -> dict[str, Any]:
        """The design as JSON can hold it."""
        common = {"formula": self.formula, "strata": self.strata_labels, "notes": self.notes}
        return {**common, **self._state()}

    @staticmethod
    def from_dict(saved: dict[str, Any]) -> "Design":
        """Rebuild a design. Its formula may call the known functions only."""
        try:
            source = "arrays" if saved["formula"] is None else "formula"
            design = Design._by_source[source].restore(saved)
            design.strata_labels = list(map(str, saved["strata"]))
            design.notes = list(map(str, saved["notes"]))
        except ArcsurvError:
            raise
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise ArcsurvError(f"The saved model's design is damaged ({error!r}).") from error
        return design

    @classmethod
    @abstractmethod
    def restore(cls, saved: dict[str, Any]) -> "Design":
        """Take back the subclass's own part of what `to_dict` gave."""

    @abstractmethod
    def _read_new(self, newdata: Any, outcome: bool, need_strata: bool) -> Inputs:
        """Read new data."""

    @abstractmethod
    def _read_paths(self, newdata: Any, id: Any) -> Inputs:
        """Read new data with its times and its subjects."""

    @abstractmethod
    def _state(self) -> dict[str, Any]:
        """The rest of the saved form."""
