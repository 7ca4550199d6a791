"""Square matrices, by the routines for small ones and by those for large ones."""

import _thread
import signal
import threading

import numpy as np
import pytest

from arcsurv import parallel
from arcsurv.inference.chisquare import chi_square, inverse, pseudo_inverse
from arcsurv.linalg import square
from arcsurv.parallel import interruptibly


@pytest.fixture(autouse=True, params=["small", "large"])
def size(request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(square, "_LARGEST_FOR_SCIPY", 0)
        monkeypatch.setattr(parallel, "_QUICK_SIZE", 0)


def test_a_factor_worked_on_paper():
    factor = square.cholesky(np.array([[4.0, 2], [2, 10]]))
    np.testing.assert_allclose(factor, [[2, 1], [0, 3]])
    np.testing.assert_allclose(square.inverse_factor(factor), [[1 / 2, -1 / 6], [0, 1 / 3]])
    assert square.cholesky(np.array([[1.0, 2], [2, 1]])) is None


@pytest.mark.parametrize(("least", "rank"), [(1, 6), (1e-7, 6), (1e-10, 6), (1e-14, 5), (0, 5)])
def test_a_direction_is_dropped_only_where_the_matrix_is_singular(least, rank):
    rng, values = np.random.default_rng(0), np.array([3, 2, 1, 1, 0.5, least])
    vectors, unit = np.linalg.qr(rng.normal(size=(6, 6)))[0], 10.0 ** np.arange(-3, 3)
    matrix = (vectors * values) @ vectors.T * np.outer(unit, unit)
    assert chi_square(unit * vectors[:, 0], matrix) == pytest.approx((1 / 3, rank), rel=1e-4)
    for invert in [pseudo_inverse, inverse][: rank - 4]:
        np.testing.assert_allclose(matrix @ invert(matrix) @ matrix, matrix, rtol=1e-3)


def test_ctrl_c_is_heard_while_long_work_goes_on(request):
    # A shell starts its background jobs deaf to Ctrl-C.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    finished, returned, large = threading.Event(), [], np.broadcast_to(0, (9999, 9999))

    def work(_):
        _thread.interrupt_main()
        returned.append(finished.wait(30))

    with pytest.raises(KeyboardInterrupt):
        interruptibly(work, large)
    assert not returned
    finished.set()
    with pytest.raises(ZeroDivisionError):
        interruptibly(lambda _: 1 / 0, large)
