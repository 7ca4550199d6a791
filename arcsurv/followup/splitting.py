"""Cutting follow-up at fixed times: R's survSplit."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from arcsurv.columns import Level, as_numbers, read_column
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.followup.pieces import FollowUp
from arcsurv.progress import clocked


@clocked
def split_follow_up(
    data: Any,
    cuts: ArrayLike,
    time: str = "time",
    status: str = "status",
    *,
    start: str | None = None,
    censored: Level | None = None,
) -> pd.DataFrame:
    """Cut each row's follow-up at these times, so that each period can have its own effect.

    Parameters
    ----------
    data : DataFrame
        One row a subject, or (start, stop] rows.
    cuts : float or array-like
        The times, in any order. An event at a cut is in the period that ends there.
    time, status : str
        The columns of the outcome.
    start : str, optional
        The column of entry times, which is then cut too. By default follow-up starts at 0, in a
        new column `start`.
    censored : number or str, optional
        The status of a censored row, if it is not 0, false, or the 1 of a 1/2 coding.

    Returns
    -------
    DataFrame
        A row for each piece, under its original row's label. `period` counts from 1, for the time
        up to the first cut. Only a row's last piece has its status; 1/2 becomes 0/1, as in R.

    Examples
    --------
    >>> split_follow_up({"time": [5, 12], "status": [0, 1], "age": [61, 70]}, [10])
       start  time  status  age  period
    0    0.0   5.0       0   61       1
    1    0.0  10.0       0   70       1
    1   10.0  12.0       1   70       2
    """
    given = as_numbers(read_column(cuts if np.ndim(cuts) else [cuts], "cuts"), "cuts")
    if not (given >= 0).all():
        raise ArcsurvError(
            f"cuts must be times of at least 0, not {first_few(given[~(given >= 0)])}."
        )
    follow_up = FollowUp(data, (start, time, status), censored, given[given < np.inf], ("period",))
    edges, entry, stop = np.unique(follow_up.times), follow_up.start, follow_up.stop
    first = edges.searchsorted(entry, side="right")
    counts = np.where(np.isnan(entry + stop), 1, edges.searchsorted(stop) - first + 1)
    follow_up.check_pieces(counts.sum(), "Give fewer cuts, or use tt(), which needs no splitting.")
    rows = np.arange(len(counts)).repeat(counts)
    step = np.arange(len(rows)) - (counts.cumsum() - counts)[rows]
    period = first[rows] + step
    pieces = follow_up.cut(rows, np.where(step == 0, entry[rows], np.append(0, edges)[period]))
    pieces["period"] = period + 1
    return pieces
