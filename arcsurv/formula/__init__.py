"""From the user's formula and table, or arrays, to a model frame."""

from arcsurv.formula.design import Design
from arcsurv.formula.from_arrays import NewData, frame_from_arrays
from arcsurv.formula.from_formula import frame_from_formula, frame_of_groups
from arcsurv.formula.outcome import Outcome
from arcsurv.formula.table import as_dataframe

__all__ = [
    "Design",
    "NewData",
    "Outcome",
    "as_dataframe",
    "frame_from_arrays",
    "frame_from_formula",
    "frame_of_groups",
]
