"""External validation: a frozen model's scores in new patients, each with its interval."""

from arcsurv.assessment.results import Assessment

__all__ = ["Assessment"]
