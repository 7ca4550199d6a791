"""Curves along the path that each subject's covariates take."""

import numpy as np

from arcsurv.curves.base import Curves, JoinedCurves
from arcsurv.curves.pieces import Pieces
from arcsurv.exceptions import ArcsurvError
from arcsurv.frame import Frame


def along_paths(curves: Curves, frame: Frame) -> Curves:
    """Join the curves of a frame's (start, stop] rows into one a subject, from its first start.

    A curve ends where its covariates are no longer known: at the subject's last stop, or at the
    first break between its rows. A subject whose first row was left out has none.
    """
    if curves.cause is not None:
        raise ArcsurvError(
            "A cause's risk cannot follow a covariate path, which a competing event would end. "
            "Give each subject's first row, without id=."
        )
    assert frame.subject is not None and frame.subject_labels is not None
    assert frame.y.start is not None
    rows = np.lexsort((frame.y.start, frame.subject))
    subject, start, stop = frame.subject[rows], frame.y.start[rows], frame.y.stop[rows]
    ends = np.full(len(frame.subject_labels), np.inf)
    broken = np.flatnonzero((subject[1:] == subject[:-1]) & (start[1:] > stop[:-1]))
    np.minimum.at(ends, subject[broken], stop[broken])
    if (left_out := frame.left_out).subject is not None:
        assert left_out.y is not None and left_out.y.start is not None
        np.minimum.at(ends, left_out.subject, left_out.y.start)
    used = start < ends[subject]
    rows, subject, start, stop = rows[used], subject[used], start[used], stop[used]

    positions, owner = np.unique(subject, return_inverse=True)
    follow_up = np.zeros(len(positions))
    np.maximum.at(follow_up, owner, stop)
    beyond = stop > curves.follow_up[rows]
    np.minimum.at(follow_up, owner[beyond], np.maximum(curves.follow_up[rows], start)[beyond])
    pieces = Pieces(curves, rows, owner, start, stop)
    return JoinedCurves(frame.subject_labels, positions, follow_up, curves, pieces)
