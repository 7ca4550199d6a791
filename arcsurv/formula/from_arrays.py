"""The model frame of an outcome and a matrix."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from arcsurv.arrays import Ints, Matrix
from arcsurv.checks import check_count, check_size
from arcsurv.columns import as_numbers, read_column, shared_index
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.formula.covariates import Covariates
from arcsurv.formula.design import Design, Inputs
from arcsurv.formula.evaluation import Evaluator
from arcsurv.formula.table import Gaps, Table, as_dataframe, is_table
from arcsurv.formula.terms import RightSide
from arcsurv.frame import Frame
from arcsurv.surv import Surv


@dataclass(frozen=True, eq=False)
class NewData:
    """New rows for a model that was made from arrays, with more than their covariates.

    Give it wherever `newdata` is taken. A bare `X` will do where nothing else is needed.

    Parameters
    ----------
    X : array, DataFrame or scipy.sparse
        The covariates, as at the fit.
    y : Surv, optional
        The outcome, for scores.
    strata, offset, weights, cluster : array-like, optional
        As at the fit. Weights and clusters count in scores only.

    Examples
    --------
    >>> frame = frame_from_arrays(Surv([3, 5], [1, 1]), [[0.5], [0.1]], strata=["a", "b"])
    >>> frame.design.encode(NewData([[0.2]], strata=["b"])).strata
    array([1])
    """

    X: Any
    y: Surv | None = None
    strata: Any = None
    offset: Any = None
    weights: Any = None
    cluster: Any = None


def frame_from_arrays(
    y: Surv,
    X: Any,
    *,
    strata: Any = None,
    offset: Any = None,
    weights: Any = None,
    cluster: Any = None,
    missing: str = "drop",
) -> Frame:
    """Read an outcome and a matrix. A float64 array in C or Fortran order is not copied.

    Parameters
    ----------
    y : Surv
        The outcome.
    X : array, DataFrame or scipy.sparse
        A DataFrame's text and category columns are factors. An array's columns are x1, x2, ...
    strata, offset, weights, cluster : array-like, optional
        One value a row; `strata` may be several columns.
    missing : {"drop", "raise"}
        What to do with rows that have a gap.

    Examples
    --------
    >>> frame = frame_from_arrays(Surv([3, 5, 8], [1, 0, 1]), [[1, 2], [0, None], [4, 1]])
    >>> frame.design.names, frame.positions
    (['x1', 'x2'], array([0, 2]))
    """
    if isinstance(X, pd.Series):
        X = X.to_frame("x1" if X.name is None else X.name)
    if is_table(X):
        X = Table(X)
        design = ArrayDesign(list(X.places))
    else:
        X = _as_matrix(X)
        design = ArrayDesign(X.shape[1])
    design.strata_names = list(_split_strata(strata))
    design.has_offset = offset is not None
    inputs = design.read(NewData(X, _checked(y), strata, offset, weights, cluster))
    design.event_code = y.event_code
    design.notes += y.notes
    return design.fit(inputs, missing)


class NumberedColumns:
    """The covariates of a bare matrix, which are used as they are."""

    def __init__(self, width: int) -> None:
        self.width = width

    @cached_property
    def names(self) -> list[str]:
        """x1, x2, ..., as in statsmodels."""
        return list(map(_numbered, range(self.width)))

    @cached_property
    def terms(self) -> dict[str, list[int]]:
        """Each column is a term."""
        return {name: [place] for place, name in enumerate(self.names)}

    def learn(self, X: Matrix, rows: Ints) -> list[str]:
        """There is no coding to settle, and so no note."""
        return []

    def matrix(self, X: Matrix, rows: Ints) -> Matrix:
        """These rows of the matrix."""
        return X if len(rows) == X.shape[0] else X[rows]


class ArrayDesign(Design):
    """The design of a DataFrame with these columns, or of a matrix with this many."""

    def __init__(self, columns: list[str] | int) -> None:
        self.columns = columns
        self.strata_names: list[str] = []
        self.has_offset = False
        self.event_code = 1
        if isinstance(columns, int):
            super().__init__(NumberedColumns(columns))
        else:
            super().__init__(Covariates(RightSide([(name,) for name in columns]), Evaluator([])))

    def read(self, new: NewData) -> Inputs:
        """Read rows whose `X` is a `Table` or a float64 matrix, as this design needs."""
        beside = {"y": new.y, "strata": new.strata, "offset": new.offset}
        beside |= {"weights": new.weights, "cluster": new.cluster}
        if isinstance(new.X, Table) and not isinstance(self.columns, int):
            shared_index(beside, new.X.index)
            reading = self.covariates.read(new.X)
            inputs = Inputs(reading, reading.gaps, new.y)
        else:
            X, index = new.X, None
            if isinstance(X, Table):
                X, index = _as_matrix(self._numbered_part(X)), X.index
            index = shared_index(beside, index)
            if index is None or len(index) != X.shape[0]:
                index = pd.RangeIndex(X.shape[0])
            inputs = Inputs(X, _scan(X, index), new.y)
        if new.y is not None:
            inputs.check_length(len(new.y), "y")
            inputs.gaps.add("y", new.y.missing)
        for name, values in self._name_strata(new.strata).items():
            inputs.strata[name] = inputs.read(values, name)
        if new.offset is not None:
            offset = inputs.read(new.offset, "offset")
            inputs.offset = as_numbers(offset, "offset", inputs.gaps.index)
        if new.weights is not None:
            inputs.set_weights(new.weights, "weights")
        if new.cluster is not None:
            inputs.cluster = inputs.read(new.cluster, "cluster")
        return inputs

    def _read_new(self, newdata: Any, outcome: bool, need_strata: bool) -> Inputs:
        new = newdata if isinstance(newdata, NewData) else NewData(newdata)
        X, strata = self._like_the_fit(new.X), new.strata
        if strata is None and self.strata_names and isinstance(X, Table):
            if all(name in X.places for name in self.strata_names):
                strata = X.data[[X.label_of(name) for name in self.strata_names]]
        lacking = {
            "y": outcome and new.y is None,
            "strata": need_strata and self.strata_names and strata is None,
            "offset": self.has_offset and new.offset is None,
        }
        if needed := [name for name, lacks in lacking.items() if lacks]:
            raise ArcsurvError(
                f"This model was made from arrays, and needs the new rows' {' and '.join(needed)}. "
                f"Give arcsurv.NewData(X, {', '.join(f'{name}=...' for name in needed)})."
            )
        if not outcome:
            return self.read(NewData(X, None, strata, new.offset))
        y = _checked(new.y)
        if self.event_code == 2:
            y = y.under_one_two()
        return self.read(NewData(X, y, strata, new.offset, new.weights, new.cluster))

    def _like_the_fit(self, X: Any) -> Any:
        """New covariates as a `Table`, to be matched by name, or as a matrix of the right width."""
        named = not isinstance(self.columns, int)
        width = self.columns if isinstance(self.columns, int) else len(self.columns)
        if isinstance(X, pd.Series) and width == 1 and len(X) != 1:
            X = X.to_frame(self.columns[0] if isinstance(self.columns, list) else "x1")
        if is_table(X) or isinstance(X, pd.Series):
            return Table(X)
        if named and self.covariates.levels:
            raise ArcsurvError(
                f"The model has factors ({first_few(self.covariates.levels)}), so new data must "
                "be a DataFrame with the columns of the fit."
            )
        X = _as_matrix(X, one_row=width > 1)
        _check_columns(X.shape[1], width)
        if not isinstance(self.columns, list):
            return X
        return Table(pd.DataFrame(X.toarray() if sparse.issparse(X) else X, columns=self.columns))

    def _numbered_part(self, table: Table) -> pd.DataFrame:
        """A DataFrame's columns x1, x2, ... if it has them, else all of them by position."""
        if all(name in table.places for name in self.names):
            table.require(self.names)
            return table.data[self.names]
        _check_columns(table.data.shape[1], self.covariates.width)
        return table.data

    def _name_strata(self, strata: Any) -> dict[str, Any]:
        given = _split_strata(strata)
        if given and len(given) != len(self.strata_names):
            raise ArcsurvError(
                f"strata has {len(given)} columns, but had {len(self.strata_names)} at the fit."
            )
        if set(given) == set(self.strata_names):
            return {name: given[name] for name in self.strata_names}
        return dict(zip(self.strata_names, given.values()))

    def _state(self) -> dict[str, Any]:
        return {
            "columns": self.columns,
            "strata_names": self.strata_names,
            "has_offset": self.has_offset,
            "event_code": self.event_code,
            **({} if isinstance(self.columns, int) else self.covariates.to_dict()),
        }

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> "ArrayDesign":
        """Take back what `to_dict` gave."""
        if isinstance(columns := saved["columns"], list):
            design = cls(list(map(str, columns)))
            design.covariates.restore(saved)
        else:
            design = cls(check_count("The saved number of columns", columns, 0))
        design.strata_names = list(map(str, saved["strata_names"]))
        design.has_offset, design.event_code = bool(saved["has_offset"]), int(saved["event_code"])
        return design


def _numbered(place: int) -> str:
    return f"x{place + 1}"


def _checked(y: Any) -> Surv:
    if not isinstance(y, Surv):
        raise ArcsurvError(
            f"The outcome must be arcsurv.Surv(time, status), not {type(y).__name__}. "
            "For a formula and a table, use from_formula."
        )
    return y


def _check_columns(found: int, width: int) -> None:
    if found != width:
        raise ArcsurvError(f"The new data has {found:,} columns, but the fit had {width:,}.")


def _split_strata(strata: Any) -> dict[str, Any]:
    if strata is None:
        return {}
    if is_table(strata):
        return {str(name): column for name, column in as_dataframe(strata).items()}
    if isinstance(strata, np.ndarray) and strata.ndim == 2:
        return {f"stratum{place + 1}": column for place, column in enumerate(strata.T)}
    return {str(getattr(strata, "name", None) or "stratum"): strata}


def _as_matrix(X: Any, one_row: bool = False) -> Matrix:
    """A contiguous float64 array or a canonical csc_array, copied only if it is not one."""
    if not isinstance(X, np.ndarray) and sparse.issparse(X):
        if X.dtype.kind not in "biuf":
            raise ArcsurvError(f"X must hold real numbers, not {X.dtype}.")
        X = sparse.csc_array(X.reshape(1, -1) if X.ndim == 1 else X, dtype=np.float64)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        return X
    if hasattr(X, "filled"):  # a masked array
        X = X.astype(np.float64).filled(np.nan)
    try:
        X = np.asarray(X)
    except ValueError:
        raise ArcsurvError("The rows of X differ in length.") from None
    if X.ndim not in (1, 2):
        raise ArcsurvError("X must be a matrix, with a row for each subject.")
    if X.ndim == 1:
        X = X[None, :] if one_row else X[:, None]
    if X.dtype == np.float64 and X.flags.forc:
        return X
    check_size("A float64 copy of X", *X.shape, "Give X as contiguous float64, or as sparse.")
    if X.dtype.kind in "biuf":
        return X.astype(np.float64, order="K")
    numbers = np.empty(X.shape, order="F")
    for place, column in enumerate(X.T):
        numbers[:, place] = as_numbers(read_column(column, _numbered(place)), _numbered(place))
    return numbers


def _scan(X: Matrix, index: pd.Index) -> Gaps:
    gaps = Gaps(index)
    if isinstance(X, np.ndarray):
        gaps.scan(X, _numbered)
    elif len(cells := np.flatnonzero(~np.isfinite(X.data))):
        columns = np.searchsorted(X.indptr, cells, side="right") - 1
        gaps.add_cells(X.indices[cells], columns, X.data[cells], _numbered)
    return gaps
