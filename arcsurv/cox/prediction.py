"""What a Cox model predicts for a row, beside its curve."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats
from arcsurv.base import by_row
from arcsurv.checks import check_choice, check_size
from arcsurv.frame import Frame
from arcsurv.linalg.remote import RemoteArray, refuse_remote
from arcsurv.numerics import exponential
from arcsurv.regression.predictor import product

if TYPE_CHECKING:
    from arcsurv.cox.results import CoxResults


def predict(fit: CoxResults, newdata: Any, which: str) -> pd.Series | pd.DataFrame:
    """See `CoxResults.predict`."""
    check_choice("which", which, ["lp", "risk", "expected", "terms"])
    if which == "expected":
        frame = fit.frame_of(newdata, outcome=True)
        expected = fit.likelihood.expected if newdata is None else _expected(fit, frame)
        return by_row(frame, expected, which)
    frame = fit.frame_of(newdata, need_strata=False)
    if which == "terms":
        return _terms(fit, frame)
    values = fit.risk_of(frame) if which == "lp" else exponential(fit.eta_of(frame))
    return by_row(frame, values, which)


def _expected(fit: CoxResults, frame: Frame) -> Floats:
    """The cumulative hazard over each row's own follow-up."""
    steps, y = fit.baseline.steps, frame.y
    log_cumhaz = steps.log_cumhaz_at(frame.strata, y.stop[:, None])[:, 0]
    if y.start is not None:
        before = steps.log_cumhaz_at(frame.strata, y.start[:, None])[:, 0]
        with np.errstate(divide="ignore"):
            log_cumhaz += np.log(-np.expm1(before - np.nan_to_num(log_cumhaz)))
    return exponential(log_cumhaz + fit.eta_of(frame))


def _terms(fit: CoxResults, frame: Frame) -> pd.DataFrame:
    """Each term's part of the linear predictor, less that of the mean row."""
    X, terms = frame.verified().X, fit.design.terms
    if isinstance(X, RemoteArray):
        refuse_remote("predict(which='terms')")
    check_size("A table of terms", len(frame.source_index), len(terms), "Predict fewer rows.")
    parts = np.zeros((len(frame), len(terms)), order="F")
    for place, members in enumerate(terms.values()):
        if fit.beta[members].any():
            parts[:, place] = product(X, fit.beta, fit.center, np.array(members))
    return pd.DataFrame(frame.expand(parts), frame.source_index, list(terms), copy=False)
