"""Penalty factors: how hard each column is penalised."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats
from arcsurv.checks import check_number
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.solver.penalty import Terms


def read_factors(factor: Any, design: Terms) -> Floats:
    """One factor a column, from None, a list of them, or ``{term: factor}`` with 1 for the rest."""
    factors = np.ones(len(design.names))
    if isinstance(factor, Mapping) or is_named(factor):
        for term, value in factor.items():
            factors[design.columns_of(term)] = check_number(f"The factor of {term!r}", value)
    elif factor is not None:
        check_one_a_column("factor", factor, design, "Give one a column, or {term: factor}.")
        factors[:] = [check_number("A penalty factor", value) for value in factor]
    return factors


def check_one_a_column(name: str, values: Any, design: Terms, remedy: str) -> None:
    """Refuse `values` unless there is one for each column of the design."""
    if (shape := np.asarray(values, object).shape) != (len(design.names),):
        raise ArcsurvError(
            f"{name} has shape {shape}, but the design has {len(design.names)} columns "
            f"({first_few(design.names)}). {remedy}"
        )


def is_named(values: Any) -> bool:
    """Whether these are a Series or a DataFrame whose rows have names."""
    return isinstance(values, pd.Series | pd.DataFrame) and values.index.inferred_type == "string"
