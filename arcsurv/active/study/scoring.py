"""A fit's scores on the test rows that have a label."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from arcsurv.active.sampling.learner import Learner
from arcsurv.active.study.ledger import Ledger
from arcsurv.arrays import Floats
from arcsurv.base import Results
from arcsurv.exceptions import ArcsurvError
from arcsurv.formula import Outcome
from arcsurv.frame import LeftOut
from arcsurv.linalg.chunks import chunks
from arcsurv.metrics.c_index import concordance_of
from arcsurv.metrics.estimate import Estimate
from arcsurv.metrics.evaluation import Plan
from arcsurv.metrics.sample import Sample
from arcsurv.numerics import critical_value

SCORES = ("concordance", "rmse", "brier", "concordance_lower", "concordance_upper")


class Scorer:
    """Scores fits on the test labels that a ledger holds now.

    Attributes
    ----------
    horizon : float or None
        That of the Brier score: the study's, or else the test rows' median event time to two
        digits. None while no test row has an event.
    """

    def __init__(self, learner: Learner, ledger: Ledger, outcome: Outcome) -> None:
        self.version, self._learner, frame = ledger.test_version, learner, learner.frame
        self._rows = rows = np.flatnonzero(ledger.is_test & ledger.labelled)
        y, self.horizon = ledger.held[rows].as_surv(outcome), None
        if not (served := learner.served(y).event).any():
            return
        self.horizon = learner.horizon or float(f"{np.median(y.stop[served]):.2g}")
        # With one linear predictor, it goes in the offset: a pool on disk is then not copied.
        self._in_offset = y.causes is None
        X = sparse.csc_array(frame.X.shape) if self._in_offset else frame.X
        self._test = replace(
            replace(frame, X=X).take(rows),
            y=y,
            left_out=LeftOut(),
            weights=1 / ledger.test_probability()[rows],
            positions=np.arange(len(rows)),
            source_index=pd.RangeIndex(len(rows)),
        )

    def scores(self, fit: Results[Any] | None) -> list[float]:
        """The `SCORES`, or NaN for those that cannot be had."""
        if fit is None or self.horizon is None:
            return [np.nan] * len(SCORES)
        sample = self._sample(fit)
        concordance, *limits = _with_limits(concordance_of(sample, "harrell"), sample)
        errors = _score(sample, "rmse", None), _score(sample, "brier", [self.horizon])
        return [concordance, *errors, *np.clip(limits, 0, 1)]

    def gain(self, earlier: Results[Any], later: Results[Any]) -> tuple[float, float, float]:
        """The rise in concordance from one fit to another, with its paired 95% limits."""
        before, after = self._sample(earlier), self._sample(later)
        rise = concordance_of(after, "harrell") - concordance_of(before, "harrell")
        return _with_limits(rise, after)

    def _sample(self, fit: Results[Any]) -> Sample:
        test = self._test
        if self._in_offset:
            test = replace(
                test, offset=test.offset + self._times(self._learner.regression(fit).beta)
            )
        return self._learner.one_outcome(fit).sample_of(test)

    def _times(self, beta: Floats) -> Floats:
        """X beta for the test rows, a chunk of X at a time."""
        X, rows = self._learner.frame.X, self._rows
        if sparse.issparse(X):
            return (X @ beta)[rows]
        return np.concatenate([X[rows[part]] @ beta for part in chunks(len(rows), len(beta))])


def _with_limits(estimate: Estimate, sample: Sample) -> tuple[float, float, float]:
    margin = critical_value(0.05) * estimate.se(sample.cluster)
    return estimate.value, estimate.value - margin, estimate.value + margin


def _score(sample: Sample, name: str, times: list[float] | None) -> float:
    try:
        return float(Plan.for_sample(sample, times, [name]).values(sample)[0])
    except ArcsurvError:  # the labels' follow-up is too short for the horizon
        return np.nan
