"""A labelling study: ask for a batch, take the answers, refit."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd

from arcsurv.active.cohort import Cohort
from arcsurv.active.events import Answers, Event
from arcsurv.active.history import History
from arcsurv.active.learner import Learner
from arcsurv.active.opening import opening_ledger
from arcsurv.arrays import Ints
from arcsurv.checks import check_count
from arcsurv.cox.results import CoxResults
from arcsurv.exceptions import ArcsurvError


class ActiveSession:
    """Choose which rows an expert should label, and fit a Cox model on the labels so far."""

    def __init__(
        self,
        y: Any,
        X: Any,
        *,
        strata: Any = None,
        offset: Any = None,
        cluster: Any = None,
        ids: Any = None,
        proxy: Any = None,
        **options: Any,
    ) -> None:
        cohort = Cohort.from_arrays(y, X, ids, proxy, strata=strata, offset=offset, cluster=cluster)
        self._begin(cohort, **options)

    @classmethod
    def from_formula(
        cls, formula: str, data: Any, *, id: Any = None, proxy: Any = None, **options: Any
    ) -> Self:
        """Start a study on a table."""
        session = cls.__new__(cls)
        session._begin(Cohort.from_formula(formula, data, id, proxy), **options)
        return session

    def _begin(
        self,
        cohort: Cohort,
        batch_size: int = 20,
        initial: Any = None,
        test_size: float = 0.0,
        prelabelled: Any = None,
        seed: int = 0,
        **options: Any,
    ) -> None:
        self._cohort, self.batch_size, self._seed = (
            cohort,
            check_count("batch_size", batch_size),
            seed,
        )
        self._ledger = ledger = opening_ledger(cohort, initial, test_size, prelabelled, seed)
        proxy = None if cohort.proxy is None else cohort.proxy[ledger.learning]
        self._learner = Learner(
            cohort.frame, rows=ledger.learning, proxy=proxy, seed=seed, **options
        )
        self._history = History(self._learner, ledger)

    def query(self, n: int | None = None) -> pd.DataFrame:
        """The next batch, by id."""
        return self._cohort.show(self._ask(n))

    def teach(self, labels: Any) -> None:
        """Take labels."""
        self._label(*self._cohort.read_labels(labels, self._ledger.pending))

    def run(self, rounds: int, oracle: Callable[[pd.DataFrame], Any] | None = None) -> Self:
        """Query, answer and refit."""
        for _ in range(check_count("rounds", rounds, 0)):
            if not len(rows := self._ask(None)):
                break
            if oracle is None:
                self._label(rows, self._cohort.known[rows])
            else:
                self.teach(oracle(self._cohort.show(rows)))
        return self

    def _label(self, rows: Ints, answers: Answers) -> None:
        self._ledger.apply(Event("label", rows, answers))

    def _ask(self, n: int | None) -> Ints:
        ledger = self._ledger
        if not len(ledger.pending) and ledger.waiting.any():
            rng = np.random.default_rng([self._seed, ledger.round + 1])
            rows, chances = self._learner.draw(
                ledger.labels(), self._history.latest, n or self.batch_size, rng
            )
            ledger.apply(Event("query", np.sort(ledger.learning[rows]), probability=chances))
        return ledger.pending

    @property
    def train(self) -> pd.Index:
        """The ids of the labelled rows outside the test set."""
        return self._cohort.ids[self._ledger.labelled & ~self._ledger.is_test]

    @property
    def pool(self) -> pd.Index:
        """The ids that a sampler may yet choose."""
        return self._cohort.ids[self._ledger.waiting & ~self._ledger.is_test]

    @property
    def test(self) -> pd.Index:
        """The ids of the test rows."""
        return self._cohort.ids[self._ledger.is_test]

    @property
    def pending(self) -> pd.Index:
        """The ids that were asked for and have no answer yet."""
        return self._cohort.ids[self._ledger.pending]

    @property
    def labels(self) -> pd.DataFrame:
        """The labels."""
        table = self._ledger.table(self._cohort.ids, self._cohort.outcome.columns).loc[self.train]
        return table.assign(weight=self._learner.weights(self._ledger.labels()))

    @property
    def results(self) -> CoxResults:
        """The fit on the labels so far."""
        if (fit := self._history.latest) is None:
            raise ArcsurvError("There are too few events to fit yet. Label more rows.")
        return fit

    def fit(self, **changes: Any) -> CoxResults | None:
        """The fit under other settings."""
        return self._learner.fit(self._ledger.labels(), **changes)

    @property
    def history(self) -> pd.DataFrame:
        """A row for each round."""
        return self._history.table()
