"""The design: what turns any table into a model frame, as at the fit."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.checks import check_choice
from arcsurv.columns import Column, as_factor, as_numbers, gaps_of, name_rows, read_column
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.formula.factors import cross, recode, used_codes
from arcsurv.formula.outcome import Outcome
from arcsurv.formula.syntax import is_call, label, parse_expression
from arcsurv.formula.table import Gaps, not_finite
from arcsurv.frame import Frame
from arcsurv.surv import Surv


@dataclass
class Inputs:
    """Everything read for a model, in every row. From here on, formulas and arrays are alike."""

    covariates: Any  # what the design's `covariates.read` gave
    gaps: Gaps
    y: Surv | None = None
    strata: dict[str, Column] = field(default_factory=dict)
    offset: Floats | None = None
    weights: Floats | None = None
    cluster: Column | None = None

    def read(self, values: Any, name: str) -> Column:
        """Read values that were given beside the table, and record their gaps."""
        column = read_column(values, name)
        self.check_length(len(column), name)
        self.gaps.add(name, gaps_of(column))
        return column

    def check_length(self, length: int, name: str) -> None:
        """Refuse values that are not one a row."""
        if length != len(self.gaps.index):
            raise ArcsurvError(
                f"{name} has {length:,} values, but the data has {len(self.gaps.index):,} rows."
            )

    def set_weights(self, values: Any, name: str) -> None:
        """Read and check the case weights."""
        index = self.gaps.index
        self.weights = weights = as_numbers(self.read(values, name), name, index)
        if (wrong := (weights < 0) | (weights == np.inf)).any():
            raise ArcsurvError(
                f"The weights ({name}) are negative or infinite in {name_rows(wrong, index)}. "
                "Correct them; a weight of 0 leaves a row out."
            )

    def usable_rows(self) -> Ints:
        """The rows with no gap and some weight."""
        usable = ~self.gaps.rows if self.weights is None else ~self.gaps.rows & (self.weights > 0)
        return usable.nonzero()[0]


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

    def __init__(self, covariates: Any) -> None:
        self.covariates = covariates
        self.strata_labels: list[str] = []
        self.notes: list[str] = []

    @property
    def names(self) -> list[str]:
        """The name of each column of the design matrix."""
        return self.covariates.names

    @property
    def terms(self) -> dict[str, list[int]]:
        """The columns of each term."""
        return self.covariates.terms

    @property
    def columns(self) -> list[str]:
        """The data's own columns that new rows need; none for a bare matrix."""
        return self.covariates.columns

    def columns_of(self, name: str) -> list[int]:
        """The columns of a term, in R's spelling or Python's, or the one column of that name."""
        if (name := str(name)) in self.terms:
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
        """The frame of new rows, less those with a gap.

        With `outcome`, their outcome is read too, and their weights and clusters if they have
        any. Without `need_strata`, a model made from arrays does not insist on the strata.
        """
        inputs = self._read_new(newdata, outcome, need_strata)
        return self._frame(inputs, inputs.usable_rows())

    def fit(self, inputs: Inputs, missing: str) -> Frame:
        """Settle the levels and the strata on the usable rows, and give their frame."""
        check_choice("missing", missing, ("drop", "raise"))
        gaps, rows = inputs.gaps, inputs.usable_rows()
        if gaps.counts and missing == "raise":
            raise ArcsurvError(f'{gaps}. Fill them, or drop those rows with missing="drop".')
        if len(rows) == 0:
            cause = "The data has no row" + ("" if inputs.weights is None else " of weight above 0")
            cause = str(gaps) if gaps.counts and gaps.rows.all() else cause
            raise ArcsurvError(f"No rows are left to fit. {cause}. Check the data and the terms.")
        if inputs.y is not None and not inputs.y.event[rows].any():
            raise ArcsurvError(
                f"There are no events in the {len(rows):,} rows used, so there is nothing to fit. "
                "Check that the status marks an event with 1 or True, or name the value that "
                "does, as in `status == 2`."
            )
        self.notes += self.covariates.learn(inputs.covariates, rows)
        if inputs.weights is not None and (zeros := np.sum(inputs.weights[~gaps.rows] == 0)):
            self.notes.append(f"Rows left out for a weight of 0: {zeros:,}.")
        return self._frame(inputs, rows, learn_strata=True)

    def _frame(self, inputs: Inputs, rows: Ints, learn_strata: bool = False) -> Frame:
        index, n = inputs.gaps.index, len(rows)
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
            y = Surv.from_clean(y.stop, y.event, y.start)
        return Frame(
            y=y if y is None or n == len(index) else y[rows],
            X=self.covariates.matrix(inputs.covariates, rows),
            weights=np.ones(n) if inputs.weights is None else inputs.weights[rows],
            offset=offset,
            strata=strata,
            cluster=cluster,
            positions=rows,
            source_index=index,
            design=self,
        )

    def to_dict(self) -> dict[str, Any]:
        """The design as JSON can hold it."""
        common = {"formula": self.formula, "strata": self.strata_labels, "notes": self.notes}
        return {**common, **self._state()}

    @staticmethod
    def from_dict(saved: dict[str, Any]) -> "Design":
        """Rebuild a design. Its formula may call the known functions only."""
        from arcsurv.formula.from_arrays import ArrayDesign
        from arcsurv.formula.from_formula import FormulaDesign

        try:
            design = (ArrayDesign if saved["formula"] is None else FormulaDesign).restore(saved)
            design.strata_labels = list(map(str, saved["strata"]))
            design.notes = list(map(str, saved["notes"]))
        except ArcsurvError:
            raise
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise ArcsurvError(f"The saved model's design is damaged ({error!r}).") from error
        return design

    @abstractmethod
    def _read_new(self, newdata: Any, outcome: bool, need_strata: bool) -> Inputs:
        """Read new data."""

    @abstractmethod
    def _state(self) -> dict[str, Any]:
        """The rest of the saved form."""
