"""Folds and resamples, both of which keep the rows of a subject or a cluster together."""

from numbers import Number

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from arcsurv.arrays import Ints
from arcsurv.checks import check_count, on_client
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.frame import Frame


def make_folds(frame: Frame, cv: int | ArrayLike, rng: np.random.Generator) -> Ints:
    """Number each row's fold from 0.

    `cv` is a fold label for each row, or a number of folds. These get equal shares of the events,
    so there are fewer if events are fewer. A bootstrap's copies of a row stay together too.
    """
    if not isinstance(cv, Number | str) and cv is not None:
        return _given_folds(frame, fold_labels(frame, cv))
    wanted = check_count("cv, if it is not a fold label for each row,", cv, least=2)
    group = frame.groups
    present = rng.permutation(np.flatnonzero(np.bincount(group)))
    events = np.bincount(group, frame.y.event * frame.counts)
    if (eventful := int(np.count_nonzero(events))) < 2:
        raise ArcsurvError(
            f"Cross-validation in {wanted} folds needs events in at least 2 subjects or clusters, "
            f"but only {eventful} has one. Give the value that it would choose (lam, or steps)."
        )
    fold = np.zeros(len(events), np.int64)
    order = [-events[present]]
    if frame.y.cause is not None:  # each cause is shared out too
        order.insert(0, np.bincount(group, frame.y.cause * frame.counts)[present])
    dealt = present[np.lexsort(order)]
    fold[dealt] = np.arange(len(dealt)) % min(wanted, eventful)
    return fold[group]


def fold_labels(frame: Frame, labels: ArrayLike) -> Ints:
    """Code a label for each row of the table given, so that any frame from it finds its own."""
    labels = on_client(labels)
    if np.shape(labels) not in [(len(frame),), (len(frame.source_index),)]:
        raise ArcsurvError(
            f"cv has shape {np.shape(labels)}, but the data has {len(frame.source_index)} rows. "
            "Give a number of folds, or a fold label for each row."
        )
    whole = np.size(labels) == len(frame.source_index)
    index = frame.source_index if whole else frame.index
    if isinstance(labels, pd.Series) and not labels.index.equals(index):
        raise ArcsurvError("cv's index is not the data's. Align it, or pass cv.to_numpy().")
    codes = np.full(len(frame.source_index), -1)
    codes[slice(None) if whole else frame.positions] = pd.factorize(pd.Series(labels), sort=True)[0]
    if (missing := codes[frame.positions] < 0).any():
        raise ArcsurvError(
            f"cv has no fold for rows {first_few(frame.index[missing])}. Give each one."
        )
    return codes


def resample(frame: Frame, rng: np.random.Generator) -> Frame:
    """A bootstrap sample of the rows, or of the subjects or clusters if there are any.

    The copies of a row keep its position, subject and cluster, so later folds keep them together.
    """
    return frame.take(np.arange(len(frame)).repeat(_draw_copies(frame, rng)))


def counted_resample(frame: Frame, rng: np.random.Generator) -> Frame:
    """The same sample as `resample`, with each distinct row held once: 63% as many."""
    return frame.counted(_draw_copies(frame, rng))


def _draw_copies(frame: Frame, rng: np.random.Generator) -> Ints:
    group = np.arange(len(frame))
    if frame.cluster is not None or frame.subject is not None:
        group = np.unique(frame.groups, return_inverse=True)[1]
    count = group.max() + 1
    return np.bincount(rng.integers(count, size=count), minlength=count)[group]


def _given_folds(frame: Frame, labels: Ints) -> Ints:
    fold = np.unique(labels[frame.positions], return_inverse=True)[1]
    if (eventful := np.count_nonzero(np.bincount(fold, frame.y.event))) < 2:
        raise ArcsurvError(
            f"cv puts the {np.count_nonzero(frame.y.event)} events in {eventful} of its "
            f"{fold.max() + 1} folds, so a fit would have none. Spread them over at least 2."
        )
    home = np.zeros(frame.groups.max() + 1, np.int64)
    home[frame.groups] = fold
    if (astray := home[frame.groups] != fold).any():
        unit = "cluster" if frame.subject is None else "subject or cluster"
        raise ArcsurvError(
            f"cv splits a {unit} between folds, at rows {first_few(frame.index[astray])}. "
            f"Give all rows of a {unit} one label."
        )
    return fold
