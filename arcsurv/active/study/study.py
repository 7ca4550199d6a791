"""A study at work: each step goes to the file first, and to memory only then."""

from typing import Any

import numpy as np

from arcsurv.active.sampling.learner import Learner
from arcsurv.active.sampling.samplers import Sampler
from arcsurv.active.study import steps
from arcsurv.active.study.cohort import Cohort
from arcsurv.active.study.description import describe, restore
from arcsurv.active.study.events import SIMULATION, Event
from arcsurv.active.study.history import History
from arcsurv.active.study.ledger import Ledger
from arcsurv.active.study.log import Log
from arcsurv.active.study.opening import opening_ledger
from arcsurv.active.study.settings import Settings
from arcsurv.arrays import Ints
from arcsurv.checks import check_count
from arcsurv.exceptions import ArcsurvError, warn
from arcsurv.io import PathLike
from arcsurv.penalties.elastic_net import as_penalty


class Study:
    """The cohort, the ledger, the learner and the file of one `ActiveSession`."""

    def __init__(
        self, cohort: Cohort, settings: Settings, ledger: Ledger, log: Log | None = None
    ) -> None:
        self.cohort, self.settings, self.ledger, self.log = cohort, settings, ledger, log
        proxy = None if cohort.proxy is None else cohort.proxy[ledger.learning]
        self.learner = Learner(cohort.frame, rows=ledger.learning, proxy=proxy, **settings.learning)
        self.history = History(self.learner, ledger)
        self.is_simulation = ledger.events[0].source == SIMULATION
        for event in ledger.events:
            self._settle(event)

    @classmethod
    def begin(
        cls,
        cohort: Cohort,
        settings: Settings,
        initial: Any,
        test_size: float,
        path: PathLike | None,
    ) -> "Study":
        """Start a study. Its file is made last, when nothing else can be refused."""
        design = cohort.frame.design
        as_penalty(settings.penalty).factors(design, len(design.names))
        ledger = opening_ledger(cohort, initial, test_size, settings.prelabelled, settings.seed)
        study = cls(cohort, settings, ledger)
        if study.learner.reweighted and np.isnan(ledger.probability).any():
            raise ArcsurvError(
                f"{cohort.known.known.sum():,} of the {len(cohort.ids):,} rows have an outcome "
                "already, and the sampler must know how they came by it. Pass "
                'prelabelled="random" if they are a random sample of all the rows: they then stand '
                'for the others. Pass prelabelled="chosen" if they may be there because of what '
                "they are, such as the known deaths: they then stand only for themselves, and "
                "there are no results until newly drawn rows hold enough events."
            )
        if path is not None:
            study.log = Log.create(path, describe(cohort, settings), ledger, cohort.ids)
        return study

    @classmethod
    def resume(
        cls, path: PathLike, data: Any, sampler: Sampler | None, arrays: dict[str, Any]
    ) -> "Study":
        """Replay a file, on the data that its study began with."""
        log, description, ledger = Log.read(path)
        return cls(*restore(description, data, sampler, arrays), ledger, log)

    def record(self, event: Event) -> None:
        """Take a step, unless it concerns no row."""
        if not len(event.rows):
            return
        if self.log is not None:
            self.log.append(event, self.ledger, self.cohort.ids)
        self.ledger.apply(event)
        self._settle(event)

    def ask(self, n: int | None) -> Ints:
        """The pending rows; if there are none, a new batch of `n`."""
        n = self.settings.batch_size if n is None else check_count("n", n)
        ledger = self.ledger
        if not len(ledger.pending) and ledger.waiting.any():
            fit = self.history.latest
            self.record(steps.query(ledger, self.learner, fit, n, self.settings.seed))
        if ledger.round == 0 and not self.is_simulation and ledger.labelled.all():
            warn(
                "Every row has an outcome, so there is nothing to label. To simulate a study, pass "
                "initial=, the number of labels to start with: the others are then hidden."
            )
        return ledger.pending

    def _settle(self, event: Event) -> None:
        if event.answers is not None:
            self.cohort.settle(event.answers)
