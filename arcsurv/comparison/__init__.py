"""Several models, refitted on the same folds and compared fold by fold."""

from arcsurv.comparison.refitting import compare_models
from arcsurv.comparison.results import ModelComparison

__all__ = ["ModelComparison", "compare_models"]
