"""The two libraries that build the columns of interactions with factors.

They get one term at a time, under aliased names, on complete rows of float64 and Categorical
values with fixed levels. That leaves them nothing to misread and no state to keep.
"""

from typing import Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats
from arcsurv.columns import Factor

ENGINES = ("formulaic", "patsy")


def cross_in_full(variables: list[Factor | Floats], engine: str) -> Floats:
    """The product of every level and column of the variables, the first running fastest."""
    values: dict[str, Any] = {
        f"v{place}": pd.Categorical.from_codes(variable.codes, range(len(variable.levels)))
        if isinstance(variable, Factor)
        else variable
        for place, variable in enumerate(variables)
    }
    term = "0 + " + ":".join(values)
    if engine == "patsy":
        import patsy

        return np.asarray(patsy.dmatrix(term, values, eval_env=patsy.EvalEnvironment([])))
    import formulaic

    bases = {name: value for name, value in values.items() if value.ndim == 2}
    data = pd.DataFrame({name: value for name, value in values.items() if value.ndim == 1})
    options = {"ensure_full_rank": False, "na_action": "ignore", "output": "numpy"}
    return np.asarray(formulaic.model_matrix(term, data, context=bases, **options))
