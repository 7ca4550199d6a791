"""The times at which a user reads curves and scores."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from arcsurv.arrays import Floats
from arcsurv.exceptions import ArcsurvError, first_few


def read_times(times: ArrayLike, name: str = "times") -> Floats:
    """The user's times as a vector; timedeltas are taken in days, as in `Surv`."""
    try:
        values = np.atleast_1d(np.asarray(times))
        if pd.api.types.infer_dtype(values).startswith("timedelta"):
            values = np.asarray(pd.to_timedelta(values) / pd.Timedelta(days=1))
        if values.ndim != 1 or values.dtype.kind not in "iufO":
            raise TypeError
        values = values.astype(np.float64)
    except (TypeError, ValueError):
        raise ArcsurvError(
            f"{name} must be a number or a list of numbers, on the scale of the outcome's times."
        ) from None
    bad = ~(np.isfinite(values) & (values >= 0))
    if bad.any():
        raise ArcsurvError(f"{name} must be finite and not negative: {first_few(values[bad])}.")
    return values


def read_time(time: ArrayLike, name: str) -> float:
    """One time from the user."""
    values = read_times(time, name)
    if len(values) != 1:
        raise ArcsurvError(f"{name} must be one time, not {len(values)}.")
    return float(values[0])


def reach(times: Floats) -> Floats:
    """The latest times that these stand for: 0.3 has reached an event at 0.1 + 0.2."""
    return times * (1 + 1e-14)
