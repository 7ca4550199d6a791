"""The fit after each round, and its scores on the test rows. Both wait until they are asked for."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from arcsurv.active.cohort.cohort import Cohort
from arcsurv.active.sampling.learner import Learner
from arcsurv.active.study.ledger import Ledger, Milestone
from arcsurv.active.study.scoring import SCORES, Scorer
from arcsurv.active.study.settings import Settings
from arcsurv.base import Results
from arcsurv.progress import progress_bar


class Gain(NamedTuple):
    """The rise in concordance that some labels brought, with its 95% limits."""

    labels: int
    estimate: float
    lower: float
    upper: float


class History:
    """Every round is scored on the test labels known now, so that rounds can be compared."""

    def __init__(self, cohort: Cohort, settings: Settings, ledger: Ledger) -> None:
        self.cohort, self.settings, self.ledger = cohort, settings, ledger
        self._learners: dict[int, Learner] = {}  # by their rows, which an amendment adds to
        self.learner = self._learner_of(ledger)
        self._fits: dict[int, Results[Any] | None] = {}  # by version
        self._scores: dict[int, list[float]] = {}
        self._scorer: Scorer | None = None

    @property
    def latest(self) -> Results[Any] | None:
        """The fit on the labels so far, or None while they are too few."""
        return self._fit(self.ledger)

    @property
    def scorer(self) -> Scorer:
        """What scores a fit on the test labels known now."""
        if self._scorer is None or self._scorer.version != self.ledger.test_version:
            self._scorer, self._scores = Scorer(self.learner, self.ledger, self.cohort.outcome), {}
        return self._scorer

    def table(self) -> pd.DataFrame:
        """A row for each round that has an answer."""
        ledger, ends, scorer = self.ledger, self.ledger.milestones, self.scorer
        unscored = [end.version for end in ends.values() if end.version not in self._scores]
        with progress_bar(len(unscored), "rounds", None) as bar:
            for version, fit in zip(unscored, self.fits(unscored)):
                lam = np.nan if fit is None else self.learner.regression(fit).lam
                self._scores[version] = [lam, *scorer.scores(fit)]
                bar.update(1)
        if not (ledger.is_test & ledger.unsettled).any():  # then these scores are final
            kept = ledger.version, self._halfway.version
            self._fits = {v: fit for v, fit in self._fits.items() if v in kept}
        return pd.DataFrame(
            [(end.n_labelled, end.n_events, *self._scores[end.version]) for end in ends.values()],
            pd.Index(list(ends), name="round"),
            ["n_labelled", "n_events", "lam", *SCORES],
        )

    def recent_gain(self) -> Gain | None:
        """What the later half of the labels did for the test rows' concordance, if known."""
        then, now = self._halfway, self.latest
        more = self.ledger.n_labelled - then.n_labelled
        if now is None or self.scorer.horizon is None or more <= 0:
            return None
        earlier = next(self.fits([then.version]))
        gain = None if earlier is None else Gain(more, *self.scorer.gain(earlier, now))
        return None if gain is None or np.isnan(gain.lower) else gain

    @property
    def _halfway(self) -> Milestone:
        half = self.ledger.n_labelled / 2
        return min(self.ledger.milestones.values(), key=lambda end: abs(end.n_labelled - half))

    def fits(self, versions: list[int]) -> Iterator[Results[Any] | None]:
        """The fits after these rising numbers of events, replayed where they were not kept."""
        past = self.ledger.restarted()
        for version in versions:
            if version == self.ledger.version:
                yield self.latest
            elif version in self._fits:
                yield self._fits[version]
            else:
                for event in self.ledger.events[len(past.events) : version]:
                    past.apply(event)
                yield self._fit(past)

    def _fit(self, ledger: Ledger) -> Results[Any] | None:
        if ledger.version not in self._fits:
            ends = {end.version for end in self.ledger.milestones.values()}
            self._fits = {v: fit for v, fit in self._fits.items() if v in ends}
            self._fits[ledger.version] = self._learner_of(ledger).fit(
                ledger.labels(self.cohort.outcome)
            )
        return self._fits[ledger.version]

    def _learner_of(self, ledger: Ledger) -> Learner:
        if len(rows := ledger.learning) not in self._learners:
            proxies = [proxy[rows] for proxy in self.cohort.proxies]
            options = self.settings.learning
            self._learners[len(rows)] = Learner(
                self.cohort.frame, rows=rows, proxy=proxies, **options
            )
        return self._learners[len(rows)]
