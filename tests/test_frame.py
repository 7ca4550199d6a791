import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from arcsurv.formula import frame_from_arrays
from arcsurv.surv import Surv


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_taken_rows_keep_their_places_in_the_table(kind):
    y = Surv(pd.Series([4, 5, 6, 7], index=list("abcd")), [1, 1, 0, 1])
    X = kind([[1.0], [np.nan], [3.0], [4.0]])
    frame = frame_from_arrays(y, X, weights=[1, 2, 3, 4], strata=list("qppp"), cluster=[9, 9, 7, 9])
    part = frame.take(np.array([2, 0, 2]))
    assert list(part.index) == ["d", "a", "d"]
    assert (part.X @ np.ones(1)).tolist() == part.weights.tolist() == [4, 1, 4]
    assert (part.y.time.tolist(), part.strata.tolist()) == ([7, 4, 7], [0, 1, 0])
    assert (frame.cluster.tolist(), frame.n_dropped, part.n_dropped) == ([1, 0, 1], 1, 2)
    np.testing.assert_array_equal(frame.expand([[1], [2], [3]]), [[1], [np.nan], [2], [3]])
