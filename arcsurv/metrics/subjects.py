"""Subjects with several (start, stop] rows, each of whom is scored once."""

from dataclasses import replace

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.frame import Frame, LeftOut
from arcsurv.surv import Surv


def first_rows(y: Surv, subject: Ints) -> tuple[Bools, Surv]:
    """Which rows begin a subject's follow-up, and each row's outcome to the end of it.

    That is the subject's first event, or else its last stop. A resample's copies all count.
    """
    assert y.start is not None
    order = np.lexsort((np.where(y.event, y.stop, -y.stop), ~y.event, subject))
    ending = order[np.searchsorted(subject[order], subject)]
    entry = np.full(subject.max(initial=0) + 1, np.inf)
    np.minimum.at(entry, subject, y.start)
    whole = y[ending]
    whole.start, whole.index = y.start, y.index
    return y.start == entry[subject], whole


def forecast_rows(frame: Frame) -> Frame:
    """The rows from which forecasts are made: a subject's first, with its whole follow-up.

    A later row that was left out for a missing covariate still gives its outcome. A subject whose
    first row was left out has no forecast, and `left_out` now counts such subjects.
    """
    if frame.subject is None or frame.y.start is None:
        return frame
    y, subject, left_out = frame.y, frame.subject, frame.left_out
    if left_out.y is not None and left_out.subject is not None:
        y, subject = _stacked(y, left_out.y), np.append(subject, left_out.subject)
    first, whole = first_rows(y, subject)
    rows = np.flatnonzero(first[: len(frame)])
    if len(y) > len(frame):
        events = whole.event[len(frame) :][first[len(frame) :]]
        count = left_out.rows - (len(y) - len(frame)) + len(events)
        columns = left_out.columns if count else {}
        left_out = LeftOut(count, int(events.sum()), columns, left_out.weightless)
    return replace(frame.take(rows), y=whole[rows], left_out=left_out)


def looks_split(y: Surv, left_out: Surv | None = None) -> bool:
    """Whether rows go on from where others stop, more than rounded times of entry explain."""
    if y.start is None:
        return False
    every = y if left_out is None else _stacked(y, left_out)
    assert every.start is not None
    late = every.start[every.start > every.start.min()]
    times, starting = np.unique(late, return_counts=True)
    stops = np.sort(every.stop)
    stopping = np.searchsorted(stops, times, "right") - np.searchsorted(stops, times)
    # In any order of rows: each late start has a stop of its own, with few stops to spare. At
    # a few round times that could be chance, unless hardly any of those stops is an event.
    matched = (stopping >= starting).all() and stopping.sum() <= 1.2 * len(late)
    events = np.isin(every.stop[every.event], times).sum()
    if matched and (len(times) >= 10 or len(late) >= 3 + 20 * events):
        return True
    # With delayed entry too: a row starts where its neighbour stops, far oftener than by chance.
    chance = 2 * (starting @ stopping) / len(every)
    neighbours = np.count_nonzero(y.start[1:] == y.stop[:-1])
    neighbours += np.count_nonzero(y.start[:-1] == y.stop[1:])
    # Rows in order of time meet once at each time, without being split.
    in_order = any(len(set(np.sign(np.diff(t))) - {0}) < 2 for t in (y.start, y.stop))
    return not in_order and bool(neighbours > chance + 5 * np.sqrt(chance) + 2)


def changes_between_rows(y: Surv, predictions: Floats) -> bool:
    """Whether some row starts where others stop, but with the prediction of none of them."""
    assert y.start is not None
    goes_on, logs = np.isin(y.start, y.stop), np.log1p(np.abs(predictions)).round(12)
    logs = np.minimum(logs, np.finfo(np.float32).max)
    return not np.isin((y.start + 1j * logs)[goes_on], y.stop + 1j * logs).all()


def _stacked(y: Surv, more: Surv) -> Surv:
    both = y[:]
    both.index = None
    for name in ("start", "stop", "event", "cause"):
        if getattr(y, name) is not None:
            setattr(both, name, np.append(getattr(y, name), getattr(more, name)))
    return both
