"""The rows, and the groups of rows, that several models have in common."""

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Ints
from arcsurv.base import Results
from arcsurv.exceptions import ArcsurvError
from arcsurv.frame import Frame


def common_rows(fits: Mapping[Any, Results], data: Any) -> dict[Any, Frame]:
    """Each model's frame of the rows that all of them can use."""
    frames = {name: _frame_of(name, fit, data) for name, fit in fits.items()}
    common = reduce(np.intersect1d, [frame.positions for frame in frames.values()])
    frames = {name: f.take(np.isin(f.positions, common)) for name, f in frames.items()}
    (reference, first), *others = frames.items()
    for name, frame in others:
        if not (frame.source_index.equals(first.source_index) and _same_outcome(frame, first)):
            raise ArcsurvError(
                f"{name!r} and {reference!r} have different rows or outcomes, so they cannot "
                "be compared. Give them the same Surv(...) and the same data."
            )
    if not first.y.event.any():
        raise ArcsurvError(f"No event is among the {len(first):,} rows that every model can use.")
    return frames


def joint_clusters(frames: list[Frame]) -> Ints | None:
    """Groups of rows that no model's clusters cross."""
    clusterings = [frame.cluster for frame in frames if frame.cluster is not None]
    groups = np.arange(len(frames[0]))
    while clusterings:
        before = groups
        for cluster in clusterings:
            groups = pd.Series(groups).groupby(cluster).transform("min").to_numpy()
        if np.array_equal(groups, before):
            return np.unique(groups, return_inverse=True)[1]
    return None


def _frame_of(name: Any, fit: Results, data: Any) -> Frame:
    """The data as this model reads it, with the kind of weights and clusters it was fitted with."""
    fitted, frame = fit.model.frame, fit.frame_of(data, outcome=True)
    lost_weights = np.ptp(fitted.weights) > 0 and len(np.unique(frame.weights)) == 1
    if not lost_weights and (fitted.cluster is None or frame.cluster is not None):
        return frame
    kept = np.isin(frame.positions, fitted.positions)
    if frame.source_index.equals(fitted.source_index) and _same_outcome(frame.take(kept), fitted):
        return replace(frame.take(kept), weights=fitted.weights, cluster=fitted.cluster)
    raise ArcsurvError(
        f"{name!r} was fitted with weights or clusters that this data does not hold. Keep them in "
        "a column that the model names, or compare on the rows that it was fitted on."
    )


def _same_outcome(one: Frame, other: Frame) -> bool:
    entries = [np.zeros(len(f)) if f.y.start is None else f.y.start for f in (one, other)]
    return (
        np.array_equal(one.y.event, other.y.event)
        and np.allclose(one.y.stop, other.y.stop, atol=0)
        and np.allclose(entries[0], entries[1], atol=0)
    )
