import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcsurv import Surv
from arcsurv.exceptions import ArcsurvError
from arcsurv.formula import frame_from_arrays
from arcsurv.selection import make_folds, resample

ROWS = np.arange(60)


def frame(cluster=None, x=ROWS):
    return frame_from_arrays(Surv(ROWS + 1, ROWS % 4 == 0), x[:, None], cluster=cluster)


@given(st.integers(0, 999), st.integers(2, 15))
def test_folds_share_out_rows_and_events(seed, count):
    fold = make_folds(frame(), count, np.random.default_rng(seed))
    assert fold.max() == count - 1
    assert np.ptp(np.bincount(fold)) <= 1
    assert np.ptp(np.bincount(fold[::4], minlength=count)) <= 1


@given(st.integers(0, 999), st.booleans())
def test_clusters_and_copies_stay_together(seed, clustered):
    rng = np.random.default_rng(seed)
    sample = resample(frame(ROWS // 3 if clustered else None), rng)
    group = sample.positions // 3 if clustered else sample.positions
    assert len(sample) == 60
    assert len(set(zip(group, make_folds(sample, 4, rng)))) == len(set(group)) < 60
    if clustered:
        assert not np.ptp(np.bincount(sample.positions, minlength=60).reshape(20, 3), axis=1).any()


def test_given_labels_follow_their_rows_past_missing_values():
    incomplete, labels = frame(x=np.where(ROWS == 1, np.nan, ROWS)), np.array(["c", "b", "a"] * 20)
    for given_labels in (labels, np.delete(labels, 1)):
        assert list(make_folds(incomplete, given_labels, None)[:4]) == [2, 0, 2, 1]


@pytest.mark.parametrize(
    ("cluster", "labels", "message"),
    [
        (ROWS // 2, ROWS % 3, "splits a cluster"),
        (None, np.where(ROWS == 7, np.nan, ROWS % 3), "no fold for rows 7"),
        (None, pd.Series(ROWS % 3, index=ROWS + 1), "index is not the data's"),
    ],
)
def test_bad_labels(cluster, labels, message):
    with pytest.raises(ArcsurvError, match=message):
        make_folds(frame(cluster), labels, None)
