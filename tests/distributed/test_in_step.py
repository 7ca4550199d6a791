"""Folds in step share their passes, and give the answers of folds fitted in turn."""

import threading

import dask.array as da
import numpy as np
import pandas as pd
import pytest

from arcsurv import RegCoxModel
from arcsurv.distributed import folds
from arcsurv.distributed.in_step import ask, in_step
from tests.distributed.cases import assert_same_fit, simulate


def test_requests_that_wait_are_served_once_every_fold_has_made_one():
    served = []

    def doubled(numbers):
        served.append(numbers)
        return [2 * number for number in numbers]

    def negated(numbers):
        served.append(numbers)
        return [-number for number in numbers]

    def fold(number, hurried):
        for _ in range(hurried):
            number = ask(doubled, number, waits=False)
        return ask(negated, number, waits=True)

    assert in_step([lambda: fold(1, 0), lambda: fold(3, 2), lambda: fold(5, 1)]) == [-1, -12, -10]
    assert served == [[3, 5], [6], [1, 10, 12]]


@pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError])
@pytest.mark.parametrize("where", ["fold", "workers"])
def test_a_failure_reaches_the_caller_and_ends_every_thread(error, where):
    threads = []

    def fail(requests=None):
        raise error

    def fold():
        threads.append(threading.current_thread())
        return fail() if where == "fold" and len(threads) == 2 else ask(fail, 0, waits=True)

    with pytest.raises(error):
        in_step([fold] * 3)
    for thread in threads:
        thread.join(10)
        assert not thread.is_alive()


@pytest.mark.parametrize("shape", [(200, 6), (60, 2000)], ids=["tall", "wide"])
def test_a_block_is_read_once_for_all_folds(monkeypatch, shape):
    (y, X), reads = simulate(*shape), []
    X[7, 0] = 60
    lazy = da.from_array(X, (100, 1000)).map_blocks(lambda block: reads.append(1) or block)
    options = {"cv": 4, "lams": np.geomspace(0.6, 0.35, 3)}
    local, counts = RegCoxModel(y, X).fit(**options), []
    for share in (0, 1e3):
        monkeypatch.setattr(folds, "_CLIENT_SHARE", share)
        reads.clear()
        remote = RegCoxModel(y, lazy).fit(**options)
        counts.append(len(reads))
        assert_same_fit(remote, local)
        pd.testing.assert_frame_equal(remote.cv.table, local.cv.table, rtol=1e-5)
    assert counts[1] < 0.6 * counts[0]
