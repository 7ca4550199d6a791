"""Curves that are standardised over the fitted rows, and their differences."""

from arcsurv.marginal.curves import MarginalCurves
from arcsurv.marginal.standardising import standardise

__all__ = ["MarginalCurves", "standardise"]
