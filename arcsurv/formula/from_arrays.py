"""The model frame of an outcome and a matrix."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from arcsurv.arrays import dense, is_dask
from arcsurv.checks import check_count, on_client, refuse_shuffled
from arcsurv.columns import Level, as_numbers, shared_index
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.formula.covariates import Covariates
from arcsurv.formula.design import Design, Inputs, Missing
from arcsurv.formula.evaluation import Evaluator
from arcsurv.formula.matrices import NumberedColumns, as_matrix
from arcsurv.formula.missing import MissingValues
from arcsurv.formula.table import RemoteTable, Table, as_dataframe, as_table, is_table
from arcsurv.formula.terms import RightSide
from arcsurv.frame import Frame
from arcsurv.linalg.remote import RemoteArray
from arcsurv.status import Coding, plain
from arcsurv.surv import Surv

_BESIDE_X = ("y", "strata", "offset", "id", "weights", "cluster")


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
    strata, offset, weights, cluster, id : array-like, optional
        As at the fit. Weights, clusters and ids count in scores only.

    Examples
    --------
    >>> from arcsurv import RegCoxModel, datasets
    >>> lung = datasets.load_lung()
    >>> y, X = Surv(lung["time"], lung["status"]), lung[["age"]].to_numpy()
    >>> res = RegCoxModel(y, X, strata=lung["sex"]).fit(lam=0)
    >>> res.survival_curves(NewData([[60], [60]], strata=[1, 2])).at([365]).shape
    (2, 1)
    """

    X: Any
    y: Surv | None = None
    strata: Any = None
    offset: ArrayLike | None = None
    weights: ArrayLike | None = None
    cluster: ArrayLike | None = None
    id: ArrayLike | None = None


def frame_from_arrays(
    y: Surv | None,
    X: Any,
    *,
    strata: Any = None,
    offset: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    id: ArrayLike | None = None,
    missing: Missing = "drop",
) -> Frame:
    """Read an outcome and a matrix. A float64 array in C or Fortran order is not copied.

    Parameters
    ----------
    y : Surv or None
        The outcome. A pool that has none may be a float32 memory map, which stays on disk.
    X : array, DataFrame or scipy.sparse
        A DataFrame's text and category columns are factors. An array's columns are x1, x2, ...
    strata, offset, weights, cluster, id : array-like, optional
        One value a row; `strata` may be several columns.
    missing : {"drop", "raise"}
        What to do with rows that have a missing value.

    Examples
    --------
    >>> frame = frame_from_arrays(Surv([3, 5, 8], [1, 0, 1]), [[1, 2], [0, None], [4, 1]])
    >>> frame.design.names, frame.positions
    (['x1', 'x2'], array([0, 2]))
    """
    if isinstance(X, pd.Series):
        X = X.to_frame("x1" if X.name is None else X.name)
    if is_table(X):
        X = as_table(X)
        design = ArrayDesign(list(X.places))
    else:
        on_disk = y is None and isinstance(X, np.memmap) and X.ndim == 2 and X.dtype == np.float32
        X = np.asarray(X) if on_disk else as_matrix(X)
        design = ArrayDesign(X.shape[1])
    design.strata_names = list(_split_strata(strata))
    design.has_offset = offset is not None
    if y is not None:
        design.event_code = _checked(y).event_code
        design.censored, design._causes = y.censored, y.causes
        design.notes += y.notes
    return design.fit(design.read(NewData(X, y, strata, offset, weights, cluster, id)), missing)


class ArrayDesign(Design, source="arrays"):
    """The design of a DataFrame with these columns, or of a matrix with this many."""

    def __init__(self, columns: list[str] | int) -> None:
        self._named = not isinstance(columns, int)
        self.strata_names: list[str] = []
        self.has_offset = False
        self.event_code = 1
        self.censored: Level | None = None
        self._causes: tuple[Level, ...] | None = None
        if isinstance(columns, int):
            super().__init__(NumberedColumns(columns))
        else:
            super().__init__(Covariates(RightSide(list(zip(columns))), Evaluator([])))

    @property
    def causes(self) -> tuple[Level, ...] | None:
        """With competing risks, the values of the status that are causes."""
        return self._causes

    def read(self, new: NewData) -> Inputs:
        """Read rows whose `X` is a `Table` or a float64 matrix."""
        X, index = new.X, new.X.index if isinstance(new.X, Table) else None
        if index is not None and not self._named:
            X = as_matrix(self._numbered_part(X))
        beside = {name: on_client(getattr(new, name)) for name in _BESIDE_X}
        shared, new = shared_index(beside, index), replace(new, **beside)
        if index is None:
            n = X.shape[0]
            index = shared if shared is not None and len(shared) == n else pd.RangeIndex(n)
        missing = MissingValues(index)
        inputs = Inputs(self.covariates.read(X, missing), missing, new.y)
        if new.y is not None:
            inputs.check_length(len(new.y), "y")
            inputs.missing.add("y", new.y.missing)
        for name, values in self._name_strata(new.strata).items():
            inputs.strata[name] = inputs.read(values, name)
        if new.offset is not None:
            offset = inputs.read(new.offset, "offset")
            inputs.offset = as_numbers(offset, "offset", inputs.missing.index)
        if new.weights is not None:
            inputs.set_weights(new.weights, "weights")
        if new.cluster is not None:
            inputs.cluster = inputs.read(new.cluster, "cluster")
        if new.id is not None:
            inputs.subject = inputs.read(new.id, "id")
        return inputs

    def _read_new(self, newdata: Any, outcome: bool, need_strata: bool) -> Inputs:
        new = newdata if isinstance(newdata, NewData) else NewData(newdata)
        X, strata = self._like_the_fit(new.X), new.strata
        names = self.strata_names
        if strata is None and names and isinstance(X, Table) and X.places.keys() >= set(names):
            strata = pd.concat({name: X.series(name) for name in names}, axis=1)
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
        if self._causes is not None:
            y.require(["causes"], "This model")
            y = y.under_causes(Coding(1, self.censored, self._causes))
        elif y.causes is not None:
            y.require(["single"], "This model")
        return self.read(replace(new, X=X, y=y, strata=strata))

    def _read_paths(self, newdata: Any, id: Any) -> Inputs:
        new = newdata if isinstance(newdata, NewData) else NewData(newdata)
        if isinstance(id, str):
            id = new.id if new.id is not None else Table(new.X).named_or_given(id, "id")[0]
        return self._read_new(replace(new, id=id), outcome=True, need_strata=True)

    def _like_the_fit(self, X: Any) -> Any:
        """New covariates as a `Table`, to be matched by name, or as a matrix of the right width."""
        columns = self.columns
        width = len(columns) if self._named else self.covariates.width
        if isinstance(X, pd.Series) and width == 1 and list(X.index) != columns:
            X = X.to_frame(columns[0] if self._named else "x1")  # a column, not a row
        if is_table(X) or isinstance(X, pd.Series):
            return as_table(X)
        if self._named and self.covariates.levels:
            raise ArcsurvError(
                f"The model has factors ({first_few(self.covariates.levels)}), so new data must "
                "be a DataFrame with the columns of the fit."
            )
        X = as_matrix(X, one_row=width > 1)
        _check_columns(X.shape[1], width)
        if not self._named:
            return X
        if isinstance(X, RemoteArray):
            raise ArcsurvError("This model's columns have names. Give a Dask DataFrame.")
        return Table(pd.DataFrame(dense(X) if issparse(X) else X, columns=columns, copy=False))

    def _numbered_part(self, table: Table) -> pd.DataFrame:
        """A DataFrame's columns x1, x2, ... if it has them, else all of them by position."""
        if isinstance(table, RemoteTable):
            raise ArcsurvError("This model was made from an array. Give data.to_dask_array().")
        if all(name in table.places for name in self.names):
            table.require(self.names)
            return table.data[self.names]
        _check_columns(table.data.shape[1], self.covariates.width)
        return table.data

    def _name_strata(self, strata: Any) -> dict[str, Any]:
        if not (given := _split_strata(strata)):
            return {}
        if len(given) != len(self.strata_names):
            raise ArcsurvError(
                f"strata has {len(given)} columns, but had {len(self.strata_names)} at the fit."
            )
        if set(given) == set(self.strata_names):
            return {name: given[name] for name in self.strata_names}
        return dict(zip(self.strata_names, given.values()))

    def _state(self) -> dict[str, Any]:
        return {
            "columns": self.columns if self._named else self.covariates.width,
            "strata_names": self.strata_names,
            "has_offset": self.has_offset,
            "event_code": self.event_code,
            "censored": self.censored,
            "causes": self._causes,
            **(self.covariates.to_dict() if self._named else {}),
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
        if saved.get("causes") is not None:
            design.censored = plain(saved["censored"])
            design._causes = tuple(map(plain, saved["causes"]))
        return design


def _checked(y: object) -> Surv:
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
    refuse_shuffled(strata)
    strata = strata.compute() if is_dask(strata) else strata
    if is_table(strata):
        return {str(name): column for name, column in as_dataframe(strata).items()}
    if isinstance(strata, np.ndarray) and strata.ndim == 2:
        return {f"stratum{place + 1}": column for place, column in enumerate(strata.T)}
    return {str(getattr(strata, "name", None) or "stratum"): strata}
