"""The rows, and the groups of rows, that several models have in common."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.base import Results, without_dropped_rows
from arcsurv.exceptions import ArcsurvError
from arcsurv.frame import Frame
from arcsurv.metrics.sample import Sample
from arcsurv.metrics.subjects import forecast_rows


@dataclass(frozen=True, eq=False)
class CommonRows:
    """Each model's frame of the rows that all can be fitted on, and of those that all can score.

    The two differ where subjects have several rows. `grouped` has the groups that no model's
    subjects or clusters cross.
    """

    frames: dict[Hashable, Frame]
    forecasts: dict[Hashable, Frame]
    grouped: Frame

    @classmethod
    def of(cls, fits: Mapping[Any, Results], data: Any, refit: bool) -> "CommonRows":
        """Read `data` as each model does."""
        whole = {
            name: _frame_of(name, fit, data) if refit else fit.frame_of(data, outcome=True)
            for name, fit in fits.items()
        }
        forecasts = {name: forecast_rows(frame) for name, frame in whole.items()}
        frames, scored = _shared(whole), _shared(forecasts)
        first, own = next(iter(scored.values())), next(iter(forecasts.values()))
        if not first.y.event.any():
            raise ArcsurvError(
                f"No event is among the {len(first):,} rows that every model can use."
            )
        missing = [Counter(frame.left_out.columns) for frame in forecasts.values()]
        left_out = replace(
            own.left_out,
            rows=own.left_out.rows + len(own) - len(first),
            events=own.left_out.events + int(own.y.event.sum() - first.y.event.sum()),
            columns=dict(reduce(or_, missing).most_common()),
        )
        shared = list(frames.values())
        grouped = replace(shared[0], cluster=_joint_groups(shared), left_out=left_out)
        return cls(frames, scored, grouped)

    def scored(self, values: NDArray[Any]) -> NDArray[Any]:
        """Of values for the rows of `frames`, those of the rows that are scored."""
        first = next(iter(self.forecasts.values()))
        return values[np.isin(self.grouped.positions, first.positions)]

    def sample(self, name: Hashable, fit: Results, rows: Bools | None = None) -> Sample:
        """A model's predictions for the scored rows, or some, on the same terms as the others'."""
        grouped, frame = self.grouped, self.forecasts[name]
        same_strata = all(np.array_equal(f.strata, frame.strata) for f in self.forecasts.values())
        cluster = None if grouped.cluster is None else self.scored(grouped.cluster)
        frame = replace(frame, weights=self.scored(grouped.weights), cluster=cluster)
        frame = frame if rows is None else frame.take(rows)
        sample = replace(fit.sample_of(frame), left_out=grouped.left_out)
        if same_strata:
            return replace(sample, strata=frame.strata)
        # All must rank the same pairs, so a stratum's baseline counts as risk.
        if sample.strata is not None and frame.design.strata_labels:
            sample = replace(sample, risk=_time_lost(fit, frame, sample.latest))
        return replace(sample, strata=None)


def _time_lost(fit: Results, frame: Frame, end: float) -> Floats:
    """A risk score across strata: the mean predicted risk from time 0 to `end`."""
    curves = fit.curves_of(without_dropped_rows(frame))
    cumhaz = curves.cumhaz_of(np.arange(len(frame)), np.linspace(0, end, 51)[None, 1:])
    return -np.expm1(-cumhaz).mean(axis=1)


def _shared(frames: dict[Hashable, Frame]) -> dict[Hashable, Frame]:
    common = reduce(np.intersect1d, [frame.positions for frame in frames.values()])
    frames = {name: f.take(np.isin(f.positions, common)) for name, f in frames.items()}
    (reference, first), *others = frames.items()
    for name, frame in others:
        if not (frame.source_index.equals(first.source_index) and _same_outcome(frame, first)):
            raise ArcsurvError(
                f"{name!r} and {reference!r} have different rows or outcomes, so they cannot "
                "be compared. Give them the same Surv(...), the same id and the same data."
            )
    return frames


def _joint_groups(frames: list[Frame]) -> Ints | None:
    """Groups of rows that no model's subjects or clusters cross."""
    clusterings = [f.groups for f in frames if f.cluster is not None or f.subject is not None]
    groups = np.arange(len(frames[0]))
    while clusterings:
        before = groups
        for cluster in clusterings:
            groups = pd.Series(groups).groupby(cluster).transform("min").to_numpy()
        if np.array_equal(groups, before):
            return np.unique(groups, return_inverse=True)[1]
    return None


def _frame_of(name: Hashable, fit: Results, data: Any) -> Frame:
    """The data as this model reads it, with the kind of weights and clusters it was fitted with."""
    fitted, frame = fit.model.frame, fit.frame_of(data, outcome=True)
    lost_weights = np.ptp(fitted.weights) > 0 and len(np.unique(frame.weights)) == 1
    lost_groups = (fitted.subject is not None and frame.subject is None) or (
        fitted.cluster is not None and frame.cluster is None and frame.subject is None
    )
    if not (lost_weights or lost_groups):
        return frame
    kept = np.isin(frame.positions, fitted.positions)
    if frame.source_index.equals(fitted.source_index) and _same_outcome(frame.take(kept), fitted):
        own = {key: getattr(fitted, key) for key in ("weights", "cluster", "subject", "left_out")}
        return replace(frame.take(kept), subject_labels=fitted.subject_labels, **own)
    raise ArcsurvError(
        f"{name!r} was fitted with weights, ids or clusters that this data does not hold. Keep "
        "them in a column that the model names, or compare on the rows that it was fitted on."
    )


def _same_outcome(one: Frame, other: Frame) -> bool:
    entries = [np.zeros(len(f)) if f.y.start is None else f.y.start for f in (one, other)]
    return (
        np.array_equal(one.y.event, other.y.event)
        and np.allclose(one.y.stop, other.y.stop, atol=0)
        and np.allclose(entries[0], entries[1], atol=0)
    )
