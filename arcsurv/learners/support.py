"""What the comparators refuse."""

import numpy as np

from arcsurv.exceptions import ArcsurvError
from arcsurv.frame import Frame


def refuse_entry_and_offset(frame: Frame, model: str) -> None:
    """For a model that has neither risk sets nor a log hazard ratio."""
    instead = "Use RegCoxModel or CoxBoostModel."
    if frame.y.start is not None and frame.y.start.any():
        raise ArcsurvError(f"{model} cannot respect delayed entry or (start, stop] rows. {instead}")
    if np.any(frame.offset):
        raise ArcsurvError(f"{model} has no scale on which an offset could be added. {instead}")


def require_covariates(frame: Frame, model: str) -> None:
    """Refuse a formula such as `~ 1`."""
    if frame.X.shape[1] == 0:
        raise ArcsurvError(f"{model} needs a covariate. Without any, use KaplanMeier.")
