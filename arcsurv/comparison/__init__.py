"""Several models, scored on the same rows: refitted fold by fold, or frozen."""

from arcsurv.comparison.comparing import compare_models
from arcsurv.comparison.results import ModelComparison

__all__ = ["ModelComparison", "compare_models"]
