"""The rows that a score is computed on: their outcomes and predictions, checked and complete."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.curves import read_time, read_times
from arcsurv.curves.times import reach
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.frame import LeftOut, note_on_few_clusters
from arcsurv.metrics.harrell import Pairs
from arcsurv.metrics.horizon import Horizon, Outcomes
from arcsurv.metrics.predictions import FromCurves, FromTable
from arcsurv.metrics.subjects import changes_between_rows
from arcsurv.numerics import ROUNDING
from arcsurv.risk.riskset import RiskSets

SPLIT_ROWS = (
    "These (start, stop] rows look like pieces of subjects' follow-up, since they start where "
    "others stop. A forecast must not use a later row's covariates, and a subject counts once. "
    'Name the subjects, as in from_formula(..., id="patient"), and keep that column in new data. '
    "NewData and the functions of arcsurv.metrics take id= too. If every row is a different "
    "subject, give each an id of its own."
)


@dataclass(frozen=True, eq=False)
class Sample:
    """What every score takes. `risk` serves the concordances, and `predictions` the others."""

    outcomes: Outcomes
    predictions: FromCurves | FromTable
    risk: Floats | None = None
    strata: Ints | None = None
    cluster: Ints | None = None
    efron: bool = True  # the tie rule of the calibration slope
    split: bool = False  # the rows look like pieces of follow-up, and nothing says whose
    left_out: LeftOut = field(default_factory=LeftOut)
    subjects: str = ""  # how subjects with several rows were scored

    def __len__(self) -> int:
        return len(self.outcomes.y)

    @property
    def n_events(self) -> int:
        """The events that are scored: those of other causes are not."""
        return int(self.outcomes.case.sum())

    @property
    def proportional(self) -> bool:
        """Whether the predicted risks come from one hazard, which is proportional between rows."""
        return self.outcomes.cause is None and self.predictions.proportional

    @cached_property
    def latest(self) -> float:
        """The latest horizon that both these rows and the model's own were followed to."""
        return min(float(self.outcomes.y.stop.max()), self.predictions.follow_up)

    @cached_property
    def risk_sets(self) -> RiskSets:
        """Those of the events of any cause, within strata."""
        outcomes = self.outcomes
        if self.strata is None or not self.strata.any():
            return outcomes.risk_sets
        return RiskSets(outcomes.y, self.strata, outcomes.weights, copies=outcomes.copies)

    @cached_property
    def cox_sets(self) -> RiskSets:
        """The same, under the tie rule of the calibration slope."""
        sets = copy(self.risk_sets)
        vars(sets).pop("sums", None)
        sets.efron = self.efron
        return sets

    @cached_property
    def pairs(self) -> Pairs:
        """Those of Harrell's concordance."""
        return Pairs(self.risk_sets, case=self.outcomes.case)

    def predicted_as(self, other: "Sample", times: Floats) -> "Sample":
        """Another model's sample of these rows, to be scored at `times`. Sorting is shared."""
        assert isinstance(other.predictions, FromCurves)
        sample = replace(self, predictions=other.predictions.knowing(times), risk=other.risk)
        vars(sample).update(risk_sets=self.risk_sets, cox_sets=self.cox_sets, pairs=self.pairs)
        return sample

    def counted(self, copies: Ints) -> "Sample":
        """The sample in which each row of a model's curves comes so many times."""
        assert isinstance(self.predictions, FromCurves)
        rows = np.flatnonzero(copies)
        held, copies = self.outcomes.take(rows), copies[rows]
        outcomes = replace(held, weights=held.weights * copies, copies=copies)
        predictions = self.predictions.take(rows, outcomes.origin)
        risk = None if self.risk is None else self.risk[rows]
        strata, cluster = (None if c is None else c[rows] for c in (self.strata, self.cluster))
        return Sample(outcomes, predictions, risk, strata, cluster, self.efron, self.split)

    @cached_property
    def risk_order(self) -> Ints:
        """The rows, from the lowest `risk` to the highest."""
        assert self.risk is not None
        return np.argsort(self.risk)

    def facts(self) -> list[str]:
        """Who was scored, who was not, and from when."""
        outcomes = self.outcomes
        counts = f"n= {len(self)}, number of events= {self.n_events}"
        if outcomes.cause is not None:
            competing = outcomes.y.event.sum() - self.n_events
            counts += f" of cause {outcomes.cause!r}, and {competing} of other causes"
        origin = f"Risks are for those who are free of events at time {outcomes.origin:g}."
        lines = [counts, *self.left_out.lines(), self.subjects, origin if outcomes.origin else ""]
        return [line for line in lines if line]

    def note_on_clusters(self) -> list[str]:
        """What goes with intervals, if the rows lie in too few clusters for them."""
        if self.cluster is None or (count := len(np.unique(self.cluster))) == len(self):
            return []
        if count > 1:
            return note_on_few_clusters(count)
        return [
            "The rows are all one cluster, which gives no intervals. To take them as independent, "
            "leave the cluster's column out of the new data."
        ]

    def horizon(self, time: ArrayLike | None) -> Horizon:
        """The user's horizon; by default a table's one time, or else the median event time."""
        own = self.predictions.times
        if time is None and own is not None and len(own) == 1:
            time = own
        elif time is None:
            time = min(float(np.median(self._event_times("Give a time."))), self.latest)
        return next(self.horizons(np.array([read_time(time, "time")])))

    def horizons(self, times: Floats, ranking: bool = False) -> Iterator[Horizon]:
        """The rows at each time, with their cumulative hazards or any `ranking` by risk."""
        self.check_horizons(times)
        predicted = self.predictions.ranking(times) if ranking else self.predictions.cumhaz(times)
        if self.split and changes_between_rows(self.outcomes.y, predicted[:, times.argmax()]):
            raise ArcsurvError(SPLIT_ROWS)
        for time, column in zip(times.tolist(), predicted.T):
            yield Horizon(self.outcomes, time, np.ascontiguousarray(column))

    def grid(self, times: ArrayLike | None) -> Floats:
        """The user's horizons in order; by default the deciles of the event times, if scorable."""
        if times is not None:
            self.check_horizons(grid := np.unique(read_times(times)))
            return grid
        events = self._event_times("Give times.")
        deciles = np.unique(np.quantile(events, np.arange(1, 10) / 10))
        deciles = deciles[deciles <= self.latest]
        if self.outcomes.y.start is not None:  # a decile can fall where no row is observed
            deciles = deciles[[self.outcomes.followed(time).any() for time in deciles]]
        return deciles if len(deciles) else np.array([min(events.min(), self.latest)])

    def check_horizons(self, times: Floats) -> None:
        """Refuse times past the end of follow-up."""
        if not len(times):
            raise ArcsurvError("times is empty. Give at least one horizon.")
        if (late := times > self.latest * (1 + ROUNDING)).any():
            own = self.latest == self.outcomes.y.stop.max()
            whose = "these rows" if own else "the model's own data"
            raise ArcsurvError(
                f"Cannot score at time {first_few(f'{time:.10g}' for time in times[late])}, "
                f"after the follow-up of {whose} has ended. The latest horizon that can be "
                f"scored is {self.latest:.10g}."
            )

    def events_by(self, time: float) -> Bools:
        """The rows that have the scored event by `time`."""
        return self.outcomes.case & (self.outcomes.y.stop <= reach(np.array(time)))

    def _event_times(self, remedy: str) -> Floats:
        if not self.n_events:
            raise ArcsurvError(f"These rows have no event to take a default horizon from. {remedy}")
        return self.outcomes.y.stop[self.outcomes.case]
