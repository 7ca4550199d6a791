"""Multiple imputation of a frame's covariates."""

from arcsurv.imputation.frames import Imputation, completed_frames

__all__ = ["Imputation", "completed_frames"]
