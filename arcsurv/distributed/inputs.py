"""From the user's Dask collections to what a design can read. It refuses them as they are."""

from dataclasses import replace
from typing import Any

from arcsurv.arrays import is_dask
from arcsurv.checks import refuse_shuffled
from arcsurv.distributed.blocks import Blocks
from arcsurv.distributed.table import DaskTable
from arcsurv.formula import Design, NewData
from arcsurv.formula.syntax import columns_in, parse_formula
from arcsurv.linalg.remote import RemoteArray


def remote_covariates(X: Any) -> RemoteArray | DaskTable:
    """A Dask array, Series or DataFrame, all of whose columns are covariates."""
    refuse_shuffled(X)
    if hasattr(X, "chunks"):
        return Blocks.of(X)
    table = X if X.ndim == 2 else X.to_frame("x1" if X.name is None else X.name)
    return DaskTable(table, lambda name: True)


def remote_table(data: Any, formula: str, *beside: object) -> Any:
    """A Dask DataFrame, for a formula and for whatever is `beside` it and names a column."""
    if hasattr(data, "chunks") or data.ndim != 2:
        return data
    if not all(value is None or isinstance(value, str) for value in beside):
        refuse_shuffled(data)
    names = {*columns_in(*filter(None, parse_formula(formula)))}
    names |= {str(getattr(value, "name", value)) for value in beside if _names_a_column(value)}
    return DaskTable(data, lambda name: name in names or "." in names)


def _names_a_column(value: object) -> bool:
    return isinstance(value, str) or hasattr(value, "name")


def remote_rows(newdata: Any, design: Design, scored: bool) -> Any:
    """New rows for a fitted design. Those that are in memory stay as they are.

    Unless they are only `scored`, the user will pair the predictions with the rows.
    """
    if isinstance(newdata, NewData):
        return replace(newdata, X=remote_rows(newdata.X, design, scored))
    if not is_dask(newdata):
        return newdata
    if design.formula is None:
        return remote_covariates(newdata)
    if not scored:
        refuse_shuffled(newdata)
    return remote_table(newdata, design.formula, *design.sampling_columns)
