"""What all models and their results share."""

from arcsurv.base.model import Model
from arcsurv.base.results import ModelT, Results, by_row, counts_of, without_dropped_rows

__all__ = ["Model", "ModelT", "Results", "by_row", "counts_of", "without_dropped_rows"]
