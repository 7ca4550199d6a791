"""The type of a Cox fit's `cv`."""

from arcsurv.regression.crossval import CrossValidation

__all__ = ["CrossValidation"]
