"""The fit after each round, and its scores on the test rows. Both wait until they are asked for."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from arcsurv.active.sampling.learner import Learner
from arcsurv.active.study.events import Answers
from arcsurv.active.study.ledger import Ledger
from arcsurv.arrays import Floats, Ints
from arcsurv.cox.results import CoxResults
from arcsurv.exceptions import ArcsurvError
from arcsurv.frame import Frame
from arcsurv.linalg.standardised import CHUNK_CELLS, spans
from arcsurv.metrics import rmse
from arcsurv.metrics.harrell import harrell_c


class History:
    """Every round is scored on the test labels known now, so that rounds can be compared."""

    def __init__(self, learner: Learner, ledger: Ledger) -> None:
        self.learner, self.ledger = learner, ledger
        self._fits: dict[int, CoxResults | None] = {}  # by version
        self._scores: dict[int, tuple[float, float, float]] = {}
        self._test_version = -1
        self._test: Frame | None = None

    @property
    def latest(self) -> CoxResults | None:
        """The fit on the labels so far, or None while they are too few."""
        return self._fit(self.ledger)

    def table(self) -> pd.DataFrame:
        """A row for each round that has an answer."""
        ledger, ends = self.ledger, self.ledger.milestones
        if self._test_version != ledger.test_version:
            self._test_version, self._scores = ledger.test_version, {}
            self._test = self._test_frame()
        unscored = [end.version for end in ends.values() if end.version not in self._scores]
        for version, fit in zip(unscored, self.fits(unscored)):
            self._scores[version] = self._score(fit)
        if not (ledger.is_test & ledger.unsettled).any():  # then these scores are final
            self._fits = {v: fit for v, fit in self._fits.items() if v == ledger.version}
        return pd.DataFrame(
            [(end.n_labelled, end.n_events, *self._scores[end.version]) for end in ends.values()],
            pd.Index(list(ends), name="round"),
            ["n_labelled", "n_events", "lam", "concordance", "rmse"],
        )

    def fits(self, versions: list[int]) -> Iterator[CoxResults | None]:
        """The fits after these rising numbers of events, replayed where they were not kept."""
        past = Ledger(self.ledger.is_test, self.ledger.chosen)
        for version in versions:
            if version == self.ledger.version:
                yield self.latest
            elif version in self._fits:
                yield self._fits[version]
            else:
                for event in self.ledger.events[len(past.events) : version]:
                    past.apply(event)
                yield self._fit(past)

    def _fit(self, ledger: Ledger) -> CoxResults | None:
        if ledger.version not in self._fits:
            ends = {end.version for end in self.ledger.milestones.values()}
            self._fits = {v: fit for v, fit in self._fits.items() if v in ends}
            self._fits[ledger.version] = self.learner.fit(ledger.labels())
        return self._fits[ledger.version]

    def _test_frame(self) -> Frame | None:
        """The labelled test rows with covariates of 0: a pool on disk is not copied for them."""
        ledger, frame = self.ledger, self.learner.frame
        self._test_rows = rows = np.flatnonzero(ledger.is_test & ledger.labelled)
        if not ledger.values[rows, 2].any():
            return None
        test = replace(frame, X=sparse.csc_array(frame.X.shape)).take(rows)
        return replace(
            test,
            y=Answers(ledger.values[rows]).as_surv(),
            weights=1 / ledger.test_probability()[rows],
            positions=np.arange(len(rows)),
            source_index=pd.RangeIndex(len(rows)),
        )

    def _score(self, fit: CoxResults | None) -> tuple[float, float, float]:
        if fit is None or self._test is None:
            return np.nan if fit is None else fit.lam, np.nan, np.nan
        eta = self._test.offset + _linear_predictor(self.learner.frame, self._test_rows, fit.beta)
        test = replace(self._test, offset=eta)
        concordance = float(harrell_c(test.y, eta[:, None], test.weights, test.strata)[0])
        try:
            error = rmse(test.y, fit.curves_of(test), weights=test.weights)
        except ArcsurvError:  # the labels' follow-up is too short for these rows
            error = np.nan
        return fit.lam, concordance, error


def _linear_predictor(frame: Frame, rows: Ints, beta: Floats) -> Floats:
    """X beta for some rows, a megabyte of X at a time."""
    if sparse.issparse(frame.X):
        return (frame.X @ beta)[rows]
    parts = spans(len(rows), CHUNK_CELLS // max(1, len(beta)))
    return np.concatenate([frame.X[rows[part]] @ beta for part in parts])
